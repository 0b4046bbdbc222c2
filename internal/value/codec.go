package value

import (
	"encoding/binary"
	"errors"

	"github.com/freshet-db/freshet/internal/seq"
)

// ErrCorrupt means that bytes were not written by Append.
var ErrCorrupt = errors.New("corrupt value encoding")

// Append appends an exact, self-delimiting encoding of v: 1 and 1.0 differ. It does not keep order.
func Append(dst []byte, v Value) []byte {
	switch v.Kind() {
	case KindObject:
		names, members := v.Members()
		dst = binary.AppendVarint(append(dst, byte(KindObject)), int64(len(members)))
		for i, member := range members {
			dst = Append(AppendString(dst, names.List[i]), member)
		}
		return dst
	case KindArray:
		return appendElements(append(dst, byte(KindArray)), v.Elements())
	default:
		return appendScalar(dst, v)
	}
}

func appendScalar(dst []byte, v Value) []byte {
	dst = append(dst, byte(v.Kind()))
	switch v.Kind() {
	case KindNull:
		return dst
	case KindInt:
		return binary.AppendVarint(dst, int64(v.n))
	case KindReal:
		return binary.AppendUvarint(dst, v.n)
	default:
		return AppendString(dst, v.bytes())
	}
}

// appendElements is apart from Append so that its closure does not make every caller's buffer escape.
func appendElements(dst []byte, elements *seq.Tree[Value]) []byte {
	var encoded []byte
	for key, element := range elements.All() {
		encoded = Append(AppendString(encoded, key), element)
	}
	return append(binary.AppendVarint(dst, int64(elements.Len())), encoded...)
}

// AppendString appends s after its length.
func AppendString(dst []byte, s string) []byte {
	return append(binary.AppendVarint(dst, int64(len(s))), s...)
}

// AppendRow appends a row after its length.
func AppendRow(dst []byte, row Row) []byte {
	dst = binary.AppendVarint(dst, int64(len(row)))
	for _, v := range row {
		dst = Append(dst, v)
	}
	return dst
}

// AppendFlatRow is AppendRow for a row without objects and arrays. Since it does not recurse, dst may
// stay on the caller's stack.
func AppendFlatRow(dst []byte, row Row) []byte {
	dst = binary.AppendVarint(dst, int64(len(row)))
	for _, v := range row {
		dst = appendScalar(dst, v)
	}
	return dst
}

// Decoder reads what the Append functions wrote. After a failure it returns zero values and keeps Err.
type Decoder struct {
	Data []byte
	Err  error
}

// advance consumes n bytes, where n <= 0 is a varint that could not be read.
func (d *Decoder) advance(n int) {
	if n <= 0 {
		d.Data, d.Err = nil, ErrCorrupt
		return
	}
	d.Data = d.Data[n:]
}

// Int reads what binary.AppendVarint wrote.
func (d *Decoder) Int() int64 {
	i, n := binary.Varint(d.Data)
	d.advance(n)
	return i
}

// Len reads the count of things that take at least a byte each.
func (d *Decoder) Len() int {
	n := d.Int()
	if n < 0 || n > int64(len(d.Data)) {
		d.advance(0)
		return 0
	}
	return int(n)
}

// Text reads what AppendString wrote.
func (d *Decoder) Text() string {
	n := d.Len()
	s := string(d.Data[:n])
	d.Data = d.Data[n:]
	return s
}

// Row reads what AppendRow wrote.
func (d *Decoder) Row() Row {
	row := make(Row, d.Len())
	for i := range row {
		row[i] = d.Value()
	}
	return row
}

// Value reads what Append wrote.
func (d *Decoder) Value() Value {
	if len(d.Data) == 0 || Kind(d.Data[0]) > KindArray {
		d.advance(0)
		return Null
	}
	kind := Kind(d.Data[0])
	d.advance(1)
	switch kind {
	case KindNull:
		return Null
	case KindInt:
		return Int(d.Int())
	case KindReal:
		bits, n := binary.Uvarint(d.Data)
		d.advance(n)
		return Real(Value{n: bits}.float())
	case KindObject:
		names := &Names{make([]string, d.Len())}
		object, members := NewObject(names)
		for i := range members {
			names.List[i], members[i] = d.Text(), d.Value()
		}
		return object
	case KindArray:
		var elements seq.Tree[Value]
		for range d.Len() {
			elements.Set(d.Text(), d.Value())
		}
		return Array(&elements)
	default:
		return ofString(kind, d.Text())
	}
}
