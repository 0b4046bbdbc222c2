package events

import (
	"context"
	"database/sql"
	"fmt"
	"time"

	"github.com/freshet-db/freshet/internal/clock"
	"github.com/freshet-db/freshet/internal/format"
	"github.com/freshet-db/freshet/ivm"
)

const trimBatch = 500 // events a transaction, so that other writers get their turns

// Trim deletes a stream's events that are older than keep, read or not, and returns how many. It works in
// small transactions, and only reads if there is nothing to delete.
func Trim(ctx context.Context, db *ivm.DB, stream string, keep time.Duration) (deleted int64, err error) {
	if err := format.CheckName("stream", stream); err != nil {
		return 0, err
	}
	if keep <= 0 {
		return 0, fmt.Errorf("the time to keep events for must be positive, not %v", keep)
	}
	return trim(ctx, db, stream, clock.System.Now().Add(-keep))
}

func trim(ctx context.Context, db *ivm.DB, stream string, before time.Time) (deleted int64, err error) {
	for {
		oldest, err := format.Select(ctx, db.SQL(), format.Streams, scanEvent,
			`SELECT seq, time, '' FROM main._freshet_event WHERE stream = ? ORDER BY seq LIMIT ?`, stream, trimBatch)
		// Only a prefix goes, even if processes' clocks have left the times out of order.
		old := 0
		for old < len(oldest) && oldest[old].Time.UnixMilli() < before.UnixMilli() {
			old++
		}
		if old == 0 {
			return deleted, err
		}
		var n int64
		err = db.Update(ctx, func(ctx context.Context, tx *sql.Tx) error {
			last := oldest[old-1].Seq
			result, err := tx.ExecContext(ctx, `DELETE FROM main._freshet_event WHERE stream = ? AND seq <= ?`, stream, last)
			if err == nil {
				n, err = result.RowsAffected()
			}
			if err == nil {
				_, err = tx.ExecContext(ctx, `UPDATE main._freshet_stream SET trimmed = max(trimmed, ?) WHERE name = ?`, last, stream)
			}
			return err
		})
		if err != nil {
			return deleted, err
		}
		deleted += n
	}
}
