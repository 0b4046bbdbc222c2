package plan

import (
	"errors"
	"slices"

	"github.com/freshet-db/freshet/internal/expr"
)

// maxSteps bounds the rewriting. Relations and expressions share their parts, so a walk of them can be far
// longer than the text.
const maxSteps = 1_000_000

var errTooManySteps = errors.New("too many steps")

// rewriter applies the rules that need no statistics. It changes nothing in place, since one relation or
// subquery may be used in several places: a subquery that changes gets a new ID.
type rewriter struct {
	*Plan
	steps      int
	simplified map[subqueryUse]*expr.Expr
}

// rewrite replaces the query by one with the same rows that gives the planner more to go by.
func (p *Plan) rewrite() {
	r := &rewriter{Plan: p, simplified: map[subqueryUse]*expr.Expr{}}
	err := Try(func() {
		q := r.simplify(p.Query, nil)
		// Equalities go round twice, since one that a subquery yields on an outer column may be carried further.
		for _, pass := range []func(Query) Query{r.reduceOuterJoins, r.prune, r.carryEqualities, r.carryEqualities} {
			if next := r.everywhere(q, pass); !next.same(q) {
				q = r.simplify(next, nil)
			}
		}
		p.Query = r.everywhere(r.everywhere(q, r.addImplied), r.boundByTime)
	})
	if !errors.Is(err, errTooManySteps) { // the query as it was bound will do
		Check(err)
	}
}

func (r *rewriter) spend(steps int) {
	r.steps += steps
	if r.steps > maxSteps {
		Check(errTooManySteps)
	}
}

// exprFunc maps expressions. It returns the very one that it is given if there is nothing to change, as do all
// functions that map relations and queries here.
type exprFunc func(*expr.Expr) *expr.Expr

func unchanged[T any](v T) T { return v }

// each maps a list, and returns that same list if no element changes.
func each[T any](list []T, f func(T) T, same func(a, b T) bool) []T {
	out := list
	for i, old := range list {
		next := f(old)
		if same(old, next) {
			continue
		}
		if sameList(out, list) {
			out = slices.Clone(list)
		}
		out[i] = next
	}
	return out
}

func sameList[T any](a, b []T) bool { return len(a) == len(b) && (len(a) == 0 || &a[0] == &b[0]) }

func equal[T comparable](a, b T) bool { return a == b }

func (f exprFunc) all(list []*expr.Expr) []*expr.Expr { return each(list, f, equal) }

func (f exprFunc) terms(list []expr.Term) []expr.Term {
	return each(list, func(t expr.Term) expr.Term { return expr.Term{Expr: f(t.Expr), Term: t.Term} }, equal)
}

func (f exprFunc) optional(e *expr.Expr) *expr.Expr {
	if e == nil {
		return nil
	}
	return f(e)
}

func (q Query) same(other Query) bool {
	return q.Rel == other.Rel && slices.Equal(q.Outputs, other.Outputs)
}

func (i Item) same(other Item) bool {
	return i.Rel == other.Rel && i.Left == other.Left && slices.Equal(i.On, other.On)
}

func (c Call) identical(other Call) bool {
	return sameList(c.Args, other.Args) && sameList(c.Filter, other.Filter) && sameList(c.Order, other.Order) && sameList(c.Distinct, other.Distinct)
}

// with returns the join with other items and conditions.
func (j *Join) with(items []Item, where []*expr.Expr) *Join {
	if slices.EqualFunc(items, j.Items, Item.same) && slices.Equal(where, j.Where) {
		return j
	}
	return &Join{Items: items, Where: where}
}

// with returns the union of other inputs.
func (u *Union) with(inputs []Query) *Union {
	if slices.EqualFunc(inputs, u.Inputs, Query.same) {
		return u
	}
	return &Union{inputs, u.Columns}
}

