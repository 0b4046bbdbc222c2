package events

import (
	"context"
	"database/sql"
	"encoding/json"
	"log/slog"
	"strconv"
	"testing"
	"time"

	"github.com/jonboulle/clockwork"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/freshet-db/freshet/internal/durable"
	"github.com/freshet-db/freshet/ivm"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var (
	mailer = Consumer{Stream: "orders", Name: "mailer"}
	epoch  = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
)

const (
	patience = time.Minute
	forever  = 10000 * time.Hour // a lease that no test's clock outruns
)

func openAt(t testing.TB, path string, options ...ivm.Option) *ivm.DB {
	db, err := ivm.Open(t.Context(), path, append([]ivm.Option{ivm.Synchronous("OFF"), ivm.Logger(slog.New(slog.DiscardHandler))}, options...)...)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, db.Close()) })
	return db
}

// open refuses reruns, to show that the views that wake consumers need none.
func open(t testing.TB) *ivm.DB { return openAt(t, ":memory:", ivm.NoReruns()) }

// at injects a clock, and a random source that gives the longest delays.
func at(source durable.TimeSource) Option {
	return Option{func(c *config) {
		c.clock, c.random, c.lifetime = durable.NewClock(source), func(int64) int64 { return 0 }, forever
	}}
}

// asleep waits until a job's lease and the job itself both wait for the clock.
func asleep(t *testing.T, fake *clockwork.FakeClock) {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	require.NoError(t, fake.BlockUntilContext(ctx, 2))
}

// add appends n events to the orders, in one transaction.
func add(t testing.TB, db *ivm.DB, n int) {
	data := make([]json.RawMessage, n)
	for i := range data {
		data[i] = json.RawMessage(`{"order":` + strconv.Itoa(i) + `}`)
	}
	require.NoError(t, db.Update(t.Context(), func(ctx context.Context, tx *sql.Tx) error {
		_, err := Append(ctx, tx, mailer.Stream, data...)
		return err
	}))
}

// background runs a job until the returned function, or the test's end, stops it.
func background(t testing.TB, job func(context.Context) error) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan struct{})
	go func() {
		defer close(done)
		assert.ErrorIs(t, job(ctx), context.Canceled)
	}()
	stop = func() { cancel(); <-done }
	t.Cleanup(stop)
	return stop
}

// collect runs the mailer, which sends the number of each event that it gets.
func collect(t *testing.T, db *ivm.DB, options ...Option) (got chan int64, stop func()) {
	got = make(chan int64, 10000)
	return got, background(t, func(ctx context.Context) error {
		return Consume(ctx, db, mailer, func(_ context.Context, e Event) error { got <- e.Seq; return nil }, options...)
	})
}

func expect(t *testing.T, got <-chan int64, want ...int64) {
	t.Helper()
	for _, seq := range want {
		select {
		case n := <-got:
			require.Equal(t, seq, n)
		case <-time.After(patience):
			t.Fatalf("event %d never came", seq)
		}
	}
}

// reaches waits for the mailer's status.
func reaches(t testing.TB, db *ivm.DB, want Status) {
	t.Helper()
	want.Consumer = mailer
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		got, err := Consumers(t.Context(), db)
		require.NoError(c, err)
		require.Equal(c, []Status{want}, got)
	}, patience, 2*time.Millisecond)
}

func text(t *testing.T, db *ivm.DB, query string) (result string) {
	require.NoError(t, db.SQL().QueryRow(query).Scan(&result))
	return result
}
