package physical

import (
	"slices"

	"github.com/freshet-db/freshet/internal/expr"
	"github.com/freshet-db/freshet/pipeline/plan"
)

// intoGroups returns which conditions on groups may be tested on rows: those that keep or drop whole groups.
func (b *builder) intoGroups(rel *plan.Aggregate) func(*expr.Expr) bool {
	own := b.Defines(rel)
	return func(e *expr.Expr) bool {
		if len(rel.Keys) == 0 || b.HasSubquery(e) {
			return false
		}
		refs := plan.Mentions(e)
		compared, ok := asComparison(e, own)
		// Each outer row would aggregate its own range again, where an Index lets all share the groups.
		if !refs.Minus(own).Within(b.paramIDs()) && (!ok || !compared.isEquality()) {
			return false
		}
		return !slices.ContainsFunc(refs.Intersect(own), func(id expr.ID) bool {
			at := slices.Index(rel.Columns, id)
			alike := at >= 0 && ok && compared.row.Op == expr.Column && e.By == rel.Keys[at].Collation
			return !alike && (at < 0 || !rel.Keys[at].Exact())
		})
	}
}

// grouping is an aggregate, and what is wanted of it.
type grouping struct {
	*plan.Aggregate
	req     request
	calls   []plan.Call  // those that are read
	carried expr.Set     // the other columns that are
	filter  []*expr.Expr // on the input's rows
}

// onRows returns an expression of groups as one of the input's rows.
func (g *grouping) onRows(e *expr.Expr) *expr.Expr {
	return substitute(e, g.Columns, plan.Exprs(g.Keys))
}

// rows returns the input under the filter.
func (g *grouping) rows() *plan.Join {
	return &plan.Join{Items: []plan.Item{{Rel: g.Input}}, Where: g.filter}
}

func (g *grouping) varies() bool {
	return slices.ContainsFunc(g.carried, func(id expr.ID) bool { return !constantInGroup(g.Aggregate, id) })
}

func (b *builder) aggregate(r plan.Rel, req request) stream {
	rel := r.(*plan.Aggregate)
	g := &grouping{Aggregate: rel, req: req}
	g.calls = slices.DeleteFunc(slices.Clone(rel.Calls), func(c plan.Call) bool { return !req.need.Has(c.ID) })
	g.carried = req.need.Intersect(b.Defines(rel)).Minus(expr.SetOf(mapped(rel.Calls, callID)...))
	g.filter = mapped(req.filter, g.onRows)
	alternatives := []alternative{func() stream { return b.allGroups(g) }}
	alternatives = slices.Concat(alternatives, b.extremesApart(g), b.distinctFirst(g), b.firstOfEachBranch(g))
	// The order of a sorted subquery may be that of a group's items.
	if j := b.flatten(g.rows(), nil); !slices.ContainsFunc(j.Items, isSorted) {
		graph := b.newJoinGraph(j, request{})
		alternatives = slices.Concat(alternatives, b.groupByGroup(g, graph), b.beforeJoining(g, graph))
	}
	return b.cheapest(req, alternatives...)
}

func isSorted(item plan.Item) bool {
	_, sorted := item.Rel.(*plan.Order)
	return sorted
}

// allGroups reads all rows into one Aggregate.
func (b *builder) allGroups(g *grouping) stream {
	carried, varies := mapped(columnRefs(g.carried), g.onRows), g.varies()
	keys, ordered := groupOrder(g.Aggregate, g.req.order)
	var pick []expr.Term
	if varies {
		pick = pickOrder(g.Calls)
	}
	exprs := slices.Concat(plan.Exprs(keys), plan.Exprs(pick), carried)
	input := request{args: g.req.args, anyOrder: !varies, filter: g.filter}
	for _, c := range g.calls {
		exprs = append(exprs, c.Exprs()...)
		input.anyOrder = input.anyOrder && c.Function <= expr.AggFirst && (c.Function == expr.AggCount || c.Distinct == nil)
	}
	input.need = b.Refs(exprs...)
	s := b.subqueries(b.build(g.minMaxInput(), input), g.req.args, exprs...)
	node := &Aggregate{Input: s.node, Distinct: g.Distinct, Keys: keys, Calls: g.calls, Carried: carried, Varies: varies, Pick: pick}
	layout := append(mapped(g.calls, callID), g.carried...)
	s = stream{node: b.add(node, g.req.args, layout), ordered: ordered, single: len(keys) == 0 || s.single, penalty: s.penalty}
	return b.withTotalsBySQLite(s, g.req)
}

// pickOrder returns the order whose first row gives a bare column: that row has the min or max, if there is one.
func pickOrder(calls []plan.Call) (pick []expr.Term) {
	for _, c := range calls {
		if isExtreme(c) {
			pick = slices.Clone(c.Order)
			pick[0].NullsHigh = !pick[0].Desc
			if len(c.Filter) > 0 {
				excluded := expr.New(expr.Not, expr.New(expr.Truth, conjunction(c.Filter)))
				pick = slices.Insert(pick, 0, expr.Term{Expr: excluded})
			}
		}
	}
	return pick
}

