package pipeline

import (
	"context"
	"slices"
	"time"

	"github.com/freshet-db/freshet/graph"
	"github.com/freshet-db/freshet/internal/value"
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
}

// Explain plans a query without running it.
func (p *Pipeline) Explain(ctx context.Context, q *Query, args value.Row) (Explanation, error) {
	s, err := p.newShape(ctx, q, slices.Concat(args, q.lifted), p.conn)
	if err != nil {
		return Explanation{}, err
	}
	defer s.teardown()
	return s.explain(), nil
}

// ShapeID is equal for results that share operators.
type ShapeID struct{ shape *shape }

// Shape identifies the result's operators.
func (r *Result) Shape() ShapeID { return ShapeID{r.shape} }

// Explain describes the result's operators.
func (r *Result) Explain() Explanation { return r.shape.explain() }

func (s *shape) explain() Explanation {
	e := Explanation{Root: explainNode(s.root.Node()), Advice: slices.Clone(s.advice), Pushes: s.pushes}
	if s.pushes > 0 {
		e.PushTime = s.pushTime / time.Duration((s.pushes+timedEvery-1)/timedEvery)
	}
	return e
}

func explainNode(n *graph.Node) *Operator {
	return &Operator{n.Name, n.Detail, mapped(n.Inputs, explainNode), n.Partitions, n.Held, n.Read, n.Changes}
}

// Mode returns "incremental" or "rerun".
func (e Explanation) Mode() string {
	if e.Rerun {
		return "rerun"
	}
	return "incremental"
}
