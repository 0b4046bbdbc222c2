package ivm_test

import (
	"context"
	"database/sql"
	"fmt"
	"iter"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/freshet-db/freshet/internal/engine"
	"github.com/freshet-db/freshet/ivm"
)

const patience = time.Minute

var long = os.Getenv("FRESHET_LONG") == "1"

func TestMain(m *testing.M) {
	if role := os.Getenv(roleEnv); role != "" {
		if err := roles[role](os.Args[1]); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(3) // a kill gives -1, or 1 on Windows
		}
		return
	}
	goleak.VerifyTestMain(m)
}

// fixture is an open database in a test.
type fixture struct {
	*ivm.DB
	t    testing.TB
	path string // empty on the memory store
}

func testOptions(options []ivm.Option) []ivm.Option {
	return append([]ivm.Option{ivm.Synchronous("OFF"), ivm.Logger(slog.New(slog.DiscardHandler))}, options...)
}

func newPath(t testing.TB) string { return filepath.Join(t.TempDir(), "app.db") }

func openPath(t testing.TB, path string, options ...ivm.Option) *fixture {
	t.Helper()
	db, err := ivm.Open(t.Context(), path, testOptions(options)...)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, db.Close()) })
	return &fixture{db, t, path}
}

// onFile returns a new file on which a script has run.
func onFile(t testing.TB, script string, options ...ivm.Option) *fixture {
	t.Helper()
	db := openPath(t, newPath(t), options...)
	db.exec(script)
	return db
}

func inMemory(t testing.TB, schema string, options ...ivm.Option) *fixture {
	t.Helper()
	db, err := ivm.OpenMemory(t.Context(), schema, testOptions(options)...)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, db.Close()) })
	return &fixture{DB: db, t: t}
}

func onBothStores(t *testing.T, schema string, test func(*testing.T, *fixture), options ...ivm.Option) {
	t.Run("sqlite", func(t *testing.T) { test(t, onFile(t, schema, options...)) })
	t.Run("memory", func(t *testing.T) { test(t, inMemory(t, schema, options...)) })
}

// soon returns a context that ends only if the test hangs.
func soon(t testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	return ctx
}

func eventually(t testing.TB, condition func() bool) {
	t.Helper()
	require.Eventually(t, condition, patience, time.Millisecond)
}

func (db *fixture) exec(script string, args ...any) {
	db.t.Helper()
	_, err := db.SQL().ExecContext(soon(db.t), script, args...)
	require.NoError(db.t, err)
}

func (db *fixture) apply(mutations ...ivm.Mutation) uint64 {
	db.t.Helper()
	version, err := db.Apply(soon(db.t), mutations...)
	require.NoError(db.t, err)
	return version
}

// ask returns SQLite's own answer.
func ask(t testing.TB, pool *sql.DB, query string, args ...any) [][]any {
	t.Helper()
	found, err := pool.Query(query, args...)
	require.NoError(t, err)
	defer found.Close()
	columns, err := found.Columns()
	require.NoError(t, err)
	all := [][]any{}
	for found.Next() {
		row, into := make([]any, len(columns)), make([]any, len(columns))
		for i := range row {
			into[i] = &row[i]
		}
		require.NoError(t, found.Scan(into...))
		all = append(all, row)
	}
	require.NoError(t, found.Err())
	return all
}

func watch[T any](db *fixture, query string, args ...any) *ivm.View[T] {
	db.t.Helper()
	view, err := ivm.Watch[T](soon(db.t), db.DB, query, args...)
	require.NoError(db.t, err)
	return view
}

func rowsOf[T any](t testing.TB, view *ivm.View[T]) []T {
	t.Helper()
	rows, err := view.Rows(soon(t))
	require.NoError(t, err)
	return rows
}

// judged is a view that is compared with SQLite's answer.
type judged struct {
	*ivm.View[[]any]
	db    *fixture
	query string
}

func (db *fixture) judge(query string) judged {
	db.t.Helper()
	j := judged{watch[[]any](db, query), db, query}
	j.check()
	require.NoError(db.t, engine.Of(db.DB).AwaitBuilds(soon(db.t)))
	return j
}

func (j judged) check() {
	j.db.t.Helper()
	require.Equal(j.db.t, ask(j.db.t, j.db.SQL(), j.query), rowsOf(j.db.t, j.View), j.query)
}

// loop is a range loop that a test advances by hand.
type loop[T any] struct {
	t    testing.TB
	pull func() (T, error, bool)
}

func loopOver[T any](t testing.TB, seq iter.Seq2[T, error]) loop[T] {
	pull, stop := iter.Pull2(seq)
	t.Cleanup(stop)
	return loop[T]{t, pull}
}

// follow returns a loop on a view that has had its first update.
func follow[T any](t testing.TB, view *ivm.View[T]) loop[ivm.Update[T]] {
	t.Helper()
	l := loopOver(t, view.Updates(soon(t)))
	l.next()
	return l
}

func (l loop[T]) next() T {
	l.t.Helper()
	item, err, ok := l.pull()
	require.True(l.t, ok, "the loop has ended")
	require.NoError(l.t, err)
	return item
}

func (l loop[T]) failure() error {
	l.t.Helper()
	_, err, _ := l.pull()
	require.Error(l.t, err)
	return err
}

func (l loop[T]) ends() {
	l.t.Helper()
	_, err, ok := l.pull()
	require.False(l.t, ok, "the loop goes on, with error %v", err)
}

// started runs work in the background, and returns where its outcome arrives.
func started(work func() error) chan error {
	done := make(chan error, 1)
	go func() { done <- work() }()
	return done
}

// brake is a collation that, while engaged, makes a scan of the table slow take minutes.
type brake struct {
	engaged atomic.Bool
	met     atomic.Int64
}

const slowRows = 3000

func (b *brake) option() ivm.Option {
	return ivm.Collation("braked", func(text string) string {
		if b.engaged.Load() && strings.HasPrefix(text, "slow") {
			b.met.Add(1)
			time.Sleep(patience / slowRows)
		}
		return text
	})
}

// await returns once a scan is under way.
func (b *brake) await(t testing.TB) {
	before := b.met.Load()
	eventually(t, func() bool { return b.met.Load() > before })
}

const (
	slowSchema = `CREATE TABLE slow (id INTEGER PRIMARY KEY, name TEXT); CREATE TABLE quick (id INTEGER PRIMARY KEY);`
	slowQuery  = `SELECT count(*) FROM slow WHERE name > 'a' COLLATE braked`
)

func (db *fixture) fillSlow() {
	rows := make([]ivm.Row, slowRows)
	for i := range rows {
		rows[i] = ivm.Row{"id": i + 1, "name": "slow"}
	}
	db.apply(ivm.ReplaceTable("slow", rows))
}

// rerunOnly ends a query, and changes nothing of its rows. Operators lack its aggregate, so SQLite has to rerun it.
const rerunOnly = " LIMIT (SELECT -length(jsonb_group_array(1)))"
