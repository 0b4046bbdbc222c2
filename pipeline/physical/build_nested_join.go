package physical

import (
	"slices"

	"github.com/freshet-db/freshet/internal/expr"
	"github.com/freshet-db/freshet/pipeline/plan"
)

// A join need not be one chain. After its first steps, all the rest can be one inner side, which is planned
// afresh and may have a LIMIT of its own. Rows that the arguments alone find always go first in this way, so a
// membership check is made once, and if it fails nothing else is read.

// withSoleRow gives a join a first item of one row, if subqueries that read none of its items are best computed on that.
func (b *builder) withSoleRow(j *plan.Join, req request) *plan.Join {
	all := b.Defines(j)
	if !slices.ContainsFunc(j.Where, func(e *expr.Expr) bool {
		return b.HasSubquery(e) && !b.Refs(e).Meets(all) || b.seeksBySubquery(e, j, req)
	}) || slices.ContainsFunc(j.Items, isSoleRow) {
		return j
	}
	return &plan.Join{Items: append([]plan.Item{{Rel: &plan.Join{}}}, j.Items...), Where: j.Where, Implied: j.Implied}
}

func isSoleRow(item plan.Item) bool {
	j, ok := item.Rel.(*plan.Join)
	return ok && !item.Left && len(j.Items) == 0
}

// seeksBySubquery reports whether e compares an item with a subquery that reads none of the join, and the item is best
// sought by its value. Each new value reads the rows again, so for a range there must be no more than a page.
func (b *builder) seeksBySubquery(e *expr.Expr, j *plan.Join, req request) bool {
	if !b.HasSubquery(e) {
		return false
	}
	return slices.ContainsFunc(j.Items, func(item plan.Item) bool {
		own := b.Defines(item.Rel)
		compared, ok := b.boundBySubquery(e, own)
		if !ok || item.Left || b.Refs(compared.other).Meets(b.Defines(j)) {
			return false
		}
		if sub := b.Timed(compared.other); sub != nil && sub.Steady {
			return true
		}
		return compared.isEquality() || req.top != nil && len(req.order) > 0 && sameTerm(req.order[0], compared.term())
	})
}

// singleRows returns the steps that lead to one row at most.
func (g *joinGraph) singleRows() (p path) {
	for grown := true; grown; {
		grown = false
		for part := range g.parts() {
			if !g.canFollow(p.done, part) {
				continue
			}
			if next := g.follow(p.done, part); next.item < 0 || g.findsOneRow(next) {
				p, grown = p.then(next, search{joinGraph: g}.estimateStep(p, next)), true
			}
		}
	}
	return p
}

func (g *joinGraph) findsOneRow(s step) bool {
	scan, ok := g.Items[s.item].Rel.(*plan.Scan)
	if !ok || len(s.inside) == 0 {
		return isSoleRow(g.Items[s.item])
	}
	own := g.Defines(scan)
	usable := slices.DeleteFunc(slices.Clone(s.inside), func(e *expr.Expr) bool {
		_, bound := g.boundBySubquery(e, own)
		return g.HasSubquery(e) && !bound
	})
	return best(g.accesses(scan, g.classify(usable, own), nil), false).unique
}

// canNest reports whether what is not done can be one inner side. A left join can only if it is all there is.
func (g *joinGraph) canNest(done expr.Set) bool {
	rest := g.rest(done)
	return slices.ContainsFunc(rest.Items, func(item plan.Item) bool { return !item.Left }) || len(rest.Items) == 1 && len(rest.Where) == 0
}

// beforeOrder returns the steps of a path that come before any that the wanted order reads, if each of their rows
// needs only the first of its pairs.
func (g *joinGraph) beforeOrder(p path) []step {
	if !g.req.lazy || g.req.top == nil {
		return nil
	}
	read := g.itemsOf(plan.Exprs(g.req.order)...)
	at := slices.IndexFunc(p.steps, func(s step) bool { return read.Has(expr.ID(s.item)) })
	if at <= 0 || !g.canNest(p.steps[at-1].done) {
		return nil
	}
	return p.steps[:at]
}

// nestRest builds some steps, and joins the rest to them as one inner side.
func (g *joinGraph) nestRest(steps []step) stream {
	req, rest := g.req, g.rest(steps[len(steps)-1].done)
	item := plan.Item{Rel: rest, Ordinal: rest.Items[len(rest.Items)-1].Ordinal}
	if only := rest.Items[0]; len(rest.Items) == 1 && only.Left {
		item = only
		rest = &plan.Join{Items: []plan.Item{{Rel: only.Rel}}, Where: only.On}
	}
	var passed binding
	own := g.Defines(rest)
	item.Rel = &plan.Join{Items: rest.Items, Implied: rest.Implied, Where: mapped(rest.Where, func(e *expr.Expr) *expr.Expr {
		if item.Left || g.seeksBySubquery(e, rest, req) {
			return g.hoist(&passed, e, own)
		}
		return e
	})}
	need := req.need.Union(g.Free(item.Rel)).Union(g.Refs(passed.values...))
	outer := g.build(steps, request{}, make([][]expr.Term, len(steps)), need)

	inner := request{need: req.need, anyOrder: req.anyOrder}
	sortable := !item.Left || !g.Refs(plan.Exprs(req.order)...).Has(item.Present)
	limited := sortable && req.lazy && req.top != nil && !g.HasSubquery(req.top)
	switch {
	case limited:
		item.Rel = &plan.Limit{Input: &plan.Order{Input: item.Rel, Terms: req.order}, Count: req.top}
		inner.need = inner.need.Union(g.Refs(plan.Exprs(req.order)...))
	case sortable && outer.single:
		inner.order = req.order
	}
	s := g.joinItem(outer, req.args, item, inner, passed, endOf(g.itemsIn(steps)))
	s.ordered = sortable && outer.single || len(req.order) == 0
	s.limited = limited
	// A left join gives a row even if the limit is 0.
	s.topOnly = limited && outer.single && !item.Left
	return s
}
