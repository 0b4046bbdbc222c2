package sqlitedb

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// A DB follows its path. When that leads to another file, or to none, the file is retired: its connections
// take no more work, and once all are closed the DB opens the file that is there.

// errDraining means that a connection to a retired file is still in use.
var errDraining = fmt.Errorf("%w, and the old one is still in use", ErrReplaced)

// Verify returns an error that matches ErrReplaced if the connections are no longer on the file at the
// DB's path. Whoever has one from Connect must then close it. What it has read before the call is sound
// if the call returns nil.
func (db *DB) Verify() error { return db.verify(db.file.Load()) }

// Retired reports whether Verify has failed, here or in the background. It makes no system call.
func (db *DB) Retired() bool { return db.file.Load().retirement() != nil }

func (db *DB) verify(f *file) error {
	if f.retired.Load() == nil && db.tempDir == "" && !f.current(db.userPath) {
		f.retire()
	}
	return f.retirement()
}

// verifyAll also notices a file that has been overwritten, and a -wal or -shm file that has been removed.
func (db *DB) verifyAll(f *file) error {
	if f.wal == nil || db.tempDir != "" {
		return db.verify(f)
	}
	salts := f.salts()
	if !f.hasItsWAL() || f.overwritten() {
		f.retire()
	}
	err := db.verify(f)
	if err == nil {
		f.seenSalts.Store(salts)
	}
	return err
}

func (f *file) retirement() error {
	if why := f.retired.Load(); why != nil {
		return *why
	}
	return nil
}

func (f *file) retire() { f.retired.CompareAndSwap(nil, &ErrReplaced) }

// follow returns once the DB is on the file at its path. The caller holds no connection, nor the slot.
func (db *DB) follow(in scope) error {
	if db.Verify() == nil {
		return nil
	}
	for deadline := time.Now().Add(db.busyTimeout); ; time.Sleep(retryInterval) {
		if db.closing.Load() {
			return ErrClosed
		}
		err := db.reopen(in.call)
		if !errors.Is(err, errDraining) || time.Now().After(deadline) {
			return err
		}
		if err := in.err(); err != nil {
			return err
		}
	}
}

// reopen makes one attempt to move on from a retired file.
func (db *DB) reopen(ctx context.Context) error {
	db.reopening.Lock()
	defer db.reopening.Unlock()
	old := db.file.Load()
	if old.retirement() == nil {
		return nil
	}
	db.pool.drain()
	if db.closing.Load() || !db.slot.try() {
		return errDraining
	}
	defer db.slot.release()
	own := int32(0)
	if db.writer != nil {
		own = 1
	}
	if old.guard.Connections.Load() > own {
		return errDraining
	}
	db.leaveRetired()
	_ = db.closeFile() // the connection holds no transaction
	err := errors.New("the new one is still empty")
	if info := stat(db.userPath); info == nil || info.Size() > 0 { // whoever is filling it must not find a header there
		err = db.openFile(ctx, true)
	}
	if errors.Is(err, ErrReplaced) { // again, as it was being opened
		return errDraining
	}
	if err != nil {
		err = fmt.Errorf("%w: %w", ErrReplaced, err)
		old.retired.Store(&err)
		return err
	}
	db.plans = plans{}
	return nil
}

// leaveRetired readies the last connection to a retired file for closing.
func (db *DB) leaveRetired() {
	old := db.file.Load()
	if old.hasItsWAL() && old.ownsFrames() {
		db.keeper.fold(old) // into the old file, wherever that now is
	} else if db.writer != nil {
		db.writer.KeepWAL() // the one at the path is somebody else's
	}
}

// takeSlot waits for the turn to write the file that is at the DB's path.
func (db *DB) takeSlot(in scope, self *update, leaveOld func() error) error {
	for {
		if err := db.slot.acquire(in, self); err != nil {
			return err
		}
		if db.Verify() == nil {
			return nil
		}
		db.slot.release()
		if err := leaveOld(); err != nil {
			return err
		}
		if err := db.follow(in); err != nil {
			return err
		}
	}
}
