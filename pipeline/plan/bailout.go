package plan

import (
	"errors"
	"fmt"
)

// ErrPanic wraps a panic in the planner.
var ErrPanic = errors.New("planner panicked")

// Unsupported says why a valid query cannot be maintained incrementally.
type Unsupported struct{ Reason string }

func (u *Unsupported) Error() string { return u.Reason }

// bailout carries an error up through the recursion of binding and wiring.
type bailout struct{ error }

// Try is the boundary of planning. It returns the error that work bails out with. Any other panic is a
// fault of the planner, and becomes an [ErrPanic], so that no query can end the process.
func Try(work func()) (err error) {
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case bailout:
			err = cause.error
		default:
			err = fmt.Errorf("%w: %v", ErrPanic, cause)
		}
	}()
	work()
	return nil
}

// Check bails out to the nearest Try if err is not nil.
func Check(err error) {
	if err != nil {
		panic(bailout{err})
	}
}

func must[T any](v T, err error) T {
	Check(err)
	return v
}

func unsupported(format string, args ...any) {
	Check(&Unsupported{fmt.Sprintf(format, args...)})
}
