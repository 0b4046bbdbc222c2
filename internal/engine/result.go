package engine

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/freshet-db/freshet/internal/seq"
	"github.com/freshet-db/freshet/internal/sqlite"
	"github.com/freshet-db/freshet/internal/value"
	"github.com/freshet-db/freshet/internal/work"
	"github.com/freshet-db/freshet/pipeline"
	"github.com/freshet-db/freshet/storage/table"
)

// resultID is what equal views have in common.
type resultID struct{ sql, args, times string }

// Result is a query with its arguments, shared by all views of them. The engine's mutex covers it.
type Result struct {
	engine *Engine
	id     resultID
	args   value.Row
	times  value.Row // nil, or by parameter as in arguments
	serial uint64    // orders results by age
	users  int       // views, and readings under way
	views  int

	checks       []check              // of the columns that its times are compared with
	checkedQuery *pipeline.Query      // that those are for
	dependents   map[*Result]struct{} // those that it is a check of

	state      state
	generation uint64        // counts its moves, so that a job can tell whether it has been overtaken
	fallback   fallback      // in the states due and ran
	commits    uint64        // that have touched its tables while it was not live
	job        chan struct{} // closed when the run that is computing it ends; nil if there is none
	attempt    *attempt      // nil unless it is being built in the background

	query     *pipeline.Query  // nil if it does not compile
	wants     []pipeline.Want  // that it has asked of the feed
	watching  bool             // those are for the query as it was last compiled
	plan      *pipeline.Plan   // from when it is chosen until it is opened
	partition *pipeline.Result // nil unless it has operators
	builds    int
	buildTime buildTime

	ledger    *ledger // its query's
	work      Work
	tried     work.Units // by a build under the mutex that was cut short, since it was last built
	funds     work.Units // what the ledger has granted its next build
	demoted   error      // why it is rerun although operators could keep it up, until they do again
	peers     int        // the results that it was to share operators with, at its last build
	noRoom    *noRoom    // nil unless that found none
	displaced bool       // its last build lost its state to a full disk
	reads     int64      // of different versions, since a push last asked
	readAt    uint64
	settles   int64 // the engine's, when a push last asked

	columns            *Columns
	rows               seq.Tree[value.Row] // the last good ones, while it is not live
	err                error
	lastRun            runStamp
	vouched            bool   // rows are right for the engine's version
	kept               bool   // it is live, and still shows rows
	guessed            bool   // their keys are from a run by SQLite
	keying, planKeying keying // of the rows that it shows, and of its operators'
	bridge             *bridge

	edition   uint64        // counts the changes that a reader could see
	snapshot  *Snapshot     // nil when there is a newer version
	committed time.Duration // the Uptime of the last timed commit that may have changed it
	waiting   []*place      // the followers to wake at its next change
}

// resultLocked returns the result that equal views have, or a new one with no user.
func (e *Engine) resultLocked(query string, given arguments) (*Result, error) {
	q, err := e.pipeline.Prepare(query)
	if err != nil {
		return nil, err
	}
	args, err := given.arrange(q.Statement)
	if err != nil {
		return nil, err
	}
	var times value.Row
	if given.times != nil {
		times, _ = arguments{values: given.times, names: given.names}.assign(q.Params) // as the values have been
	}
	if times != nil && e.config.ZonelessTimes {
		args, err = e.zonelessLocked(q, args, times)
		if err != nil {
			return nil, err
		}
		times = nil
	}
	id := resultID{sql: query, args: string(value.AppendRow(nil, args))}
	if times != nil {
		id.times = string(value.AppendRow(nil, times))
	}
	r := e.resultByIDLocked(id, args)
	r.times = times
	return r, nil
}

func (e *Engine) resultByIDLocked(id resultID, args value.Row) *Result {
	r := e.results[id]
	if r == nil {
		e.serial++
		r = &Result{engine: e, id: id, args: args, serial: e.serial}
		e.results[id] = r
		e.noteNotLiveLocked(r)
	}
	return r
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
	r.useLedgerLocked(nil)
	r.setChecksLocked(nil)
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
	r.wants, r.watching = wants, true
}

// prepareLocked has the store get ready for r's plan, and reports whether it is.
func (r *Result) prepareLocked() (ready bool) { return r.prepareForLocked(r.plan) }

func (r *Result) prepareForLocked(chosen *pipeline.Plan) (ready bool) {
	r.watchLocked(chosen.Wants)
	return !slices.ContainsFunc(r.wants, func(w pipeline.Want) bool { return !r.engine.store.Prepare(w.Table) })
}

func (r *Result) needsOldRows() bool {
	return slices.ContainsFunc(r.wants, func(w pipeline.Want) bool { return w.OldRows && !w.Unread })
}

// withoutOldRows returns what it takes to know that a plan's result may have changed.
func withoutOldRows(wants []pipeline.Want) []pipeline.Want {
	wants = slices.Clone(wants)
	for i := range wants {
		wants[i].Want = table.Want{Columns: wants[i].Columns, All: wants[i].All}
	}
	return wants
}

// anyChange returns what it takes to know that the result of a query with no plan may have changed.
func anyChange(q *pipeline.Query) (wants []pipeline.Want) {
	for _, name := range q.Tables {
		wants = append(wants, pipeline.Want{Table: name, Want: table.Want{All: true}})
	}
	return wants
}

// watchAllLocked asks for that, and has the store get ready, which takes an open snapshot.
func (r *Result) watchAllLocked() {
	r.watchLocked(anyChange(r.query))
	for _, w := range r.wants {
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
	if r.state == live && !r.kept {
		return &r.partition.Rows
	}
	return &r.rows
}

// The pipeline calls the next five methods, with the mutex held.

// Changed implements pipeline.Listener.
func (r *Result) Changed(visible bool) {
	if r.kept {
		r.showOperatorsLocked()
	} else if r.state == live {
		r.changedLocked(visible)
	}
}

// Behind implements pipeline.Listener.
func (r *Result) Behind() {
	if r.state == closed { // after the engine, and so without its partition
		return
	}
	r.rows = r.currentRows().Freeze()
	r.moveLocked(behind)
}

// CaughtUp implements pipeline.Listener.
func (r *Result) CaughtUp() {
	if r.state != closed {
		r.goLiveLocked()
	}
}

// Lost implements pipeline.Listener.
func (r *Result) Lost(cause error) {
	if r.state == closed { // after the engine, and so without its partition
		return
	}
	if cause != nil {
		r.engine.log.Debug("freshet: rebuilding a view", "query", r.id.sql, "cause", cause)
	}
	r.rows, r.partition = r.currentRows().Freeze(), nil
	if dear, ok := errors.AsType[*pipeline.DearError](cause); ok {
		r.ledger.noteDear(dear)
		r.moveLocked(unbuilt)
		r.demoteLocked(dear)
		return
	}
	if pipeline.Abandoned(cause) {
		r.buildTime = slow
	}
	r.loseLocked()
}

// Spared implements pipeline.Listener. A rerun is paid only when somebody reads.
func (r *Result) Spared(pushes int64, guess work.Units) work.Units {
	settles := r.engine.settles.Load()
	reads := r.reads + settles - r.settles
	r.reads, r.settles = 0, settles
	if len(r.waiting)+len(r.dependents) > 0 {
		reads = pushes
	}
	return work.Units(min(reads, pushes)) * cmp.Or(r.work.Rerun, guess)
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
