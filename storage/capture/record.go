package capture

import (
	"encoding/binary"
	"errors"
	"math"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/freshet-db/freshet/internal/value"
)

var (
	errRecord = errors.New("a record is malformed")
	errUTF16  = errors.New("a text is not valid UTF-16")
)

// encoding is that of a file's text, by the number that its header has for it.
type encoding uint32

const (
	utf8Text encoding = 1 + iota
	utf16LE
	utf16BE
)

// fields steps through a record: a header of serial types, then the values that they describe.
type fields struct {
	header []byte
	at     int    // in header
	serial uint64 // of the current field
	from   int    // the current field's bytes in the record
	to     int
}

func openRecord(record []byte) (fields, error) {
	size, at := varint(record, 0)
	if size > uint64(len(record)) || at > int(size) {
		return fields{}, errRecord
	}
	return fields{header: record[:size], at: at, to: int(size)}, nil
}

func (f *fields) more() bool { return f.at < len(f.header) }

var fixedSizes = [12]uint8{0, 1, 2, 3, 4, 6, 8, 8}

func (f *fields) next() error {
	f.serial, f.at = varint(f.header, f.at)
	size := (f.serial - 12) / 2
	if f.serial < 12 {
		size = uint64(fixedSizes[f.serial])
	}
	if f.at > len(f.header) || f.serial == 10 || f.serial == 11 || size > uint64(math.MaxInt32-f.to) {
		return errRecord
	}
	f.from, f.to = f.to, f.to+int(size)
	return nil
}

// value decodes the current field.
func (f *fields) value(record []byte, text encoding) (value.Value, error) {
	if f.to > len(record) {
		return value.Null, errRecord
	}
	b := record[f.from:f.to]
	switch {
	case f.serial == 0:
		return value.Null, nil
	case f.serial <= 6:
		n := int64(int8(b[0]))
		for _, c := range b[1:] {
			n = n<<8 | int64(c)
		}
		return value.Int(n), nil
	case f.serial == 7:
		return value.Real(math.Float64frombits(binary.BigEndian.Uint64(b))), nil
	case f.serial <= 9:
		return value.Int(int64(f.serial - 8)), nil
	case f.serial%2 == 0:
		return value.Blob(string(b)), nil
	case text == utf16LE:
		return decodeUTF16(b, binary.LittleEndian)
	case text == utf16BE:
		return decodeUTF16(b, binary.BigEndian)
	}
	return value.Text(string(b)), nil
}

// decodeUTF16 refuses malformed text, since what SQLite makes of that depends on how it was built.
func decodeUTF16(b []byte, order binary.ByteOrder) (value.Value, error) {
	if len(b)%2 != 0 {
		return value.Null, errUTF16
	}
	text := make([]byte, 0, len(b))
	for ; len(b) > 0; b = b[2:] {
		r := rune(order.Uint16(b))
		if utf16.IsSurrogate(r) {
			if len(b) < 4 {
				return value.Null, errUTF16
			}
			b = b[2:]
			r = utf16.DecodeRune(r, rune(order.Uint16(b)))
			if r == utf8.RuneError {
				return value.Null, errUTF16
			}
		}
		text = utf8.AppendRune(text, r)
	}
	return value.Text(string(text)), nil
}

// pageSource returns the usable bytes of a page, which are valid until its next call.
type pageSource func(number uint32) ([]byte, error)

// gather appends the record of a cell that overflows, as far as the end of its first n fields.
// It reads no more overflow pages than that takes.
func gather(dst []byte, c *cell, n int, read pageSource) ([]byte, error) {
	record, next := append(dst[:0], c.local...), c.overflow
	extend := func(to uint64) error {
		if to > uint64(c.size) {
			return errRecord
		}
		for len(record) < int(to) {
			data, err := read(next)
			if err != nil {
				return err
			}
			next = binary.BigEndian.Uint32(data)
			record = append(record, data[4:min(len(data), 4+c.size-len(record))]...)
		}
		return nil
	}
	headerSize, _ := varint(record, 0)
	if err := extend(headerSize); err != nil {
		return nil, err
	}
	f, err := openRecord(record)
	for ; err == nil && n > 0 && f.more(); n-- {
		err = f.next()
	}
	if err != nil {
		return nil, err
	}
	if err := extend(uint64(f.to)); err != nil {
		return nil, err
	}
	return record[:f.to], nil
}
