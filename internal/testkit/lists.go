package testkit

import (
	"fmt"
	"slices"

	"github.com/freshet-db/freshet/internal/value"
)

// This file makes the SQL of lists and of JSON arrays.

// list returns a parameter that is a list, or in a view's definition some values.
func (g *generator) list() string {
	if g.params == nil {
		return commas(some(g, 1, 3, func() string { return g.value().String() }))
	}
	g.params = append(g.params, func() value.Value { return value.List(some(g, 0, 1+g.IntN(8), g.value)) })
	return fmt.Sprintf("?%d ", len(g.params))
}

// array returns a JSON array that is the same for all rows.
func (g *generator) array() string {
	return g.param(func() value.Value {
		items := slices.DeleteFunc(some(g, 0, 5, g.value), func(v value.Value) bool { return v.Kind() == value.KindBlob })
		return value.List(items).Plain()
	})
}

// document returns JSON that a row's values make, or NULL.
func (g *generator) document(s scope) string {
	member := func() string { return fmt.Sprintf("iif(typeof(%[1]s) = 'blob', 0, %[1]s)", g.column(s).sql) }
	array := "json_array(" + commas(some(g, 0, 3, member)) + ")"
	switch g.IntN(5) {
	case 0:
		return "json_object('k', " + member() + ", 'l', " + array + ")"
	case 1:
		return "iif(" + g.column(s).sql + ", " + array + ", " + g.of("NULL", "'[]'", "'7'") + ")"
	}
	return array
}

// each returns a call of a table-valued function as an item.
func (g *generator) each(json string) relation {
	g.budget /= 3
	name := g.name("t")
	item := relation{sql: g.of("json_each(", "json_each(", "json_tree(") + json + g.maybe(8, g.of(", '$'", ", '$.l'")) + ") AS " + name}
	// A container's value has a subtype, which SQLite keeps only in some plans.
	for _, c := range []string{g.of("atom", "atom", "key"), g.of("atom", "key", "type", "fullkey", "rowid")} {
		item.columns = append(item.columns, column{sql: name + "." + c})
	}
	item.identity = append(settling(item.columns), name+".fullkey")
	return item
}

func (g *generator) listCondition(s scope) string {
	x, not := g.retyped(g.column(s).sql), g.maybe(4, " NOT")
	switch g.IntN(7) {
	case 0:
		return x + not + " IN (" + g.maybe(2, g.param(g.value)+", ") + g.list() + ", " + g.list() + ")"
	case 1:
		return x + not + " IN (SELECT value FROM json_each(" + g.array() + "))"
	case 2:
		return g.operand(s) + not + " IN (SELECT atom FROM json_tree(" + g.document(s) + "))"
	case 3:
		item := g.each(g.document(s))
		return not + " EXISTS (SELECT 1 FROM " + item.sql + " WHERE " + g.condition(scope{own: item.columns, outer: s.own}) + ")"
	}
	return x + not + " IN (" + g.list() + ")"
}
