package physical

import (
	"cmp"
	"slices"

	"github.com/freshet-db/freshet/internal/expr"
	"github.com/freshet-db/freshet/pipeline/plan"
)

// candidate is a join in the order that starts from one driver.
type candidate struct {
	*plan.Join
	driver     estimate
	rows       float64 // that it joins, if read to the end
	setup      float64 // rows read to index tables that it needs
	stopsEarly bool    // it gives the wanted order, so it can stop early
	// list is the condition whose values it starts from, if it is one that lists them.
	list *expr.Expr
}

// orderJoin chooses the relation to start from, and with it the order of the rest.
func (b *builder) orderJoin(j *plan.Join, req request) *plan.Join {
	if len(j.Items) == 0 {
		return j
	}
	if b.comparesWithSubquery(j, req) {
		return b.greedyOrder(j.Items, j.Where, plan.Item{Rel: &plan.Join{}})
	}
	var candidates []candidate
	for i, item := range j.Items {
		if !item.Left {
			candidates = append(candidates, candidate{Join: b.greedyOrder(slices.Delete(slices.Clone(j.Items), i, i+1), j.Where, item)})
		}
	}
	plain := len(candidates)
	for i, condition := range j.Where {
		if driver, keys := b.semiJoin(condition, j); driver != nil {
			where := slices.Concat(j.Where[:i], keys, j.Where[i+1:])
			c := candidate{Join: b.greedyOrder(j.Items, where, plan.Item{Rel: driver})}
			if !b.HasSubquery(condition) {
				c.list = condition
			}
			candidates = append(candidates, c)
		}
	}
	if len(candidates) == 1 {
		return candidates[0].Join
	}
	// Start where the arguments point, if they point at one row or come from an outer query.
	outer := expr.SetOf(req.args...).Minus(b.paramIDs())
	for _, selects := range []func(plan.Item) bool{
		func(item plan.Item) bool { return b.foundByKey(item, j.Where, b.Defines(j)) },
		func(item plan.Item) bool { return b.hasJoinKey(item, j.Where, outer) },
	} {
		if at := slices.IndexFunc(candidates[:plain], func(c candidate) bool { return selects(c.Items[0]) }); at >= 0 {
			return candidates[at].Join
		}
	}
	return candidates[b.cheapest(candidates, req)].Join
}

func (b *builder) cheapest(candidates []candidate, req request) int {
	wanted, byParam := 1.0, 0
	if req.lazy {
		wanted = max(b.top(req.top), 1)
	}
	sizes := map[plan.Rel]float64{}
	for i := range candidates {
		c := &candidates[i]
		// A list is tested on each row read, unless it is constant and an index in memory has only the rows that pass.
		c.driver = b.estimate(c.Items[0].Rel, slices.DeleteFunc(slices.Clone(c.Where), func(e *expr.Expr) bool {
			return slices.ContainsFunc(candidates, func(other candidate) bool { return other.list == e }) &&
				(!b.buildsIndexes(c.Items[0].Rel) || b.Refs(e).Meets(b.paramIDs()))
		}), wanted)
		if c.list != nil {
			c.driver = b.estimateList(c, wanted)
		}
		sizes[c.Items[0].Rel] = c.driver.size
		_, ordered := b.splitOrder(c.Items, req.order)
		_, isScan := c.Items[0].Rel.(*plan.Scan)
		c.stopsEarly = req.lazy && ordered && isScan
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
		if c.stopsEarly {
			cost *= min(1, wanted/max(result, 1e-3))
		}
		// If the arguments do not select the driver's rows, each view of the shape holds them all.
		if byParam > 0 && !c.driver.byParam {
			cost *= 4
		}
		return cost + c.setup
	})
	// Other arguments may then be better served by another plan, as a rare tag is beside a common one.
	b.sensitive = b.sensitive || byParam > 1 || slices.ContainsFunc(candidates, func(c candidate) bool { return c.stopsEarly }) &&
		slices.ContainsFunc(candidates, func(c candidate) bool { return c.driver.byParam && !c.stopsEarly })
	return slices.Index(costs, slices.Min(costs))
}

// buildsIndexes reports whether the tables of a relation do, going by the first.
func (b *builder) buildsIndexes(rel plan.Rel) bool {
	scan := plan.FirstScan(rel)
	return scan != nil && b.table(scan).Abilities().BuildsIndexes
}

