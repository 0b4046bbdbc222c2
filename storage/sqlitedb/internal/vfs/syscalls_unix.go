//go:build unix

package vfs

import (
	"unsafe"

	"modernc.org/libc"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/freshet-db/freshet/internal/sqlite"
)

// The calls that SQLite would have made.
var (
	systemOpen  func(tls *libc.TLS, path uintptr, flags, mode int32) int32
	systemClose func(tls *libc.TLS, fd int32) int32
	systemFcntl func(tls *libc.TLS, fd, command int32, args uintptr) int32
)

// The calls are overridden before the program runs, since SQLite reads its table of them without a lock,
// and since a file's locks must be known by the time that it is guarded.
func init() {
	tls := libc.NewTLS()
	defer tls.Close()
	if !initialized(tls) {
		defer sqlite3.Xsqlite3_shutdown(tls) // so that the program can still configure SQLite
	}
	name, _ := libc.CString("unix")
	defer libc.Xfree(tls, name)
	vfs := sqlite3.Xsqlite3_vfs_find(tls, name)
	systemOpen = override(tls, vfs, "open", openFile)
	systemClose = override(tls, vfs, "close", closeFile)
	systemFcntl = override(tls, vfs, "fcntl", controlFile)
	overrideIndexLock(tls)
}

// initialized relies on SQLite refusing even to read its configuration once it has started.
func initialized(tls *libc.TLS) bool {
	const size = 16 + int(unsafe.Sizeof(sqlite3.Tsqlite3_mem_methods{}))
	scratch := tls.Alloc(size)
	defer tls.Free(size)
	return sqlite3.Xsqlite3_config(tls, sqlite3.SQLITE_CONFIG_GETMALLOC, libc.VaList(scratch, scratch+16)) != sqlite3.SQLITE_OK
}

// override replaces a system call by a top-level function, and returns what it was.
func override[F any](tls *libc.TLS, vfs uintptr, call string, with F) F {
	name, _ := libc.CString(call)
	defer libc.Xfree(tls, name)
	methods := sqlite.At[sqlite3.Tsqlite3_vfs](vfs)
	before := sqlite.Func[func(*libc.TLS, uintptr, uintptr) uintptr](methods.FxGetSystemCall)(tls, vfs, name)
	sqlite.Func[func(*libc.TLS, uintptr, uintptr, uintptr) int32](methods.FxSetSystemCall)(tls, vfs, name, sqlite.Address(with))
	return sqlite.Func[F](before)
}

func openFile(tls *libc.TLS, name uintptr, flags, mode int32) int32 {
	return files.open(libc.GoString(name), int(flags), func(flags int) int32 { return systemOpen(tls, name, int32(flags), mode) })
}

func closeFile(tls *libc.TLS, fd int32) int32 {
	if files.park(fd) {
		return 0
	}
	return systemClose(tls, fd)
}

func controlFile(tls *libc.TLS, fd, command int32, args uintptr) int32 {
	if command != sqlite3.F_SETLK && command != sqlite3.F_GETLK {
		return systemFcntl(tls, fd, command, args)
	}
	d := files.find(fd)
	if d == nil {
		return systemFcntl(tls, fd, command, args)
	}
	list := args
	lock := sqlite.At[sqlite3.Tflock](libc.VaUintptr(&list))
	return d.locks.control(tls, d, command, lock, args)
}
