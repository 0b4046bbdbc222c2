package physical

import (
	"cmp"
	"slices"

	"github.com/freshet-db/freshet/internal/expr"
	"github.com/freshet-db/freshet/pipeline/plan"
)

// A table's rows that agree on all that the rest of a join reads of them have the same pairs. They can be aggregated
// before the join, which then has one row for each such group.

// beforeJoining returns a plan for each table of which that would leave far fewer rows.
func (b *builder) beforeJoining(g *grouping, graph *joinGraph) (alternatives []alternative) {
	if len(graph.Items) < 2 || g.varies() {
		return nil
	}
	for i, item := range graph.Items {
		scan, ok := item.Rel.(*plan.Scan)
		if !ok || slices.ContainsFunc(g.calls, func(c plan.Call) bool { return !graph.survivesGrouping(c, item) }) {
			continue
		}
		own := b.Defines(scan)
		conditions := graph.Where
		if item.Left {
			conditions = item.On
		}
		local, joining := partition(conditions, func(e *expr.Expr) bool { return b.Refs(e).Intersect(graph.all).Within(own) && b.Refs(e).Meets(own) })
		j := &plan.Join{Items: slices.Clone(graph.Items), Where: graph.Where}
		if item.Left {
			j.Items[i].On = joining
		} else {
			j.Where = joining
		}
		read := slices.Concat(j.Where, plan.Exprs(g.Keys), mapped(columnRefs(g.carried), g.onRows))
		for _, other := range j.Items {
			read = append(read, other.On...)
		}
		keys := mapped(b.columns(b.Refs(read...).Intersect(own)), func(e *expr.Expr) expr.Term { return expr.Term{Expr: e} })
		const fewer = 2
		if len(keys) == 0 || slices.ContainsFunc(keys, func(t expr.Term) bool { return !t.Exact() }) || fewer*b.distinct(scan, keys).least > b.size(scan) {
			continue
		}
		alternatives = append(alternatives, func() stream {
			groups, _ := b.GroupBy(&plan.Join{Items: []plan.Item{{Rel: scan}}, Where: local}, keys)
			outer := *g.Aggregate
			outer.Input, outer.Calls = j, mapped(g.calls, func(c plan.Call) plan.Call { return b.overGroups(c, groups, item.Left) })
			j.Items[i].Rel = groups
			req := g.req
			req.filter = nil // the join has it
			s := b.aggregate(&outer, req)
			const cheaperWrites = 0.6 // a changed row meets one group, and not each of its pairs
			s.penalty = cheaperWrites * cmp.Or(s.penalty, 1)
			return s
		})
	}
	return alternatives
}

// survivesGrouping reports whether a call can be computed with an item's rows in groups.
func (g *joinGraph) survivesGrouping(c plan.Call, item plan.Item) bool {
	own, read := g.Defines(item.Rel), g.Refs(c.Exprs()...).Intersect(g.all)
	if item.Left && read.Has(item.Present) {
		return false
	}
	if !read.Meets(own) {
		return c.Function <= expr.AggFirst
	}
	// It would be computed for rows that the join drops, too.
	if !read.Within(own) || c.Distinct != nil || c.Weight != nil || slices.ContainsFunc(c.Exprs(), g.mayRaise) || item.Left && !g.ignoresNullRow(c, item) {
		return false
	}
	return c.Function <= expr.AggAvg || isExtreme(c) && c.Order[0].Exact()
}

// overGroups returns the call that gives the same as c once some rows are in groups, to which it adds what it needs.
func (b *builder) overGroups(c plan.Call, groups *plan.Aggregate, left bool) plan.Call {
	add := func(call plan.Call, name string, function expr.Aggregate) *expr.Expr {
		call.ID, call.Name, call.Function = b.NewID(), name, function
		at := slices.IndexFunc(groups.Calls, call.Same)
		if at < 0 {
			at, groups.Calls = len(groups.Calls), append(groups.Calls, call)
		}
		return expr.Ref(groups.Calls[at].ID, name, expr.Traits{})
	}
	merged := plan.Call{ID: c.ID, Name: c.Name, Function: c.Function}
	switch reads := b.Refs(c.Exprs()...).Meets(b.Defines(groups.Input)); {
	case !reads && (isExtreme(c) || c.Distinct != nil):
		return c
	case !reads:
		weight := add(plan.Call{}, "rows", expr.AggCount)
		if left {
			weight = expr.New(expr.Coalesce, weight, one)
		}
		if c.Weight != nil {
			weight = expr.New(expr.Mul, c.Weight, weight)
		}
		c.Weight = weight
		return c
	case isExtreme(c):
		extreme := add(c, c.Name, c.Function).With(c.Args[0].Traits)
		merged.Args, merged.Order = []*expr.Expr{extreme}, []expr.Term{{Expr: extreme, Term: c.Order[0].Term}}
	case c.Function == expr.AggCount:
		merged.Weight = add(c, "count", expr.AggCount)
	default:
		merged.Function = c.Function.OverGroups()
		merged.Args = []*expr.Expr{add(c, "count", expr.AggCount), add(c, "partial_sum", expr.AggPartial)}
	}
	return merged
}
