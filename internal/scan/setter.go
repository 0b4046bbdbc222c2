package scan

import (
	"database/sql"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"sync/atomic"

	"github.com/freshet-db/freshet/internal/result"
	"github.com/freshet-db/freshet/internal/value"
)

// setter stores v in dst, which is addressable and zero.
type setter func(dst reflect.Value, v value.Value) error

var (
	scannerType = reflect.TypeFor[sql.Scanner]()
	rawJSONType = reflect.TypeFor[json.RawMessage]()
)

func isScanner(t reflect.Type) bool { return reflect.PointerTo(t).Implements(scannerType) }

// isLeaf reports whether a struct holds one value, rather than one in each field.
func isLeaf(t reflect.Type) bool { return isScanner(t) || isTime(t) }

func isBytes(t reflect.Type) bool {
	return (t.Kind() == reflect.Slice || t.Kind() == reflect.Array) && t.Elem().Kind() == reflect.Uint8
}

func wantsText(t reflect.Type) bool { return t.Kind() == reflect.String || isBytes(t) || isScanner(t) }

// setterFor returns the setter of a column, or of a value nested in one.
func setterFor(t reflect.Type, from origin) (setter, error) {
	return builder{}.setter(t, from)
}

// builder holds the setters of nested types while they are being made, as a type can contain itself.
type builder map[reflect.Type]*setter

func (b builder) nested(t reflect.Type) (setter, error) {
	if pending, ok := b[t]; ok {
		return func(dst reflect.Value, v value.Value) error { return (*pending)(dst, v) }, nil
	}
	var set setter
	b[t] = &set
	set, err := b.setter(t, member)
	return set, err
}

func (b builder) setter(t reflect.Type, from origin) (setter, error) {
	if set := postgresSetter(t, from); set != nil {
		return set, nil
	}
	switch {
	case isScanner(t):
		return orAsText(scannerSetter(from)), nil
	case isTime(t):
		return timeSetter(from), nil
	case t == rawJSONType && from == member:
		return setRawJSON, nil
	case isBytes(t):
		return textSetter(from, setBytes), nil
	}
	switch t.Kind() {
	case reflect.Bool:
		return setBool, nil
	case reflect.Int, reflect.Int8, reflect.Int16, reflect.Int32, reflect.Int64:
		return setInt, nil
	case reflect.Uint, reflect.Uint8, reflect.Uint16, reflect.Uint32, reflect.Uint64:
		return setUint, nil
	case reflect.Float32, reflect.Float64:
		return setFloat, nil
	case reflect.String:
		return textSetter(from, setString), nil
	case reflect.Interface:
		if t.NumMethod() == 0 {
			return anySetter(from), nil
		}
	case reflect.Pointer:
		if t.Elem().Kind() != reflect.Pointer || t.Elem().Name() == "" { // type P *P has no end
			set, err := b.setter(t.Elem(), from)
			return pointerSetter(t.Elem(), set), err
		}
	case reflect.Slice, reflect.Array:
		set, err := b.nested(t.Elem())
		return listSetter(set), err
	case reflect.Map:
		if t.Key().Kind() == reflect.String {
			set, err := b.nested(t.Elem())
			return mapSetter(set), err
		}
	case reflect.Struct:
		if len(fieldsOf(t).list) > 0 {
			return structSetter(t), nil
		}
	}
	return nil, fmt.Errorf("%w %v", ErrUnsupportedType, t)
}

func pointerSetter(elem reflect.Type, set setter) setter {
	keepsNull := wantsText(elem) // to all others, JSON's null is NULL
	return func(dst reflect.Value, v value.Value) error {
		if kind := v.Kind(); kind == value.KindNull ||
			!keepsNull && (kind == value.KindJSON || kind == value.KindText) && v.Text() == "null" {
			return nil
		}
		return set(allocate(dst), v)
	}
}

// container returns v, parsed if it is text, as a value of the wanted kind. It is NULL only if dst can be nil.
func container(dst reflect.Value, v value.Value, want value.Kind) (value.Value, error) {
	if kind := v.Kind(); kind == value.KindText || kind == value.KindJSON || kind == value.KindBlob {
		tree, err := result.ParseJSON(v.Text())
		if err != nil {
			return v, fmt.Errorf("%w: %w", misfit(ErrConversion, v, dst.Type()), err)
		}
		v = tree
	}
	if v.Kind() == want || v.IsNull() && (dst.Kind() == reflect.Slice || dst.Kind() == reflect.Map) {
		return v, nil
	}
	return v, misfit(ErrConversion, v, dst.Type())
}

func listSetter(set setter) setter {
	return func(dst reflect.Value, v value.Value) error { return setList(dst, v, set) }
}

// setList is no closure, since in one its loop's variables would be allocated.
func setList(dst reflect.Value, v value.Value, set setter) error {
	v, err := container(dst, v, value.KindArray)
	if err != nil || v.IsNull() {
		return err
	}
	switch n := v.Elements().Len(); {
	case dst.Kind() == reflect.Array && dst.Len() != n:
		return misfit(ErrConversion, v, dst.Type())
	case dst.Kind() == reflect.Array:
	case n == 0:
		dst.Set(reflect.MakeSlice(dst.Type(), 0, 0))
	default:
		dst.Grow(n)
		dst.SetLen(n)
	}
	i := 0
	for _, element := range v.Elements().All() {
		if err := set(dst.Index(i), element); err != nil {
			return atIndex(i, err)
		}
		i++
	}
	return nil
}

func mapSetter(set setter) setter {
	return func(dst reflect.Value, v value.Value) error {
		v, err := container(dst, v, value.KindObject)
		if err != nil || v.IsNull() {
			return err
		}
		names, members := v.Members()
		dst.Set(reflect.MakeMapWithSize(dst.Type(), len(members)))
		k, elem := reflect.New(dst.Type().Key()).Elem(), reflect.New(dst.Type().Elem()).Elem()
		for i, name := range names.List {
			k.SetString(name)
			elem.SetZero()
			if err := set(elem, members[i]); err != nil {
				return within(name, err)
			}
			dst.SetMapIndex(k, elem)
		}
		return nil
	}
}

// structSetter plans when it meets an object, since only then are the members' names known.
func structSetter(t reflect.Type) setter {
	type plan struct {
		names *value.Names
		fill  rowSetter
	}
	var last atomic.Pointer[plan]
	return func(dst reflect.Value, v value.Value) error {
		v, err := container(dst, v, value.KindObject)
		if err != nil {
			return err
		}
		names, members := v.Members()
		p := last.Load()
		if p == nil || p.names != names && !slices.Equal(p.names.List, names.List) {
			origins := slices.Repeat([]origin{member}, len(names.List))
			fill, err := planned(t, names.List, origins, func() (rowSetter, error) { return planStruct(t, names.List, origins) })
			if err != nil {
				return err
			}
			p = &plan{names, fill}
			last.Store(p)
		}
		return p.fill(dst, members)
	}
}
