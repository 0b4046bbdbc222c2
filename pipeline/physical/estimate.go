package physical

import (
	"math"
	"slices"

	"github.com/freshet-db/freshet/internal/expr"
	"github.com/freshet-db/freshet/internal/key"
	"github.com/freshet-db/freshet/internal/value"
	"github.com/freshet-db/freshet/pipeline/plan"
	"github.com/freshet-db/freshet/storage/table"
)

// Estimates come from looking at a bounded number of rows, since few files have been ANALYZEd.
const (
	leastSample = 100
	mostSample  = 10_000
	// A table of fewer rows than tiny says little about what it will hold, so guesses stand in.
	tiny, guessedSize, guessedSelectivity = 32, 1000, 0.1
)

// estimate is how many rows a relation has, with its filter and without.
type estimate struct {
	rows, size float64
	byParam    bool // rows depends on the view's arguments
}

func (b *builder) estimate(rel plan.Rel, filter []*expr.Expr, wanted float64) estimate {
	switch rel := rel.(type) {
	case *plan.Scan:
		return b.estimateScan(rel, filter, wanted)
	case *plan.Values:
		return estimate{rows: float64(len(rel.Rows)), size: float64(len(rel.Rows))}
	case *plan.Order:
		return b.estimate(rel.Input, filter, wanted)
	case *plan.Aggregate:
		if len(rel.Keys) > 0 {
			return b.estimate(rel.Input, filter, wanted)
		}
	case *plan.Limit:
		n := min(b.top(rel.Count), b.estimate(rel.Input, nil, wanted).rows)
		return estimate{rows: n, size: n}
	case *plan.Union:
		var sum estimate
		for _, input := range rel.Inputs {
			e := b.estimate(input.Rel, nil, wanted)
			sum.rows, sum.size = sum.rows+e.rows, sum.size+e.size
		}
		return sum
	case *plan.Join:
		whole, passing := estimate{size: 1}, 1.0
		for _, item := range rel.Items {
			if !item.Left {
				e := b.estimate(item.Rel, slices.Concat(filter, rel.Where), wanted)
				whole.size = max(whole.size, e.size)
				whole.byParam = whole.byParam || e.byParam
				passing = passing * e.rows / max(e.size, 1)
			}
		}
		whole.rows = whole.size * passing
		return whole
	}
	return estimate{rows: 1, size: 1}
}

// top estimates a LIMIT.
func (b *builder) top(limit *expr.Expr) float64 {
	const usual = 50
	if limit == nil || limit.CanFail() || !plan.Mentions(limit).Within(b.paramIDs()) {
		return usual
	}
	if n := b.compiler(nil, b.paramIDs()).Eval(limit).Of(nil, b.params).Int(); n >= 0 {
		return float64(n)
	}
	return math.MaxInt32
}

func (b *builder) size(scan *plan.Scan) float64 {
	if _, known := b.sizes[scan.Table]; !known {
		n, err := b.table(scan).Size()
		plan.Check(err)
		b.sizes[scan.Table] = float64(n)
	}
	return b.sizes[scan.Table]
}

// compiler ignores errors. An estimate may be wrong, and a view meets those of the rows that it reads.
func (b *builder) compiler(row, args []expr.ID) expr.Compiler {
	return expr.Compiler{Row: row, Args: args, SQLite: b.store.Catalog.Evaluate, Fail: func(error) {}}
}

