package physical

import (
	"slices"

	"github.com/freshet-db/freshet/internal/expr"
	"github.com/freshet-db/freshet/pipeline/plan"
)

// filter tests the conditions that need no subquery first, so that fewer rows open those.
func (b *builder) filter(s stream, args []expr.ID, conditions []*expr.Expr) stream {
	nested, plain := partition(conditions, b.HasSubquery)
	s = b.test(s, args, plain)
	var rest []*expr.Expr
	for _, e := range nested {
		if compared, ok := b.asThreshold(e, expr.SetOf(s.layout()...).Minus(expr.SetOf(args...))); ok {
			s = b.threshold(s, args, compared, false)
		} else {
			rest = append(rest, e)
		}
	}
	return b.test(b.subqueries(s, args, rest...), args, rest)
}

func (b *builder) test(s stream, args []expr.ID, conditions []*expr.Expr) stream {
	if len(conditions) > 0 {
		s.node = b.add(&Filter{Input: s.node, Conditions: conditions}, args, s.layout())
	}
	return s
}

// subqueries appends to a stream's rows the subqueries in exprs that they do not have yet.
func (b *builder) subqueries(s stream, args []expr.ID, exprs ...*expr.Expr) stream {
	list := b.subqueriesIn(exprs, s.layout(), s.rowsRead())
	for _, sub := range list {
		if sub.Guard != nil && b.HasSubquery(sub.Guard) { // a column of a view has brought one in
			s = b.subqueries(s, args, sub.Guard)
		}
	}
	list = slices.DeleteFunc(list, func(sub Subquery) bool { return slices.Contains(s.layout(), sub.Column.ID) })
	if len(list) > 0 {
		layout := slices.Concat(s.layout(), mapped(list, func(s Subquery) expr.ID { return s.Column.ID }))
		s.node = b.add(&Nest{Input: s.node, Subqueries: list}, args, layout)
	}
	return b.timed(s, args, exprs)
}

// subqueriesIn plans the subqueries of exprs, other than those of the time and those that are at hand, for some outer rows.
func (b *builder) subqueriesIn(exprs []*expr.Expr, atHand []expr.ID, rows float64) (list []Subquery) {
	planned := slices.Clip(atHand)
	for _, e := range exprs {
		e.Any(func(e *expr.Expr) bool {
			if sub := b.Subqueries[e.ID]; e.Op == expr.Column && sub != nil && b.Timed(e) == nil && !slices.Contains(planned, e.ID) {
				list = append(list, Subquery{Column: e, Inner: b.subquery(sub, rows), Value: sub.Output, Guard: sub.Guard})
				planned = append(planned, e.ID)
			}
			return false
		})
	}
	return list
}

type innerID struct {
	*plan.Subquery
	opens int
}

// subquery returns the first row of a subquery, with what its output reads.
func (b *builder) subquery(sub *plan.Subquery, outerRows float64) Inner {
	args := b.Free(sub.Rel).Union(b.Refs(sub.Output).Minus(b.Defines(sub.Rel))) // the outer side tests the guard
	defer b.forEach(outerRows, args)()
	id := innerID{sub, magnitude(b.opens) / 2}
	if inner, ok := b.inners[id]; ok {
		return inner
	}
	s := b.build(sub.Rel, request{args: args, need: b.Refs(sub.Output), anyOrder: sub.Output == nil, lazy: true, top: one, topOnly: true})
	found := min(estimateOf(s.node).Rows, 1)
	switch {
	case s.single:
	case sub.Output == nil:
		found = chanceOfAny(estimateOf(s.node))
		s.node = b.add(&Cap{Input: s.node}, args, s.layout())
	default:
		s.node = b.add(&Take{Input: s.node, Count: one}, args, s.layout())
	}
	if sub.Output == nil {
		b.found[sub] = found
	} else {
		s = b.subqueries(s, args, sub.Output)
	}
	b.inners[id] = Inner{s.node, columnRefs(args)}
	return b.inners[id]
}

// binding is values that the outer side of a join computes, and passes to the inner side as arguments.
type binding struct {
	ids    []expr.ID
	values []*expr.Expr
}

// pass returns what stands for a value on the inner side.
func (b *builder) pass(to *binding, e *expr.Expr) *expr.Expr {
	id := b.NewID()
	to.ids, to.values = append(to.ids, id), append(to.values, e)
	return expr.Ref(id, e.String(), e.Traits)
}

// hoist has the outer side compute the subqueries of a condition that read none of the inner side's own columns.
func (b *builder) hoist(to *binding, condition *expr.Expr, own expr.Set) *expr.Expr {
	if !b.HasSubquery(condition) {
		return condition
	}
	return condition.Replace(func(e *expr.Expr) *expr.Expr {
		if e.Op != expr.Column || !b.HasSubquery(e) || b.Refs(e).Meets(own) {
			return nil
		}
		return b.pass(to, e)
	})
}
