package result

import (
	"bytes"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/freshet-db/freshet/internal/seq"
	"github.com/freshet-db/freshet/internal/value"
)

// equivalent reports whether a reader of their JSON gets the same from both values. It cannot tell a
// tree from its text, 1.5 from 1.50, one order of members from another, or two bytes that are not UTF-8.
func equivalent(a, b value.Value) bool {
	if a.Kind() != value.KindArray && a.Kind() != value.KindObject && value.Same(a, b) {
		return true
	}
	a, b = asRead(a), asRead(b)
	switch x, y := a.Kind(), b.Kind(); {
	case x == value.KindArray && y == value.KindArray:
		return seq.Equal(a.Elements(), b.Elements(), equivalent)
	case x == value.KindObject && y == value.KindObject:
		equal := true
		eachMember(a, b, func(_ string, x, y *value.Value) {
			equal = equal && x != nil && y != nil && equivalent(*x, *y)
		})
		return equal
	case x == value.KindText && y == value.KindText:
		return Readable(a.Text()) == Readable(b.Text())
	case x == value.KindJSON || y == value.KindJSON || min(x, y) == value.KindBlob && max(x, y) == value.KindObject:
		return bytes.Equal(AppendValue(nil, a), AppendValue(nil, b))
	}
	return value.Same(a, b)
}

func equivalentRows(a, b value.Row) bool {
	if len(a) != len(b) {
		return false
	}
	for i := range a {
		if !equivalent(a[i], b[i]) {
			return false
		}
	}
	return true
}

// asRead is Parsed, and also drops the spelling of a number, except for an integer beyond 64 bits.
func asRead(v value.Value) value.Value {
	if v.Kind() != value.KindJSON {
		return v
	}
	tree, err := ParseJSON(v.Text())
	if err != nil {
		return v
	}
	if tree.Kind() == value.KindJSON {
		number, ok := value.ParseNumber(tree.Text())
		if ok && (number.Kind() == value.KindInt || strings.ContainsAny(tree.Text(), ".eE")) {
			return number
		}
	}
	return tree
}

// eachMember visits each name of either object once, with nil on a side that lacks it.
// Of members with one name it takes the last, as readers of JSON do.
func eachMember(a, b value.Value, visit func(name string, x, y *value.Value)) {
	aNames, x := a.Members()
	bNames, y := b.Members()
	if plainAndEqual(aNames.List, bNames.List) {
		for i, name := range aNames.List {
			visit(name, &x[i], &y[i])
		}
		return
	}
	inA, inB := lastByName(aNames.List, x), lastByName(bNames.List, y)
	for i, name := range aNames.List {
		name = Readable(name)
		if inA[name] == &x[i] {
			visit(name, &x[i], inB[name])
		}
	}
	for i, name := range bNames.List {
		name = Readable(name)
		if inB[name] == &y[i] && inA[name] == nil {
			visit(name, nil, &y[i])
		}
	}
}

// plainAndEqual recognises, without allocating, the usual objects: the same few distinct names.
func plainAndEqual(a, b []string) bool {
	if len(a) > 32 || !slices.Equal(a, b) {
		return false
	}
	for i, name := range a {
		if !utf8.ValidString(name) || slices.Contains(a[:i], name) {
			return false
		}
	}
	return true
}

func lastByName(names []string, members value.Row) map[string]*value.Value {
	byName := make(map[string]*value.Value, len(names))
	for i, name := range names {
		byName[Readable(name)] = &members[i]
	}
	return byName
}
