package stream

import (
	"bufio"
	"bytes"
	"errors"
	"io"
)

// Decoder reads the steps of a stream. It skips byte order marks, blank lines, and lines that begin
// with #, // or --. It never waits for input beyond the line that it returns.
type Decoder struct {
	input    *bufio.Reader
	parser   parser
	line     int
	maxLine  int
	long     []byte // gathers a line that is longer than the reader's buffer
	skipRest bool   // the last line was refused before its end
	done     bool
}

// NewDecoder returns a decoder that reads from r.
func NewDecoder(r io.Reader) *Decoder {
	return &Decoder{input: bufio.NewReaderSize(r, 256<<10), maxLine: MaxLine}
}

// Next returns the next step, or io.EOF after the last. Any other error is a *LineError, and comes with
// a Step that has only its Line. After a bad line Next goes on to the following one; after a failed read
// or ErrNotUTF8 it returns io.EOF.
func (d *Decoder) Next() (Step, error) {
	for !d.done {
		text, err := d.readLine()
		var step Step
		switch {
		case err != nil:
		case d.line == 1 && isWide(text):
			d.done, err = true, ErrNotUTF8
		default:
			text = bytes.TrimSpace(bytes.TrimPrefix(text, []byte("\ufeff")))
			if isComment(text) {
				continue
			}
			step, err = d.parser.step(text)
		}
		if err != nil {
			return Step{Line: d.line}, &LineError{d.line, err}
		}
		step.Line = d.line
		return step, nil
	}
	return Step{}, io.EOF
}

func isWide(text []byte) bool {
	start := string(text[:min(len(text), 2)])
	return start == "\xff\xfe" || start == "\xfe\xff" || len(text) > 1 && (text[0] == 0) != (text[1] == 0)
}

func isComment(text []byte) bool {
	return len(text) == 0 || text[0] == '#' || bytes.HasPrefix(text, []byte("//")) || bytes.HasPrefix(text, []byte("--"))
}

// readLine returns the next line, which is valid until the next call.
func (d *Decoder) readLine() ([]byte, error) {
	d.line++
	d.long = d.long[:0]
	for {
		part, err := d.input.ReadSlice('\n')
		part = bytes.TrimSuffix(part, []byte("\n"))
		more := errors.Is(err, bufio.ErrBufferFull)
		d.done = err != nil && !more
		switch {
		case d.done && !errors.Is(err, io.EOF):
			return nil, err
		case d.skipRest:
			d.skipRest = more
			if d.done {
				return nil, nil
			}
		case len(d.long)+len(part) > d.maxLine:
			d.long, d.skipRest = nil, more
			return nil, ErrLineTooLong
		case !more && len(d.long) == 0:
			return part, nil
		default:
			if len(d.long)+len(part) > cap(d.long) { // append alone would grow by a quarter at a time
				d.long = append(make([]byte, 0, min(2*cap(d.long)+len(part), d.maxLine)), d.long...)
			}
			d.long = append(d.long, part...)
			if !more {
				return d.long, nil
			}
		}
	}
}
