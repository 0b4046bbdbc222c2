package sqlitedb

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	sqlite3 "modernc.org/sqlite/lib"

	"github.com/freshet-db/freshet/internal/sqlite"
	"github.com/freshet-db/freshet/storage/sqlitedb/internal/vfs"
)

// Memory is the path of a private database that lasts until Close. It is a temporary file that is
// never synced, because SQLite's in-memory databases cannot be read while they are written.
const Memory = ":memory:"

// Open opens or creates the database at path, which is a file name and never a URI. A file that
// cannot be written is opened read-only.
func Open(ctx context.Context, path string, opts Options) (*DB, error) {
	db := &DB{options: opts}
	if err := db.open(ctx, path); err != nil {
		return nil, fmt.Errorf("open %q: %w", path, also(err, os.RemoveAll(db.tempDir)))
	}
	return db, nil
}

func (db *DB) open(ctx context.Context, path string) (err error) {
	if err := ctx.Err(); err != nil {
		return err
	}
	if path == Memory {
		db.tempDir, err = os.MkdirTemp("", "freshet-")
		if err != nil {
			return err
		}
		path, db.options.Synchronous = filepath.Join(db.tempDir, "memory.db"), "OFF"
		if err := os.WriteFile(path, nil, 0o600); err != nil { // no connection has locks to lose yet
			return err
		}
	}
	db.settings, err = db.options.settings()
	if err != nil {
		return err
	}
	db.userPath, err = absolute(path)
	if err != nil {
		return err
	}
	const attempts = 100
	for range attempts { // a file that is read without locks may change as it is opened
		err = db.openFile(ctx, db.options.MustExist || db.options.ReadOnly)
		if !errors.Is(err, ErrReplaced) {
			break
		}
	}
	if err != nil {
		return err
	}
	db.pool.foreignKeysAtOpen = db.writer.foreignKeys
	db.pool.foreignKeys.Store(db.writer.foreignKeys)
	db.keeper, err = db.newKeeper()
	if err != nil {
		return also(err, db.closeFile())
	}
	db.slot = joinSlot(db.Path())
	db.start()
	return nil
}

// openFile opens the DB's own connection on the file that the user's path now leads to.
func (db *DB) openFile(ctx context.Context, mustExist bool) error {
	path, err := locate(db.userPath, mustExist)
	if err != nil {
		return err
	}
	f := &file{path: path, main: stat(path), readOnly: db.options.ReadOnly}
	creates := vfs.MayCreate(path, db.options.ReadOnly || db.options.KeepJournalMode)
	f.guard, err = vfs.NewGuard(path, creates)
	if err != nil {
		return err
	}
	l, err := db.openFirst(ctx, f, creates)
	if err != nil {
		f.release()
		return err
	}
	db.writer = l
	db.file.Store(f)
	return nil
}

func (db *DB) openFirst(ctx context.Context, f *file, mayWrite bool) (l *link, err error) {
	f.readOnly = f.readOnly || !mayWrite
	if f.readOnly || db.options.KeepJournalMode {
		if err := f.openHeader(); err != nil {
			return nil, err
		}
		f.readOnly = f.readOnly || f.access == withJournal
	}
	if !f.readOnly {
		l, err = db.openWritable(ctx, f)
		f.readOnly = cannotWrite(err) && stat(f.path) != nil
		if f.readOnly && f.header == nil {
			return db.openFirst(ctx, f, false)
		}
	}
	if f.readOnly {
		l, err = db.openReadOnly(ctx, f, mayWrite)
	}
	if err != nil {
		return nil, err
	}
	if f.main == nil {
		f.main = stat(f.path)
	}
	if f.access == throughWAL {
		f.guard.Joined()
		f.wal, f.index = stat(f.path+"-wal"), stat(f.path+"-shm")
	}
	if f.main == nil || f.access == throughWAL && (f.wal == nil || f.index == nil) {
		return nil, also(ErrReplaced, l.close())
	}
	f.abandonedWAL = f.readOnly && !isEmpty(f.wal) && vfs.Alone(f.index)
	return l, nil
}

// openHeader finds out whether the file has a rollback journal, and if so keeps the means to read its header.
func (f *file) openHeader() error {
	opened, err := f.guard.Open()
	if err != nil {
		return err
	}
	f.header = opened
	if isEmpty(stat(f.path+"-wal")) && !f.readHeader().inWALMode() {
		f.access = withJournal
		return nil
	}
	f.header = nil
	return opened.Close()
}

func cannotWrite(err error) bool {
	return errors.Is(err, ErrReadOnly) || sqlite.Code(err) == sqlite3.SQLITE_CANTOPEN
}

