package pipeline

import (
	"github.com/freshet-db/freshet/graph"
	"github.com/freshet-db/freshet/internal/value"
	"github.com/freshet-db/freshet/internal/work"
	"github.com/freshet-db/freshet/pipeline/plan"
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
