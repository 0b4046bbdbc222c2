package durable

import (
	"context"
	"database/sql"
	"errors"
	"strings"

	"github.com/freshet-db/freshet/internal/schema"
)

// Querier is a *sql.DB or a *sql.Tx.
type Querier interface {
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
	QueryRowContext(ctx context.Context, query string, args ...any) *sql.Row
}

// Part is a group of tables that is created and versioned as one.
type Part struct {
	Name    string
	Version int // the newest that this release reads
	Schema  string
}

// Present reports whether the file has the part. It only reads. A newer version is an error.
func (p Part) Present(ctx context.Context, q Querier) (bool, error) {
	var version int
	err := q.QueryRowContext(ctx, `SELECT version FROM main._freshet_format WHERE part = ?`, p.Name).Scan(&version)
	switch {
	case errors.Is(err, sql.ErrNoRows), err != nil && strings.Contains(err.Error(), "no such table"): // it has no code of its own
		return false, nil
	case err == nil:
		err = schema.CheckFormat(p.Name, version, p.Version)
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
			_, err = tx.ExecContext(ctx, `INSERT INTO main._freshet_format VALUES (?, 1)`, p.Name)
		}
		return err
	})
}

// Raise marks the part as holding data that needs a version, so that releases before it refuse the part.
// A part begins at version 1, and each version reads all data of those before it.
func (p Part) Raise(ctx context.Context, tx *sql.Tx, version int) error {
	_, err := tx.ExecContext(ctx, `UPDATE main._freshet_format SET version = ?2 WHERE part = ?1 AND version < ?2`, p.Name, version)
	return err
}

// Database is an *ivm.DB or a *sqlitedb.DB.
type Database interface {
	SQL() *sql.DB
	Update(ctx context.Context, fn func(ctx context.Context, tx *sql.Tx) error) error
}

// Install creates the parts that the file lacks. If it lacks none, or has a newer one, it only reads.
func Install(ctx context.Context, db Database, parts ...Part) error {
	complete := true
	for _, p := range parts {
		present, err := p.Present(ctx, db.SQL())
		if err != nil {
			return err
		}
		complete = complete && present
	}
	if complete {
		return nil
	}
	return db.Update(ctx, func(ctx context.Context, tx *sql.Tx) error {
		for _, p := range parts {
			if err := p.Ensure(ctx, tx); err != nil {
				return err
			}
		}
		return nil
	})
}

// Select returns a T for each row of a query on a part's tables, or none if the file lacks the part.
func Select[T any](ctx context.Context, q Querier, p Part, scan func(*sql.Rows, *T) error, query string, args ...any) ([]T, error) {
	if present, err := p.Present(ctx, q); !present {
		return nil, err
	}
	rows, err := q.QueryContext(ctx, query, args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	var all []T
	for rows.Next() {
		all = append(all, *new(T))
		if err := scan(rows, &all[len(all)-1]); err != nil {
			return nil, err
		}
	}
	if err := rows.Err(); err != nil {
		return nil, err
	}
	return all, nil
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
