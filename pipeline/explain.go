package pipeline

import (
	"slices"
	"time"

	"github.com/freshet-db/freshet/graph"
	"github.com/freshet-db/freshet/internal/value"
	"github.com/freshet-db/freshet/pipeline/physical"
)

// Explanation says how a view is kept up. Package ivm has its public form, and draws it.
type Explanation struct {
	Rerun  bool      // SQLite runs the query again after a change
	Reason string    // why it is rerun
	Root   *Operator // nil if it is rerun
	Advice []string  // CREATE INDEX statements that would help
	// Pushes counts the transactions that reached the operators, and PushTime is the mean time of a
	// sample of them. Like the operators' counts, they cover every view that shares those.
	Pushes   int64
	PushTime time.Duration
}

// Operator is one operator of a view.
type Operator struct {
	Name, Detail string
	Inputs       []*Operator
	Partitions   int   // open now
	Held         int   // rows, groups and keys in its scratch storage
	Read         int64 // rows read from a table
	Changes      int64 // changes taken in
	Memory, Disk int64 // bytes of its state
}

// Explain plans a query without running it.
func (p *Pipeline) Explain(q *Query, args value.Row) (Explanation, error) {
	chosen, err := p.Choose(q, args, p.store.Conn())
	if err != nil {
		return Explanation{}, err
	}
	return Explanation{Root: explainNode(chosen.Root, &graph.Node{}), Advice: slices.Clone(chosen.Advice)}, nil
}

// Explain describes the shape's operators. While it is lent, their counts are those from before.
func (s *Shape) Explain() Explanation {
	if s.loan != nil {
		return s.loan.explanation
	}
	s.graph.Measure()
	e := Explanation{Root: explainNode(s.plan.Root, s.root.Node()), Advice: slices.Clone(s.plan.Advice), Pushes: s.pushes}
	if s.pushes > 0 {
		e.PushTime = s.pushTime / time.Duration((s.pushes+timedEvery-1)/timedEvery)
	}
	return e
}

// explainNode takes the counts from the node's operator, or from a zero one if it is not wired.
func explainNode(n physical.Node, wired *graph.Node) *Operator {
	usage := wired.Usage()
	o := &Operator{n.Name(), n.Detail(), nil, wired.Partitions, wired.Held, wired.Read, wired.Changes, usage.Memory, usage.Disk}
	for i, input := range n.Inputs() {
		below := wired
		if i < len(wired.Inputs) {
			below = wired.Inputs[i]
		}
		o.Inputs = append(o.Inputs, explainNode(input, below))
	}
	return o
}

// Mode returns "incremental" or "rerun".
func (e Explanation) Mode() string {
	if e.Rerun {
		return "rerun"
	}
	return "incremental"
}
