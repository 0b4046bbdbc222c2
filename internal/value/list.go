package value

import (
	"database/sql/driver"
	"encoding/binary"
	"fmt"
	"reflect"

	"github.com/freshet-db/freshet/internal/seq"
)

// List returns an array of values, which may be blobs. As an argument, it stands for the items of an IN.
func List(items Row) Value {
	var elements seq.Tree[Value]
	for i, item := range items {
		elements.Set(string(binary.BigEndian.AppendUint32(nil, uint32(i))), item.Plain())
	}
	return Array(&elements)
}

// Items returns the elements of a KindArray.
func (v Value) Items() Row {
	items := make(Row, 0, v.Elements().Len())
	for _, item := range v.Elements().All() {
		items = append(items, item)
	}
	return items
}

// OfArgument is Of, but makes a List of a slice or an array that is neither bytes nor a driver.Valuer.
func OfArgument(x any) (Value, error) {
	v, _, err := OfTimeArgument(x)
	return v, err
}

// OfTimeArgument is OfArgument, and also reports whether the value, or an item of it, was a time.Time.
func OfTimeArgument(x any) (v Value, hasTime bool, err error) {
	slice := reflect.ValueOf(x)
	if _, valuer := x.(driver.Valuer); valuer || slice.Kind() != reflect.Slice && slice.Kind() != reflect.Array || slice.Type().Elem().Kind() == reflect.Uint8 {
		return of(x)
	}
	items := make(Row, slice.Len())
	for i := range items {
		item, isTime, err := of(slice.Index(i).Interface())
		if err != nil {
			return Null, false, fmt.Errorf("item %d: %w", i+1, err)
		}
		items[i], hasTime = item, hasTime || isTime
	}
	return List(items), hasTime, nil
}