// estimateList sizes a list as one of all the column's values, going by the share of the rows that it lets pass.
func (b *builder) estimateList(c *candidate, wanted float64) estimate {
	list := c.driver
	list.byParam = b.Refs(c.list).Meets(b.paramIDs())
	for _, item := range c.Items[1:] {
		if b.Refs(c.list).Meets(b.Defines(item.Rel)) {
			passing := b.estimate(item.Rel, []*expr.Expr{c.list}, wanted)
			list.size = list.rows * passing.size / max(passing.rows, 1)
		}
	}
	return list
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
		case b.hasJoinKey(item, c.Where, avail):
			c.rows = c.rows * max(1, next/size)
			size = max(size, next)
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
	usable := slices.DeleteFunc(slices.Clone(where), func(e *expr.Expr) bool {
		return !e.Reads(own) || b.HasSubquery(e) || b.Refs(e).Minus(own).Meets(unknown)
	})
	return best(accesses(scan, b.classify(usable, own), nil), false), true
}

func (b *builder) foundByKey(item plan.Item, where []*expr.Expr, unknown expr.Set) bool {
	a, _ := b.accessFrom(item, where, unknown)
	return a.unique
}

func (b *builder) hasJoinKey(item plan.Item, where []*expr.Expr, from expr.Set) bool {
	return slices.ContainsFunc(where, func(e *expr.Expr) bool { return b.isJoinKey(e, b.Defines(item.Rel), from) })
}

// greedyOrder orders items after a driver: first what a key finds, then what any equality does, then left
// joins, and last what would multiply the rows.
func (b *builder) greedyOrder(items []plan.Item, where []*expr.Expr, driver plan.Item) *plan.Join {
	type waiting struct {
		plan.Item
		where []*expr.Expr // the conditions that read it
		reads expr.Set     // what those and its ON clause read
		rank  int
	}
	j, refs := &plan.Join{Items: []plan.Item{driver}, Where: where}, mapped(where, func(e *expr.Expr) expr.Set { return b.Refs(e) })
	avail, unknown := b.Defines(driver.Rel), b.Defines(&plan.Join{Items: items})
	rest := mapped(items, func(item plan.Item) *waiting {
		w := &waiting{Item: item, reads: b.Refs(item.On...)}
		for i, e := range where {
			if refs[i].Meets(b.Defines(item.Rel)) {
				w.where = append(w.where, e)
				w.reads = w.reads.Union(refs[i])
			}
		}
		w.rank = b.rank(item, w.where, avail, unknown)
		return w
	})
	for len(rest) > 0 {
		next := slices.MinFunc(rest, func(a, b *waiting) int { return a.rank - b.rank })
		j.Items = append(j.Items, next.Item)
		rest = slices.DeleteFunc(rest, func(w *waiting) bool { return w == next })
		added := b.Defines(&plan.Join{Items: []plan.Item{next.Item}})
		avail = avail.Union(added)
		unknown = unknown.Minus(added)
		for _, w := range rest {
			if w.reads.Meets(added) {
				w.rank = b.rank(w.Item, w.where, avail, unknown)
			}
		}
	}
	return j
}

// rank is least for the item to join next.
func (b *builder) rank(item plan.Item, where []*expr.Expr, avail, unknown expr.Set) int {
	own := b.Defines(item.Rel)
	ready := func(exprs ...*expr.Expr) bool { return !b.Refs(exprs...).Minus(own).Meets(unknown) }
	switch {
	case item.Left && !ready(item.On...):
		return 5
	case item.Left:
		return 3
	case b.foundByKey(item, where, unknown):
		return 0
	case slices.ContainsFunc(where, func(e *expr.Expr) bool { return ready(e) && b.isJoinKey(e, own, avail) }):
		return 1
	case slices.ContainsFunc(where, func(e *expr.Expr) bool { return ready(e) && b.boundBySubquery(e, item, false) }):
		return 2
	}
	return 4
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
		joinKey := expr.New(c.op, c.other, columns[i])
		joinKey.By = c.whole.By
		keys = append(keys, joinKey)
	}
	return groups, keys
}

// asExists returns the join that a condition asks to have a row, or nil.
func (b *builder) asExists(condition *expr.Expr, all expr.Set) *plan.Join {
	if sub := b.Subqueries[condition.ID]; condition.Op == expr.Column && sub != nil && sub.Output == nil {
		if j, ok := sub.Rel.(*plan.Join); ok {
			return b.flatten(j, request{})
		}
	}
	condition = asList(condition, all)
	if condition.Op != expr.In || condition.Args[0].Op != expr.Column || b.Refs(condition.Args[1:]...).Meets(all) || b.HasSubquery(condition) {
		return nil
	}
	list := &plan.Values{Rows: mapped(condition.Args[1:], func(e *expr.Expr) []*expr.Expr { return []*expr.Expr{e} }), Columns: []expr.ID{b.NewID()}}
	equality := expr.New(expr.Eq, expr.Ref(list.Columns[0], "item", expr.Traits{}), condition.Args[0])
	equality.By = condition.By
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