// mapRel maps a relation's inputs, and after them its own expressions.
func (r *rewriter) mapRel(rel Rel, input func(Rel) Rel, f exprFunc) Rel {
	r.spend(1)
	switch rel := rel.(type) {
	case *Values:
		if rows := each(rel.Rows, f.all, sameList); !sameList(rows, rel.Rows) {
			return &Values{rows, rel.Columns}
		}
	case *Join:
		items := slices.Clone(rel.Items)
		for i := range items {
			items[i].Rel = input(items[i].Rel)
			items[i].On = f.all(items[i].On)
		}
		j := rel.with(items, f.all(rel.Where))
		if j != rel {
			j.Implied = f.all(rel.Implied)
		}
		return j
	case *Aggregate:
		a := *rel
		a.Input = input(a.Input)
		a.Keys = f.terms(a.Keys)
		a.Calls = each(a.Calls, f.call, Call.identical)
		if a.Input != rel.Input || !sameList(a.Keys, rel.Keys) || !sameList(a.Calls, rel.Calls) {
			return &a
		}
	case *Order:
		if o := (Order{input(rel.Input), f.terms(rel.Terms)}); o.Input != rel.Input || !sameList(o.Terms, rel.Terms) {
			return &o
		}
	case *Limit:
		if l := (Limit{input(rel.Input), f(rel.Count), f.optional(rel.Offset)}); l != *rel {
			return &l
		}
	case *Union:
		return rel.with(each(rel.Inputs, func(q Query) Query { return Query{input(q.Rel), f.all(q.Outputs)} }, Query.same))
	case *Expand:
		x := *rel
		x.Input, x.Args, x.On = input(x.Input), f.all(x.Args), f.all(x.On)
		if x.Input != rel.Input || !sameList(x.Args, rel.Args) || !sameList(x.On, rel.On) {
			return &x
		}
	case *Search:
		s := *rel
		s.Matches = each(s.Matches, func(m Match) Match { return Match{m.Column, f(m.Query)} }, equal)
		s.Columns = each(s.Columns, f.found, func(a, b Found) bool { return sameList(a.Args, b.Args) })
		if !sameList(s.Matches, rel.Matches) || !sameList(s.Columns, rel.Columns) {
			return &s
		}
	case *Window:
		if w := (Window{input(rel.Input), each(rel.Calls, f.windowCall, WindowCall.identical)}); w.Input != rel.Input || !sameList(w.Calls, rel.Calls) {
			return &w
		}
	case *Recursive:
		if next := (Recursive{input(rel.Base).(*Union), input(rel.Step).(*Union), rel.Keys}); next.Base != rel.Base || next.Step != rel.Step {
			return &next
		}
	}
	return rel
}

func (f exprFunc) found(c Found) Found {
	c.Args = f.all(c.Args)
	return c
}

func (f exprFunc) call(c Call) Call {
	c.Args, c.Filter, c.Order, c.Distinct = f.all(c.Args), f.all(c.Filter), f.terms(c.Order), f.terms(c.Distinct)
	return c
}

// mapExprs maps the expressions of a query's outputs and of all its relations.
func (r *rewriter) mapExprs(q Query, f exprFunc) Query {
	var walk func(Rel) Rel
	walk = func(rel Rel) Rel { return r.mapRel(rel, walk, f) }
	return Query{walk(q.Rel), f.all(q.Outputs)}
}

// bottomUp returns the function that applies f to each part of an expression, operands first. Traits stay.
func (r *rewriter) bottomUp(f exprFunc) exprFunc {
	var walk exprFunc
	walk = func(e *expr.Expr) *expr.Expr {
		r.spend(1)
		next := f(withArgs(e, walk.all(e.Args)))
		if next.Traits != e.Traits {
			next = next.With(e.Traits)
		}
		return next
	}
	return walk
}

func withArgs(e *expr.Expr, args []*expr.Expr) *expr.Expr {
	if sameList(args, e.Args) {
		return e
	}
	next := expr.New(e.Op, args...)
	next.Name, next.Names, next.By, next.To, next.Traits = e.Name, e.Names, e.By, e.To, e.Traits
	return next
}

