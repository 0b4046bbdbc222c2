package testkit

import (
	"fmt"
	"slices"
)

// This file has the spellings that the planner rewrites, and that chance alone would seldom come to.

// pinned returns a condition on a column that a join or a subquery is linked by.
func (g *generator) pinned(s scope) string {
	linked := slices.DeleteFunc(slices.Clone(s.own), func(c column) bool { return !slices.Contains(g.linked, c.sql) })
	if len(linked) == 0 {
		linked = s.own
	}
	x := pick(g, linked).sql
	switch g.IntN(8) {
	case 0:
		return x + " IS NULL"
	case 1:
		return x + g.inequality() + g.given(s)
	case 2:
		return x + " IN (" + g.given(s) + ", " + g.given(s) + ")"
	}
	return x + g.maybe(12, g.collate()) + g.of(" = ", " = ", " IS ") + g.given(s)
}

// roundabout returns a condition that has a simpler spelling.
func (g *generator) roundabout(s scope) string {
	a, b := g.column(s).sql, g.column(s).sql
	switch g.IntN(5) {
	case 0:
		return fmt.Sprintf("(%s = %s AND %s OR %s AND %s = %s)", a, b, g.condition(s), g.condition(s), b, a)
	case 1:
		arm := func() string { return a + g.comparison() + g.given(s) + " AND " + b + g.comparison() + g.given(s) }
		return "(" + arm() + " OR " + arm() + ")"
	case 2:
		return "NOT (" + g.condition(s) + g.of(" AND ", " OR ") + g.condition(s) + ")"
	case 3:
		rows := some(g, 2, 3, func() string { return "(" + g.retyped(g.param(g.value)) + ", " + g.retyped(g.param(g.value)) + ")" })
		return "(" + a + ", " + b + ") IN (" + commas(rows) + ")"
	}
	test := fmt.Sprintf(g.of("(%s)", "CASE WHEN %s THEN 1 ELSE 0 END", "CASE WHEN %s THEN 0 ELSE 1 END", "iif(%s, 1, NULL)"), g.condition(s))
	return test + g.of(" = 1", " = 0", " <> 0", " <> 1", " IS TRUE", " IS NOT TRUE", " IS FALSE")
}

// existence returns a condition that asks whether a subquery finds a row, or nearly that.
func (g *generator) existence(s scope) string {
	f := g.from(s.nested())
	x := pick(g, f.own)
	switch n := g.IntN(4); {
	case n == 0:
		return "(SELECT count(" + g.of("*", x.sql, "DISTINCT "+x.sql) + ")" + f.String() + ")" + g.comparison() + g.of("0", "0", "1")
	case n == 1 || !x.exact:
		return "(SELECT 1" + f.String() + g.of("", " LIMIT 1", " LIMIT 1 OFFSET 1") + ")" + g.of("", " IS NULL", " IS NOT NULL")
	case n == 2:
		f.groups = []string{x.sql}
	}
	return g.column(s).sql + g.maybe(2, " NOT") + " IN (SELECT " + g.maybe(2, "DISTINCT ") + x.sql + f.String() + ")"
}

// deduplicated returns each row of a join's first table once, if that has a key.
func (g *generator) deduplicated(s scope, width int) relation {
	f := g.from(s)
	outputs := some(g, width, width, func() column { return g.column(f.scope) })
	if f.sole == nil {
		return relation{sql: selectList(outputs) + f.String(), columns: outputs}
	}
	outputs = append(slices.Clone(f.sole.columns), folded(g.term(scope{own: f.sole.columns})))
	extra := folded(g.column(f.scope))
	inner := relation{columns: outputs}
	if g.oneIn(3) {
		inner.columns = append(outputs, extra)
	}
	if g.oneIn(2) {
		inner.sql = "SELECT DISTINCT" + selectList(inner.columns)[len("SELECT"):] + f.String()
	} else {
		f.groups = slices.Concat(f.sole.identity, mapped(inner.columns[len(outputs):], sqlOf))
		inner.sql = selectList(inner.columns) + f.String()
	}
	rows := g.alias(parenthesised(inner))
	outputs = some(g, width, width, func() column { return pick(g, rows.columns) })
	return relation{sql: selectList(outputs) + " FROM " + rows.sql, columns: outputs}
}
