package pipeline

import (
	"slices"

	"github.com/freshet-db/freshet/internal/expr"
	"github.com/freshet-db/freshet/internal/value"
	"github.com/freshet-db/freshet/operators"
	"github.com/freshet-db/freshet/pipeline/plan"
	"github.com/freshet-db/freshet/storage/table"
)

var null = expr.Constant(value.Null)

func (b *builder) scan(scan *plan.Scan, req request) stream {
	nested, plain := partition(req.filter, b.HasSubquery)
	sub := req
	sub.filter, sub.need = simplify(scan, plain), req.need.Union(b.Refs(nested...))
	return b.filter(b.source(scan, sub), req.args, nested)
}

// simplify answers the NULL tests that a NOT NULL column settles, which would otherwise cost a scan.
func simplify(scan *plan.Scan, filter []*expr.Expr) (simpler []*expr.Expr) {
	for _, e := range filter {
		switch settled := (e.Op == expr.Is || e.Op == expr.IsNot) && expr.Equal(e.Args[1], null) && !nullable(scan, e.Args[0]); {
		case !settled:
			simpler = append(simpler, e)
		case e.Op == expr.Is:
			simpler = append(simpler, null)
		}
	}
	return simpler
}

// source wires a table under a filter without subqueries.
func (b *builder) source(rel plan.Rel, req request) stream {
	scan := rel.(*plan.Scan)
	c := b.classify(req.filter, b.Defines(scan))
	// Only an order made of the row alone can be an index's.
	order, indexable := c.varying(req.order), true
	if slices.ContainsFunc(order, func(t expr.Term) bool { return !plan.Mentions(t.Expr).Within(c.own) }) {
		order, indexable = nil, false
	}
	var s stream
	if b.table(scan).Abilities().BuildsIndexes {
		s = b.memorySource(scan, req, c, order)
	} else {
		s = b.fileSource(scan, req, c, order)
	}
	s.ordered = s.ordered && indexable
	return s
}

// ownIndex reads the rows that pass the constant conditions once, and selects among them with an Index.
func (b *builder) ownIndex(scan *plan.Scan, req request, c conditions, natural []expr.Term) stream {
	// A condition that can fail waits for a view to select the row, unless it may be what guards the key.
	ranged, hasRange := c.ranged()
	guards := canFail(rowTerms(c.equal)) || canFail(req.order) || hasRange && ranged.Expr.CanFail()
	constant, selecting := partition(req.filter, func(e *expr.Expr) bool { return slices.Contains(c.constant, e) && (guards || !e.CanFail()) })
	if req.filter = constant; len(req.order) > 0 || req.anyOrder {
		return b.index(scan, req, selecting, b.source)
	}
	req.order, req.need = natural, req.need.Union(b.Refs(plan.Exprs(natural)...))
	return b.arrange(b.index(scan, req, selecting, b.source), scan, request{args: req.args, order: natural})
}

func canFail(terms []expr.Term) bool {
	return slices.ContainsFunc(plan.Exprs(terms), (*expr.Expr).CanFail)
}

