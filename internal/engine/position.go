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

// ReadPositioned is Read for a follower of one view. A view that has failed is an error. It waits for a build
// under way, since only operators give rows the identities that another process will.
func (f *Follower) ReadPositioned(ctx context.Context, fresh bool) (Reading, error) {
	e := f.engine
	defer f.wakeIfEnded(ctx)
	if err := e.lock(ctx); err != nil {
		return Reading{}, err
	}
	reading := Reading{Position: e.store.Position()}
	var pending *attempt
	if r := f.places[0].view.result; r != nil && r.demoted == nil {
		pending = r.attempt
	}
	e.unlock()
	if pending != nil {
		e.await(pending.life.Done())(ctx)
	}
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
	if r.state == live { // if it has moved on since Read, the follower has been woken too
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
