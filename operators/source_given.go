package operators

import (
	"cmp"
	"slices"
	"strings"

	"github.com/freshet-db/freshet/internal/key"
	"github.com/freshet-db/freshet/internal/value"
)

// given is the locator of each row that a partition has given, by the row's key. A join opens a partition for
// each of its keys, and most of those give a few rows, which are not worth a list.
type given struct {
	few  []byte // a key and a locator after another, in no order, each after its length; a locator that equals its key is empty
	many *list  // once it is set, few is empty
}

const fewBytes = 192

// at returns the entry that starts at an offset of few, and the offset of the next. Its strings are borrowed.
func (g *given) at(start int) (k, locator string, next int) {
	middle := start + 1 + int(g.few[start])
	next = middle + 1 + int(g.few[middle])
	return key.Borrow(g.few[start+1 : middle]), key.Borrow(g.few[middle+1 : next]), next
}

// find returns where a key's entry lies in few. The two are equal if it has none.
func (g *given) find(key string) (start, end int) {
	for ; start < len(g.few); start = end {
		var k string
		if k, _, end = g.at(start); k == key {
			return start, end
		}
	}
	return start, start
}

func (g *given) has(s *stateful, key string) bool {
	if g.many != nil {
		return g.many.get(s, key) != nil
	}
	start, end := g.find(key)
	return start < end
}

// add notes a key that it does not have. The locator may be borrowed.
func (g *given) add(s *stateful, key, locator string) {
	if locator == key {
		locator = ""
	}
	size := 2 + len(key) + len(locator)
	if g.many == nil && len(g.few)+size <= fewBytes {
		g.few = append(append(slices.Grow(g.few, size), byte(len(key))), key...)
		g.few = append(append(g.few, byte(len(locator))), locator...)
		s.node.Held++
		return
	}
	if g.many == nil {
		many := &list{}
		g.cut(s, "", func(key, locator string) { many.set(s, strings.Clone(key), locatorRow(key, locator)) })
		g.few, g.many = nil, many
	}
	g.many.set(s, key, locatorRow(key, locator))
}

func locatorRow(key, locator string) value.Row {
	if locator == "" || locator == key {
		return value.Row{}
	}
	return value.Row{value.Blob(strings.Clone(locator))}
}

func (g *given) remove(s *stateful, key string) {
	if g.many != nil {
		g.many.remove(s, key)
	} else if start, end := g.find(key); start < end {
		g.few = slices.Delete(g.few, start, end)
		s.node.Held--
	}
}

// cut removes the entries past a key, and tells each to dropped, which must not keep its strings.
func (g *given) cut(s *stateful, past string, dropped func(key, locator string)) {
	if g.many != nil {
		g.many.cut(s, past, func(key string, row value.Row) {
			if len(row) == 0 {
				dropped(key, key)
			} else {
				dropped(key, row[0].Text())
			}
		})
		return
	}
	kept := 0
	for start := 0; start < len(g.few); {
		key, locator, next := g.at(start)
		if key > past {
			dropped(key, cmp.Or(locator, key))
			s.node.Held--
		} else {
			kept += copy(g.few[kept:], g.few[start:next])
		}
		start = next
	}
	g.few = g.few[:kept]
}
