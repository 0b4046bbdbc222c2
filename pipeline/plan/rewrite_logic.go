package plan

import (
	"slices"

	"github.com/freshet-db/freshet/internal/expr"
	"github.com/freshet-db/freshet/internal/value"
)

// conjuncts respells conditions as the most conjuncts that hold for the same rows. NOT moves inwards, terms common
// to all arms of an OR move outwards, and repeats go.
func (a assumption) conjuncts(conditions []*expr.Expr) []*expr.Expr {
	var list []*expr.Expr
	for _, e := range conditions {
		list = a.appendConjuncts(list, a.when(e, true))
	}
	return withoutRepeats(list)
}

func (a assumption) appendConjuncts(list []*expr.Expr, e *expr.Expr) []*expr.Expr {
	switch {
	case isConst(e) && constantOutcome(e) == givesTrue:
		return list
	case e.Op == expr.And && !a.mayFail(e.Args[1]): // the planner may test conjuncts in any order
		return a.appendConjuncts(a.appendConjuncts(list, e.Args[0]), e.Args[1])
	case e.Op == expr.Or:
		return append(list, a.factored(e)...)
	}
	return append(list, e)
}

var opposite = map[expr.Op]expr.Op{
	expr.Eq: expr.Ne, expr.Ne: expr.Eq, expr.Is: expr.IsNot, expr.IsNot: expr.Is,
	expr.Lt: expr.Ge, expr.Ge: expr.Lt, expr.Le: expr.Gt, expr.Gt: expr.Le, expr.And: expr.Or, expr.Or: expr.And,
}

// comparing returns another comparison under the collation of e.
func comparing(e *expr.Expr, op expr.Op, args ...*expr.Expr) *expr.Expr {
	next := expr.New(op, args...)
	next.By = e.By
	return next
}

// spellings returns a comparison as it is and with its sides swapped, and nothing for any other expression.
func spellings(e *expr.Expr) []*expr.Expr {
	if !e.Op.IsComparison() {
		return nil
	}
	return []*expr.Expr{e, comparing(e, e.Op.Mirrored(), e.Args[1], e.Args[0])}
}

// longestCase bounds the operands of a CASE that becomes ANDs and ORs, which are nested as deeply as it is long.
const longestCase = 64

// when returns a condition that is true just when e has the given truth. Otherwise it may be false or NULL.
func (a assumption) when(e *expr.Expr, truth bool) *expr.Expr {
	switch {
	case isConst(e):
		return expr.Constant(value.Bool(!e.Value.IsNull() && e.Value.True() == truth))
	case e.Op == expr.Not:
		if inner := a.when(e.Args[0], !truth); inner.Op != expr.Not || inner.Args[0] != e.Args[0] {
			return inner
		}
		return e
	case e.Op == expr.Truth && (truth || !a.nullable(e.Args[0])):
		return a.when(e.Args[0], truth)
	case e.Op == expr.And || e.Op == expr.Or:
		left, right := a.when(e.Args[0], truth), a.when(e.Args[1], truth)
		switch {
		case !truth:
			return connect(opposite[e.Op], left, right)
		case left != e.Args[0] || right != e.Args[1]:
			return connect(e.Op, left, right)
		}
	case e.Op.IsComparison():
		return a.whenCompared(e, truth)
	case e.Op == expr.Case && len(e.Args) <= longestCase && a.isTest(e) && !a.mayFail(e):
		return a.whenChosen(e.Args, truth)
	}
	return negated(!truth, e)
}

// connect returns the AND or OR of two results of when.
func connect(op expr.Op, left, right *expr.Expr) *expr.Expr {
	switch neutral := op == expr.And; {
	case isConst(left) && left.Value.True() == neutral:
		return right
	case isConst(left), isConst(right) && right.Value.True() == neutral:
		return left
	}
	return expr.New(op, left, right)
}

// whenCompared also sees through a test that is compared with 1 or 0, as generated SQL does it.
func (a assumption) whenCompared(e *expr.Expr, truth bool) *expr.Expr {
	if !truth {
		e = comparing(e, opposite[e.Op], e.Args...)
	}
	if e.Op != expr.Eq && e.Op != expr.Ne {
		return e
	}
	for i, test := range e.Args {
		if bit := e.Args[1-i]; isBit(bit) && a.isTest(test) {
			return a.when(test, bit.Value.True() == (e.Op == expr.Eq))
		}
	}
	return e
}

