package physical

import (
	"slices"

	"github.com/freshet-db/freshet/internal/expr"
	"github.com/freshet-db/freshet/pipeline/plan"
)

// implies reports whether every row that passes c passes a partial index's condition.
func (b *builder) implies(c conditions, e *expr.Expr) bool {
	given := slices.Concat(c.constant, c.residual, mapped(c.equal, func(c comparison) *expr.Expr { return c.whole }))
	return b.follows(e, given, c.own)
}

func (b *builder) follows(e *expr.Expr, given []*expr.Expr, own expr.Set) bool {
	follows := func(e *expr.Expr) bool { return b.follows(e, given, own) }
	switch {
	case slices.ContainsFunc(given, func(g *expr.Expr) bool { return expr.Equal(g, e) }):
		return true
	case e.Op == expr.And:
		return follows(e.Args[0]) && follows(e.Args[1])
	case e.Op == expr.Or:
		return follows(e.Args[0]) || follows(e.Args[1])
	case e.Op == expr.IsNot && e.Args[0].Op == expr.Column && expr.Equal(e.Args[1], null):
		return slices.ContainsFunc(given, func(g *expr.Expr) bool { return b.RejectsNulls(g, expr.Set{e.Args[0].ID}) })
	case e.Op == expr.In:
		return slices.ContainsFunc(e.Args[1:], func(item *expr.Expr) bool { return follows(comparing(expr.Eq, e.Args[0], item, e.By)) })
	case e.Op == expr.Ne:
		return follows(comparing(expr.Lt, e.Args[0], e.Args[1], e.By)) || follows(comparing(expr.Gt, e.Args[0], e.Args[1], e.By))
	}
	compared, ok := asComparison(e, own)
	if !ok || compared.other.Op != expr.Const {
		return false
	}
	// The range of one comparison is exact, so it holds if that of the given ones lies within it.
	term := []expr.Term{compared.term()}
	known := slices.DeleteFunc(slices.Clone(given), func(g *expr.Expr) bool {
		return !b.evaluable(g, own) || g.CanFail() || boundsOf([]*expr.Expr{g}, term, own) == nil
	})
	if len(known) == 0 {
		return false
	}
	if plan.Mentions(known...).Meets(b.paramIDs()) {
		b.sensitive = true
	}
	from, to := boundsOf(known, term, own).Compile(b.compiler(nil))(b.params)
	low, high := boundsOf([]*expr.Expr{e}, term, own).Compile(b.compiler(nil))(b.params)
	return low <= from && to <= high
}
