package sqlitedb

import (
	"context"

	"github.com/freshet-db/freshet/internal/sqlite"
)

// Write runs fn in a write transaction on the engine's own connection, taking its turn like any other
// writer. It commits if fn returns nil, and otherwise rolls back and returns fn's error. fn must not
// carry on after a statement has failed and ended the transaction, nor call Write.
func (db *DB) Write(ctx context.Context, fn func(conn *sqlite.Conn) error) error {
	return db.write(ctx, db.synchronous, fn)
}

// WriteUnsynced is Write for what can be fetched again. It does not wait for the disk, so a power cut may undo it,
// whole, along with those after it. The next Write that changes anything makes it last.
func (db *DB) WriteUnsynced(ctx context.Context, fn func(conn *sqlite.Conn) error) error {
	return db.write(ctx, min(db.synchronous, syncNormal), fn)
}

func (db *DB) write(ctx context.Context, synchronous int, fn func(conn *sqlite.Conn) error) (err error) {
	if err := db.enter(); err != nil {
		return err
	}
	defer db.leave()
	in := scope{call: ctx}
	if err := db.takeSlot(in, nil, func() error { return nil }); err != nil {
		return err
	}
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
	if err := l.setSynchronous(synchronous); err != nil {
		return wrap(ErrBegin, err)
	}
	err = wrap(ErrBegin, retryBusy(in, l.Conn, l.lock))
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
