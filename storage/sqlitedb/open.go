package sqlitedb

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	sqlite3 "modernc.org/sqlite/lib"

	"github.com/freshet-db/freshet/internal/raw"
)

// Memory is the path of a private database that lasts until Close. It is a temporary file that is
// never synced, because SQLite's in-memory databases cannot be read while they are written.
const Memory = ":memory:"

// Open opens or creates the database at path, which is a file name and never a URI. A file that
// cannot be written is opened read-only.
func Open(ctx context.Context, path string, opts Options) (*DB, error) {
	db := &DB{readOnly: opts.ReadOnly}
	if err := db.open(ctx, path, opts); err != nil {
		if db.writer != nil {
			err = also(err, db.writer.close())
		}
		return nil, fmt.Errorf("open %q: %w", path, also(err, os.RemoveAll(db.tempDir)))
	}
	return db, nil
}

func (db *DB) open(ctx context.Context, path string, opts Options) (err error) {
	if err := ctx.Err(); err != nil {
		return err
	}
	if path == Memory {
		if db.tempDir, err = os.MkdirTemp("", "freshet-"); err != nil {
			return err
		}
		path, opts.Synchronous = filepath.Join(db.tempDir, "memory.db"), "OFF"
		if err := os.WriteFile(path, nil, 0o600); err != nil { // no connection has locks to lose yet
			return err
		}
	}
	if db.settings, err = opts.settings(); err != nil {
		return err
	}
	if db.path, err = locate(path, opts.MustExist || opts.ReadOnly); err != nil {
		return err
	}
	if !db.readOnly {
		err = db.openWritable(ctx, opts.Accept)
		db.readOnly = cannotWrite(err) && exists(db.path)
	}
	if db.readOnly {
		if err = db.openReadOnly(ctx); err == nil && opts.Accept != nil {
			err = typed(opts.Accept(db.writer.Conn))
		}
	}
	if err != nil {
		return err
	}
	file, err := os.Stat(db.path)
	if err != nil {
		return err
	}
	db.pool.foreignKeysAtOpen = db.writer.foreignKeys
	db.pool.foreignKeys.Store(db.writer.foreignKeys)
	if db.wal, err = db.newTrimmer(); err != nil {
		return err
	}
	db.slot = joinSlot(file)
	db.start()
	if db.wal != nil {
		db.wal.start()
	}
	return nil
}

func cannotWrite(err error) bool {
	return errors.Is(err, ErrReadOnly) || raw.Code(err) == sqlite3.SQLITE_CANTOPEN
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return !errors.Is(err, fs.ErrNotExist)
}

func (db *DB) openWritable(ctx context.Context, accept func(*raw.Conn) error) error {
	db.uri = fileURI(db.path, "mode=rwc")
	l, err := db.newLink(ctx)
	if err != nil {
		return err
	}
	db.uri = fileURI(db.path, "mode=rw") // a file deleted meanwhile must not come back empty
	if err := db.prepareFile(ctx, l, accept); err != nil {
		return also(err, l.close())
	}
	db.writer = l
	return nil
}

func (db *DB) prepareFile(ctx context.Context, l *link, accept func(*raw.Conn) error) error {
	// SQLite falls back to reading a file that it may not write, and says so only if asked.
	readOnly, err := l.Driver().(interface{ IsReadOnly(string) (bool, error) }).IsReadOnly("main")
	if err != nil || readOnly {
		return also(err, ErrReadOnly)
	}
	return patiently(scope{call: ctx}, l.Conn, func() error {
		if accept != nil {
			if err := accept(l.Conn); err != nil {
				return err
			}
		}
		if err := set(l.Conn, db.format...); err != nil {
			return err
		}
		if err := insist(l.Conn, pragma{"journal_mode", "wal"}); err != nil {
			return err
		}
		return l.NoticeSchema() // joins the WAL, which keeps others from leaving WAL mode
	})
}

func (db *DB) openReadOnly(ctx context.Context) (err error) {
	db.uri = fileURI(db.path, "mode=ro")
	if db.writer, err = db.newLink(ctx); !cannotWrite(err) {
		return err
	}
	// Reading in WAL mode needs two files beside the database. Going without them means going
	// without locks, which is right only if nobody can be writing.
	if !exists(db.path+"-wal") && !exists(db.path+"-journal") && frozen(db.path) {
		db.uri = fileURI(db.path, "mode=ro&immutable=1")
		db.writer, err = db.newLink(ctx)
	}
	if err != nil {
		return fmt.Errorf("the file cannot be read, or its -wal and -shm files cannot be made beside it: %w", err)
	}
	return nil
}

// connect opens a connection and applies the settings, then any extra pragmas.
func (db *DB) connect(ctx context.Context, extra ...pragma) (*raw.Conn, error) {
	opened, err := db.driver.Open(db.uri)
	if err != nil {
		return nil, typed(err)
	}
	conn, err := raw.Wrap(opened)
	if err != nil {
		return nil, err
	}
	conn.SwapBusyTimeout(db.busyTimeout)
	err = patiently(scope{call: ctx}, conn, func() error {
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
