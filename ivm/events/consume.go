package events

import (
	"context"
	"database/sql"
	"errors"
	"time"

	"github.com/freshet-db/freshet/internal/durable"
	"github.com/freshet-db/freshet/internal/engine"
	"github.com/freshet-db/freshet/ivm"
	"github.com/freshet-db/freshet/ivm/internal/jobs"
)

// Consume calls handle for each event of a stream, in order and at least once, from the consumer's saved
// offset. A new consumer begins at the oldest event that the stream holds.
//
// If handle fails or panics, the event is tried again after a delay, and later events wait. After the last
// attempt it becomes a dead letter. If retention has overtaken the consumer, Consume returns ErrBehind.
//
// Closing the database waits for handle, which therefore must not close it.
func Consume(ctx context.Context, db *ivm.DB, c Consumer, handle func(context.Context, Event) error, options ...Option) error {
	return consume(ctx, db, c, options, func(r *runner) deliver { return r.atLeastOnce(handle) })
}

// ConsumeTx is Consume for a handler whose effects are writes to tx. They commit together with the offset,
// so each event takes effect exactly once. Several events may share a transaction, and handle is called
// again for those whose transaction was rolled back. It must not end tx.
func ConsumeTx(ctx context.Context, db *ivm.DB, c Consumer, handle func(context.Context, *sql.Tx, Event) error, options ...Option) error {
	return consume(ctx, db, c, options, func(r *runner) deliver { return r.exactlyOnce(handle) })
}

// runner is a consumer that holds its lease.
type runner struct {
	Consumer
	config
	db      *ivm.DB
	lease   *durable.Lease
	deliver deliver

	offset   int64
	attempts int // that have failed, on the event after offset
	retryAt  time.Time
}

func consume(ctx context.Context, db *ivm.DB, c Consumer, options []Option, delivery func(*runner) deliver) error {
	config, err := configure(options)
	if err := errors.Join(c.check(), err); err != nil {
		return err
	}
	return jobs.Run(ctx, engine.Of(db), config.job(c.jobName()), func(ctx context.Context, lease *durable.Lease) error {
		r := &runner{Consumer: c, config: config, db: db, lease: lease}
		r.deliver = delivery(r)
		if err := lease.Update(ctx, r.resume); err != nil {
			return err
		}
		return onChange(ctx, db, []query{headOf(c.Stream), c.nextRetry()}, func() (bool, error) {
			retried, err := r.retryDeadLetter(ctx)
			if err != nil {
				return false, err
			}
			more, err := r.step(ctx)
			return more || retried, err
		})
	})
}

func (r *runner) resume(ctx context.Context, tx *sql.Tx) error {
	_, err := tx.ExecContext(ctx, `INSERT OR IGNORE INTO main._freshet_consumer (stream, name, seq)
		VALUES (?1, ?2, coalesce((SELECT trimmed FROM main._freshet_stream WHERE name = ?1), 0))`, r.Stream, r.Name)
	if err != nil {
		return err
	}
	return tx.QueryRowContext(ctx, `SELECT seq, attempts, retry_at FROM main._freshet_consumer WHERE stream = ? AND name = ?`,
		r.Stream, r.Name).Scan(&r.offset, &r.attempts, (*durable.Millis)(&r.retryAt))
}

// step handles one batch, and reports whether there was one.
func (r *runner) step(ctx context.Context) (bool, error) {
	wait := min(r.retryAt.Sub(r.clock.Now()), r.longestDelay(r.attempts)) // a clock that was ahead may have set retryAt
	if err := r.clock.Sleep(ctx, wait); err != nil {
		return false, err
	}
	r.retryAt = time.Time{}
	batch, err := Read(ctx, r.db, r.Stream, r.offset, batchSize)
	if err != nil || len(batch) == 0 {
		return false, err
	}
	for len(batch) > 0 { // slow handlers take several commits over one read
		handled, failure, err := r.deliver(ctx, batch, r.advance)
		if err != nil {
			return false, err
		}
		if handled > 0 {
			r.offset, r.attempts = batch[handled-1].Seq, 0
			batch = batch[handled:]
		}
		if ctx.Err() != nil { // a handler that was cut short has not failed
			return false, ctx.Err()
		}
		if failure != nil {
			return true, r.fail(ctx, batch[0], failure)
		}
	}
	return true, nil
}

func (r *runner) advance(ctx context.Context, tx *sql.Tx, e Event) error {
	_, err := tx.ExecContext(ctx, `UPDATE main._freshet_consumer SET seq = ?, attempts = 0, retry_at = 0, error = ''
		WHERE stream = ? AND name = ?`, e.Seq, r.Stream, r.Name)
	return err
}

// fail records a failed attempt, so that its count and its delay outlast the process.
func (r *runner) fail(ctx context.Context, e Event, failure error) error {
	r.attempts++
	engine.Of(r.db).Logger().Warn("freshet: a consumer's handler has failed", "stream", r.Stream, "consumer", r.Name,
		"seq", e.Seq, "attempt", r.attempts, "of", r.config.attempts, "error", failure)
	if r.attempts < r.config.attempts {
		r.retryAt = r.clock.Now().Add(r.delay(r.attempts))
		return r.lease.Update(ctx, func(ctx context.Context, tx *sql.Tx) error {
			_, err := tx.ExecContext(ctx, `UPDATE main._freshet_consumer SET attempts = ?, retry_at = ?, error = ?
				WHERE stream = ? AND name = ?`, r.attempts, r.retryAt.UnixMilli(), failure.Error(), r.Stream, r.Name)
			return err
		})
	}
	attempts := r.attempts
	r.offset, r.attempts = e.Seq, 0
	return r.lease.Update(ctx, func(ctx context.Context, tx *sql.Tx) error {
		if err := r.deadLetter(ctx, tx, e, attempts, failure); err != nil {
			return err
		}
		return r.advance(ctx, tx, e)
	})
}
