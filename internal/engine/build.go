package engine

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/freshet-db/freshet/internal/seq"
	"github.com/freshet-db/freshet/internal/value"
	"github.com/freshet-db/freshet/pipeline"
	"github.com/freshet-db/freshet/pipeline/plan"
)

// To build a result is to compile its query and open its operators, for the first time or again.

// inlineBudget is how long builds may keep a file's writers and other views waiting.
const inlineBudget = 20 * time.Millisecond

func (r *result) needsBuild() bool { return r.users > 0 && r.stale && r.reason == "" }

// rebuildLocked builds the lost results again, in the present snapshot. On a file, what does not fit
// in the budget is left to the background, or to a reader who comes first.
func (e *Engine) rebuildLocked() {
	if len(e.lost) == 0 {
		return
	}
	ctx, f := e.life, e.file
	if f != nil {
		var cancel func()
		ctx, cancel = context.WithTimeout(ctx, inlineBudget)
		defer cancel()
	}
	for len(e.lost) > 0 {
		last := len(e.lost) - 1
		r := e.lost[last]
		e.lost[last], e.lost = nil, e.lost[:last]
		if r.needsBuild() && !r.inFlight && ctx.Err() == nil && (f == nil || f.conn.InTransaction() && !r.slow) {
			_ = r.buildLocked(ctx, false) // only the context can fail it
		}
		if r.needsBuild() {
			if r.wake(); f != nil {
				signal(f.rebuild)
			}
		}
	}
}

// buildLocked tries once to build r. If apart, the caller holds r's turn, and on a file the mutex may be
// released and the snapshot move on; r still needs a build if that has overtaken it. It returns only an
// error that is the caller's own: what the query meets is left in r.
func (r *result) buildLocked(ctx context.Context, apart bool) error {
	e, f := r.engine, r.engine.file
	r.inFlight = true
	defer func() { r.inFlight = false }()
	before, apart := r.rows.Freeze(), apart && f != nil
	err := r.prepareLocked()
	if err == nil && f != nil && f.captures() {
		// A table without capture has its views rebuilt after each commit, until it gets it.
		if logged := f.logs(r.tables); !logged && apart {
			r.reason = "" // it is not settled yet
			if err := e.captureLocked(); err != nil {
				return err
			}
			err = r.prepareLocked()
		} else if !logged || f.mendDue() {
			signal(f.mend)
		}
	}
	start := time.Now()
	switch {
	case err != nil || r.reason != "":
	case apart:
		err = r.openPolitelyLocked(ctx)
	default:
		err = r.openLocked(ctx)
	}
	r.slow = time.Since(start) > inlineBudget/2
	if failure := e.usableLocked(ctx); failure != nil && (err != nil || e.closed.Load()) {
		return failure
	}
	if e.behind {
		return err
	}
	if !errors.Is(err, errOvertaken) {
		r.settleLocked(&before, err)
	}
	return nil
}

// captureLocked tries to install capture for tables that have just become watched.
func (e *Engine) captureLocked() error {
	if e.mendLocked() == nil && e.file.needsMending() { // after an error, catching up meets it again
		signal(e.file.mend)
	}
	return e.catchUpLocked()
}

// prepareLocked compiles r's query against the present schema.
func (r *result) prepareLocked() (err error) {
	e, before := r.engine, r.tables
	r.reason, r.tentative, r.touched = "", false, false
	if r.query, err = e.pipeline.Prepare(r.id.sql); err != nil {
		return err // its tables stay watched: the schema change that mends it need not make them anew
	}
	if r.tables = r.query.Tables; e.file != nil {
		e.file.watch(r.tables)
		e.file.unwatch(before)
	}
	if err := e.unsupported(r.query); err != nil {
		r.reason = err.Error()
	} else if e.file != nil && !e.file.captures() {
		r.reason = "the file is read-only, so its changes cannot be logged"
	}
	return nil
}

// unsupported returns why operators cannot keep a query up, or nil.
func (e *Engine) unsupported(q *pipeline.Query) error {
	if q.Unsupported == nil && e.file != nil && !e.file.utf8 {
		return &plan.Unsupported{Reason: "the file's text is UTF-16"}
	}
	return q.Unsupported
}

func (e *Engine) mayRerun() bool { return e.file != nil && !e.config.NoReruns }

// openLocked opens r's operators with the mutex held.
func (r *result) openLocked(ctx context.Context) (err error) {
	e := r.engine
	ctx, cancel := e.bound(ctx)
	defer cancel()
	if e.file != nil {
		defer e.file.conn.InterruptOn(ctx)()
	}
	r.touched = false
	r.live, err = e.pipeline.Open(ctx, r.query, r.args, r)
	return err
}

// settleLocked records the outcome of building r, whose rows were before.
func (r *result) settleLocked(before *seq.Tree[value.Row], err error) {
	e := r.engine
	var unsupported *plan.Unsupported
	switch {
	case errors.As(err, &unsupported), errors.Is(err, plan.ErrClock):
		r.reason, err = err.Error(), nil
	case err != nil && r.query != nil && e.mayRerun() && !errors.Is(err, pipeline.ErrDamaged):
		// Operators evaluate some expressions on rows that SQLite would skip, so SQLite has the last word.
		r.reason, r.tentative, err = "operators met an error that SQLite does not: "+err.Error(), true, nil
	}
	if r.reason != "" && !e.mayRerun() {
		r.reason, err = "", fmt.Errorf("%w: %s", ErrNotIncremental, r.reason)
	}
	if r.built {
		e.rebuilds++
	}
	if r.built, r.clock = true, false; r.reason != "" {
		r.expire()
		return
	}
	if r.stale = err != nil && r.touched; r.stale { // the error may be gone already
		return
	}
	if r.live != nil {
		r.rows = seq.Tree[value.Row]{}
		delete(e.loose, r)
	}
	r.publishLocked(before, r.query, err)
}