// memorySource reads through the index that suits the request exactly, which the store builds on demand.
func (b *builder) memorySource(scan *plan.Scan, req request, c conditions, order []expr.Term) stream {
	layout := scan.IDs()
	list := accesses(scan, c, order)
	if list[0].unique {
		return b.memoryLookup(scan, req, c, list[0].seek)
	}
	declared := best(list, true)
	if canFail(rowTerms(c.equal)) {
		return b.ownIndex(scan, req, c, declared.rest)
	}
	ordered := !canFail(order)
	if !ordered || declared.sorts {
		order = declared.rest
	}
	wanted := order
	free := req.anyOrder && len(req.order) == 0 || !ordered
	if ranged, ok := c.ranged(); ok && !ranged.Expr.CanFail() && !c.bounds(order) && (free || !req.lazy) {
		order = []expr.Term{ranged}
	}
	if canFail(order) {
		order = nil
	}
	byRange := len(order) == 0 || len(wanted) == 0 || !sameTerm(order[0], wanted[0])
	// What can fail is left out of the index, so that a row that no view has cannot raise an error.
	fallible, constant := partition(c.constant, (*expr.Expr).CanFail)
	c.constant, c.residual = constant, asWritten(req.filter, c.residual, fallible)
	terms, _ := keyTerms(scan, c, order)

	rows := expr.Compiler{Row: layout}
	spec := operators.SourceSpec{Selection: b.selection(c, c.equal, terms, layout, req.args), Filter: rows.Test(constant), Filtered: true}
	spec.Bucket, spec.Order = rows.Keyer(rowTerms(c.equal)), rows.Keyer(terms)
	spec.Used = b.used(scan, req, terms)
	how, lazy := "", len(req.args) > 0 || req.lazy && ordered
	path := newPath(scan, declared, terms, len(terms), spec.Used)
	path.Via, path.Equal, path.Filter, path.Wide = table.Unordered, rowTerms(c.equal), constant, true
	if lazy {
		how, path.Via, path.Keep = "via an index in memory ", table.Built, len(declared.seek) > 0 || declared.served > 0 || declared.ranged
	} else {
		spec.Bounds = nil
	}
	spec.Reader = b.reader(scan, path, layout)
	op := describe(operators.NewSource(b.graph, spec), "%s %s%s", scan.Table.Name, how, c.describe(c.equal, terms))
	b.sources = append(b.sources, wiredSource{op, scan, spec.Used})
	s := stream{op: op, layout: layout, lazy: lazy, ordered: ordered && !byRange}
	if byRange && !free && len(req.order) == 0 {
		return b.arrange(s, scan, request{args: req.args, order: wanted})
	}
	return s
}

// memoryLookup finds one row by its primary key.
func (b *builder) memoryLookup(scan *plan.Scan, req request, c conditions, seek []comparison) stream {
	layout := scan.IDs()
	c.constant, c.residual = nil, slices.DeleteFunc(slices.Clone(req.filter), func(e *expr.Expr) bool {
		return slices.Contains(c.possible, e) || slices.ContainsFunc(seek, func(s comparison) bool { return s.whole == e })
	})
	spec := operators.SourceSpec{Selection: b.selection(c, seek, nil, layout, req.args), Filtered: true}
	terms, wanted := rowTerms(seek), rowTerms(seek)
	for i := range terms {
		terms[i].Identity, wanted[i].Identity, wanted[i].Expr = true, true, seek[i].other
	}
	spec.Wanted = b.compiler(nil, req.args).Keyer(wanted)
	spec.Bucket = expr.Compiler{Row: layout}.Keyer(terms)
	spec.Order, spec.Used = spec.Bucket, b.used(scan, req, terms)
	spec.Reader = b.reader(scan, &table.Path{Via: table.PrimaryKey}, layout)
	op := describe(operators.NewSource(b.graph, spec), "%s via its primary key where %s", scan.Table.Name, expr.List(req.filter, " AND "))
	b.sources = append(b.sources, wiredSource{op, scan, spec.Used})
	return stream{op: op, layout: layout, lazy: true, ordered: true, single: true}
}

// used returns the table's columns that a source must have.
func (b *builder) used(scan *plan.Scan, req request, terms []expr.Term) []int {
	ids := req.need.Union(b.Refs(slices.Concat(req.filter, plan.Exprs(terms), plan.Exprs(scan.Locator))...))
	return mapped(ids.Intersect(b.Defines(scan)), func(id expr.ID) int { return int(id - scan.Columns[0].ID) })
}

func (b *builder) table(scan *plan.Scan) table.Table {
	return b.pipeline.tables.Table(b.session, scan.Table)
}

func (b *builder) reader(scan *plan.Scan, path *table.Path, layout []expr.ID) table.Reader {
	r := b.table(scan).Open(path, b.compiler(layout, nil))
	b.readers = append(b.readers, r)
	return r
}
