package table

import (
	"github.com/freshet-db/freshet/internal/expr"
	"github.com/freshet-db/freshet/internal/value"
)

// Delegate is a Reader that can go over rows without giving them. Readers along Declared paths are.
type Delegate interface {
	// Skip passes over the first rows of a range, at most n, and returns how many and the key of the last. That is
	// key.End if the range has no more, and empty if it cannot skip.
	Skip(span Range, n int) (skipped int, last string)
	// Summarizer returns what gives a summary of the path's table.
	Summarizer(*Summary) Summarizer
}

// Summary is totals of groups of rows. It is immutable. Its expressions may read the arguments.
type Summary struct {
	Filter []*expr.Expr // all that a row must pass, whatever the path; each is InSQL
	Seeks  bool         // the path reads only a part of its index
	Keys   []expr.Term
	Totals []Total
	// Shared is the table's columns from which a group's key and carried values are computed, and Added is the
	// others that Totals read.
	Shared, Added []int
}

// Total is the count of the rows that pass Filter and in which Of, unless it is nil, is not NULL.
type Total struct {
	Of     *expr.Expr
	Filter []*expr.Expr
	Sums   bool // the sum of Of is wanted too
}

// Summarizer reads rows in whichever way suits the store.
type Summarizer interface {
	// Summarize visits each row that passes the filter once, alone or as part of a group, until visit returns false.
	// The rows are laid out as the path's, have only the summary's columns, and must not be kept. One that stands for
	// a group is followed by the number of its rows, and by the count and the sum of each total, which are integers.
	// If it is not done, it has visited nothing, and the rows must be read.
	Summarize(args value.Row, visit func(row value.Row, group bool) bool) (done bool, err error)
}
