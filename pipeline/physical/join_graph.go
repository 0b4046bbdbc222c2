package physical

import (
	"slices"

	"github.com/freshet-db/freshet/internal/expr"
	"github.com/freshet-db/freshet/internal/value"
	"github.com/freshet-db/freshet/pipeline/plan"
)

// joinGraph is a join's items and what connects them. Its parts are numbered: first the items, then the tests.
type joinGraph struct {
	*builder
	*plan.Join
	req  request
	all  expr.Set // the columns of all items
	need expr.Set // those that anything reads

	itemOf  map[expr.ID]expr.ID
	plain   []edge      // conditions without subqueries
	tests   []edge      // those with, each of which is a step of its own
	classes []class     // in place of the equalities between columns
	ofItem  []itemEdges // by item
}

// edge is a condition, and the items that it reads.
type edge struct {
	*expr.Expr
	items expr.Set
}

// class is columns that are all equal, so that any of them can be found from any other.
type class struct {
	columns []*expr.Expr
	by      *value.Collation
}

type itemEdges struct {
	plain   []edge
	classes []class
	implied []*expr.Expr
	after   expr.Set // the other items that its ON clause reads
}

// step joins an item to the rows so far, or only tests those, and then perhaps sorts them.
type step struct {
	item   int          // -1 if there is none
	inside []*expr.Expr // tested on the item's rows
	after  []*expr.Expr // tested on the pairs
	sorts  bool
	whole  bool     // it is an EquiJoin
	done   expr.Set // the parts up to here
}

func (b *builder) newJoinGraph(j *plan.Join, req request) *joinGraph {
	g := &joinGraph{builder: b, Join: j, req: req, all: b.Defines(j), itemOf: map[expr.ID]expr.ID{}, ofItem: make([]itemEdges, len(j.Items))}
	read := slices.Clone(j.Where)
	for i, item := range j.Items {
		for _, id := range b.Defines(item.Rel) {
			g.itemOf[id] = expr.ID(i)
		}
		if item.Left {
			g.itemOf[item.Present] = expr.ID(i)
		}
		if scan, ok := item.Rel.(*plan.Scan); ok {
			b.note(scan)
		}
		read = append(read, item.On...)
	}
	g.need = req.need.Union(b.Refs(read...))
	for _, e := range j.Where {
		switch {
		case b.HasSubquery(e):
			g.tests = append(g.tests, edge{e, g.itemsOf(e)})
		case g.equatesColumns(e):
			g.equate(e)
		default:
			g.plain = append(g.plain, edge{e, g.itemsOf(e)})
		}
	}
	g.index()
	return g
}

func (g *joinGraph) index() {
	for i, item := range g.Items {
		g.ofItem[i].after = g.itemsOf(item.On...).Minus(expr.Set{expr.ID(i)})
	}
	for _, e := range g.Implied {
		for _, i := range g.itemsOf(e) {
			g.ofItem[i].implied = append(g.ofItem[i].implied, e)
		}
	}
	for _, e := range g.plain {
		for _, i := range e.items {
			g.ofItem[i].plain = append(g.ofItem[i].plain, e)
			if e.Op == expr.Or && len(e.items) > 1 && g.ofItem[i].implied != nil {
				g.anticipated[e.Expr] = true
			}
		}
	}
	for _, c := range g.classes {
		for _, i := range g.itemsOf(c.columns...) {
			g.ofItem[i].classes = append(g.ofItem[i].classes, c)
		}
	}
}

func (g *joinGraph) itemsOf(exprs ...*expr.Expr) expr.Set {
	var items []expr.ID
	for _, id := range g.Refs(exprs...) {
		if i, ok := g.itemOf[id]; ok {
			items = append(items, i)
		}
	}
	return expr.SetOf(items...)
}

// equatesColumns reports whether e is an equality between two inner items' columns, of which an index on either can
// answer for the other.
func (g *joinGraph) equatesColumns(e *expr.Expr) bool {
	if e.Op != expr.Eq || e.Args[0].Op != expr.Column || e.Args[1].Op != expr.Column {
		return false
	}
	items := g.itemsOf(e)
	return len(items) == 2 && !g.Items[items[0]].Left && !g.Items[items[1]].Left &&
		min(e.Args[0].Affinity, value.NumericAffinity) == min(e.Args[1].Affinity, value.NumericAffinity)
}

// equate merges the classes of an equality's sides.
func (g *joinGraph) equate(e *expr.Expr) {
	merged := class{by: e.By}
	for _, side := range e.Args {
		has := func(c class) bool {
			return c.by == e.By && slices.ContainsFunc(c.columns, func(column *expr.Expr) bool { return column.ID == side.ID })
		}
		if at := slices.IndexFunc(g.classes, has); at >= 0 {
			merged.columns = append(merged.columns, g.classes[at].columns...)
			g.classes = slices.Delete(g.classes, at, at+1)
		} else if !has(merged) {
			merged.columns = append(merged.columns, side)
		}
	}
	g.classes = append(g.classes, merged)
}

// equalities returns those that tie the class's columns in some items to one that is at hand, or else to each other.
func (g *joinGraph) equalities(c class, done, items expr.Set) (list []*expr.Expr) {
	at := slices.IndexFunc(c.columns, func(column *expr.Expr) bool { return done.Has(g.itemOf[column.ID]) })
	for i, column := range c.columns {
		switch {
		case !items.Has(g.itemOf[column.ID]):
		case at < 0:
			at = i
		default:
			list = append(list, comparing(expr.Eq, column, c.columns[at], c.by))
		}
	}
	return list
}

func (g *joinGraph) parts() int { return len(g.Items) + len(g.tests) }

