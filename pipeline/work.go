package pipeline

import (
	"slices"

	"github.com/freshet-db/freshet/graph"
	"github.com/freshet-db/freshet/internal/sqlite"
	"github.com/freshet-db/freshet/internal/value"
	"github.com/freshet-db/freshet/internal/work"
	"github.com/freshet-db/freshet/pipeline/physical"
	"github.com/freshet-db/freshet/pipeline/plan"
	"github.com/freshet-db/freshet/storage/table"
)

// countCalls returns the catalog's Evaluate, counted as a graph's work.
func countCalls(g *graph.Graph, catalog *plan.Catalog) func(string, value.Row) (value.Value, error) {
	return func(sql string, args value.Row) (value.Value, error) {
		g.Meter().Add(work.Call)
		return catalog.Evaluate(sql, args)
	}
}

// startWork counts a step of the shape's graph, and the statements that it runs, until endWork.
func (s *Shape) startWork(limit work.Limit) {
	s.graph.Meter().Start(limit)
	if s.pipeline.onFile {
		s.session.Conn.CountOn(s.graph.Meter())
	}
}

func (s *Shape) endWork() work.Units {
	if s.pipeline.onFile {
		s.session.Conn.CountOn(nil)
	}
	spent := s.graph.Meter().Spent()
	s.graph.Meter().Start(nil)
	return spent
}

// PushWork returns the work of all the shape's pushes.
func (s *Shape) PushWork() work.Units { return s.pushWork }

// Work returns what opening the result took.
func (r *Result) Work() work.Units { return r.opened }

// Describe explains a plan whose operators are still being built.
func (p *Pipeline) Describe(chosen *Plan) Explanation {
	if s := p.Find(chosen); s != nil {
		return s.Explain()
	}
	return Explanation{Root: explainNode(chosen.Root, &graph.Node{}), Advice: slices.Clone(chosen.Advice)}
}

// Copied estimates the rows that the store must copy before a plan can be opened, on a snapshot's connection.
// It may be called at any time.
func (p *Pipeline) Copied(n physical.Node, conn *sqlite.Conn) (rows int64) {
	if source, ok := n.(*physical.Source); ok && source.Want().OldRows {
		rows, _ = p.store.Table(&table.Session{Conn: conn}, source.Scan.Table).Size() // opening meets the error again
	}
	for _, input := range n.Inputs() {
		rows += p.Copied(input, conn)
	}
	return rows
}
