package physical

import (
	"slices"

	"github.com/freshet-db/freshet/internal/expr"
	"github.com/freshet-db/freshet/storage/table"
)

// handOver has SQLite compute the first totals of an aggregate that lies directly over a file's table, and
// reports whether it can. The table's changes must then bring their old rows, at the price of a copy of it.
func handOver(n *Aggregate, can table.Abilities) bool {
	source := delegating(n.Input, can)
	if source == nil || n.Varies || source.Path.Sorted > 0 {
		return false
	}
	s := &source.Selection
	summary := &table.Summary{
		Filter: slices.Concat(s.equalities()[:len(source.Path.Equal)], source.Reading().Filter),
		Seeks:  len(source.Path.Equal) > 0 || s.Bounds != nil, Keys: n.Keys,
	}
	shared, added := slices.Clone(n.Carried), []*expr.Expr{}
	for _, t := range n.Keys {
		shared = append(shared, t.Expr)
	}
	for _, call := range n.Calls {
		if call.Function > expr.AggAvg && call.Function != expr.AggPartial || call.Distinct != nil || call.Weight != nil {
			return false
		}
		total := table.Total{Filter: call.Filter, Sums: call.Function != expr.AggCount}
		if len(call.Args) > 0 {
			total.Of = call.Args[0]
		}
		summary.Totals, added = append(summary.Totals, total), slices.Concat(added, call.Args, call.Filter)
	}
	summary.Shared = source.columnsOf(shared)
	summary.Added = slices.DeleteFunc(source.columnsOf(added), func(at int) bool { return slices.Contains(summary.Shared, at) })
	source.Summary, n.Input = summary, source
	return true
}

// skipInSQLite has SQLite pass over most of the rows before a window that lies directly over a file's table, and
// reports whether it can. offset is about how many there are. The table's changes must then bring their old
// rows, at the price of a copy of it, unless all its rows are skipped by rowid and so can be counted in blocks.
//
// The Take holds a margin of rows before its window, and SQLite skips again when arrivals have used that up. So
// an arrival costs about a hundred of SQLite's steps over a row.
func skipInSQLite(n *Take, offset int64, can table.Abilities) bool {
	source := delegating(n.Input, can)
	if source == nil || n.Offset == nil {
		return false
	}
	// Powers of two let views of nearby pages share a plan.
	n.Input, n.Margin = source, 1
	for int64(n.Margin) <= offset/128 {
		n.Margin *= 2
	}
	if source.isWholeByRowid() {
		const largestBlock = 512
		side := min(n.Margin, largestBlock)
		source.Recall = &Recall{Locator: source.Recall.Locator, Block: min(side*side, largestBlock)}
	}
	return true
}

// isWholeByRowid reports whether a source has all of its table's rows, in the order of their rowids.
func (n *Source) isWholeByRowid() bool {
	s := &n.Selection
	unfiltered := len(s.Bucket)+len(s.Residual)+len(n.Filter)+len(n.Path.Equal) == 0 && s.Bounds == nil
	return unfiltered && n.Scan.Table.Rowid >= 0 && n.Path.Index == nil && n.Path.Sorted == 0 && n.Recall.Identity == nil &&
		len(s.Order) == 1 && expr.Equal(s.Order[0].Expr, n.Recall.Locator[0].Expr)
}

// delegating returns a copy of a source whose changes bring their old rows, so that it need not see each row
// that it stands for. It is nil unless the node is a source on a file whose conditions SQLite can test.
func delegating(n Node, can table.Abilities) *Source {
	source, ok := n.(*Source)
	if !ok || source.Path.Via != table.Declared || source.Recall == nil || !can.OldRowsOnRequest {
		return nil
	}
	if !allInSQL(slices.Concat(source.Selection.equalities(), source.Filter, source.Selection.Residual), source.Scan.IDs()) {
		return nil
	}
	copied, recall := *source, *source.Recall
	recall.OldRows, recall.Unread = true, true
	copied.Recall = &recall
	return &copied
}

// columnsOf returns the table's columns that some expressions read.
func (n *Source) columnsOf(list []*expr.Expr) []int {
	return slices.DeleteFunc(slices.Clone(n.Path.Columns), func(at int) bool {
		column := expr.Set{n.Path.First + expr.ID(at)}
		return !slices.ContainsFunc(list, func(e *expr.Expr) bool { return e.Reads(column) })
	})
}
