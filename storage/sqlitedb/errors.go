package sqlitedb

import (
	"database/sql"
	"errors"
	"fmt"

	sqlite3 "modernc.org/sqlite/lib"

	"github.com/freshet-db/freshet/internal/sqlite"
	"github.com/freshet-db/freshet/storage/sqlitedb/internal/vfs"
)

var (
	// ErrClosed means that Close has been called. It is also what the closed *sql.DB returns.
	ErrClosed = closedPoolError()
	// ErrBusy means that the wait for another process's lock ran out.
	ErrBusy = errors.New("the database is locked by another writer")
	// ErrLockHeldByOwner means that a write would have waited for the transaction that it was made from.
	ErrLockHeldByOwner = errors.New("the context belongs to an open transaction: write through that transaction")
	// ErrTransactionAborted means that SQLite has rolled the transaction back by itself.
	ErrTransactionAborted = errors.New("the transaction was rolled back")
	// ErrReadOnly means a write to a read-only database or in a read-only transaction.
	ErrReadOnly = errors.New("the database or transaction is read-only")
	// ErrNetworkFilesystem means that the file is where SQLite's locks and shared memory do not work.
	ErrNetworkFilesystem = errors.New("a database on a network filesystem or shared folder is not safe")
	// ErrReplaced means that the path no longer leads to the file that the work was begun on.
	ErrReplaced = errors.New("the database file has been replaced or removed")
	// ErrOpenElsewhere means that other code in the process has the file open, on a system where that is not safe.
	ErrOpenElsewhere = vfs.ErrOpenElsewhere
	// ErrNotDatabase means that the path holds something other than a SQLite database.
	ErrNotDatabase = errors.New("not a SQLite database")
)

// These tell which step of a transaction failed. The cause is wrapped with them.
var (
	ErrBegin    = errors.New("begin failed")
	ErrCallback = errors.New("transaction failed")
	ErrCommit   = errors.New("commit failed")
	ErrRollback = errors.New("rollback failed")
)

// closedPoolError gets the error that database/sql returns after Close, and does not export.
func closedPoolError() error {
	pool := sql.OpenDB(connector{})
	pool.Close()
	return pool.Ping()
}

// wrap returns an error that matches both kind and cause, or nil if there is no cause.
func wrap(kind, cause error) error {
	if cause == nil || errors.Is(cause, kind) {
		return cause
	}
	return fmt.Errorf("%w: %w", kind, cause)
}

// typed adds this package's error to one of SQLite's, if there is one for it.
func typed(err error) error {
	if err == nil {
		return nil
	}
	switch sqlite.Code(err) {
	case sqlite3.SQLITE_BUSY:
		return wrap(ErrBusy, err)
	case sqlite3.SQLITE_READONLY:
		return wrap(ErrReadOnly, err)
	case sqlite3.SQLITE_NOTADB:
		return wrap(ErrNotDatabase, err)
	}
	return err
}

// also adds a second failure, if there is one, and otherwise leaves err's type alone.
func also(err, second error) error {
	if second == nil {
		return err
	}
	return errors.Join(err, second)
}
