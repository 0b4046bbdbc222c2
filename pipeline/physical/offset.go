package physical

import "github.com/freshet-db/freshet/storage/table"

// skipInSQLite has SQLite pass over most of the rows before a window that lies directly over a file's table, and
// reports whether it can. offset is about how many there are. The table's changes must then bring their old
// rows, at the price of a copy of it.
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
	return true
}
