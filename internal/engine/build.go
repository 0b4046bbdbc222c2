package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/freshet-db/freshet/pipeline"
	"github.com/freshet-db/freshet/pipeline/plan"
	"github.com/freshet-db/freshet/storage/table"
)

// To build a result is to compile its query, choose a plan, and open a partition of that plan's shape.
// What promises to be quick is tried under the mutex. Otherwise choosing and opening are a job each.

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
	q, err := e.pipeline.Prepare(r.id.sql)
	if q != r.query {
		r.query, r.plan = q, nil
	}
	if err == nil {
		err = e.unsupportedLocked(q)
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

// buildInlineLocked builds r in the engine's own snapshot. It leaves r unbuilt if ctx ends, if its shape is
// lent, or if the store is not ready for it.
func (r *Result) buildInlineLocked(ctx context.Context) {
	e, conn, start := r.engine, r.engine.store.Conn(), time.Now()
	ctx, cancel := e.untilClosed(ctx)
	defer cancel()
	defer conn.InterruptOn(ctx)()
	var err error
	if r.shapeLocked() == nil && r.plan == nil {
		r.plan, err = e.pipeline.Choose(r.query, r.args, conn)
	}
	if err == nil && (r.shapeLocked().Lent() || !r.prepareLocked() && (r.builds > 0 || r.needsOldRows())) {
		return
	}
	if err == nil {
		r.partition, err = e.pipeline.Open(ctx, r.plan, r.query, r.args, r)
	}
	r.timeBuild(start)
	if err != nil && ctx.Err() != nil {
		r.buildTime = slow
		return
	}
	r.finishBuildLocked(err)
}

// chooseJobLocked returns the job of choosing r's plan.
func (r *Result) chooseJobLocked(fork table.Fork) job {
	e, q, generation := r.engine, r.query, r.generation
	var (
		chosen *pipeline.Plan
		err    error
	)
	return job{
		compute: func(context.Context) {
			fork.Conn().FixPlans(true)
			chosen, err = e.pipeline.Choose(q, r.args, fork.Conn())
		},
		commitLocked: func(valid bool) {
			switch {
			case !valid || r.state != unbuilt:
			case err == nil && r.query == q: // if the schema has changed, compiling drops it
				r.plan = chosen
			case err != nil && e.advanceLocked() == nil && r.generation == generation: // the store prepares in a snapshot
				r.failBuildLocked(err)
			}
		},
	}
}

// openJobLocked returns the job of opening r's partition. The shape is lent to it, and catches up afterwards.
func (r *Result) openJobLocked(fork table.Fork) (job, error) {
	e, generation, start := r.engine, r.generation, time.Now()
	loan, err := e.pipeline.Lend(r.plan, r.query, r.args, r)
	if err != nil {
		return job{}, err
	}
	return job{
		compute: func(ctx context.Context) {
			fork.Conn().FixPlans(true)
			loan.Open(ctx, fork.Conn())
		},
		commitLocked: func(valid bool) {
			defer e.endInterimsLocked()
			r.timeBuild(start)
			if e.closed.Load() || e.advanceLocked() != nil {
				loan.Abandon()
				return
			}
			partition, err := loan.Return()
			switch {
			case partition != nil && (r.plan == nil || r.state != unbuilt): // the schema has changed
				partition.Close()
			case partition != nil:
				r.partition = partition
				r.finishBuildLocked(nil)
			case err != nil && valid && r.generation == generation: // otherwise the error may be gone already
				r.finishBuildLocked(err)
			}
		},
	}, nil
}

func (r *Result) finishBuildLocked(err error) {
	r.plan = nil
	if err != nil {
		r.failBuildLocked(err)
		return
	}
	r.work.Build = r.partition.Work()
	r.countFirstLocked(r.work.Build)
	r.countBuildLocked()
	r.goLiveLocked()
}

func (r *Result) countBuildLocked() {
	if r.builds > 0 {
		r.engine.rebuilds++
	}
	r.builds++
}

// failBuildLocked has SQLite stand in for operators if it can, and otherwise publishes the error.
func (r *Result) failBuildLocked(err error) {
	r.countBuildLocked()
	r.lastRun = runStamp{}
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
		if r.state == unbuilt && r.job == nil && ctx.Err() == nil && (!e.isolated || r.buildTime != slow) && r.compileLocked() {
			r.buildInlineLocked(ctx)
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
