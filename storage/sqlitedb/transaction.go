package sqlitedb

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"

	sqlite3 "modernc.org/sqlite/lib"

	"github.com/freshet-db/freshet/internal/sqlite"
)

// transaction is a session's transaction, opened by BeginTx or by SQL. The session's mutex covers it.
type transaction struct {
	session   *session
	ctx       context.Context // that of BeginTx; nil if opened by SQL
	update    *update         // the call of Update that it serves, if any
	savepoint string          // the one that opened it, if any
	readOnly  bool
	begun     bool  // SQLite has been told
	committed bool  // it ended that way
	ended     error // what later statements get
}

var errNested = errors.New("cannot start a transaction within a transaction")

func (s *session) BeginTx(ctx context.Context, opts driver.TxOptions) (driver.Tx, error) {
	t := &transaction{session: s, ctx: ctx, readOnly: opts.ReadOnly || s.db.ReadOnly()}
	err := s.call(ctx, func(scope) error {
		switch owner := s.db.slot.owner(ctx); {
		case s.dead != nil:
			return s.dead
		case s.tx != nil && (s.tx.ended == nil || s.tx.ctx != nil):
			return errNested
		case owner != nil && owner.tx == nil:
			t.update, owner.tx = owner, t
		case owner != nil && !t.readOnly:
			return ErrLockHeldByOwner
		}
		s.tx = t
		return nil
	})
	if err != nil {
		return nil, err
	}
	return t, nil
}

// join readies the transaction for a statement: at the first, it begins and takes the write lock.
func (s *session) join(in scope) error {
	t := s.tx
	if t.ended != nil || t.begun && (t.readOnly || s.writer) {
		return t.ended
	}
	err := s.begin(in)
	if err != nil {
		s.release(false)
		err = wrap(ErrBegin, err)
		if t.update != nil {
			t.update.beginErr = err
		}
	}
	return err
}

func (s *session) begin(in scope) (err error) {
	if !s.tx.readOnly {
		err = s.acquire(in)
	}
	if err == nil {
		err = s.borrow(in)
	}
	if err != nil {
		return err
	}
	if s.tx.readOnly {
		err = s.link.Exec(`BEGIN`)
	} else {
		err = s.retryBusy(in, s.link.lock)
	}
	s.tx.begun = s.tx.begun || err == nil
	return err
}

// settle brings the session in line with SQLite after a statement, and returns that statement's error.
func (s *session) settle(v verb, err error) error {
	t := s.tx
	switch {
	case s.link != nil && s.link.InTransaction():
	case t == nil: // a constraint with the conflict clause FAIL commits the rows before it
		s.release(err == nil || sqlite.Code(err) == sqlite3.SQLITE_CONSTRAINT)
	case !t.begun:
	case err != nil:
		t.end(wrap(ErrTransactionAborted, err))
		if t.ctx == nil && (v == verbCommit || v == verbRollback) {
			s.tx = nil
		}
		s.release(false)
	default:
		t.end(sql.ErrTxDone)
		t.committed = v != verbRollback
		if t.ctx == nil {
			s.tx = nil
		}
		s.release(t.committed)
	}
	return err
}

func (t *transaction) end(why error) {
	if t.ended == nil {
		t.ended = why
	}
	if t.update != nil {
		t.update.over.Store(true)
	}
}

// afterEnd answers a statement sent to a transaction that is over, or reports that it may run. One
// opened by SQL stays aborted until a statement that would have ended it, or that begins another.
func (s *session) afterEnd(st statement) (answered bool, err error) {
	t := s.tx
	switch {
	case t.ctx != nil || s.dead != nil:
	case st.verb == verbBegin || st.verb == verbBeginLocked:
		s.tx = nil
		return false, nil
	case st.verb == verbRollback:
		s.tx = nil
		return true, nil
	case st.verb == verbCommit || st.verb == verbRelease && is(st.name, t.savepoint):
		s.tx = nil
	}
	return true, t.ended
}

// undo makes sure that SQLite has no transaction open, by closing the link if need be.
func (s *session) undo() error {
	if s.link == nil || !s.link.InTransaction() {
		return nil
	}
	err := s.link.Exec(`ROLLBACK`)
	if err != nil {
		err = also(err, s.shut(errUnknownState))
	}
	return wrap(ErrRollback, err)
}

func (s *session) rollBack() error {
	err := s.undo()
	s.tx.end(sql.ErrTxDone)
	s.release(false)
	return err
}

var commit = statement{text: "COMMIT", verb: verbCommit}

func (t *transaction) Commit() error {
	return t.finish(func(s *session) (err error) {
		err = t.ended
		if err == nil && t.begun {
			err = s.run(scope{call: context.Background()}, commit, &request{})
		}
		return also(err, s.rollBack()) // a failed COMMIT may leave the transaction open
	})
}

func (t *transaction) Rollback() error {
	return t.finish(func(s *session) error {
		if errors.Is(t.ended, sql.ErrTxDone) {
			return sql.ErrTxDone
		}
		return s.rollBack()
	})
}

// finish runs the last call that database/sql makes on a transaction.
func (t *transaction) finish(fn func(*session) error) (err error) {
	s := t.session
	s.mu.Lock()
	defer s.mu.Unlock()
	defer func() {
		s.tx = nil
		if t.update != nil {
			t.update.finished <- err
		}
	}()
	return s.guard(func() error { return fn(s) })
}
