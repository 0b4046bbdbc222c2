package key

import (
	"cmp"
	"encoding/binary"
	"math"
	"slices"
	"strings"

	"github.com/freshet-db/freshet/internal/value"
)

// cut splits a key after its first term.
func cut(k string) (term, rest string) {
	tag, zero := k[0]&tagMask, byte(0)
	if k[0]&bitDesc != 0 {
		tag, zero = tag^tagMask, 0xff
	}
	n := 1
	switch tag {
	case tagNullLow, tagNullHigh:
	case tagRelation:
		n = 2
	case tagHugeLow, tagHugeHigh:
		n = 9
	case tagText, tagBlob:
		n = strings.IndexByte(k[1:], zero) + 2
	default:
		if n = intLen(tag) + 2; k[n-1] != zero {
			n += 8
		}
	}
	return k[:n], k[n:]
}

// FirstTerms returns the start of a key that has at least n terms.
func FirstTerms(k string, n int) string {
	rest := k
	for range n {
		_, rest = cut(rest)
	}
	return k[:len(k)-len(rest)]
}

func intLen(tag byte) int { return max(int(tag)-tagPositive, tagNegative-int(tag)) }

// appendAscending appends a term as a plain ascending Term would have written it.
func appendAscending(dst []byte, term string) []byte {
	start := len(dst)
	dst = append(dst, term...)
	if term[0]&bitDesc != 0 {
		reverse(dst[start:])
	}
	if dst[start] &= tagMask; dst[start] == tagNullHigh {
		dst[start] = tagNullLow
	}
	return dst
}

// Values reads back up to n terms of a key or of a prefix, and returns what is left. Each value
// compares equal to the one written, provided that its collation's Key returns text that does.
func Values(k string, n int) (values value.Row, rest string) { return AppendValues(nil, k, n) }

// AppendValues is Values that appends to a row.
func AppendValues(values value.Row, k string, n int) (_ value.Row, rest string) {
	var buf [64]byte
	for ; n > 0 && k != "" && k != End; n-- {
		var term string
		term, k = cut(k)
		values = append(values, decode(appendAscending(buf[:0], term)))
	}
	return values, k
}

var unescape = strings.NewReplacer("\x01\x01", "\x00", "\x01\x02", "\x01")

func decode(term []byte) value.Value {
	switch term[0] {
	case tagNullLow:
		return value.Null
	case tagText:
		return value.Text(unescape.Replace(string(term[1 : len(term)-1])))
	case tagBlob:
		return value.Blob(unescape.Replace(string(term[1 : len(term)-1])))
	}
	if i, ok := Int(Borrow(term)); ok {
		return value.Int(i)
	}
	b := binary.BigEndian.Uint64(term[len(term)-8:])
	return value.Real(math.Float64frombits(b ^ (uint64(int64(^b)>>63) | 1<<63)))
}

// Identity returns the part of a key that stays the same when its row moves.
func Identity(k string) string {
	type part struct{ relation, from, to int }
	var (
		parts []part
		from  int
		id    = make([]byte, 0, 64)
	)
	for k != "" {
		var term string
		switch term, k = cut(k); {
		case term[0] == tagRelation:
			if len(id) > from {
				parts, from = append(parts, part{int(term[1]), from, len(id)}), len(id)
			}
		case term[0]&bitIdentity != 0:
			id = appendAscending(id, term)
		}
	}
	if len(parts) < 2 {
		return string(id)
	}
	slices.SortStableFunc(parts, func(a, b part) int { return cmp.Compare(a.relation, b.relation) })
	var joined strings.Builder
	for _, p := range parts {
		joined.WriteString(Relation(p.relation))
		joined.Write(id[p.from:p.to])
	}
	joined.Write(id[from:])
	return joined.String()
}

// Int returns the integer that a key of one ascending term equals, if there is one.
func Int(k string) (int64, bool) {
	tag := k[0] & tagMask
	if tag <= tagHugeLow || tag >= tagHugeHigh || len(k) != intLen(tag)+2 {
		return 0, false
	}
	var i int64
	if tag <= tagNegative {
		i = -1
	}
	for at := 1; at < len(k)-1; at++ {
		i = i<<8 | int64(k[at])
	}
	return i, true
}
