package physical

import (
	"slices"

	"github.com/freshet-db/freshet/internal/expr"
	"github.com/freshet-db/freshet/internal/value"
	"github.com/freshet-db/freshet/storage/table"
)

// narrow has a finished source on a file give NULL for the columns that only its own conditions read, so that
// they are neither fetched nor held. need is the columns that are read above it. Numbers take no more room than NULL.
func narrow(n *Source, need expr.Set) {
	if n.Path.Via != table.Declared || n.Recall == nil {
		return
	}
	var placing []*expr.Expr // what a remembered row is found by
	for _, t := range slices.Concat(n.Selection.Bucket, n.Selection.Order, n.Recall.Locator, n.Recall.Identity) {
		placing = append(placing, t.Expr)
	}
	kept := n.columnsOf(placing)
	n.Path.Tested = slices.DeleteFunc(slices.Clone(n.Path.Columns), func(at int) bool {
		return slices.Contains(kept, at) || need.Has(n.Path.First+expr.ID(at)) || n.Scan.Table.Columns[at].Affinity > value.TextAffinity
	})
}
