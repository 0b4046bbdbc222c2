package physical

import (
	"slices"

	"github.com/freshet-db/freshet/internal/expr"
	"github.com/freshet-db/freshet/pipeline/plan"
)

// Groups can be computed one by one: something lists their keys, and each key opens an aggregate of its own rows.
// The list may be lazy, so that a LIMIT stops it, and a group's min or max may be a seek.

// groupByGroup returns the plans that do so.
func (b *builder) groupByGroup(g *grouping, graph *joinGraph) []alternative {
	overGroups := func(c plan.Call) bool { return c.Weight != nil || c.Function != c.Function.OverRows() } // it has been done
	if slices.ContainsFunc(plan.Exprs(g.Keys), b.HasSubquery) || slices.ContainsFunc(g.calls, overGroups) {
		return nil
	}
	if parents := graph.parentsOf(g.Keys); parents != nil {
		return []alternative{func() stream { return graph.byParent(g, parents) }}
	}
	return graph.bySkipping(g)
}

// parentsOf returns the items of whose join each row is one group, or nil.
func (g *joinGraph) parentsOf(keys []expr.Term) (parents expr.Set) {
	for i, item := range g.Items {
		if scan, ok := item.Rel.(*plan.Scan); ok && !item.Left && identifies(keys, scan) {
			parents = append(parents, expr.ID(i))
		}
	}
	for grown := parents != nil; grown; {
		grown = false
		for _, i := range g.itemsBesides(parents) {
			if g.canFollow(parents, int(i)) && g.findsOneRow(g.follow(parents, int(i))) {
				parents, grown = parents.Union(expr.Set{i}), true
			}
		}
	}
	if !g.itemsOf(plan.Exprs(keys)...).Within(parents) {
		return nil
	}
	return parents
}

// listOrder returns the order to list groups in, and whether that is the wanted one.
func (b *builder) listOrder(g *grouping, listed expr.Set) (order []expr.Term, ordered bool) {
	order = mapped(g.req.order, func(t expr.Term) expr.Term { return expr.Term{Expr: g.onRows(t.Expr), Term: t.Term} })
	switch {
	case len(order) == 0 && !g.req.anyOrder:
		return g.Keys, true
	case b.Refs(plan.Exprs(order)...).Intersect(b.Defines(g.Aggregate)).Within(listed):
		return order, true
	}
	return nil, false
}

func (g *joinGraph) byParent(groups *grouping, parents expr.Set) stream {
	list, done := g.subjoin(parents, nil), parents
	for i, e := range g.tests {
		if e.items.Within(parents) {
			done = done.Union(expr.Set{expr.ID(len(g.Items) + i)})
		}
	}
	req, listed := groups.req, g.Defines(list)
	carried := mapped(columnRefs(groups.carried), groups.onRows)
	branches := g.branches(groups, done, g.Refs(carried...).Intersect(g.all).Minus(listed))
	need := req.need.Union(g.Refs(carried...))
	for _, branch := range branches {
		need = need.Union(g.Free(branch.Aggregate))
	}
	order, ordered := g.listOrder(groups, listed)
	s := g.builder.build(list, request{args: req.args, need: need, order: order, anyOrder: true, lazy: req.lazy && ordered, wanted: g.wanted(req)})
	for _, branch := range branches {
		s = g.aggregateEach(s, req.args, branch, need)
	}
	s = g.groupRows(s, groups, carried)
	s.ordered = ordered
	return s
}

// branch is the rows of one group, or a factor of them, and their aggregate.
type branch struct {
	*plan.Aggregate
	required bool // there is no group if it has no row
}

