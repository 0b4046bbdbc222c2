package pipeline

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/freshet-db/freshet/internal/expr"
	"github.com/freshet-db/freshet/pipeline/plan"
)

// candidate is a join in the order that starts from one driver.
type candidate struct {
	*plan.Join
	driver estimate
	rows   float64 // that it joins, if read to the end
	setup  float64 // rows read to index tables that it needs
	walks  bool    // it gives the wanted order, so it can stop early
}

// orderJoin chooses the relation to start from, and with it the order of the rest.
func (b *builder) orderJoin(j *plan.Join, req request) *plan.Join {
	if len(j.Items) == 0 {
		return j
	}
	if b.comparesWithSubquery(j, req) {
		return b.follow(j.Items, j.Where, plan.Item{Rel: &plan.Join{}})
	}
	var candidates []candidate
	for i, item := range j.Items {
		if !item.Left {
			candidates = append(candidates, candidate{Join: b.follow(slices.Delete(slices.Clone(j.Items), i, i+1), j.Where, item)})
		}
	}
	plain := len(candidates)
	for i, condition := range j.Where {
		if driver, links := b.semiJoin(condition, j); driver != nil {
			where := slices.Concat(j.Where[:i], links, j.Where[i+1:])
			candidates = append(candidates, candidate{Join: b.follow(j.Items, where, plan.Item{Rel: driver})})
		}
	}
	if len(candidates) == 1 {
		return candidates[0].Join
	}
	// Start where the arguments point, if they point at one row or come from an outer query.
	outer := expr.SetOf(req.args...).Minus(b.paramIDs())
	for _, pins := range []func(plan.Item) bool{
		func(item plan.Item) bool { return b.foundByKey(item, j.Where, b.Defines(j)) },
		func(item plan.Item) bool { return b.linked(item, j.Where, outer) },
	} {
		if at := slices.IndexFunc(candidates[:plain], func(c candidate) bool { return pins(c.Items[0]) }); at >= 0 {
			return candidates[at].Join
		}
	}
	at := b.cheapest(candidates, req)
	b.choices += strconv.Itoa(at) + ","
	return candidates[at].Join
}

func (b *builder) cheapest(candidates []candidate, req request) int {
	wanted, byParam := 1.0, 0
	if req.lazy {
		wanted = max(b.top(req.top), 1)
	}
	sizes := map[plan.Rel]float64{}
	for i := range candidates {
		c := &candidates[i]
		c.driver = b.estimate(c.Items[0].Rel, c.Where, wanted)
		sizes[c.Items[0].Rel] = c.driver.size
		_, ordered := b.splitOrder(c.Items, req.order)
		_, isScan := c.Items[0].Rel.(*plan.Scan)
		c.walks = req.lazy && ordered && isScan
	}
	for i := range candidates {
		b.cost(&candidates[i], sizes)
		if candidates[i].driver.byParam {
			byParam++
		}
	}
	result := slices.MinFunc(candidates, func(a, b candidate) int { return cmp.Compare(a.rows, b.rows) }).rows
	costs := mapped(candidates, func(c candidate) float64 {
		cost := c.rows
		if c.walks {
			cost *= min(1, wanted/max(result, 1e-3))
		}
		// If the arguments do not select the driver's rows, each view of the shape holds them all.
		if byParam > 0 && !c.driver.byParam {
			cost *= 4
		}
		return cost + c.setup
	})
	// Other arguments may then be better served by another plan, as a rare tag is beside a common one.
	b.sensitive = b.sensitive || byParam > 1 || slices.ContainsFunc(candidates, func(c candidate) bool { return c.walks }) &&
		slices.ContainsFunc(candidates, func(c candidate) bool { return c.driver.byParam && !c.walks })
	return slices.Index(costs, slices.Min(costs))
}

// cost takes each step of a join to keep its size, unless that step goes from the smaller table to the larger.
func (b *builder) cost(c *candidate, sizes map[plan.Rel]float64) {
	c.rows = c.driver.rows
	all, avail, size := b.Defines(c.Join), b.Defines(c.Items[0].Rel), max(c.driver.size, 1)
	for _, item := range c.Items[1:] {
		if item.Left {
			continue
		}
		switch next := sizes[item.Rel]; {
		case b.foundByKey(item, c.Where, all.Minus(avail)):
		case b.linked(item, c.Where, avail):
			c.rows, size = c.rows*max(1, next/size), max(size, next)
			if a, isScan := b.accessFrom(item, c.Where, all.Minus(avail)); !isScan || len(a.seek) == 0 {
				c.setup += next
			}
		default:
			c.rows *= max(1, next)
		}
		avail = avail.Union(b.Defines(item.Rel))
	}
}

// accessFrom returns how a table would be read while the unknown columns are not at hand.
func (b *builder) accessFrom(item plan.Item, where []*expr.Expr, unknown expr.Set) (a access, isScan bool) {
	scan, isScan := item.Rel.(*plan.Scan)
	if !isScan {
		return a, false
	}
	own := b.Defines(scan)
	usable := slices.DeleteFunc(slices.Clone(where), func(e *expr.Expr) bool { return b.HasSubquery(e) || b.Refs(e).Minus(own).Meets(unknown) })
	return best(accesses(scan, b.classify(usable, own), nil), false), true
}

