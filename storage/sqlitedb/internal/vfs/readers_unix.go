//go:build unix

package vfs

import (
	"modernc.org/libc"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/freshet-db/freshet/internal/sqlite"
)

// systemIndexLock is the xShmLock that SQLite would have called.
var systemIndexLock func(tls *libc.TLS, file uintptr, first, count, flags int32) int32

// posixMethods returns those of an ordinary file. On macOS the default VFS needs a path to find them, and this one does not.
func posixMethods(tls *libc.TLS) *sqlite3.Tsqlite3_io_methods {
	name, _ := libc.CString("unix-excl")
	defer libc.Xfree(tls, name)
	vfs := sqlite.At[sqlite3.Tsqlite3_vfs](sqlite3.Xsqlite3_vfs_find(tls, name))
	find := sqlite.Func[func(*libc.TLS, uintptr, uintptr) uintptr](*sqlite.At[uintptr](vfs.FpAppData))
	return sqlite.At[sqlite3.Tsqlite3_io_methods](find(tls, 0, 0))
}

func overrideIndexLock(tls *libc.TLS) {
	methods := posixMethods(tls)
	systemIndexLock = sqlite.Func[func(*libc.TLS, uintptr, int32, int32, int32) int32](methods.FxShmLock)
	methods.FxShmLock = sqlite.Address(lockIndex)
}

// lockIndex spares writers that have no busy timeout. A reader that finds the index's header half written takes
// the write lock to read it again, and such a writer's next transaction then fails. Told that the lock is busy,
// the reader starts over without it. A header that stays broken needs the lock, to be recovered.
func lockIndex(tls *libc.TLS, file uintptr, first, count, flags int32) int32 {
	wantsWriteLock := first == sqlite.WALWriteLock && count == 1 && flags&sqlite3.SQLITE_SHM_LOCK != 0
	if wantsWriteLock && beginsGuardedRead(file) && sqlite.WALIndexIsWhole(tls, file) {
		return sqlite3.SQLITE_BUSY
	}
	return systemIndexLock(tls, file, first, count, flags)
}

// beginsGuardedRead relies on a writer having a read lock by now, and a checkpointer its own.
func beginsGuardedRead(file uintptr) bool {
	opened := sqlite.At[sqlite3.TunixFile](file)
	if opened.FpShm == 0 {
		return false
	}
	index := sqlite.At[sqlite3.TunixShm](opened.FpShm)
	return index.FsharedMask|index.FexclMask == 0 && files.isGuarded(opened.Fh)
}
