// Package persist keeps a view's result in the database, so that it outlives the process.
//
// [Run] keeps the rows up to date, and [Read] returns them in any process. The net difference between
// one stored result and the next becomes events in the stream of the view's name, for package events to
// consume and [Decode] to read. A row that enters and leaves in between has no event. To act on every write,
// record it in its own transaction: with events.Append, or with a trigger as in examples/outbox.
package persist

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"

	"github.com/freshet-db/freshet/internal/durable"
	"github.com/freshet-db/freshet/internal/engine"
	"github.com/freshet-db/freshet/ivm"
	"github.com/freshet-db/freshet/ivm/internal/jobs"
)

// Errors of persisted views. Match them with errors.Is.
var (
	ErrNotFound       = errors.New("no such persisted view")
	ErrFeedback       = errors.New("a persisted view may read none of Freshet's tables but _freshet_record")
	ErrLeadershipLost = durable.ErrLeadershipLost // another process has taken over, and this one can commit nothing more
	ErrRunning        = durable.ErrRunning        // the view must be stopped first
	ErrStreamTaken    = durable.ErrStreamTaken    // the name is that of another kind of stream
	ErrInvalidName    = durable.ErrInvalidName    // blank, over 255 bytes, or beginning with "_freshet"
)

// View is a query to persist, as for ivm.Watch, and the name to keep it under.
type View struct {
	Name  string
	Query string
	Args  []any
}

// Option changes a default of Run.
type Option struct{ apply func(*durable.Job) }

// Lifetime sets how long the lease lasts unless renewed, which is how long others wait for a holder that
// has died. The default is 15 seconds.
func Lifetime(d time.Duration) Option { return Option{func(j *durable.Job) { j.Lifetime = d }} }

func jobName(name string) string { return "view/" + name }

// Run brings the stored result up to date, and keeps it so. Whatever was stored under the name, by this
// query or another, the events are the net difference from it. While the query fails, the last good result stays.
//
// Run blocks. Any number of processes may call it: one holds a lease and works, and the others wait to take
// over. It returns the context's error when that ends, ivm.ErrClosed when the database is closed, and
// [ErrLeadershipLost] when it has been taken over.
func Run(ctx context.Context, db *ivm.DB, view View, options ...Option) error {
	job := durable.Job{
		Name: jobName(view.Name), Parts: []durable.Part{durable.Views, durable.Streams},
		Lifetime: durable.DefaultLifetime, Clock: durable.SystemClock,
	}
	for _, option := range options {
		if option.apply != nil {
			option.apply(&job)
		}
	}
	if err := durable.CheckName("view", view.Name); err != nil {
		return err
	}
	if err := run(ctx, engine.Of(db), view, job); err != nil {
		return fmt.Errorf("persisted view %q: %w", view.Name, err)
	}
	return nil
}

func run(ctx context.Context, e *engine.Engine, view View, job durable.Job) error {
	// A process that only waits holds no view, so a bad query must be found without one.
	if _, err := e.Explain(ctx, view.Query, view.Args); err != nil {
		return err
	}
	return jobs.Run(ctx, e, job, func(ctx context.Context, lease *durable.Lease) error {
		// Opened under the lease, it is no older than anything that the last holder has stored.
		live, err := e.Watch(ctx, view.Query, view.Args)
		if err != nil {
			return err
		}
		defer live.Close()
		follower, err := engine.Follow(live)
		if err != nil {
			return err
		}
		defer follower.Stop()
		w := &writer{view: view, pool: e.SQL(), lease: lease, clock: job.Clock}
		for fresh := true; ; fresh = false {
			reading, err := follower.ReadPositioned(ctx, fresh)
			if err == nil {
				err = w.store(ctx, reading)
			} else if ctx.Err() == nil && !errors.Is(err, engine.ErrClosed) {
				err = nil // the engine has logged it, and wakes the follower when the view has mended
			}
			if err == nil {
				err = job.Clock.Sleep(ctx, reading.Restless) // or its own commits would keep changing it
			}
			if err != nil {
				return err
			}
			follower.Wait(ctx)
		}
	})
}

// Drop removes a persisted view and its rows. Its stream stays, and shows every row as having left, so
// that consumers' copies empty too and the name can be used again. A running view gives ErrRunning.
func Drop(ctx context.Context, db *ivm.DB, name string) error {
	if err := durable.CheckName("view", name); err != nil {
		return err
	}
	err := durable.WhileStopped(ctx, db, jobName(name), durable.SystemClock, func(ctx context.Context, tx *sql.Tx) error {
		if _, err := describe(ctx, tx, name); err != nil {
			return err
		}
		rows, err := storedRows(ctx, tx, name)
		if err == nil {
			err = durable.Streams.Ensure(ctx, tx)
		}
		if err == nil {
			_, err = durable.AppendEvents(ctx, tx, name, durable.FromView, durable.SystemClock.Now(), net(rows, nil, nil))
		}
		if err == nil {
			_, err = tx.ExecContext(ctx, `DELETE FROM main._freshet_view_record WHERE owner = ? AND collection = ?`, durable.ViewOwner, name)
		}
		if err == nil {
			_, err = tx.ExecContext(ctx, `DELETE FROM main._freshet_view WHERE name = ?`, name)
		}
		return err
	})
	if errors.Is(err, ErrRunning) {
		return fmt.Errorf("persisted view %q: %w", name, err)
	}
	return err
}
