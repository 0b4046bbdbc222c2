package storage

import (
	"errors"
	"fmt"
	"sync"

	"github.com/freshet-db/freshet/internal/sqlite"
	"github.com/freshet-db/freshet/internal/value"
)

// SQLite is the backend that keeps all stores in one table of a private temporary database.
//
// That database has no journal, so a write that fails halfway, as on a full disk, can damage the rows
// of any store. After a failure it is therefore deleted, which also frees the disk. Each store that had
// rows in it fails when it next needs them, and once cleared it uses a new database.
type SQLite struct {
	cacheRows int

	mu     sync.Mutex // covers the rest, and every database
	db     *database
	closed bool
}

type database struct {
	conn *sqlite.Conn
	lost error // why it was deleted, if it was
}

var errClosed = errors.New("it is closed")

// CachedRows is the cache that suits most uses: about half a megabyte for each store.
const CachedRows = 4096

// OpenSQLite opens a backend whose stores each keep about cacheRows rows in memory.
func OpenSQLite(cacheRows int) (*SQLite, error) {
	b := &SQLite{cacheRows: cacheRows}
	if err := b.openLocked(); err != nil {
		return nil, fmt.Errorf("scratch storage: %w", err)
	}
	return b, nil
}

func (b *SQLite) openLocked() error {
	conn, err := sqlite.Open("") // SQLite deletes the file itself, even after a crash
	if err != nil {
		return err
	}
	if err := conn.Script(`PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA page_size = 16384;
		PRAGMA cache_size = -8192;
		CREATE TABLE scratch (op_id INTEGER, key BLOB, value BLOB, PRIMARY KEY (op_id, key)) WITHOUT ROWID`); err != nil {
		return errors.Join(err, conn.Close())
	}
	b.db = &database{conn: conn}
	return nil
}

// use runs work on a store's database. A store that has none is given the present one.
func (b *SQLite) use(home **database, work func(*sqlite.Conn) error) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if *home == nil {
		if b.db.lost != nil && !b.closed {
			if err := b.openLocked(); err != nil {
				return err
			}
		}
		*home = b.db
	}
	db := *home
	if db.lost != nil {
		return db.lost
	}
	if err := work(db.conn); err != nil {
		return errors.Join(err, db.discard(err))
	}
	return nil
}

func (db *database) discard(cause error) error {
	if db.lost != nil {
		return nil
	}
	db.lost = cause
	return db.conn.Close()
}

// Store implements Backend.
func (b *SQLite) Store(opID int, fail func(error)) Storage {
	return &sqliteStore{backend: b, opID: value.Int(int64(opID)), fail: fail}
}

// Close implements Backend.
func (b *SQLite) Close() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.closed = true
	return b.db.discard(errClosed)
}
