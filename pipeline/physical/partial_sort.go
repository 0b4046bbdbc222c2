package physical

import (
	"github.com/freshet-db/freshet/internal/expr"
	"github.com/freshet-db/freshet/pipeline/plan"
)

// PartialSort sorts each run of rows that tie in the order that a lazy input has.
type PartialSort struct {
	Rows
	Input        Node
	Sorted, Rest []expr.Term
}

func (*PartialSort) Name() string     { return "PartialSort" }
func (n *PartialSort) Inputs() []Node { return []Node{n.Input} }

func (n *PartialSort) Detail() string {
	return clause("by ", n.Rest, ", ") + clause(" within ", n.Sorted, ", ")
}

func (n *PartialSort) write(f *expr.Fingerprint) {
	f.Terms(n.Sorted)
	f.Terms(n.Rest)
}

// partlySorted charges a whole run before the first row.
func (b *builder) partlySorted(e Estimate, sorted []expr.Term, columns int) Estimate {
	e = e.plus(holding(e.Rows, columns))
	terms := plan.Exprs(sorted)
	run := e.part(1 / b.keys(terms, b.Refs(terms...).Minus(b.paramIDs())))
	e.start = run.minus(run.setup)
	return e
}

// partialSort completes the order of a lazy stream that has its first terms.
func (b *builder) partialSort(s stream, req request, sorted int) stream {
	s = b.subqueries(s, req.args, plan.Exprs(req.order)...)
	s.node = b.add(&PartialSort{Input: s.node, Sorted: req.order[:sorted], Rest: req.order[sorted:]}, req.args, s.layout())
	s.ordered = true
	return s
}
