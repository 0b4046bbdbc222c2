package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/freshet-db/freshet/internal/sqlite"
	"github.com/freshet-db/freshet/internal/work"
	"github.com/freshet-db/freshet/operators"
	"github.com/freshet-db/freshet/pipeline"
	"github.com/freshet-db/freshet/pipeline/plan"
	"github.com/freshet-db/freshet/storage"
	"github.com/freshet-db/freshet/storage/table"
)

// To build a result is to compile its query, choose a plan, and open a partition of that plan's shape.
// What promises to be quick is tried under the mutex. Otherwise an attempt does it: see attempt.go.

// inlineBudget is how long builds may keep other views waiting, if they could be done on a fork.
const inlineBudget = 20 * time.Millisecond

// buildTime is what is known of how long a result takes to build.
type buildTime uint8

const (
	untimed buildTime = iota
	quick
	slow
)

func (r *Result) timeBuild(start time.Time) {
	r.buildTime = quick
	if time.Since(start) > inlineBudget/2 {
		r.buildTime = slow
	}
}

// promisesQuickBuild goes by the last build, or else by whether the query has operators already.
func (r *Result) promisesQuickBuild() bool {
	return r.buildTime == quick || r.buildTime == untimed && r.engine.pipeline.Running(r.query)
}

// compileLocked compiles r's query against the present schema, and reports whether r is still to be built.
func (r *Result) compileLocked() bool {
	e := r.engine
	q, err := e.pipeline.PrepareFor(r.id.sql, r.args)
	if q != r.query {
		r.query, r.plan, r.watching = q, nil, false
		r.useLedgerLocked(q)
	}
	if err == nil {
		err = r.useChecksLocked()
	}
	if err == nil {
		err = e.unsupportedLocked(q)
	}
	if err == nil && r.crowdedLocked() {
		r.peers, err = 0, r.ledger.full.err
		r.watchAllLocked()
	}
	if err != nil {
		r.failBuildLocked(err)
	}
	return err == nil
}

// unsupported returns why operators cannot keep a query up, or nil. The store may have a reason of its own.
func unsupported(q *pipeline.Query, reason string) error {
	if q.Unsupported == nil && reason != "" {
		return &plan.Unsupported{Reason: reason}
	}
	return q.Unsupported
}

func (e *Engine) unsupportedLocked(q *pipeline.Query) error {
	traits := e.store.Traits()
	return unsupported(q, cmp.Or(traits.NoIndexes, traits.NoRows))
}

func (e *Engine) mayRerunLocked() bool { return e.store.Traits().RunsSQL && !e.config.NoReruns }

// shapeLocked returns the operators that r would share, or nil if there are none or it has no plan yet.
func (r *Result) shapeLocked() *pipeline.Shape {
	if r.plan == nil {
		r.plan = r.engine.pipeline.KnownPlan(r.query)
	}
	return r.engine.pipeline.Find(r.plan)
}

var errNotBrief = errors.New("the build is to go on without the mutex")

// buildBrieflyLocked is buildInlineLocked, for no longer than SQLite can be kept from standing in.
func (r *Result) buildBrieflyLocked(ctx context.Context) {
	if !r.engine.mayRerunLocked() {
		r.buildInlineLocked(ctx, nil)
		return
	}
	allowed := r.ledger.headStart()
	r.buildInlineLocked(ctx, func(spent work.Units) error {
		if spent <= allowed {
			return nil
		}
		r.tried = spent
		r.countFirstLocked(spent)
		return errNotBrief
	})
}

// buildInlineLocked builds r in the engine's own snapshot. It leaves r unbuilt if ctx ends, if its shape is
// lent, or if the store is not ready for it. The store's own work is never interrupted, since it would then
// lose track of its tables, and have their views rebuilt.
func (r *Result) buildInlineLocked(ctx context.Context, limit work.Limit) {
	e, conn, start := r.engine, r.engine.store.Conn(), time.Now()
	ctx, cancel := e.untilClosed(ctx)
	defer cancel()
	var (
		partition *pipeline.Result
		err       error
	)
	if r.shapeLocked() == nil && r.plan == nil {
		c := r.newChoiceLocked(r.query)
		stop := conn.InterruptOn(ctx)
		c.make(conn)
		stop()
		r.countFirstLocked(c.meter.Spent())
		r.plan, err = c.plan, c.err
	}
	if err == nil && (r.shapeLocked().Lent() || !r.prepareLocked() && (r.builds > 0 || r.needsOldRows())) {
		return
	}
	if err == nil {
		r.peers = e.pipeline.Sharing(r.query)
		stop := conn.InterruptOn(ctx)
		partition, err = e.pipeline.Open(ctx, r.plan, r.query, r.args, r, limit)
		stop()
	}
	r.timeBuild(start)
	switch {
	case err == nil:
		r.finishBuildLocked(partition)
	case ctx.Err() != nil || errors.Is(err, errNotBrief):
		r.buildTime = slow
	default:
		r.failBuildLocked(err)
	}
}

// choice is the choosing of a plan, which needs no mutex once it is prepared.
type choice struct {
	result  *Result
	query   *pipeline.Query
	history pipeline.History

	plan  *pipeline.Plan
	err   error
	meter work.Meter
}

func (r *Result) newChoiceLocked(q *pipeline.Query) *choice {
	return &choice{result: r, query: q, history: pipeline.History{Views: r.ledger.results - 1, Misjudged: r.ledger.misjudged}}
}

func (c *choice) make(conn *sqlite.Conn) {
	conn.FixPlans(true)
	c.plan, c.err = c.result.engine.pipeline.Choose(c.query, c.result.args, c.history, conn, &c.meter)
}

// opening is what a job that opens a partition has come to. It has neither a partition nor an error if commits
// have overtaken it.
type opening struct {
	partition *pipeline.Result
	err       error
	valid     bool
}

