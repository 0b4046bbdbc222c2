// Package callback turns a panic in the program's own code, such as a collation or a Scanner, into an error.
package callback

import "fmt"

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