// branches returns the aggregates of what follows the parents. Items that nothing connects multiply each other's rows.
// If no call minds that, they are aggregated apart, and the product is never made.
func (g *joinGraph) branches(groups *grouping, done, bare expr.Set) (branches []branch) {
	items, calls := g.itemsBesides(done), groups.calls
	sets := g.components(items, calls, done)
	if len(sets) < 2 || len(bare) > 0 || slices.ContainsFunc(calls, func(c plan.Call) bool {
		return !isExtreme(c) && c.Distinct == nil || !g.itemsOf(c.Exprs()...).Meets(items)
	}) {
		sets, calls = []expr.Set{items}, groups.Calls
	}
	for _, set := range sets {
		own := slices.DeleteFunc(slices.Clone(calls), func(c plan.Call) bool { return len(sets) > 1 && !g.itemsOf(c.Exprs()...).Meets(set) })
		rows := g.subjoin(set, done)
		hasInner := slices.ContainsFunc(rows.Items, func(item plan.Item) bool { return !item.Left })
		required := hasInner || len(rows.Where) > 0
		switch {
		case hasInner:
		case len(set) == 1 && !required && len(bare) == 0 && !slices.ContainsFunc(own, func(c plan.Call) bool { return !g.ignoresNullRow(c, rows.Items[0]) }):
			rows = &plan.Join{Items: []plan.Item{{Rel: rows.Items[0].Rel}}, Where: rows.Items[0].On}
		default:
			rows.Items = slices.Insert(rows.Items, 0, plan.Item{Rel: &plan.Join{}})
		}
		branches = append(branches, branch{&plan.Aggregate{Input: rows, Calls: own}, required})
	}
	return branches
}

// components splits items into the sets that conditions and calls connect, other than through what is done.
func (g *joinGraph) components(items expr.Set, calls []plan.Call, done expr.Set) (sets []expr.Set) {
	links := mapped(slices.Concat(g.plain, g.tests), func(e edge) expr.Set { return e.items })
	for _, i := range items {
		links = append(links, g.ofItem[i].after.Union(expr.Set{i}))
	}
	for _, c := range calls {
		links = append(links, g.itemsOf(c.Exprs()...))
	}
	for _, c := range g.classes {
		if linked := g.itemsOf(c.columns...); !linked.Meets(done) {
			links = append(links, linked)
		}
	}
	for _, link := range links {
		merged := link.Intersect(items)
		met, apart := partition(sets, merged.Meets)
		for _, set := range met {
			merged = merged.Union(set)
		}
		if len(merged) > 0 {
			sets = append(apart, merged)
		}
	}
	return sets
}

// ignoresNullRow reports whether a call gives the same for no rows as for the one that a left join makes of none.
func (b *builder) ignoresNullRow(c plan.Call, left plan.Item) bool {
	own := b.Defines(left.Rel)
	if b.Refs(c.Exprs()...).Has(left.Present) {
		return false
	}
	return slices.ContainsFunc(c.Filter, func(e *expr.Expr) bool { return b.RejectsNulls(e, own) }) ||
		c.Function <= expr.AggConcat && c.Function == c.Function.OverRows() && len(c.Args) > 0 && b.RejectsNulls(expr.New(expr.IsNot, c.Args[0], null), own)
}

// aggregateEach appends a branch's aggregate to each listed group, and drops those that lack a required one's rows.
func (b *builder) aggregateEach(s stream, args []expr.ID, br branch, need expr.Set) stream {
	read := need.Intersect(b.Defines(br.Aggregate))
	seeks := read.Within(expr.SetOf(mapped(slices.DeleteFunc(slices.Clone(br.Calls), func(c plan.Call) bool { return !isExtreme(c) }), callID)...))
	var after []*expr.Expr
	switch {
	case br.required && seeks: // a count would read all the rows
		s = b.filter(s, args, []*expr.Expr{b.exists(br.Input)})
	case br.required:
		rows := plan.Call{ID: b.NewID(), Name: "count", Function: expr.AggCount}
		br.Aggregate = &plan.Aggregate{Input: br.Input, Calls: append(slices.Clip(br.Calls), rows)}
		b.counted[rows.ID] = chanceOfAny(estimateOf(b.inner(br.Input, request{anyOrder: true}).node))
		need, after = need.Union(expr.Set{rows.ID}), []*expr.Expr{expr.Ref(rows.ID, "rows", expr.Traits{})}
	}
	if len(read) == 0 {
		return s
	}
	return b.test(b.joinItem(s, args, plan.Item{Rel: br.Aggregate}, request{need: need}, binding{}, ""), args, after)
}

// exists returns what stands for whether a relation has a row.
func (b *builder) exists(rel plan.Rel) *expr.Expr {
	id := b.NewID()
	b.Subqueries[id] = &plan.Subquery{Rel: rel}
	return expr.Ref(id, "exists", expr.Traits{})
}

