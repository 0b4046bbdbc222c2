package scan

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
)

// field is an exported field of a struct, or of a struct embedded in it.
type field struct {
	name     string
	db, json string // the names in its tags
	typ      reflect.Type
	index    []int
	folded   string // its name as fold gives it
}

// in returns the field of a struct, allocating the embedded structs on the way.
func (f *field) in(v reflect.Value) reflect.Value {
	for _, i := range f.index {
		if v.Kind() == reflect.Pointer {
			v = allocate(v)
		}
		v = v.Field(i)
	}
	return v
}

type fields struct {
	of   reflect.Type
	list []*field
}

var fieldLists cache[reflect.Type, fields]

func fieldsOf(t reflect.Type) fields {
	if found, ok := fieldLists.get(t); ok {
		return found
	}
	return fieldLists.add(t, fields{t, appendFields(nil, t, nil, nil)})
}

func appendFields(list []*field, t reflect.Type, index []int, outer []reflect.Type) []*field {
	if slices.Contains(outer, t) {
		return list
	}
	for i := range t.NumField() {
		sf := t.Field(i)
		f := &field{sf.Name, tagName(sf, "db"), tagName(sf, "json"), sf.Type, append(slices.Clip(index), i), fold(sf.Name)}
		if f.json == "-" { // hidden from JSON, not from the database
			f.json = ""
		}
		inner, isPointer := sf.Type, sf.Type.Kind() == reflect.Pointer
		if isPointer {
			inner = inner.Elem()
		}
		switch {
		case f.db == "-":
		case sf.Anonymous && inner.Kind() == reflect.Struct && f.db == "" && f.json == "" && !isLeaf(inner):
			if sf.IsExported() || !isPointer { // reflection cannot allocate an unexported one
				list = appendFields(list, inner, f.index, append(outer, t))
			}
		case sf.IsExported():
			list = append(list, f)
		}
	}
	return list
}

func tagName(f reflect.StructField, tag string) string {
	name, _, _ := strings.Cut(f.Tag.Get(tag), ",")
	return name
}

func fold(name string) string { return strings.ToLower(strings.ReplaceAll(name, "_", "")) }

// find returns the field that matches a name best. Of equal matches, the least deeply embedded wins.
func (fs fields) find(name string) (*field, error) {
	var best, tied *field
	bestRank, folded := 0, fold(name)
	for _, f := range fs.list {
		rank := f.rank(name, folded)
		switch {
		case rank == 0 || rank < bestRank:
		case rank > bestRank || len(f.index) < len(best.index):
			best, tied, bestRank = f, nil, rank
		case len(f.index) == len(best.index):
			tied = f
		}
	}
	switch {
	case best == nil:
		return nil, fmt.Errorf("%w in %v", ErrUnmatchedColumn, fs.of)
	case tied != nil:
		return nil, fs.ambiguous(best, tied)
	}
	return best, nil
}

// rank says how well f matches a name, 0 being not at all.
func (f *field) rank(name, folded string) int {
	switch {
	case name == "":
		return 0
	case f.db == name:
		return 5
	case strings.EqualFold(f.db, name):
		return 4
	case f.json == name:
		return 3
	case strings.EqualFold(f.json, name):
		return 2
	case f.folded == folded:
		return 1
	}
	return 0
}

func (fs fields) ambiguous(a, b *field) error {
	return fmt.Errorf("%w: %v has both %s and %s", ErrAmbiguous, fs.of, fs.selector(a), fs.selector(b))
}

// selector returns a field's name after those of the structs that it is embedded in.
func (fs fields) selector(f *field) string {
	names := make([]string, len(f.index))
	for i := range names {
		names[i] = fs.of.FieldByIndex(f.index[:i+1]).Name
	}
	return strings.Join(names, ".")
}
