package plan

import (
	"slices"

	"github.com/freshet-db/freshet/internal/expr"
	"github.com/freshet-db/freshet/internal/value"
)

// exists returns what stands for the subquery e once it asks whether a simplified relation has a row.
func (r *rewriter) exists(e *expr.Expr, rel Rel) *expr.Expr {
	rel, guard := r.existence(rel), r.subqueryOf(e).Guard
	if (assumption{Plan: r.Plan}).empty(rel) {
		return zero
	}
	if j, ok := rel.(*Join); ok && len(j.Items) == 0 && !slices.ContainsFunc(j.Where, r.mayFail) && !slices.ContainsFunc(j.Where, r.HasSubquery) {
		if len(j.Where) == 0 {
			return one
		}
		return expr.New(expr.Truth, chain(expr.And, j.Where))
	}
	if asked := r.askSQLite(rel); asked != nil {
		return asked
	}
	return r.redefined(e, Query{Rel: rel}, guard).With(expr.Traits{})
}

// hoisted moves out of each EXISTS among some conditions those of its own that read only the rows around it.
func (r *rewriter) hoisted(conditions []*expr.Expr) (list []*expr.Expr) {
	for _, e := range conditions {
		sub := r.subqueryOf(e)
		if sub == nil || sub.Output != nil || sub.Guard != nil {
			list = append(list, e)
			continue
		}
		if j, ok := sub.Rel.(*Join); ok && !slices.ContainsFunc(j.Where, r.mayFail) { // or else they may be guards
			var kept []*expr.Expr
			for _, inner := range j.Where {
				if r.Refs(inner).Meets(r.Defines(j)) || r.HasSubquery(inner) {
					kept = append(kept, inner)
				} else {
					list = append(list, inner)
				}
			}
			e = r.redefined(e, Query{Rel: j.with(j.Items, kept)}, nil)
		}
		list = append(list, e)
	}
	return list
}

// existence returns a relation that has a row just when rel has one, without what only sorts, cuts or groups rows.
func (r *rewriter) existence(rel Rel) Rel {
	switch rel := rel.(type) {
	case *Order:
		return r.existence(rel.Input)
	case *Limit:
		if keepsFirst(rel) {
			return r.existence(rel.Input)
		}
		return rel
	case *Join:
		if len(rel.Items) == 1 && len(rel.Where) == 0 {
			if limit, ok := rel.Items[0].Rel.(*Limit); ok && keepsFirst(limit) {
				return r.existence(limit)
			}
		}
		if rows := r.ungrouped(rel); rows != rel {
			return r.existence(flatten(rows))
		}
		return rel
	}
	return r.existence(&Join{Items: []Item{{Rel: rel}}})
}

// keepsFirst reports whether a window is sure to hold its input's first row.
func keepsFirst(l *Limit) bool {
	count, constant := l.Count.Value.AsInt()
	return constant && count != 0 && (l.Offset == nil || expr.Equal(l.Offset, zero))
}

// ungrouped replaces an item that is groups by their rows, if the conditions cannot tell those of a group apart.
func (r *rewriter) ungrouped(j *Join) *Join {
	_, conditions, _ := j.parts()
	for i, item := range j.Items {
		groups, ok := item.Rel.(*Aggregate)
		if !ok || item.Left || len(groups.Keys) == 0 || slices.ContainsFunc(conditions, func(e *expr.Expr) bool { return r.tellsApart(e, groups) }) {
			continue
		}
		items, names := slices.Clone(j.Items), r.newRenaming()
		items[i].Rel = groups.Input
		names.ungroup(groups)
		return r.mapRel(&Join{Items: items, Where: j.Where}, unchanged, names.apply).(*Join)
	}
	return j
}

// tellsApart reports whether e may differ among the rows of a group, or reads an aggregate. Rows with equal keys can
// differ as 1 and 1.0 do, or as 'a' and 'A' do under NOCASE.
func (r *rewriter) tellsApart(e *expr.Expr, groups *Aggregate) bool {
	if e.Op == expr.Column {
		return slices.ContainsFunc(r.Refs(e).Intersect(r.Defines(groups)), func(id expr.ID) bool {
			at := slices.Index(groups.Columns, id)
			return at < 0 || !groups.Keys[at].Exact()
		})
	}
	return slices.ContainsFunc(e.Args, func(arg *expr.Expr) bool {
		if arg.Op == expr.Convert && arg.To != value.TextAffinity && keyUnder(groups, arg.Args[0], nil) {
			arg = arg.Args[0] // equal numbers stay equal
		}
		blind := e.Op.IsComparison() && (keyUnder(groups, arg, e.By) || keyUnder(groups, arg, nil))
		return !blind && r.tellsApart(arg, groups)
	})
}

