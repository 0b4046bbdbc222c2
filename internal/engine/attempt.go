package engine

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/freshet-db/freshet/internal/work"
	"github.com/freshet-db/freshet/storage/table"
)

// attempt is a build on a goroutine of its own, so that it can outlast the reader who asked for it.
//
// Where reruns are allowed it is a race. After its head start, SQLite runs the query too, and readers get
// whichever result comes first. The build is held to buildRatio times what SQLite has done so far, so
// whether it is given up depends on the two counts alone, and not on who had a core.
type attempt struct {
	result  *Result
	life    context.Context // ends with the attempt
	end     context.CancelFunc
	overdue chan struct{} // closed once SQLite stands in
	over    chan struct{} // closed once it holds nothing

	raced            bool
	headStart, extra work.Units
	callSQLite       func() // acts once

	// Only its own goroutine uses these.
	chosen  work.Units // the work of choosing a plan
	copying bool       // the store takes a while to get ready
	gaveWay bool
	unpaced bool

	spent, rival atomic.Int64 // the work of the build and of SQLite's run, so far
	rivalDone    atomic.Bool
	won          atomic.Bool

	waits int // by readers; the mutex covers it
}

var (
	errCostly = errors.New("building its operators costs many times what running it does")
	errBeaten = errors.New("the operators have finished first")
)

// poll is how often a build and a run, or a reader, look at one another's progress while they wait.
const poll = 200 * time.Microsecond

// newAttemptLocked gives r an attempt, which the caller must run.
func (r *Result) newAttemptLocked() *attempt {
	e := r.engine
	a := &attempt{result: r, overdue: make(chan struct{}), over: make(chan struct{}), raced: e.mayRerunLocked(), headStart: r.ledger.headStart()}
	a.life, a.end = context.WithCancel(e.life)
	a.callSQLite = sync.OnceFunc(func() { e.work.Go(a.standIn) })
	if r.funds == 0 {
		r.funds = r.ledger.fund()
	}
	a.extra = max(r.funds, a.headStart)
	a.headStart -= r.tried
	if r.vouched {
		a.finishRival(r.work.Rerun)
	}
	r.attempt = a
	return a
}

// endAttemptLocked stops r's attempt, if it has one. Its goroutine may still have a shape to give back.
func (r *Result) endAttemptLocked() {
	if a := r.attempt; a != nil {
		r.attempt = nil
		r.countFirstLocked(work.Units(a.spent.Load() + a.rival.Load()))
		a.end()
	}
}

func (a *attempt) run() {
	r, e := a.result, a.result.engine
	defer close(a.over)
	rd := &reading{engine: e, results: []*Result{r}}
	_ = rd.run(a.life, func(ctx context.Context, fork *table.Fork) (task, error) { // a reader meets the error again
		return a.decideLocked(ctx, rd, fork)
	})
	e.mu.Lock()
	defer e.unlock()
	if r.attempt != a {
		return
	}
	r.endAttemptLocked()
	if r.state != unbuilt {
		r.loseLocked()
	}
}

func (a *attempt) decideLocked(ctx context.Context, rd *reading, fork *table.Fork) (task, error) {
	r, e := a.result, a.result.engine
	switch {
	case r.attempt != a || r.shapeLocked().Lent(): // readers know how long to wait for a shape
		rd.done = true
	case r.plan != nil && a.givesWayLocked():
		r.watchLocked(withoutOldRows(r.plan.Wants))
		a.callSQLite()
		return a.giveWay, nil
	case r.plan != nil && !r.prepareLocked() && (a.gaveWay || rd.awaitsStore(r)):
		a.copying = true
		return yield, nil
	case rd.inline():
		r.buildInlineLocked(ctx, a.limitInline)
	case *fork == nil:
		return nil, errNeedsFork
	case r.plan == nil:
		return e.startLocked(a.chooseJobLocked(*fork), fork), nil
	default:
		open, err := a.openJobLocked(*fork)
		if err == nil {
			return e.startLocked(open, fork), nil
		}
		r.failBuildLocked(err)
	}
	return nil, nil
}

// givesWayLocked reports whether SQLite should have its turn before the store gets ready for the build. The
// store copies a large table in slices under the mutex, each of which would hold up the first result.
func (a *attempt) givesWayLocked() bool {
	return a.raced && a.copying && !a.gaveWay && !a.rivalDone.Load()
}

// giveWay waits until readers have SQLite's result, or that is evidently far off.
func (a *attempt) giveWay(ctx context.Context) {
	a.gaveWay = true
	a.await(ctx, &a.rival, func() bool { return a.rivalDone.Load() || work.Units(a.rival.Load()) > longRun })
	if a.rivalDone.Load() {
		time.Sleep(headStart.Duration())
	}
}

// limitChoice is the limit of choosing a plan. That is bounded in itself, but may take longer than SQLite does.
func (a *attempt) limitChoice(spent work.Units) error {
	a.pace(spent)
	return a.life.Err()
}

// limit is that of a build on a fork.
func (a *attempt) limit(opening work.Units) error {
	spent := a.chosen + opening
	a.pace(spent)
	if a.raced && a.rivalDone.Load() && spent > a.extra+a.allowed() {
		return errCostly
	}
	return nil
}

// pace calls SQLite once the head start is spent, and then waits for it whenever the attempt is too far ahead.
func (a *attempt) pace(spent work.Units) {
	a.spent.Store(int64(spent))
	if !a.raced || spent <= a.headStart {
		return
	}
	a.callSQLite()
	if !a.unpaced {
		a.unpaced = !a.await(a.life, &a.rival, func() bool { return a.rivalDone.Load() || spent <= a.headStart+a.allowed() })
	}
}

