package engine

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/freshet-db/freshet/internal/result"
	"github.com/freshet-db/freshet/internal/seq"
	"github.com/freshet-db/freshet/internal/sqlite"
	"github.com/freshet-db/freshet/internal/value"
	"github.com/freshet-db/freshet/internal/work"
	"github.com/freshet-db/freshet/operators"
	"github.com/freshet-db/freshet/pipeline"
	"github.com/freshet-db/freshet/pipeline/plan"
)

// run is one run of a result's query by SQLite, and what it gave.
type run struct {
	result  *Result
	query   *pipeline.Query
	before  seq.Tree[value.Row]
	rival   *attempt // the build that it races, if any
	standIn bool     // operators are on their way

	runStamp
	rows  seq.Tree[value.Row]
	err   error
	meter work.Meter
	took  time.Duration

	// Of a recursive query, which may never end:
	budget, bytes int64
	allowed       work.Units
	start         time.Time
	runaway       error
}

// rowBytes is what a row of a result takes besides its values.
const rowBytes = 96

// runStamp says what a run has seen.
type runStamp struct {
	generation uint64 // of its result, as it began
	version    uint64
	clock      bool // it read the clock
}

func (r *Result) newRunLocked() *run {
	run := &run{result: r, query: r.query, before: r.rows.Freeze(), rival: r.attempt}
	run.runStamp = runStamp{generation: r.generation, version: r.engine.version}
	run.standIn = r.demoted == nil && (r.fallback.kind == interim || r.fallback.kind == building)
	if r.query.Recursive {
		const perByte, least, most = 40, 2000 * work.Millisecond, 60_000 * work.Millisecond
		run.budget, run.allowed, run.start = max(r.engine.config.MemoryBudget, 1<<20), least, time.Now()
		if !r.fallback.endless {
			run.allowed = max(work.Units(min(run.budget, int64(most/perByte)))*perByte, least)
		}
	}
	run.meter.Start(run.limit)
	return run
}

// limit stops a recursion once its rows have filled the budget, or it has done about the work that it takes to.
func (run *run) limit(spent work.Units) error {
	const slack = 4 // steps on ever longer values count for too little, so the time counts as well
	if run.query.Recursive && (run.bytes > run.budget || spent > run.allowed || time.Since(run.start) > slack*run.allowed.Duration()) {
		run.runaway = fmt.Errorf("%w within the memory budget of %s, which ivm.MemoryBudget or --memory raises", operators.ErrRunaway, humanize.IBytes(uint64(run.budget)))
		return run.runaway
	}
	if run.rival != nil {
		return run.rival.limitRival(spent)
	}
	return nil
}

// beaten reports whether operators have made the run needless.
func (run *run) beaten() bool { return run.rival != nil && run.rival.won.Load() }

func (run *run) execute(conn *sqlite.Conn) {
	sql, args, err := plan.Spread(run.query.SQL, run.result.args)
	var stmt *sqlite.Stmt
	if err == nil {
		stmt, err = conn.Cached(sql)
	}
	if err != nil {
		run.err = err
		return
	}
	conn.CountOn(&run.meter)
	defer conn.CountOn(nil)
	start := time.Now()
	var rows []value.Row
	run.err = stmt.Each(args, func(stmt *sqlite.Stmt) bool {
		row := stmt.Row()
		for i, v := range row {
			if i < len(run.query.Nested) && run.query.Nested[i] {
				row[i] = v.Outward()
			} else {
				row[i] = v.Plain()
			}
		}
		rows = append(rows, row)
		run.meter.Add(work.Row + work.Hold)
		if run.query.Recursive {
			size, _ := row.Size()
			run.bytes += int64(size) + rowBytes
		}
		return true
	})
	run.err = cmp.Or(run.runaway, run.err)
	run.clock = stmt.Clock
	if run.err == nil {
		run.rows = result.Rekey(&run.before, rows)
	}
	run.took = time.Since(start)
}

// finishLocked publishes what the run gave, unless its result has moved on, and returns it for its own reader.
func (run *run) finishLocked() *Snapshot {
	r := run.result
	run.countLocked()
	if r.state != due || r.query != run.query || r.lastRun.generation > run.generation {
		return newSnapshot(run.query, run.rows, run.err)
	}
	if r.generation == run.generation {
		r.moveLocked(ran)
		r.vouched = run.err == nil && !run.clock
		if r.fallback.kind == tentative && run.err == nil { // SQLite has passed the very rows that operators failed on
			r.fallback.kind = lasting
		}
	}
	before := r.rows
	r.lastRun = run.runStamp
	if run.err == nil {
		r.rows = run.rows
		if !r.guessed {
			r.guessed, r.keying, r.bridge = true, newKeying(), nil
		}
	}
	r.publishLocked(&before, run.err)
	snapshot := r.snapshotLocked()
	if r.fallback.kind == costly && !r.noRoom.resting() && r.ledger.paid() {
		r.funds = r.ledger.fund()
		r.loseLocked()
	}
	return snapshot
}

func (run *run) countLocked() {
	r, spent := run.result, run.meter.Spent()
	if !run.standIn {
		r.engine.reruns++
	}
	r.work.Rerun = spent
	if r.ledger != nil {
		r.ledger.noteRun(spent)
	}
	r.countFirstLocked(spent)
	if a := r.attempt; a != nil {
		r.countFirstLocked(work.Units(a.spent.Load()))
		a.finishRival(spent)
	}
}

func (r *Result) changesWithTime() bool {
	return r.lastRun.clock || r.damaged() || r.lacksRoom() || r.state == failed && r.query != nil && r.query.Timed()
}

// refreshLaterLocked sees to it that the results which time alone can change expire.
func (e *Engine) refreshLaterLocked() {
	if e.refresh != nil || e.closed.Load() {
		return
	}
	e.refresh = time.AfterFunc(e.config.Refresh, func() {
		if e.lock(context.Background()) != nil {
			return
		}
		defer e.unlock()
		e.refresh = nil
		for r := range e.notLive {
			if r.changesWithTime() {
				r.expireLocked()
			}
		}
	})
}
