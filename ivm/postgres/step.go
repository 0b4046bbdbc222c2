package postgres

import (
	"context"
	"time"

	"github.com/jackc/pglogrepl"

	"github.com/freshet-db/freshet/storage/mirror"
)

const stepEvents = 4096 // past which no further transaction joins a step

// step applies the rest of the open transaction, and any that are waiting behind it.
func (t *tail) step(ctx context.Context) error {
	before := t.at
	t.xids, t.changes = t.xids[:0], 0
	err := t.copy.Store.Apply(ctx, func(tx mirror.Tx) (mirror.Position, error) {
		for n := 0; t.open != nil || n < stepEvents && len(t.events)+len(t.stream.Events) > 0; n++ {
			if err := t.handle(ctx, tx); err != nil {
				return "", err
			}
		}
		if err := t.checkStep(ctx, tx); err != nil {
			return "", err
		}
		if err := t.catchUp(ctx, tx); err != nil {
			return "", err
		}
		return t.at.encode()
	})
	if err != nil {
		t.at = before
		return err
	}
	t.stored, t.xids = t.at, t.xids[:0]
	t.report(func(status *Status) {
		status.Rows += t.changes
		status.Lag = max(0, time.Since(time.UnixMicro(t.at.Last.Time)))
	})
	return nil
}

// checkStep writes what is left of a step's changes, and checks that no migration has come before their end.
func (t *tail) checkStep(ctx context.Context, tx mirror.Tx) error {
	if err := t.writer.Flush(ctx, tx); err != nil {
		return err
	}
	return t.look(ctx)
}

// catchUp carries a step on through all that its look has seen, if a table is partitioned. A partition that has come
// and gone leaves no trace in the catalog, and its rows were never sent, so an earlier state might lack them.
func (t *tail) catchUp(ctx context.Context, tx mirror.Tx) error {
	if !t.catalog.Partitioned() {
		return nil
	}
	checked := t.changes
	overdue := time.After(flushAfter)
	for t.open != nil || t.at.Reached < t.seen.End {
		if err := t.await(ctx, overdue); err != nil {
			return err
		}
		if len(t.events) == 0 {
			if err := t.flushTo(ctx, t.seen.End); err != nil {
				return err
			}
			continue
		}
		if next, ok := t.events[0].Message.(*pglogrepl.BeginMessage); ok && !t.seen.Sees([]uint32{next.Xid}) {
			break
		}
		if err := t.handle(ctx, tx); err != nil {
			return err
		}
	}
	if t.changes == checked {
		return nil
	}
	return t.checkStep(ctx, tx)
}
