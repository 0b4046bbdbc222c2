package physical

import (
	"slices"

	"github.com/freshet-db/freshet/internal/expr"
	"github.com/freshet-db/freshet/internal/key"
	"github.com/freshet-db/freshet/pipeline/plan"
)

func (b *builder) join(rel *plan.Join, req request) stream {
	j := b.orderJoin(b.flatten(rel, req), req)
	req.filter = j.Where
	switch len(j.Items) {
	case 0:
		return b.filter(b.values(&plan.Values{Rows: make([][]*expr.Expr, 1)}, req), req.args, j.Where)
	case 1:
		return b.relation(j.Items[0].Rel, req)
	}
	all, avail, pending := b.Defines(j), b.Defines(j.Items[0].Rel), j.Where
	// take removes and returns the conditions that the given columns can answer.
	take := func(avail expr.Set) (ready []*expr.Expr) {
		ready, pending = partition(pending, func(e *expr.Expr) bool { return b.Refs(e).Intersect(all).Within(avail) })
		return ready
	}
	// needed returns the columns that are read after the first n items have been joined.
	needed := func(n int) expr.Set {
		need := req.need.Union(b.Refs(pending...))
		for _, item := range j.Items[n:] {
			need = need.Union(b.Refs(item.On...))
		}
		return need
	}
	orders, ordered := b.splitOrder(j.Items, req.order)
	first := request{args: req.args, filter: take(avail), order: orders[0], anyOrder: req.anyOrder, lazy: req.lazy && ordered}
	first.need = needed(1)
	s, end := b.build(j.Items[0].Rel, first), key.Relation(j.Items[0].Ordinal)
	for i, item := range j.Items[1:] {
		own := b.Defines(item.Rel)
		inside, after := item.On, []*expr.Expr(nil)
		if !item.Left {
			inside, after = b.splitJoinKeys(take(avail.Union(own)), own, avail)
		}
		avail = avail.Union(own)
		if item.Left {
			avail = avail.Union(expr.Set{item.Present})
			after = take(avail)
		}
		inner := request{filter: inside, order: orders[i+1], anyOrder: req.anyOrder, need: needed(i + 2).Union(b.Refs(after...))}
		s = b.filter(b.joinItem(s, req.args, item, inner, end), req.args, after)
		end = ""
	}
	s.ordered = ordered
	return s
}

// splitLinks picks the conditions that the inner side tests. With an equality to find its rows by, the
// other join conditions are tested on the pairs, so that outer rows with equal keys share a partition.
func (b *builder) splitJoinKeys(conditions []*expr.Expr, own, outer expr.Set) (inside, after []*expr.Expr) {
	if !slices.ContainsFunc(conditions, func(e *expr.Expr) bool { return b.isJoinKey(e, own, outer) }) {
		return conditions, nil
	}
	return partition(conditions, func(e *expr.Expr) bool { return !b.Refs(e).Meets(outer) || b.isJoinKey(e, own, outer) })
}

// isJoinKey reports whether e is an equality by which rows of own can be found from those of outer.
func (b *builder) isJoinKey(e *expr.Expr, own, outer expr.Set) bool {
	compared, ok := asComparison(e, own)
	return ok && compared.isEquality() && !b.Refs(compared.other).Meets(own) && b.Refs(compared.other).Meets(outer)
}