func (a *attempt) allowed() work.Units { return buildRatio * work.Units(a.rival.Load()) }

// limitInline is that of a build under the mutex, which SQLite cannot race.
func (a *attempt) limitInline(spent work.Units) error {
	a.spent.Store(int64(spent))
	if a.raced && spent > a.extra+buildRatio*a.result.work.Rerun {
		return errCostly
	}
	return nil
}

// await reports whether a condition has come true before progress stalled, or the attempt or ctx ended.
func (a *attempt) await(ctx context.Context, progress *atomic.Int64, condition func() bool) bool {
	if condition() {
		return true
	}
	ticks := time.NewTicker(poll)
	defer ticks.Stop()
	seen, moved := progress.Load(), time.Now()
	for time.Since(moved) < loanPatience {
		select {
		case <-ticks.C:
		case <-a.life.Done():
			return false
		case <-ctx.Done():
			return false
		}
		if condition() {
			return true
		}
		if now := progress.Load(); now != seen {
			seen, moved = now, time.Now()
		}
	}
	return false
}

// standIn has readers turn to SQLite, and sees to it that the query is run even if there are none.
func (a *attempt) standIn() {
	r, e := a.result, a.result.engine
	if e.lock(a.life) != nil {
		return
	}
	r.fallBackLocked(building, "")
	close(a.overdue)
	rd := &reading{engine: e, results: []*Result{r}, snapshots: make([]*Snapshot, 1), generation: r.generation}
	e.unlock()
	_ = rd.run(a.life, func(ctx context.Context, fork *table.Fork) (task, error) { // a reader meets the error again
		if a.rivalDone.Load() || r.state != due {
			rd.done = true
			return nil, nil
		}
		return rd.rerunLocked(ctx, r, fork)
	})
	a.rivalDone.Store(true)
}

// limitRival is the limit of SQLite's run.
func (a *attempt) limitRival(spent work.Units) error {
	if a.won.Load() {
		return errBeaten
	}
	if !a.rivalDone.Load() {
		a.rival.Store(max(a.rival.Load(), int64(spent)))
	}
	return nil
}

func (a *attempt) finishRival(spent work.Units) {
	if !a.rivalDone.Load() {
		a.rival.Store(int64(spent))
		a.rivalDone.Store(true)
	}
}

// awaitRows waits until the attempt has ended, or SQLite stands in.
func (a *attempt) awaitRows(ctx context.Context) {
	select {
	case <-a.overdue:
	case <-a.life.Done():
	case <-ctx.Done():
	}
}

// worthAwaitingLocked reports whether a reader had better wait for the build than have SQLite run the query again.
func (a *attempt) worthAwaitingLocked() bool {
	return a != nil && a.rivalDone.Load() && a.waits < futileWaits
}

// awaitBrieflyLocked returns that wait.
func (a *attempt) awaitBrieflyLocked() task {
	a.waits++
	until := a.spent.Load() + waitRatio*a.rival.Load()
	return func(ctx context.Context) { a.await(ctx, &a.spent, func() bool { return a.spent.Load() >= until }) }
}

func (a *attempt) chooseJobLocked(fork table.Fork) job {
	r, e := a.result, a.result.engine
	c, commits := r.newChoiceLocked(r.query), r.commits
	return job{
		compute: func(context.Context) {
			c.meter.Start(a.limitChoice)
			c.make(fork.Conn())
			if a.raced && c.err == nil {
				a.copying = e.pipeline.Copied(c.plan.Root, fork.Conn()) > fewRows
			}
		},
		commitLocked: func(valid bool) {
			a.chosen = c.meter.Spent()
			a.spent.Store(int64(a.chosen))
			switch {
			case !valid || r.attempt != a:
			case c.err == nil:
				r.plan = c.plan
			case e.advanceLocked() == nil && r.attempt == a && r.commits == commits: // the store prepares in a snapshot
				r.failBuildLocked(c.err)
			}
		},
	}
}

func (a *attempt) openJobLocked(fork table.Fork) (job, error) {
	r, start, commits := a.result, time.Now(), a.result.commits
	r.peers = r.engine.pipeline.Sharing(r.query)
	return r.openJobLocked(r.plan, r.query, fork, a.limit, func(o opening) {
		r.timeBuild(start)
		switch {
		case r.attempt != a:
			o.discard()
		case o.partition != nil:
			r.finishBuildLocked(o.partition)
		case errors.Is(o.err, errCostly), o.err != nil && o.valid && r.commits == commits: // or the error may be gone already
			r.failBuildLocked(o.err)
		}
	})
}

// AwaitBuilds returns once no view is being built, pushed, moved to disk or planned again in the background. It is for
// tests and measurements, which want to see the operators.
func (e *Engine) AwaitBuilds(ctx context.Context) error {
	for {
		if err := e.settle(ctx, true); err != nil {
			return err
		}
		if err := e.lock(ctx); err != nil {
			return err
		}
		if e.isolated {
			e.shedLaterLocked() // a request may still be on its way
		}
		busy := e.background > 0
		for r := range e.notLive {
			busy = busy || r.attempt != nil || r.state == unbuilt && r.views > 0
		}
		e.unlock()
		if !busy {
			return nil
		}
		time.Sleep(poll)
	}
}
