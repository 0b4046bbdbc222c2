// Package key encodes values as byte strings that sort as SQLite sorts the values.
//
// Every row of a stream has a key: its sort terms, ending in terms that identify it. A term is a tag
// byte and a payload, and is never a prefix of another, so keys can be joined end to end. The tag says
// how the term was written, so a key can be read back without its plan.
package key

import (
	"encoding/binary"
	"math"
	"math/bits"
	"strings"
	"unsafe"

	"github.com/freshet-db/freshet/internal/value"
)

// End sorts after every key, and prefix+End after every key with that prefix.
const End = "\xff"

// Term says how one value is written.
type Term struct {
	Collation *value.Collation
	Desc      bool
	NullsHigh bool // NULL is the greatest value, not the least: ASC NULLS LAST or DESC NULLS FIRST
	Identity  bool // the term is part of the row's identity, not only of its place
}

// The low five bits of a tag, in ascending order.
const (
	tagNullLow  = 0
	tagHugeLow  = 1  // a real below every integer
	tagNegative = 10 // less the length of the payload
	tagPositive = 11 // plus the length of the payload
	tagHugeHigh = 20
	tagText     = 21
	tagBlob     = 22
	tagNullHigh = 23
	tagRelation = 24

	tagMask     = 31
	bitDesc     = 32
	bitIdentity = 64
)

// Append appends v. Values that compare equal under the term's collation get equal bytes.
func (t Term) Append(dst []byte, v value.Value) []byte {
	start := len(dst)
	switch v.Class() {
	case value.KindInt:
		i, _ := v.AsInt()
		dst = append(appendInt(dst, i), 0)
	case value.KindReal:
		dst = appendReal(dst, v.Real())
	case value.KindText:
		dst = appendBytes(append(dst, tagText), t.Collation.Fold(v.Text()))
	case value.KindBlob:
		dst = appendBytes(append(dst, tagBlob), v.Text())
	default:
		if dst = append(dst, tagNullLow); t.NullsHigh {
			dst[start] = tagNullHigh
		}
	}
	if t.Desc {
		reverse(dst[start:])
	}
	if t.Identity {
		dst[start] |= bitIdentity
	}
	return dst
}

// reverse turns an ascending term into a descending one, or back.
func reverse(term []byte) {
	term[0] ^= tagMask | bitDesc
	for i := 1; i < len(term); i++ {
		term[i] = ^term[i]
	}
}

func appendInt(dst []byte, i int64) []byte {
	n := (bits.Len64(uint64(i^i>>63)) + 7) / 8
	tag := tagPositive + n
	if i < 0 {
		tag = tagNegative - n
	}
	dst = binary.BigEndian.AppendUint64(append(dst, byte(tag)), uint64(i)<<(64-8*n))
	return dst[:len(dst)-8+n]
}

// appendReal writes the integer below f, then 0 if that is all, or 1 and the bits of f.
func appendReal(dst []byte, f float64) []byte {
	switch floor := math.Floor(f); {
	case f < -0x1p63:
		dst = append(dst, tagHugeLow)
	case f >= 0x1p63:
		dst = append(dst, tagHugeHigh)
	case f == floor:
		return append(appendInt(dst, int64(f)), 0)
	default:
		dst = append(appendInt(dst, int64(floor)), 1)
	}
	b := math.Float64bits(f)
	return binary.BigEndian.AppendUint64(dst, b^(uint64(int64(b)>>63)|1<<63))
}

// appendBytes ends s with a 0, having written each 0 and 1 in it as 1 and that byte plus one.
func appendBytes(dst []byte, s string) []byte {
	if strings.IndexByte(s, 0) < 0 && strings.IndexByte(s, 1) < 0 {
		return append(append(dst, s...), 0)
	}
	for i := range len(s) {
		if c := s[i]; c <= 1 {
			dst = append(dst, 1, c+1)
		} else {
			dst = append(dst, c)
		}
	}
	return append(dst, 0)
}

// Relation returns a constant term that ends the part of a joined key that came from relation n.
// It lets Identity give the same answer whichever order the planner joined in.
func Relation(n int) string { return string([]byte{tagRelation, byte(n)}) }

// Borrow views a buffer as a key, for a lookup that does not keep it.
func Borrow(buf []byte) string { return unsafe.String(unsafe.SliceData(buf), len(buf)) }
