package physical

import (
	"slices"

	"github.com/freshet-db/freshet/internal/expr"
	"github.com/freshet-db/freshet/internal/key"
	"github.com/freshet-db/freshet/pipeline/plan"
)

// Threshold keeps the rows whose term comes before a subquery's value.
type Threshold struct {
	Rows
	Input     Node
	Term      expr.Term
	Inclusive bool
	Bound     Inner      // of one row; its arguments read only the partition's
	Value     *expr.Expr // of that row
	// Sorted is set if the input is lazy and in the order of Term, and so is read only as far as the bound.
	Sorted bool
	Lazy   bool // it may be trimmed

	condition *expr.Expr // for people
}

func (*Threshold) Name() string     { return "Threshold" }
func (n *Threshold) Inputs() []Node { return []Node{n.Input, n.Bound.Input} }
func (n *Threshold) Detail() string { return n.condition.String() }

func (n *Threshold) write(f *expr.Fingerprint) {
	f.Terms([]expr.Term{n.Term})
	f.Flags(n.Inclusive, n.Sorted, n.Lazy)
	f.Exprs(n.Bound.Args...)
	f.Exprs(n.Value)
}

func thresholded(e Estimate, n *Threshold) Estimate {
	if n.Sorted {
		e = e.part(guessedOther)
	}
	e = correlated(e.plus(holding(e.Rows*float64(1+count(n.Lazy)), 1)), estimateOf(n.Bound.Input), 1)
	if n.Sorted {
		return e.eager()
	}
	return filtered(e, guessedOther)
}

// asThreshold returns the inequality between some columns and a subquery that is the same for all their rows.
func (b *builder) asThreshold(e *expr.Expr, own expr.Set) (comparison, bool) {
	compared, ok := b.boundBySubquery(e, own)
	return compared, ok && !compared.isEquality() && !compared.row.CanFail() && !compared.other.CanFail()
}

// passingFirst returns the order in which the rows that pass an inequality come first.
func passingFirst(compared comparison) expr.Term {
	return expr.Term{Expr: compared.row, Term: key.Term{Collation: compared.whole.By, Desc: compared.op == expr.Gt || compared.op == expr.Ge}}
}

func (b *builder) threshold(s stream, args []expr.ID, compared comparison, sorted bool) stream {
	n := &Threshold{
		Input: s.node, Term: passingFirst(compared), Inclusive: compared.op == expr.Le || compared.op == expr.Ge,
		Bound: b.subquery(&plan.Subquery{Rel: &plan.Join{}, Output: compared.other}, 1), Value: compared.other,
		Sorted: sorted, Lazy: s.lazy && !sorted, condition: compared.whole,
	}
	s.node, s.lazy = b.add(n, args, s.layout()), n.Lazy
	return s
}

// upToThreshold returns, if an index has the term of one of a table's thresholds or deadlines next, the plan that reads only the rows
// that pass it.
func (b *builder) upToThreshold(scan *plan.Scan, req request) alternative {
	own := b.Defines(scan)
	nested, plain := partition(req.filter, b.HasSubquery)
	for i, e := range nested {
		if slices.ContainsFunc(plain, func(other *expr.Expr) bool { return b.isLooseBound(other, e, own) }) {
			continue
		}
		compared, ok := b.asThreshold(e, own)
		deadline, timed := b.asDeadline(e, own)
		if timed {
			compared = deadline
		} else if !ok {
			continue
		}
		term := passingFirst(compared)
		filter := simplify(scan, append(slices.Clip(plain), expr.New(expr.IsNot, compared.row, null)))
		c := b.classify(filter, own)
		narrow, sorted := best(b.accesses(scan, c, nil), false), best(b.accesses(scan, c, []expr.Term{term}), true)
		if sorted.served == 0 || len(sorted.seek) < len(narrow.seek) || !compared.on(sorted.rest[0]) {
			continue
		}
		return func() stream {
			input := request{
				args: req.args, need: req.need.Union(b.Refs(nested...)), filter: filter,
				order: []expr.Term{term}, lazy: true, wanted: guessedOther * b.size(scan),
			}
			s := b.build(scan, input)
			if timed {
				s = b.while(s, req.args, e, guessedOther*estimateOf(s.node).Rows)
			} else {
				s = b.threshold(s, req.args, compared, true)
			}
			return b.filter(stream{node: s.node}, req.args, slices.Delete(slices.Clone(nested), i, i+1))
		}
	}
	return nil
}

// withThresholds respells an inequality with the one row of an aggregate in FROM as one with a subquery.
func (b *builder) withThresholds(j *plan.Join, req request) *plan.Join {
	for at, item := range slices.Backward(j.Items) {
		total, ok := item.Rel.(*plan.Aggregate)
		if !ok || item.Left || len(total.Keys) > 0 || len(j.Items) == 1 {
			continue
		}
		own := b.Defines(total)
		others, read := b.Defines(j).Minus(own), req.need
		j = &plan.Join{Items: j.Items, Where: slices.Clone(j.Where), Implied: j.Implied}
		for i, e := range j.Where {
			if c, ok := asComparison(e, others); ok && !c.isEquality() && c.other.Reads(own) && !b.HasSubquery(e) && !e.CanFail() {
				id := b.NewID()
				b.Subqueries[id] = &plan.Subquery{Rel: total, Output: c.other}
				j.Where[i] = comparing(c.op, c.row, expr.Ref(id, c.other.String(), c.other.Traits), e.By)
			}
			read = read.Union(b.Refs(j.Where[i]))
		}
		for _, other := range j.Items {
			read = read.Union(b.Refs(other.On...))
		}
		if !read.Union(b.Refs(j.Implied...)).Meets(own) && (at > 0 || !j.Items[1].Left) {
			j.Items = slices.Delete(slices.Clone(j.Items), at, at+1)
		}
	}
	return j
}
