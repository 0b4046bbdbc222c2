package result

import (
	"github.com/freshet-db/freshet/internal/seq"
	"github.com/freshet-db/freshet/internal/value"
)

// Reordered reports whether two results have the same rows, in whatever order.
func Reordered(from, to *seq.Tree[value.Row]) bool {
	if from.Len() != to.Len() {
		return false
	}
	a := alignment[value.Row]{old: entries(from), new: entries(to)}
	a.pairEqual(value.SameRow, hashRow)
	for _, e := range a.new {
		if e.partner == none || !value.SameRow(e.val, a.old[e.partner].val) {
			return false
		}
	}
	return true
}
