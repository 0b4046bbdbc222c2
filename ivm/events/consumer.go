package events

import (
	"context"
	"database/sql"
	"errors"
	"fmt"

	"github.com/freshet-db/freshet/internal/durable"
	"github.com/freshet-db/freshet/ivm"
)

// Consumer names a reader of a stream. Each has its own offset and dead letters.
type Consumer struct {
	Stream string `json:"stream"`
	Name   string `json:"name"`
}

func (c Consumer) check() error {
	return errors.Join(durable.CheckName("stream", c.Stream), durable.CheckName("consumer", c.Name))
}

func (c Consumer) jobName() string { return "consumer/" + c.Stream + "\t" + c.Name } // no name has a tab

// Status is how far a consumer has come.
type Status struct {
	Consumer
	Offset      int64  `json:"offset"`   // the number of the last event that it is done with
	Lag         int64  `json:"lag"`      // how many come after that
	Behind      bool   `json:"behind"`   // retention has deleted some of those
	Attempts    int    `json:"attempts"` // that have failed on the next event
	Error       string `json:"error"`    // of the last of them
	DeadLetters int    `json:"dead_letters"`
}

// Consumers lists the consumers by stream and name.
func Consumers(ctx context.Context, db *ivm.DB) ([]Status, error) {
	return durable.Select(ctx, db.SQL(), durable.Streams, func(rows *sql.Rows, s *Status) error {
		return rows.Scan(&s.Stream, &s.Name, &s.Offset, &s.Lag, &s.Behind, &s.Attempts, &s.Error, &s.DeadLetters)
	}, `SELECT c.stream, c.name, c.seq, coalesce(s.head, 0) - c.seq, c.seq < coalesce(s.trimmed, 0), c.attempts, c.error,
			(SELECT count(*) FROM main._freshet_dead_letter WHERE stream = c.stream AND consumer = c.name)
		FROM main._freshet_consumer c LEFT JOIN main._freshet_stream s ON s.name = c.stream ORDER BY c.stream, c.name`)
}

// Seek sets a consumer's offset, so that it goes on with the event after that number. It is how a consumer
// gets past ErrBehind, replays events, or begins at the head. A running consumer gives ErrRunning.
func Seek(ctx context.Context, db *ivm.DB, c Consumer, after int64) error {
	return c.whileStopped(ctx, db, func(ctx context.Context, tx *sql.Tx) error {
		state, err := describe(ctx, tx, c.Stream)
		if err != nil {
			return err
		}
		if after < state.Trimmed || after > state.Head {
			return fmt.Errorf("an offset in stream %q must be from %d to %d, not %d", c.Stream, state.Trimmed, state.Head, after)
		}
		_, err = tx.ExecContext(ctx, `REPLACE INTO main._freshet_consumer (stream, name, seq) VALUES (?, ?, ?)`, c.Stream, c.Name, after)
		return err
	})
}

// Forget removes a consumer's offset and dead letters, if it has any. A running consumer gives ErrRunning.
func Forget(ctx context.Context, db *ivm.DB, c Consumer) error {
	return c.whileStopped(ctx, db, func(ctx context.Context, tx *sql.Tx) error {
		_, err := tx.ExecContext(ctx, `DELETE FROM main._freshet_consumer WHERE stream = ? AND name = ?`, c.Stream, c.Name)
		if err == nil {
			_, err = tx.ExecContext(ctx, `DELETE FROM main._freshet_dead_letter WHERE stream = ? AND consumer = ?`, c.Stream, c.Name)
		}
		return err
	})
}

func (c Consumer) whileStopped(ctx context.Context, db *ivm.DB, fn func(context.Context, *sql.Tx) error) error {
	if err := c.check(); err != nil {
		return err
	}
	err := durable.WhileStopped(ctx, db, c.jobName(), durable.SystemClock, func(ctx context.Context, tx *sql.Tx) error {
		if err := durable.Streams.Ensure(ctx, tx); err != nil {
			return err
		}
		return fn(ctx, tx)
	})
	if errors.Is(err, ErrRunning) {
		return fmt.Errorf("consumer %q: %w", c.Name, err)
	}
	return err
}
