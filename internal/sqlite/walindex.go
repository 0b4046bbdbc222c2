package sqlite

import (
	"errors"
	"unsafe"

	"modernc.org/libc"
	sqlite3 "modernc.org/sqlite/lib"
)

// The header of the wal-index, which is the -shm file: https://sqlite.org/walformat.html
const (
	indexVersion    = 3007000
	indexHeaderSize = 48 // it stands twice
	indexRegionSize = 32 << 10

	atInitialized, atPageSize, atFrames, atPages, atChecksum = 12, 14, 16, 20, 40
)

// WALWriteLock is the number of the writer's lock on the wal-index.
const WALWriteLock = 0

var errIndexInUse = errors.New("the WAL is in use")

func (h *indexHeader) bytes() *[indexHeaderSize]byte {
	return (*[indexHeaderSize]byte)(unsafe.Pointer(h))
}

// summed returns the header with the checksum that it should have.
func (h *indexHeader) summed() indexHeader {
	const checksum = atChecksum / 4
	var first, second uint32
	for at := 0; at < checksum; at += 2 {
		first += h[at] + second
		second += h[at+1] + first
	}
	summed := *h
	summed[checksum], summed[checksum+1] = first, second
	return summed
}

func methodsOf(file uintptr) *sqlite3.Tsqlite3_io_methods {
	return At[sqlite3.Tsqlite3_io_methods](At[sqlite3.Tsqlite3_file](file).FpMethods)
}

// indexHeaders returns both copies in the shared memory of a sqlite3_file, or nil if there is none yet.
func indexHeaders(tls *libc.TLS, file uintptr) *[2]indexHeader {
	out := tls.Alloc(8)
	defer tls.Free(8)
	region := At[uintptr](out)
	*region = 0
	Func[func(*libc.TLS, uintptr, int32, int32, int32, uintptr) int32](methodsOf(file).FxShmMap)(tls, file, 0, indexRegionSize, 0, out)
	if *region == 0 {
		return nil
	}
	return At[[2]indexHeader](*region)
}

// WALIndexIsWhole reports whether SQLite would accept the header of a sqlite3_file's index, if it read it now.
func WALIndexIsWhole(tls *libc.TLS, file uintptr) bool {
	copies := indexHeaders(tls, file)
	if copies == nil {
		return false
	}
	header := copies[0]
	return header == copies[1] && header.bytes()[atInitialized] != 0 && header == header.summed()
}

// ClearWALIndex makes the index of an empty WAL forget the size of the database and of its pages, as a new
// index would not know them. It then suits any file that is put in the database's place. SQLite's own way
// to a new index restarts the counter by which open connections tell that their caches are stale.
func (c *Conn) ClearWALIndex() error {
	out := c.tls.Alloc(8)
	defer c.tls.Free(8)
	if err := c.check(sqlite3.Xsqlite3_file_control(c.tls, c.db, 0, sqlite3.SQLITE_FCNTL_FILE_POINTER, out)); err != nil {
		return err
	}
	file := *At[uintptr](out)
	copies := indexHeaders(c.tls, file)
	shmLock := Func[func(*libc.TLS, uintptr, int32, int32, int32) int32](methodsOf(file).FxShmLock)
	const locks = 2 // the writer's and the checkpointer's, as for any change that is not a commit
	if copies == nil || shmLock(c.tls, file, WALWriteLock, locks, sqlite3.SQLITE_SHM_LOCK|sqlite3.SQLITE_SHM_EXCLUSIVE) != sqlite3.SQLITE_OK {
		return errIndexInUse
	}
	defer shmLock(c.tls, file, WALWriteLock, locks, sqlite3.SQLITE_SHM_UNLOCK|sqlite3.SQLITE_SHM_EXCLUSIVE)

	header := copies[0]
	if at, err := header.position(); err != nil || at.Frames != 0 || header != copies[1] {
		return errIndexInUse
	}
	clear(header.bytes()[atPageSize:][:2])
	clear(header.bytes()[atPages:][:4])
	header = header.summed()
	copies[1] = header // readers take them in the other order
	Func[func(*libc.TLS, uintptr)](methodsOf(file).FxShmBarrier)(c.tls, file)
	copies[0] = header
	return nil
}

// KeepWAL has the connection leave the WAL as it is, even if it is the last to close.
func (c *Conn) KeepWAL() {
	list := c.tls.Alloc(16)
	defer c.tls.Free(16)
	sqlite3.Xsqlite3_db_config(c.tls, c.db, sqlite3.SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, libc.VaList(list, int32(1), uintptr(0)))
}
