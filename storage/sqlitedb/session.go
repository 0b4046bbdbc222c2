package sqlitedb

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/freshet-db/freshet/internal/intercept"
	"github.com/freshet-db/freshet/internal/sqlite"
	"github.com/freshet-db/freshet/internal/value"
)

// session is a connection as database/sql sees it.
type session struct {
	db *DB

	mu      sync.Mutex // covers the rest; database/sql takes turns by itself, but Close and Update also call
	link    *link      // nil until it is needed
	exposed *link      // the link, or the last one, if its driver has been handed out
	tx      *transaction
	writer  bool    // it holds the slot
	reading []*rows // those that still read from the link
	dead    error   // why it cannot be used

	setForeignKeys, worked bool      // since the link was borrowed: that pragma, and anything but a pragma
	quietSince             time.Time // when Close first found it unused
}

// call does one thing for database/sql, with the session locked.
func (s *session) call(ctx context.Context, fn func(in scope) error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.quietSince = time.Time{}
	if s.tx == nil {
		if s.dead != nil {
			return s.dead
		}
		if s.db.closing.Load() && len(s.reading) == 0 && s.db.slot.owner(ctx) == nil {
			return ErrClosed
		}
		if s.link != nil && s.db.Verify() != nil {
			return s.leaveOldFile()
		}
	}
	return s.guard(func() error { return fn(s.scope(ctx)) })
}

func (s *session) scope(ctx context.Context) scope {
	if s.tx == nil {
		return scope{call: ctx}
	}
	return scope{ctx, s.tx.ctx}
}

var errUnknownState = fmt.Errorf("the connection was closed in an unknown state: %w", driver.ErrBadConn)

// guard shuts the session if fn panics, as a function registered with the driver may make it do.
func (s *session) guard(fn func() error) error {
	returned := false
	defer func() {
		if !returned {
			_ = s.shut(errUnknownState) // the panic says more
		}
	}()
	err := fn()
	returned = true
	return err
}

func (s *session) borrow(in scope) (err error) {
	if s.dead != nil || s.link != nil {
		return s.dead
	}
	for again := true; again; again = !s.writer && errors.Is(err, ErrReplaced) {
		if !s.writer { // a writer has followed the path in taking the slot
			if err := s.db.follow(in); err != nil {
				return err
			}
		}
		s.link, err = s.db.borrow(in.call)
	}
	return err
}

var errOldFile = fmt.Errorf("%w: %w", ErrReplaced, driver.ErrBadConn)

// leaveOldFile ends a session that has a link to a retired file, and returns what its user is told.
func (s *session) leaveOldFile() error {
	if s.link == nil {
		return nil
	}
	_ = s.shut(errOldFile) // all that is left of it is rolled back
	return errOldFile
}

func (s *session) giveBack() {
	s.db.pool.giveBack(s.link)
	s.link, s.setForeignKeys, s.worked = nil, false, false
}

// shut closes the link, which rolls back what is open, and makes later calls fail with why.
func (s *session) shut(why error) (err error) {
	if s.dead == nil {
		s.dead = why
	}
	for len(s.reading) > 0 {
		s.reading[0].detach(why)
	}
	switch {
	case s.link == nil:
	case s.link != s.exposed || errors.Is(why, errUnknownState):
		err, s.exposed = s.link.close(), nil
	case s.tx != nil && s.tx.begun && s.tx.ended == nil:
		err = s.link.Exec(`ROLLBACK`)
	}
	s.link = nil
	if s.tx != nil {
		// The text alone: database/sql takes ErrBadConn as leave to try again.
		cause := errors.New(why.Error())
		for _, kind := range []error{ErrClosed, ErrReplaced} {
			if errors.Is(why, kind) {
				cause = kind
			}
		}
		s.tx.end(wrap(ErrTransactionAborted, cause))
	}
	s.release(false)
	return err
}

// busy tells Close whether to wait for the session.
func (s *session) busy(patience time.Duration) bool {
	if !s.mu.TryLock() {
		return true
	}
	defer s.mu.Unlock()
	switch open := s.tx != nil && s.tx.ended == nil; {
	case !open && len(s.reading) == 0:
		return false
	case s.quietSince.IsZero():
		s.quietSince = time.Now()
	case time.Since(s.quietSince) > patience:
		_ = s.shut(ErrClosed) // its user is told, if there still is one
	}
	return true
}

// IsValid is how database/sql says that the session is going back to its pool.
func (s *session) IsValid() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.reset()
	return s.dead == nil
}

