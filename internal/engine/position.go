package engine

import (
	"context"
	"time"

	"github.com/freshet-db/freshet/storage/capture"
)

// Reading is a view's result, and where that stands in the file's history.
type Reading struct {
	*Snapshot
	// Position is the point of the change log that the rows reflect. If commits overtake a rerun, it is
	// an earlier point: the rows still reflect everything up to it.
	Position capture.Position
	Tables   []string // that the query reads
	Rerun    bool     // the rows' identities are guesses, and mean nothing to another process
	// Restless is the refresh interval if any commit, and no matter of what, may change the rows: the
	// query reads both the clock and a table whose changes cannot be told. Otherwise it is 0.
	Restless time.Duration
}

// ReadPositioned is Read for a follower of one view on a file. A view that has failed is an error.
func (f *Follower) ReadPositioned(ctx context.Context, fresh bool) (Reading, error) {
	e := f.engine
	e.mu.Lock()
	reading := Reading{Position: e.file.position}
	e.mu.Unlock()
	snapshots, version, err := f.Read(ctx, fresh)
	if err != nil {
		return Reading{}, err
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	r := f.places[0].view.result
	if r == nil {
		return Reading{}, ErrViewClosed
	}
	reading.Snapshot, reading.Tables, reading.Rerun = snapshots[0], r.tables, r.reason != ""
	if r.live != nil { // if it has moved on since Read, the follower has been woken too
		reading.Snapshot, version = r.snapshotLocked(), e.version
	}
	if r.clock && r.reads("") {
		reading.Restless = e.config.Refresh
	}
	if version == e.version {
		reading.Position = e.file.position
	}
	return reading, reading.Err
}
