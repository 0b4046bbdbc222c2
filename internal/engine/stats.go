package engine

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/freshet-db/freshet/internal/value"
	"github.com/freshet-db/freshet/pipeline"
	"github.com/freshet-db/freshet/pipeline/plan"
)

// Stats is what an engine holds and has done.
type Stats struct {
	Version  uint64
	Updates  int64 // times that a view's result has changed
	Rebuilds int64 // times that a result was computed again from its tables
	Reruns   int64 // times that SQLite ran a view's query, other than while its operators were on their way
	Replans  int64 // times that a result moved to a better plan

	Shapes     int   // sets of operators
	Stores     int   // of scratch storage
	Partitions int   // open in all operators
	Held       int   // rows, groups and keys in scratch storage
	RowsRead   int64 // from tables, by the operators that are running
	Indexes    int   // that the memory store keeps up

	Views []ViewStats // the oldest first
}

// ViewStats describes the equal views of one query and its arguments.
type ViewStats struct {
	Query       string
	Args        []string // as SQL
	Subscribers int
	Rows        int
	Err         error
	Work        Work
	pipeline.Explanation
}

// Stats returns the present figures, without catching up.
func (e *Engine) Stats() Stats {
	e.mu.Lock()
	defer e.mu.Unlock()
	totals := e.pipeline.Totals()
	s := Stats{
		Version: e.version, Updates: e.updates, Rebuilds: e.rebuilds, Reruns: e.reruns, Replans: e.replans,
		Shapes: totals.Shapes, Stores: totals.Stores, Partitions: totals.Partitions, Held: totals.Held, RowsRead: totals.Read,
		Indexes: e.store.Indexes(),
	}
	results := slices.SortedFunc(maps.Values(e.results), bySerial)
	explained := map[*pipeline.Shape]pipeline.Explanation{} // views that share operators share their description
	for _, r := range results {
		if r.views == 0 {
			continue
		}
		view := ViewStats{Query: r.id.sql, Subscribers: r.views, Rows: r.currentRows().Len(), Err: r.err, Work: r.workLocked()}
		for _, arg := range r.args {
			view.Args = append(view.Args, arg.String())
		}
		if r.partition != nil {
			view.Explanation = explained[r.partition.Shape()]
		}
		if view.Root == nil {
			view.Explanation = r.explainLocked()
		}
		if r.partition != nil {
			explained[r.partition.Shape()] = view.Explanation
		}
		s.Views = append(s.Views, view)
	}
	return s
}

// Failures counts the times that an open view has failed. It takes no lock.
func (e *Engine) Failures() int64 { return e.failed.Load() }

// Updates returns Stats().Updates, cheaply.
func (e *Engine) Updates() int64 {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.updates
}

func (r *Result) explainLocked() pipeline.Explanation {
	switch kind := r.fallback.kind; {
	case r.partition != nil:
		return r.partition.Shape().Explain()
	case r.demoted != nil && r.state != failed: // also while a build is tried again
		return pipeline.Explanation{Rerun: true, Reason: r.demoted.Error()}
	case kind == building && r.plan != nil:
		return r.engine.pipeline.Describe(r.plan)
	case kind == lasting, kind == tentative && r.err == nil: // with an error, SQLite has met one too
		return pipeline.Explanation{Rerun: true, Reason: r.fallback.reason}
	}
	return pipeline.Explanation{}
}

// Explain says how the view is kept up. It has no operators while the view has failed or is being rebuilt,
// or once it is closed.
func (v *View) Explain() pipeline.Explanation {
	v.engine.mu.Lock()
	defer v.engine.mu.Unlock()
	if v.result == nil {
		return pipeline.Explanation{}
	}
	return v.result.explainLocked()
}

// Explain says how a query would be kept up on a file that can be written, without running it or changing
// the file. With no arguments, it takes each to be NULL.
func (e *Engine) Explain(ctx context.Context, query string, given []any) (explanation pipeline.Explanation, err error) {
	converted, err := convert(given)
	if err != nil {
		return explanation, err
	}
	err = e.current(ctx, func() error {
		q, err := e.pipeline.Prepare(query)
		if err != nil {
			return err
		}
		args := make(value.Row, len(q.Params))
		if len(given) > 0 {
			if args, err = converted.arrange(q.Statement); err != nil {
				return err
			}
		}
		if q, err = e.pipeline.PrepareFor(query, args); err != nil {
			return err
		}
		err = unsupported(q, e.store.Traits().NoIndexes)
		if err == nil {
			explanation, err = e.pipeline.Explain(q, args)
		}
		if unsupported := (*plan.Unsupported)(nil); errors.As(err, &unsupported) {
			explanation, err = pipeline.Explanation{Rerun: true, Reason: unsupported.Reason}, nil
		}
		return err
	})
	return explanation, err
}
