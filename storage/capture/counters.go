package capture

import (
	"reflect"
	"unsafe"

	"modernc.org/libc"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/freshet-db/freshet/internal/raw"
)

// keepCounters returns a function that sets changes() and last_insert_rowid() back to what they are
// now. Capture writes on the application's own connection, and SQLite has no call to set changes().
func keepCounters(conn *raw.Conn) (restore func()) {
	db := uintptr(reflect.ValueOf(conn.Driver()).Elem().FieldByName("db").Uint()) // raw.Wrap has checked the field
	changes := db + unsafe.Offsetof(sqlite3.Tsqlite3{}.FnChange)
	rowid := db + unsafe.Offsetof(sqlite3.Tsqlite3{}.FlastRowid)
	n, id := libc.AtomicLoadPInt64(changes), libc.AtomicLoadPInt64(rowid)
	return func() {
		libc.AssignPtrInt64(changes, n)
		libc.AssignPtrInt64(rowid, id)
	}
}