func (db *DB) openWritable(ctx context.Context, f *file) (*link, error) {
	f.uri = fileURI(f.path, "mode=rw")
	if f.main == nil {
		f.uri = fileURI(f.path, "mode=rwc")
	}
	l, err := db.newLink(ctx, f)
	if err != nil {
		return nil, err
	}
	f.uri = fileURI(f.path, "mode=rw") // a file deleted meanwhile must not come back empty
	if err := db.prepareFile(ctx, f, l); err != nil {
		return nil, also(err, l.close())
	}
	f.folds = true
	return l, nil
}

// canWrite tells whether SQLite has fallen back to reading a file, which it says only if asked.
func (l *link) canWrite() bool {
	readOnly, err := l.Driver().(interface{ IsReadOnly(string) (bool, error) }).IsReadOnly("main")
	return err == nil && !readOnly
}

func (db *DB) accept(l *link) error {
	if db.options.Accept == nil {
		return nil
	}
	return db.options.Accept(l.Conn)
}

func (db *DB) prepareFile(ctx context.Context, f *file, l *link) error {
	if !l.canWrite() {
		return ErrReadOnly
	}
	return retryBusy(scope{call: ctx}, l.Conn, func() error {
		if err := db.accept(l); err != nil {
			return err
		}
		if err := set(l.Conn, db.format...); err != nil {
			return err
		}
		before, err := l.Value("PRAGMA journal_mode")
		if err != nil {
			return err
		}
		f.switched = f.switched || before.Text() != "wal"
		if err := insist(l.Conn, pragma{"journal_mode", "wal"}); err != nil {
			return err
		}
		return l.ReloadSchema() // joins the WAL, which keeps others from leaving WAL mode
	})
}

// openReadOnly gives the DB's own connection leave to write, if the user has it and the file is in WAL mode.
// While that connection is open, no application's is the last, so checkpointing and tidying up fall to it.
func (db *DB) openReadOnly(ctx context.Context, f *file, mayWrite bool) (*link, error) {
	f.uri = fileURI(f.path, "mode=ro")
	if mayWrite && f.access == throughWAL {
		f.uri = fileURI(f.path, "mode=rw")
	}
	l, err := db.newLink(ctx, f)
	f.uri = fileURI(f.path, "mode=ro")
	if cannotWrite(err) && f.access == throughWAL && isEmpty(stat(f.path+"-wal")) {
		f.access, f.uri = withoutLocks, fileURI(f.path, "mode=ro&immutable=1")
		if f.main != nil && recent(f.main) {
			time.Sleep(clockTick(f.main)) // so that any later write gives it another time
		}
		l, err = db.newLink(ctx, f)
	}
	if cannotWrite(err) {
		return nil, fmt.Errorf("the file cannot be read, or its -wal and -shm files cannot be made beside it: %w", err)
	}
	if err != nil {
		return nil, err
	}
	f.folds = l.canWrite()
	if err := typed(db.accept(l)); err != nil {
		l.KeepWAL()
		return nil, also(err, l.close())
	}
	return l, nil
}

// closeFile closes the DB's own connection, which is the last.
func (db *DB) closeFile() (err error) {
	f := db.file.Load()
	if db.writer != nil {
		if f.untouchedWAL() {
			db.writer.KeepWAL()
		}
		err = db.writer.close()
		db.writer = nil
	}
	if !f.released {
		f.released = true
		f.release()
	}
	return err
}

// connect opens a connection and applies the settings, then any extra pragmas.
func (db *DB) connect(ctx context.Context, f *file, extra ...pragma) (*sqlite.Conn, error) {
	f.guard.Connections.Add(1)
	conn, err := db.dial(f)
	if err != nil {
		f.guard.Connections.Add(-1)
		return nil, err
	}
	conn.OnClose = func() { f.guard.Connections.Add(-1) }
	// It has read nothing yet. On another file, it would take the old WAL for that one's.
	if err := db.verify(f); err != nil {
		return nil, also(err, conn.Close())
	}
	conn.SwapBusyTimeout(db.busyTimeout)
	err = retryBusy(scope{call: ctx}, conn, func() error {
		if err := insist(conn, db.defaults...); err != nil {
			return err
		}
		if err := set(conn, db.pragmas...); err != nil {
			return err
		}
		return set(conn, extra...)
	})
	if err != nil {
		return nil, also(err, conn.Close())
	}
	return conn, nil
}

func (db *DB) dial(f *file) (*sqlite.Conn, error) {
	opened, err := db.driver.Open(f.uri)
	if err != nil {
		return nil, typed(also(db.verify(f), err))
	}
	conn, err := sqlite.Wrap(opened)
	if err == nil && db.options.Clock != nil {
		conn.UseClock(db.options.Clock)
	}
	return conn, err
}
