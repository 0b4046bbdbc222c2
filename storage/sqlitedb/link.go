package sqlitedb

import (
	"context"
	"database/sql/driver"
	"strings"

	modernc "modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/freshet-db/freshet/internal/sqlite"
)

// link is a real connection. One goroutine uses it at a time.
type link struct {
	*sqlite.Conn
	foreignKeys bool

	running *compiled // stays set if a panic passes through it
	in      scope     // interrupts the running statement
	writes  bool      // the running statement does

	cache      map[string]*compiled // those not in use
	cachedText int                  // bytes
}

// compiled is a statement that the driver has prepared.
type compiled struct {
	driverStmt
	text   string
	verb   verb
	writes bool
}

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
	l := &link{Conn: conn, cache: map[string]*compiled{}}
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

// close rolls back whatever is open. No rows may be open, or SQLite would keep its locks.
func (l *link) close() error {
	if l.running != nil { // closing a statement would commit the part of it that has run
		l.Driver().(modernc.HookRegisterer).RegisterCommitHook(func() int32 { return 1 })
		l.running.Close()
	}
	for _, c := range l.cache {
		c.Close()
	}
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

// compile returns a prepared statement, which the caller hands to recycle after use.
func (l *link) compile(s statement) (*compiled, error) {
	if c := l.cache[s.text]; c != nil {
		l.uncache(c)
		return c, nil
	}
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
	reusable := c.verb == verbSelect || c.verb == verbChange || c.verb.controls()
	if !reusable || len(c.text) > maxCachedText || l.cache[c.text] != nil {
		c.Close()
		return
	}
	for len(l.cache) >= maxCached || l.cachedText+len(c.text) > maxCachedText {
		for _, victim := range l.cache {
			l.uncache(victim)
			victim.Close()
			break
		}
	}
	l.cache[c.text] = c
	l.cachedText += len(c.text)
}

func (l *link) uncache(c *compiled) {
	delete(l.cache, c.text)
	l.cachedText -= len(c.text)
}
