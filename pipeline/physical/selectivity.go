package physical

import (
	"math"
	"slices"

	"github.com/freshet-db/freshet/internal/expr"
	"github.com/freshet-db/freshet/internal/value"
	"github.com/freshet-db/freshet/pipeline/plan"
)

// The share of rows that pass a condition of which nothing is known.
const (
	guessedEquality = 0.02
	guessedOther    = 0.3
)

// selectivity estimates the share of rows, with the columns own, that pass some conditions.
func (b *builder) selectivity(conditions []*expr.Expr, own expr.Set) float64 {
	share, byTable := 1.0, map[*plan.Scan][]*expr.Expr{}
	for _, e := range conditions {
		if scan := b.origin(plan.Mentions(e).Intersect(own)); scan != nil && !b.HasSubquery(e) {
			byTable[scan] = append(byTable[scan], e)
		} else {
			share *= b.chance(e, own)
		}
	}
	for _, scan := range b.scans {
		share *= b.fraction(scan, byTable[scan])
	}
	return share
}

// chance is the selectivity of a condition that is not on one table.
func (b *builder) chance(e *expr.Expr, own expr.Set) float64 {
	const rarest = 0.05 // of the rows that have no match: estimates of those that have are not that exact
	of := func(e *expr.Expr) float64 { return b.selectivity(e.Conjuncts(), own) }
	switch {
	case b.anticipated[e]:
		return guessedOther
	case e.Op == expr.Or:
		return 1 - (1-of(e.Args[0]))*(1-of(e.Args[1]))
	case e.Op == expr.Not:
		return max(1-of(e.Args[0]), rarest)
	case e.Op == expr.Column && b.counted[e.ID] > 0:
		return b.counted[e.ID]
	case e.Op == expr.Column && b.found[b.Subqueries[e.ID]] > 0:
		return b.found[b.Subqueries[e.ID]]
	case e.Op == expr.Eq && !b.HasSubquery(e):
		x, y := b.keys(e.Args[:1], own), b.keys(e.Args[1:], own)
		if max(x, y) > 1 && max(x, y) < mostRows {
			return 1 / max(x, y)
		}
	}
	if !b.Refs(e).Meets(own) {
		return 1
	}
	return guess(e)
}

// chanceOfAny returns that of an outer row having a match, if the matches fall to the outer rows at random.
func chanceOfAny(matches Estimate) float64 { return 1 - math.Exp(-matches.Rows) }

func guess(e *expr.Expr) float64 {
	switch e.Op {
	case expr.Eq, expr.Is:
		return guessedEquality
	case expr.In:
		return min(guessedEquality*float64(len(e.Args)-1), guessedOther)
	case expr.Member:
		return guessedEquality * guessedItems
	case expr.Ne, expr.IsNot:
		return 1 - guessedEquality
	case expr.And:
		return guess(e.Args[0]) * guess(e.Args[1])
	case expr.Or:
		return 1 - (1-guess(e.Args[0]))*(1-guess(e.Args[1]))
	default:
		return guessedOther
	}
}

// fraction estimates the share of a table's rows that pass some conditions without subqueries.
func (b *builder) fraction(scan *plan.Scan, conditions []*expr.Expr) float64 {
	if len(conditions) == 0 {
		return 1
	}
	b.spendOn(conditions)
	own := b.Defines(scan)
	static, others := partition(conditions, func(e *expr.Expr) bool { return b.evaluable(e, own) && e.Reads(own) })
	if listed := b.spellOut(others); listed != nil {
		mean := 0.0
		for _, spelled := range listed {
			mean += b.fraction(scan, slices.Concat(static, spelled)) / float64(len(listed))
		}
		return mean
	}
	share := b.measure(scan, static)
	var keys []comparison
	for _, e := range others {
		switch compared, ok := asComparison(e, own); {
		case ok && compared.isEquality():
			keys = append(keys, compared)
		case e.Op == expr.Or:
			share *= b.chance(e, own)
		case e.Reads(own):
			share *= guess(e)
		}
	}
	return share * b.matching(scan, keys)
}

// reach is fraction for the conditions that a read in some order seeks by. It passes over all that lies between the
// arms of an OR.
func (b *builder) reach(scan *plan.Scan, conditions []*expr.Expr, order []expr.Term) float64 {
	own := b.Defines(scan)
	either, others := partition(conditions, func(e *expr.Expr) bool { return e.Op == expr.Or && boundsOf([]*expr.Expr{e}, order, own) != nil })
	share := b.fraction(scan, others)
	if len(either) == 0 {
		return share
	}
	if b.guessing || slices.ContainsFunc(slices.Concat(either, plan.Exprs(order)), func(e *expr.Expr) bool { return !b.evaluable(e, own) }) {
		return share * guessedOther
	}
	from, to := boundsOf(either, order, own).Compile(b.compiler(nil))(b.params)
	keyer, rows := b.compiler(scan.IDs()).Keyer(order), b.sample(scan, plan.Exprs(order)).rows
	within := 0.5
	for _, row := range rows {
		at := string(keyer.Append(nil, row, b.params))
		within += float64(count(from <= at && at < to))
	}
	return share * within / float64(len(rows)+1)
}

