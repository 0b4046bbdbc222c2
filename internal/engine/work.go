package engine

import (
	"context"

	"github.com/freshet-db/freshet/internal/work"
)

// Work is what a view has cost, in counts.
type Work struct {
	First  work.Units // all that was done for it before its first result, by operators and by SQLite
	Build  work.Units // its last build, finished or given up
	Rerun  work.Units // SQLite's last whole run of its query; 0 if there has been none
	Pushes work.Units // all those of its operators, which other views may share
}

func (r *Result) countFirstLocked(spent work.Units) {
	if r.columns == nil {
		r.work.First += spent
	}
}

func (r *Result) workLocked() Work {
	w := r.work
	if r.partition != nil {
		w.Pushes = r.partition.Shape().PushWork()
	}
	return w
}

// Work returns what the view has cost. It is zero once the view is closed.
func (v *View) Work() Work {
	v.engine.mu.Lock()
	defer v.engine.mu.Unlock()
	if v.result == nil {
		return Work{}
	}
	return v.result.workLocked()
}

// Measure has SQLite run a query, and returns the work that a view's is to be compared with. Views wait meanwhile.
func (e *Engine) Measure(ctx context.Context, query string, given []any) (spent work.Units, err error) {
	converted, err := convert(given)
	if err != nil {
		return 0, err
	}
	err = e.current(ctx, func() error {
		if !e.store.Traits().RunsSQL {
			return ErrNoSQL
		}
		q, err := e.pipeline.Prepare(query)
		if err != nil {
			return err
		}
		args, err := converted.arrange(q.Statement)
		if err != nil {
			return err
		}
		defer e.store.Conn().InterruptOn(ctx)()
		measured := run{result: &Result{engine: e, args: args}, query: q}
		measured.execute(e.store.Conn())
		spent = measured.meter.Spent()
		return measured.err
	})
	return spent, err
}
