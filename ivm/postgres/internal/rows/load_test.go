package rows

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/freshet-db/freshet/internal/value"
	"github.com/freshet-db/freshet/ivm/postgres/internal/catalog"
	"github.com/freshet-db/freshet/storage/mirror"
)

// recorder is a table whose key is its last column.
type recorder struct {
	rows         []value.Row
	reads, jumps int // the second counts the rows that come before the last one
}

func (r *recorder) Write(c mirror.Change) error {
	if last := len(c.Values) - 1; len(r.rows) > 0 && value.Compare(c.Values[last], r.rows[len(r.rows)-1][last], nil) <= 0 {
		r.jumps++
	}
	r.rows = append(r.rows, c.Values)
	return nil
}

func (r *recorder) Row(_ string, key value.Row) (value.Row, error) {
	r.reads++
	if at := slices.IndexFunc(r.rows, func(row value.Row) bool { return value.Same(row[len(row)-1], key[0]) }); at >= 0 {
		return r.rows[at], nil
	}
	return nil, nil
}

func load(t *testing.T, table *catalog.Table, cell func(i int) string) *recorder {
	var r recorder
	require.NoError(t, Load(t.Context(), &r, table, true, func(add func(value.Row) error) error {
		for i := range 1000 {
			require.NoError(t, add(value.Row{value.Text(cell(i))}))
		}
		return nil
	}))
	require.Len(t, r.rows, 1000)
	require.Zero(t, r.reads)
	return &r
}

var oneColumn = []catalog.Column{{Attribute: &catalog.Attribute{}}}

func TestRandomKeysReachAFileInTwoPasses(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	r := load(t, &catalog.Table{Columns: oneColumn, Key: []int{0}}, func(int) string { return fmt.Sprint(random.Uint64()) })
	require.Equal(t, 1, r.jumps)
}

func TestEqualRowsAreNumberedAsTheStreamExpects(t *testing.T) {
	table := &catalog.Table{Columns: oneColumn}
	r := load(t, table, func(i int) string { return fmt.Sprint(i % 40) })
	require.Zero(t, r.jumps)
	for _, row := range r.rows[:100] {
		first, end, err := rowids(r, table, row)
		require.NoError(t, err)
		require.EqualValues(t, 25, end-first)
	}

	r.rows[25][1] = value.Int(r.rows[24][1].Int() + 1)
	_, _, err := rowids(r, table, r.rows[0])
	require.ErrorIs(t, err, ErrCollision)
}
