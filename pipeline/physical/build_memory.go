package physical

import (
	"slices"

	"github.com/freshet-db/freshet/internal/expr"
	"github.com/freshet-db/freshet/pipeline/plan"
	"github.com/freshet-db/freshet/storage/table"
)

// builtSource reads through the index that suits the request exactly, which the table builds on demand.
func (b *builder) builtSource(scan *plan.Scan, req request, c conditions, order []expr.Term) stream {
	list := b.accesses(scan, c, order)
	if list[0].unique {
		return b.lookup(scan, req, c, list[0].seek)
	}
	declared := best(list, true)
	if canFail(rowTerms(c.equal)) {
		return b.ownIndex(scan, req, c, c.constant, declared.rest)
	}
	ordered := !canFail(order)
	// A declared index's later terms break ties as SQLite does, but one that can fail would cost the whole order.
	if !ordered || declared.sorts && (len(order) == 0 || !canFail(declared.rest)) {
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
	c.constant = constant
	c.residual = asWritten(req.filter, c.residual, fallible)
	terms, _ := keyTerms(scan, c, order)

	sorts := byRange && !free && len(req.order) == 0
	if sorts {
		req.need = req.need.Union(b.Refs(plan.Exprs(wanted)...))
	}
	source := &Source{Scan: scan, Path: declared.path(scan, b.used(scan, req, terms), terms), Selection: c.selection(c.equal, terms), Filter: constant}
	source.Path.Equal, source.Path.Filter = source.Selection.Bucket, constant
	lazy := len(req.args) > 0 || req.lazy && ordered
	if lazy {
		source.Path.Via = table.Built
		source.Path.Keep = len(declared.seek) > 0 || declared.served > 0 || declared.ranged
	} else {
		source.Path.Via, source.Selection.Bounds = table.Unordered, nil
	}
	source.Estimate = b.estimateBuilt(source, c, req.filter)
	s := b.addSource(source, req, stream{lazy: lazy, ordered: ordered && !byRange})
	if sorts {
		return b.arrange(s, scan, request{args: req.args, order: wanted})
	}
	return s
}

// lookup finds one row by its primary key.
func (b *builder) lookup(scan *plan.Scan, req request, c conditions, seek []comparison) stream {
	c.constant = nil
	c.residual = slices.DeleteFunc(slices.Clone(req.filter), func(e *expr.Expr) bool {
		return slices.Contains(c.possible, e) || slices.ContainsFunc(seek, func(s comparison) bool { return s.whole == e })
	})
	selection := c.selection(seek, nil)
	for i := range seek {
		selection.Bucket[i].Identity, selection.Wanted[i].Identity = true, true
	}
	selection.Order, selection.where, selection.unrouted = selection.Bucket, req.filter, false
	path := table.Path{Via: table.PrimaryKey, First: scan.Columns[0].ID, Columns: b.used(scan, req, selection.Bucket)}
	source := &Source{Scan: scan, Path: path, Selection: selection}
	source.Estimate = Estimate{Rows: min(b.size(scan)*b.fraction(scan, req.filter), 1)}.starting(onePartition.plus(Work{Read: 1}))
	return b.addSource(source, req, stream{lazy: true, ordered: true, single: true})
}

// estimateBuilt estimates a source on a table that builds indexes.
func (b *builder) estimateBuilt(source *Source, c conditions, filter []*expr.Expr) Estimate {
	const sharersOfDeclared = 4
	scan, size := source.Scan, b.size(source.Scan)
	e := Estimate{Rows: size * b.fraction(scan, filter)}.starting(onePartition)
	if source.Path.Via == table.Unordered {
		return e.plus(Work{Cost: passCost * size, Read: size})
	}
	along := access{seek: c.equal, rest: source.Path.Order}.conditions(conditions{own: c.own, residual: c.residual})
	passed := size * b.reach(scan, slices.Concat(c.constant, along), source.Path.Order)
	e = e.plus(Work{Cost: passCost * passed, Read: passed})
	// An index is built when it is first read, and costs every write from then on. One that is declared may serve others too.
	building := passCost*size + buildCost*size*b.fraction(scan, c.constant)
	if source.Path.Keep {
		building /= sharersOfDeclared
	}
	return e.sharing(Work{Cost: b.amongViews(building)})
}
