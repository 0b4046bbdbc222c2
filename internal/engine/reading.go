package engine

import (
	"cmp"
	"context"
	"errors"
	"runtime"
	"slices"
	"time"

	"github.com/freshet-db/freshet/pipeline"
	"github.com/freshet-db/freshet/storage/table"
)

// reading is one call's effort to get some results, all at one version, of which not all are current.
//
// It goes in steps. Each looks at the results under the mutex, and does what is quick. If more is needed, it
// leaves a wait or a job, which is run without the mutex before the next step. Work in the background
// takes the same steps, with a decider of its own.
type reading struct {
	engine    *Engine
	results   []*Result
	onlyBuild bool // it wants operators, and no snapshot

	into      []*Snapshot // the outcome for the first results, once finished; the others are their checks
	checks    [][]check   // of each of those; nil if none has any
	snapshots []*Snapshot // of all results, once done
	version   uint64
	done      bool

	generation uint64    // of a lone result, as the reading began
	forks      int       // that it has asked for
	awaited    bool      // a build under way
	waits      int       // for other readings' runs
	blocked    time.Time // since when it has waited for lent shapes
}

// job is work on immutable input and a fork. Its outcome counts only if it is committed as valid.
type job struct {
	compute      func(context.Context)
	commitLocked func(valid bool)
}

// task is what a step leaves to be done without the mutex.
type task func(context.Context)

// newReadingLocked keeps the results open until the reading is finished, even if their views move on.
func (e *Engine) newReadingLocked(results []*Result, into []*Snapshot) *reading {
	for _, r := range results {
		r.users++
	}
	return &reading{engine: e, results: results, into: into, snapshots: into, generation: results[0].generation}
}

// decider does the next thing that is quick, or returns the next that is not. It is called with the mutex held
// and the snapshot open. It may ask for a fork with errNeedsFork, which a job then takes.
type decider func(ctx context.Context, fork *table.Fork) (task, error)

// run takes steps until the reading is done. The caller does not hold the mutex.
func (rd *reading) run(ctx context.Context, decideLocked decider) (err error) {
	for !rd.done && err == nil {
		var next task
		next, err = rd.step(ctx, decideLocked)
		if next != nil {
			next(ctx)
		}
	}
	return err
}

// finish gets the results, and lets go of them.
func (rd *reading) finish(ctx context.Context) error {
	e, err := rd.engine, rd.run(ctx, rd.decideLocked)
	for err == nil && !rd.onlyBuild && rd.openGates() {
		rd.done = false
		err = rd.run(ctx, rd.decideLocked)
	}
	if err == nil && !rd.onlyBuild {
		rd.applyChecks()
	}
	e.mu.Lock()
	defer e.unlock()
	for _, r := range rd.results {
		r.releaseLocked()
	}
	return err
}

func (rd *reading) step(ctx context.Context, decideLocked decider) (next task, err error) {
	e := rd.engine
	if err := e.lock(ctx); err != nil {
		return nil, err
	}
	defer e.unlock()
	var fork table.Fork // of the open snapshot
	for err == nil && next == nil && !rd.done {
		if err = cmp.Or(e.stopped(ctx), e.advanceLocked()); err != nil {
			break
		}
		next, err = decideLocked(ctx, &fork)
		if errors.Is(err, errNeedsFork) {
			next, err = rd.forkLocked(&fork)
		}
	}
	if fork != nil {
		e.closeFork(fork)
	}
	return next, err
}

var errNeedsFork = errors.New("the work needs a fork")

func (rd *reading) decideLocked(ctx context.Context, fork *table.Fork) (task, error) {
	rd.includeChecksLocked()
	if r := rd.first(unbuilt); r != nil {
		return rd.buildLocked(ctx, r), nil
	}
	if rd.onlyBuild {
		if a := rd.results[0].attempt; a != nil {
			return rd.engine.await(a.life.Done()), nil
		}
		rd.done = true
		return nil, nil
	}
	if r := rd.first(behind); r != nil {
		return rd.awaitShapeLocked(r, r.partition.Shape()), nil
	}
	if r := rd.first(due); r != nil {
		return rd.rerunLocked(ctx, r, fork)
	}
	rd.takeSnapshotsLocked()
	rd.done = true
	return nil, nil
}

func (rd *reading) first(in state) *Result {
	for _, r := range rd.results {
		if r.state == in {
			return r
		}
	}
	return nil
}

