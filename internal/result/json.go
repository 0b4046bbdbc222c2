package result

import (
	"encoding/hex"
	"fmt"
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/freshet-db/freshet/internal/seq"
	"github.com/freshet-db/freshet/internal/value"
)

// BlobMember is the only member of the object that stands for a blob. It holds the bytes in hex.
const BlobMember = "$blob"

// lenient accepts all that SQLite's JSON functions can return.
var lenient = []jsontext.Options{jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)}

// AppendRows appends a result as an array of objects.
func AppendRows(dst []byte, names []string, rows *seq.Tree[value.Row]) []byte {
	return appendArray(dst, rows, func(dst []byte, row value.Row) []byte { return AppendRow(dst, names, row) })
}

func appendArray[V any](dst []byte, list *seq.Tree[V], appendOne func([]byte, V) []byte) []byte {
	dst = append(dst, '[')
	start := len(dst)
	for _, v := range list.All() {
		if len(dst) > start {
			dst = append(dst, ',')
		}
		dst = appendOne(dst, v)
	}
	return append(dst, ']')
}

// AppendRow appends an object with a member for each name.
func AppendRow(dst []byte, names []string, row value.Row) []byte {
	dst = append(dst, '{')
	for i, name := range names {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = AppendValue(append(AppendString(dst, name), ':'), row[i])
	}
	return append(dst, '}')
}

// AppendValue appends v. A real always has a point or an exponent, and infinity is 9e999.
func AppendValue(dst []byte, v value.Value) []byte {
	switch v.Kind() {
	case value.KindNull:
		return append(dst, "null"...)
	case value.KindInt:
		return strconv.AppendInt(dst, v.Int(), 10)
	case value.KindReal:
		return value.AppendReal(dst, v.Real())
	case value.KindBlob:
		dst = append(dst, `{"`+BlobMember+`":"`...)
		return append(hex.AppendEncode(dst, []byte(v.Text())), `"}`...)
	case value.KindObject:
		names, members := v.Members()
		return AppendRow(dst, names.List, members)
	case value.KindArray:
		return appendArray(dst, v.Elements(), AppendValue)
	case value.KindJSON:
		// A user's function can give the JSON subtype to any text; what does not parse is a string.
		if out, err := jsontext.AppendFormat(dst, []byte(v.Text()), lenient...); err == nil {
			return escapeControls(out, len(dst))
		}
	}
	return AppendString(dst, v.Text())
}

// AppendString appends Readable(s) as a JSON string.
func AppendString(dst []byte, s string) []byte {
	for i := range len(s) {
		if c := s[i]; c < ' ' || c > '~' || c == '"' || c == '\\' {
			out, _ := jsontext.AppendQuote(dst, s) // its only error reports the bytes that it replaced
			return escapeControls(out, len(dst)+i)
		}
	}
	return append(append(append(dst, '"'), s...), '"')
}

// Readable returns s as a reader of the JSON gets it, with U+FFFD for each byte that is not UTF-8.
func Readable(s string) string {
	if utf8.ValidString(s) {
		return s
	}
	return string([]rune(s))
}

// isControl reports whether r, which JSON allows unescaped, can command a terminal, end a line,
// or reverse the text that follows it.
func isControl(r rune) bool {
	return 0x7f <= r && r <= 0x9f || 0x2028 <= r && r <= 0x202e || 0x2066 <= r && r <= 0x2069
}

// escapeControls rewrites the JSON in buf[start:], where such characters can stand only in strings.
func escapeControls(buf []byte, start int) []byte {
	for i := start; i < len(buf); i++ {
		if c := buf[i]; c != 0x7f && c != 0xc2 && c != 0xe2 { // the bytes that they begin with
			continue
		}
		if r, _ := utf8.DecodeRune(buf[i:]); !isControl(r) {
			continue
		}
		rest := string(buf[i:])
		buf = slices.Grow(buf[:i], len(rest))
		for _, r := range rest {
			if isControl(r) {
				buf = fmt.Appendf(buf, `\u%04x`, r)
			} else {
				buf = utf8.AppendRune(buf, r)
			}
		}
		break
	}
	return buf
}
