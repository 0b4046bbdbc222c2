//go:build linux

// Package postgres_test tests package postgres and the command against real servers.
package postgres_test

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"log"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/freshet-db/freshet/e2e/internal/pgtest"
	"github.com/freshet-db/freshet/e2e/internal/program"
	"github.com/freshet-db/freshet/internal/testkit"
	"github.com/freshet-db/freshet/ivm"
	"github.com/freshet-db/freshet/ivm/postgres"
)

const patience = time.Minute

var (
	long = os.Getenv("FRESHET_LONG") != ""

	shared    *pgtest.Server // nil if there is no Postgres
	databases atomic.Int64
	binary    func() (string, error)
)

func TestMain(m *testing.M) {
	must := func(err error) {
		if err != nil {
			log.Panic(err)
		}
	}
	must(flag.Set("test.parallel", "6")) // they mostly wait
	must(pgtest.Isolate())
	dir, err := os.MkdirTemp("", "freshet")
	must(err)
	defer os.RemoveAll(dir)
	binary = sync.OnceValues(func() (string, error) { return program.Build("cmd/freshet", dir) })
	if pgtest.Bin() != "" {
		shared, err = pgtest.New()
		must(err)
		defer func() { must(shared.Remove()) }()
		must(shared.Start())
	}
	m.Run()
}

func needPostgres(t testing.TB) {
	if shared == nil {
		require.Empty(t, os.Getenv("FRESHET_NEED_POSTGRES"), "Postgres is not installed")
		t.Skip("Postgres is not installed")
	}
}

// database is the application's side of a test.
type database struct {
	t      testing.TB
	server *pgtest.Server
	name   string // also of the test's slot and role
	url    string
	conn   *pgx.Conn
}

// newDatabase makes one on the shared server, for a test that runs beside others.
func newDatabase(t *testing.T, script string) *database {
	needPostgres(t)
	t.Parallel()
	return databaseOn(t, shared, script)
}

// newServer is for a test that stops its server, or needs other settings.
func newServer(t testing.TB, settings ...string) *pgtest.Server {
	needPostgres(t)
	if t, ok := t.(*testing.T); ok {
		t.Parallel()
	}
	return anotherServer(t, settings...)
}

func anotherServer(t testing.TB, settings ...string) *pgtest.Server {
	server, err := pgtest.New()
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, server.Remove()) })
	require.NoError(t, server.Start(settings...))
	return server
}

func databaseOn(t testing.TB, server *pgtest.Server, script string) *database {
	d := &database{t: t, server: server, name: fmt.Sprint("d", databases.Add(1))}
	d.url = server.URL("postgres", d.name)
	admin := d.connect(server.URL("postgres", "postgres"))
	_, err := admin.Exec(t.Context(), "CREATE DATABASE "+d.name)
	require.NoError(t, err)
	require.NoError(t, admin.Close(t.Context()))
	d.conn = d.connect(d.url)
	d.exec(script)
	return d
}

func (d *database) connect(url string) *pgx.Conn {
	conn, err := pgx.Connect(d.t.Context(), url+"&default_query_exec_mode=describe_exec")
	require.NoError(d.t, err)
	d.t.Cleanup(func() { _ = conn.Close(context.Background()) })
	return conn
}

// session returns the database through a second connection.
func (d *database) session() *database {
	other := *d
	other.conn = d.connect(d.url)
	return &other
}

// restart starts the stopped server again.
func (d *database) restart(settings ...string) {
	require.NoError(d.t, d.server.Start(settings...))
	d.conn = d.connect(d.url)
}

// exec runs a script as one transaction, unless it has its own.
func (d *database) exec(script string) {
	d.t.Helper()
	require.NoError(d.t, d.conn.PgConn().Exec(d.t.Context(), script).Close(), script)
}

// value returns the text of a query's only value.
func (d *database) value(query string) (text string) {
	d.t.Helper()
	require.NoError(d.t, d.conn.QueryRow(d.t.Context(), "SELECT coalesce(("+query+")::text, 'NULL')").Scan(&text), query)
	return text
}

func (d *database) json(query string) string {
	d.t.Helper()
	return d.value("SELECT coalesce(json_agg(q), '[]') FROM (" + query + ") q")
}

// await waits until a condition holds in Postgres.
func (d *database) await(condition string) {
	d.t.Helper()
	for deadline := time.Now().Add(patience); d.value("SELECT "+condition) != "true"; time.Sleep(10 * time.Millisecond) {
		require.True(d.t, time.Now().Before(deadline), condition)
	}
}

