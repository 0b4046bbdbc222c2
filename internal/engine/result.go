package engine

import (
	"errors"
	"slices"

	"github.com/freshet-db/freshet/internal/seq"
	"github.com/freshet-db/freshet/internal/sqlite"
	"github.com/freshet-db/freshet/internal/value"
	"github.com/freshet-db/freshet/pipeline"
	"github.com/freshet-db/freshet/storage/table"
)

// resultID is what equal views have in common.
type resultID struct{ sql, args string }

// Result is a query with its arguments, shared by all views of them. The engine's mutex covers it.
type Result struct {
	engine *Engine
	id     resultID
	args   value.Row
	serial uint64 // orders results by age
	users  int    // views, and readings under way
	views  int

	state      state
	generation uint64        // counts its moves, so that a job can tell whether it has been overtaken
	fallback   fallback      // in the states due and ran
	job        chan struct{} // closed when the job that is computing it ends; nil if there is none

	query     *pipeline.Query  // nil if it does not compile
	wants     []pipeline.Want  // that it has asked of the feed
	plan      *pipeline.Plan   // from when it is chosen until it is opened
	partition *pipeline.Result // nil unless it has operators
	builds    int
	buildTime buildTime
	work      Work

	columns *Columns
	rows    seq.Tree[value.Row] // the last good ones, while it is not live
	err     error
	lastRun runStamp

	edition  uint64    // counts the changes that a reader could see
	snapshot *Snapshot // nil when there is a newer version
	waiting  []*place  // the followers to wake at its next change
}

// resultLocked returns the result that equal views have, or a new one with no user.
func (e *Engine) resultLocked(query string, given arguments) (*Result, error) {
	q, err := e.pipeline.Prepare(query)
	if err != nil {
		return nil, err
	}
	args, err := given.arrange(q.Params)
	if err != nil {
		return nil, err
	}
	id := resultID{query, string(value.AppendRow(nil, args))}
	r := e.results[id]
	if r == nil {
		e.serial++
		r = &Result{engine: e, id: id, args: args, serial: e.serial}
		e.results[id] = r
		e.noteNotLiveLocked(r)
	}
	return r, nil
}

// releaseLocked drops one user, and with the last one everything that r holds.
func (r *Result) releaseLocked() {
	e := r.engine
	r.users--
	if r.users > 0 {
		return
	}
	delete(e.results, r.id)
	r.moveLocked(closed)
	if e.closed.Load() {
		return
	}
	if r.partition != nil {
		r.partition.Close()
	}
	r.watchLocked(nil)
	r.partition, r.rows, r.snapshot = nil, seq.Tree[value.Row]{}, nil
}

// watchLocked asks the feed for what r needs of its tables, in place of what it did before. Its shape asks too,
// but the store must not forget a table while that is being rebuilt.
func (r *Result) watchLocked(wants []pipeline.Want) {
	for _, w := range wants {
		r.engine.feed.Watch(w.Table, w.Want)
	}
	for _, w := range r.wants {
		r.engine.feed.Unwatch(w.Table, w.Want)
	}
	r.wants = wants
}

// prepareLocked has the store get ready for r's plan, and reports whether it is.
func (r *Result) prepareLocked() (ready bool) {
	r.watchLocked(r.plan.Wants)
	return !slices.ContainsFunc(r.wants, func(w pipeline.Want) bool { return !r.engine.store.Prepare(w.Table) })
}

func (r *Result) needsOldRows() bool {
	return slices.ContainsFunc(r.wants, func(w pipeline.Want) bool { return w.OldRows })
}

// watchAllLocked has the feed report any change to the tables of a result that has no plan.
func (r *Result) watchAllLocked() {
	var wants []pipeline.Want
	for _, name := range r.query.Tables {
		wants = append(wants, pipeline.Want{Table: name, Want: table.Want{All: true}})
	}
	r.watchLocked(wants)
	for _, w := range wants {
		r.engine.store.Prepare(w.Table)
	}
}

// readsAny reports whether a batch can have changed r.
func (r *Result) readsAny(batch table.Batch) bool {
	if r.query == nil { // only a new schema can mend it
		return false
	}
	return r.query.Opaque || slices.ContainsFunc(batch.Deltas, func(d table.Delta) bool { return slices.Contains(r.query.Tables, d.Table) })
}

// opaque reports whether r reads something whose changes the feed cannot tell.
func (r *Result) opaque() bool { return r.query != nil && r.query.Opaque }

// damaged reports whether r has a failure that may pass with no change to the database.
func (r *Result) damaged() bool {
	return r.err != nil && r.state.current() && (errors.Is(r.err, pipeline.ErrDamaged) || sqlite.Panicked(r.err))
}

func (r *Result) currentRows() *seq.Tree[value.Row] {
	if r.state == live {
		return &r.partition.Rows
	}
	return &r.rows
}

// The pipeline calls the next four methods, with the mutex held.

// Changed implements pipeline.Listener.
func (r *Result) Changed(visible bool) {
	if r.state == live {
		r.changedLocked(visible)
	}
}

// Behind implements pipeline.Listener.
func (r *Result) Behind() {
	r.rows = r.partition.Rows.Freeze()
	r.moveLocked(behind)
}

// CaughtUp implements pipeline.Listener.
func (r *Result) CaughtUp() { r.goLiveLocked() }

// Lost implements pipeline.Listener.
func (r *Result) Lost(cause error) {
	if r.state == closed { // after the engine, and so without its partition
		return
	}
	if cause != nil {
		r.engine.log.Debug("freshet: rebuilding a view", "query", r.id.sql, "cause", cause)
	}
	r.rows, r.partition = r.currentRows().Freeze(), nil
	r.loseLocked()
}

func (r *Result) goLiveLocked() {
	before := r.rows
	r.rows, r.lastRun = seq.Tree[value.Row]{}, runStamp{}
	r.moveLocked(live)
	r.publishLocked(&before, nil)
}

// publishLocked tells readers of rows or an error that have replaced what was there.
func (r *Result) publishLocked(before *seq.Tree[value.Row], err error) {
	e := r.engine
	if (err == nil) != (r.err == nil) || err != nil && err.Error() != r.err.Error() {
		r.err, r.snapshot = err, nil
		r.wakeLocked()
		if err != nil && r.views > 0 {
			e.failed.Add(1)
			e.log.Warn("freshet: a view has failed", "query", r.id.sql, "error", err)
		}
	}
	if r.changesWithTime() {
		e.refreshLaterLocked()
	}
	if err != nil {
		return
	}
	redefined := r.columns == nil || !r.columns.describes(r.query)
	if redefined {
		r.columns = columnsOf(r.query)
	}
	r.changedLocked(redefined || !seq.Equal(before, r.currentRows(), value.SameRow))
}

// changedLocked notes new rows. If they are not visibly so, only their keys differ.
func (r *Result) changedLocked(visible bool) {
	r.snapshot = nil
	if visible {
		r.engine.updates += int64(r.views)
		r.edition++
		r.wakeLocked()
	}
}
