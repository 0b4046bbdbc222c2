package physical

import (
	"slices"

	"github.com/freshet-db/freshet/internal/expr"
	"github.com/freshet-db/freshet/internal/value"
	"github.com/freshet-db/freshet/pipeline/plan"
)

// exact reports whether rows that are equal under a term have the very same value of it.
func exact(t expr.Term) bool { return t.Collation == nil && t.Expr.Exact() }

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
			return !alike && (at < 0 || !exact(rel.Keys[at]))
		})
	}
}

func (b *builder) aggregate(r plan.Rel, req request) stream {
	rel := r.(*plan.Aggregate)
	calls := slices.DeleteFunc(slices.Clone(rel.Calls), func(c plan.Call) bool { return !req.need.Has(c.ID) })
	carriedIDs := req.need.Intersect(b.Defines(rel)).Minus(expr.SetOf(mapped(rel.Calls, callID)...))
	carried := mapped(columnRefs(carriedIDs), func(e *expr.Expr) *expr.Expr { return substitute(e, rel.Columns, plan.Exprs(rel.Keys)) })
	varies := slices.ContainsFunc(carriedIDs, func(id expr.ID) bool { return !constantInGroup(rel, id) })
	keys, ordered := groupOrder(rel, req.order)
	var pick []expr.Term
	for _, c := range rel.Calls { // a bare column comes from the row that has the min or max
		if varies && c.Function == expr.AggFirst {
			pick = slices.Clone(c.Order)
			pick[0].NullsHigh = !pick[0].Desc
			if len(c.Filter) > 0 {
				excluded := expr.New(expr.Not, expr.New(expr.Truth, conjunction(c.Filter)))
				pick = slices.Insert(pick, 0, expr.Term{Expr: excluded})
			}
		}
	}
	exprs := slices.Concat(plan.Exprs(keys), plan.Exprs(pick), carried)
	input := request{args: req.args, anyOrder: !varies}
	for _, c := range calls {
		exprs = append(exprs, c.Exprs()...)
		input.anyOrder = input.anyOrder && c.Function <= expr.AggFirst && (c.Function == expr.AggCount || c.Distinct == nil)
	}
	input.need = b.Refs(exprs...)
	input.filter = mapped(req.filter, func(e *expr.Expr) *expr.Expr { return substitute(e, rel.Columns, plan.Exprs(rel.Keys)) })
	s := b.subqueries(b.build(minMaxInput(rel, calls, carried), input), req.args, exprs...)
	node := &Aggregate{Input: s.node, Distinct: rel.Distinct, Keys: keys, Calls: calls, Carried: carried, Varies: varies, Pick: pick}
	layout := append(mapped(calls, callID), carriedIDs...)
	return stream{node: b.add(node, req.args, layout), ordered: ordered, single: len(keys) == 0 || s.single}
}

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
	if at := slices.Index(rel.Columns, id); at >= 0 && exact(rel.Keys[at]) {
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

// identifies reports whether rows of a table that agree on the terms are one row.
func identifies(terms []expr.Term, scan *plan.Scan) bool {
	covered := func(keys []expr.Term) bool {
		return !slices.ContainsFunc(keys, func(k expr.Term) bool { return !hasTerm(terms, k) })
	}
	return covered(scan.Locator) || slices.ContainsFunc(scan.Indexes, func(x plan.Index) bool {
		return x.Unique && x.Where == "" && covered(x.Keys) && !slices.ContainsFunc(x.Keys, func(k expr.Term) bool { return nullable(scan, k.Expr) })
	})
}

// minMaxInput returns the aggregate's input, cut down to its first row if one min or max is all that
// is wanted. An index then finds that row.
func minMaxInput(rel *plan.Aggregate, calls []plan.Call, carried []*expr.Expr) plan.Rel {
	if len(rel.Keys) > 0 || len(carried) > 0 || len(calls) != 1 || calls[0].Function != expr.AggFirst {
		return rel.Input
	}
	where := append(slices.Clone(calls[0].Filter), expr.New(expr.IsNot, calls[0].Args[0], expr.Constant(value.Null)))
	rows := &plan.Join{Items: []plan.Item{{Rel: rel.Input}}, Where: where}
	return &plan.Limit{Input: &plan.Order{Input: rows, Terms: calls[0].Order}, Count: one}
}
