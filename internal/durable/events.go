package durable

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"
)

// Source is the one kind of writer that a stream has.
type Source string

// The sources.
const (
	FromApplication Source = "application"
	FromView        Source = "view"
	FromSchedule    Source = "schedule"
)

// ErrStreamTaken means that a name is in use for another kind of stream.
var ErrStreamTaken = errors.New("the stream has another kind of writer")

// AppendEvents adds events, which may be none, and returns the number of the stream's last. It creates
// the stream if need be. Writers take turns, so the numbers are in commit order and have no gaps. After an
// error, the caller must roll back.
func AppendEvents(ctx context.Context, tx *sql.Tx, stream string, source Source, now time.Time, events []string) (head int64, err error) {
	var has Source
	err = tx.QueryRowContext(ctx, `INSERT INTO main._freshet_stream (name, source, head) VALUES (?, ?, ?)
		ON CONFLICT (name) DO UPDATE SET head = head + excluded.head RETURNING head, source`,
		stream, string(source), len(events)).Scan(&head, &has)
	if err == nil && has != source {
		err = fmt.Errorf("%w: %q has the source %q, not %q", ErrStreamTaken, stream, has, source)
	}
	for i := 0; i < len(events) && err == nil; i++ {
		_, err = tx.ExecContext(ctx, `INSERT INTO main._freshet_event VALUES (?, ?, ?, ?)`,
			stream, head-int64(len(events)-1-i), now.UnixMilli(), events[i])
	}
	return head, err
}
