package sqlitedb

import (
	"context"
	"database/sql"
	"errors"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/freshet-db/freshet/internal/sqlite"
)

// DB is an open database. It is safe for concurrent use.
type DB struct {
	settings
	options   Options
	userPath  string // absolute, with its links left in
	tempDir   string // holds the file of a Memory database
	committed func()

	file      atomic.Pointer[file]
	reopening sync.Mutex // taken before the slot

	sql    *sql.DB
	pool   pool
	slot   *slot
	keeper *keeper
	calls  atomic.Int64 // of Write and the like, under way

	// The slot covers these two.
	writer *link // the engine's own; nil after it had to be closed
	plans  plans

	closing atomic.Bool
	close   func() error
}

// OnCommit has committed called after each commit through the DB, autocommit too, before the committing call
// returns. It may also be called when nothing has changed, and must be quick. Call OnCommit before the DB is used.
func (db *DB) OnCommit(committed func()) { db.committed = committed }

// Path returns the file's absolute path, with symbolic links resolved.
func (db *DB) Path() string { return db.file.Load().path }

// ReadOnly reports whether the file is open read-only, by request or because it cannot be written.
func (db *DB) ReadOnly() bool { return db.file.Load().readOnly }

// InWALMode reports whether the file is. Only a read-only DB leaves it in another mode.
func (db *DB) InWALMode() bool { return db.file.Load().access != withJournal }

// Switched reports whether opening the file has put it in WAL mode.
func (db *DB) Switched() bool { return db.file.Load().switched }

// SQL returns the pool. Close closes it.
func (db *DB) SQL() *sql.DB { return db.sql }

// Connect opens a query-only connection outside the pool. The caller closes it before the DB, and as soon
// as Verify fails.
func (db *DB) Connect() (*sqlite.Conn, error) {
	if err := db.enter(); err != nil {
		return nil, err
	}
	defer db.leave()
	conn, err := db.connect(context.Background(), db.file.Load(), pragma{"query_only", "1"})
	if err == nil {
		conn.GuardFunctions()
	}
	return conn, err
}

// Follow returns once the DB is on the file at its path, or else why it cannot be. The caller must have
// closed its connections.
func (db *DB) Follow(ctx context.Context) error { return db.follow(scope{call: ctx}) }

// enter admits a call that Close then waits for, until leave.
func (db *DB) enter() error {
	db.calls.Add(1)
	if db.closing.Load() {
		db.leave()
		return ErrClosed
	}
	return nil
}

func (db *DB) leave() { db.calls.Add(-1) }

// release gives up the slot.
func (db *DB) release(committed bool) {
	if committed {
		db.file.Load().seenSalts.Store(ownSalts)
	}
	db.slot.release()
	if committed && db.committed != nil {
		db.committed()
	}
}

// Close refuses new work with ErrClosed, waits for what is under way, and closes the file. It waits
// without limit for a running statement. Rows or a transaction that then go unused for the busy timeout
// count as forgotten, and are closed or rolled back: Close may have been called by their owner.
// Close may be called twice.
func (db *DB) Close() error { return db.close() }

func (db *DB) shutDown() error {
	db.closing.Store(true)
	db.keeper.stop()
	for db.pool.busy(db.busyTimeout) || db.calls.Load() > 0 {
		time.Sleep(time.Millisecond)
	}
	err := errors.Join(db.sql.Close(), db.pool.close())
	db.reopening.Lock()
	defer db.reopening.Unlock()
	if db.verifyAll(db.file.Load()) != nil {
		db.leaveRetired()
	}
	err = errors.Join(err, db.closeFile())
	db.slot.leave()
	return errors.Join(err, os.RemoveAll(db.tempDir))
}

func (db *DB) start() {
	db.close = sync.OnceValue(db.shutDown)
	db.pool.sessions = map[*session]struct{}{}
	db.sql = sql.OpenDB(connector{db})
	db.sql.SetMaxIdleConns(maxIdleSessions)
	db.keeper.start()
}
