package storage

import (
	"errors"
	"fmt"
	"strconv"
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
	cacheBytes int

	mu     sync.Mutex // covers the rest, and every database
	db     *database  // nil until it is needed
	closed bool
}

type database struct {
	conn *sqlite.Conn
	used int64 // bytes, after the last write
	lost error // why it was deleted, if it was
}

var errClosed = errors.New("it is closed")

// CachedRows is the cache that suits most uses: about half a megabyte for each store.
const CachedRows = 4096

// RowBytes is what counts as one row of a cache.
const RowBytes = 128

const pageSize = 16384

// NewSQLite returns a backend whose stores each keep about cacheRows rows in memory. It opens its database
// when a store first writes to it.
func NewSQLite(cacheRows int) *SQLite { return &SQLite{cacheBytes: cacheRows * RowBytes} }

// OpenSQLite is NewSQLite with the database opened at once.
func OpenSQLite(cacheRows int) (*SQLite, error) {
	b := NewSQLite(cacheRows)
	if err := b.openLocked(); err != nil {
		return nil, fmt.Errorf("scratch storage: %w", err)
	}
	return b, nil
}

func (b *SQLite) openLocked() error {
	conn, err := sqlite.Open("") // SQLite makes the file for its owner alone, and it goes with the process
	if err != nil {
		return err
	}
	if err := conn.Script(`PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA page_size = ` + strconv.Itoa(pageSize) + `;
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
		if b.closed {
			return errClosed
		}
		if b.db == nil || b.db.lost != nil {
			if err := b.openLocked(); err != nil {
				return err
			}
		}
		*home = b.db
	}
	db := *home
	if noRoom(db.lost) {
		return fmt.Errorf("%w: %s", ErrDisplaced, db.lost.Error()) // without its code, since this store is not to blame
	}
	if db.lost != nil {
		return db.lost
	}
	if err := work(db.conn); err != nil {
		return errors.Join(err, db.discard(err))
	}
	return nil
}

func (db *database) discard(cause error) error {
	if db == nil || db.lost != nil {
		return nil
	}
	db.lost = cause
	return db.conn.Close()
}

// growth returns how many more bytes are in use than at the last call.
func (db *database) growth() (int64, error) {
	pages, err := db.conn.Value("PRAGMA page_count")
	if err != nil {
		return 0, err
	}
	free, err := db.conn.Value("PRAGMA freelist_count")
	before := db.used
	db.used = (pages.Int() - free.Int()) * pageSize
	return db.used - before, err
}

// Store implements Backend.
func (b *SQLite) Store(opID int, fail func(error)) Storage { return b.store(opID, fail) }

func (b *SQLite) store(opID int, fail func(error)) *sqliteStore {
	return &sqliteStore{backend: b, opID: value.Int(int64(opID)), fail: fail}
}

// Close implements Backend.
func (b *SQLite) Close() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.closed = true
	return b.db.discard(errClosed)
}
