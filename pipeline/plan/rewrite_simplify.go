package plan

import (
	"fmt"
	"slices"

	"github.com/freshet-db/freshet/internal/expr"
	"github.com/freshet-db/freshet/internal/value"
)

// simplify brings a query and its subqueries into the form that the other rules and the planner look for. Nested
// inner joins are one join, conditions are conjuncts, and tests for a NULL that cannot occur are answered. The last
// is what makes a NOT EXISTS of a NOT IN. The columns of enclosing queries in notNull are not NULL.
func (r *rewriter) simplify(q Query, notNull expr.Set) Query {
	rel := r.simplifyRel(q.Rel, notNull)
	return Query{rel, r.folder(notNull.Union(r.notNullIn(rel))).all(q.Outputs)}
}

func (r *rewriter) simplifyRel(rel Rel, notNull expr.Set) Rel {
	if union, ok := rel.(*Union); ok {
		return union.with(each(union.Inputs, func(q Query) Query { return r.simplify(q, notNull) }, Query.same))
	}
	rel = r.mapRel(rel, func(input Rel) Rel { return r.simplifyRel(input, notNull) }, unchanged)
	switch rel := rel.(type) {
	case *Join:
		return flatten(r.simplifyConditions(rel, notNull))
	case *Aggregate:
		notNull = notNull.Union(r.notNullIn(rel.Input))
	case *Order:
		notNull = notNull.Union(r.notNullIn(rel.Input))
	}
	return r.mapRel(rel, unchanged, r.folder(notNull))
}

func (r *rewriter) simplifyConditions(j *Join, notNull expr.Set) *Join {
	notNull = notNull.Union(r.notNullInItems(j))
	items := slices.Clone(j.Items)
	for i, item := range items {
		if item.Left {
			items[i].On = r.conditions(item.On, notNull.Union(r.notNullIn(item.Rel)))
		}
	}
	return j.with(items, r.hoisted(r.conditions(j.Where, notNull)))
}

// conditions simplifies a conjunction. Those of its terms that have subqueries may rely on the others. The others
// rely on none, or two could each answer the other.
func (r *rewriter) conditions(list []*expr.Expr, notNull expr.Set) []*expr.Expr {
	fold := r.folder(notNull)
	foldNested := fold
	if slices.ContainsFunc(list, r.HasSubquery) {
		foldNested = r.folder(notNull.Union(r.required(slices.DeleteFunc(slices.Clone(list), r.HasSubquery))))
	}
	return assumption{Plan: r.Plan, notNull: notNull}.conjuncts(exprFunc(func(e *expr.Expr) *expr.Expr {
		if r.HasSubquery(e) {
			return foldNested(r.testedForTruth(e))
		}
		return fold(e)
	}).all(list))
}

// flatten merges into a join the inner joins among its items. The ORDER BY of a sole item goes around the join, and
// that of one among several is dropped, as it is by SQLite.
func flatten(j *Join) Rel {
	var (
		items []Item
		where []*expr.Expr
		order []expr.Term
	)
	alone := len(j.Items) == 1
	for _, item := range j.Items {
		for sorted, ok := item.Rel.(*Order); ok; sorted, ok = item.Rel.(*Order) {
			item.Rel = sorted.Input
			if alone && order == nil {
				order = sorted.Terms
			}
		}
		if nested, ok := item.Rel.(*Join); ok && !item.Left && (alone || len(nested.Items) > 0) {
			items = append(items, nested.Items...)
			where = append(where, nested.Where...)
		} else {
			items = append(items, item)
		}
	}
	flat := j.with(items, append(where, j.Where...))
	if order != nil {
		return &Order{flat, order}
	}
	return flat
}

// subqueryUse is a subquery, and which of its arguments are not NULL.
type subqueryUse struct {
	id      expr.ID
	notNull string
}

// folder returns the function that simplifies expressions over rows in which some columns are not NULL.
func (r *rewriter) folder(notNull expr.Set) exprFunc {
	known := assumption{Plan: r.Plan, notNull: notNull}
	return r.bottomUp(func(e *expr.Expr) *expr.Expr {
		if sub := r.subqueryOf(e); sub != nil {
			return r.simplifySubquery(e, sub, r.Needs(sub).Intersect(notNull))
		}
		return known.fold(r.asExists(e))
	})
}

func (r *rewriter) simplifySubquery(e *expr.Expr, sub *Subquery, notNull expr.Set) *expr.Expr {
	use := subqueryUse{e.ID, fmt.Sprint(notNull)}
	simpler := r.simplified[use]
	if simpler == nil {
		q := r.simplify(sub.query(), notNull)
		if sub.Output == nil {
			simpler = r.exists(e, q.Rel)
		} else {
			simpler = r.redefined(e, q, sub.Guard)
		}
		r.simplified[use] = simpler
	}
	if expr.Equal(simpler, e) {
		return e
	}
	return simpler
}

// fold answers an operation whose operands settle it, unless that would lose an error.
func (a assumption) fold(e *expr.Expr) *expr.Expr {
	switch e.Op {
	case expr.Is, expr.IsNot:
		if !slices.ContainsFunc(e.Args, isConst) {
			return e
		}
	case expr.Not, expr.Truth:
		if !isConst(e.Args[0]) {
			return e
		}
	case expr.And, expr.Or:
		return a.foldLogical(e)
	case expr.Case:
		return a.foldCase(e)
	default:
		return e
	}
	return a.settled(e)
}

func isConst(e *expr.Expr) bool { return e.Op == expr.Const }

// settled returns the constant that a test always gives, or else the test.
func (a assumption) settled(e *expr.Expr) *expr.Expr {
	switch o := a.outcomes(e); {
	case o&(o-1) != 0 || a.mayFail(e):
		return e
	case o == givesNull:
		return null
	default:
		return expr.Constant(value.Bool(o == givesTrue))
	}
}

func (a assumption) foldLogical(e *expr.Expr) *expr.Expr {
	neutral := givesTrue
	if e.Op == expr.Or {
		neutral = givesFalse
	}
	for i, arg := range e.Args {
		switch other := e.Args[1-i]; {
		case !isConst(arg):
		case constantOutcome(arg) == neutral && a.isTest(other):
			return other
		default:
			return a.settled(e)
		}
	}
	return e
}

func (a assumption) foldCase(e *expr.Expr) *expr.Expr {
	var args []*expr.Expr
	rest := e.Args
	for len(rest) > 1 {
		switch {
		case !isConst(rest[0]):
			args = append(args, rest[:2]...)
		case constantOutcome(rest[0]) == givesTrue:
			rest = rest[1:2]
			continue
		}
		rest = rest[2:]
	}
	switch args = append(args, rest[0]); {
	case len(args) == 1:
		return args[0]
	case len(args) == 3 && expr.Equal(args[1], one) && expr.Equal(args[2], zero) && a.isTest(args[0]) && !a.nullable(args[0]):
		return args[0]
	case len(args) < len(e.Args):
		return withArgs(e, args)
	}
	return e
}
