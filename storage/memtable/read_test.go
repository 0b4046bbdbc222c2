package memtable

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/freshet-db/freshet/internal/expr"
	"github.com/freshet-db/freshet/internal/sqlite"
	"github.com/freshet-db/freshet/storage/table"
)

func TestIndexesAreSharedByStructure(t *testing.T) {
	conn, err := sqlite.Open(":memory:")
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, conn.Close()) })
	s, err := New(conn)
	require.NoError(t, err)
	require.NoError(t, s.Define(t.Context(), "CREATE TABLE t (id INTEGER PRIMARY KEY, a)"))
	open := func(first, column expr.ID, name string) table.ReadCloser {
		path := &table.Path{Via: table.Built, First: first, Order: []expr.Term{{Expr: expr.Ref(first+column, name, expr.Traits{})}}}
		r := s.Named("t").Open(path, expr.Compiler{Row: []expr.ID{first, first + 1}})
		require.Empty(t, read(t, r, table.Range{}))
		return r
	}
	one, same := open(0, 0, "x"), open(7, 0, "y")
	require.Equal(t, 1, s.Indexes(), "one column, as two queries number and name it")
	other := open(0, 1, "x")
	require.Equal(t, 2, s.Indexes(), "two columns that print alike")
	for _, r := range []table.ReadCloser{one, same, other} {
		r.Close()
	}
	require.Zero(t, s.Indexes())
}
