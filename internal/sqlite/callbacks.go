package sqlite

import (
	"bytes"
	"reflect"
	"runtime"
	"strings"
	"unsafe"

	"modernc.org/libc"
	sqlite3 "modernc.org/sqlite/lib"
)

// SQLite cannot unwind, so a panic in the program's collations and functions is caught before it reaches
// SQLite's frames. The driver's callbacks do not know their connection, so they are wrapped where SQLite
// keeps them. A C function pointer there is a Go func value.

type (
	compareFunc = func(tls *libc.TLS, arg uintptr, nLeft int32, left uintptr, nRight int32, right uintptr) int32
	commitFunc  = func(tls *libc.TLS, arg uintptr) int32
	callFunc    = func(tls *libc.TLS, ctx uintptr, argc int32, argv uintptr)
	finishFunc  = func(tls *libc.TLS, ctx uintptr)
)

// guardCollations has a panic in a collation fail its statement. A collation cannot return an error, so
// the statement runs on, comparing bytes. The failure is parked, and nothing commits until it is taken.
func (c *Conn) guardCollations() {
	guarded := false
	for _, collation := range entries(c.db + unsafe.Offsetof(sqlite3.Tsqlite3{}.FaCollSeq)) {
		at := collation + unsafe.Offsetof(sqlite3.TCollSeq{}.FxCmp) // of the first of three, which is for UTF-8
		compare := loadFunc[compareFunc](at)
		if !ofDriver(compare) {
			continue
		}
		guarded = true
		what := "collation " + libc.GoString(libc.AtomicLoadPUintptr(collation+unsafe.Offsetof(sqlite3.TCollSeq{}.FzName)))
		storeFunc(c, at, func(tls *libc.TLS, arg uintptr, nLeft int32, left uintptr, nRight int32, right uintptr) (order int32) {
			if !c.Failed() {
				err := try(what, func() { order = compare(tls, arg, nLeft, left, nRight, right) })
				if err == nil {
					return order
				}
				c.park(err)
			}
			return int32(bytes.Compare(libc.GoBytes(left, int(nLeft)), libc.GoBytes(right, int(nRight))))
		})
	}
	if !guarded {
		return
	}
	at := c.db + unsafe.Offsetof(sqlite3.Tsqlite3{}.FxCommitCallback)
	hook := loadFunc[commitFunc](at)
	storeFunc(c, at, func(tls *libc.TLS, arg uintptr) int32 {
		return libc.Bool32(c.Failed() || hook != nil && hook(tls, arg) != 0)
	})
}

func (c *Conn) park(err error) { c.failure.Store(&err) }

// Failed reports whether a collation has panicked since the last TakeFailure.
func (c *Conn) Failed() bool { return c.failure.Load() != nil }

// TakeFailure returns the error of a collation that has panicked, or else err. Whoever steps a statement
// through the driver calls it, having reset a failed write, and then rolls back that write's transaction.
func (c *Conn) TakeFailure(err error) error {
	if c.Failed() {
		return *c.failure.Swap(nil)
	}
	return err
}

// GuardFunctions has a panic in a function that was registered with the driver fail its statement. It is
// for connections that run on the engine's goroutines, where no caller could recover.
func (c *Conn) GuardFunctions() {
	var def sqlite3.TFuncDef
	for _, function := range entries(c.db + unsafe.Offsetof(sqlite3.Tsqlite3{}.FaFunc)) {
		for ; function != 0; function = libc.AtomicLoadPUintptr(function + unsafe.Offsetof(def.FpNext)) {
			what := libc.GoString(libc.AtomicLoadPUintptr(function+unsafe.Offsetof(def.FzName))) + "()"
			for _, offset := range []uintptr{unsafe.Offsetof(def.FxSFunc), unsafe.Offsetof(def.FxInverse)} {
				if call := loadFunc[callFunc](function + offset); ofDriver(call) {
					storeFunc(c, function+offset, func(tls *libc.TLS, ctx uintptr, argc int32, argv uintptr) {
						report(tls, ctx, try(what, func() { call(tls, ctx, argc, argv) }))
					})
				}
			}
			for _, offset := range []uintptr{unsafe.Offsetof(def.FxFinalize), unsafe.Offsetof(def.FxValue)} {
				if finish := loadFunc[finishFunc](function + offset); ofDriver(finish) {
					storeFunc(c, function+offset, func(tls *libc.TLS, ctx uintptr) {
						report(tls, ctx, try(what, func() { finish(tls, ctx) }))
					})
				}
			}
		}
	}
}

func try(what string, call func()) (err error) {
	defer Recover(&err, what)
	call()
	return nil
}

// report makes err, if there is one, the result of a function.
func report(tls *libc.TLS, ctx uintptr, err error) {
	if err == nil {
		return
	}
	text := err.Error()
	buf := tls.Alloc(len(text))
	defer tls.Free(len(text))
	copy(libc.GoBytes(buf, len(text)), text)
	sqlite3.Xsqlite3_result_error(tls, ctx, buf, int32(len(text)))
}

// entries returns the values in one of SQLite's hash tables.
func entries(hash uintptr) (values []uintptr) {
	element := libc.AtomicLoadPUintptr(hash + unsafe.Offsetof(sqlite3.THash{}.Ffirst))
	for element != 0 {
		values = append(values, libc.AtomicLoadPUintptr(element+unsafe.Offsetof(sqlite3.THashElem{}.Fdata)))
		element = libc.AtomicLoadPUintptr(element + unsafe.Offsetof(sqlite3.THashElem{}.Fnext))
	}
	return values
}

// ofDriver reports whether a func is the driver's, which calls the program's, and not SQLite's own or nil.
func ofDriver(fn any) bool {
	return strings.HasPrefix(runtime.FuncForPC(reflect.ValueOf(fn).Pointer()).Name(), "modernc.org/sqlite.")
}

func loadFunc[F any](at uintptr) F {
	pointer := libc.AtomicLoadPUintptr(at)
	return *(*F)(unsafe.Pointer(&pointer))
}

func storeFunc[F any](c *Conn, at uintptr, fn F) {
	c.guards = append(c.guards, fn)
	libc.AtomicStorePUintptr(at, *(*uintptr)(unsafe.Pointer(&fn)))
}
