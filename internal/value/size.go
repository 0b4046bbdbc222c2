package value

import (
	"math"
	"unsafe"
)

// Size returns the bytes that a row refers to, and whether it is flat: without objects and arrays.
// An array counts only its head, since its elements are shared with the aggregate that keeps it up.
func (r Row) Size() (bytes int, flat bool) {
	bytes, flat = 16*len(r), true
	for _, v := range r {
		switch v.Kind() {
		case KindText, KindBlob, KindJSON:
			bytes += int(v.n & lengthMask)
		case KindObject:
			_, members := v.Members()
			inner, _ := members.Size()
			bytes, flat = bytes+16+inner, false
		case KindArray:
			bytes, flat = bytes+16, false
		default:
		}
	}
	return bytes, flat
}

// Sized is a row that knows its Size, so that letting go of it need not fetch it from memory. It takes less
// room than a Row.
type Sized struct {
	first        *Value
	width, bytes uint32
}

// Sized measures a row.
func (r Row) Sized() Sized {
	bytes, _ := r.Size()
	return Sized{unsafe.SliceData(r), uint32(len(r)), uint32(min(uint64(bytes), math.MaxUint32))}
}

// Row returns the row.
func (s Sized) Row() Row { return unsafe.Slice(s.first, s.width) }

// Size returns the bytes that the row refers to.
func (s Sized) Size() int { return int(s.bytes) }
