package physical

import (
	"cmp"
	"slices"

	"github.com/freshet-db/freshet/internal/expr"
	"github.com/freshet-db/freshet/pipeline/plan"
)

// declaredSource reads through an index of the schema or, where none serves the arguments, indexes the table itself.
func (b *builder) declaredSource(scan *plan.Scan, req request, c conditions, order []expr.Term) stream {
	list := contenders(b.accesses(scan, c, order), c, req.lazy)
	var alternatives []alternative
	for _, a := range list {
		alternatives = append(alternatives, func() stream { return b.along(scan, req, c, a) })
		if !req.lazy || a.sorts {
			continue
		}
		if whole := c.varying(slices.Concat(a.rest[:a.served], order[a.served:], a.rest)); sortsInSQL(whole[a.served:], req.filter, c.own) {
			alternatives = append(alternatives, func() stream { return b.sortedBySQLite(scan, req, c, a, whole) })
		}
	}
	a := list[0]
	unserved, wanted := unserved(a, c, req, order)
	// Reading a table once may also beat seeking in it for each of very many outer rows.
	if unserved || b.opens >= manyRows && len(c.equal) > 0 && !b.guessing {
		shared := [][]*expr.Expr{c.constant}
		ofView, ofOuter := partition(req.filter, func(e *expr.Expr) bool { return plan.Mentions(e).Within(c.own.Union(b.paramIDs())) })
		if len(ofOuter) > 0 && len(ofView) > len(c.constant)+len(c.possible) {
			shared = append(shared, ofView)
		}
		indexes := mapped(shared, func(conditions []*expr.Expr) alternative {
			return func() stream { return b.ownIndex(scan, req, c, conditions, a.rest) }
		})
		if len(ofOuter) > 0 && !a.seeksBy {
			alternatives = append(indexes, alternatives...)
		} else {
			alternatives = append(alternatives, indexes...)
		}
	}
	s := b.cheapest(req, alternatives...)
	if !a.unique && (unserved && !a.seeksBy || req.lazy && !a.sorts) {
		b.advice[s.node] = advise(scan, c, wanted)
	}
	return s
}

// unserved reports whether arguments select rows in a way that an access does not, and returns the order that an index
// for them should have after its equalities.
func unserved(a access, c conditions, req request, order []expr.Term) (bool, []expr.Term) {
	ranged, hasRange := c.ranged()
	stopsEarly := req.lazy && a.sorts && (len(order) > 0 || !req.anyOrder) // then a range is not needed
	switch {
	case a.unique:
	case slices.ContainsFunc(c.equal, func(e comparison) bool { return !slices.Contains(a.seek, e) }),
		!a.seeksBy && req.lazy && !a.sorts && c.bounds(order):
		return true, order
	case !a.seeksBy && hasRange && !c.bounds(a.rest) && !stopsEarly:
		return true, []expr.Term{ranged}
	}
	return false, order
}

// along reads through one access.
func (b *builder) along(scan *plan.Scan, req request, c conditions, a access) stream {
	// The bucket starts with what the index seeks. The source routes by the other equalities too.
	equal := slices.Clone(a.seek)
	for _, compared := range c.equal {
		if !slices.Contains(equal, compared) {
			equal = append(equal, compared)
		}
	}
	terms, sought := keyTerms(scan, c, a.rest)
	if a.unique {
		sought = 0
	}
	path := a.path(scan, b.used(scan, req, terms), terms)
	path.Sought = sought
	estimate := b.estimateAccess(scan, req.filter, c, a, path.Columns)
	// What can fail is tested last, so that a row that no view has cannot raise an error. But it may
	// be what guards the bucket.
	guards := canFail(rowTerms(equal))
	fallible, constant := partition(c.constant, func(e *expr.Expr) bool { return b.mayRaise(e) && !guards })
	c.constant = constant
	c.residual = asWritten(req.filter, c.residual, fallible)
	selection := c.selection(equal, terms[:sought])
	selection.Order = terms
	selection.Bounds = boundsForReading(slices.Concat(constant, c.residual), terms[:sought], c.own)
	source := &Source{Rows: Rows{Estimate: estimate}, Scan: scan, Path: path, Selection: selection, Filter: constant}
	return b.addSource(source, req, stream{lazy: len(req.args) > 0 || req.lazy && a.sorts, ordered: a.sorts, single: a.unique})
}

