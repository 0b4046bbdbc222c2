package table

import (
	"github.com/freshet-db/freshet/internal/expr"
	"github.com/freshet-db/freshet/internal/schema"
	"github.com/freshet-db/freshet/internal/value"
)

// Statistics is what a planner can learn of a table at a bounded cost.
type Statistics interface {
	// Size estimates the number of rows.
	Size() (int64, error)
	// Sample returns wide rows from all over the table, with at least the given columns. A small table gives
	// all its rows, and says so. A large value may be replaced by an empty one.
	Sample(columns []int) (rows []value.Row, whole bool, err error)
	// Probe passes up to n rows to visit: the first of a span along a Declared path.
	// It is not for a table that builds indexes.
	Probe(path *Path, c expr.Compiler, span Range, n int, visit func(value.Row)) error
	// Analysed returns what ANALYZE found for an index: its rows, then the rows that share each of its
	// prefixes. It returns nothing if there is no such record.
	Analysed(index *schema.Index) ([]float64, error)
}

// Scatter returns the place of the ith of n samples, between 0 and 1. Each lies in its own nth, but not at
// a regular step, which could fall in with a pattern in the rows.
func Scatter(i, n int) float64 {
	square := uint64(i+1) * uint64(i+1) * 0x9e3779b97f4a7c15
	return (float64(i) + float64(square>>11)/(1<<53)) / float64(n)
}
