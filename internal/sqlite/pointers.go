package sqlite

import (
	"unsafe"

	"modernc.org/libc"
)

// At returns the struct at an address in SQLite's memory.
func At[T any](address uintptr) *T {
	return (*T)(unsafe.Pointer(unsafe.SliceData(libc.GoBytes(address, 1))))
}

// Func returns the function that SQLite has a pointer to. F must be its type.
func Func[F any](address uintptr) F { return *(*F)(unsafe.Pointer(&address)) }

// Address returns the pointer by which SQLite can call a top-level function.
func Address[F any](function F) uintptr { return *(*uintptr)(unsafe.Pointer(&function)) }