// sortsInSQL reports whether SQLite can sort by some terms. If they can fail, it must test all that may guard them.
func sortsInSQL(terms []expr.Term, filter []*expr.Expr, own expr.Set) bool {
	return !slices.ContainsFunc(terms, func(t expr.Term) bool { return !t.InSQL(own) }) && (!canFail(terms) || allInSQL(filter, own))
}

func allInSQL(conditions []*expr.Expr, own expr.Set) bool {
	return !slices.ContainsFunc(conditions, func(e *expr.Expr) bool { return !e.InSQL(own) })
}

// sortedBySQLite reads through an access that gives only the first terms of a whole order, or none. Each read scans a
// whole run of ties, so it takes more rows than are needed for now.
func (b *builder) sortedBySQLite(scan *plan.Scan, req request, c conditions, a access, order []expr.Term) stream {
	const scannedPerSpare, fewSpares = 64, 4
	sorted := a
	sorted.rest, sorted.sorts = order, true
	s := b.along(scan, req, c, sorted)
	source := s.node.(*Source)
	if source.Path.Sought <= a.served { // with the equalities that it does not seek by, those terms tell rows apart
		return s
	}

	e := b.estimateAccess(scan, req.filter, c, a, source.Path.Columns)
	runs := min(b.distinct(scan, a.rest[:a.served]).likely, max(e.Rows, 1))
	scanned := e.Read / runs
	spares := 0
	if scanned > 2*fewSpares*fewSpares {
		spares = roundUp(max(scanned/scannedPerSpare, fewSpares))
	}
	source.Path.Sorted = source.Path.Sought - a.served
	source.Path.Chunk = roundUp(2*b.wanted(req)) + spares

	scanning := e.minus(e.start).plus(Work{Cost: (sortCost - decodeCost) * e.Rows})
	giving := remembering(len(source.Path.Columns)).plus(Work{Cost: decodeCost})
	ahead := min(float64(spares), e.Rows)
	first := e.start.plus(scanning.times(1 / runs)).plus(giving.times(ahead))
	source.Estimate = Estimate{Rows: e.Rows, Guessed: b.guessing}.starting(first).plus(scanning.times(1 - 1/runs)).plus(giving.times(e.Rows - ahead))
	if spares > 0 {
		s.node = b.add(&ReadAhead{Input: source, Count: spares}, req.args, s.layout())
	}
	const safer = 0.8 // than an Index, since it holds no more if far more rows pass than were estimated
	s.penalty = safer * cmp.Or(s.penalty, 1)
	return s
}

// roundUp returns a power of four, so that plans for much the same sizes are the same.
func roundUp(n float64) int { return 1 << (2 * min(magnitude(n)+1, 15)) }

// estimateAccess estimates the reading of some columns along an access.
func (b *builder) estimateAccess(scan *plan.Scan, filter []*expr.Expr, c conditions, a access, columns []int) Estimate {
	size := b.size(scan)
	rows := size * b.fraction(scan, filter)
	passed := max(size*b.reach(scan, a.conditions(c), a.rest), rows)
	if a.unique {
		rows, passed = min(rows, 1), 1
	}
	each := scanCost
	if !a.has(scan, columns) {
		each += fetchCost
	}
	return Estimate{Rows: rows}.starting(onePartition.plus(Work{Cost: seekCost})).plus(Work{Cost: each*passed + decodeCost*rows, Read: passed})
}
