package stream

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"unicode/utf8"

	"github.com/freshet-db/freshet/internal/mutation"
	"github.com/freshet-db/freshet/internal/result"
	"github.com/freshet-db/freshet/internal/value"
)

// ErrUnwritable means that no line of a stream would be read back as the step.
var ErrUnwritable = errors.New("a stream cannot hold this step")

// Encoder writes steps that a Decoder reads back the same, but for the JSON subtype of text.
type Encoder struct {
	output io.Writer
	line   []byte
	err    error // why the line in hand cannot be written
}

// NewEncoder returns an encoder that writes to w.
func NewEncoder(w io.Writer) *Encoder { return &Encoder{output: w} }

// Encode writes a step with one Write. It writes nothing of a step that is ErrUnwritable: one with text
// that is not UTF-8, with a change other than an insert, update or delete, or longer than MaxLine.
func (e *Encoder) Encode(step Step) error {
	e.line = append(e.line[:0], '{')
	e.err = nil
	e.key(step.Kind.String())
	switch step.Kind {
	case Exec:
		e.text(step.SQL)
	case Tx:
		writeArray(e, step.Changes, e.change)
	case Watch:
		e.text(step.Name)
		e.key("query")
		e.text(step.SQL)
		if len(step.Args) > 0 {
			e.key("args")
			writeArray(e, step.Args, e.argument)
		}
	default:
		e.text(step.Name)
	}
	e.line = append(e.line, "}\n"...)
	if len(e.line)-1 > MaxLine {
		e.err = ErrLineTooLong
	}
	if e.err != nil {
		return fmt.Errorf("%w: %w", ErrUnwritable, e.err)
	}
	_, err := e.output.Write(e.line)
	return err
}

func writeArray[V any](e *Encoder, list []V, write func(V)) {
	e.line = append(e.line, '[')
	for i, v := range list {
		if i > 0 {
			e.line = append(e.line, ',')
		}
		write(v)
	}
	e.line = append(e.line, ']')
}

func (e *Encoder) change(change mutation.Change) {
	op := slices.Index(changeOps, change.Op)
	if op < 0 {
		e.err = errors.New("a change must be an insert, an update or a delete")
		return
	}
	e.line = append(e.line, '{')
	e.key(changeKeys[op])
	e.text(change.Target.Table)
	e.key(valuesKey(change.Op))
	e.line = append(e.line, '{')
	for i, column := range change.Target.Columns {
		e.key(column)
		e.value(change.Values[i])
	}
	e.line = append(e.line, "}}"...)
}

func (e *Encoder) key(name string) {
	if e.line[len(e.line)-1] != '{' {
		e.line = append(e.line, ',')
	}
	e.text(name)
	e.line = append(e.line, ':')
}

func (e *Encoder) argument(v value.Value) {
	switch v.Kind() {
	case value.KindArray:
		writeArray(e, v.Items(), e.value)
	case value.KindJSON:
		e.line = result.AppendValue(e.line, v)
	default:
		e.value(v)
	}
}

func (e *Encoder) value(v value.Value) {
	if v.Class() == value.KindText {
		e.text(v.Text())
	} else {
		e.line = result.AppendValue(e.line, v)
	}
}

func (e *Encoder) text(s string) {
	if !utf8.ValidString(s) {
		e.err = fmt.Errorf("the text %.60q is not UTF-8", s)
	}
	e.line = result.AppendString(e.line, s)
}