func (b *builder) estimateScan(scan *plan.Scan, filter []*expr.Expr, wanted float64) estimate {
	own := b.Defines(scan)
	filter = slices.DeleteFunc(slices.Clone(filter), func(e *expr.Expr) bool {
		return !plan.Mentions(e).Meets(own) || !plan.Mentions(e).Within(own.Union(b.paramIDs())) || e.CanFail()
	})
	c := b.classify(filter, own)
	e := estimate{size: b.size(scan), byParam: len(c.equal)+len(c.residual) > 0}
	a := best(accesses(scan, c, nil), false)
	switch {
	case a.unique:
		return estimate{rows: 1, size: max(e.size, 1)}
	case e.size < tiny:
		return estimate{rows: guessedSize * selectivity(len(c.equal)+len(c.fixed)), size: guessedSize}
	case len(filter) == 0:
		e.rows = e.size
		return e
	}
	// Walking the parent for the first n matches of m costs n*size/m, and starting from them costs m.
	// The two meet at this m, so counting further would not change the choice.
	most := min(max(int(math.Sqrt(wanted*e.size)), leastSample), mostSample)
	seen, hits := 0, 0
	b.sample(scan, c, a, filter, most, func(layout []expr.ID) func(value.Row) {
		test := b.compiler(layout, b.paramIDs()).Test(filter)
		return func(row value.Row) {
			seen++
			if test.Passes(row, b.params) {
				hits++
			}
		}
	})
	reach := e.size // the rows that those seen stand for
	switch {
	case b.table(scan).Abilities().BuildsIndexes: // they are spread over the table
	case seen < most:
		reach = float64(seen)
	case len(a.seek) > 0 || a.ranged:
		reach = min(max(e.size*guessedSelectivity, float64(4*most)), e.size)
	}
	e.rows = reach * (float64(hits) + 0.5) / float64(seen+1)
	b.sampled[scan] = e
	return e
}

// sample reads the first rows along an access whose equalities are on constants and parameters.
// Given the layout of the rows, which have the columns of exprs, start returns what takes them.
func (b *builder) sample(scan *plan.Scan, c conditions, a access, exprs []*expr.Expr, most int, start func([]expr.ID) func(value.Row)) {
	t := b.table(scan)
	path := a.path(scan, b.used(scan, request{filter: exprs}, a.rest), a.rest)
	path.Wide = t.Abilities().BuildsIndexes
	layout, arguments := layoutOf(scan, &path), b.compiler(nil, b.paramIDs())
	span := table.Range{Bucket: string(arguments.Keyer(wantedTerms(a.seek)).Append(nil, nil, b.params))}
	to := key.End
	if r := boundsOf(slices.Concat(c.constant, c.residual), a.rest, c.own); r != nil {
		span.From, to = r.Compile(arguments)(b.params)
	}
	if !path.Wide {
		plan.Check(t.Probe(&path, b.compiler(layout, nil), span, to, most, start(layout)))
		return
	}
	rows, _, err := t.Sample(path.Columns)
	plan.Check(err)
	visit := start(layout)
	for _, row := range rows {
		visit(row)
	}
}

// isSelective reports whether constants alone narrow a large table to few rows along an access.
func (b *builder) isSelective(scan *plan.Scan, c conditions, a access) bool {
	const few = 500
	if a.seeksBy || canFail(a.rest) || b.size(scan) <= few {
		return false
	}
	seen := 0
	b.sample(scan, conditions{own: c.own}, a, nil, few, func([]expr.ID) func(value.Row) { return func(value.Row) { seen++ } })
	return seen < few
}

// tiesAreFew reports whether SQLite may be left to sort the rest of an order within each run of ties
// on the part that an index serves.
func (b *builder) tiesAreFew(scan *plan.Scan, c conditions, a access, order []expr.Term) bool {
	const looked, longestRun = 256, 16
	if a.index == nil || canFail(a.index.Keys) || slices.ContainsFunc(order[a.served:], func(t expr.Term) bool {
		return position(scan, t.Expr) < 0 || t.NullsHigh || !t.Collation.BuiltIn()
	}) {
		return false
	}
	seen, runs := 0, map[string]bool{}
	served := slices.Concat(rowTerms(a.seek), order[:a.served])
	b.sample(scan, conditions{own: c.own}, access{index: a.index, rest: a.index.Keys}, plan.Exprs(served), looked, func(layout []expr.ID) func(value.Row) {
		keyer := b.compiler(layout, nil).Keyer(served)
		return func(row value.Row) {
			seen++
			runs[string(keyer.Append(nil, row, nil))] = true
		}
	})
	return seen < looked || len(runs)*longestRun >= seen
}
