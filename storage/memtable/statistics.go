package memtable

import (
	"errors"
	"math"

	"github.com/freshet-db/freshet/internal/expr"
	"github.com/freshet-db/freshet/internal/schema"
	"github.com/freshet-db/freshet/internal/value"
	"github.com/freshet-db/freshet/storage/table"
)

// Size implements table.Statistics.
func (t *Table) Size() (int64, error) { return int64(t.Len()), nil }

// Sample implements table.Statistics. With no index to probe, the sample must be large enough to tell the rows
// that are too rare to wait for in a page's order from those that are not.
func (t *Table) Sample([]int) (rows []value.Row, whole bool, err error) {
	n := min(max(4*int(math.Sqrt(float64(len(t.slots)))), 256), len(t.slots))
	rows = make([]value.Row, 0, n)
	for i := range n {
		if row := t.row(int32(table.Scatter(i, n) * float64(len(t.slots)))); row != nil {
			rows = append(rows, row)
		}
	}
	return rows, n == len(t.slots), nil
}

// Probe implements table.Statistics.
func (*Table) Probe(*table.Path, expr.Compiler, table.Range, int, func(value.Row)) error {
	return errors.ErrUnsupported
}

// Analysed implements table.Statistics.
func (*Table) Analysed(*schema.Index) ([]float64, error) { return nil, nil }