const (
	ownSlots      = "pg_replication_slots WHERE database = current_database()"
	leavesNothing = "NOT EXISTS (SELECT FROM " + ownSlots + ") AND NOT EXISTS (SELECT FROM pg_publication)"
	// manyBytes is a text that does not compress to fit in a row.
	manyBytes = "(SELECT string_agg(md5(i::text), '') FROM generate_series(1, 400) i)"
)

// resuming returns the options of a file with a slot.
func (d *database) resuming(tables ...string) postgres.Options {
	return postgres.Options{Tables: tables, Path: filepath.Join(d.t.TempDir(), "copy.db"), Slot: d.name}
}

// follower is a follower with the views that a test has compared so far, which stay open.
type follower struct {
	*postgres.Follower
	*database
	log   *testkit.Transcript
	views map[string]*ivm.View[ivm.Row]
}

func (d *database) try(options postgres.Options) (*follower, error) {
	f := &follower{database: d, log: &testkit.Transcript{}, views: map[string]*ivm.View[ivm.Row]{}}
	options.Options = append(options.Options, ivm.Logger(slog.New(slog.NewTextHandler(f.log, nil))))
	ctx, cancel := context.WithTimeout(d.t.Context(), patience)
	defer cancel()
	var err error
	f.Follower, err = postgres.Follow(ctx, d.url, options)
	if err == nil {
		d.t.Cleanup(func() { _ = f.Close() }) // a test that cares has called it
	}
	return f, err
}

func (d *database) followWith(options postgres.Options) *follower {
	d.t.Helper()
	f, err := d.try(options)
	require.NoError(d.t, err)
	return f
}

func (d *database) follow(tables ...string) *follower {
	d.t.Helper()
	return d.followWith(postgres.Options{Tables: tables})
}

func (d *database) refusal(options postgres.Options) error {
	d.t.Helper()
	_, err := d.try(options)
	require.Error(d.t, err)
	return err
}

func only(tables ...string) postgres.Options { return postgres.Options{Tables: tables} }

func onBothStores(t *testing.T, script string, tables []string, test func(*testing.T, *follower)) {
	needPostgres(t)
	t.Parallel()
	t.Run("memory", func(t *testing.T) { test(t, newDatabase(t, script).follow(tables...)) })
	t.Run("file", func(t *testing.T) {
		d := newDatabase(t, script)
		options := d.resuming(tables...)
		t.Cleanup(func() { assert.NoError(t, postgres.DropSlot(context.Background(), d.url, d.name)) })
		test(t, d.followWith(options))
	})
}

func (f *follower) sync() {
	f.t.Helper()
	ctx, cancel := context.WithTimeout(f.t.Context(), patience)
	defer cancel()
	require.NoError(f.t, f.Sync(ctx), f.log)
}

// shown returns a view's rows as JSON, once it has every commit so far.
func (f *follower) shown(query string) (string, error) {
	f.t.Helper()
	f.sync()
	if f.views[query] == nil {
		view, err := ivm.Watch[ivm.Row](f.t.Context(), f.DB(), query)
		if err != nil {
			return "", err
		}
		f.views[query] = view
	}
	rows, err := f.views[query].Rows(f.t.Context())
	text, _ := json.Marshal(append([]ivm.Row{}, rows...)) // a failure leaves no text to be equal to
	return string(text), err
}

func (f *follower) shows(query, want string) {
	f.t.Helper()
	got, err := f.shown(query)
	require.NoError(f.t, err, query)
	require.JSONEq(f.t, want, got, query)
}

// agrees compares views with Postgres. Their queries must mean the same in both dialects.
func (f *follower) agrees(queries ...string) {
	f.t.Helper()
	for _, query := range queries {
		f.shows(query, f.json(query))
	}
}

// through runs each script, and compares a view with Postgres before and after each.
func (f *follower) through(query string, scripts ...string) {
	f.t.Helper()
	f.agrees(query)
	for _, script := range scripts {
		f.exec(script)
		got, err := f.shown(query)
		require.NoError(f.t, err, script)
		require.JSONEq(f.t, f.json(query), got, script)
	}
}

// copied checks how often the tables have been copied. A follower that copies at every turn is right, and useless.
func (f *follower) copied(times int) {
	f.t.Helper()
	require.EqualValues(f.t, times, f.Status().Copies, f.log)
}

func command(t *testing.T, args ...string) *program.Process {
	path, err := binary()
	require.NoError(t, err)
	return program.Start(t, program.Command(t, path, args...))
}
