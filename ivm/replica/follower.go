package replica

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/freshet-db/freshet/internal/engine"
	"github.com/freshet-db/freshet/ivm"
	"github.com/freshet-db/freshet/ivm/internal/replication"
	"github.com/freshet-db/freshet/storage/mirror"
)

// FollowOptions are the settings of [Follow]. The zero value has the defaults.
type FollowOptions struct {
	// Stream is the stream's name. The default is [DefaultStream].
	Stream string
	// Path is the follower's own SQLite file. The default is the memory store.
	Path string
	// Options open the follower's database. Give it the functions and collations that the primary's
	// indexes and columns use.
	Options []ivm.Option
}

// Follower keeps a database equal to the published part of the primary. It is safe for concurrent use.
type Follower struct {
	worker
	copy *replication.Copy

	// These are the worker's.
	snapshotID string // of the newest snapshot that it has heard of
	reload     bool   // the store needs a snapshot, whatever the stream has

	mu        sync.Mutex // covers the rest; only the worker writes
	at        checkpoint // of the last batch applied
	goal      time.Time  // of the stream's last batch when an empty follower began
	heartbeat time.Duration
	status    Status
}

// Status is how a follower is doing.
type Status struct {
	// Position is what the follower has reached.
	Position Position
	// Lag is how long the last batch took from the primary to here. When the publisher's next
	// heartbeat is overdue, it grows with the clock. It compares two machines' clocks.
	Lag time.Duration
	// Rows counts the row changes applied from batches since Follow, and Snapshots the snapshots loaded.
	Rows, Snapshots int64
	// Err is why the follower is held up or has stopped, if it is or has.
	Err error
}

// Follow starts a follower, and returns once it holds a state of the primary: at once on a file that has
// followed before, and otherwise when it has caught up with the stream as it found it. The context
// bounds only that. Close the follower before nc.
func Follow(ctx context.Context, nc *nats.Conn, options FollowOptions) (*Follower, error) {
	f := &Follower{}
	err := f.init(nc, options.Stream)
	if err != nil {
		return nil, err
	}
	f.copy, err = replication.OpenCopy(ctx, options.Path, options.Options, f.at.decode)
	if err != nil {
		return nil, err
	}
	f.start(f.copy.DB, f.attempt, f.copy.Finish)
	if err := f.await(ctx, func() (bool, error) { return f.at.Seq > 0 && !f.at.Time.Before(f.goal), nil }); err != nil {
		_ = f.Close() // it would repeat err
		return nil, err
	}
	return f, nil
}

// Unfollow makes the file of a closed follower an ordinary database: its tables keep their rows and take
// writes, and it cannot follow again. Any other file is left as it is.
func Unfollow(ctx context.Context, db *ivm.DB) error {
	file := engine.Of(db).File()
	if file == nil {
		return ivm.ErrNoSQL
	}
	return file.Write(ctx, mirror.Release)
}

// DB returns the follower's database, to watch and to serve. It refuses writes to followed tables, and
// may have local tables besides.
func (f *Follower) DB() *ivm.DB { return f.copy.DB }

// Done is closed when the follower has stopped. Close then tells why. Until then, its views keep their last state.
func (f *Follower) Done() <-chan struct{} { return f.loop.Done() }

// Close stops the follower and closes its database. It returns the error that had stopped the follower,
// if any, and may be called twice.
func (f *Follower) Close() error { return errors.Join(f.loop.Halt(), f.copy.DB.Close()) }

// Status reports the follower's position and lag.
func (f *Follower) Status() Status {
	f.mu.Lock()
	defer f.mu.Unlock()
	status := f.status
	status.Position = positionAt(f.at.Position)
	status.Lag = max(0, status.Lag, time.Since(f.at.Time)-f.heartbeat)
	status.Err = f.loop.Err()
	return status
}

// WaitFor returns once the follower has reached a position from [PositionOf]. Its views and queries then
// include every commit that the position does.
func (f *Follower) WaitFor(ctx context.Context, position Position) error {
	if position == (Position{}) {
		return nil
	}
	return f.await(ctx, func() (bool, error) {
		at := positionAt(f.at.Position)
		// A file that has started over may have another identity, and has a later generation.
		if at.source != position.source && position.source != f.at.Source && at.generation >= position.generation {
			return false, fmt.Errorf("position %v is not of the database followed: %w", position, ErrOtherDatabase)
		}
		return (at.source == position.source || position.source == f.at.Source) && at.includes(position), nil
	})
}

// await calls reached, with mu held, until it says yes.
func (f *Follower) await(ctx context.Context, reached func() (bool, error)) error {
	return f.loop.Await(ctx, func() (bool, error) {
		f.mu.Lock()
		defer f.mu.Unlock()
		return reached()
	})
}

// advance records that the store has reached a checkpoint.
func (f *Follower) advance(to checkpoint, heartbeat time.Duration, rows, snapshots int) {
	f.loop.Recover()
	defer f.loop.Notify()
	f.mu.Lock()
	defer f.mu.Unlock()
	f.at, f.heartbeat = to, heartbeat
	f.status.Lag = time.Since(to.Time)
	f.status.Rows += int64(rows)
	f.status.Snapshots += int64(snapshots)
}
