package graph

import "github.com/freshet-db/freshet/internal/work"

// Meter returns what counts the graph's work. Whoever begins a step starts it, and its limit stops the step.
func (g *Graph) Meter() *work.Meter { return &g.meter }

// collect counts the work that shows in the nodes' own counts.
func (g *Graph) collect() {
	for _, n := range g.nodes {
		n.collect()
	}
}

func (n *Node) collect() {
	if n.collected != (counts{n.Held, n.Partitions, n.Changes}) {
		n.collectChanged()
	}
}

func (n *Node) collectChanged() {
	was := &n.collected
	held, opened := max(n.Held-was.held, 0), max(n.Partitions-was.partitions, 0)
	n.graph.meter.Add(work.Units(held)*work.Hold + work.Units(opened)*work.Partition + work.Units(n.Changes-was.changes)*work.Change)
	n.graph.rows += n.Held - was.held
	*was = counts{n.Held, n.Partitions, n.Changes}
}

// counts is those of a node that tell of work.
type counts struct {
	held, partitions int
	changes          int64
}

// Held returns the sum of the nodes' Held, as of the last step or check of its limit.
func (g *Graph) Held() int { return g.rows }

// abandoned unwinds a push that has passed its limit.
type abandoned struct{ error }

// Pass counts a change that an operator makes or hands on. If the push has passed its limit, Pass does not
// return, and the graph is damaged. So the loops that multiply changes need no way out of their own.
func (g *Graph) Pass() {
	g.meter.Add(work.Change)
	if err := g.meter.Err(); err != nil && g.pushing {
		panic(abandoned{err})
	}
}
