package value

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/freshet-db/freshet/internal/seq"
)

// Collation orders text. A nil *Collation is BINARY.
type Collation struct {
	Name string
	// Key maps text to bytes whose order and equality are the collation's. It is nil for a collation
	// that only SQLite can apply.
	Key func(string) string
}

// SQLite's built-in collations, other than BINARY.
var (
	NoCase = &Collation{"NOCASE", noCaseKey}
	RTrim  = &Collation{"RTRIM", func(s string) string { return strings.TrimRight(s, " ") }}
)

// Collations returns a new map of SQLite's collations and the user's own, by their names in upper case.
func Collations(own map[string]*Collation) map[string]*Collation {
	all := map[string]*Collation{"BINARY": nil, "NOCASE": NoCase, "RTRIM": RTrim}
	maps.Copy(all, own)
	return all
}

// BuiltIn reports whether c is one of SQLite's own.
func (c *Collation) BuiltIn() bool { return c == nil || c == NoCase || c == RTrim }

// noCaseKey folds ASCII letters. After a NUL, SQLite's NOCASE compares only lengths.
func noCaseKey(s string) string {
	if end := strings.IndexByte(s, 0); end >= 0 {
		s = s[:end] + strings.Repeat("\x00", len(s)-end)
	}
	return Lower(s)
}

// Lower folds ASCII letters alone, as SQLite does in names and under NOCASE.
func Lower(s string) string {
	var folded []byte
	for i := range len(s) {
		if 'A' <= s[i] && s[i] <= 'Z' {
			if folded == nil {
				folded = []byte(s)
			}
			folded[i] += 'a' - 'A'
		}
	}
	if folded == nil {
		return s
	}
	return string(folded)
}

// Fold returns the bytes that s sorts by.
func (c *Collation) Fold(s string) string {
	if c == nil {
		return s
	}
	return c.Key(s)
}

// String returns the collation's name.
func (c *Collation) String() string {
	if c == nil {
		return "BINARY"
	}
	return c.Name
}

// Compare orders two values as SQLite does: NULL, numbers, text, blobs. It applies no affinity.
func Compare(a, b Value, collation *Collation) int {
	switch x, y := a.Class(), b.Class(); {
	case x == KindInt && y == KindInt:
		return cmp.Compare(int64(a.n), int64(b.n))
	case x == KindInt && y == KindReal:
		return compareMixed(int64(a.n), b.float())
	case x == KindReal && y == KindInt:
		return -compareMixed(int64(b.n), a.float())
	case x != y:
		return cmp.Compare(x, y)
	case x == KindReal:
		return cmp.Compare(a.float(), b.float())
	case x == KindText:
		return strings.Compare(collation.Fold(a.Text()), collation.Fold(b.Text()))
	case x == KindBlob:
		return strings.Compare(a.bytes(), b.bytes())
	}
	return 0
}

// compareMixed is exact, where converting either side would round.
func compareMixed(i int64, f float64) int {
	switch {
	case f < -0x1p63:
		return 1
	case f >= 0x1p63:
		return -1
	case i != int64(f):
		return cmp.Compare(i, int64(f))
	}
	return cmp.Compare(float64(i), f)
}

// Same reports whether two values have the same kind and content, so that nobody could tell them apart.
func Same(a, b Value) bool {
	return a.p == b.p && a.n == b.n || sameContent(a, b)
}

func sameContent(a, b Value) bool {
	if a.n != b.n || a.Kind() != b.Kind() {
		return false
	}
	switch a.Kind() {
	case KindArray:
		return seq.Equal(a.Elements(), b.Elements(), Same)
	case KindObject:
		aNames, aMembers := a.Members()
		bNames, bMembers := b.Members()
		return SameRow(aMembers, bMembers) && (aNames == bNames || slices.Equal(aNames.List, bNames.List))
	default:
		return a.bytes() == b.bytes()
	}
}

// SameIn reports whether two rows hold the same values in some columns.
func SameIn(columns []int, a, b Row) bool {
	if slices.ContainsFunc(columns, func(at int) bool { return a[at].n != b[at].n }) {
		return false
	}
	return !slices.ContainsFunc(columns, func(at int) bool { return !Same(a[at], b[at]) })
}

// SameRow reports whether two rows hold the same values.
func SameRow(a, b Row) bool {
	if len(a) != len(b) {
		return false
	}
	if len(a) == 0 || &a[0] == &b[0] {
		return true
	}
	for i := range a { // most rows that differ do so in a number or a length, which spares fetching their text
		if a[i].n != b[i].n {
			return false
		}
	}
	for i := range a {
		if !Same(a[i], b[i]) {
			return false
		}
	}
	return true
}
