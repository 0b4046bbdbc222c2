package persist

import (
	"context"
	"log/slog"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/freshet-db/freshet/internal/durable"
	"github.com/freshet-db/freshet/ivm"
	"github.com/freshet-db/freshet/ivm/events"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const patience = time.Minute

var quiet = slog.New(slog.DiscardHandler)

// shop is a database with products, and a count of the writes to persisted rows.
type shop struct {
	*ivm.DB
	t    testing.TB
	seen int64 // events
}

func newShop(t testing.TB, options ...ivm.Option) *shop {
	db, err := ivm.Open(t.Context(), ":memory:", append(options, ivm.Logger(quiet))...)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, db.Close()) })
	require.NoError(t, durable.Install(t.Context(), db, durable.Views))
	s := &shop{DB: db, t: t}
	s.exec(`CREATE TABLE product (id INTEGER PRIMARY KEY, name TEXT, stock INTEGER);
		INSERT INTO product VALUES (1, 'tea', 9), (2, 'jam', 3), (3, 'oil', 1);
		CREATE TABLE writes (n); INSERT INTO writes VALUES (0);
		CREATE TRIGGER wrote AFTER INSERT ON _freshet_view_record BEGIN UPDATE writes SET n = n + 1; END;
		CREATE TRIGGER removed AFTER DELETE ON _freshet_view_record BEGIN UPDATE writes SET n = n + 1; END`)
	return s
}

func (s *shop) exec(statements string, args ...any) {
	s.t.Helper()
	_, err := s.SQL().Exec(statements, args...)
	require.NoError(s.t, err)
}

// writes returns how many records have been written or deleted since its last call.
func (s *shop) writes() (n int) {
	require.NoError(s.t, s.SQL().QueryRow(`SELECT n FROM writes`).Scan(&n))
	s.exec(`UPDATE writes SET n = 0`)
	return n
}

// start runs a view until the returned function, or the test's end, stops it.
func (s *shop) start(view View, options ...Option) (stop func()) {
	ctx, cancel := context.WithCancel(s.t.Context())
	done := make(chan struct{})
	go func() {
		defer close(done)
		assert.ErrorIs(s.t, Run(ctx, s.DB, view, options...), context.Canceled)
	}()
	stop = func() { cancel(); <-done }
	s.t.Cleanup(stop)
	return stop
}

// answer is what SQLite says.
func (s *shop) answer(view View) [][]any {
	rows, err := s.SQL().Query(view.Query, view.Args...)
	require.NoError(s.t, err)
	defer rows.Close()
	columns, err := rows.Columns()
	require.NoError(s.t, err)
	all := [][]any{}
	for rows.Next() {
		row, into := make([]any, len(columns)), make([]any, len(columns))
		for i := range row {
			into[i] = &row[i]
		}
		require.NoError(s.t, rows.Scan(into...))
		all = append(all, row)
	}
	require.NoError(s.t, rows.Err())
	return all
}

// settle waits until the stored result is SQLite's, and returns the events since its last call.
func (s *shop) settle(view View) (data []string) {
	s.t.Helper()
	want := s.answer(view)
	require.EventuallyWithT(s.t, func(t *assert.CollectT) {
		got, info, err := Read[[]any](s.t.Context(), s.DB, view.Name)
		require.NoError(t, err)
		require.Equal(t, want, got)
		require.Equal(t, view.Query, info.Query)
		require.Equal(t, len(want), info.Len)
	}, patience, time.Millisecond)
	return s.news(view.Name)
}

func (s *shop) news(stream string) (data []string) {
	found, err := events.Read(s.t.Context(), s.DB, stream, s.seen, 1<<30)
	require.NoError(s.t, err)
	for _, e := range found {
		data, s.seen = append(data, string(e.Data)), e.Seq
	}
	return data
}