// subqueryOf returns the subquery that e stands for, or nil.
func (p *Plan) subqueryOf(e *expr.Expr) *Subquery {
	if e.Op != expr.Column {
		return nil
	}
	return p.Subqueries[e.ID]
}

// query returns the subquery without its guard. That of an EXISTS has no outputs.
func (s *Subquery) query() Query {
	if s.Output == nil {
		return Query{Rel: s.Rel}
	}
	return Query{s.Rel, []*expr.Expr{s.Output}}
}

// redefined returns what stands for the subquery e with another query and guard.
func (r *rewriter) redefined(e *expr.Expr, q Query, guard *expr.Expr) *expr.Expr {
	if old := r.subqueryOf(e); q.same(old.query()) && guard == old.Guard {
		return e
	}
	id, sub := r.NewID(), &Subquery{Rel: q.Rel, Guard: guard, Steady: r.subqueryOf(e).Steady}
	if len(q.Outputs) > 0 {
		sub.Output = q.Outputs[0]
	}
	r.Subqueries[id] = sub
	return expr.Ref(id, e.Name, e.Traits)
}

// onceEach returns a function that maps subqueries by f, so that two uses of one stay one subquery.
func (r *rewriter) onceEach(f func(*expr.Expr, *Subquery) *expr.Expr) exprFunc {
	done := map[expr.ID]*expr.Expr{}
	return func(e *expr.Expr) *expr.Expr {
		sub := r.subqueryOf(e)
		if sub == nil {
			return e
		}
		if done[e.ID] == nil {
			done[e.ID] = f(e, sub)
		}
		if done[e.ID].ID == e.ID {
			return e
		}
		return done[e.ID]
	}
}

// everywhere applies a pass to a query, and then to each subquery of the outcome.
func (r *rewriter) everywhere(q Query, pass func(Query) Query) Query {
	q = pass(q)
	if len(r.Subqueries) == 0 {
		return q
	}
	var inner exprFunc
	inner = r.bottomUp(r.onceEach(func(e *expr.Expr, sub *Subquery) *expr.Expr {
		return r.redefined(e, r.mapExprs(pass(sub.query()), inner), sub.Guard)
	}))
	return r.mapExprs(q, inner)
}

// deeply is bottomUp that goes on into the subqueries whose arguments matter.
func (r *rewriter) deeply(matters func(expr.ID) bool, f exprFunc) exprFunc {
	var walk exprFunc
	inner := r.onceEach(func(e *expr.Expr, sub *Subquery) *expr.Expr {
		if !slices.ContainsFunc(r.Needs(sub), matters) {
			return e
		}
		return r.redefined(e, r.mapExprs(sub.query(), walk), walk.optional(sub.Guard))
	})
	walk = r.bottomUp(func(e *expr.Expr) *expr.Expr { return f(inner(e)) })
	return walk
}

// renaming replaces the columns that a rule has done away with. A pass adds to it on its way up a query.
type renaming struct {
	by    map[expr.ID]*expr.Expr
	apply exprFunc
}

func (r *rewriter) newRenaming() renaming {
	by := map[expr.ID]*expr.Expr{}
	replace := r.deeply(func(id expr.ID) bool { return by[id] != nil }, func(e *expr.Expr) *expr.Expr {
		if e.Op == expr.Column && by[e.ID] != nil {
			return by[e.ID]
		}
		return e
	})
	return renaming{by, func(e *expr.Expr) *expr.Expr {
		if len(by) == 0 {
			return e
		}
		return replace(e)
	}}
}

// ungroup has the keys of groups that are gone computed from the rows.
func (n renaming) ungroup(a *Aggregate) {
	for i, id := range a.Columns {
		if key := a.Keys[i].Expr; key.Op != expr.Column || key.ID != id {
			n.by[id] = key
		}
	}
}
