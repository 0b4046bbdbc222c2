package sqlite

import (
	"encoding/binary"
	"errors"

	"modernc.org/libc"
	sqlite3 "modernc.org/sqlite/lib"
)

// The header of the wal-index, which is the -shm file: https://sqlite.org/walformat.html
const (
	indexVersion    = 3007000
	indexHeaderSize = 48 // it stands twice
	indexRegionSize = 32 << 10
	writeLock       = 0

	atPageSize, atFrames, atPages, atChecksum = 14, 16, 20, 40
)

var errIndexInUse = errors.New("the WAL is in use")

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
	methods := At[sqlite3.Tsqlite3_io_methods](At[sqlite3.Tsqlite3_file](file).FpMethods)
	shmMap := Func[func(*libc.TLS, uintptr, int32, int32, int32, uintptr) int32](methods.FxShmMap)
	shmLock := Func[func(*libc.TLS, uintptr, int32, int32, int32) int32](methods.FxShmLock)
	shmBarrier := Func[func(*libc.TLS, uintptr)](methods.FxShmBarrier)
	if shmMap(c.tls, file, 0, indexRegionSize, 0, out) != sqlite3.SQLITE_OK || *At[uintptr](out) == 0 {
		return errIndexInUse
	}
	if shmLock(c.tls, file, writeLock, 1, sqlite3.SQLITE_SHM_LOCK|sqlite3.SQLITE_SHM_EXCLUSIVE) != sqlite3.SQLITE_OK {
		return errIndexInUse
	}
	defer shmLock(c.tls, file, writeLock, 1, sqlite3.SQLITE_SHM_UNLOCK|sqlite3.SQLITE_SHM_EXCLUSIVE)

	copies, order := At[[2][indexHeaderSize]byte](*At[uintptr](out)), binary.NativeEndian
	header := copies[0]
	if header != copies[1] || order.Uint32(header[:]) != indexVersion || order.Uint32(header[atFrames:]) != 0 {
		return errIndexInUse
	}
	order.PutUint16(header[atPageSize:], 0)
	order.PutUint32(header[atPages:], 0)
	var first, second uint32
	for at := 0; at < atChecksum; at += 8 {
		first += order.Uint32(header[at:]) + second
		second += order.Uint32(header[at+4:]) + first
	}
	order.PutUint32(header[atChecksum:], first)
	order.PutUint32(header[atChecksum+4:], second)
	copies[1] = header // readers take them in the other order
	shmBarrier(c.tls, file)
	copies[0] = header
	return nil
}

// KeepWAL has the connection leave the WAL as it is, even if it is the last to close.
func (c *Conn) KeepWAL() {
	list := c.tls.Alloc(16)
	defer c.tls.Free(16)
	sqlite3.Xsqlite3_db_config(c.tls, c.db, sqlite3.SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, libc.VaList(list, int32(1), uintptr(0)))
}