func (o opening) discard() {
	if o.partition != nil {
		o.partition.Close()
	}
}

// openJobLocked returns the job of opening a partition for r. The shape is lent to it, and catches up afterwards.
func (r *Result) openJobLocked(chosen *pipeline.Plan, q *pipeline.Query, fork table.Fork, limit work.Limit, finishLocked func(opening)) (job, error) {
	e := r.engine
	loan, err := e.pipeline.Lend(chosen, q, r.args, r)
	if err != nil {
		return job{}, err
	}
	return job{
		compute: func(ctx context.Context) {
			fork.Conn().FixPlans(true)
			loan.Open(ctx, fork.Conn(), limit)
		},
		commitLocked: func(valid bool) {
			o := e.takeBackLocked(loan)
			o.valid = valid
			finishLocked(o)
		},
	}, nil
}

// takeBackLocked ends a loan.
func (e *Engine) takeBackLocked(loan *pipeline.Loan) (o opening) {
	defer e.endInterimsLocked()
	if e.closed.Load() || e.advanceLocked() != nil {
		loan.Abandon()
		return o
	}
	o.partition, o.err = loan.Return()
	return o
}

func (r *Result) finishBuildLocked(partition *pipeline.Result) {
	if a := r.attempt; a != nil {
		a.won.Store(true)
		r.ledger.rerun = max(r.ledger.rerun, work.Units(a.rival.Load()))
		a.spent.Store(int64(a.chosen))
	}
	r.endAttemptLocked()
	r.countFirstLocked(partition.Work())
	r.countBuildLocked()
	if r.funds > 0 {
		r.ledger.noteRepaid()
	}
	r.plan, r.funds, r.tried = nil, 0, 0
	r.demoted, r.noRoom, r.displaced = nil, nil, false
	r.adoptLocked(partition)
}

// adoptLocked gives r its operators, which may have been lent again to catch up.
func (r *Result) adoptLocked(partition *pipeline.Result) {
	r.partition, r.work.Build, r.ledger.build = partition, partition.Work(), partition.Work()
	switch {
	case !partition.Shape().Lent():
		r.goLiveLocked()
	case r.state == due || r.state == ran:
		r.fallback.kind = interim
	default:
		r.moveLocked(behind)
	}
}

func (r *Result) countBuildLocked() {
	if r.builds > 0 {
		r.engine.rebuilds++
	}
	r.builds++
}

// failBuildLocked has SQLite stand in for operators if it can, and otherwise publishes the error.
func (r *Result) failBuildLocked(err error) {
	if a := r.attempt; a != nil {
		r.work.Build = work.Units(a.spent.Load())
	}
	r.endAttemptLocked()
	r.plan, r.funds, r.tried = nil, 0, 0
	if errors.Is(err, errCostly) {
		r.ledger.noteGivenUp(r.work.Build)
		r.demoteLocked(errCostly)
		return
	}
	if errors.Is(err, storage.ErrDisplaced) {
		r.displaceLocked(err)
		return
	}
	r.countBuildLocked()
	if errors.Is(err, storage.ErrTooLarge) {
		r.lackRoomLocked(err)
		return
	}
	r.lastRun, r.vouched, r.demoted = runStamp{}, false, nil
	if r.query != nil {
		r.watchAllLocked()
	}
	_, beyond := errors.AsType[*plan.Unsupported](err) // what operators can do
	beyond = beyond || errors.Is(err, plan.ErrClock)
	switch mayRerun := r.engine.mayRerunLocked(); {
	case beyond && mayRerun:
		r.fallBackLocked(lasting, err.Error())
		return
	case beyond:
		err = fmt.Errorf("%w: %s", ErrNotIncremental, err.Error())
	case mayRerun && r.query != nil && !errors.Is(err, pipeline.ErrDamaged):
		r.fallBackLocked(tentative, "operators met an error that SQLite does not: "+err.Error())
		r.fallback.endless = errors.Is(err, operators.ErrRunaway)
		return
	}
	r.moveLocked(failed)
	r.publishLocked(&r.rows, err)
}

// endInterimsLocked has the results that were waiting for a shape try again.
func (e *Engine) endInterimsLocked() {
	for r := range e.notLive {
		if r.fallback.kind == interim && r.partition == nil {
			r.loseLocked()
		}
	}
}

// rebuildLocked builds lost results again in the open snapshot. What could be done on a fork, and does not
// fit in the budget, is left to the background or to a reader who comes first.
func (e *Engine) rebuildLocked() {
	ctx := e.life
	if e.isolated {
		var cancel func()
		ctx, cancel = context.WithTimeout(ctx, inlineBudget)
		defer cancel()
	}
	for len(e.lost) > 0 {
		last := len(e.lost) - 1
		r := e.lost[last]
		e.lost[last], e.lost = nil, e.lost[:last]
		if r.state == unbuilt && r.attempt == nil && ctx.Err() == nil && (!e.isolated || r.buildTime != slow) && r.compileLocked() {
			r.buildBrieflyLocked(ctx)
		}
		e.postponed = e.postponed || r.state == unbuilt
	}
}

// rebuildLaterLocked has a goroutine build what is lost, so that its next reader need not.
func (e *Engine) rebuildLaterLocked() {
	clear(e.lost)
	e.lost, e.postponed = e.lost[:0], true
	if e.rebuilding || e.closed.Load() {
		return
	}
	e.rebuilding = true
	e.work.Go(func() {
		for e.takePostponed() {
			// A reader that needs one of them tries again, and gets the error.
			_ = e.settle(e.life, true)
		}
	})
}

func (e *Engine) takePostponed() bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.rebuilding, e.postponed = e.postponed, false
	return e.rebuilding
}