func (b *builder) foundByKey(item plan.Item, where []*expr.Expr, unknown expr.Set) bool {
	a, _ := b.accessFrom(item, where, unknown)
	return a.unique
}

func (b *builder) linked(item plan.Item, where []*expr.Expr, from expr.Set) bool {
	return slices.ContainsFunc(where, func(e *expr.Expr) bool { return b.links(e, b.Defines(item.Rel), from) })
}

// follow orders items after a driver: first what a key finds, then what any equality does, then left
// joins, and last what would multiply the rows.
func (b *builder) follow(items []plan.Item, where []*expr.Expr, driver plan.Item) *plan.Join {
	j, rest := &plan.Join{Items: []plan.Item{driver}, Where: where}, slices.Clone(items)
	for len(rest) > 0 {
		avail, unknown := b.Defines(&plan.Join{Items: j.Items}), b.Defines(&plan.Join{Items: rest})
		ranks := mapped(rest, func(item plan.Item) int {
			others := unknown.Minus(b.Defines(item.Rel))
			switch {
			case item.Left && b.Refs(item.On...).Meets(others):
				return 5
			case item.Left:
				return 3
			case b.foundByKey(item, where, unknown):
				return 0
			case slices.ContainsFunc(where, func(e *expr.Expr) bool {
				return !b.Refs(e).Meets(others) && b.links(e, b.Defines(item.Rel), avail)
			}):
				return 1
			case slices.ContainsFunc(where, func(e *expr.Expr) bool { return !b.Refs(e).Meets(others) && b.boundBySubquery(e, item, false) }):
				return 2
			}
			return 4
		})
		at := slices.Index(ranks, slices.Min(ranks))
		j.Items, rest = append(j.Items, rest[at]), slices.Delete(rest, at, at+1)
	}
	return j
}

// comparesWithSubquery reports whether a table's column is compared with a subquery that reads none of
// the join. Joined to a single row that has the subquery's value, the table is then sought by that
// value, and not tested whole each time it changes.
func (b *builder) comparesWithSubquery(j *plan.Join, req request) bool {
	all := b.Defines(j)
	return slices.ContainsFunc(j.Where, func(e *expr.Expr) bool {
		return slices.ContainsFunc(j.Items, func(item plan.Item) bool {
			return !item.Left && b.Refs(e).Intersect(all).Within(b.Defines(item.Rel)) && b.boundBySubquery(e, item, req.lazy)
		})
	}) && !slices.ContainsFunc(j.Items, func(item plan.Item) bool { return !item.Left && b.foundByKey(item, j.Where, all) })
}

func (b *builder) boundBySubquery(e *expr.Expr, item plan.Item, onlyEqual bool) bool {
	own := b.Defines(item.Rel)
	compared, ok := asComparison(e, own)
	return ok && b.HasSubquery(compared.other) && !b.Refs(compared.other).Meets(own) && (compared.isEquality() || !onlyEqual)
}

// semiJoin returns, for a condition that is an EXISTS or an IN list, the distinct values that it lets
// pass and the equalities that tie them to the join. The join can then start from those values.
func (b *builder) semiJoin(condition *expr.Expr, j *plan.Join) (driver plan.Rel, links []*expr.Expr) {
	all := b.Defines(j)
	inner := b.asExists(condition, all)
	if inner == nil {
		return nil, nil
	}
	own := b.Defines(inner)
	ties, local := partition(inner.Where, func(e *expr.Expr) bool { return b.Refs(e).Meets(all) })
	rows := &plan.Join{Items: inner.Items, Where: local}
	if len(ties) == 0 || b.Free(rows).Meets(all) {
		return nil, nil
	}
	var compared []comparison
	for _, tie := range ties {
		c, ok := asComparison(tie, own)
		if !ok || !c.isEquality() || b.Refs(c.other).Meets(own) {
			return nil, nil
		}
		compared = append(compared, c)
	}
	groups, columns := b.GroupBy(rows, rowTerms(compared))
	groups.Distinct, groups.Auxiliary = true, true
	for i, c := range compared {
		link := expr.New(c.op, c.other, columns[i])
		link.By = c.whole.By
		links = append(links, link)
	}
	return groups, links
}

// asExists returns the join that a condition asks to have a row, or nil.
func (b *builder) asExists(condition *expr.Expr, all expr.Set) *plan.Join {
	if sub := b.Subqueries[condition.ID]; condition.Op == expr.Column && sub != nil && sub.Output == nil {
		if j, ok := sub.Rel.(*plan.Join); ok {
			return b.flatten(j, request{})
		}
	}
	if condition.Op != expr.In || condition.Args[0].Op != expr.Column || b.Refs(condition.Args[1:]...).Meets(all) || b.HasSubquery(condition) {
		return nil
	}
	list := &plan.Values{Rows: mapped(condition.Args[1:], func(e *expr.Expr) []*expr.Expr { return []*expr.Expr{e} }), Columns: []expr.ID{b.NewID()}}
	tie := expr.New(expr.Eq, expr.Ref(list.Columns[0], "item", expr.Traits{}), condition.Args[0])
	tie.By = condition.By
	return &plan.Join{Items: []plan.Item{{Rel: list}}, Where: []*expr.Expr{tie}}
}