// groupRows gives a stream the columns of the aggregate that it stands for.
func (b *builder) groupRows(s stream, g *grouping, carried []*expr.Expr) stream {
	columns := append(mapped(g.calls, func(c plan.Call) *expr.Expr { return expr.Ref(c.ID, c.Name, expr.Traits{}) }), carried...)
	if !slices.EqualFunc(carried, g.carried, func(e *expr.Expr, id expr.ID) bool { return e.Op == expr.Column && e.ID == id }) {
		s.node = b.add(&Project{Input: s.node, Columns: columns}, g.req.args, append(mapped(g.calls, callID), g.carried...))
	}
	return s
}

// bySkipping returns the plan that lists the keys by skipping through an index. Under a LIMIT, the first of them will do.
func (g *joinGraph) bySkipping(groups *grouping) []alternative {
	keys, ordered := groupOrder(groups.Aggregate, groups.req.order)
	for n := len(keys); n > 0 && (n == len(keys) || groups.req.lazy && ordered); n-- {
		items := g.itemsOf(plan.Exprs(keys[:n])...)
		if len(items) != 1 || g.Items[items[0]].Left {
			continue
		}
		scan, ok := g.Items[items[0]].Rel.(*plan.Scan)
		if !ok || slices.ContainsFunc(keys[:n], func(t expr.Term) bool {
			return !t.Collation.BuiltIn() || t.Expr.CanFail() || !plan.Mentions(t.Expr).Within(g.Defines(scan))
		}) {
			continue
		}
		local := slices.DeleteFunc(g.subjoin(items, nil).Where, g.HasSubquery)
		order := g.skipOrder(scan, local, keys[:n])
		asAsked := slices.EqualFunc(order, keys[:n], func(a, b expr.Term) bool { return sameTerm(a, b) && a.Term == b.Term })
		if order != nil && (asAsked || n == len(keys)) {
			return []alternative{func() stream {
				return g.bySkip(groups, g.skip(scan, local, order, groups.req), keys[n:], ordered && asAsked)
			}}
		}
	}
	return nil
}

// bySkip aggregates the rows of each value that a Skip lists, by the rest of the keys.
func (g *joinGraph) bySkip(groups *grouping, s stream, rest []expr.Term, ordered bool) stream {
	req, terms, ids := groups.req, s.node.(*Skip).Keys, s.layout()
	listed := func(e *expr.Expr) *expr.Expr {
		at := slices.IndexFunc(terms, func(t expr.Term) bool { return t.Exact() && expr.Equal(t.Expr, e) })
		if at < 0 {
			return nil
		}
		return expr.Ref(ids[at], e.String(), e.Traits)
	}
	rows := &plan.Join{Items: g.Items, Where: slices.Clone(g.Where)}
	values := slices.Clone(terms)
	for i, t := range terms {
		values[i].Expr = expr.Ref(ids[i], t.Expr.String(), t.Expr.Traits)
		rows.Where = append(rows.Where, comparing(expr.Is, t.Expr, values[i].Expr, t.Collation))
	}
	each, columns := g.GroupBy(rows, rest)
	each.Calls, each.Distinct, each.Auxiliary = groups.Calls, groups.Distinct, groups.Auxiliary
	carried := mapped(columnRefs(groups.carried), func(e *expr.Expr) *expr.Expr {
		return groups.onRows(e).Replace(func(e *expr.Expr) *expr.Expr {
			if at := slices.IndexFunc(rest, func(t expr.Term) bool { return expr.Equal(t.Expr, e) }); at >= 0 {
				return columns[at]
			}
			return listed(e)
		})
	})
	need := req.need.Minus(groups.carried).Union(g.Refs(carried...)).Union(expr.SetOf(ids...))
	if len(rest) == 0 {
		s = g.aggregateEach(s, req.args, branch{each, g.parts() > 1}, need)
	} else {
		order := slices.Clone(rest)
		for i := range order {
			order[i].Expr = columns[i]
		}
		s = g.joinItem(s, req.args, plan.Item{Rel: each}, request{need: need, order: order}, binding{}, "")
	}
	s.ordered = ordered
	if !ordered && len(req.order) == 0 && !req.anyOrder {
		byKeys := mapped(groups.Keys, func(t expr.Term) expr.Term {
			t.Expr = values[slices.IndexFunc(terms, func(other expr.Term) bool { return sameTerm(other, t) })].Expr
			return t
		})
		s = g.arrange(s, rows, request{args: req.args, order: byKeys})
	}
	return g.groupRows(s, groups, carried)
}
