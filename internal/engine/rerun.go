package engine

import (
	"context"

	res "github.com/freshet-db/freshet/internal/result"
	"github.com/freshet-db/freshet/internal/seq"
	"github.com/freshet-db/freshet/internal/sqlite"
	"github.com/freshet-db/freshet/internal/value"
	"github.com/freshet-db/freshet/pipeline"
)

// run is one rerun of a query by SQLite, and what it gave.
type run struct {
	result *result
	query  *pipeline.Query
	before seq.Tree[value.Row]
	rows   seq.Tree[value.Row]
	clock  bool
	err    error
}

func (r *result) needsRun() bool { return r.stale && r.reason != "" }

// rerunLocked reruns those of the results that need it, apart on twin, or if that is nil in the engine's
// own snapshot. The caller holds their turns.
func (e *Engine) rerunLocked(ctx context.Context, results []*result, twin *sqlite.Conn) (map[*result]*Snapshot, error) {
	var runs []*run
	for _, r := range results {
		if r.needsRun() {
			runs = append(runs, &run{result: r, query: r.query, before: r.rows.Freeze()})
			r.stale, r.inFlight = false, true
		}
	}
	finished := false
	defer func() {
		for _, run := range runs {
			if run.result.inFlight = false; !finished {
				run.result.expire()
			}
		}
	}()
	execute := func(conn *sqlite.Conn) {
		for _, run := range runs {
			run.execute(conn)
		}
	}
	if twin != nil {
		twin.FixPlans(false) // a user's query gets the plan that it would on their own connection
		e.readApartLocked(ctx, twin, func(context.Context) { execute(twin) })
	} else if len(runs) > 0 {
		ctx, cancel := e.bound(ctx)
		defer cancel()
		defer e.file.conn.InterruptOn(ctx)()
		execute(e.file.conn)
	}
	if err := e.usableLocked(ctx); err != nil {
		return nil, err
	}
	if len(runs) > 0 && e.file.db.Verify() != nil { // a file that is read without locks may have been torn
		return nil, errOvertaken
	}
	finished = true
	snapshots := make(map[*result]*Snapshot, len(runs))
	for _, run := range runs {
		e.reruns++
		snapshots[run.result] = run.finishLocked()
	}
	return snapshots, nil
}

func (run *run) finishLocked() *Snapshot {
	r := run.result
	if r.reason == "" { // a schema change has overtaken the run, so only its own reader gets it
		return newSnapshot(run.query, run.rows, run.err)
	}
	if r.clock = run.clock; run.err == nil {
		r.rows = run.rows
		r.tentative = r.tentative && r.touched // else SQLite has passed the very rows that operators failed on
	}
	r.publishLocked(&run.before, run.query, run.err)
	return r.snapshotLocked()
}

func (run *run) execute(conn *sqlite.Conn) {
	stmt, err := conn.Cached(run.query.SQL)
	if err != nil {
		run.err = err
		return
	}
	var rows []value.Row
	run.err = stmt.Each(run.result.args, func(stmt *sqlite.Stmt) bool {
		row := stmt.Row()
		for i, v := range row {
			if i < len(run.query.Nested) && run.query.Nested[i] {
				row[i] = v.Outward()
			} else {
				row[i] = v.Plain()
			}
		}
		rows = append(rows, row)
		return true
	})
	if run.clock = stmt.Clock; run.err == nil {
		run.rows = res.Rekey(&run.before, rows)
	}
}
