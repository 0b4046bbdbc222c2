package sqlitedb

import (
	"context"
	"database/sql/driver"
	"errors"

	sqlite3 "modernc.org/sqlite/lib"

	"github.com/freshet-db/freshet/internal/sqlite"
)

// request is one Exec or Query, and what it has yielded so far.
type request struct {
	args   []driver.NamedValue // as with the driver, each statement of a script counts them from the first
	query  bool
	last   bool // no statement follows the one that is running
	wrote  bool // the one that is running has started to write
	result driver.Result
	rows   *rows // of the latest statement that has columns
}

func (s *session) runScript(in scope, script string, r *request) error {
	list, err := split(make([]statement, 0, 1), script)
	for i := 0; i < len(list) && err == nil; i++ {
		r.last = i == len(list)-1
		err = in.err()
		if err == nil {
			err = s.run(s.scope(in.call), list[i], r)
		}
	}
	return err
}

// run takes the locks that a statement needs, runs it, and lets go of those no longer needed.
func (s *session) run(in scope, st statement, r *request) error {
	if s.tx != nil && s.tx.ended != nil {
		if done, err := s.afterEnd(st); done {
			return err
		}
	}
	if err := s.admit(in, st); err != nil {
		return s.settle(verbBegin, err)
	}
	s.worked = s.worked || st.verb != verbPragma
	s.setForeignKeys = s.setForeignKeys || st.verb == verbPragma && is(st.name, "foreign_keys") && st.sets

	var err error
	r.wrote = false
	if st.verb == verbDDL && s.writer {
		err = s.runDDL(in, st, r)
	} else {
		err = s.execute(in, st, r)
	}
	if err != nil && r.wrote && (errors.Is(err, in.err()) || sqlite.Panicked(err)) {
		// SQLite rolls back when a write is interrupted, unless the write had just finished.
		// It knows nothing of a collation's panic, after which keys may be out of order.
		err = also(err, s.undo())
	}
	if s.tx == nil && s.link != nil && s.link.InTransaction() {
		s.tx = &transaction{session: s, begun: true, readOnly: s.db.ReadOnly(), savepoint: st.name}
	}
	return s.settle(st.verb, err)
}

// admit gets what the statement is known to need before it is compiled.
func (s *session) admit(in scope, st statement) error {
	switch {
	case s.tx != nil && (st.verb == verbBegin || st.verb == verbBeginLocked):
		return errNested // SQLite would say so too, but only after taking the lock
	case s.writer && (st.verb == verbCommit || st.verb == verbRelease) && s.db.Verify() != nil:
		_ = s.leaveOldFile() // the commit would go to a file that nobody will read
		return ErrReplaced
	case s.tx != nil && (!st.verb.controls() || !s.tx.begun):
		return s.join(in)
	case s.tx == nil && (st.verb == verbChange || st.verb == verbDDL || st.verb == verbBeginLocked):
		if err := s.acquire(in); err != nil {
			return err
		}
	}
	return s.borrow(in)
}

func (s *session) acquire(in scope) error {
	switch {
	case s.writer || s.db.ReadOnly(): // there, SQLite refuses all but writes to TEMP tables
		return nil
	case s.tx != nil && s.tx.readOnly:
		return ErrReadOnly
	}
	var self *update
	if s.tx != nil {
		self = s.tx.update
	}
	err := s.db.takeSlot(in, self, s.leaveOldFile)
	s.writer = err == nil
	return err
}

func (s *session) release(committed bool) {
	if s.writer {
		s.writer = false
		s.db.release(committed)
	}
}

// retryBusy is the function of that name for a session, whose own rows may be in the way: they pin a
// snapshot that no wait will make current again.
func (s *session) retryBusy(in scope, try func() error) error {
	return retryBusy(in, s.link.Conn, func() error {
		err := try()
		if err != nil && s.writer && len(s.reading) > 0 && sqlite.Code(err) == sqlite3.SQLITE_BUSY {
			for len(s.reading) > 0 {
				s.reading[0].buffer()
			}
			err = try()
		}
		return err
	})
}

// waitsItself reports whether a statement needs SQLite's own wait for locks left in place.
func (st statement) waitsItself() bool {
	return st.verb == verbPragma && is(st.name, "busy_timeout", "wal_checkpoint", "journal_mode")
}

func (s *session) compile(in scope, st statement) (c *compiled, err error) {
	if c := s.link.reuse(st); c != nil {
		return c, nil
	}
	if st.waitsItself() {
		c, err = s.link.compile(st)
		return c, typed(err)
	}
	err = s.retryBusy(in, func() error {
		c, err = s.link.compile(st)
		return err
	})
	return c, err
}

func (s *session) execute(in scope, st statement, r *request) error {
	c, err := s.compile(in, st)
	if err != nil {
		return err
	}
	l, streaming := s.link, false
	if c.writes {
		err = s.acquire(in)
		r.wrote = err == nil
	}
	try := func() (err error) {
		if !st.verb.controls() { // these are quick, and an interrupt would leave their outcome in doubt
			l.in, l.writes = in, c.writes
		}
		if r.query {
			streaming, err = s.query(in, c, r)
		} else {
			r.result, err = c.ExecContext(context.Background(), r.args)
		}
		l.in = scope{}
		return l.TakeFailure(err)
	}
	l.running = c
	if err == nil && st.waitsItself() {
		err = in.explain(try())
	} else if err == nil {
		err = s.retryBusy(in, try)
	}
	l.running = nil
	if !streaming {
		l.recycle(c)
	}
	return err
}

// query reports whether the rows are left to read from the statement. Only a plain read is: a write
// commits at its last step, which must not wait for the caller.
func (s *session) query(in scope, c *compiled, r *request) (streaming bool, err error) {
	source, err := c.QueryContext(context.Background(), r.args)
	if err != nil {
		return false, err
	}
	if s.link.Failed() {
		return false, source.Close() // the caller takes the failure
	}
	found := newRows(s, in, source.(driverRows))
	streaming = r.last && c.verb == verbSelect && !c.writes
	if streaming {
		found.stmt = c
		s.reading = append(s.reading, found)
	} else {
		found.buffer()
		if found.err != nil {
			return false, found.err
		}
	}
	if len(found.columns) > 0 {
		r.rows = found
	}
	return streaming, nil
}
