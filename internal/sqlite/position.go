package sqlite

import (
	"encoding/binary"
	"errors"
	"fmt"
	"runtime"
	"sync/atomic"
	"unsafe"

	sqlite3 "modernc.org/sqlite/lib"
)

// WALPosition is a place in the write-ahead log. Positions can be compared only while some connection
// to the file stays open, since the count of commits starts again after the last has closed.
type WALPosition struct {
	Commits uint32 // runs on when the WAL is reset, and wraps around
	Frames  uint32 // committed since the last reset
	Salt    uint64 // changes with each reset; zero if the WAL was never written
}

// ErrNoSharedWAL means that a connection's position says nothing about other connections' commits.
var ErrNoSharedWAL = errors.New("the WAL cannot be followed")

var (
	errNoWAL        = fmt.Errorf("%w: the connection has none open", ErrNoSharedWAL)
	errPrivateIndex = fmt.Errorf("%w: its index is private to the connection", ErrNoSharedWAL)
	errIndexFormat  = fmt.Errorf("%w: its index is in an unknown format", ErrNoSharedWAL)
	errNotReading   = errors.New("the connection is not in a read transaction")
)

// Offsets in the wal-index's header.
const atCommits, atSalt = 8, 32

// indexHeader is one copy of the wal-index's header: https://sqlite.org/walformat.html
type indexHeader [indexHeaderSize / 4]uint32

func (h *indexHeader) position() (WALPosition, error) {
	const version, commits, frames, salt = 0, atCommits / 4, atFrames / 4, atSalt / 4
	if h[version] != indexVersion {
		return WALPosition{}, errIndexFormat
	}
	saltBytes := (*[8]byte)(unsafe.Pointer(&h[salt])) // in the WAL's byte order, unlike the rest
	return WALPosition{Commits: h[commits], Frames: h[frames], Salt: binary.BigEndian.Uint64(saltBytes[:])}, nil
}

// SnapshotPosition returns the position that the open read transaction sees. It reads the bytes that
// sqlite3_snapshot_get copies, since that call refuses a WAL that was never written.
func (c *Conn) SnapshotPosition() (WALPosition, error) {
	if sqlite3.Xsqlite3_txn_state(c.tls, c.db, 0) != sqlite3.SQLITE_TXN_READ {
		return WALPosition{}, errNotReading
	}
	index, err := c.walIndex()
	if err != nil {
		return WALPosition{}, err
	}
	if !index.reading { // the transaction is on another of the connection's databases
		return WALPosition{}, errNotReading
	}
	return index.snapshot.position()
}

// LivePosition returns the position of the last commit by any connection. It takes no lock and makes no
// system call. The connection must have read the file before.
func (c *Conn) LivePosition() (WALPosition, error) {
	index, err := c.walIndex()
	if err != nil {
		return WALPosition{}, err
	}
	const attempts = 100 // the copies differ while a writer is between them, or has died there
	for range attempts {
		var copies [2]indexHeader
		for i := range copies {
			for j := range copies[i] {
				copies[i][j] = atomic.LoadUint32(&index.shared[i][j])
			}
		}
		if copies[0] == copies[1] {
			return copies[0].position()
		}
		runtime.Gosched()
	}
	return WALPosition{}, errIndexInUse
}

// Checkpointed returns how many of the WAL's frames have been copied to the database. Like LivePosition, it takes no lock.
func (c *Conn) Checkpointed() (frames uint32, err error) {
	index, err := c.walIndex()
	if err != nil {
		return 0, err
	}
	backfill := unsafe.Add(unsafe.Pointer(index.shared), 2*indexHeaderSize) // it follows the headers
	return atomic.LoadUint32((*uint32)(backfill)), nil
}

// String returns the position's text.
func (p WALPosition) String() string { return fmt.Sprintf("2:%x:%d:%d", p.Salt, p.Frames, p.Commits) }
