package ivm

import (
	"context"
	"database/sql"
	"errors"

	"github.com/freshet-db/freshet/internal/engine"
)

// DB is a database and the views on it. It is safe for concurrent use.
type DB struct{ handle }

type handle = engine.Handle

func (db *DB) engine() *engine.Engine { return engine.Of(db) }

// Open opens or creates a SQLite file, and puts it in WAL mode. The path is a file name, never a URI.
// If another file takes its place, the DB and its views move on to that one.
// ":memory:" is one private database for the whole pool, which lasts until Close.
func Open(ctx context.Context, path string, options ...Option) (*DB, error) {
	config, err := configure(options)
	if err != nil {
		return nil, err
	}
	e, err := engine.Open(ctx, path, config)
	if err != nil {
		return nil, err
	}
	return &DB{engine.NewHandle(e)}, nil
}

// OpenMemory opens the memory store, which holds tables in RAM for data that lives elsewhere. The
// schema is CREATE TABLE, INDEX and VIEW statements. Rows are written with [DB.Apply].
//
// It enforces primary keys and NOT NULL. It accepts REFERENCES, UNIQUE and CHECK, but does not check
// them, run their actions or rely on them.
func OpenMemory(ctx context.Context, schema string, options ...Option) (*DB, error) {
	config, err := configure(options)
	if err != nil {
		return nil, err
	}
	e, err := engine.OpenMemory(config)
	if err != nil {
		return nil, err
	}
	if err := e.Define(ctx, schema); err != nil {
		return nil, errors.Join(err, e.Close())
	}
	return &DB{engine.NewHandle(e)}, nil
}

// Close ends every view's loops, waits for work under way, and closes the database. It may be called twice,
// and from a loop's body. A transaction that lies unused for the busy timeout is rolled back, not waited for.
func (db *DB) Close() error { return db.engine().Close() }

// SQL returns a plain connection pool on the file, for any library that takes one. Writers queue in
// turn, and readers never wait. Close closes it. On the memory store, it serves only [WatchFunc],
// and every other call on it fails with [ErrNoSQL].
func (db *DB) SQL() *sql.DB { return db.engine().SQL() }

// Update runs fn in a transaction. It commits if fn returns nil, and rolls back if fn returns an error
// or panics. The error wraps [ErrBegin], [ErrCallback] or [ErrCommit], and [ErrRollback] too if that failed.
//
// The write lock is taken at fn's first statement. Any other write with the context that fn is given
// fails with [ErrLockHeldByOwner], since it would wait for this one.
func (db *DB) Update(ctx context.Context, fn func(ctx context.Context, tx *sql.Tx) error) error {
	file := db.engine().File()
	if file == nil {
		return ErrNoSQL
	}
	return file.Update(ctx, fn)
}

// Version returns a version such that every [Update] with at least that one reflects each commit that has
// finished, whichever pool or process made it. To have a view's loops reach it, use [View.Sync].
func (db *DB) Version(ctx context.Context) (uint64, error) { return db.engine().Version(ctx) }

// Define runs CREATE statements, all or none, on either store.
func (db *DB) Define(ctx context.Context, statements string) error {
	return db.engine().Define(ctx, statements)
}

// Stats returns what the engine holds and has done.
func (db *DB) Stats() Stats { return statsOf(db.engine()) }

// Explain says how a query would be kept up, without running it. Arguments may be left out.
func (db *DB) Explain(ctx context.Context, query string, args ...any) (Explanation, error) {
	explanation, err := db.engine().Explain(ctx, query, args)
	return explanationOf(explanation), err
}