func keyUnder(groups *Aggregate, e *expr.Expr, collation *value.Collation) bool {
	at := slices.Index(groups.Columns, e.ID)
	return e.Op == expr.Column && at >= 0 && groups.Keys[at].Collation == collation
}

// asExists respells a comparison that only asks whether a subquery finds a row: a count beside 0 or 1, or a value
// that is never NULL beside NULL.
func (r *rewriter) asExists(e *expr.Expr) *expr.Expr {
	if e.Op == expr.Not || e.Op == expr.Truth {
		if counted := r.counted(e.Args[0]); counted != nil {
			return negated(e.Op == expr.Not, r.exists(e.Args[0], counted))
		}
	}
	if !e.Op.IsComparison() || !slices.ContainsFunc(e.Args, isConst) {
		return e
	}
	for _, c := range spellings(e) {
		x, constant := c.Args[0], c.Args[1]
		sub := r.subqueryOf(x)
		if sub == nil || sub.Output == nil {
			continue
		}
		if (c.Op == expr.Is || c.Op == expr.IsNot) && expr.Equal(constant, null) && !r.Nullable(sub.Rel, sub.Output) && !r.mayFail(sub.Output) {
			return negated(c.Op == expr.Is, r.exists(x, sub.Rel))
		}
		if some, ok := asksForSome(c.Op, constant); ok && r.counted(x) != nil {
			return negated(!some, r.exists(x, r.counted(x)))
		}
	}
	return e
}

// asksForSome reports whether comparing a count with a constant asks for some rows or for none, if it is either.
func asksForSome(op expr.Op, constant *expr.Expr) (some, ok bool) {
	switch {
	case expr.Equal(constant, zero):
		return op == expr.Gt || op == expr.Ne || op == expr.IsNot, op != expr.Lt && op != expr.Ge
	case expr.Equal(constant, one):
		return op == expr.Ge, op == expr.Ge || op == expr.Lt
	}
	return false, false
}

// testedForTruth respells a condition that is a subquery, and true just when that finds a row.
func (r *rewriter) testedForTruth(e *expr.Expr) *expr.Expr {
	switch sub := r.subqueryOf(e); {
	case sub == nil || sub.Output == nil:
		return e
	case isConst(sub.Output) && constantOutcome(sub.Output) == givesTrue:
		return r.redefined(e, Query{Rel: sub.Rel}, sub.Guard)
	case r.counted(e) != nil:
		return expr.New(expr.Truth, e)
	}
	return e
}

// counted returns the rows that e counts, if it is a subquery that does just that, or else nil.
func (r *rewriter) counted(e *expr.Expr) Rel {
	sub := r.subqueryOf(e)
	if sub == nil || sub.Output == nil || sub.Output.Op != expr.Column {
		return nil
	}
	rel := sub.Rel
	if limit, ok := rel.(*Limit); ok && keepsFirst(limit) {
		rel = limit.Input
	}
	j, ok := rel.(*Join)
	if !ok || len(j.Items) != 1 || len(j.Where) > 0 {
		return nil
	}
	total, ok := j.Items[0].Rel.(*Aggregate)
	if !ok || len(total.Keys) > 0 || len(total.Calls) != 1 || total.Calls[0].ID != sub.Output.ID || total.Calls[0].Function != expr.AggCount {
		return nil
	}
	call := total.Calls[0]
	if slices.ContainsFunc(call.Exprs(), r.mayFail) {
		return nil
	}
	where := slices.Clone(call.Filter)
	for _, arg := range call.Args {
		if r.Nullable(total.Input, arg) {
			where = append(where, expr.New(expr.IsNot, arg, null))
		}
	}
	return flatten(&Join{Items: []Item{{Rel: total.Input}}, Where: where})
}
