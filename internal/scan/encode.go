package scan

import (
	"cmp"
	"database/sql/driver"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"unicode"

	"github.com/freshet-db/freshet/internal/key"
	"github.com/freshet-db/freshet/internal/mutation"
	"github.com/freshet-db/freshet/internal/sqlite"
	"github.com/freshet-db/freshet/internal/value"
)

// Encode returns the columns and values of a struct, a pointer to one, or a map with string keys.
// A field's column is its `db` tag, else its `json` tag, else its name in snake_case. The fields of a nil
// embedded pointer are left out. Equal tables and columns give the same Target, which must not be changed.
func Encode(table string, row any) (_ *mutation.Target, _ value.Row, err error) {
	defer sqlite.Recover(&err, "a Value method")
	v := reflect.Indirect(reflect.ValueOf(row))
	switch {
	case v.Kind() == reflect.Struct && !isTime(v.Type()):
		return encodeStruct(table, v)
	case v.Kind() == reflect.Map && v.Type().Key().Kind() == reflect.String:
		return encodeMap(table, v)
	case !v.IsValid():
		return nil, nil, fmt.Errorf("%w: the row is nil", ErrUnsupportedType)
	}
	return nil, nil, fmt.Errorf("%w %T: a row is a struct or a map with string keys", ErrUnsupportedType, row)
}

func encodeStruct(table string, v reflect.Value) (*mutation.Target, value.Row, error) {
	layout, err := layoutOf(table, v.Type())
	if err != nil {
		return nil, nil, err
	}
	names, values := make([]string, 0, 32), make(value.Row, 0, len(layout.columns))
	for _, c := range layout.columns {
		f, err := v.FieldByIndexErr(c.field.index)
		if err != nil {
			continue
		}
		cell, err := c.get(f)
		if err != nil {
			return nil, nil, within(c.name, err)
		}
		names = append(names, c.name)
		values = append(values, cell)
	}
	if len(values) == len(layout.columns) {
		return layout.whole, values, nil
	}
	return intern(table, names), values, nil
}

// layout is how one type of struct is written to one table.
type layout struct {
	columns []column
	whole   *mutation.Target // of a row that leaves no column out
}

type layoutKey struct {
	table string
	t     reflect.Type
}

var layouts cache[layoutKey, layout]

func layoutOf(table string, t reflect.Type) (layout, error) {
	if found, ok := layouts.get(layoutKey{table, t}); ok {
		return found, nil
	}
	columns, err := columnsOf(t)
	if err != nil {
		return layout{}, err
	}
	names := make([]string, len(columns))
	for i, c := range columns {
		names[i] = c.name
	}
	return layouts.add(layoutKey{table, t}, layout{columns, intern(table, names)}), nil
}

func encodeMap(table string, v reflect.Value) (*mutation.Target, value.Row, error) {
	m, ok := v.Interface().(map[string]any)
	if !ok {
		m = make(map[string]any, v.Len())
		for k, elem := range v.Seq2() {
			m[k.String()] = elem.Interface()
		}
	}
	names := make([]string, 0, 32)
	for name := range m {
		names = append(names, name)
	}
	slices.Sort(names)
	values := make(value.Row, len(names))
	for i, name := range names {
		var err error
		if x := reflect.ValueOf(m[name]); x.IsValid() {
			values[i], err = getterFor(x.Type())(x)
		}
		if err != nil {
			return nil, nil, within(name, err)
		}
	}
	return intern(table, names), values, nil
}

var targets cache[string, *mutation.Target]

func intern(table string, columns []string) *mutation.Target {
	k := appendNames(value.AppendString(make([]byte, 0, 512), table), columns)
	if target, ok := targets.get(key.Borrow(k)); ok {
		return target
	}
	return targets.add(string(k), &mutation.Target{Table: table, Columns: append([]string{}, columns...)})
}

type column struct {
	name  string
	field *field
	get   getter
}

// columnsOf names the fields of a struct. An outer field hides an embedded one with the same column.
func columnsOf(t reflect.Type) ([]column, error) {
	fields := fieldsOf(t)
	nameOf := func(f *field) string { return cmp.Or(f.db, f.json, snakeCase(f.name)) }
	outermost := map[string]*field{}
	for _, f := range fields.list {
		name := value.Lower(nameOf(f))
		if other := outermost[name]; other == nil || len(f.index) < len(other.index) {
			outermost[name] = f
		}
	}
	var columns []column
	for _, f := range fields.list {
		switch other := outermost[value.Lower(nameOf(f))]; {
		case other == f:
			columns = append(columns, column{nameOf(f), f, getterFor(f.typ)})
		case len(other.index) == len(f.index):
			return nil, within(nameOf(f), fields.ambiguous(other, f))
		}
	}
	if columns == nil {
		return nil, fmt.Errorf("%w %v: it has no exported fields", ErrUnsupportedType, t)
	}
	return columns, nil
}

// snakeCase turns UserID into user_id, HTTPStatus into http_status and TagIDs into tag_ids.
func snakeCase(name string) string {
	var out strings.Builder
	runes := []rune(name)
	lowerAt := func(i int) bool { return i < len(runes) && unicode.IsLower(runes[i]) }
	for i, r := range runes {
		if i > 0 && unicode.IsUpper(r) && runes[i-1] != '_' {
			plural := lowerAt(i+1) && runes[i+1] == 's' && !lowerAt(i+2)
			if !unicode.IsUpper(runes[i-1]) || lowerAt(i+1) && !plural {
				out.WriteByte('_')
			}
		}
		out.WriteRune(unicode.ToLower(r))
	}
	return out.String()
}

type getter func(reflect.Value) (value.Value, error)

var valuerType = reflect.TypeFor[driver.Valuer]()

// getterFor follows value.Of, sparing the commonest kinds an allocation, and adds the types that
// Decode fills but database/sql would not take.
func getterFor(t reflect.Type) getter {
	switch kind := t.Kind(); {
	case t.Implements(valuerType):
	case reflect.PointerTo(t).Implements(valuerType):
		return func(v reflect.Value) (value.Value, error) { return value.Of(addressable(v).Addr().Interface()) }
	case kind >= reflect.Int && kind <= reflect.Int64:
		return func(v reflect.Value) (value.Value, error) { return value.Int(v.Int()), nil }
	case kind == reflect.String:
		return func(v reflect.Value) (value.Value, error) { return value.Text(v.String()), nil }
	case kind == reflect.Array && isBytes(t):
		return func(v reflect.Value) (value.Value, error) { return value.Blob(string(addressable(v).Bytes())), nil }
	case isTime(t):
		return func(v reflect.Value) (value.Value, error) { return value.Of(v.Convert(timeType).Interface()) }
	case kind == reflect.Pointer && t.Elem().Kind() != reflect.Pointer:
		get := getterFor(t.Elem())
		return func(v reflect.Value) (value.Value, error) {
			if v.IsNil() {
				return value.Null, nil
			}
			return get(v.Elem())
		}
	}
	return getAny
}

func getAny(v reflect.Value) (value.Value, error) {
	x := v.Interface()
	cell, err := value.Of(x)
	if _, isValuer := x.(driver.Valuer); err != nil && !isValuer {
		err = fmt.Errorf("%w: %w", ErrConversion, err)
	}
	return cell, err
}

func addressable(v reflect.Value) reflect.Value {
	if v.CanAddr() {
		return v
	}
	copied := reflect.New(v.Type()).Elem()
	copied.Set(v)
	return copied
}
