package engine

import (
	"errors"
	"slices"

	"github.com/freshet-db/freshet/internal/seq"
	"github.com/freshet-db/freshet/internal/sqlite"
	"github.com/freshet-db/freshet/internal/value"
	"github.com/freshet-db/freshet/pipeline"
)

// resultID is what equal views have in common.
type resultID struct{ sql, args string }

// result is a query with its arguments, shared by all views of them. It is live, which means that
// operators keep it up, or else loose: rerun (it has a reason), failed, or yet to be built. The engine's
// mutex covers it.
type result struct {
	engine *Engine
	id     resultID
	args   value.Row
	serial uint64 // orders results, and with them their turns
	users  int    // views, and calls that are computing it
	views  int
	built  bool // at least once, if only to fail
	slow   bool // its last build was long, so trying the next within a push would be in vain

	query   *pipeline.Query // nil if it does not compile
	tables  []string        // that it is counted on
	columns *Columns
	live    *pipeline.Result
	rows    seq.Tree[value.Row] // the last good rows while it is not live
	err     error

	reason string // why it is rerun
	// tentative is set if it is rerun only because operators met an error. Until SQLite has passed the
	// same rows, each change gives operators another chance.
	tentative bool
	stale     bool          // it is loose, and must be computed again before it is read
	touched   bool          // it is loose, and a table has changed since operators last read it
	clock     bool          // its last run read the clock
	inFlight  bool          // it is being computed, so its rows are older than the other views'
	turn      chan struct{} // held by whoever computes it with the mutex released

	edition  uint64    // counts the changes that a reader could see
	snapshot *Snapshot // nil when there is a newer version
	waiting  []*place  // the followers to wake at its next change
}

// Changed implements pipeline.Listener.
func (r *result) Changed(visible bool) {
	if r.snapshot = nil; visible {
		r.engine.updates += int64(r.views)
		r.edition++
		r.wake()
	}
}

// Lost implements pipeline.Listener.
func (r *result) Lost(cause error) {
	if cause != nil {
		r.engine.log.Debug("freshet: rebuilding a view", "query", r.id.sql, "cause", cause)
	}
	r.rows, r.live = r.live.Rows.Freeze(), nil
	r.lose()
}

// lose has r built again.
func (r *result) lose() {
	e := r.engine
	r.reason, r.tentative, r.stale = "", false, true
	e.loose[r], e.lost = struct{}{}, append(e.lost, r)
}

// anyCommit stands for the tables whose changes are not logged.
const anyCommit = ""

// reads reports whether a change of a table can change r.
func (r *result) reads(table string) bool {
	if table == anyCommit {
		return r.query != nil && r.query.Opaque
	}
	return slices.Contains(r.tables, table)
}

func (r *result) expire() {
	r.stale = true
	r.wake()
}

// unsettled reports whether r must be computed, or waited for, before it is read.
func (r *result) unsettled() bool { return r.stale || r.inFlight }

// damaged reports whether r's failure may pass with no change to the database.
func (r *result) damaged() bool {
	return r.err != nil && (errors.Is(r.err, pipeline.ErrDamaged) || sqlite.Panicked(r.err))
}

func (r *result) currentRows() *seq.Tree[value.Row] {
	if r.live != nil {
		return &r.live.Rows
	}
	return &r.rows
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
	redefined := r.columns == nil || !r.columns.describes(q)
	if redefined {
		r.columns = columnsOf(q)
	}
	r.Changed(redefined || !seq.Equal(before, r.currentRows(), value.SameRow))
}

// releaseLocked drops one user, and with the last one everything that r holds.
func (r *result) releaseLocked() {
	e := r.engine
	if r.users--; r.users > 0 {
		return
	}
	delete(e.results, r.id)
	delete(e.loose, r)
	if e.closed.Load() {
		return
	}
	if r.live != nil {
		r.live.Close()
	}
	if e.file != nil {
		e.file.unwatch(r.tables)
	}
	r.live, r.rows, r.snapshot = nil, seq.Tree[value.Row]{}, nil
	e.rebuildLocked() // closing may have damaged a shape that others use
}
