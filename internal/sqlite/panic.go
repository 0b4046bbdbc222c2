package sqlite

import (
	"errors"
	"fmt"
)

// Panic is the error of a callback that has panicked.
type Panic struct {
	What  string // names the callback
	Cause any
}

func (p *Panic) Error() string { return fmt.Sprintf("%s panicked: %v", p.What, p.Cause) }

// Recover ends a panic, and reports it in err. It works only when it is deferred directly.
// The panic is put down to what, unless it is a *Panic, which names its callback already.
func Recover(err *error, what string) {
	switch cause := recover().(type) {
	case nil:
	case *Panic:
		*err = cause
	default:
		*err = &Panic{what, cause}
	}
}

// NamePanics returns fn, with its panics turned into a *Panic, for a Recover that cannot tell who was called.
func NamePanics(what string, fn func(string) string) func(string) string {
	return func(s string) string {
		defer func() {
			if cause := recover(); cause != nil {
				panic(&Panic{what, cause})
			}
		}()
		return fn(s)
	}
}

// Panicked reports whether err wraps a *Panic.
func Panicked(err error) bool {
	var p *Panic
	return errors.As(err, &p)
}