// canFollow reports whether a part has all that it needs once some are done.
func (g *joinGraph) canFollow(done expr.Set, part int) bool {
	switch {
	case done.Has(expr.ID(part)):
		return false
	case part >= len(g.Items):
		return len(done) > 0 && g.tests[part-len(g.Items)].items.Within(done)
	}
	return !g.Items[part].Left || len(done) > 0 && g.ofItem[part].after.Within(done)
}

// follow returns the step of a part.
func (g *joinGraph) follow(done expr.Set, part int) step {
	self := expr.Set{expr.ID(part)}
	next := done.Union(self)
	if part >= len(g.Items) {
		return step{item: -1, after: []*expr.Expr{g.tests[part-len(g.Items)].Expr}, done: next}
	}
	var ready []*expr.Expr
	for _, c := range g.ofItem[part].classes {
		ready = append(ready, g.equalities(c, done, self)...)
	}
	// What follows from an equality with a column at hand would find nothing to reject.
	tied := plan.Mentions(ready...)
	for _, e := range g.ofItem[part].implied {
		if !plan.Mentions(e).Minus(g.paramIDs()).Within(tied) {
			ready = append(ready, e)
		}
	}
	edges := g.ofItem[part].plain
	if len(done) == 0 {
		edges = g.plain // with those that read no item
	}
	for _, e := range edges {
		if e.items.Within(next) {
			ready = append(ready, e.Expr)
		}
	}
	item := g.Items[part]
	if item.Left {
		return step{item: part, inside: item.On, after: ready, done: next}
	}
	for i, e := range g.tests {
		if e.items.Has(expr.ID(part)) && e.items.Within(next) && g.findsRows(e, item, len(done) == 0) {
			ready, next = append(ready, e.Expr), next.Union(expr.Set{expr.ID(len(g.Items) + i)})
		}
	}
	inside, after := g.splitJoinKeys(ready, g.Defines(item.Rel))
	return step{item: part, inside: inside, after: after, done: next}
}

// findsRows reports whether a condition with a subquery may select an item's rows, and not only test them.
func (g *joinGraph) findsRows(e edge, item plan.Item, first bool) bool {
	own := g.Defines(item.Rel)
	_, isThreshold := g.asThreshold(e.Expr, own)
	if _, isDeadline := g.asDeadline(e.Expr, own); first && (isThreshold || isDeadline) {
		return true
	}
	if scan, ok := item.Rel.(*plan.Scan); ok && g.separable(scan, e.Expr, nil) != nil {
		return true
	}
	compared, ok := g.boundBySubquery(e.Expr, own)
	return ok && !first && (compared.isEquality() || g.Refs(compared.other).Meets(g.all))
}

// boundBySubquery returns the comparison of some columns with a subquery that reads none of them.
func (b *builder) boundBySubquery(e *expr.Expr, own expr.Set) (comparison, bool) {
	compared, ok := asComparison(e, own)
	return compared, ok && b.HasSubquery(compared.other) && !b.HasSubquery(compared.row) && !b.Refs(compared.other).Meets(own)
}

// splitJoinKeys picks the conditions that the inner side tests. With an equality to find its rows by, the other join
// conditions are tested on the pairs, so that outer rows with equal keys share a partition. A range stays inside
// if an index has it next.
func (g *joinGraph) splitJoinKeys(conditions []*expr.Expr, own expr.Set) (inside, after []*expr.Expr) {
	joins := func(e *expr.Expr) bool { return g.Refs(e).Minus(own).Meets(g.all) }
	isKey := func(e *expr.Expr) bool {
		compared, ok := asComparison(e, own)
		return ok && compared.isEquality() && !g.Refs(compared.other).Meets(own) && joins(e)
	}
	inside, after = partition(conditions, func(e *expr.Expr) bool { return !joins(e) || isKey(e) })
	if len(after) == 0 || !slices.ContainsFunc(inside, isKey) {
		return conditions, nil
	}
	scan := g.origin(own)
	if scan == nil || len(scan.Columns) != len(own) {
		return inside, after
	}
	c := g.classify(slices.DeleteFunc(slices.Clone(conditions), g.HasSubquery), own)
	sought := best(g.accesses(scan, c, nil), false).conditions(c)
	return partition(conditions, func(e *expr.Expr) bool { return slices.Contains(inside, e) || slices.Contains(sought, e) })
}

// connects reports whether a step's item depends on the rows so far.
func (g *joinGraph) connects(s step) bool {
	return g.Items[s.item].Left || len(g.itemsOf(slices.Concat(s.inside, s.after)...)) > 1
}

// rest returns the join of the parts that are not done.
func (g *joinGraph) rest(done expr.Set) *plan.Join { return g.subjoin(g.itemsBesides(done), done) }

func (g *joinGraph) itemsBesides(done expr.Set) (items expr.Set) {
	for i := range expr.ID(len(g.Items)) {
		if !done.Has(i) {
			items = append(items, i)
		}
	}
	return items
}

// subjoin returns the join of some items, under the conditions that can be tested once those follow some parts.
func (g *joinGraph) subjoin(items, done expr.Set) *plan.Join {
	j, known := &plan.Join{Items: mapped(items, func(i expr.ID) plan.Item { return g.Items[i] })}, done.Union(items)
	for _, i := range items {
		j.Implied = append(j.Implied, g.ofItem[i].implied...)
	}
	for _, c := range g.classes {
		j.Where = append(j.Where, g.equalities(c, done, items)...)
	}
	for _, e := range g.plain {
		if e.items.Within(known) && (len(done) == 0 || !e.items.Within(done)) {
			j.Where = append(j.Where, e.Expr)
		}
	}
	for i, e := range g.tests {
		if e.items.Within(known) && !done.Has(expr.ID(len(g.Items)+i)) {
			j.Where = append(j.Where, e.Expr)
		}
	}
	return j
}
