// Package scan turns rows into Go values, and Go values into rows.
//
// A column, or a member of a nested object, goes to the field with its name as a `db` tag, failing that
// as a `json` tag, failing that as the field's own name without case or underscores.
package scan

import (
	"fmt"
	"reflect"
	"slices"
	"unsafe"

	"github.com/freshet-db/freshet/internal/result"
	"github.com/freshet-db/freshet/internal/value"
)

// Decoder makes a T of each row of one query. It is safe for concurrent use.
type Decoder[T any] struct{ fill rowSetter }

// rowSetter stores a row, or the members of an object, in a zero dst.
type rowSetter func(dst reflect.Value, row value.Row) error

// origin is where a value comes from, which decides what it means.
type origin uint8

const (
	plainColumn  origin = iota // of a query: it scans as through database/sql
	timeColumn                 // the same, and the driver reads its text as a time
	storedColumn               // of a row kept as JSON, which has lost its declared type
	member                     // of a nested result

	// These are columns of a copy of a Postgres table, which scan as with pgx.
	uuidColumn
	jsonColumn
	jsonArrayColumn
	byteaArrayColumn
)

func originOf(declared string) origin {
	if IsTimeType(declared) {
		return timeColumn
	}
	return postgresOrigins[declared]
}

// Alike reports whether columns with either list of declared types decode in the same way.
func Alike(a, b []string) bool {
	return slices.EqualFunc(a, b, func(a, b string) bool { return originOf(a) == originOf(b) })
}

type planKey struct {
	t       reflect.Type
	columns string
}

var plans cache[planKey, rowSetter]

// ForQuery returns a decoder for a query's rows, given the columns' names and declared types. T is a struct, a
// pointer to one, an untyped row (map[string]any or []any), or, for one column, anything that a field could be.
func ForQuery[T any](columns, types []string) (*Decoder[T], error) {
	origins := make([]origin, len(columns))
	for i, declared := range types {
		origins[i] = originOf(declared)
	}
	return newDecoder[T](columns, origins)
}

// New is [ForQuery] for rows whose columns' declared types are not known.
func New[T any](columns []string) (*Decoder[T], error) {
	return newDecoder[T](columns, slices.Repeat([]origin{storedColumn}, len(columns)))
}

func newDecoder[T any](columns []string, origins []origin) (*Decoder[T], error) {
	t := reflect.TypeFor[T]()
	fill, err := planned(t, columns, origins, func() (rowSetter, error) { return planRow(t, result.Names(columns), origins) })
	if err != nil {
		return nil, err
	}
	return &Decoder[T]{fill}, nil
}

// planned returns the cached plan for a type and its columns, making it if need be.
func planned(t reflect.Type, names []string, origins []origin, plan func() (rowSetter, error)) (rowSetter, error) {
	var columns []byte
	for i, name := range names {
		columns = append(value.AppendString(columns, name), byte(origins[i]))
	}
	k := planKey{t, string(columns)}
	if fill, ok := plans.get(k); ok {
		return fill, nil
	}
	fill, err := plan()
	if err != nil {
		return nil, err
	}
	return plans.add(k, fill), nil
}

// Decode returns row as a T that shares nothing mutable with it, or with any other T.
func (d *Decoder[T]) Decode(row value.Row) (T, error) {
	var result, zero T
	if err := d.Into(&result, row); err != nil {
		return zero, err
	}
	return result, nil
}

// Into is Decode for a zero T that has its place already, which spares an allocation. After an error, it is partly filled.
func (d *Decoder[T]) Into(dst *T, row value.Row) error {
	return d.fill(reflect.ValueOf(dst).Elem(), row)
}

var (
	anyMapType   = reflect.TypeFor[map[string]any]()
	anySliceType = reflect.TypeFor[[]any]()
)

func planRow(t reflect.Type, names []string, origins []origin) (rowSetter, error) {
	isRecord := func(t reflect.Type) bool { return t.Kind() == reflect.Struct && (len(names) != 1 || !isLeaf(t)) }
	switch {
	case t.Kind() == reflect.Map && anyMapType.ConvertibleTo(t):
		return func(dst reflect.Value, row value.Row) error {
			dst.Set(reflect.ValueOf(untypedMap(names, row)))
			return nil
		}, nil
	case t.Kind() == reflect.Slice && anySliceType.ConvertibleTo(t):
		return func(dst reflect.Value, row value.Row) error {
			cells := make([]any, len(names))
			for i := range cells {
				cells[i] = untyped(row[i])
			}
			dst.Set(reflect.ValueOf(cells))
			return nil
		}, nil
	case isRecord(t):
		return planStruct(t, names, origins)
	case t.Kind() == reflect.Pointer && isRecord(t.Elem()):
		fill, err := planStruct(t.Elem(), names, origins)
		return func(dst reflect.Value, row value.Row) error { return fill(allocate(dst), row) }, err
	case len(names) != 1:
		return nil, fmt.Errorf("%w: %v cannot hold a row of %d columns", ErrUnsupportedType, t, len(names))
	}
	from := origins[0]
	if t.Kind() == reflect.Interface { // a bare any is an untyped row too
		from = plainColumn
	}
	set, err := setterFor(t, from)
	if err != nil {
		return nil, within(names[0], err)
	}
	return func(dst reflect.Value, row value.Row) error { return within(names[0], set(dst, row[0])) }, nil
}

// planStruct gives each name a field of t. Of nested members with one name, the last counts.
func planStruct(t reflect.Type, names []string, origins []origin) (rowSetter, error) {
	type target struct {
		cell   int
		field  *field
		set    setter
		direct direct
	}
	fields := fieldsOf(t)
	targets := make([]target, 0, len(names))
	taken := make(map[*field]int, len(names))
	for i, name := range names {
		f, err := fields.find(name)
		if err != nil {
			return nil, within(name, err)
		}
		if at, ok := taken[f]; ok {
			if other := names[targets[at].cell]; other != name {
				return nil, within(name, fmt.Errorf("%w: %v.%s already holds %q", ErrAmbiguous, t, f.name, other))
			}
			targets[at].cell = i
			continue
		}
		set, err := setterFor(f.typ, origins[i])
		if err != nil {
			return nil, within(name, fmt.Errorf("field %v.%s: %w", t, f.name, err))
		}
		taken[f] = len(targets)
		targets = append(targets, target{i, f, set, directTo(t, f, origins[i])})
	}
	return func(dst reflect.Value, row value.Row) error {
		base := unsafe.Pointer(dst.UnsafeAddr())
		for i := range targets {
			target := &targets[i]
			if target.direct.store(base, row[target.cell]) {
				continue
			}
			if err := target.set(target.field.in(dst), row[target.cell]); err != nil {
				return within(names[target.cell], err)
			}
		}
		return nil
	}, nil
}

// allocate points a nil pointer at a new zero value, and returns what it points to.
func allocate(pointer reflect.Value) reflect.Value {
	if pointer.IsNil() {
		pointer.Set(reflect.New(pointer.Type().Elem()))
	}
	return pointer.Elem()
}
