package sqlitedb

import (
	"context"
	"errors"
	"fmt"
	"slices"

	sqlite3 "modernc.org/sqlite/lib"

	"github.com/freshet-db/freshet/internal/mutation"
	"github.com/freshet-db/freshet/internal/sqlite"
	"github.com/freshet-db/freshet/internal/value"
)

// Apply makes row changes in order, in one transaction. The file's constraints and triggers apply.
// The key of a table without a primary key is its rowid.
func (db *DB) Apply(ctx context.Context, changes []mutation.Change) (err error) {
	defer sqlite.Recover(&err, "a function") // Write has rolled back by then
	return db.Write(ctx, func(conn *sqlite.Conn) error {
		if err := db.plans.refresh(conn); err != nil {
			return err
		}
		var target *mutation.Target
		var p *plan
		for i := 0; i < len(changes); i++ {
			change := changes[i]
			var err error
			if change.Target != target || p == nil {
				p, err = db.plans.find(conn, change.Target)
				if err != nil {
					return err
				}
				target = change.Target
			}
			if change.Op == mutation.Clear {
				var used int
				used, err = db.plans.replace(conn, p, changes[i+1:])
				i += used
			} else {
				err = p.apply(conn, change)
			}
			if err != nil {
				return fmt.Errorf("table %q: %w", p.table.Name, err)
			}
		}
		return nil
	})
}

func (p *plan) apply(conn *sqlite.Conn, change mutation.Change) error {
	if err := p.fits(change.Values); err != nil {
		return err
	}
	if change.Op == mutation.Insert {
		return p.exec(conn, p.insert, change.Values)
	}
	if p.noKey != nil {
		return p.noKey
	}
	err := p.unambiguous(conn, change.Values)
	if err != nil {
		return err
	}
	switch change.Op {
	case mutation.Update, mutation.Upsert:
		if p.update != "" {
			err = p.exec(conn, p.update, change.Values)
		}
	case mutation.Delete, mutation.DeleteIfPresent:
		err = conn.Exec(p.delete, p.keyOf(change.Values)...)
	default:
		return fmt.Errorf("unknown operation %d", change.Op)
	}
	ran := p.update != "" || change.Op == mutation.Delete
	if err != nil || change.Op == mutation.DeleteIfPresent || ran && conn.Counters().Changes > 0 {
		return err
	}
	// There was nothing to set, or a trigger may have skipped the row.
	if found, err := conn.Value(p.count, p.keyOf(change.Values)...); err != nil || found.True() {
		return err
	}
	if change.Op == mutation.Upsert {
		return p.exec(conn, p.insert, change.Values)
	}
	return fmt.Errorf("%w: %s", mutation.ErrMissingRow, p.describeKey(change.Values))
}

// unambiguous refuses a key that several rows have, which SQLite allows if it holds NULL.
func (p *plan) unambiguous(conn *sqlite.Conn, values value.Row) error {
	key := p.keyOf(values)
	if !slices.ContainsFunc(key, value.Value.IsNull) {
		return nil
	}
	found, err := conn.Value(p.count, key...)
	if err == nil && found.Int() > 1 {
		err = fmt.Errorf("%w: %d rows have %s", mutation.ErrDuplicateKey, found.Int(), p.describeKey(values))
	}
	return err
}

func (p *plan) fits(values value.Row) error {
	if len(values) != len(p.columns) {
		return fmt.Errorf("%d values for %d columns", len(values), len(p.columns))
	}
	return nil
}

// exec runs an insert or update, and gives a broken constraint the error that both stores use.
func (p *plan) exec(conn *sqlite.Conn, sql string, values value.Row) error {
	err := conn.Exec(sql, values...)
	if err == nil {
		return nil
	}
	if failure, ok := errors.AsType[*sqlite.Error](err); ok {
		switch failure.Code() {
		case sqlite3.SQLITE_CONSTRAINT_PRIMARYKEY, sqlite3.SQLITE_CONSTRAINT_ROWID, sqlite3.SQLITE_CONSTRAINT_UNIQUE:
			err = wrap(mutation.ErrDuplicateKey, err)
		case sqlite3.SQLITE_CONSTRAINT_NOTNULL:
			err = wrap(mutation.ErrNotNull, err)
		}
	}
	if p.noKey == nil {
		return fmt.Errorf("row %s: %w", p.describeKey(values), err)
	}
	return err
}
