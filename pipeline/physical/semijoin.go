package physical

import (
	"slices"

	"github.com/freshet-db/freshet/internal/expr"
	"github.com/freshet-db/freshet/pipeline/plan"
)

// semiJoin returns, for a condition that is an EXISTS or an IN list, the distinct values that it lets
// pass and the equalities that tie them to the join. The join can then start from those values.
func (b *builder) semiJoin(condition *expr.Expr, j *plan.Join) (driver plan.Rel, keys []*expr.Expr) {
	all := b.Defines(j)
	inner := b.asExists(condition, all)
	if inner == nil {
		return nil, nil
	}
	own := b.Defines(inner)
	correlated, local := partition(inner.Where, func(e *expr.Expr) bool { return b.Refs(e).Meets(all) })
	rows := &plan.Join{Items: inner.Items, Where: local}
	if len(correlated) == 0 || b.Free(rows).Meets(all) {
		return nil, nil
	}
	var compared []comparison
	for _, equality := range correlated {
		c, ok := asComparison(equality, own)
		if !ok || !c.isEquality() || b.Refs(c.other).Meets(own) {
			return nil, nil
		}
		compared = append(compared, c)
	}
	groups, columns := b.GroupBy(rows, rowTerms(compared))
	groups.Distinct, groups.Auxiliary = true, true
	for i, c := range compared {
		keys = append(keys, comparing(c.op, c.other, columns[i], c.whole.By))
	}
	return groups, keys
}

// existsIn returns the join of an expression that is an EXISTS, if it may be read whole, or nil.
func (b *builder) existsIn(e *expr.Expr) *plan.Join {
	sub := b.Subqueries[e.ID]
	if e.Op != expr.Column || sub == nil || sub.Output != nil {
		return nil
	}
	// That would evaluate its conditions on the rows that its guard keeps out.
	j, ok := sub.Rel.(*plan.Join)
	if !ok || len(j.Items) == 0 || sub.Guard != nil && slices.ContainsFunc(j.Where, b.mayRaise) {
		return nil
	}
	return b.flatten(j, nil)
}

// asExists returns the join that a condition asks to have a row, or nil.
func (b *builder) asExists(condition *expr.Expr, all expr.Set) *plan.Join {
	if j := b.existsIn(condition); j != nil {
		return j
	}
	if condition.Op == expr.Member && b.Refs(condition.Args[0]).Meets(all) && !b.HasSubquery(condition) {
		list, item := b.itemsOfList(condition)
		return &plan.Join{Items: []plan.Item{{Rel: list}}, Where: []*expr.Expr{comparing(expr.Eq, item, condition.Args[0], condition.By)}}
	}
	condition = asList(condition, all)
	if condition.Op != expr.In || condition.Args[0].Op != expr.Column || b.Refs(condition.Args[1:]...).Meets(all) || b.HasSubquery(condition) {
		return nil
	}
	list := &plan.Values{Rows: mapped(condition.Args[1:], func(e *expr.Expr) []*expr.Expr { return []*expr.Expr{e} }), Columns: []expr.ID{b.NewID()}}
	equality := comparing(expr.Eq, expr.Ref(list.Columns[0], "item", expr.Traits{}), condition.Args[0], condition.By)
	return &plan.Join{Items: []plan.Item{{Rel: list}}, Where: []*expr.Expr{equality}}
}

// asList respells a = x OR a = y as a IN (x, y), and returns any other condition as it is.
func asList(condition *expr.Expr, own expr.Set) *expr.Expr {
	var list []*expr.Expr
	var first comparison
	for _, e := range condition.Split(expr.Or) {
		c, ok := asComparison(e, own)
		if list == nil {
			first, list = c, []*expr.Expr{c.row}
		}
		if e == condition || !ok || c.op != expr.Eq || !sameTerm(c.term(), first.term()) || c.row.Affinity != first.row.Affinity {
			return condition
		}
		list = append(list, c.other)
	}
	in := expr.New(expr.In, list...)
	in.By = first.whole.By
	return in
}
