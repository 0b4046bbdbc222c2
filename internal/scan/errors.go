package scan

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/freshet-db/freshet/internal/value"
)

// An error of this package wraps one of these, or the error of a user's Scan or Value method.
var (
	ErrUnmatchedColumn = errors.New("no matching field")
	ErrAmbiguous       = errors.New("ambiguous match")
	ErrUnsupportedType = errors.New("unsupported type")
	ErrNull            = errors.New("unexpected NULL")
	ErrConversion      = errors.New("cannot convert")
	ErrRange           = errors.New("number does not fit")
)

// pathError names the column, and the place inside it, where something failed.
type pathError struct {
	steps []string // innermost first, each beginning with "." or "["
	err   error
}

func (e *pathError) Error() string {
	steps := slices.Clone(e.steps)
	slices.Reverse(steps)
	return fmt.Sprintf("column %q: %v", strings.Join(steps, "")[1:], e.err)
}

func (e *pathError) Unwrap() error { return e.err }

// within adds a column or member to the path of err, which may be nil.
func within(name string, err error) error {
	if err == nil {
		return nil
	}
	return withStep("."+name, err)
}

func atIndex(i int, err error) error { return withStep("["+strconv.Itoa(i)+"]", err) }

func withStep(step string, err error) error {
	if e, ok := err.(*pathError); ok { //nolint:errorlint // a wrapped one belongs to another row
		e.steps = append(e.steps, step)
		return e
	}
	return &pathError{[]string{step}, err}
}

// misfit explains why a t cannot hold v.
func misfit(cause error, v value.Value, t reflect.Type) error {
	switch v.Kind() {
	case value.KindNull:
		return fmt.Errorf("%w: %v cannot hold it; use a pointer or sql.Null", ErrNull, t)
	case value.KindInt, value.KindReal:
		return fmt.Errorf("%w: %v into %v", cause, v, t)
	case value.KindBlob:
		return fmt.Errorf("%w: a blob of %d bytes into %v", cause, len(v.Text()), t)
	case value.KindObject:
		return fmt.Errorf("%w: an object into %v", cause, t)
	case value.KindArray:
		return fmt.Errorf("%w: an array of %d into %v", cause, v.Elements().Len(), t)
	}
	return fmt.Errorf("%w: %.60q into %v", cause, v.Text(), t)
}
