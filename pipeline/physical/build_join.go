package physical

import (
	"cmp"
	"slices"

	"github.com/freshet-db/freshet/internal/expr"
	"github.com/freshet-db/freshet/internal/key"
	"github.com/freshet-db/freshet/pipeline/plan"
)

func (b *builder) join(rel *plan.Join, req request) stream {
	j := b.withThresholds(b.flatten(rel, req.filter), req)
	req.filter = j.Where
	if len(j.Items) == 0 {
		return b.filter(b.values(&plan.Values{Rows: make([][]*expr.Expr, 1)}, req), req.args, j.Where)
	}
	if isSorted(j.Items[0]) && len(j.Items) == 1 {
		return b.relation(j.Items[0].Rel, req)
	}
	g := b.newJoinGraph(b.withSoleRow(j, req), req)
	return b.cheapest(req, slices.Concat([]alternative{func() stream { return g.inOnePiece(j) }}, g.splits(), b.inSearchOrder(j, req))...)
}

// inOnePiece plans the graph of a join.
func (g *joinGraph) inOnePiece(j *plan.Join) stream {
	b, req := g.builder, g.req
	start := g.singleRows()
	switch {
	case len(start.done) == g.parts() && len(start.steps) > 1:
		return g.chain(start.steps)
	case len(start.steps) > 0 && g.canNest(start.done):
		return g.nestRest(start.steps)
	}
	graphs := []*joinGraph{g}
	for i, condition := range j.Where {
		if driver, keys := b.semiJoin(condition, j); driver != nil && len(start.steps) == 0 {
			items := append([]plan.Item{{Rel: driver}}, j.Items...)
			graphs = append(graphs, b.newJoinGraph(&plan.Join{Items: items, Where: slices.Concat(j.Where[:i], keys, j.Where[i+1:]), Implied: j.Implied}, req))
		}
	}
	if len(graphs) == 1 && g.parts() == 1 {
		return b.relation(j.Items[0].Rel, req)
	}
	return b.orderJoin(graphs, start, req)
}

// orderJoin chooses among a join's own graph, which is the first, and those that start from one of its subqueries or lists.
func (b *builder) orderJoin(graphs []*joinGraph, start path, req request) stream {
	g := graphs[0]
	var (
		searches []search
		paths    []path
	)
	run := func(s search) { searches, paths = append(searches, s), append(paths, s.best(start)) }
	run(search{joinGraph: g})
	for len(searches) < len(graphs) && b.mayChoose() {
		run(search{joinGraph: graphs[len(searches)], fixed: []int{0}})
	}
	graphs = graphs[:len(searches)]
	if order := g.orderOfSQLite(); order != nil {
		run(search{joinGraph: g, fixed: order})
	}
	rows := slices.MinFunc(paths, func(a, b path) int { return cmp.Compare(a.e.Rows, b.e.Rows) }).e.Rows
	selective := 0
	for _, s := range searches[:len(graphs)] {
		selective += s.selectedByParams()
	}
	var (
		alternatives []alternative
		own          []step // the best order of the first graph
	)
	sensitive := selective == 1 && g.walksUnselected()
	for i, s := range searches {
		if i > 0 && b.effort() >= 2 {
			break
		}
		eager := paths[i]
		chosen := eager
		if req.lazy {
			s.rows = max(rows, 1e-3)
			chosen = s.best(start)
		}
		weighted := func(p path, built stream) stream {
			// If the arguments do not select the first rows, each view of the shape holds them all.
			if selective > 0 && !s.try(p.steps[0], request{}, 1).byParam {
				built.penalty = b.unroutedPenalty()
			}
			if i >= len(graphs) {
				built.penalty = max(built.penalty, 1) * b.trustInSQLite()
			}
			return built
		}
		if i >= len(graphs) && slices.EqualFunc(chosen.steps, own, sameStep) {
			continue
		}
		if i == 0 {
			own = chosen.steps
		}
		alternatives = append(alternatives, func() stream { return weighted(chosen, s.chain(chosen.steps)) })
		if steps := s.beforeOrder(eager); steps != nil {
			alternatives = append(alternatives, func() stream { return weighted(eager, s.nestRest(steps)) })
		}
		// Other arguments may be better served by another plan, as a rare tag is beside a common one.
		sensitive = sensitive || selective > 1 || selective == 1 && chosen.steps[0].item != eager.steps[0].item ||
			selective == 1 && !s.try(chosen.steps[0], request{}, 1).byParam
	}
	b.sensitive = b.sensitive || sensitive && !b.guessing
	return b.least(req, alternatives...)
}

func sameStep(a, b step) bool {
	return a.sorts == b.sorts && a.whole == b.whole && slices.Equal(a.done, b.done)
}

// selectedByParams counts the items that a search may start from, and whose rows the view's arguments select.
func (s search) selectedByParams() (n int) {
	for i, item := range s.Items {
		if first := s.follow(nil, i); !item.Left && (s.fixed == nil || i == s.fixed[0]) {
			n += count(s.try(first, request{}, 1).byParam)
		}
	}
	return n
}

// walksUnselected reports whether the join could stop early by starting from an item that the arguments do not select.
func (g *joinGraph) walksUnselected() bool {
	for i, item := range g.Items {
		if first := g.follow(nil, i); g.req.lazy && !item.Left && (len(g.req.order) == 0 || len(g.leadingOrder(item)) > 0) && !g.try(first, request{}, 1).byParam {
			return true
		}
	}
	return false
}

