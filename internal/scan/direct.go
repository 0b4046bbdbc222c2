package scan

import (
	"reflect"
	"unsafe"

	"github.com/freshet-db/freshet/internal/value"
)

// direct is a field that can take one kind of value as it is. Most cells are of their field's kind, and
// storing them at its offset costs a fifth of reaching it by reflection. The zero direct takes nothing.
type direct struct {
	kind   value.Kind
	offset uintptr
}

// directTo returns the zero direct if a value could need converting, or the field is behind a pointer.
func directTo(t reflect.Type, f *field, from origin) direct {
	var d direct
	switch kind := f.typ.Kind(); {
	case isScanner(f.typ) || from != plainColumn && from != member:
	case kind == reflect.Int64 || kind == reflect.Int && f.typ.Bits() == 64:
		d.kind = value.KindInt
	case kind == reflect.Float64:
		d.kind = value.KindReal
	case kind == reflect.String:
		d.kind = value.KindText
	}
	for _, i := range f.index {
		if t.Kind() != reflect.Struct {
			return direct{}
		}
		d.offset += t.Field(i).Offset
		t = t.Field(i).Type
	}
	return d
}

// store reports whether it has put v in the field of the struct at base.
func (d direct) store(base unsafe.Pointer, v value.Value) bool {
	if v.Kind() != d.kind {
		return false
	}
	switch at := unsafe.Add(base, d.offset); d.kind {
	case value.KindInt:
		*(*int64)(at), _ = v.AsInt()
	case value.KindReal:
		*(*float64)(at) = v.Real()
	case value.KindText:
		*(*string)(at) = v.Text()
	default:
		return false
	}
	return true
}
