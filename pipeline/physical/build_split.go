package physical

import (
	"slices"

	"github.com/freshet-db/freshet/internal/expr"
	"github.com/freshet-db/freshet/pipeline/plan"
)

// A join may be far cheaper as the union of parts of its rows, since each part can start from another table.

// splits returns the plans that do so.
func (g *joinGraph) splits() (alternatives []alternative) {
	for i, e := range g.Where {
		alternatives = append(alternatives, g.splitByArms(i, e))
	}
	if req := g.req; req.lazy && req.top != nil && len(req.order) > 0 {
		alternatives = append(alternatives, g.splitByLeftJoin(), g.splitByExists())
	}
	alternatives = slices.DeleteFunc(alternatives, func(a alternative) bool { return a == nil })
	if len(alternatives) > 0 && g.identity() == nil {
		return nil
	}
	return alternatives
}

// identity returns the terms that tell the join's rows apart, or nil if an item has none.
func (g *joinGraph) identity() (terms []expr.Term) {
	for i, item := range g.Items {
		scan, isScan := item.Rel.(*plan.Scan)
		switch {
		case isSoleRow(item), item.Left && g.try(step{item: i, inside: item.On}, request{}, 1).single:
		case isScan:
			terms = append(terms, identityTerms(scan)...)
		default:
			return nil
		}
	}
	return terms
}

// part is some of a join's rows, and the columns that have one value in all of those.
type part struct {
	*plan.Join
	fixed map[expr.ID]*expr.Expr
}

// where returns the part of the join that passes other conditions than its own. A left join whose row of NULLs those reject
// is an inner one there.
func (g *joinGraph) where(conditions []*expr.Expr) part {
	p := part{&plan.Join{Items: slices.Clone(g.Items), Where: conditions}, map[expr.ID]*expr.Expr{}}
	for i, item := range slices.Backward(g.Items) {
		optional := g.Defines(item.Rel).Union(expr.Set{item.Present})
		read := slices.Concat(p.Where, slices.Concat(mapped(g.Items, func(other plan.Item) []*expr.Expr { return other.On })...))
		if item.Left && !g.Refs(read...).Has(item.Present) && slices.ContainsFunc(p.Where, func(e *expr.Expr) bool { return g.RejectsNulls(e, optional) }) {
			p.makeInner(i)
		}
	}
	return p
}

func (p *part) makeInner(i int) {
	item := p.Items[i]
	p.Items[i], p.Where = plan.Item{Rel: item.Rel, Ordinal: item.Ordinal}, slices.Concat(p.Where, item.On)
	p.fixed[item.Present] = one
}

func (g *joinGraph) unite(parts []part, own expr.Set, req request) stream {
	return g.merge(mapped(parts, func(p part) plan.Rel { return p.Join }), func(i int, column *expr.Expr) *expr.Expr {
		if v := parts[i].fixed[column.ID]; v != nil {
			return v
		}
		return column
	}, own, g.identity(), req)
}

// splitByArms takes apart the arms of an OR that are about different items.
func (g *joinGraph) splitByArms(at int, e *expr.Expr) alternative {
	arms := e.Split(expr.Or)
	if len(arms) == 1 || len(arms) > mostArms || len(g.itemsOf(e)) < 2 || g.mayRaise(e) {
		return nil
	}
	for _, arm := range arms {
		if !slices.ContainsFunc(arm.Conjuncts(), func(e *expr.Expr) bool {
			items := g.itemsOf(e)
			return len(items) == 1 && (g.Items[items[0]].Left || g.finds(e, g.Defines(g.Items[items[0]].Rel)))
		}) {
			return nil
		}
	}
	return func() stream {
		return g.unite(mapped(arms, func(arm *expr.Expr) part {
			return g.where(slices.Concat(g.Where[:at], arm.Conjuncts(), g.Where[at+1:]))
		}), g.all, g.req)
	}
}

// splitByLeftJoin takes the rows with a match apart from those without, if the wanted order starts with the optional side.
// The first may start from that side, and the order of the others does not read it.
func (g *joinGraph) splitByLeftJoin() alternative {
	read := g.itemsOf(g.req.order[0].Expr)
	if len(read) != 1 || !g.Items[read[0]].Left || slices.ContainsFunc(plan.Exprs(g.req.order), g.HasSubquery) {
		return nil
	}
	at := int(read[0])
	left, others := g.Items[at], slices.Delete(slices.Clone(g.Items), at, at+1)
	if g.itemsOf(g.Where...).Has(read[0]) || slices.ContainsFunc(others, func(item plan.Item) bool { return g.itemsOf(item.On...).Has(read[0]) }) {
		return nil
	}
	return func() stream {
		matched := g.where(g.Where)
		matched.makeInner(at)
		exists := g.exists(&plan.Join{Items: []plan.Item{{Rel: left.Rel}}, Where: left.On})
		unmatched := part{&plan.Join{Items: others, Where: append(slices.Clip(g.Where), expr.New(expr.Not, exists))}, map[expr.ID]*expr.Expr{left.Present: null}}
		for _, id := range g.Defines(left.Rel) {
			unmatched.fixed[id] = null
		}
		return g.unite([]part{matched, unmatched}, g.all, g.req)
	}
}

// splitByExists does the same if the wanted order starts with an EXISTS.
func (g *joinGraph) splitByExists() alternative {
	req := g.req
	var exists *expr.Expr
	if !req.order[0].Expr.Any(func(e *expr.Expr) bool { exists = e; return g.existsIn(e) != nil }) || !g.Refs(exists).Meets(g.all) ||
		g.Subqueries[exists.ID].Guard != nil {
		return nil
	}
	return func() stream {
		found := expr.Ref(g.NewID(), exists.Name, exists.Traits)
		req.order = mapped(req.order, func(t expr.Term) expr.Term {
			return expr.Term{Expr: substitute(t.Expr, []expr.ID{exists.ID}, []*expr.Expr{found}), Term: t.Term}
		})
		req.need = req.need.Union(expr.Set{found.ID})
		with, without := g.where(append(slices.Clip(g.Where), exists)), g.where(append(slices.Clip(g.Where), expr.New(expr.Not, exists)))
		with.fixed[found.ID], without.fixed[found.ID] = one, zero
		s := g.unite([]part{with, without}, g.all.Union(expr.Set{found.ID}), req)
		req.filter = append(slices.Clip(g.Where), exists) // for the arguments that those read
		return g.arrange(s, g.Join, req)
	}
}
