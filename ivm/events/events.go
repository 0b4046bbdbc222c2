package events

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"time"

	"github.com/freshet-db/freshet/internal/durable"
	"github.com/freshet-db/freshet/ivm"
)

// Errors of streams and consumers. Match them with errors.Is.
var (
	ErrBehind         = errors.New("retention has deleted events that were not read")
	ErrNotFound       = errors.New("not found")   // no such stream or dead letter
	ErrLeadershipLost = durable.ErrLeadershipLost // another process has taken over, and this one can commit nothing more
	ErrRunning        = durable.ErrRunning        // the consumer must be stopped first
	ErrStreamTaken    = durable.ErrStreamTaken    // the stream has another kind of writer
	ErrInvalidName    = durable.ErrInvalidName    // blank, over 255 bytes, or beginning with "_freshet"
	ErrInvalidJSON    = durable.ErrInvalidJSON
)

// Event is one entry of a stream.
type Event struct {
	Seq  int64           `json:"seq"`
	Time time.Time       `json:"time"` // when it was appended, to the millisecond
	Data json.RawMessage `json:"data"`
}

// Append adds events to a stream, all or none, and returns the number of the last. Consumers see them
// once the transaction commits.
func Append(ctx context.Context, tx *sql.Tx, stream string, data ...json.RawMessage) (last int64, err error) {
	if err := durable.CheckName("stream", stream); err != nil {
		return 0, err
	}
	texts := make([]string, len(data))
	for i, d := range data {
		if err := durable.CheckJSON(d); err != nil {
			return 0, fmt.Errorf("event %d: %w", i+1, err)
		}
		texts[i] = string(d)
	}
	err = durable.Atomically(ctx, tx, func(ctx context.Context) (err error) {
		if err := durable.Streams.Ensure(ctx, tx); err != nil {
			return err
		}
		last, err = durable.AppendEvents(ctx, tx, stream, durable.FromApplication, durable.SystemClock.Now(), texts)
		return err
	})
	if err != nil {
		return 0, err
	}
	return last, nil
}

// Stream is the state of a stream. It holds the events after Trimmed, up to Head.
type Stream struct {
	Name    string `json:"name"`
	Source  string `json:"source"` // "application", "view" or "schedule"
	Head    int64  `json:"head"`
	Trimmed int64  `json:"trimmed"`
}

// Streams lists the streams by name.
func Streams(ctx context.Context, db *ivm.DB) ([]Stream, error) {
	return streams(ctx, db.SQL(), `ORDER BY name`)
}

func streams(ctx context.Context, q durable.Querier, clause string, args ...any) ([]Stream, error) {
	return durable.Select(ctx, q, durable.Streams,
		func(rows *sql.Rows, s *Stream) error { return rows.Scan(&s.Name, &s.Source, &s.Head, &s.Trimmed) },
		`SELECT name, source, head, trimmed FROM main._freshet_stream `+clause, args...)
}

// describe returns a stream's state, which is zero if it has never been written.
func describe(ctx context.Context, q durable.Querier, name string) (Stream, error) {
	found, err := streams(ctx, q, `WHERE name = ?`, name)
	if len(found) == 0 {
		return Stream{}, err
	}
	return found[0], nil
}

// Read returns at most limit of the events after a number, fewer if they are large, and none if there
// are none yet. If retention has deleted the next one, it returns ErrBehind.
func Read(ctx context.Context, db *ivm.DB, stream string, after int64, limit int) ([]Event, error) {
	if err := durable.CheckName("stream", stream); err != nil {
		return nil, err
	}
	if after < 0 || limit < 1 {
		return nil, fmt.Errorf("cannot read %d events after number %d", limit, after)
	}
	// Both are read in one snapshot, or a trim in between could pass for the stream's end.
	tx, err := db.SQL().BeginTx(ctx, &sql.TxOptions{ReadOnly: true})
	if err != nil {
		return nil, err
	}
	defer tx.Rollback() //nolint:errcheck // it has only read
	state, err := describe(ctx, tx, stream)
	if after < state.Trimmed {
		err = fmt.Errorf("%w: stream %q has lost events %d to %d", ErrBehind, stream, after+1, state.Trimmed)
	}
	if err != nil || after >= state.Head {
		return nil, err
	}
	rows, err := tx.QueryContext(ctx, `SELECT seq, time, data FROM main._freshet_event WHERE stream = ? AND seq > ? ORDER BY seq`, stream, after)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	var events []Event
	for size := 0; len(events) < limit && size < durable.MaxJSON && rows.Next(); {
		var e Event
		if err := scanEvent(rows, &e); err != nil {
			return nil, err
		}
		events = append(events, e)
		size += len(e.Data)
	}
	return events, rows.Err()
}

func scanEvent(rows *sql.Rows, e *Event) error {
	return rows.Scan(&e.Seq, (*durable.Millis)(&e.Time), (*[]byte)(&e.Data))
}

// Follow yields a stream's events after a number, and then each new one. It saves no offset, and works on
// a read-only database. It ends after yielding an error: ErrNotFound if there is no such stream, or the context's.
func Follow(ctx context.Context, db *ivm.DB, stream string, after int64) iter.Seq2[Event, error] {
	return func(yield func(Event, error) bool) {
		if err := follow(ctx, db, stream, after, yield); err != nil {
			yield(Event{}, err)
		}
	}
}

func follow(ctx context.Context, db *ivm.DB, stream string, after int64, yield func(Event, error) bool) error {
	if state, err := describe(ctx, db.SQL(), stream); err != nil {
		return err
	} else if state.Name == "" {
		return fmt.Errorf("stream %q: %w", stream, ErrNotFound)
	}
	stopped := errors.New("the loop has ended")
	err := onChange(ctx, db, []query{headOf(stream)}, func() (more bool, err error) {
		events, err := Read(ctx, db, stream, after, batchSize)
		for _, e := range events {
			after = e.Seq
			if !yield(e, nil) {
				return false, stopped
			}
		}
		return len(events) > 0, err
	})
	if errors.Is(err, stopped) {
		return nil
	}
	return cmp.Or(ctx.Err(), err)
}
