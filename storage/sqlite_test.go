package storage

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/freshet-db/freshet/internal/value"
)

// sink keeps the first error, as a graph's does.
type sink struct{ err error }

func (s *sink) fail(err error) {
	if s.err == nil {
		s.err = err
	}
}

func openSQLite(t testing.TB, cacheRows int) *SQLite {
	b, err := OpenSQLite(cacheRows)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, b.Close()) })
	return b
}

func rowsInTable(t *testing.T, b *SQLite) int64 {
	n, err := b.db.conn.Value("SELECT count(*) FROM scratch")
	require.NoError(t, err)
	return n.Int()
}

func TestSQLiteWritesNothingWhileAStoreFitsItsCache(t *testing.T) {
	b := openSQLite(t, 10)
	s := b.Store(0, mustNotFail(t))
	for i := range 100 {
		s.Set("hot", Member(fmt.Sprint(i)))
		s.Set(fmt.Sprint("brief", i), Member(""))
		s.Del(fmt.Sprint("brief", i))
		require.Equal(t, []string{"hot"}, keys(s, ""))
	}
	require.Zero(t, rowsInTable(t, b))

	for i := range 100 {
		s.Set(fmt.Sprint(i), Member(""))
	}
	require.GreaterOrEqual(t, rowsInTable(t, b), int64(91))
	s.Clear()
	require.Zero(t, rowsInTable(t, b))
}

// With no journal, a write that fails halfway can damage any store's rows.
func TestSQLiteOnAFullDisk(t *testing.T) {
	const rows = 2000
	padded := func(i int) Member { return Member(fmt.Sprint(i, strings.Repeat(".", 200))) }
	for _, cacheRows := range []int{0, 500} {
		t.Run(fmt.Sprint("cache=", cacheRows), func(t *testing.T) {
			b := openSQLite(t, cacheRows)
			var greedySink, bystanderSink sink
			greedy, bystander := b.Store(0, greedySink.fail), b.Store(1, bystanderSink.fail)
			for i := range rows {
				bystander.Set(fmt.Sprint(i), padded(i))
			}
			require.NoError(t, b.db.conn.Script("PRAGMA cache_size = 2; PRAGMA max_page_count = 70"))
			for i := 0; greedySink.err == nil; i++ {
				greedy.Set(fmt.Sprint(i*7919%10007), padded(i))
			}
			require.ErrorContains(t, greedySink.err, "scratch storage: database or disk is full")

			// Another store gives the right value or an error, never a wrong answer.
			for i := range rows {
				if v, ok := bystander.Get(fmt.Sprint(i)); ok {
					require.Equal(t, padded(i), v)
				} else {
					require.ErrorContains(t, bystanderSink.err, "disk is full")
				}
			}

			// Once cleared, both work again.
			greedySink, bystanderSink = sink{}, sink{}
			for _, s := range []Storage{greedy, bystander} {
				s.Clear()
				require.Empty(t, keys(s, ""))
				for i := range rows / 2 {
					s.Set(fmt.Sprint(i), padded(i))
				}
				require.Len(t, keys(s, ""), rows/2)
			}
			require.NoError(t, greedySink.err)
			require.NoError(t, bystanderSink.err)
		})
	}
}

func TestSQLiteParksFailuresAndReturnsSafeValues(t *testing.T) {
	calls := map[string]func(*testing.T, Storage){
		"Set": func(_ *testing.T, s Storage) { s.Set("b", Member("")) },
		"Del": func(_ *testing.T, s Storage) { s.Del("a") },
		"Get": func(t *testing.T, s Storage) {
			v, ok := s.Get("a")
			require.False(t, ok)
			require.Nil(t, v)
		},
		"Scan": func(t *testing.T, s Storage) { require.Empty(t, keys(s, "")) },
	}
	faults := map[string]func(*SQLite) error{
		"no such table": func(b *SQLite) error { return b.db.conn.Script("DROP TABLE scratch") },
		"closed":        (*SQLite).Close,
	}
	for cause, fault := range faults {
		for name, call := range calls {
			t.Run(cause+"/"+name, func(t *testing.T) {
				b, parked := openSQLite(t, 0), sink{}
				s := b.Store(0, parked.fail)
				s.Set("a", Member(""))
				require.NoError(t, fault(b))
				call(t, s)
				require.ErrorContains(t, parked.err, cause)
			})
		}
	}
}

func TestSQLiteRefusesDamagedValues(t *testing.T) {
	for name, v := range everyValue() {
		encoded := v.appendTo(nil)
		for n := range encoded {
			_, err := decode(encoded[:n])
			require.Error(t, err, "%s cut to %d bytes", name, n)
		}
	}

	b, parked := openSQLite(t, 0), sink{}
	s := b.Store(0, parked.fail)
	s.Set("a", &Group{})
	require.NoError(t, b.db.conn.Script("UPDATE scratch SET value = x'7f' || substr(value, 2)"))
	_, ok := s.Get("a")
	require.False(t, ok)
	require.Empty(t, keys(s, ""))
	require.ErrorIs(t, parked.err, value.ErrCorrupt)
}
