package engine

import (
	"context"
	"time"
)

// Reading is a view's result, and where that stands in the store's history.
type Reading struct {
	*Snapshot
	// Position is the point that the rows reflect. If commits overtake a rerun, it is an earlier point: the
	// rows still reflect everything up to it.
	Position string
	Tables   []string // that the query reads
	Rerun    bool     // the rows' identities are guesses, and mean nothing to another process
	// Restless is the refresh interval if any commit, and no matter of what, may change the rows: the
	// query reads both the clock and a table whose changes cannot be told. Otherwise it is 0.
	Restless time.Duration
}

// ReadPositioned is Read for a follower of one view. A view that has failed is an error. It waits for operators
// that are on their way, since only they give rows the identities that another process will.
func (f *Follower) ReadPositioned(ctx context.Context, fresh bool) (Reading, error) {
	const mostWaits = 4 // commits may overtake them again and again
	defer f.wakeIfEnded(ctx)
	for waits := 0; ; waits++ {
		reading, err := f.readPositioned(ctx, fresh)
		if err != nil || !reading.Rerun || waits == mostWaits {
			return reading, err
		}
		wait := f.awaitOperators()
		if wait == nil {
			return reading, nil
		}
		wait(ctx)
	}
}

// awaitOperators returns the wait for the first view's operators, or nil if it is to be rerun.
func (f *Follower) awaitOperators() task {
	e := f.engine
	e.mu.Lock()
	defer e.mu.Unlock()
	switch r := f.places[0].view.result; {
	case r == nil || r.demoted != nil || r.fallback.kind == lasting || r.fallback.kind == tentative:
		return nil
	case r.attempt != nil:
		return e.await(r.attempt.life.Done())
	case r.partition != nil && r.partition.Shape().Lent():
		return e.awaitReturnLocked(r.partition.Shape())
	case e.pipeline.Find(r.plan).Lent():
		return e.awaitReturnLocked(e.pipeline.Find(r.plan))
	}
	return yield
}

func (f *Follower) readPositioned(ctx context.Context, fresh bool) (Reading, error) {
	e := f.engine
	if err := e.lock(ctx); err != nil {
		return Reading{}, err
	}
	reading := Reading{Position: e.store.Position()}
	e.unlock()
	snapshots, version, err := f.Read(ctx, fresh)
	if err != nil {
		return Reading{}, err
	}
	if err := e.lock(ctx); err != nil { // Close does not hold the mutex while it closes the store
		return Reading{}, err
	}
	defer e.unlock()
	r := f.places[0].view.result
	if r == nil {
		return Reading{}, ErrViewClosed
	}
	reading.Snapshot = snapshots[0]
	if r.query != nil {
		reading.Tables = r.query.Tables
	}
	if r.kept {
		r.showOperatorsLocked()
	}
	if r.state == live && r.checks == nil { // if it has moved on since Read, the follower has been woken too
		reading.Snapshot, version = r.snapshotLocked(), e.version
	}
	reading.Rerun = reading.guessedKeys
	if r.lastRun.clock && r.opaque() {
		reading.Restless = e.config.Refresh
	}
	if version == e.version {
		reading.Position = e.store.Position()
	}
	return reading, reading.Err
}
