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

// Estimates come from looking at a bounded number of rows, since few files have been ANALYZEd. If all of a
// query's tables are tiny, they say little about what they will hold, and guesses stand in.
const (
	tiny        = 32
	guessedSize = 1000
	// guessedFanOut is how many rows share a value.
	guessedFanOut = 10
)

// cardinality is a number of distinct values. A sample with no value twice gives only a lower bound.
type cardinality struct{ likely, least float64 }

func exactly(n float64) cardinality { return cardinality{max(n, 1), max(n, 1)} }

// lookAt sizes the tables.
func (b *builder) lookAt(scans []*plan.Scan) {
	b.guessing = true
	for _, scan := range scans {
		b.guessing = b.known(scan).size < tiny && b.guessing
	}
}

func (b *builder) known(scan *plan.Scan) *known {
	if b.tables[scan.Table] == nil {
		n, err := b.table(scan).Size()
		plan.Check(err)
		b.tables[scan.Table] = b.store.Samples.of(scan.Table, float64(n))
	}
	return b.tables[scan.Table]
}

func (b *builder) size(scan *plan.Scan) float64 {
	if b.guessing {
		return guessedSize
	}
	return max(b.known(scan).size, 1)
}

// sample returns wide rows that have the columns of exprs.
func (b *builder) sample(scan *plan.Scan, exprs []*expr.Expr) *sample {
	k, columns := b.known(scan), b.used(scan, request{filter: exprs}, nil)
	s := k.sample.Load()
	if s != nil && !slices.ContainsFunc(columns, func(at int) bool { return !slices.Contains(s.columns, at) }) {
		return s
	}
	// Finding the rows is what costs, so take the columns that are likely to be asked for next.
	if s != nil {
		columns = append(columns, s.columns...)
	}
	for at, column := range scan.Table.Columns {
		if column.Affinity > value.TextAffinity && !column.Virtual {
			columns = append(columns, at)
		}
	}
	slices.Sort(columns)
	s = &sample{columns: slices.Compact(columns)}
	var err error
	s.rows, s.whole, err = b.table(scan).Sample(s.columns)
	plan.Check(err)
	k.sample.Store(s)
	return s
}

// probe reads the first wide rows along an access whose conditions are on constants and parameters.
func (b *builder) probe(scan *plan.Scan, c conditions, a access, exprs []*expr.Expr, most int) (rows []value.Row) {
	path := a.path(scan, b.used(scan, request{filter: exprs}, a.rest), a.rest)
	path.Wide = true
	arguments := b.compiler(nil)
	span := table.Range{Bucket: string(arguments.Keyer(wantedTerms(a.seek)).Append(nil, nil, b.params)), To: key.End}
	if r := boundsOf(slices.Concat(c.constant, c.residual), a.rest, c.own); r != nil {
		span.From, span.To = r.Compile(arguments)(b.params)
	}
	plan.Check(b.table(scan).Probe(&path, b.compiler(scan.IDs()), span, most, func(row value.Row) { rows = append(rows, row) }))
	return rows
}

// compiler ignores errors. An estimate may be wrong, and a view meets those of the rows that it reads.
func (b *builder) compiler(row []expr.ID) expr.Compiler {
	return expr.Compiler{Row: row, Args: b.paramIDs(), SQLite: b.store.Catalog.Evaluate, Fail: func(error) {}}
}

// evaluate computes an expression of the parameters.
func (b *builder) evaluate(e *expr.Expr) value.Value {
	return b.compiler(nil).Eval(e).Of(nil, b.params)
}

// evaluable reports whether planning may compute an expression from some columns and the parameters. It calls none
// of the user's functions, which may be slow, and looks at no list, so that all lists have one plan.
func (b *builder) evaluable(e *expr.Expr, columns expr.Set) bool {
	return !e.Any(func(e *expr.Expr) bool {
		return e.Op == expr.Column && int(e.ID) >= b.Params && !columns.Has(e.ID) ||
			e.Op == expr.Member || e.Op == expr.Call && !b.store.Catalog.BuiltIn(e.Name, len(e.Args))
	})
}

