package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/freshet-db/freshet/internal/seq"
	"github.com/freshet-db/freshet/internal/value"
	"github.com/freshet-db/freshet/internal/wire"
	"github.com/freshet-db/freshet/pipeline"
	"github.com/freshet-db/freshet/pipeline/plan"
)

// resultID is what equal views have in common.
type resultID struct{ sql, args string }

// result is a query with its arguments, shared by all views of them. It is live (operators keep it up),
// rerun (it has a reason), or failed (it has only an error). The engine's mutex covers it.
type result struct {
	engine  *Engine
	id      resultID
	args    value.Row
	serial  uint64 // orders results, and with them their rerun locks
	users   int    // views, and calls that are opening it
	views   int
	started bool // it has been computed, or has failed to be

	query   *pipeline.Query // nil if it does not compile
	tables  []string        // that it is counted on
	columns *Columns
	live    *pipeline.Result
	rows    seq.Tree[value.Row] // the last good rows while it is not live
	err     error

	reason string // why it is rerun
	// tentative is set if it is rerun only because operators met an error. Should SQLite meet one too,
	// the next change gives operators another chance.
	tentative bool
	stale     bool          // it is loose, and must be computed again before it is read
	clock     bool          // its last run read the clock
	inFlight  bool          // it is being rerun, so its rows are older than the other views'
	running   chan struct{} // held while it is first computed, and while it is rerun

	snapshot *Snapshot // nil when there is a newer version
	waiting  []*place  // the followers to wake at its next change
}

// Changed implements pipeline.Listener.
func (r *result) Changed(visible bool) {
	if r.snapshot = nil; visible {
		r.engine.updates += int64(r.views)
		r.wake()
	}
}

// Lost implements pipeline.Listener.
func (r *result) Lost(cause error) {
	if cause != nil {
		r.engine.log.Debug("freshet: rebuilding a view", "query", r.id.sql, "cause", cause)
	}
	r.rows, r.live = r.live.Rows.Freeze(), nil
	r.engine.lost = append(r.engine.lost, r)
}

// reads reports whether a change of a table can change r. The table "" stands for any commit.
func (r *result) reads(table string) bool {
	if table == "" {
		return r.query != nil && r.query.Opaque
	}
	return slices.Contains(r.tables, table)
}

func (r *result) expire() {
	r.stale = true
	r.wake()
}

// damaged reports whether r's failure may pass with no change to the database.
func (r *result) damaged() bool { return errors.Is(r.err, pipeline.ErrDamaged) }

func (r *result) currentRows() *seq.Tree[value.Row] {
	if r.live != nil {
		return &r.live.Rows
	}
	return &r.rows
}

// prepareLocked compiles r's query against the present schema, and reports whether its tables are captured.
func (r *result) prepareLocked() (logged bool, err error) {
	e, before := r.engine, r.tables
	if r.query, err = e.pipeline.Prepare(r.id.sql); err != nil {
		return true, err // its tables stay watched: the schema change that mends it need not make them anew
	}
	if r.tables, logged = r.query.Tables, true; e.file != nil {
		logged = e.file.watch(r.tables)
		e.file.unwatch(before)
	}
	r.reason, r.tentative = "", false
	if err := e.unsupported(r.query); err != nil {
		r.reason = err.Error()
	} else if e.file != nil && e.file.capture == nil {
		r.reason = "the file is read-only, so its changes cannot be logged"
	}
	return logged, nil
}

// unsupported returns why operators cannot keep a query up, or nil.
func (e *Engine) unsupported(q *pipeline.Query) error {
	if q.Unsupported == nil && e.file != nil && !e.file.utf8 {
		return &plan.Unsupported{Reason: "the file's text is UTF-16"}
	}
	return q.Unsupported
}

func (e *Engine) mayRerun() bool { return e.file != nil && !e.config.NoReruns }

// settleLocked records the outcome of compiling or opening r, whose rows were before.
func (r *result) settleLocked(before *seq.Tree[value.Row], err error) {
	e := r.engine
	var unsupported *plan.Unsupported
	switch {
	case errors.As(err, &unsupported), errors.Is(err, plan.ErrClock):
		r.reason, err = err.Error(), nil
	case err != nil && r.query != nil && e.mayRerun() && !errors.Is(err, pipeline.ErrDamaged):
		// Operators evaluate some expressions on rows that SQLite would skip, so SQLite has the last word.
		r.reason, r.tentative, err = "operators met an error that SQLite does not: "+err.Error(), true, nil
	case err != nil:
		r.reason = ""
	}
	if r.reason != "" && !e.mayRerun() {
		r.reason, err = "", fmt.Errorf("%w: %s", ErrNotIncremental, r.reason)
	}
	if delete(e.loose, r); r.live == nil {
		e.loose[r] = struct{}{}
	}
	if r.stale, r.clock = false, false; r.reason != "" {
		r.expire()
		return
	}
	if r.live != nil {
		r.rows = seq.Tree[value.Row]{}
	}
	r.publishLocked(before, r.query, err)
}