func isExtreme(c plan.Call) bool { return c.Function == expr.AggFirst }

func callID(c plan.Call) expr.ID { return c.ID }

func conjunction(list []*expr.Expr) *expr.Expr {
	if len(list) == 1 {
		return list[0]
	}
	return expr.New(expr.And, list[0], conjunction(list[1:]))
}

// groupOrder returns the keys as the terms of a group's key, in the wanted order if that is made of keys.
func groupOrder(rel *plan.Aggregate, order []expr.Term) (keys []expr.Term, ordered bool) {
	ordered = true
	for _, t := range order {
		t.Expr = substitute(t.Expr, rel.Columns, plan.Exprs(rel.Keys))
		if !hasTerm(rel.Keys, t) {
			keys, ordered = nil, false
			break
		}
		keys = append(keys, t)
	}
	for _, t := range rel.Keys {
		if !hasTerm(keys, t) {
			keys = append(keys, t)
		}
	}
	for i := range keys {
		keys[i].Identity = !rel.Auxiliary
	}
	return keys, ordered
}

// constantInGroup reports whether all rows of a group have the same value of a column: it is an exact key, or
// belongs to a table whose key is among the group's.
func constantInGroup(rel *plan.Aggregate, id expr.ID) bool {
	if at := slices.Index(rel.Columns, id); at >= 0 && rel.Keys[at].Exact() {
		return true
	}
	var owner func(plan.Rel) bool
	owner = func(input plan.Rel) bool {
		switch input := input.(type) {
		case *plan.Scan:
			return slices.Contains(input.IDs(), id) && identifies(rel.Keys, input)
		case *plan.Join:
			return slices.ContainsFunc(input.Items, func(item plan.Item) bool { return owner(item.Rel) })
		}
		return false
	}
	return owner(rel.Input)
}

// minMaxInput returns the aggregate's input, cut down to its first row if one min or max is all that
// is wanted. An index then finds that row.
func (g *grouping) minMaxInput() plan.Rel {
	if len(g.Keys) > 0 || len(g.calls) != 1 || !isExtreme(g.calls[0]) || len(g.carried) > 0 && len(g.Calls) > 1 {
		return g.Input
	}
	if len(g.carried) > 0 { // those come from some row even if all values are NULL
		return &plan.Limit{Input: &plan.Order{Input: g.Input, Terms: pickOrder(g.calls)}, Count: one}
	}
	call := g.calls[0]
	where := append(slices.Clone(call.Filter), expr.New(expr.IsNot, call.Args[0], null))
	rows := &plan.Join{Items: []plan.Item{{Rel: g.Input}}, Where: where}
	return &plan.Limit{Input: &plan.Order{Input: rows, Terms: call.Order}, Count: one}
}

// extremesApart returns the plan that gives each min and max an aggregate of its own, which can seek it.
func (b *builder) extremesApart(g *grouping) []alternative {
	extremes, others := partition(g.calls, isExtreme)
	if len(g.Keys) > 0 || len(extremes) == 0 || len(g.calls) == 1 || len(g.carried) > 0 {
		return nil
	}
	return []alternative{func() stream {
		lists := mapped(extremes, func(c plan.Call) []plan.Call { return []plan.Call{c} })
		if len(others) > 0 {
			lists = append(lists, others)
		}
		need := request{args: g.req.args, need: g.req.need}
		s := b.build(&plan.Aggregate{Input: g.Input, Calls: lists[0]}, need)
		for _, calls := range lists[1:] {
			s = b.joinItem(s, need.args, plan.Item{Rel: &plan.Aggregate{Input: g.Input, Calls: calls}}, need, binding{}, "")
		}
		return s
	}}
}

// distinctFirst returns, if all calls take the distinct values of one argument, the plan that makes those a
// relation. They are then groups, with all the ways to find such.
func (b *builder) distinctFirst(g *grouping) []alternative {
	if len(g.calls) == 0 || g.varies() || !g.carried.Within(expr.SetOf(g.Columns...)) || slices.ContainsFunc(g.calls, func(c plan.Call) bool {
		return c.Function >= expr.AggFirst || len(c.Filter) > 0 || c.Distinct == nil || !c.Distinct[0].Exact() || !sameTerm(c.Distinct[0], g.calls[0].Distinct[0])
	}) {
		return nil
	}
	return []alternative{func() stream {
		values, columns := b.GroupBy(g.rows(), slices.Concat(g.Keys, g.calls[0].Distinct))
		values.Distinct = true
		outer := &plan.Aggregate{Input: values, Keys: slices.Clone(g.Keys), Columns: g.Columns, Calls: slices.Clone(g.calls), Auxiliary: g.Auxiliary}
		for i := range outer.Keys {
			outer.Keys[i].Expr = columns[i]
		}
		for i := range outer.Calls {
			outer.Calls[i].Args, outer.Calls[i].Distinct = columns[len(g.Keys):], nil
		}
		req := g.req
		req.filter = nil
		return b.aggregate(outer, req)
	}}
}
