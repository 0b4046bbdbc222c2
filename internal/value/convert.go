package value

import (
	"math"
	"strconv"
	"strings"
	"sync"

	"modernc.org/libc"
	sqlite3 "modernc.org/sqlite/lib"
)

// Affinity is the conversion that a column or a comparison applies to a value.
type Affinity uint8

// NoAffinity belongs to an expression, BlobAffinity to a column without a type. Neither converts.
const (
	NoAffinity Affinity = iota
	BlobAffinity
	TextAffinity
	NumericAffinity
	IntegerAffinity
	RealAffinity
)

// AffinityOf returns the affinity of a declared type.
func AffinityOf(declared string) Affinity {
	declared = Lower(declared)
	has := func(part string) bool { return strings.Contains(declared, part) }
	switch {
	case has("int"):
		return IntegerAffinity
	case has("char"), has("clob"), has("text"):
		return TextAffinity
	case has("blob"), declared == "":
		return BlobAffinity
	case has("real"), has("floa"), has("doub"): //nolint:misspell // SQLite looks for these four letters
		return RealAffinity
	}
	return NumericAffinity
}

// String returns a type name that has the affinity.
func (a Affinity) String() string {
	return [...]string{"NONE", "BLOB", "TEXT", "NUMERIC", "INTEGER", "REAL"}[a]
}

// Apply converts v as storing it in a column of this affinity does.
func (a Affinity) Apply(v Value) Value {
	class := v.Class()
	switch {
	case a <= BlobAffinity || class == KindNull || class == KindBlob:
		return v
	case a == TextAffinity && class == KindText:
		return v
	case a == TextAffinity:
		return Text(v.Text())
	case class == KindText:
		number, whole := ParseNumber(v.Text())
		if !whole {
			return v
		}
		v = number
	}
	if v.Kind() == KindReal {
		if f := v.float(); f > -0x1p63 && f < 0x1p63 && f == math.Trunc(f) {
			v = Int(int64(f))
		}
	}
	if a == RealAffinity {
		return Real(v.Real())
	}
	return v
}

// Cast converts v as CAST does.
func (a Affinity) Cast(v Value) Value {
	class := v.Class()
	switch {
	case class == KindNull, a == TextAffinity && class == KindText:
		return v
	case a == TextAffinity:
		return Text(v.Text())
	case a == BlobAffinity:
		return Blob(v.Text())
	case a == IntegerAffinity:
		return Int(v.Int())
	case a == RealAffinity:
		return Real(v.Real())
	case class == KindInt || class == KindReal:
		return v
	}
	v, _ = ParseNumber(v.Text())
	if f := v.Real(); v.Kind() == KindReal && f >= -0x1p51 && f < 0x1p51 && f == math.Trunc(f) {
		return Int(int64(f))
	}
	return v
}

const spaces = " \t\n\v\f\r"

func skipSign(s string, i int) int {
	if i < len(s) && (s[i] == '+' || s[i] == '-') {
		i++
	}
	return i
}

func skipDigits(s string, i int) int {
	for i < len(s) && '0' <= s[i] && s[i] <= '9' {
		i++
	}
	return i
}

// ParseNumber returns the number that s starts with (0 if none), and whether s holds nothing else.
func ParseNumber(s string) (number Value, whole bool) {
	s, _, _ = strings.Cut(s, "\x00")
	s = strings.Trim(s, spaces)
	start := skipSign(s, 0)
	integer := skipDigits(s, start)
	end, digits := integer, integer-start
	if end < len(s) && s[end] == '.' {
		end = skipDigits(s, end+1)
		digits = end - start - 1
	}
	if digits == 0 {
		return Int(0), false
	}
	if end < len(s) && s[end]|0x20 == 'e' {
		if exponent := skipSign(s, end+1); skipDigits(s, exponent) > exponent {
			end = skipDigits(s, exponent)
		}
	}
	whole = end == len(s)
	if end == integer {
		if i, err := strconv.ParseInt(s[:end], 10, 64); err == nil {
			return Int(i), whole
		}
	}
	f, _ := strconv.ParseFloat(significant(s[:end]), 64) // out of range gives infinity, as in SQLite
	return Real(f), whole
}

// significant zeroes the digits that SQLite ignores: those that would overflow a mantissa of 64 bits.
func significant(number string) string {
	const safeDigits = 19
	if len(number) <= safeDigits {
		return number
	}
	text, mantissa := []byte(number), uint64(0)
	for i := 0; i < len(text) && text[i]|0x20 != 'e'; i++ {
		switch digit := text[i] - '0'; {
		case digit > 9:
		case mantissa >= (math.MaxUint64-9)/10:
			text[i] = '0'
		default:
			mantissa = mantissa*10 + uint64(digit)
		}
	}
	return string(text)
}

// Number returns v as arithmetic reads it. NULL stays NULL.
func (v Value) Number() Value {
	if v.Kind() > KindReal {
		return numberOf(v.Text())
	}
	return v
}

func numberOf(text string) Value {
	number, whole := ParseNumber(text)
	if whole && strings.IndexByte(text, 0) >= 0 { // SQLite's reader of reals stops at a NUL, and that of integers fails
		return Real(number.Real())
	}
	return number
}

// Int returns v as CAST(v AS INTEGER) does, and 0 for NULL.
func (v Value) Int() int64 {
	switch v.Kind() {
	case KindNull, KindInt:
		return int64(v.n)
	case KindReal:
		switch f := v.float(); {
		case f >= 0x1p63:
			return math.MaxInt64
		case f <= -0x1p63:
			return math.MinInt64
		default:
			return int64(f)
		}
	default:
		s := strings.TrimLeft(v.Text(), spaces)
		i, _ := strconv.ParseInt(s[:skipDigits(s, skipSign(s, 0))], 10, 64) // saturates, as SQLite does
		return i
	}
}

// Real returns v as CAST(v AS REAL) does, and 0 for NULL.
func (v Value) Real() float64 {
	number := v.Number()
	switch {
	case number.Kind() == KindReal:
		return number.float()
	case number.n == 0 && v.Kind() > KindReal && strings.HasPrefix(strings.TrimLeft(v.Text(), spaces), "-0"):
		return math.Copysign(0, -1)
	}
	return float64(int64(number.n))
}

// True reports whether v passes a WHERE clause.
func (v Value) True() bool {
	if i, ok := v.AsInt(); ok {
		return i != 0
	}
	return v.p != nil && v.Real() != 0
}

// Text returns v as CAST(v AS TEXT) does, the bytes of a blob, and "" for NULL.
func (v Value) Text() string {
	switch v.Kind() {
	case KindNull:
		return ""
	case KindInt:
		return strconv.FormatInt(int64(v.n), 10)
	case KindReal:
		return formatReal(v.float())
	case KindObject, KindArray:
		return string(AppendJSON(nil, v))
	default:
		return v.bytes()
	}
}

var printer struct {
	sync.Mutex
	tls *libc.TLS
}

// formatReal has SQLite print the number, because its digits are neither the shortest nor the nearest.
func formatReal(f float64) string {
	const format, size = "%!.17g\x00", 40
	printer.Lock()
	defer printer.Unlock()
	if printer.tls == nil {
		printer.tls = libc.NewTLS()
	}
	args := printer.tls.Alloc(16 + size)
	defer printer.tls.Free(16 + size)
	copy(libc.GoBytes(args+8, len(format)), format)
	return libc.GoString(sqlite3.Xsqlite3_snprintf(printer.tls, size, args+16, args+8, libc.VaList(args, f)))
}
