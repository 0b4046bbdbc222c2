package physical

import (
	"github.com/freshet-db/freshet/internal/expr"
	"github.com/freshet-db/freshet/internal/value"
)

// Optional filters and switchable orders, as in ?1 IS NULL OR a = ?1, hide the query that a view means. What the
// arguments alone decide is decided while planning, so each way that it comes out gets a shape of its own.

// ofParams reports whether e varies with the parameters alone, and cannot fail.
func (b *builder) ofParams(e *expr.Expr) bool {
	return e.Varies() && b.evaluable(e, nil) && !e.CanFail()
}

// valueOf evaluates an expression of constants or parameters that the plan is to depend on.
func (b *builder) valueOf(e *expr.Expr) value.Value {
	b.sensitive = b.sensitive || e.Varies()
	return b.evaluate(e)
}

// specialisedAll returns conditions that pass the same rows for the view's arguments.
func (b *builder) specialisedAll(conditions []*expr.Expr) (simpler []*expr.Expr) {
	for _, e := range conditions {
		if b.Params > 0 && !b.ofParams(e) { // a whole condition is tested once anyway
			e = b.specialisedCondition(e)
		}
		for _, conjunct := range e.Conjuncts() {
			if conjunct.Op != expr.Const || !conjunct.Value.True() {
				simpler = append(simpler, conjunct)
			}
		}
	}
	return simpler
}

func (b *builder) specialisedCondition(e *expr.Expr) *expr.Expr {
	if b.ofParams(e) {
		return expr.Constant(value.Bool(b.valueOf(e).True()))
	}
	if e.Op != expr.And && e.Op != expr.Or {
		return b.specialised(e)
	}
	sides := mapped(e.Args, b.specialisedCondition)
	for i, side := range sides {
		if side.Op == expr.Const && side.Value.True() == (e.Op == expr.Or) {
			return side
		}
		if side.Op == expr.Const {
			return sides[1-i]
		}
	}
	if sides[0] == e.Args[0] && sides[1] == e.Args[1] {
		return e
	}
	return expr.New(e.Op, sides...)
}

// specialised returns e with the branches of CASE and coalesce that the view's arguments take.
func (b *builder) specialised(e *expr.Expr) *expr.Expr {
	branches := func(e *expr.Expr) bool {
		return (e.Op == expr.Case || e.Op == expr.Coalesce) && len(e.Args) > 1 && b.ofParams(e.Args[0]) && !b.evaluable(e, nil)
	}
	if b.Params == 0 || !e.Any(branches) {
		return e
	}
	return e.Replace(func(e *expr.Expr) *expr.Expr {
		if !branches(e) {
			return nil
		}
		taken, rest := e.Args[0], e.Args[1:]
		takes := !b.valueOf(e.Args[0]).IsNull()
		if e.Op == expr.Case {
			taken, rest, takes = e.Args[1], e.Args[2:], b.valueOf(e.Args[0]).True()
		}
		switch {
		case takes:
			return b.specialised(taken)
		case len(rest) == 1:
			return b.specialised(rest[0])
		}
		return b.specialised(expr.New(e.Op, rest...))
	})
}
