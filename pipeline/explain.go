package pipeline

import (
	"math"
	"slices"
	"time"

	"github.com/freshet-db/freshet/graph"
	"github.com/freshet-db/freshet/internal/value"
	"github.com/freshet-db/freshet/pipeline/physical"
	"github.com/freshet-db/freshet/storage/table"
)

// Explanation says how a view is kept up. Package ivm has its public form, and draws it.
type Explanation struct {
	Rerun    bool      // SQLite runs the query again after a change
	Reason   string    // why it is rerun
	Root     *Operator // nil if it is rerun
	Advice   []string  // CREATE INDEX statements that would help
	Estimate *Estimate // nil if the plan was chosen without a look at the tables
	// Pushes counts the transactions that reached the operators, and PushTime is the mean time of those
	// that were timed. Like the operators' counts, they cover every view that shares those.
	Pushes   int64
	PushTime time.Duration
}

// Estimate is what the planner expects of one view.
type Estimate struct {
	Read, Held, Memory int64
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
	store := p.seenThrough(&table.Session{Conn: p.store.Conn()})
	store.Thorough = true
	chosen, err := physical.Choose(q.variant.logical, q.arguments(args), store)
	if err != nil {
		return Explanation{}, err
	}
	return explainPlan(chosen, &graph.Node{}), nil
}

// Describe explains a plan whose operators are still being built.
func (p *Pipeline) Describe(chosen *Plan) Explanation {
	if s := p.Find(chosen); s != nil {
		return s.Explain()
	}
	return explainPlan(chosen, &graph.Node{})
}

func explainPlan(chosen *Plan, root *graph.Node) Explanation {
	e := Explanation{Root: explainNode(chosen.Root, root), Advice: slices.Clone(chosen.Advice)}
	if estimate := chosen.Root.Output().Estimate; !estimate.Guessed {
		whole := func(n float64) int64 { return int64(min(math.Round(n), 1e18)) }
		e.Estimate = &Estimate{whole(estimate.Read), whole(estimate.Held), whole(estimate.Bytes)}
	}
	return e
}

// Explain describes the shape's operators. While it is lent, their counts are those from before.
func (s *Shape) Explain() Explanation {
	if s.loan != nil {
		return s.loan.explanation
	}
	s.graph.Measure()
	e := explainPlan(s.plan, s.root.Node())
	e.Pushes = s.pushes
	e.PushTime = s.timed.Time / time.Duration(max(s.timed.Count, 1))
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
