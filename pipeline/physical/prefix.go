package physical

import (
	"slices"

	"github.com/freshet-db/freshet/internal/expr"
	"github.com/freshet-db/freshet/internal/value"
	"github.com/freshet-db/freshet/pipeline/plan"
)

// isMatch reports whether e is SQLite's own LIKE or GLOB. Its operands are the pattern, the text and any escape.
func (b *builder) isMatch(e *expr.Expr) bool {
	return (e.Op == expr.Builtin || e.Op == expr.Call) && (e.Name == "like" || e.Name == "glob") && b.store.Catalog.BuiltIn(e.Name, len(e.Args))
}

// withPrefixes adds to a table's filter the range that each pattern with a fixed start confines a column to.
func (b *builder) withPrefixes(scan *plan.Scan, filter []*expr.Expr) []*expr.Expr {
	own := b.Defines(scan)
	for _, e := range filter {
		if !b.isMatch(e) {
			continue
		}
		// Only a column of text affinity has no numbers, which match as text but sort apart from it.
		pattern, column := e.Args[0], e.Args[1]
		at := position(scan, column)
		if at < 0 || scan.Table.Columns[at].Affinity != value.TextAffinity || pattern.Reads(own) || pattern.CanFail() {
			continue
		}
		wildcards, collation := "*?[", (*value.Collation)(nil)
		if e.Name == "like" {
			wildcards, collation = "%_", value.NoCase
		}
		if len(e.Args) == 3 {
			if e.Args[2].Op != expr.Const {
				continue
			}
			wildcards += e.Args[2].Value.Text()
		}
		from, to := expr.PrefixRange(pattern, wildcards, collation)
		if b.evaluable(pattern, nil) && b.valueOf(from).Text() == "" {
			continue
		}
		bounds := []*expr.Expr{comparing(expr.Ge, scan.Columns[at], b.folded(from), collation), comparing(expr.Lt, scan.Columns[at], b.folded(to), collation)}
		if !slices.ContainsFunc(filter, func(e *expr.Expr) bool { return expr.Equal(e, bounds[0]) }) {
			filter = slices.Concat(bounds, filter)
		}
	}
	return filter
}

func (b *builder) folded(e *expr.Expr) *expr.Expr {
	if e.Varies() {
		return e
	}
	return expr.Constant(b.evaluate(e))
}
