package storage

import (
	"context"
	"fmt"

	sqlite3 "modernc.org/sqlite/lib"

	"github.com/freshet-db/freshet/internal/sqlite"
)

// Usage is the bytes that state takes.
type Usage struct{ Memory, Disk int64 }

// Movable is a store that can be moved to disk between any two calls, though not during a scan.
// Its values then stop being Resident, and its resident pages are emptied, so that a pointer which an
// operator has kept holds no rows in memory.
type Movable struct {
	Storage
	opID int
	fail func(error)
}

// NewMovable returns a backend's store for an operator.
func NewMovable(backend Backend, opID int, fail func(error)) *Movable {
	return &Movable{backend.Store(opID, fail), opID, fail}
}

// Usage returns what the store takes. It is zero for a backend of another package's.
func (m *Movable) Usage() Usage {
	switch s := m.Storage.(type) {
	case *memoryStore:
		return Usage{Memory: int64(*s.bytes)}
	case *sqliteStore:
		return Usage{Memory: int64(s.cached), Disk: max(s.onDisk, 0)}
	}
	return Usage{}
}

// OnDisk reports whether only a cache of the store is in memory.
func (m *Movable) OnDisk() bool {
	_, onDisk := m.Storage.(*sqliteStore)
	return onDisk
}

// Move frees the store's memory: it moves to a backend on disk, or if it is on disk, empties its cache.
// It parks nothing, so any goroutine may call it that has the store to itself. After an error, a store
// that was in memory is intact, and one that was on disk fails when it is next read.
func (m *Movable) Move(ctx context.Context, to *SQLite) error {
	switch s := m.Storage.(type) {
	case *sqliteStore:
		return s.evict()
	case *memoryStore:
		moved := to.store(m.opID, m.failOnDisk)
		if err := moved.copyFrom(ctx, s); err != nil {
			moved.Clear()
			return err
		}
		s.evict()
		m.Storage = moved
	}
	return nil
}

// failOnDisk blames the store whose own write found no room.
func (m *Movable) failOnDisk(err error) {
	if noRoom(err) {
		err = fmt.Errorf("%w, and the rest does not fit in the temporary directory: %w", ErrTooLarge, err)
	}
	m.fail(err)
}

func noRoom(err error) bool {
	if err == nil {
		return false
	}
	code := sqlite.Code(err)
	return code == sqlite3.SQLITE_FULL || code == sqlite3.SQLITE_TOOBIG
}