// chain builds all the steps of a join.
func (g *joinGraph) chain(steps []step) stream {
	req, items := g.req, g.itemsIn(steps)
	orders, ordered := g.splitOrder(items, req.order)
	first, partly := request{order: orders[0]}, false
	switch {
	case steps[0].sorts:
		first = request{lazy: true, order: g.leadingOrder(items[0]), wanted: g.wantedOfFirst(steps)}
		partly = !ordered
	case req.lazy, slices.ContainsFunc(steps, func(s step) bool { return s.whole }):
		first, ordered = request{}, false
		clear(orders)
	}
	orders[0] = first.order
	s := g.build(steps, first, orders, req.need)
	if partly {
		return g.partialSort(s, req, len(first.order))
	}
	s.ordered = ordered || slices.ContainsFunc(steps, func(s step) bool { return s.sorts })
	return s
}

// wantedOfFirst estimates how many rows of the first item lead to the rows that are read of the whole join.
func (g *joinGraph) wantedOfFirst(steps []step) float64 {
	var p path
	for _, next := range steps {
		p = p.then(step{}, search{joinGraph: g}.estimateStep(p, next))
	}
	return max(g.wanted(g.req)*g.try(steps[0], request{}, 1).Rows/max(p.e.Rows, 1e-3), 1)
}

func (g *joinGraph) itemsIn(steps []step) (items []plan.Item) {
	for _, s := range steps {
		if s.item >= 0 {
			items = append(items, g.Items[s.item])
		}
	}
	return items
}

// build builds some steps, with an order for each item, for rows that have the columns need.
func (g *joinGraph) build(steps []step, first request, orders [][]expr.Term, need expr.Set) (s stream) {
	// needs[i] is the columns that are read after the item of step i has been joined.
	needs := make([]expr.Set, len(steps))
	for i, later := range slices.Backward(steps) {
		needs[i] = need.Union(g.Refs(later.after...))
		need = needs[i].Union(g.Refs(later.inside...))
	}
	args, sofar := g.req.args, &plan.Join{}
	for i, next := range steps {
		switch {
		case i == 0:
			first.args, first.filter, first.need, first.anyOrder = args, next.inside, needs[0], g.req.anyOrder
			s = g.builder.build(g.Items[next.item].Rel, first)
		case next.whole:
			s = g.equiJoin(s, next, needs[i], endOf(sofar.Items))
		case next.item >= 0:
			var passed binding
			item := g.Items[next.item]
			inner := request{order: orders[len(sofar.Items)], anyOrder: g.req.anyOrder, need: needs[i]}
			inner.filter = mapped(next.inside, func(e *expr.Expr) *expr.Expr { return g.hoist(&passed, e, g.Defines(item.Rel)) })
			s = g.joinItem(s, args, item, inner, passed, endOf(sofar.Items))
		}
		s = g.filter(s, args, next.after)
		sofar = &plan.Join{Items: g.itemsIn(steps[:i+1]), Where: slices.Concat(sofar.Where, next.inside, next.after)}
		if next.sorts && i > 0 {
			s.ordered, s.lazy = false, false
			s = g.arrange(s, sofar, request{args: args, order: g.req.order, lazy: true, wanted: g.wanted(g.req)})
		}
	}
	return s
}

// endOf returns what must follow the key of some joined items, for it to end in the mark of a relation.
func endOf(items []plan.Item) string {
	if len(items) > 1 {
		return ""
	}
	return key.Relation(items[0].Ordinal)
}

// inner plans a relation whose arguments are just what it reads from outside.
func (b *builder) inner(rel plan.Rel, req request) stream {
	req.args = b.argumentsOf(rel, req)
	return b.build(rel, req)
}

func (b *builder) argumentsOf(rel plan.Rel, req request) expr.Set {
	return b.Free(rel).Union(b.Refs(slices.Concat(req.filter, plan.Exprs(req.order))...)).Minus(b.Defines(rel))
}

func (b *builder) joinItem(outer stream, args []expr.ID, item plan.Item, req request, passed binding, outerEnd string) stream {
	outer = b.subqueries(outer, args, passed.values...)
	done := b.forEach(outer.rowsRead(), b.argumentsOf(item.Rel, req))
	inner := b.inner(item.Rel, req)
	done()
	innerArgs := mapped(columnRefs(inner.node.Output().Args), func(e *expr.Expr) *expr.Expr { return substitute(e, passed.ids, passed.values) })
	join := &Join{
		Outer: outer.node, Inner: Inner{inner.node, innerArgs},
		Left: item.Left, Single: item.Left && inner.single, OuterEnd: outerEnd, InnerEnd: key.Relation(item.Ordinal),
	}
	var layout []expr.ID
	join.OuterColumns, layout = keep(outer.layout(), req.need, layout)
	join.InnerColumns, layout = keep(inner.layout(), req.need, layout)
	if item.Left {
		layout = append(layout, item.Present)
	}
	return stream{node: b.add(join, args, layout), lazy: outer.lazy, single: outer.single && inner.single, wanted: outer.wanted, penalty: outer.penalty}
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

// flatten merges nested inner joins and a filter into one join.
func (b *builder) flatten(rel *plan.Join, filter []*expr.Expr) *plan.Join {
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
				item.On = b.specialisedAll(item.On)
				flat.Items = append(flat.Items, item)
			}
		}
		flat.Where, flat.Implied = append(flat.Where, j.Where...), append(flat.Implied, j.Implied...)
	}
	add(rel, true)
	flat.Where = b.specialisedAll(append(flat.Where, filter...))
	return flat
}
