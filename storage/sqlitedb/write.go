package sqlitedb

import (
	"context"

	"github.com/freshet-db/freshet/internal/sqlite"
)

// Write runs fn in a write transaction on the engine's own connection, taking its turn like any other
// writer. It commits if fn returns nil, and otherwise rolls back and returns fn's error. fn must not
// carry on after a statement has failed and ended the transaction, nor call Write.
func (db *DB) Write(ctx context.Context, fn func(conn *sqlite.Conn) error) error {
	if err := db.enter(); err != nil {
		return err
	}
	defer db.leave()
	return db.Upkeep().Write(ctx, fn)
}

// Upkeep writes for the DB's owner. Close neither refuses it nor waits for it, so its user must stop
// before Close, except in the Closing hook.
type Upkeep struct{ db *DB }

// Upkeep returns the owner's writer.
func (db *DB) Upkeep() Upkeep { return Upkeep{db} }

// Write is as [DB.Write].
func (u Upkeep) Write(ctx context.Context, fn func(conn *sqlite.Conn) error) error {
	db := u.db
	in := scope{call: ctx}
	if err := db.takeSlot(in, nil, func() error { return nil }); err != nil {
		return err
	}
	return db.write(in, func(l *link) error { return retryBusy(in, l.Conn, l.lock) }, fn)
}

// TryWrite is Write, but fails at once with ErrBusy if a writer in any process is in the way.
func (db *DB) TryWrite(fn func(conn *sqlite.Conn) error) error {
	if err := db.enter(); err != nil {
		return err
	}
	defer db.leave()
	return db.Upkeep().TryWrite(fn)
}

// TryWrite is as [DB.TryWrite].
func (u Upkeep) TryWrite(fn func(conn *sqlite.Conn) error) error {
	db := u.db
	if !db.slot.try() {
		return ErrBusy
	}
	if err := db.Verify(); err != nil {
		db.slot.release()
		return err
	}
	return db.write(scope{call: context.Background()}, func(l *link) error {
		defer l.SwapBusyTimeout(l.SwapBusyTimeout(0))
		return typed(l.lock())
	}, fn)
}

// write is given the slot, and releases it.
func (db *DB) write(in scope, lock func(*link) error, fn func(*sqlite.Conn) error) (err error) {
	if db.ReadOnly() {
		db.slot.release()
		return ErrReadOnly
	}
	committed, sound := false, false
	defer func() {
		if !sound && db.writer != nil {
			err, db.writer = also(err, db.writer.close()), nil
		}
		db.release(committed)
	}()
	if db.writer == nil {
		db.writer, err = db.newLink(in.call, db.file.Load())
		if err != nil {
			return wrap(ErrBegin, err)
		}
	}
	l := db.writer
	err = wrap(ErrBegin, lock(l))
	if err == nil {
		l.in = in
		err = in.explain(fn(l.Conn))
		l.in = scope{}
	}
	if err == nil && !l.InTransaction() {
		err = ErrTransactionAborted
	}
	if err == nil {
		err = wrap(ErrCommit, db.Verify())
	}
	if err == nil {
		err = wrap(ErrCommit, typed(l.Exec(`COMMIT`)))
		committed = err == nil
	}
	if !committed && l.InTransaction() {
		if failed := l.Exec(`ROLLBACK`); failed != nil {
			return also(err, wrap(ErrRollback, failed))
		}
	}
	sound = true
	return err
}