// spellOut returns some conditions for each of a few rows of the lists that they read, since a listed value may be far
// from the average. It returns nil if they read no list.
func (b *builder) spellOut(conditions []*expr.Expr) (spelled [][]*expr.Expr) {
	const few = 4
	var lists []*plan.Values
	n := 0
	for _, id := range plan.Mentions(conditions...) {
		if list := b.lists[id]; list != nil && !b.guessing {
			lists, n = append(lists, list), max(n, min(few, len(list.Rows)))
		}
	}
	for i := range n {
		spelled = append(spelled, mapped(conditions, func(e *expr.Expr) *expr.Expr {
			for _, list := range lists {
				e = substitute(e, list.Columns, list.Rows[i*len(list.Rows)/n])
			}
			return e
		}))
	}
	return spelled
}

// matching estimates the share of a table's rows that equal one outer row. The side with fewer values is taken
// to have only values of the other.
func (b *builder) matching(scan *plan.Scan, keys []comparison) float64 {
	if len(keys) == 0 {
		return 1
	}
	if unique := uniqueKey(scan, rowTerms(keys)); unique != nil && len(unique) < len(keys) {
		seek, rest := partition(keys, func(c comparison) bool { return hasTerm(unique, c.term()) })
		if len(rest) > 0 {
			return b.matching(scan, seek) * b.matching(scan, rest)
		}
	}
	inner := b.distinct(scan, rowTerms(keys))
	n := 0.0
	for _, compared := range keys {
		from := b.origin(plan.Mentions(compared.other))
		if from == nil {
			n = max(n, inner.likely)
		} else if outer := b.distinct(from, wantedTerms([]comparison{compared})); outer.least == outer.likely || inner.least == inner.likely {
			n = max(n, inner.least, outer.least)
		} else {
			n = max(n, inner.likely, outer.likely)
		}
	}
	return 1 / n
}

// measure estimates the share of a table's rows that pass conditions on constants and parameters.
func (b *builder) measure(scan *plan.Scan, conditions []*expr.Expr) float64 {
	if len(conditions) == 0 {
		return 1
	}
	c := b.classify(conditions, b.Defines(scan))
	a := best(b.accesses(scan, c, nil), false)
	if a.unique {
		return 1 / b.size(scan)
	}
	if plan.Mentions(conditions...).Meets(b.paramIDs()) {
		b.paramUses++
	}
	if b.guessing {
		return max(guess(conjunction(conditions)), 1/b.size(scan))
	}
	id := nameOf(conditions)
	share, known := b.measured[id]
	if !known {
		share = max(b.count(scan, c, a, conditions), 0.5) / b.size(scan)
		b.measured[id] = share
	}
	return share
}

// count estimates how many rows pass: along an index if that leaves few, and else in a sample.
func (b *builder) count(scan *plan.Scan, c conditions, a access, conditions []*expr.Expr) float64 {
	const (
		few        = 100
		enoughHits = 3
		usualPage  = 50
		most       = 4000
	)
	size := b.size(scan)
	hits := func(rows []value.Row, conditions ...*expr.Expr) (n float64) {
		test := b.compiler(scan.IDs()).Test(conditions)
		for _, row := range rows {
			n += float64(count(test.Passes(row, b.params)))
		}
		return n
	}
	probes := a.narrows() && !b.table(scan).Abilities().BuildsIndexes
	if probes {
		if rows := b.probe(scan, c, a, conditions, few); len(rows) < few {
			return hits(rows, conditions...)
		}
	}
	s := b.sample(scan, conditions)
	sampled, found := float64(len(s.rows)), hits(s.rows, conditions...)
	if s.whole {
		return found
	}
	if sampled == 0 {
		return size * guess(conjunction(conditions))
	}
	if found >= enoughHits {
		return size * found / sampled
	}
	if probes {
		// Walking an order for a page of m matches costs page*size/m, and starting from them costs m. The two
		// meet at this m, so counting further would not change the choice.
		limit := min(max(math.Sqrt(usualPage*size), few), most)
		reach := size * hits(s.rows, a.conditions(c)...) / sampled
		if reach > 2*limit {
			limit = few
		}
		rows := b.probe(scan, c, a, conditions, int(limit))
		if len(rows) < int(limit) {
			return hits(rows, conditions...)
		}
		return max(reach, 2*limit) * (hits(rows, conditions...) + 0.5) / (limit + 1)
	}
	independent := size
	for _, e := range conditions {
		independent *= (hits(s.rows, e) + 0.5) / (sampled + 1)
		if compared, ok := asComparison(e, c.own); ok && compared.isEquality() && found == 0 {
			independent = min(independent, size/b.distinct(scan, []expr.Term{compared.term()}).likely)
		}
	}
	return max(size*found/sampled/2, min(independent, size*(found+0.5)/sampled))
}

// nameOf identifies a list of expressions.
func nameOf(exprs []*expr.Expr) string {
	var f expr.Fingerprint
	f.Exprs(exprs...)
	return f.Sum()
}