func (rd *reading) takeSnapshotsLocked() {
	rd.version = rd.engine.version
	for i, r := range rd.results {
		rd.snapshots[i] = r.snapshotLocked()
	}
}

// inline reports whether all work is to be done under the mutex: the store has no forks, or one fork
// after another has failed or been overtaken by commits.
func (rd *reading) inline() bool {
	const forksPerResult = 8
	return !rd.engine.isolated || rd.forks >= forksPerResult*max(len(rd.results), 1)
}

// awaitsStore reports whether r is not worth opening until the store can report its tables' changes, since any
// commit before then would have it built again. A first attempt takes that chance, unless the wait is part of its cost.
func (rd *reading) awaitsStore(r *Result) bool {
	const firstAttempt = 2 // forks, to choose and to open
	return r.builds > 0 || rd.forks > firstAttempt || r.needsOldRows()
}

// yield lets others have the mutex between two steps.
func yield(context.Context) { runtime.Gosched() }

func (rd *reading) buildLocked(ctx context.Context, r *Result) task {
	switch {
	case r.attempt != nil:
		return r.attempt.awaitRows
	case !r.compileLocked():
	case r.shapeLocked().Lent():
		return rd.awaitShapeLocked(r, r.shapeLocked())
	case !rd.engine.isolated:
		r.buildInlineLocked(ctx, nil)
	default:
		if r.promisesQuickBuild() {
			brief, cancel := context.WithTimeout(ctx, inlineBudget)
			defer cancel()
			r.buildBrieflyLocked(brief)
		}
		if r.state == unbuilt && ctx.Err() == nil {
			rd.engine.work.Go(r.newAttemptLocked().run)
		}
	}
	return nil
}

// rerunLocked has SQLite run all the queries that are due, of which first is one, in one snapshot.
func (rd *reading) rerunLocked(ctx context.Context, first *Result, fork *table.Fork) (task, error) {
	e := rd.engine
	const mostWaits = 2 // the first may be for a run that is too old
	switch {
	case len(rd.results) == 1 && first.lastRun.generation >= max(rd.generation, 1):
		// Another reading has run it since this one began.
		rd.takeSnapshotsLocked()
		rd.version, rd.done = first.lastRun.version, true
		return nil, nil
	case first.job != nil && rd.waits < mostWaits:
		rd.waits++
		return e.await(first.job), nil
	case !rd.awaited && first.attempt.worthAwaitingLocked():
		rd.awaited = true
		return first.attempt.awaitBrieflyLocked(), nil
	case *fork == nil && !rd.inline():
		return nil, errNeedsFork
	}

	rd.takeSnapshotsLocked()
	var (
		runs    []*run
		running []*Result
	)
	for _, r := range rd.results {
		if r.state == due && !slices.Contains(running, r) {
			runs, running = append(runs, r.newRunLocked()), append(running, r)
		}
	}
	commitLocked := func(valid bool) {
		for _, run := range runs {
			e.pipeline.NoteRun(run.query, run.took)
		}
		valid = valid && !slices.ContainsFunc(runs, (*run).beaten)
		rd.done = valid
		for i := 0; valid && i < len(runs); i++ {
			rd.replace(running[i], runs[i].finishLocked())
		}
	}
	if *fork == nil {
		ctx, cancel := e.untilClosed(ctx)
		defer cancel()
		defer e.store.Conn().InterruptOn(ctx)()
		for _, run := range runs {
			run.execute(e.store.Conn())
		}
		commitLocked(ctx.Err() == nil)
		return nil, nil
	}
	conn := (*fork).Conn()
	compute := func(context.Context) {
		conn.FixPlans(false) // a user's query gets the plan that it would on their own connection
		for _, run := range runs {
			run.execute(conn)
		}
	}
	return e.startLocked(job{compute, commitLocked}, fork, running...), nil
}

func (rd *reading) replace(r *Result, snapshot *Snapshot) {
	for i := range rd.results {
		if rd.results[i] == r {
			rd.snapshots[i] = snapshot
		}
	}
}

