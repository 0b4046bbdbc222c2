package value

import (
	"bytes"
	"encoding/json"
	"math"
	"strconv"
)

// AppendJSON appends v as SQLite's JSON functions write it. A blob, which they refuse, is written as text.
func AppendJSON(dst []byte, v Value) []byte {
	switch v.Kind() {
	case KindNull:
		return append(dst, "null"...)
	case KindInt:
		return strconv.AppendInt(dst, int64(v.n), 10)
	case KindReal:
		switch f := v.float(); {
		case math.IsInf(f, 1):
			return append(dst, "9.0e+999"...)
		case math.IsInf(f, -1):
			return append(dst, "-9.0e+999"...)
		default:
			return append(dst, formatReal(f)...)
		}
	case KindJSON:
		return append(dst, v.bytes()...)
	case KindObject:
		names, members := v.Members()
		dst = append(dst, '{')
		for i, member := range members {
			if i > 0 {
				dst = append(dst, ',')
			}
			dst = AppendJSON(append(AppendQuoted(dst, names.List[i]), ':'), member)
		}
		return append(dst, '}')
	case KindArray:
		dst = append(dst, '[')
		start := len(dst)
		for _, element := range v.Elements().All() {
			if len(dst) > start {
				dst = append(dst, ',')
			}
			dst = AppendJSON(dst, element)
		}
		return append(dst, ']')
	default:
		return AppendQuoted(dst, v.bytes())
	}
}

// AppendQuoted appends s as a JSON string with SQLite's escapes, byte for byte: SQL can observe this text.
func AppendQuoted(dst []byte, s string) []byte {
	const hex, short = "0123456789abcdef", "btn\x00fr"
	dst = append(dst, '"')
	for i := range len(s) {
		switch c := s[i]; {
		case c == '"' || c == '\\':
			dst = append(dst, '\\', c)
		case c >= ' ':
			dst = append(dst, c)
		case c >= '\b' && c <= '\r' && c != '\v':
			dst = append(dst, '\\', short[c-'\b'])
		default:
			dst = append(dst, '\\', 'u', '0', '0', hex[c>>4], hex[c&15])
		}
	}
	return append(dst, '"')
}

// isCompactJSON reports whether text is JSON with no space between its tokens.
func isCompactJSON(text string) bool {
	var compact bytes.Buffer
	return json.Compact(&compact, []byte(text)) == nil && compact.Len() == len(text)
}
