package physical

import (
	"slices"

	"github.com/freshet-db/freshet/internal/expr"
	"github.com/freshet-db/freshet/pipeline/plan"
)

func (b *builder) union(r plan.Rel, req request) stream {
	rel := r.(*plan.Union)
	layout := req.need.Intersect(expr.SetOf(rel.Columns...))
	// The first n of all are among the first n of each.
	limited := req.lazy && req.top != nil && !slices.ContainsFunc(plan.Exprs(req.order), b.HasSubquery)
	var inputs []Node
	penalty := 0.0
	for _, input := range rel.Inputs {
		within := func(e *expr.Expr) *expr.Expr { return substitute(e, rel.Columns, input.Outputs) }
		outputs := mapped(columnRefs(layout), within)
		var source plan.Rel = &plan.Join{Items: []plan.Item{{Rel: input.Rel}}, Where: mapped(req.filter, within)}
		if limited {
			order := mapped(req.order, func(t expr.Term) expr.Term { return expr.Term{Expr: within(t.Expr), Term: t.Term} })
			source = &plan.Limit{Input: &plan.Order{Input: source, Terms: order}, Count: req.top}
		}
		s := b.build(source, request{args: req.args, need: b.Refs(outputs...), anyOrder: req.anyOrder})
		inputs, penalty = append(inputs, b.project(s, req.args, outputs)), max(penalty, s.penalty)
	}
	return stream{node: b.add(&Union{Branches: inputs}, req.args, layout), limited: limited, penalty: penalty}
}

// merge plans a relation as parts that each give some of its rows. A row keeps its identity as it moves between them,
// and comes once if it is in several. Where a part has no such column, it gives what instead returns.
func (b *builder) merge(parts []plan.Rel, instead func(part int, column *expr.Expr) *expr.Expr, own expr.Set, identity []expr.Term, req request) stream {
	carried := req.need.Intersect(own)
	union := &plan.Union{Columns: carried.Union(b.Refs(plan.Exprs(identity)...))}
	for i, part := range parts {
		union.Inputs = append(union.Inputs, plan.Query{Rel: part, Outputs: mapped(b.columns(union.Columns), func(e *expr.Expr) *expr.Expr { return instead(i, e) })})
	}
	req.filter, req.need = nil, union.Columns
	s := b.union(union, req)
	keys := slices.Clone(identity)
	for i := range keys {
		keys[i].Identity, keys[i].Desc = true, false
	}
	s.node = b.add(&Aggregate{Input: s.node, Distinct: true, Keys: keys, Carried: b.columns(carried)}, req.args, carried)
	return s
}

// columns returns references that have the names and traits of the tables' own.
func (b *builder) columns(ids []expr.ID) []*expr.Expr {
	refs := columnRefs(ids)
	for i, id := range ids {
		if scan := b.origins[id]; scan != nil {
			refs[i] = scan.Columns[id-scan.Columns[0].ID]
		}
	}
	return refs
}

// mostArms bounds the sources that one OR becomes.
const mostArms = 16

// separable returns the arms of an OR if each could find its rows by itself, and one read could not.
func (b *builder) separable(scan *plan.Scan, e *expr.Expr, order []expr.Term) []*expr.Expr {
	own := b.Defines(scan)
	e = asEqualities(e, own)
	if e.Op != expr.Or || b.mayRaise(e) || asList(e, own) != e || isKeyset(e, order, own) {
		return nil
	}
	if arms := e.Split(expr.Or); len(arms) <= mostArms && b.finds(e, own) {
		return arms
	}
	return nil
}

// finds reports whether a condition may lead to the rows that pass it, of a relation with the columns own.
func (b *builder) finds(e *expr.Expr, own expr.Set) bool {
	if e.Op == expr.Or || e.Op == expr.And {
		first, second := b.finds(e.Args[0], own), b.finds(e.Args[1], own)
		return first && second || e.Op == expr.And && (first || second)
	}
	_, compares := asComparison(e, own)
	return compares || e.Op == expr.In || b.isMatch(e) || !b.Refs(e).Meets(own) || b.asExists(e, own) != nil
}

// asEqualities respells x IN (a, b), where the list is of the table's columns, as a = x OR b = x.
func asEqualities(e *expr.Expr, own expr.Set) *expr.Expr {
	if e.Op != expr.In || e.Args[0].Reads(own) {
		return e
	}
	either := comparing(expr.Eq, e.Args[1], e.Args[0], e.By)
	for _, item := range e.Args[2:] {
		either = expr.New(expr.Or, either, comparing(expr.Eq, item, e.Args[0], e.By))
	}
	return either
}

// isKeyset reports whether an OR is one range of an order, as a > x OR a = x AND b > y is.
func isKeyset(e *expr.Expr, order []expr.Term, own expr.Set) bool {
	beyond, ok := asComparison(e.Args[0], own)
	tie, alsoOK := asComparison(e.Args[1].Conjuncts()[0], own)
	return ok && alsoOK && len(order) > 0 && beyond.on(order[0]) && tie.on(order[0]) && expr.Equal(beyond.other, tie.other)
}

// byArms reads a table once for each arm of one of its conditions.
func (b *builder) byArms(scan *plan.Scan, req request, at int, arms []*expr.Expr) stream {
	parts := mapped(arms, func(arm *expr.Expr) plan.Rel {
		return &plan.Join{Items: []plan.Item{{Rel: scan}}, Where: slices.Concat(req.filter[:at], arm.Conjuncts(), req.filter[at+1:])}
	})
	return b.merge(parts, func(_ int, column *expr.Expr) *expr.Expr { return column }, b.Defines(scan), identityTerms(scan), req)
}

// firstOfEachBranch returns, for a UNION under a LIMIT, the plan that takes only the first distinct rows of each branch.
func (b *builder) firstOfEachBranch(g *grouping) []alternative {
	union, ok := g.Input.(*plan.Union)
	order := mapped(g.req.order, func(t expr.Term) expr.Term { return expr.Term{Expr: g.onRows(t.Expr), Term: t.Term} })
	if !ok || len(g.Calls) > 0 || !g.req.lazy || g.req.top == nil || !covers(g.Keys, order) || !g.carried.Within(expr.SetOf(g.Columns...)) ||
		!slices.Equal(g.Columns, union.Columns) {
		return nil
	}
	return []alternative{func() stream {
		firsts := &plan.Union{Columns: union.Columns}
		for _, input := range union.Inputs {
			of := func(columns []*expr.Expr) func(expr.Term) expr.Term {
				return func(t expr.Term) expr.Term {
					return expr.Term{Expr: substitute(t.Expr, union.Columns, columns), Term: t.Term}
				}
			}
			filter := mapped(g.filter, func(e *expr.Expr) *expr.Expr { return substitute(e, union.Columns, input.Outputs) })
			keys := mapped(g.Keys, of(input.Outputs))
			for i, key := range keys { // a compound's column has lost what is known of its values
				keys[i].Expr = key.Expr.With(input.Outputs[i].Traits)
			}
			distinct, columns := b.GroupBy(&plan.Join{Items: []plan.Item{{Rel: input.Rel}}, Where: filter}, keys)
			distinct.Distinct = true
			first := &plan.Limit{Input: &plan.Order{Input: distinct, Terms: mapped(order, of(columns))}, Count: g.req.top}
			firsts.Inputs = append(firsts.Inputs, plan.Query{Rel: first, Outputs: columns})
		}
		limited, all := *g, *g.Aggregate
		all.Input, limited.Aggregate, limited.filter = firsts, &all, nil
		s := b.allGroups(&limited)
		s.limited = true
		return s
	}}
}
