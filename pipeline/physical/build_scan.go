package physical

import (
	"slices"

	"github.com/freshet-db/freshet/internal/expr"
	"github.com/freshet-db/freshet/pipeline/plan"
	"github.com/freshet-db/freshet/storage/table"
)

// scan plans a table: by one access, or by one for each arm of an OR, or up to a threshold.
func (b *builder) scan(scan *plan.Scan, req request) stream {
	b.note(scan)
	req.filter = simplify(scan, req.filter)
	alternatives := []alternative{func() stream {
		nested, plain := partition(req.filter, b.HasSubquery)
		sub := req
		sub.filter, sub.need = plain, req.need.Union(b.Refs(nested...))
		if len(nested) > 0 {
			sub.wanted, sub.top, sub.topOnly = b.wanted(req)/guessedOther, nil, false
		}
		return b.filter(b.source(scan, sub), req.args, nested)
	}}
	for i, e := range req.filter {
		if arms := b.separable(scan, e, req.order); arms != nil {
			alternatives = append(alternatives, func() stream { return b.byArms(scan, req, i, arms) })
		}
	}
	// Nothing is known of how many rows pass a threshold. Walking an order beats seeking them only if many do.
	if upTo := b.upToThreshold(scan, req); upTo != nil && (!req.lazy || b.soughtBySQLite(scan)) {
		return upTo()
	} else if upTo != nil {
		alternatives = append(alternatives, upTo)
	}
	return b.cheapest(req, alternatives...)
}

// simplify answers the NULL tests that a NOT NULL column settles, which would otherwise cost a scan.
func simplify(scan *plan.Scan, filter []*expr.Expr) (simpler []*expr.Expr) {
	for _, e := range filter {
		switch {
		case !isSettled(scan, e):
			simpler = append(simpler, e)
		case e.Op == expr.Is:
			simpler = append(simpler, null)
		}
	}
	return simpler
}

func isSettled(scan *plan.Scan, e *expr.Expr) bool {
	return (e.Op == expr.Is || e.Op == expr.IsNot) && expr.Equal(e.Args[1], null) && !nullable(scan, e.Args[0])
}

// source plans a table under a filter without subqueries.
func (b *builder) source(rel plan.Rel, req request) stream {
	scan := rel.(*plan.Scan)
	req.filter = b.withPrefixes(scan, req.filter)
	c := b.classify(req.filter, b.Defines(scan))
	// Only an order made of the row alone can be an index's.
	order, indexable := c.varying(req.order), true
	if slices.ContainsFunc(order, func(t expr.Term) bool { return !plan.Mentions(t.Expr).Within(c.own) }) {
		order, indexable = nil, false
		req.lazy = false
	}
	var s stream
	if b.table(scan).Abilities().BuildsIndexes {
		s = b.builtSource(scan, req, c, order)
	} else {
		s = b.declaredSource(scan, req, c, order)
	}
	s.ordered = s.ordered && indexable
	if req.lazy && s.meets(req) {
		s.wanted = b.pessimism() * b.wanted(req)
	}
	return s
}

// ownIndex reads once the rows that pass some of the conditions, and selects among them with an Index.
func (b *builder) ownIndex(scan *plan.Scan, req request, c conditions, shared []*expr.Expr, natural []expr.Term) stream {
	// An error below the Index reaches every partition, so a condition that can fail is tested above it.
	// That gains nothing if it has to guard the bucket's first term.
	guardsAll := len(c.equal) > 0 && c.equal[0].row.CanFail()
	below, selecting := partition(req.filter, func(e *expr.Expr) bool { return slices.Contains(shared, e) && (guardsAll || !b.mayRaise(e)) })
	req.filter = below
	if len(req.order) > 0 || req.anyOrder {
		return b.index(scan, req, selecting, b.source)
	}
	req.order = natural
	req.need = req.need.Union(b.Refs(plan.Exprs(natural)...))
	return b.arrange(b.index(scan, req, selecting, b.source), scan, request{args: req.args, order: natural})
}