// whenChosen is when for the operands of a CASE whose results are constants.
func (a assumption) whenChosen(args []*expr.Expr, truth bool) *expr.Expr {
	if len(args) == 1 {
		return a.when(args[0], truth)
	}
	rest := a.whenChosen(args[2:], truth)
	if a.when(args[1], truth).Value.True() {
		return connect(expr.Or, a.when(args[0], true), rest)
	}
	if isConst(rest) && !rest.Value.True() {
		return rest
	}
	return connect(expr.And, a.when(expr.New(expr.Truth, args[0]), false), rest)
}

func isBit(e *expr.Expr) bool { return expr.Equal(e, zero) || expr.Equal(e, one) }

// isTest reports whether e gives only 1, 0 and NULL.
func (p *Plan) isTest(e *expr.Expr) bool {
	if e.Op == expr.Case {
		for i, arg := range e.Args {
			if isResult := i%2 == 1 || i == len(e.Args)-1; isResult && !isBit(arg) && !expr.Equal(arg, null) {
				return false
			}
		}
		return true
	}
	sub := p.subqueryOf(e)
	return e.Op >= expr.Eq && e.Op <= expr.Truth || e.Op == expr.In || sub != nil && sub.Output == nil
}

// harmlessFunctions fail only on a value that is too long to be met with in practice.
var harmlessFunctions = []string{
	"date", "datetime", "glob", "instr", "length", "like", "lower", "ltrim", "rtrim", "substr", "substring", "trim", "upper",
}

// mayFail reports whether what comes before e may be there to keep it from an error.
func (p *Plan) mayFail(e *expr.Expr) bool {
	return e.Any(func(e *expr.Expr) bool {
		if sub := p.subqueryOf(e); sub != nil {
			return sub.Guard != nil
		}
		escapes := e.Name == "like" && len(e.Args) == 3 && !isConst(e.Args[2])
		return e.Op >= expr.Element && (escapes || !p.isBuiltIn(e, harmlessFunctions))
	})
}

// spelling is the same for equal expressions, and for a comparison with its sides swapped.
func spelling(e *expr.Expr) string {
	write := func(e *expr.Expr) string {
		var f expr.Fingerprint
		f.Exprs(e)
		return f.Sum()
	}
	if both := spellings(e); both != nil {
		return min(write(both[0]), write(both[1]))
	}
	return write(e)
}

func withoutRepeats(list []*expr.Expr) []*expr.Expr {
	if len(list) < 2 {
		return list
	}
	seen := map[string]bool{}
	return slices.DeleteFunc(list, func(e *expr.Expr) bool {
		text := spelling(e)
		repeated := seen[text]
		seen[text] = true
		return repeated
	})
}

// factored returns the terms that all arms of an OR have, and then what is left of it.
func (p *Plan) factored(or *expr.Expr) []*expr.Expr {
	arms := or.Split(expr.Or)
	inArms := map[string]int{} // in how many arms, from the first on, a term is
	for i, arm := range arms {
		found := false
		for _, term := range arm.Conjuncts() {
			if text := spelling(term); inArms[text] == i && !p.mayFail(term) {
				inArms[text]++
				found = true
			}
		}
		if !found {
			return []*expr.Expr{or}
		}
	}
	isCommon := func(term *expr.Expr) bool { return inArms[spelling(term)] == len(arms) }
	common := slices.DeleteFunc(arms[0].Conjuncts(), func(term *expr.Expr) bool { return !isCommon(term) })
	if p.mayFail(or) { // the common terms may be its guards
		return append(common, or)
	}
	for i, arm := range arms {
		rest := slices.DeleteFunc(arm.Conjuncts(), isCommon)
		if len(rest) == 0 {
			return common
		}
		arms[i] = chain(expr.And, rest)
	}
	return append(common, chain(expr.Or, arms))
}

// chain returns the AND or OR of a list, as a tree of little depth.
func chain(op expr.Op, list []*expr.Expr) *expr.Expr {
	if len(list) == 1 {
		return list[0]
	}
	half := len(list) / 2
	return expr.New(op, chain(op, list[:half]), chain(op, list[half:]))
}
