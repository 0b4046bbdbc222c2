package events

import (
	"context"
	"database/sql"
	"fmt"
	"time"

	"github.com/freshet-db/freshet/internal/durable"
	"github.com/freshet-db/freshet/internal/engine"
	"github.com/freshet-db/freshet/ivm"
)

const trimBatch = 500 // events a transaction, so that other writers get their turns

// Trim deletes a stream's events that are older than keep, read or not, and returns how many. It works in
// small transactions, and only reads if there is nothing to delete. An event whose time lies ahead,
// as after a clock is set back, goes with the first later event that is old enough.
func Trim(ctx context.Context, db *ivm.DB, stream string, keep time.Duration) (deleted int64, err error) {
	if err := durable.CheckName("stream", stream); err != nil {
		return 0, err
	}
	if keep <= 0 {
		return 0, fmt.Errorf("the time to keep events for must be positive, not %v", keep)
	}
	return trim(ctx, db, stream, durable.SystemClock.Now().Add(-keep))
}

func trim(ctx context.Context, db *ivm.DB, stream string, before time.Time) (deleted int64, err error) {
	state, err := describe(ctx, db.SQL(), stream)
	if err != nil || state.Trimmed == state.Head {
		return 0, err
	}
	// Only a prefix goes, even if processes' clocks have left the times out of order. It ends before the
	// first recent event. A time that lies ahead says nothing of an event's age, so it does not count as recent.
	now := durable.SystemClock.Now()
	var last int64
	err = db.SQL().QueryRowContext(ctx, `SELECT coalesce(max(seq), 0) FROM main._freshet_event WHERE stream = ?1 AND time < ?2 AND seq < coalesce(
		(SELECT min(seq) FROM main._freshet_event WHERE stream = ?1 AND time BETWEEN ?2 AND ?3), ?4)`,
		stream, before.UnixMilli(), now.UnixMilli(), state.Head+1).Scan(&last)
	if err != nil {
		return 0, err
	}
	for done := state.Trimmed; done < last; done += trimBatch {
		n, err := deleteThrough(ctx, db, stream, min(done+trimBatch, last))
		if err != nil {
			return deleted, err
		}
		deleted += n
	}
	return deleted, warnIfAhead(ctx, db, stream)
}

func deleteThrough(ctx context.Context, db *ivm.DB, stream string, last int64) (deleted int64, err error) {
	err = db.Update(ctx, func(ctx context.Context, tx *sql.Tx) error {
		result, err := tx.ExecContext(ctx, `DELETE FROM main._freshet_event WHERE stream = ? AND seq <= ?`, stream, last)
		if err == nil {
			deleted, err = result.RowsAffected()
		}
		if err == nil {
			_, err = tx.ExecContext(ctx, `UPDATE main._freshet_stream SET trimmed = max(trimmed, ?) WHERE name = ?`, last, stream)
		}
		return err
	})
	return deleted, err
}

// warnIfAhead logs that a stream's oldest event is kept because its age cannot be told.
func warnIfAhead(ctx context.Context, db *ivm.DB, stream string) error {
	oldest, err := durable.Select(ctx, db.SQL(), durable.Streams, scanEvent,
		`SELECT seq, time, '' FROM main._freshet_event WHERE stream = ? ORDER BY seq LIMIT 1`, stream)
	if len(oldest) > 0 && oldest[0].Time.Sub(durable.SystemClock.Now()) > clockSlack {
		engine.Of(db).Logger().Warn("freshet: an event's time lies ahead, so it is kept until a later event is old enough",
			"stream", stream, "seq", oldest[0].Seq, "time", oldest[0].Time)
	}
	return err
}
