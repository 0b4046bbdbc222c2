// Package sqlite runs statements on a SQLite connection below database/sql. A read costs a third as
// much here, and values come back as they are stored: the driver would turn some text into time.Time.
package sqlite

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"math"
	"strings"
	"sync/atomic"
	"time"

	"modernc.org/libc"
	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/freshet-db/freshet/internal/value"
)

// Conn is a connection of the SQLite driver. One goroutine may use it at a time.
type Conn struct {
	OnClose func() // if set, is called once the connection is closed

	driver driver.Conn
	tls    *libc.TLS
	db     uintptr
	vfs    uintptr // 0 unless it has its own
	cache  Cache[*Stmt]
	open   map[*Stmt]struct{}
	metering

	guards  []any                  // funcs that only SQLite points to, which the collector must not free
	failure *atomic.Pointer[error] // of a collation, which SQLite may call on a sorter's thread
}

// Open opens a connection through the driver, so that it has what the program registered there.
func Open(dsn string) (*Conn, error) {
	connector, err := sqlite.NewConnector(dsn)
	if err != nil {
		return nil, err
	}
	conn, err := connector.Connect(context.Background())
	if err != nil {
		return nil, err
	}
	return Wrap(conn)
}

// OpenWith opens a connection through a driver of the caller's, or if that is nil as Open does.
func OpenWith(own *sqlite.Driver, dsn string) (*Conn, error) {
	if own == nil {
		return Open(dsn)
	}
	conn, err := own.Open(dsn)
	if err != nil {
		return nil, err
	}
	return Wrap(conn)
}

// Wrap takes over a connection of the SQLite driver, which stays usable as such until Close.
func Wrap(conn driver.Conn) (*Conn, error) {
	if err := checkDriver(); err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	c, err := newConn(conn)
	if err != nil {
		return nil, unsupportedDriver(err)
	}
	c.guardCollations()
	c.offerDescribedCollations()
	return c, nil
}

// newConn closes conn if it fails.
func newConn(conn driver.Conn) (*Conn, error) {
	db, err := handleOf(conn)
	if err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return &Conn{
		driver: conn, tls: libc.NewTLS(), db: db, open: map[*Stmt]struct{}{}, failure: new(atomic.Pointer[error]),
		cache: Cache[*Stmt]{MaxLen: maxCached, MaxText: math.MaxInt},
	}, nil
}

// Driver returns the driver's connection.
func (c *Conn) Driver() driver.Conn { return c.driver }

// Close closes every statement, then the connection.
func (c *Conn) Close() error {
	for stmt := range c.open {
		stmt.Close()
	}
	defer c.tls.Close()
	defer sqlite3.Xsqlite3_free(c.tls, c.vfs)
	if c.OnClose != nil {
		defer c.OnClose()
	}
	return c.driver.Close()
}

// Error is a failure reported by SQLite.
type Error struct {
	code    int
	message string
}

func (e *Error) Error() string { return e.message }

// Code returns the extended result code, as the driver's errors do.
func (e *Error) Code() int { return e.code }

// Mismatch returns an error with the code and the words that SQLite has for a value of the wrong type.
func Mismatch(detail string) error {
	return &Error{sqlite3.SQLITE_MISMATCH, "datatype mismatch: " + detail}
}

// Code returns the primary result code of an error from this package or the driver, or 0.
func Code(err error) int {
	var coded interface{ Code() int }
	if errors.As(err, &coded) {
		return coded.Code() & 0xff
	}
	return 0
}

func (c *Conn) check(rc int32) error {
	if rc == sqlite3.SQLITE_OK {
		return nil
	}
	return &Error{int(rc), libc.GoString(sqlite3.Xsqlite3_errmsg(c.tls, c.db))}
}

// InTransaction reports whether a transaction is open.
func (c *Conn) InTransaction() bool { return sqlite3.Xsqlite3_get_autocommit(c.tls, c.db) == 0 }