func (s *session) reset() {
	if s.tx != nil {
		_ = s.rollBack() // nobody is left to tell, and a failure has shut the session
		s.tx = nil
	}
	defer s.closeExposed()
	if s.link == nil {
		return
	}
	if len(s.reading) > 0 || s.setForeignKeys && s.link.readForeignKeys() != nil {
		_ = s.shut(errUnknownState)
		return
	}
	if s.setForeignKeys && (!s.worked || s.link.foreignKeys == s.db.pool.foreignKeysAtOpen) {
		// Migration tools send this to the pool and then drop tables. If those statements got a link
		// with foreign keys still on, they would delete the rows that refer to the tables.
		s.db.pool.foreignKeys.Store(s.link.foreignKeys)
	}
	if s.exposed == nil {
		s.giveBack()
	}
}

// ResetSession has nothing to do. Without it, database/sql would close a sql.Conn whose transaction is cancelled.
func (s *session) ResetSession(context.Context) error { return nil }

func (s *session) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.reset()
	s.dead = ErrClosed
	s.db.pool.forget(s)
	return nil
}

// CheckNamedValue converts an argument as database/sql would. A panic that passed through a transaction's
// query would leave it impossible to roll back, and so holding the slot.
func (s *session) CheckNamedValue(arg *driver.NamedValue) (err error) {
	defer sqlite.Recover(&err, "its Value method")
	arg.Value, err = driver.DefaultParameterConverter.ConvertValue(arg.Value)
	if t, ok := arg.Value.(time.Time); ok && s.db.options.ZonelessTimes {
		arg.Value = value.Zoneless(t)
	}
	return err
}

func (s *session) Ping(ctx context.Context) error { return s.call(ctx, s.borrow) }

func (s *session) ExecContext(ctx context.Context, script string, args []driver.NamedValue) (driver.Result, error) {
	if call := intercept.From(ctx); call != nil {
		return nil, call.Exec(script)
	}
	r := request{args: args, result: driver.RowsAffected(0)}
	if err := s.call(ctx, func(in scope) error { return s.runScript(in, script, &r) }); err != nil {
		return nil, err
	}
	return r.result, nil
}

func (s *session) QueryContext(ctx context.Context, script string, args []driver.NamedValue) (driver.Rows, error) {
	if call := intercept.From(ctx); call != nil {
		return call.Query(s.db.sql, script, args)
	}
	r := request{args: args, query: true}
	if err := s.call(ctx, func(in scope) error { return s.runScript(in, script, &r) }); err != nil {
		return nil, err
	}
	if r.rows == nil {
		return &rows{session: s}, nil
	}
	return r.rows, nil
}

func (s *session) Prepare(script string) (driver.Stmt, error) {
	return s.PrepareContext(context.Background(), script)
}

// PrepareContext only checks the first statement: links keep what they have compiled.
func (s *session) PrepareContext(ctx context.Context, script string) (driver.Stmt, error) {
	list, err := split(nil, script)
	if err == nil && intercept.From(ctx) == nil { // in a transaction, checking would take the write lock
		err = s.call(ctx, func(in scope) error { return s.check(in, list) })
	}
	if err != nil {
		return nil, err
	}
	return prepared{s, script}, nil
}

func (s *session) check(in scope, list []statement) error {
	if len(list) == 0 || list[0].verb == verbPragma {
		return nil
	}
	if s.tx != nil && !list[0].verb.controls() { // compiling may read, which must not come before the lock
		if err := s.join(in); err != nil {
			return err
		}
	}
	if s.link == nil {
		if err := s.borrow(in); err != nil {
			return err
		}
		defer s.giveBack() // it may yet have to queue for the slot
	}
	c, err := s.compile(in, list[0])
	if err == nil {
		s.link.recycle(c)
	}
	return err
}

type prepared struct {
	session *session
	script  string
}

func (p prepared) ExecContext(ctx context.Context, args []driver.NamedValue) (driver.Result, error) {
	return p.session.ExecContext(ctx, p.script, args)
}

func (p prepared) QueryContext(ctx context.Context, args []driver.NamedValue) (driver.Rows, error) {
	return p.session.QueryContext(ctx, p.script, args)
}

func (prepared) NumInput() int { return -1 }
func (prepared) Close() error  { return nil }

// The driver interfaces require these, but database/sql calls their forms that take a context.

func (prepared) Exec([]driver.Value) (driver.Result, error) { return nil, errors.ErrUnsupported }
func (prepared) Query([]driver.Value) (driver.Rows, error)  { return nil, errors.ErrUnsupported }
func (*session) Begin() (driver.Tx, error)                  { return nil, errors.ErrUnsupported }