// forkLocked moves the views on to a new snapshot and tries to fork it, or returns the wait for leave to.
// A fork that fails, as when descriptors have run out, only brings the reading nearer to working inline.
func (rd *reading) forkLocked(fork *table.Fork) (task, error) {
	e := rd.engine
	select {
	case e.forks <- struct{}{}:
	default:
		return e.awaitFork, nil
	}
	next, owed := e.promises.reserve(e.version)
	forked, refusal := e.store.Fork()
	*fork = forked
	if refusal != nil {
		<-e.forks
	}
	if err := e.takeBatchLocked(next, owed); err != nil {
		return nil, err
	}
	if errors.Is(refusal, table.ErrLater) {
		return func(context.Context) { time.Sleep(time.Millisecond) }, nil
	}
	rd.forks++
	return nil, nil
}

func (e *Engine) awaitFork(ctx context.Context) {
	select {
	case e.forks <- struct{}{}:
		<-e.forks
	case <-ctx.Done():
	case <-e.life.Done():
	}
}

// closeFork reports whether what was read on a fork can be trusted.
func (e *Engine) closeFork(fork table.Fork) bool {
	err := fork.Close()
	<-e.forks
	return err == nil
}

// startLocked gives a job the fork, and has other readings of its results wait for it.
func (e *Engine) startLocked(j job, taken *table.Fork, results ...*Result) task {
	fork, ended := *taken, make(chan struct{})
	*taken = nil
	for _, r := range results {
		if r.job == nil {
			r.job = ended
		}
	}
	e.work.Add(1)
	return func(ctx context.Context) {
		defer e.work.Done()
		ctx, cancel := e.untilClosed(ctx)
		defer cancel()
		stop := fork.Conn().InterruptOn(ctx)
		j.compute(ctx)
		stop()
		valid := e.closeFork(fork) && ctx.Err() == nil

		e.mu.Lock()
		defer e.unlock()
		j.commitLocked(valid && !e.closed.Load())
		for _, r := range results {
			if r.job == ended {
				r.job = nil
			}
		}
		close(ended)
	}
}

func (e *Engine) await(ended <-chan struct{}) task {
	return func(ctx context.Context) {
		select {
		case <-ended:
		case <-ctx.Done():
		case <-e.life.Done():
		}
	}
}

func (e *Engine) awaitReturnLocked(lent *pipeline.Shape) task {
	returned, _ := lent.Loan()
	return e.await(returned)
}

// awaitShapeLocked waits for a shape that is lent. A push, or opening another partition, may take
// long, so after a while SQLite stands in for it.
func (rd *reading) awaitShapeLocked(r *Result, shape *pipeline.Shape) task {
	returned, since := shape.Loan()
	if rd.blocked.IsZero() {
		rd.blocked = since
	}
	wait, left := rd.engine.await(returned), r.ledger.patience()-time.Since(rd.blocked)
	switch {
	case rd.onlyBuild || !rd.engine.mayRerunLocked():
		return wait
	case left <= 0:
		if r.partition == nil { // the shape may be gone before r is built
			r.watchLocked(withoutOldRows(r.plan.Wants))
		}
		r.fallBackLocked(interim, "")
		return nil
	}
	return func(ctx context.Context) {
		ctx, cancel := context.WithTimeout(ctx, left)
		defer cancel()
		wait(ctx)
	}
}

// Sync brings every view up to date with every commit that has finished.
func (e *Engine) Sync(ctx context.Context) error {
	if err := e.current(ctx, nothing); err != nil {
		return err
	}
	return e.Settle(ctx)
}

// Settle computes the views that are waiting for a reader to do so.
func (e *Engine) Settle(ctx context.Context) error {
	e.settles.Add(1)
	if e.allLive.Load() {
		return e.stopped(ctx)
	}
	return e.settle(ctx, false)
}

func (e *Engine) settle(ctx context.Context, onlyBuild bool) error {
	if err := e.lock(ctx); err != nil {
		return err
	}
	var results []*Result
	for r := range e.notLive {
		if r.views > 0 && (r.state == unbuilt || !onlyBuild && !r.state.current()) {
			results = append(results, r)
		}
	}
	e.allLive.Store(len(e.notLive) == 0)
	e.unlock()
	slices.SortFunc(results, bySerial)
	for i, r := range results {
		if err := e.lock(ctx); err != nil {
			return err
		}
		if r.state == closed {
			e.unlock()
			continue
		}
		rd := e.newReadingLocked(results[i:i+1], make([]*Snapshot, 1))
		rd.onlyBuild = onlyBuild
		e.unlock()
		if err := rd.finish(ctx); err != nil {
			return err
		}
	}
	return nil
}

func bySerial(a, b *Result) int { return cmp.Compare(a.serial, b.serial) }