// mayRaise is CanFail but for pattern matching, which fails only on a pattern of absurd length and whatever the row.
func (b *builder) mayRaise(e *expr.Expr) bool {
	if b.isMatch(e) && len(e.Args) == 2 || e.Op == expr.And || e.Op == expr.Or || e.Op == expr.Not {
		return slices.ContainsFunc(e.Args, b.mayRaise)
	}
	return e.CanFail()
}

func canFail(terms []expr.Term) bool {
	return slices.ContainsFunc(plan.Exprs(terms), (*expr.Expr).CanFail)
}

// addSource completes a source by what its table's changes bring, and makes it the node of s.
func (b *builder) addSource(source *Source, req request, s stream) stream {
	scan := source.Scan
	can := b.table(scan).Abilities()
	source.Path.Wide = can.OldRows || can.BuildsIndexes // such rows are passed on as they come
	if !can.OldRows {
		source.Recall = &Recall{Locator: Locator(scan), Whole: !s.lazy}
		source.Recall.OldRows = can.OldRowsOnRequest && b.prefersOldRows(source, req, s)
		if identity := identityTerms(scan); !sameTerm(identity[0], scan.Locator[0]) {
			source.Recall.Identity = identity
		}
		if source.Recall.OldRows {
			source.Estimate = source.Estimate.sharing(b.copying(scan))
		} else {
			source.Estimate = source.Estimate.plus(remembering(len(source.Path.Columns)).times(source.Estimate.Rows))
		}
	}
	narrow(source, req.need)
	if source.Selection.unrouted {
		s.penalty = b.unroutedPenalty()
	}
	s.node = b.add(source, req.args, layoutOf(scan, &source.Path))
	return s
}

// prefersOldRows reports whether a copy of a source's table costs less than remembering the rows that it gives.
func (b *builder) prefersOldRows(source *Source, req request, s stream) bool {
	readsAll := !s.lazy && len(source.Path.Equal) == 0 && source.Selection.Bounds == nil && (source.Path.Index == nil || source.Path.Index.Where == "")
	given := source.Estimate.Rows
	if s.meets(req) && req.lazy {
		given = min(given, b.wanted(req))
	}
	given *= min(b.opens, b.size(source.Scan)/max(source.Estimate.Rows, 1))
	switch {
	case readsAll && len(req.filter) == 0:
		return true
	case !readsAll && given < manyRows || !b.mayChoose():
		return readsAll
	case b.dice != nil:
		return b.dice.IntN(2) == 0
	case b.guessing:
		return readsAll
	}
	return given*rememberCost > b.copying(source.Scan).Cost
}

// copying is the work of having a table's changes bring their old rows.
func (b *builder) copying(scan *plan.Scan) Work {
	return Work{Cost: b.amongViews(copyCost * b.size(scan))}
}

func layoutOf(scan *plan.Scan, path *table.Path) []expr.ID {
	if path.Wide {
		return scan.IDs()
	}
	return mapped(path.Columns, func(at int) expr.ID { return scan.Columns[at].ID })
}

// Locator returns the terms of a change's locator. They are written as the key of a scan in the
// table's own order is, which saves a copy of it.
func Locator(scan *plan.Scan) []expr.Term {
	terms := slices.Clone(scan.Locator)
	for i := range terms {
		terms[i].Identity = true
	}
	return terms
}

// used returns the table's columns that a source must have.
func (b *builder) used(scan *plan.Scan, req request, terms []expr.Term) []int {
	ids := req.need.Union(b.Refs(slices.Concat(req.filter, plan.Exprs(terms), plan.Exprs(scan.Locator))...))
	return mapped(ids.Intersect(b.Defines(scan)), func(id expr.ID) int { return int(id - scan.Columns[0].ID) })
}

func (b *builder) table(scan *plan.Scan) table.Table {
	return b.store.Tables.Table(b.store.Session, scan.Table)
}
