package sqlite

import (
	"sync"
	"time"

	"modernc.org/libc"
	sqlite3 "modernc.org/sqlite/lib"
)

// Writing reports whether the connection holds a write lock.
func (c *Conn) Writing() bool {
	return sqlite3.Xsqlite3_txn_state(c.tls, c.db, 0) == sqlite3.SQLITE_TXN_WRITE
}

// Counters are the values of changes() and last_insert_rowid().
type Counters struct{ Changes, LastRowid int64 }

// Counters returns the connection's counters.
func (c *Conn) Counters() Counters {
	return Counters{sqlite3.Xsqlite3_changes64(c.tls, c.db), sqlite3.Xsqlite3_last_insert_rowid(c.tls, c.db)}
}

// SetCounters puts the connection's counters back.
func (c *Conn) SetCounters(to Counters) {
	c.setChanges(to.Changes) // SQLite has no setter
	sqlite3.Xsqlite3_set_last_insert_rowid(c.tls, c.db, to.LastRowid)
}

// SwapBusyTimeout sets how long SQLite waits for a lock, and returns the setting before.
func (c *Conn) SwapBusyTimeout(wait time.Duration) time.Duration {
	before := c.busyTimeout() // SQLite has no getter
	sqlite3.Xsqlite3_busy_timeout(c.tls, c.db, int32(min(wait.Milliseconds(), 1<<31-1)))
	return before
}

// FixPlans sets whether plans are made without regard to the values bound. Otherwise, in a file with
// STAT4 statistics, SQLite compiles a statement again each time that it gets new ones.
func (c *Conn) FixPlans(fixed bool) {
	list := c.tls.Alloc(16)
	defer c.tls.Free(16)
	sqlite3.Xsqlite3_db_config(c.tls, c.db, sqlite3.SQLITE_DBCONFIG_ENABLE_QPSG, libc.VaList(list, libc.Bool32(fixed), uintptr(0)))
}

// Recompiles counts the times that SQLite has compiled the open statements again.
func (c *Conn) Recompiles() (n int) {
	for stmt := range c.open {
		n += int(sqlite3.Xsqlite3_stmt_status(c.tls, stmt.handle, sqlite3.SQLITE_STMTSTATUS_REPREPARE, 0))
	}
	return n
}

// ReloadSchema has the connection load the schema again if another has changed it. Compiling a
// statement does that only after some errors.
func (c *Conn) ReloadSchema() error { return c.Exec(`SELECT 1 FROM main.sqlite_schema LIMIT 1`) }

var interrupters sync.Map // a connection's handle to its func() bool

func progress(_ *libc.TLS, db uintptr) int32 {
	stop, ok := interrupters.Load(db)
	return libc.Bool32(ok && stop.(func() bool)())
}

// InterruptWhen has running statements call stop now and then, and fail with SQLITE_INTERRUPT if it
// returns true. Unlike InterruptOn it affects no other statement. Call it with nil before Close.
func (c *Conn) InterruptWhen(stop func() bool) {
	if stop == nil {
		interrupters.Delete(c.db)
		return
	}
	interrupters.Store(c.db, stop)
	const instructions = 1000
	sqlite3.Xsqlite3_progress_handler(c.tls, c.db, instructions, Address(progress), c.db)
}
