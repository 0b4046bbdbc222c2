package sqlite

import (
	"errors"
	"reflect"

	"modernc.org/sqlite"
)

var errDriverVersion = errors.New("this version of modernc.org/sqlite is not supported")

// Inherit gives a driver the functions, collations and connection hooks that the program has
// registered globally. Its own names win.
func Inherit(own *sqlite.Driver) error {
	connector, err := sqlite.NewConnector("")
	if err != nil {
		return err
	}
	for _, name := range []string{"udfs", "collations", "connectionHooks"} {
		from, to := unexported(connector.Driver(), name), unexported(own, name)
		switch from.Kind() {
		case reflect.Slice:
			to.Set(reflect.AppendSlice(to, from))
		case reflect.Map:
			if to.IsNil() {
				to.Set(reflect.MakeMap(to.Type()))
			}
			for k, v := range from.Seq2() {
				if !to.MapIndex(k).IsValid() {
					to.SetMapIndex(k, v)
				}
			}
		default:
			return errDriverVersion
		}
	}
	return nil
}

// unexported reaches a field of a driver, which has no way to list what it holds.
func unexported(driver any, name string) reflect.Value {
	field := reflect.ValueOf(driver).Elem().FieldByName(name)
	if !field.IsValid() {
		return field
	}
	return reflect.NewAt(field.Type(), field.Addr().UnsafePointer()).Elem()
}
