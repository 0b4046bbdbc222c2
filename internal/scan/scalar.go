package scan

import (
	"math"
	"reflect"
	"strconv"
	"strings"

	"github.com/freshet-db/freshet/internal/result"
	"github.com/freshet-db/freshet/internal/value"
)

// number returns v as an integer or a real, if it is one or spells one.
func number(v value.Value) (value.Value, bool) {
	switch v.Kind() {
	case value.KindInt, value.KindReal:
		return v, true
	case value.KindText, value.KindJSON, value.KindBlob:
		return value.ParseNumber(v.Text())
	}
	return v, false
}

// exact reports whether n, which number made of v, cannot have been rounded to a whole number.
func exact(n, v value.Value) bool {
	return n.Kind() == value.KindInt || v.Kind() == value.KindReal || math.Abs(n.Real()) < 1<<53
}

func setInt(dst reflect.Value, v value.Value) error {
	i, ok := v.AsInt()
	if !ok {
		v = result.Parsed(v)
		n, isNumber := number(v)
		if !isNumber {
			return misfit(ErrConversion, v, dst.Type())
		}
		i = n.Int()
		if !exact(n, v) || value.Compare(value.Int(i), n, nil) != 0 {
			return misfit(ErrRange, v, dst.Type())
		}
	}
	if dst.OverflowInt(i) {
		return misfit(ErrRange, v, dst.Type())
	}
	dst.SetInt(i)
	return nil
}

func setUint(dst reflect.Value, v value.Value) error {
	v = result.Parsed(v)
	n, ok := number(v)
	if !ok {
		return misfit(ErrConversion, v, dst.Type())
	}
	var u uint64
	switch f := n.Real(); {
	case n.Kind() == value.KindInt:
		u, ok = uint64(n.Int()), f >= 0
	case exact(n, v):
		u, ok = uint64(f), f >= 0 && f < 0x1p64 && f == math.Trunc(f)
	default: // text is the only way to store the upper half of uint64
		var err error
		u, err = strconv.ParseUint(strings.TrimSpace(v.Text()), 10, 64)
		ok = err == nil
	}
	if !ok || dst.OverflowUint(u) {
		return misfit(ErrRange, v, dst.Type())
	}
	dst.SetUint(u)
	return nil
}

// setFloat rounds a real to float32, as whoever chose that type expects, but never rounds an integer.
func setFloat(dst reflect.Value, v value.Value) error {
	v = result.Parsed(v)
	n, ok := number(v)
	if !ok {
		special, ok := specialFloats[v.Text()]
		if !ok {
			return misfit(ErrConversion, v, dst.Type())
		}
		dst.SetFloat(special)
		return nil
	}
	f := n.Real()
	dst.SetFloat(f)
	if dst.OverflowFloat(f) || n.Kind() == value.KindInt && value.Compare(value.Real(dst.Float()), n, nil) != 0 {
		return misfit(ErrRange, v, dst.Type())
	}
	return nil
}

func setBool(dst reflect.Value, v value.Value) error {
	v = result.Parsed(v)
	if n, ok := number(v); ok && (n.Real() == 0 || n.Real() == 1) {
		dst.SetBool(n.True())
		return nil
	}
	b, err := strconv.ParseBool(v.Text())
	if err != nil {
		return misfit(ErrConversion, v, dst.Type())
	}
	dst.SetBool(b)
	return nil
}

func setString(dst reflect.Value, v value.Value) error {
	if v.IsNull() {
		return misfit(ErrNull, v, dst.Type())
	}
	dst.SetString(v.Text())
	return nil
}

func setBytes(dst reflect.Value, v value.Value) error {
	text := v.Text()
	if dst.Kind() == reflect.Array && dst.Len() != len(text) {
		text = uuidBytes(text)
	}
	switch {
	case dst.Kind() == reflect.Slice && v.IsNull():
	case dst.Kind() == reflect.Slice:
		dst.SetBytes([]byte(text))
	case v.IsNull() || len(text) != dst.Len():
		return misfit(ErrConversion, v, dst.Type())
	default:
		copy(dst.Bytes(), text)
	}
	return nil
}

// setRawJSON gives a nested value as it stands in its parent's text: a string has its quotes.
func setRawJSON(dst reflect.Value, v value.Value) error {
	if !v.IsNull() {
		dst.SetBytes(value.AppendJSON(nil, v))
	}
	return nil
}

func setAny(dst reflect.Value, v value.Value) error {
	if x := untyped(v); x != nil {
		dst.Set(reflect.ValueOf(x))
	}
	return nil
}

// untyped returns nil, an int64, float64, string, []byte, []any or map[string]any, or JSON's true or false.
func untyped(v value.Value) any {
	v = result.Parsed(v)
	switch v.Kind() {
	case value.KindObject:
		names, members := v.Members()
		return untypedMap(names.List, members)
	case value.KindArray:
		elements := make([]any, 0, v.Elements().Len())
		for _, element := range v.Elements().All() {
			elements = append(elements, untyped(element))
		}
		return elements
	case value.KindJSON:
		if n, ok := number(v); ok {
			return n.Driver()
		}
		if text := v.Text(); text == "true" || text == "false" {
			return text == "true"
		}
	}
	return v.Driver()
}

func untypedMap(names []string, row value.Row) map[string]any {
	m := make(map[string]any, len(names))
	for i, name := range names {
		m[name] = untyped(row[i])
	}
	return m
}
