// Package format creates the tables that Freshet keeps in a user's file on first use, and guards their
// versions. docs/format.md describes them.
package format

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"

	"github.com/freshet-db/freshet/storage/capture"
)

// Querier is a *sql.DB or a *sql.Tx.
type Querier interface {
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
	QueryRowContext(ctx context.Context, query string, args ...any) *sql.Row
}

// Part is a group of tables that is created and versioned as one.
type Part struct {
	Name    string
	Version int
	Schema  string
}

// Present reports whether the file has the part. It only reads. A newer version is an error.
func (p Part) Present(ctx context.Context, q Querier) (bool, error) {
	var version int
	err := q.QueryRowContext(ctx, `SELECT version FROM main._freshet_format WHERE part = ?`, p.Name).Scan(&version)
	switch {
	case errors.Is(err, sql.ErrNoRows), err != nil && strings.Contains(err.Error(), "no such table"): // it has no code of its own
		return false, nil
	case err == nil && version > p.Version:
		err = fmt.Errorf("%w: its %s have format %d, and this one knows %d", capture.ErrNewerFormat, p.Name, version, p.Version)
	}
	return err == nil, err
}

// Ensure creates the part unless the file has it. The answer is never remembered: the transaction may
// roll back, and a newer release may upgrade the file at any time.
func (p Part) Ensure(ctx context.Context, tx *sql.Tx) error {
	if present, err := p.Present(ctx, tx); present || err != nil {
		return err
	}
	return Atomically(ctx, tx, func(ctx context.Context) error {
		const versions = `CREATE TABLE IF NOT EXISTS main._freshet_format (part TEXT PRIMARY KEY, version INTEGER NOT NULL) WITHOUT ROWID;`
		_, err := tx.ExecContext(ctx, versions+p.Schema)
		if err == nil {
			_, err = tx.ExecContext(ctx, `INSERT INTO main._freshet_format VALUES (?, ?)`, p.Name, p.Version)
		}
		return err
	})
}

// Atomically keeps all of fn's writes to tx or none, and leaves tx usable. fn's context does not end,
// since interrupting a write would make SQLite roll back the caller's whole transaction.
func Atomically(ctx context.Context, tx *sql.Tx, fn func(ctx context.Context) error) error {
	if _, err := tx.ExecContext(ctx, `SAVEPOINT freshet`); err != nil {
		return err
	}
	ctx = context.WithoutCancel(ctx)
	if err := fn(ctx); err != nil {
		if _, failed := tx.ExecContext(ctx, `ROLLBACK TO freshet; RELEASE freshet`); failed != nil {
			return errors.Join(err, failed)
		}
		return err
	}
	_, err := tx.ExecContext(ctx, `RELEASE freshet`)
	return err
}
