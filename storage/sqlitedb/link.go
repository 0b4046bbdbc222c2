package sqlitedb

import (
	"context"
	"database/sql/driver"
	"strconv"
	"strings"

	modernc "modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/freshet-db/freshet/internal/sqlite"
)

// link is a real connection. One goroutine uses it at a time.
type link struct {
	*sqlite.Conn
	foreignKeys bool
	synchronous int // kept only for the DB's own link

	running *compiled // stays set if a panic passes through it
	in      scope     // interrupts the running statement
	writes  bool      // the running statement does

	cache sqlite.Cache[*compiled]
}

// compiled is a statement that the driver has prepared.
type compiled struct {
	driverStmt
	text   string
	verb   verb
	writes bool

	cached, inUse bool
}

// InUse implements sqlite.Cacheable.
func (c *compiled) InUse() bool { return c.inUse }

// Close implements sqlite.Cacheable. Closing only repeats the error of the last run.
func (c *compiled) Close() { _ = c.driverStmt.Close() }

// The driver is always given a context that never ends. With another it would start a goroutine for
// each statement, and could report a write as cancelled after committing it.
type driverStmt interface {
	driver.Stmt
	driver.StmtExecContext
	driver.StmtQueryContext
}

func (db *DB) newLink(ctx context.Context, f *file) (*link, error) {
	conn, err := db.connect(ctx, f)
	if err != nil {
		return nil, err
	}
	l := &link{Conn: conn, synchronous: db.synchronous, cache: sqlite.Cache[*compiled]{MaxLen: maxCached, MaxText: maxCachedText}}
	if err := l.readForeignKeys(); err != nil {
		return nil, also(err, conn.Close())
	}
	// SQLite asks once more after a statement has committed, when it is too late to fail it.
	conn.InterruptWhen(func() bool { return l.in.err() != nil && (!l.writes || l.Writing()) })
	return l, nil
}

func (l *link) readForeignKeys() error {
	on, err := l.Value(`PRAGMA foreign_keys`)
	l.foreignKeys = on.True()
	return err
}

// setSynchronous works only outside a transaction.
func (l *link) setSynchronous(level int) error {
	if level == l.synchronous {
		return nil
	}
	if err := set(l.Conn, pragma{"synchronous", strconv.Itoa(level)}); err != nil {
		return err
	}
	l.synchronous = level
	return nil
}

// close rolls back whatever is open. No rows may be open, or SQLite would keep its locks.
func (l *link) close() error {
	if l.running != nil { // closing a statement would commit the part of it that has run
		l.Driver().(modernc.HookRegisterer).RegisterCommitHook(func() int32 { return 1 })
		l.running.Close()
	}
	l.cache.Clear()
	l.InterruptWhen(nil)
	return l.Close()
}

// lock takes SQLite's write lock, and begins a transaction unless one is open.
func (l *link) lock() error {
	err := l.Exec(`BEGIN IMMEDIATE`)
	if err != nil && sqlite.Code(err) == sqlite3.SQLITE_ERROR && l.Writing() {
		return nil // inside a transaction, it takes the lock before it objects
	}
	return err
}

// reuse returns a statement that was compiled before, or nil. The caller hands it to recycle after use.
func (l *link) reuse(s statement) *compiled {
	c, ok := l.cache.Get(s.text)
	if !ok || c.inUse {
		return nil
	}
	c.inUse = true
	return c
}

// compile prepares a statement. The caller hands it to recycle after use.
func (l *link) compile(s statement) (*compiled, error) {
	stmt, err := l.Driver().Prepare(s.text)
	if err != nil && sqlite.Code(err) == sqlite3.SQLITE_ERROR && !s.verb.controls() && l.ReloadSchema() == nil {
		// Another link may have changed the schema. SQLite checks for that on some errors only.
		stmt, err = l.Driver().Prepare(s.text)
	}
	if err != nil {
		return nil, err
	}
	c := &compiled{driverStmt: stmt.(driverStmt), text: strings.Clone(s.text), verb: s.verb} // a copy, or it would keep its script alive
	if s.verb != verbInspect && !s.verb.controls() {
		c.writes = !l.ReadOnly(stmt) || s.verb == verbPragma && is(s.name, "optimize") // which may run ANALYZE
	}
	return c, nil
}

const (
	maxCached     = 256
	maxCachedText = 256 << 10
)

// recycle keeps a statement for next time. Compiling a write means compiling its table's triggers
// too, which costs more than running them.
func (l *link) recycle(c *compiled) {
	c.inUse = false
	if c.cached {
		return
	}
	_, taken := l.cache.Get(c.text)
	reusable := c.verb == verbSelect || c.verb == verbChange || c.verb.controls()
	if taken || !reusable || len(c.text) > maxCachedText {
		c.Close()
		return
	}
	c.cached = true
	l.cache.Add(c.text, c)
}
