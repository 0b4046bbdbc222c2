package replica_test

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/freshet-db/freshet/e2e/internal/natstest"
	"github.com/freshet-db/freshet/internal/engine"
	"github.com/freshet-db/freshet/internal/value"
	"github.com/freshet-db/freshet/ivm"
	"github.com/freshet-db/freshet/ivm/replica"
)

func TestMain(m *testing.M) {
	if role := os.Getenv(roleVariable); role != "" {
		play(role)
	}
	// The client leaves this one blocked if a server is lost between an object's first chunk and Get's return.
	goleak.VerifyTestMain(m, goleak.IgnoreAnyFunction("github.com/nats-io/nats.go/jetstream.(*obs).Get.func2"))
}

const shortLease = 500 * time.Millisecond

var quiet = []ivm.Option{ivm.Logger(slog.New(slog.DiscardHandler)), ivm.Synchronous("OFF")}

// rig is a server and a primary.
type rig struct {
	testing.TB
	ctx     context.Context
	server  *server.Server
	nc      *nats.Conn
	path    string
	primary *ivm.DB
}

func newRig(t testing.TB, schema string, adjust ...func(*server.Options)) *rig {
	s := natstest.Start(t, adjust...)
	return rigOn(t, s, natstest.Connect(t, s.ClientURL()), schema)
}

func rigOn(t testing.TB, s *server.Server, nc *nats.Conn, schema string) *rig {
	ctx, cancel := context.WithTimeout(t.Context(), 10*natstest.Patience)
	t.Cleanup(cancel)
	r := &rig{TB: t, ctx: ctx, server: s, nc: nc, path: filepath.Join(t.TempDir(), "primary.db")}
	r.primary = r.open(r.path)
	r.exec(schema)
	return r
}

func smallMessages(o *server.Options) { o.MaxPayload = 4096 }

func (r *rig) open(path string) *ivm.DB {
	db, err := ivm.Open(r.ctx, path, quiet...)
	require.NoError(r, err)
	r.Cleanup(func() { require.NoError(r, db.Close()) })
	return db
}

func (r *rig) exec(sql string, args ...any) {
	r.Helper()
	_, err := r.primary.SQL().ExecContext(r.ctx, sql, args...)
	require.NoError(r, err)
}

func (r *rig) publish(options replica.PublishOptions) *replica.Publisher {
	r.Helper()
	if options.Lease == 0 {
		options.Lease = shortLease
	}
	p, err := replica.Publish(r.ctx, r.primary, r.nc, options)
	require.NoError(r, err)
	r.Cleanup(func() { _ = p.Close() }) // tests of failures check the error themselves
	return p
}

func (r *rig) follow(path string) *replica.Follower {
	r.Helper()
	ctx, cancel := context.WithTimeout(r.ctx, natstest.Patience)
	defer cancel()
	f, err := replica.Follow(ctx, r.nc, replica.FollowOptions{Path: path, Options: quiet})
	require.NoError(r, err)
	r.Cleanup(func() { _ = f.Close() })
	return f
}

const ownObjects = `SELECT name FROM sqlite_schema WHERE name GLOB '_freshet*'`

func (r *rig) savedCopy() string { return r.path + "-publisher-freshet.saved" }

// beside lists the publisher's files.
func (r *rig) beside() []string {
	files, err := filepath.Glob(r.path + "-publisher*")
	require.NoError(r, err)
	return files
}

func filePath(t testing.TB) string { return filepath.Join(t.TempDir(), "follower.db") }

// onBothStores runs a test with the Path of each kind of follower.
func onBothStores(t *testing.T, test func(t *testing.T, path string)) {
	t.Parallel()
	t.Run("memory", func(t *testing.T) { test(t, "") })
	t.Run("file", func(t *testing.T) { test(t, filePath(t)) })
}

func (r *rig) position() replica.Position {
	r.Helper()
	position, err := replica.PositionOf(r.ctx, r.primary)
	require.NoError(r, err)
	return position
}

// agree waits until a follower has every commit, and checks that it answers queries as SQLite does on the primary.
func (r *rig) agree(f *replica.Follower, queries ...string) {
	r.Helper()
	ctx, cancel := context.WithTimeout(r.ctx, natstest.Patience)
	defer cancel()
	require.NoError(r, f.WaitFor(ctx, r.position()))
	for _, query := range queries {
		got, err := watched(ctx, f.DB(), query)
		require.NoError(r, err, query)
		require.Equal(r, r.answer(query), got, query)
	}
}

func exactly(row value.Row) string { return fmt.Sprintf("%q", value.AppendRow(nil, row)) }

func (r *rig) answer(query string) (rows []string) {
	conn, err := engine.Of(r.primary).File().Connect()
	require.NoError(r, err)
	defer conn.Close()
	found, err := conn.Rows(query)
	require.NoError(r, err)
	for _, row := range found {
		rows = append(rows, exactly(row))
	}
	return rows
}

// watched returns the first result of a view.
func watched(ctx context.Context, db *ivm.DB, query string) (rows []string, err error) {
	view, err := engine.Of(db).Watch(ctx, query, nil)
	if err != nil {
		return nil, err
	}
	defer view.Close()
	for step, err := range engine.Steps(ctx, view) {
		if err != nil {
			return nil, err
		}
		for _, row := range step.Snapshots[0].Rows.All() {
			rows = append(rows, exactly(row))
		}
		break
	}
	return rows, ctx.Err()
}

// history follows a query of one integer, and returns a function that ends that and gives each value shown.
func (r *rig) history(db *ivm.DB, query string) func() []int64 {
	view, err := ivm.Watch[struct{ N int64 }](r.ctx, db, query)
	require.NoError(r, err)
	var (
		shown   []int64
		failure error
		loop    sync.WaitGroup
	)
	ctx, cancel := context.WithCancel(r.ctx)
	first := make(chan struct{})
	started := sync.OnceFunc(func() { close(first) })
	loop.Go(func() {
		defer started()
		for update, err := range view.Updates(ctx) {
			if err == nil {
				shown = append(shown, update.Rows()[0].N)
			} else if ctx.Err() == nil {
				failure = err
			}
			started()
		}
	})
	<-first
	return func() []int64 {
		cancel()
		loop.Wait()
		view.Close()
		require.NoError(r, failure)
		return shown
	}
}

func (r *rig) eventually(what string, holds func() bool) {
	r.Helper()
	for deadline := time.Now().Add(natstest.Patience); !holds(); time.Sleep(10 * time.Millisecond) {
		require.True(r, time.Now().Before(deadline), "still waiting until %s", what)
	}
}

func (r *rig) jetStream() jetstream.JetStream {
	js, err := jetstream.New(r.nc, jetstream.WithDefaultTimeout(natstest.Patience))
	require.NoError(r, err)
	return js
}

func (r *rig) stream(name string) jetstream.Stream {
	stream, err := r.jetStream().Stream(r.ctx, name)
	require.NoError(r, err)
	return stream
}

func (r *rig) stopped(done <-chan struct{}) {
	r.Helper()
	select {
	case <-done:
	case <-time.After(natstest.Patience):
		require.Fail(r, "it has not stopped")
	}
}

func portOf(s *server.Server) int { return s.Addr().(*net.TCPAddr).Port }

func numbers(n int) string {
	return fmt.Sprintf("(WITH RECURSIVE s(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM s WHERE i < %d) SELECT i FROM s)", n)
}