// publishLocked tells readers of rows or an error that have replaced what was there.
func (r *result) publishLocked(before *seq.Tree[value.Row], q *pipeline.Query, err error) {
	failureChanged := (err == nil) != (r.err == nil) || err != nil && err.Error() != r.err.Error()
	if failureChanged {
		if r.err, r.snapshot = err, nil; err != nil && r.views > 0 {
			r.engine.failed.Add(1)
			r.engine.log.Warn("freshet: a view has failed", "query", r.id.sql, "error", err)
		}
		r.wake()
	}
	if err != nil {
		return
	}
	renamed := r.columns == nil || !slices.Equal(r.columns.SQL, q.Columns)
	if renamed {
		r.columns = &Columns{SQL: q.Columns, JSON: wire.Names(q.Columns)}
	}
	r.Changed(renamed || !seq.Equal(before, r.currentRows(), value.SameRow))
}

// rebuildLocked builds the lost results again, in the present snapshot.
func (e *Engine) rebuildLocked() {
	for len(e.lost) > 0 {
		r := e.lost[len(e.lost)-1]
		if e.lost = e.lost[:len(e.lost)-1]; r.users == 0 || r.live != nil {
			continue
		}
		e.rebuilds++
		before := r.rows.Freeze()
		logged, err := r.prepareLocked()
		if !logged {
			signal(e.file.mend)
		}
		if err == nil && r.reason == "" {
			err = r.openLocked(e.life)
		}
		r.settleLocked(&before, err)
	}
}

func (r *result) openLocked(ctx context.Context) (err error) {
	e := r.engine
	if e.file != nil {
		defer e.file.conn.Honour(ctx)()
	}
	r.live, err = e.pipeline.Open(ctx, r.query, r.args, r)
	return err
}

// inlineBudget is how long a new partition of running operators may keep the other views waiting.
const inlineBudget = 20 * time.Millisecond

// startLocked computes a new result for the first time. It may release the mutex meanwhile. It returns an
// error only if that is the caller's own: what the query meets is left in r.
func (r *result) startLocked(ctx context.Context) error {
	e := r.engine
	logged, err := r.prepareLocked()
	if !logged {
		// Never wait for the write lock, which the caller may hold. Without it, the view is rebuilt
		// after each commit until the lock comes free.
		e.file.release()
		_ = e.file.capture.Mend(ctx, false)
		if failure := e.catchUpLocked(); failure != nil {
			return failure
		}
		logged, err = r.prepareLocked()
	}
	if e.file != nil && e.file.capture != nil && (!logged || e.file.capture.Due()) {
		signal(e.file.mend)
	}
	if err == nil && r.reason == "" {
		err = r.computeLocked(ctx)
	}
	if failure := e.usableLocked(ctx); failure != nil && (err != nil || e.closed) {
		return failure
	}
	if e.behind {
		return err
	}
	if r.started = true; !slices.Contains(e.lost, r) {
		r.settleLocked(&seq.Tree[value.Row]{}, err)
	}
	return nil
}

func (r *result) computeLocked(ctx context.Context) error {
	e := r.engine
	if e.file == nil {
		return r.openLocked(ctx)
	}
	if e.pipeline.Wired(r.query) {
		brief, cancel := context.WithTimeout(ctx, inlineBudget)
		defer cancel()
		if err := r.openLocked(brief); err == nil || brief.Err() == nil || ctx.Err() != nil {
			return err
		}
	}
	err := e.openApartLocked(ctx, r)
	if !errors.Is(err, errOvertaken) {
		return err
	}
	if _, err = r.prepareLocked(); err != nil || r.reason != "" {
		return err
	}
	return r.openLocked(ctx)
}

// releaseLocked drops one user, and with the last one everything that r holds.
func (r *result) releaseLocked() {
	e := r.engine
	if r.users--; r.users > 0 {
		return
	}
	delete(e.results, r.id)
	delete(e.loose, r)
	if e.closed {
		return
	}
	if r.live != nil {
		r.live.Close()
	}
	if e.file != nil {
		e.file.unwatch(r.tables)
	}
	r.live, r.rows, r.snapshot = nil, seq.Tree[value.Row]{}, nil
	if len(e.lost) > 0 && e.file != nil && !e.file.conn.InTransaction() {
		_ = e.currentLocked(e.life, func() error { return nil }) // closing has damaged a shape that others use
	} else {
		e.rebuildLocked()
	}
}