func (b *builder) joinItem(outer stream, args []expr.ID, item plan.Item, req request, outerEnd string) stream {
	own := b.Defines(item.Rel)
	// A subquery that does not read the inner row is computed on the outer one, and passed as an argument.
	var (
		passed  []expr.ID
		hoisted []*expr.Expr
	)
	req.filter = mapped(req.filter, func(condition *expr.Expr) *expr.Expr {
		return condition.Replace(func(e *expr.Expr) *expr.Expr {
			if e.Op != expr.Column || !b.HasSubquery(e) || b.Refs(e).Meets(own) {
				return nil
			}
			passed = append(passed, b.NewID())
			hoisted = append(hoisted, e)
			return expr.Ref(passed[len(passed)-1], e.Name, e.Traits)
		})
	})
	outer = b.subqueries(outer, args, hoisted...)
	req.args = b.Free(item.Rel).Union(b.Refs(slices.Concat(req.filter, plan.Exprs(req.order))...)).Minus(own)
	inner := b.build(item.Rel, req)
	innerArgs := mapped(columnRefs(req.args), func(e *expr.Expr) *expr.Expr { return substitute(e, passed, hoisted) })
	join := &Join{
		Outer: outer.node, Inner: Inner{inner.node, innerArgs},
		Left: item.Left, Single: item.Left && inner.single, OuterEnd: outerEnd, InnerEnd: key.Relation(item.Ordinal),
	}
	var layout []expr.ID
	keep := func(from []expr.ID) (positions []int) {
		for at, id := range from {
			if req.need.Has(id) {
				positions = append(positions, at)
				layout = append(layout, id)
			}
		}
		return positions
	}
	join.OuterColumns = keep(outer.layout())
	join.InnerColumns = keep(inner.layout())
	if item.Left {
		layout = append(layout, item.Present)
	}
	return stream{node: b.add(join, args, layout), lazy: outer.lazy, single: outer.single && inner.single}
}

// splitOrder shares an order out among the items, if a join in their order then has it. An item's
// terms may be followed by the next one's only if they tell its rows apart.
func (b *builder) splitOrder(items []plan.Item, order []expr.Term) (orders [][]expr.Term, ok bool) {
	orders = make([][]expr.Term, len(items))
	all := b.Defines(&plan.Join{Items: items})
	for i, item := range items {
		for len(order) > 0 && b.Refs(order[0].Expr).Intersect(all).Within(b.Defines(item.Rel)) {
			orders[i] = append(orders[i], order[0])
			order = order[1:]
		}
		if scan, isScan := item.Rel.(*plan.Scan); !isScan || !identifies(orders[i], scan) {
			break
		}
	}
	if len(order) > 0 {
		clear(orders)
	}
	return orders, len(order) == 0
}

// flatten merges nested inner joins and the request's filter into one join.
func (b *builder) flatten(rel *plan.Join, req request) *plan.Join {
	flat := &plan.Join{}
	var add func(*plan.Join, bool)
	add = func(j *plan.Join, alone bool) {
		alone = alone && len(j.Items) == 1
		for _, item := range j.Items {
			if sorted, ok := item.Rel.(*plan.Order); ok && !alone {
				item.Rel = sorted.Input // SQLite too drops the ORDER BY of a subquery in a join
			}
			if nested, ok := item.Rel.(*plan.Join); ok && !item.Left && (alone || len(nested.Items) > 0) {
				add(nested, alone)
			} else {
				flat.Items = append(flat.Items, item)
			}
		}
		flat.Where = append(flat.Where, j.Where...)
	}
	add(rel, true)
	flat.Where = append(flat.Where, req.filter...)
	b.reduceOuterJoins(flat, req.need)
	return flat
}

// reduceOuterJoins turns a left join into an inner one where a comparison rejects its row of NULLs anyway.
func (b *builder) reduceOuterJoins(j *plan.Join, need expr.Set) {
	for i, item := range slices.Backward(j.Items) {
		rejects := func(e *expr.Expr) bool {
			return e.Op.IsComparison() && e.Op != expr.Is && e.Op != expr.IsNot && slices.ContainsFunc(e.Args, func(side *expr.Expr) bool {
				return side.Op == expr.Column && b.Defines(item.Rel).Has(side.ID)
			})
		}
		if !item.Left || !slices.ContainsFunc(j.Where, rejects) {
			continue
		}
		used := need.Union(b.Refs(j.Where...))
		for _, other := range j.Items {
			used = used.Union(b.Refs(other.On...))
		}
		if !used.Has(item.Present) {
			j.Items[i] = plan.Item{Rel: item.Rel, Ordinal: item.Ordinal}
			j.Where = append(j.Where, item.On...)
		}
	}
}