// InterruptOn makes statements fail once ctx ends, until the returned function is called.
func (c *Conn) InterruptOn(ctx context.Context) (stop func()) {
	if ctx.Done() == nil {
		return func() {}
	}
	stopping, stopped := make(chan struct{}), make(chan struct{})
	cancel := context.AfterFunc(ctx, func() {
		defer close(stopped)
		tls := libc.NewTLS()
		defer tls.Close()
		for { // SQLite forgets an interrupt that lands between two statements
			sqlite3.Xsqlite3_interrupt(tls, c.db)
			select {
			case <-stopping:
				return
			case <-time.After(time.Millisecond):
			}
		}
	})
	return func() {
		if !cancel() {
			close(stopping)
			<-stopped
		}
	}
}

// Script runs any number of statements.
func (c *Conn) Script(sql string) error {
	text, err := libc.CString(sql)
	if err != nil {
		return err
	}
	defer libc.Xfree(c.tls, text)
	err = c.check(sqlite3.Xsqlite3_exec(c.tls, c.db, text, 0, 0, 0))
	if c.Failed() {
		return c.abort(c.Writing())
	}
	return err
}

// abort returns a collation's failure. After a write, which may have put keys out of order, it rolls back.
func (c *Conn) abort(wrote bool) error {
	err := c.TakeFailure(nil)
	if wrote && c.InTransaction() {
		return errors.Join(err, c.Exec("ROLLBACK"))
	}
	return err
}

const maxCached = 512

// Cached returns a statement that stays prepared on the connection. The caller must not close it,
// and must have reset it, or be in the middle of running it, by its next call of Cached.
func (c *Conn) Cached(sql string) (*Stmt, error) {
	if stmt, ok := c.cache.Get(sql); ok {
		if !stmt.InUse() {
			return stmt, nil
		}
		return c.Cached(sql + " ") // a nested use gets its own
	}
	stmt, err := c.Prepare(sql)
	if err == nil {
		c.cache.Add(sql, stmt)
	}
	return stmt, err
}

// Each runs a cached statement and calls row, which may be nil, for each of its rows until it returns false.
func (c *Conn) Each(sql string, args value.Row, row func(*Stmt) bool) error {
	stmt, err := c.Cached(sql)
	if err != nil {
		return err
	}
	return stmt.Each(args, row)
}

// Exec runs a cached statement to its end.
func (c *Conn) Exec(sql string, args ...value.Value) error { return c.Each(sql, args, nil) }

// Rows returns all rows of a cached statement.
func (c *Conn) Rows(sql string, args ...value.Value) (rows []value.Row, err error) {
	err = c.Each(sql, args, func(s *Stmt) bool {
		rows = append(rows, s.Row())
		return true
	})
	return rows, err
}

// Value returns the first value of a cached statement, or NULL if it has no rows.
func (c *Conn) Value(sql string, args ...value.Value) (v value.Value, err error) {
	err = c.Each(sql, args, func(s *Stmt) bool {
		v = s.Column(0)
		return false
	})
	return v, err
}

// Quote returns name as an SQL identifier.
func Quote(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }

// Prepare compiles the first statement of sql.
func (c *Conn) Prepare(sql string) (*Stmt, error) {
	if at := strings.IndexByte(sql, 0); at >= 0 {
		return nil, fmt.Errorf("the SQL has a NUL at byte %d", at)
	}
	text, err := libc.CString(sql)
	if err != nil {
		return nil, err
	}
	defer libc.Xfree(c.tls, text)
	out := c.tls.Alloc(16)
	defer c.tls.Free(16)
	if err := c.check(sqlite3.Xsqlite3_prepare_v3(c.tls, c.db, text, -1, 0, out, out+8)); err != nil {
		return nil, err
	}
	stmt := &Stmt{conn: c, handle: *At[uintptr](out), Tail: sql[*At[uintptr](out + 8)-text:]}
	if stmt.handle == 0 {
		return nil, ErrEmpty
	}
	c.open[stmt] = struct{}{}
	return stmt, nil
}

// ErrEmpty means that SQL text holds nothing but spaces, comments and semicolons.
var ErrEmpty = errors.New("no SQL statement")
