package engine

import (
	"cmp"
	"context"
	"slices"

	"github.com/freshet-db/freshet/internal/diff"
	"github.com/freshet-db/freshet/internal/raw"
	"github.com/freshet-db/freshet/internal/seq"
	"github.com/freshet-db/freshet/internal/value"
	"github.com/freshet-db/freshet/pipeline"
)

// A loose result is computed by whoever next reads it. So a write only marks it, one that nobody reads
// costs nothing, and readers that come together share a run.

// hold takes a result's turn to be computed.
func (r *result) hold(ctx context.Context) error {
	select {
	case r.running <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	case <-r.engine.life.Done():
		return ErrClosed
	}
}

func (r *result) unhold() { <-r.running }

// run is one rerun, and what it gave.
type run struct {
	result *result
	query  *pipeline.Query
	before seq.Tree[value.Row]
	rows   seq.Tree[value.Row]
	clock  bool
	err    error
}

// refresh fills in a snapshot of each result, all at one version, having computed those that are stale.
func (e *Engine) refresh(ctx context.Context, results []*result, into []*Snapshot) (version uint64, err error) {
	inOrder := slices.Compact(slices.SortedFunc(slices.Values(results), func(a, b *result) int { return cmp.Compare(a.serial, b.serial) }))
	for _, r := range inOrder {
		if err := r.hold(ctx); err != nil {
			return 0, err
		}
		defer r.unhold()
	}
	err = e.current(ctx, func() error {
		for _, r := range inOrder {
			if r.users > 0 && r.stale && (r.reason == "" || r.tentative && r.err != nil) {
				e.lost = append(e.lost, r)
			}
		}
		e.rebuildLocked()
		var twin *raw.Conn
		if slices.ContainsFunc(results, (*result).needsRun) {
			if twin, err = e.twinLocked(); err != nil {
				return err
			}
		}
		version = e.version
		var runs []*run
		for _, r := range inOrder {
			if r.needsRun() {
				runs = append(runs, &run{result: r, query: r.query, before: r.rows.Freeze()})
				r.stale = false
				r.inFlight = true
			}
		}
		for i, r := range results {
			if !r.inFlight {
				into[i] = r.snapshotLocked()
			}
		}
		if len(runs) == 0 && twin == nil {
			return nil
		}
		e.apartLocked(ctx, twin, func(_ context.Context, conn *raw.Conn) {
			for _, run := range runs {
				run.execute(conn)
			}
		})
		return e.finishRunsLocked(ctx, runs, results, into)
	})
	return version, err
}

func (r *result) needsRun() bool { return r.users > 0 && r.stale && r.reason != "" }

func (e *Engine) finishRunsLocked(ctx context.Context, runs []*run, results []*result, into []*Snapshot) error {
	failure := e.usableLocked(ctx)
	for _, run := range runs {
		r := run.result
		if r.inFlight = false; failure != nil {
			r.expire()
			continue
		}
		e.reruns++
		snapshot := newSnapshot(run.query, run.rows, run.err)
		if r.query == run.query && r.reason != "" { // unless a schema change has overtaken the run
			if r.clock = run.clock; run.err == nil {
				r.rows = run.rows
			}
			r.publishLocked(&run.before, run.query, run.err)
			snapshot = r.snapshotLocked()
		}
		for i := range results {
			if results[i] == r {
				into[i] = snapshot
			}
		}
	}
	return failure
}

func (run *run) execute(conn *raw.Conn) {
	stmt, err := conn.Cached(run.query.SQL)
	if err != nil {
		run.err = err
		return
	}
	var rows []value.Row
	run.err = stmt.Each(run.result.args, func(stmt *raw.Stmt) bool {
		row := stmt.Row()
		for i, v := range row {
			if i < len(run.query.Nested) && run.query.Nested[i] && v.Kind() == value.KindText {
				v = value.JSON(v.Text())
			}
			row[i] = v.Outward()
		}
		rows = append(rows, row)
		return true
	})
	if run.clock = stmt.Clock; run.err == nil {
		run.rows = diff.Rekey(&run.before, rows)
	}
}
