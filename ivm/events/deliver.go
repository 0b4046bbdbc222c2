package events

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"runtime/debug"
	"time"

	sqlite3 "modernc.org/sqlite/lib"

	"github.com/freshet-db/freshet/internal/sqlite"
	"github.com/freshet-db/freshet/ivm"
)

// A batch of events shares one commit. Its time bounds both how long it holds the write lock, and how
// much work a crash repeats.
const (
	batchSize = 1000
	batchTime = 20 * time.Millisecond
)

// deliver hands over the first events of a batch, and commits acknowledge of the last that it has handled.
// A failure is the handler's, on the event after that one. An error ends the consumer.
type deliver func(ctx context.Context, batch []Event, acknowledge acknowledge) (handled int, failure, err error)

type acknowledge func(context.Context, *sql.Tx, Event) error

// atLeastOnce delivers to a handler whose effects are beyond the database.
func (r *runner) atLeastOnce(handle func(context.Context, Event) error) deliver {
	return func(ctx context.Context, batch []Event, acknowledge acknowledge) (handled int, failure, err error) {
		if err := r.lease.Check(ctx, r.db.SQL()); err != nil {
			return 0, nil, err
		}
		failure = recovering(func() error {
			return work(ctx, batch, true, &handled, func(e Event) error { return handle(ctx, e) })
		})
		if handled == 0 {
			return 0, failure, nil
		}
		// What was done is saved even when stopping, so that a clean stop repeats nothing.
		const grace = 5 * time.Second
		saving, cancel := context.WithCancel(context.WithoutCancel(ctx))
		defer cancel()
		defer context.AfterFunc(ctx, func() { time.AfterFunc(grace, cancel) })()
		err = r.lease.Update(saving, func(ctx context.Context, tx *sql.Tx) error { return acknowledge(ctx, tx, batch[handled-1]) })
		return handled, failure, err
	}
}

// exactlyOnce delivers to a handler that writes in the transaction of its acknowledgement. After a failure,
// the events before it are handled again, which spares every event a savepoint.
func (r *runner) exactlyOnce(handle func(context.Context, *sql.Tx, Event) error) deliver {
	var suspect int64 // up to this number, some event's writes break a deferred constraint
	return func(ctx context.Context, batch []Event, acknowledge acknowledge) (int, error, error) {
		if batch[0].Seq <= suspect {
			batch = batch[:1]
		}
		for failure := error(nil); ; {
			handled, handling := 0, false
			err := recovering(func() error {
				return r.lease.Update(ctx, func(ctx context.Context, tx *sql.Tx) error {
					handling = true
					if err := work(ctx, batch, failure == nil, &handled, func(e Event) error { return handle(ctx, tx, e) }); err != nil {
						return handlerError{err}
					}
					handling = false
					return acknowledge(ctx, tx, batch[handled-1])
				})
			})
			switch refused := errors.Is(err, ivm.ErrCommit) && sqlite.Code(err) == sqlite3.SQLITE_CONSTRAINT; {
			case err == nil:
				return handled, failure, nil
			case ctx.Err() != nil, !handling && !refused:
				return 0, nil, err
			case handling:
				if own, ok := errors.AsType[handlerError](err); ok {
					err = own.error
				}
				failure, batch = err, batch[:handled]
				if handled == 0 {
					return 0, failure, nil
				}
			case handled == 1:
				return 0, err, nil
			default:
				suspect, failure, batch = batch[handled-1].Seq, nil, batch[:1]
			}
		}
	}
}

// handlerError marks a handler's own error among those that Update wraps around it.
type handlerError struct{ error }

// work handles a batch's events, and counts them as it goes. If timed, it may stop after any of them.
func work(ctx context.Context, batch []Event, timed bool, handled *int, handle func(Event) error) error {
	began := time.Now()
	for _, e := range batch {
		if err := handle(e); err != nil {
			return err
		}
		*handled++
		if ctx.Err() != nil || timed && time.Since(began) > batchTime {
			break
		}
	}
	return nil
}

// recovering turns a panic into an error, or one bad event would bring down every process that took over.
func recovering(fn func() error) (err error) {
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("panic: %v\n%s", p, debug.Stack())
		}
	}()
	return fn()
}
