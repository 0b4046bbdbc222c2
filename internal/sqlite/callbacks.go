package sqlite

import (
	"bytes"

	"modernc.org/libc"
	sqlite3 "modernc.org/sqlite/lib"
)

// SQLite cannot unwind, so a panic in the program's collations and functions is caught before it reaches
// SQLite's frames. The driver's callbacks do not know their connection, so they are wrapped where SQLite
// keeps them.

// guardCollations has a panic in a collation fail its statement. A collation cannot return an error, so
// the statement runs on, comparing bytes. The failure is parked, and nothing commits until it is taken.
func (c *Conn) guardCollations() {
	collations := c.collations()
	if len(collations) == 0 {
		return
	}
	for _, collation := range collations {
		compare, what := collation.get(), "collation "+collation.name
		collation.set(c, func(tls *libc.TLS, arg uintptr, nLeft int32, left uintptr, nRight int32, right uintptr) (order int32) {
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
	hook := c.commitHook().get()
	c.commitHook().set(c, func(tls *libc.TLS, arg uintptr) int32 {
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
	calls, finishes := c.functions()
	for _, function := range calls {
		call, what := function.get(), function.name+"()"
		function.set(c, func(tls *libc.TLS, ctx uintptr, argc int32, argv uintptr) {
			report(tls, ctx, try(what, func() { call(tls, ctx, argc, argv) }))
		})
	}
	for _, function := range finishes {
		finish, what := function.get(), function.name+"()"
		function.set(c, func(tls *libc.TLS, ctx uintptr) {
			report(tls, ctx, try(what, func() { finish(tls, ctx) }))
		})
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
