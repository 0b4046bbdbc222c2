// Package stream reads and writes mutation streams: JSON Lines, one step on each line.
package stream

import (
	"errors"
	"fmt"

	"github.com/freshet-db/freshet/internal/mutation"
	"github.com/freshet-db/freshet/internal/value"
)

// Kind is what a step does.
type Kind uint8

// The kinds of step, and the fields of Step that each uses.
const (
	Exec    Kind = iota // SQL
	Tx                  // Changes
	Watch               // Name, SQL, Args
	Unwatch             // Name
	Print               // Name
	Phase               // Name
)

// stepKeys are the keys of a line: one for each Kind, then the two that go with "watch".
var stepKeys = []string{"exec", "tx", "watch", "unwatch", "print", "phase", "query", "args"}

const (
	keyQuery = int(Phase) + 1 + iota
	keyArgs
)

// changeKeys are the keys of a change: one for each of changeOps, then the two that hold values.
var (
	changeKeys = []string{"insert", "update", "delete", "row", "key"}
	changeOps  = []mutation.Op{mutation.Insert, mutation.Update, mutation.Delete}
)

// valuesKey returns the key under which a change has its values.
func valuesKey(op mutation.Op) string {
	if op == mutation.Delete {
		return "key"
	}
	return "row"
}

// String returns the key that marks a line as this kind.
func (k Kind) String() string { return stepKeys[k] }

// Step is one line of a stream.
type Step struct {
	Line      int // the first is 1
	Kind      Kind
	Name, SQL string
	Args      value.Row
	Changes   []mutation.Change
}

// MaxLine is the most bytes that a line may have, not counting its line feed.
const MaxLine = 256 << 20

// Errors for input that is not a stream at all.
var (
	ErrLineTooLong = fmt.Errorf("the line is longer than %d MiB", MaxLine>>20)
	ErrNotUTF8     = errors.New("the stream is in UTF-16 or UTF-32; save it as UTF-8")
)

// LineError is the failure of one line.
type LineError struct {
	Line int
	Err  error
}

func (e *LineError) Error() string { return fmt.Sprintf("line %d: %v", e.Line, e.Err) }

func (e *LineError) Unwrap() error { return e.Err }