// distinct estimates how many values some terms of a table take together.
func (b *builder) distinct(scan *plan.Scan, terms []expr.Term) cardinality {
	size := b.size(scan)
	switch {
	case len(terms) == 0:
		return exactly(1)
	case uniqueKey(scan, terms) != nil:
		return exactly(size)
	case b.guessing || slices.ContainsFunc(terms, func(t expr.Term) bool { return !b.evaluable(t.Expr, b.Defines(scan)) }):
		return exactly(size / guessedFanOut)
	}
	f := expr.Fingerprint{Base: scan.Columns[0].ID}
	f.Terms(terms)
	counts := &b.known(scan).counts
	if n, ok := counts.Load(f.Sum()); ok {
		return n.(cardinality)
	}
	n := b.countDistinct(scan, terms)
	n = cardinality{min(max(n.likely, 1), size), min(max(n.least, 1), size)}
	counts.Store(f.Sum(), n)
	return n
}

func (b *builder) countDistinct(scan *plan.Scan, terms []expr.Term) cardinality {
	size := b.size(scan)
	at := slices.IndexFunc(scan.Indexes, func(x plan.Index) bool {
		return x.Where == "" && len(x.Keys) >= len(terms) && covers(terms, x.Keys[:len(terms)])
	})
	indexed := at >= 0 && !b.table(scan).Abilities().BuildsIndexes
	if indexed {
		const staleBy = 4
		analysed, err := b.table(scan).Analysed(scan.Indexes[at].Index)
		plan.Check(err)
		if len(analysed) > len(terms) && analysed[0] < size*staleBy && size < analysed[0]*staleBy {
			return exactly(size / max(analysed[len(terms)], 1))
		}
	}
	s := b.sample(scan, plan.Exprs(terms))
	seen, once, twice := b.tally(scan, terms, s.rows)
	if s.whole {
		return exactly(seen)
	}
	least := seen + once*(once-1)/(2*(twice+1)) // Chao's estimator
	sure := twice > 1 || once < seen/2
	// A sample may be the table's first rows, which have only the first values of its key.
	if indexed && (!sure || hasTerm(terms, scan.Locator[0])) {
		const looked = 256
		keys := conditions{}.varying(slices.Concat(scan.Indexes[at].Keys, scan.Locator))
		rows := b.probe(scan, conditions{}, access{index: &scan.Indexes[at], rest: keys}, plan.Exprs(terms), looked)
		if runs, _, _ := b.tally(scan, terms, rows); runs > 2 {
			return exactly(max(least, size*runs/float64(len(rows))))
		}
	}
	if sure {
		return exactly(least)
	}
	return cardinality{math.Sqrt(least * size), least}
}

// tally counts the distinct values among wide rows, and those that come once and twice.
func (b *builder) tally(scan *plan.Scan, terms []expr.Term, rows []value.Row) (seen, once, twice float64) {
	keyer, times := b.compiler(scan.IDs()).Keyer(terms), map[string]int{}
	for _, row := range rows {
		times[string(keyer.Append(nil, row, b.params))]++
	}
	for _, n := range times {
		once += float64(count(n == 1))
		twice += float64(count(n == 2))
	}
	return float64(len(times)), once, twice
}

// note remembers a table, so that its columns can be traced to it.
func (b *builder) note(scan *plan.Scan) {
	if b.origins[scan.Columns[0].ID] == nil {
		b.scans = append(b.scans, scan)
		for _, column := range scan.Columns {
			b.origins[column.ID] = scan
		}
	}
}

// origin returns the one table that some columns come from, or nil.
func (b *builder) origin(columns expr.Set) *plan.Scan {
	if len(columns) == 0 {
		return nil
	}
	if scan := b.origins[columns[0]]; scan == b.origins[columns[len(columns)-1]] {
		return scan
	}
	return nil
}

// keys estimates how many values some expressions take together, over rows that have the columns own.
func (b *builder) keys(exprs []*expr.Expr, own expr.Set) float64 {
	if len(exprs) == 1 && exprs[0].Op == expr.Column && own.Has(exprs[0].ID) && b.documents[exprs[0].ID] > 0 {
		return b.documents[exprs[0].ID]
	}
	terms := map[*plan.Scan][]expr.Term{}
	for _, e := range exprs {
		columns := plan.Mentions(e).Intersect(own)
		switch scan := b.origin(columns); {
		case scan != nil:
			terms[scan] = append(terms[scan], expr.Term{Expr: e, Term: key.Term{Collation: e.Collation}})
		case len(columns) > 0:
			return mostRows
		}
	}
	n := 1.0
	for _, scan := range b.scans { // in an order that repeats, as the rounding then does
		if terms[scan] != nil {
			n = min(n*b.distinct(scan, terms[scan]).likely, mostRows)
		}
	}
	return n
}
