// Package value holds SQLite's values in sixteen bytes each, and compares and converts them as SQLite does.
package value

import (
	"math"
	"unsafe"

	"github.com/freshet-db/freshet/internal/seq"
)

// Kind is the form that a value is held in.
type Kind uint8

// To SQL, the last three kinds are text that carries the JSON subtype.
const (
	KindNull Kind = iota
	KindInt
	KindReal
	KindText
	KindBlob
	KindJSON   // JSON text
	KindObject // a JSON object, kept as its members
	KindArray  // a JSON array, kept as a sequence
)

// Value is an immutable SQL value. The zero Value is NULL.
type Value struct {
	_ [0]func()      // == would compare addresses
	p unsafe.Pointer // nil, a mark, or the content
	n uint64         // the number, or the kind in the top byte and a length below it
}

// Row is a tuple of values. It is immutable once it has been handed on. A nil Row means "no row".
type Row []Value

// marks give numbers and empty strings an address to be recognised by.
var marks struct{ integer, real, empty byte }

const lengthMask = 1<<56 - 1

// Null is NULL.
var Null Value

// Int returns an integer.
func Int(i int64) Value { return Value{p: unsafe.Pointer(&marks.integer), n: uint64(i)} }

// Bool returns 1 or 0.
func Bool(b bool) Value {
	if b {
		return Int(1)
	}
	return Int(0)
}

// Real returns a real, or NULL for NaN as SQLite does.
func Real(f float64) Value {
	if math.IsNaN(f) {
		return Null
	}
	return Value{p: unsafe.Pointer(&marks.real), n: math.Float64bits(f)}
}

// Text returns a text value.
func Text(s string) Value { return ofString(KindText, s) }

// Blob returns a blob of the bytes of s.
func Blob(s string) Value { return ofString(KindBlob, s) }

// JSON returns text that is known to be JSON.
func JSON(s string) Value { return ofString(KindJSON, s) }

func ofString(kind Kind, s string) Value {
	p := unsafe.Pointer(unsafe.StringData(s))
	if s == "" {
		p = unsafe.Pointer(&marks.empty)
	}
	return Value{p: p, n: uint64(kind)<<56 | uint64(len(s))}
}

// Names are the member names of an object, shared by all objects that one expression makes.
type Names struct{ List []string }

// NewObject returns an object and its members, which the caller fills in before using the object.
func NewObject(names *Names) (Value, Row) {
	cells := make(Row, len(names.List)+1)
	cells[0].p = unsafe.Pointer(names) // one allocation: the names ride in a cell before the members
	return Value{p: unsafe.Pointer(&cells[0]), n: uint64(KindObject)<<56 | uint64(len(cells))}, cells[1:]
}

// Array returns an array of the present elements of a sequence.
func Array(elements *seq.Tree[Value]) Value {
	frozen := elements.Freeze()
	return Value{p: unsafe.Pointer(&frozen), n: uint64(KindArray) << 56}
}

// Kind returns the form that v is held in.
func (v Value) Kind() Kind {
	switch v.p {
	case unsafe.Pointer(&marks.integer):
		return KindInt
	case unsafe.Pointer(&marks.real):
		return KindReal
	}
	return Kind(v.n >> 56)
}

// Class returns v's storage class: KindNull, KindInt, KindReal, KindText or KindBlob.
func (v Value) Class() Kind {
	if kind := v.Kind(); kind <= KindBlob {
		return kind
	}
	return KindText
}

// IsNull reports whether v is NULL.
func (v Value) IsNull() bool { return v.p == nil }

// AsInt returns v's content if it is an integer.
func (v Value) AsInt() (int64, bool) { return int64(v.n), v.p == unsafe.Pointer(&marks.integer) }

// IsJSON reports whether v carries the JSON subtype.
func (v Value) IsJSON() bool { return v.Kind() >= KindJSON }

func (v Value) float() float64 { return math.Float64frombits(v.n) }

func (v Value) bytes() string { return unsafe.String((*byte)(v.p), v.n&lengthMask) }

// Members returns the names and values of a KindObject.
func (v Value) Members() (*Names, Row) {
	cells := unsafe.Slice((*Value)(v.p), v.n&lengthMask)
	return (*Names)(cells[0].p), cells[1:]
}

// Elements returns the sequence of a KindArray. It must not be changed; Freeze gives a copy that may.
func (v Value) Elements() *seq.Tree[Value] { return (*seq.Tree[Value])(v.p) }

// Plain returns v without the JSON subtype.
func (v Value) Plain() Value {
	if v.IsJSON() {
		return Text(v.Text())
	}
	return v
}

// Outward returns v as a value of a nested column: an object or an array is JSON, and other text is just text.
// It goes by the text, as a JSON function would have written it, since SQLite keeps the subtype only in some plans.
func (v Value) Outward() Value {
	kind := v.Kind()
	if kind != KindText && kind != KindJSON {
		return v
	}
	text := v.bytes()
	if text != "" && (text[0] == '{' || text[0] == '[') && (kind == KindJSON || isCompactJSON(text)) {
		return JSON(text)
	}
	return Text(text)
}

// Ref is a row whose holder knows its width, in a third of the room. The zero Ref is no row.
type Ref struct{ first *Value }

// Ref returns a reference to the row, which must not be empty unless it is nil.
func (r Row) Ref() Ref { return Ref{unsafe.SliceData(r)} }

// Row returns the row, given its width.
func (r Ref) Row(width int) Row {
	if r.first == nil {
		return nil
	}
	return unsafe.Slice(r.first, width)
}
