package records

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/freshet-db/freshet/internal/durable"
)

// Write is one step of a batch, for [Store.Apply].
type Write struct {
	sql   string
	id    ID
	value json.RawMessage
}

const (
	createSQL  = `INSERT INTO main._freshet_record VALUES (?1, ?2, ?3, ?4) ON CONFLICT (owner, collection, key) DO NOTHING`
	replaceSQL = `UPDATE main._freshet_record SET value = ?4 WHERE owner = ?1 AND collection = ?2 AND key = ?3`
	deleteSQL  = `DELETE FROM main._freshet_record WHERE owner = ?1 AND collection = ?2 AND key = ?3`
)

// Create is [Store.Create] as part of a batch.
func Create(id ID, value json.RawMessage) Write { return Write{createSQL, id, value} }

// Replace is [Store.Replace] as part of a batch.
func Replace(id ID, value json.RawMessage) Write { return Write{replaceSQL, id, value} }

// Delete is [Store.Delete] as part of a batch.
func Delete(id ID) Write { return Write{deleteSQL, id, nil} }

// Apply makes the writes in order, all or none, taking its turn with the database's other writers.
func (s *Store) Apply(ctx context.Context, writes ...Write) error {
	for i, w := range writes {
		if err := w.check(); err != nil {
			if len(writes) > 1 {
				err = fmt.Errorf("write %d: %w", i+1, err)
			}
			return err
		}
	}
	if len(writes) == 0 {
		return nil
	}
	apply := func(ctx context.Context, tx *sql.Tx) error {
		err := durable.Records.Ensure(ctx, tx)
		for i := 0; i < len(writes) && err == nil; i++ {
			err = writes[i].run(ctx, tx)
		}
		return err
	}
	if s.tx != nil {
		return durable.Atomically(ctx, s.tx, func(ctx context.Context) error { return apply(ctx, s.tx) })
	}
	err := s.db.Update(ctx, apply)
	if errors.Is(err, sql.ErrTxDone) && ctx.Err() != nil { // database/sql has rolled back for the context
		return ctx.Err()
	}
	return err
}

func (w Write) check() error {
	err := errors.Join(durable.CheckName("owner", w.id.Owner), durable.CheckName("collection", w.id.Collection), durable.CheckKey(w.id.Key))
	if err != nil || w.sql == deleteSQL {
		return err
	}
	if err := durable.CheckJSON(w.value); err != nil {
		return fmt.Errorf("record %v: %w", w.id, err)
	}
	return nil
}

func (w Write) run(ctx context.Context, tx *sql.Tx) error {
	args := []any{w.id.Owner, w.id.Collection, w.id.Key}
	if w.sql != deleteSQL {
		args = append(args, string(w.value)) // as text: SQLite would take a blob for its binary JSON
	}
	result, err := tx.ExecContext(ctx, w.sql, args...)
	if err != nil {
		return err
	}
	if n, err := result.RowsAffected(); n > 0 || err != nil {
		return err
	}
	if w.sql == createSQL {
		return fmt.Errorf("%w: %v", ErrAlreadyExists, w.id)
	}
	return fmt.Errorf("%w: %v", ErrNotFound, w.id)
}
