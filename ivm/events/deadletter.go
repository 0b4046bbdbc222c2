package events

import (
	"context"
	"database/sql"
	"fmt"
	"time"

	"github.com/freshet-db/freshet/internal/durable"
	"github.com/freshet-db/freshet/ivm"
)

// DeadLetter is an event that a consumer has given up on. It is a copy, which retention leaves alone.
type DeadLetter struct {
	Event
	Attempts int       `json:"attempts"`
	Error    string    `json:"error"`    // of the last attempt
	Failed   time.Time `json:"failed"`   // when that was
	Retrying bool      `json:"retrying"` // it is waiting for the attempt that Retry has asked for
}

// DeadLetters returns at most limit of a consumer's dead letters after a number, in order.
func DeadLetters(ctx context.Context, db *ivm.DB, c Consumer, after int64, limit int) ([]DeadLetter, error) {
	if err := c.check(); err != nil {
		return nil, err
	}
	if limit < 1 {
		return nil, fmt.Errorf("cannot list %d dead letters", limit)
	}
	return c.deadLetters(ctx, db, `seq > ? ORDER BY seq LIMIT ?`, after, limit)
}

func (c Consumer) deadLetters(ctx context.Context, db *ivm.DB, clause string, args ...any) ([]DeadLetter, error) {
	return durable.Select(ctx, db.SQL(), durable.Streams, func(rows *sql.Rows, d *DeadLetter) error {
		return rows.Scan(&d.Seq, (*durable.Millis)(&d.Time), (*[]byte)(&d.Data), &d.Attempts, &d.Error, (*durable.Millis)(&d.Failed), &d.Retrying)
	}, `SELECT seq, time, data, attempts, error, failed, retry FROM main._freshet_dead_letter
		WHERE stream = ? AND consumer = ? AND `+clause, append([]any{c.Stream, c.Name}, args...)...)
}

// Retry asks a consumer, wherever and whenever it runs, for one more attempt at a dead letter. If that
// succeeds the letter is removed, and otherwise it gets the new error. No such letter is ErrNotFound.
func Retry(ctx context.Context, db *ivm.DB, c Consumer, seq int64) error {
	if err := c.check(); err != nil {
		return err
	}
	return db.Update(ctx, func(ctx context.Context, tx *sql.Tx) error {
		marked, err := durable.Select(ctx, tx, durable.Streams, func(rows *sql.Rows, seq *int64) error { return rows.Scan(seq) },
			`UPDATE main._freshet_dead_letter SET retry = 1 WHERE stream = ? AND consumer = ? AND seq = ? RETURNING seq`, c.Stream, c.Name, seq)
		if err == nil && len(marked) == 0 {
			return fmt.Errorf("dead letter %d of consumer %q: %w", seq, c.Name, ErrNotFound)
		}
		return err
	})
}

func (c Consumer) nextRetry() query {
	return query{`SELECT seq, attempts FROM _freshet_dead_letter WHERE stream = ? AND consumer = ? AND retry = 1 ORDER BY seq LIMIT 1`,
		[]any{c.Stream, c.Name}}
}

func (r *runner) deadLetter(ctx context.Context, tx *sql.Tx, e Event, attempts int, failure error) error {
	_, err := tx.ExecContext(ctx, `REPLACE INTO main._freshet_dead_letter VALUES (?, ?, ?, ?, ?, ?, ?, ?, 0)`,
		r.Stream, r.Name, e.Seq, e.Time.UnixMilli(), string(e.Data), attempts, failure.Error(), r.clock.Now().UnixMilli())
	return err
}

// retryDeadLetter makes one attempt that Retry has asked for, and reports whether there was one.
func (r *runner) retryDeadLetter(ctx context.Context) (bool, error) {
	letters, err := r.deadLetters(ctx, r.db, `retry = 1 ORDER BY seq LIMIT 1`)
	if len(letters) == 0 {
		return false, err
	}
	letter := letters[0]
	_, failure, err := r.deliver(ctx, []Event{letter.Event}, func(ctx context.Context, tx *sql.Tx, e Event) error {
		_, err := tx.ExecContext(ctx, `DELETE FROM main._freshet_dead_letter WHERE stream = ? AND consumer = ? AND seq = ?`, r.Stream, r.Name, e.Seq)
		return err
	})
	if err != nil || failure == nil {
		return true, err
	}
	return true, r.lease.Update(ctx, func(ctx context.Context, tx *sql.Tx) error {
		return r.deadLetter(ctx, tx, letter.Event, letter.Attempts+1, failure)
	})
}
