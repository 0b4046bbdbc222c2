package testkit

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/freshet-db/freshet/internal/value"
)

// column is an expression, and what is known of its values.
type column struct {
	sql   string
	kind  string // the same for columns of one affinity and collation; "" if those are not known
	exact bool   // values that compare equal are the same value
}

func sqlOf(c column) string { return c.sql }

// folded returns a value that is the same for all values of c that compare equal.
func folded(c column) column {
	if c.exact {
		return c
	}
	return column{sql: "rtrim(lower(" + c.sql + "), '-.0 ')", exact: true}
}

// settling returns order terms under which only identical values of the columns tie.
func settling(columns []column) (terms []string) {
	for _, c := range columns {
		if c.exact && c.kind != "" {
			terms = append(terms, c.sql)
		} else {
			terms = append(terms, "coalesce("+c.sql+", NULL) COLLATE BINARY", "typeof("+c.sql+")")
		}
	}
	return terms
}

// scope is what an expression may use.
type scope struct {
	own, outer []column
	aggregates []column // of the groups that own are the keys of
	depth      int      // how many more levels of subqueries there may be
}

// nested returns the scope of a subquery before its own FROM clause.
func (s scope) nested() scope { return scope{outer: slices.Concat(s.own, s.outer), depth: s.depth - 1} }

func (g *generator) column(s scope) column {
	switch {
	case len(s.aggregates) > 0 && (len(s.own) == 0 || g.oneIn(2)):
		return pick(g, s.aggregates)
	case len(s.own) == 0:
		return column{sql: "coalesce(" + g.given(s) + ", NULL)"}
	}
	return pick(g, s.own)
}

func (g *generator) collate() string {
	if g.custom && g.oneIn(2) {
		return " COLLATE " + mirror.Name
	}
	return " COLLATE " + g.of("NOCASE", "BINARY", "RTRIM")
}

func (g *generator) param(draw func() value.Value) string {
	if g.params == nil || g.oneIn(3) {
		return draw().String()
	}
	g.params = append(g.params, draw)
	return fmt.Sprintf("?%d ", len(g.params))
}

// given returns a value that is the same for all rows of the scope.
func (g *generator) given(s scope) string {
	if len(s.outer) > 0 && g.oneIn(2) {
		return pick(g, s.outer).sql
	}
	return g.param(g.value)
}

// term returns a column, or at times something computed from one.
func (g *generator) term(s scope) column {
	c := g.column(s)
	switch n := g.IntN(40); {
	case n < 4 && g.custom:
		return column{sql: "twist(" + c.sql + ")"}
	case n == 28 && g.mayNest(s):
		return column{sql: "CASE WHEN " + g.condition(s) + " THEN " + g.scalar(s).sql + " ELSE coalesce(" + c.sql + ", " + g.scalar(s).sql + ") END"}
	case n == 27 && g.oneIn(3): // only atan2 tells the two zeros apart, and its result is rounded to keep sums exact
		return column{sql: "round(atan2(" + g.of("-0.0", "-(+0.0)", "abs(-0.0)", "CAST('-0' AS REAL)", "0 - 0.0") + ", -1))"}
	case n == 26 && g.timed:
		return column{sql: g.of(g.seconds(), "("+g.seconds()+" - "+c.sql+")", "strftime('x%d', 'now', "+g.modifier()+")")}
	case n < 29:
		return c
	case n < 31:
		return column{sql: fmt.Sprintf(pick(g, indexedExpressions), c.sql)}
	case n < 33:
		return column{sql: "(" + c.sql + g.of(" + ", " - ", " * ", " % ", " || ") + g.operand(s) + ")"}
	case n < 34:
		return column{sql: g.of("coalesce(", "nullif(", "min(", "max(") + c.sql + ", " + g.operand(s) + ")"}
	case n < 35:
		return column{sql: "CAST(" + c.sql + " AS " + g.of("TEXT", "INTEGER", "REAL", "NUMERIC") + ")"}
	case n < 36:
		return column{sql: fmt.Sprintf(g.of("(+%s)", "(- %s)", "length(%s)", "upper(%s)", "substr(%s, 1, 1)", "typeof(%s)"), c.sql)}
	case n < 37:
		return column{sql: "CASE WHEN " + g.condition(s) + " THEN " + c.sql + g.maybe(2, " ELSE "+g.operand(s)) + " END"}
	case n < 38 || !g.mayNest(s):
		return column{sql: "(" + g.condition(s) + ")"}
	}
	return g.scalar(s)
}

func (g *generator) operand(s scope) string {
	if g.oneIn(2) {
		return g.given(s)
	}
	return g.term(s).sql
}

func (g *generator) comparison() string {
	return g.of(" = ", " = ", " = ", " < ", " <= ", " > ", " >= ", " <> ", " IS ", " IS NOT ")
}

func (g *generator) inequality() string { return g.of(" < ", " <= ", " > ", " >= ") }

func (g *generator) condition(s scope) string {
	if g.mayNest(s) && g.oneIn(3) {
		return g.nestedCondition(s)
	}
	if g.lists && g.oneIn(4) {
		return g.listCondition(s)
	}
	if g.timed && g.oneIn(3) {
		return g.timeCondition(s)
	}
	a, b, not := g.column(s).sql, g.column(s).sql, g.maybe(4, " NOT")
	switch n := g.IntN(29); {
	case n > 25:
		return g.roundabout(s)
	case n == 24:
		row := func() string {
			text := "(" + g.retyped(g.operand(s)) + ", " + g.retyped(g.operand(s)) + ")"
			if aggregateCall.MatchString(text) { // one of no column would be rerun
				return "(1, 0)"
			}
			return text
		}
		return "(" + g.retyped(a) + ", " + g.retyped(b) + ")" + not + " IN (" + commas(some(g, 1, 3, row)) + ")"
	case n == 25:
		return g.discarded(a, b)
	case n < 3:
		return a + " = " + g.given(s)
	case n < 5:
		return a + " = " + g.name(hole)
	case n < 9:
		return g.term(s).sql + g.maybe(10, g.collate()) + g.comparison() + g.given(s)
	case n < 10:
		return g.given(s) + g.comparison() + g.term(s).sql
	case n < 12:
		return a + g.comparison() + g.term(s).sql
	case n < 13:
		return fmt.Sprintf(pick(g, indexedConditions), a)
	case n < 14:
		return a + g.of(" IS NULL", " NOT NULL", " IS TRUE", " IS NOT FALSE", " LIKE 'a%'")
	case n < 15:
		return a + not + " BETWEEN " + g.given(s) + " AND " + g.operand(s)
	case n < 17:
		return a + not + " IN (" + commas(some(g, 1, 3, func() string { return g.retyped(g.given(s)) })) + ")"
	case n < 19:
		return "(" + a + ", " + b + ")" + g.comparison() + "(" + g.given(s) + ", " + g.given(s) + ")"
	case n < 20:
		return "NOT (" + g.condition(s) + ")"
	case n < 21:
		return "(" + g.condition(s) + " AND " + g.condition(s) + ")"
	}
	return "(" + g.condition(s) + " OR " + g.condition(s) + ")"
}

// retyped at times gives an expression another affinity or collation.
func (g *generator) retyped(sql string) string {
	switch g.IntN(8) {
	case 0:
		return "CAST(" + sql + " AS " + g.of("TEXT", "INTEGER", "REAL") + ")"
	case 1:
		return fmt.Sprintf(g.of("(+%s)", "(%s + 0)", "(%s || '')", "CASE WHEN 1 THEN %s END"), sql)
	case 2:
		return sql + g.collate()
	}
	return sql
}

// discarded returns a condition with a branch that is wrong, and that SQLite drops before it checks it.
func (g *generator) discarded(a, b string) string {
	if g.oneIn(4) {
		return "(1 OR (" + a + ", " + b + ") IN (SELECT 1))"
	}
	wrong := g.of("nowhere", "(1, 2) = (1, 2, 3)", "(1, 2) IN (SELECT 1)", "EXISTS (SELECT 1 FROM nowhere)",
		"(SELECT 1 UNION SELECT 1, 2)", "(SELECT coalesce())", "(SELECT count("+a+"))", "(SELECT random())")
	return fmt.Sprintf(g.of("(0 AND %s)", "(%s AND 0)", "((%s) IN ())", "((%s) NOT IN ())"), wrong)
}

// keyset returns the condition for the page after a row, in an order that starts with these terms.
func (g *generator) keyset(s scope, a, b string) string {
	x, y, op := g.given(s), g.given(s), g.of(" < ", " > ")
	switch g.IntN(4) {
	case 0:
		return a + g.inequality() + x
	case 1:
		return "(" + a + op + x + " OR " + a + " = " + x + " AND " + b + g.inequality() + y + ")"
	case 2:
		return a + strings.TrimRight(op, " ") + "= " + x + " AND (" + a + op + x + " OR " + b + op + y + ")"
	}
	return "(" + a + ", " + b + ")" + g.inequality() + "(" + x + ", " + y + ")"
}

func (g *generator) mayNest(s scope) bool { return s.depth > 0 && g.budget > 8 }

func (g *generator) nestedCondition(s scope) string {
	switch not := g.maybe(3, " NOT"); g.IntN(11) {
	case 8, 9, 10:
		return g.existence(s)
	case 0, 1, 2:
		return not + " EXISTS (" + g.query(s.nested(), 1).sql + ")"
	case 3, 4:
		return g.term(s).sql + not + " IN (" + g.query(s.nested(), 1).sql + ")"
	case 5:
		return "(" + g.column(s).sql + ", " + g.column(s).sql + ")" + not + " IN (" + g.query(s.nested(), 2).sql + ")"
	}
	return g.term(s).sql + g.comparison() + g.scalar(s).sql
}

// scalar returns a subquery whose first row is fixed.
func (g *generator) scalar(s scope) column {
	f := g.from(s.nested())
	if g.oneIn(2) {
		return column{sql: "(SELECT " + g.aggregate(f.scope).sql + f.String() + ")"}
	}
	output := []column{g.term(f.scope)}
	order := g.order(&f, output)
	return column{sql: "(SELECT " + output[0].sql + f.String() + order + g.of("", " LIMIT 1", " LIMIT 1", " LIMIT 1 OFFSET 1") + ")"}
}

// aggregate returns a call over the rows of the scope.
func (g *generator) aggregate(s scope) column {
	s.outer = nil // an aggregate of outer columns alone would belong to the outer query
	x, filter := g.column(s), g.maybe(6, " FILTER (WHERE "+g.column(s).sql+g.comparison()+g.operand(s)+")")
	if g.oneIn(5) {
		x = column{sql: "coalesce(" + g.term(s).sql + ", " + x.sql + ")"}
	}
	order := " ORDER BY " + commas(slices.Concat(some(g, 0, 1, func() string { return g.column(s).sql + g.direction() }), settling([]column{x})))
	switch n := g.IntN(14); {
	case n < 3:
		return column{sql: "count(*)" + filter, exact: true}
	case n < 5:
		return column{sql: "count(" + g.maybe(2, "DISTINCT ") + x.sql + ")" + filter, exact: true}
	case n < 7:
		return column{sql: g.of("sum(", "total(") + x.sql + ")" + filter}
	case n < 8: // rounded, so that no later sum depends on its order
		return column{sql: "round(64 * avg(" + g.maybe(2, "DISTINCT ") + folded(x).sql + ")" + filter + ")"}
	case n < 11:
		return folded(column{sql: g.of("min(", "max(") + x.sql + ")" + filter, exact: x.exact})
	case n < 12:
		return column{sql: "group_concat(DISTINCT " + folded(x).sql + " ORDER BY " + folded(x).sql + g.direction() + ")" + filter}.asText()
	case n < 13 || g.blobs:
		return column{sql: "group_concat(" + x.sql + g.maybe(2, ", '|'") + order + ")" + filter}.asText()
	}
	return column{sql: "json_group_array(" + x.sql + order + ")" + filter}.asText()
}

// asText keeps a long run of digits from being read as a huge number.
func (c column) asText() column { return column{sql: "('x' || " + c.sql + ")"} }

// passedOn returns JSON as it is, or after something that leaves it JSON.
func (g *generator) passedOn(json string) string {
	return fmt.Sprintf(g.of("%s", "%s", "%s", "%s", "(%s -> '$')", "json_set(%s, '$.z', 1)", "json_extract(%s, '$')", "coalesce(%s, '[]')",
		"CASE WHEN 1 THEN %s ELSE 'none' END", "(SELECT j FROM (SELECT %s AS j UNION ALL SELECT NULL) ORDER BY j DESC)"), json)
}

// nestedResult returns a subquery that gives JSON.
func (g *generator) nestedResult(s scope) string {
	f := g.from(s.nested())
	object := func(s scope) string {
		members := "'x', " + g.column(s).sql + ", 'y', " + g.column(s).sql
		if g.mayNest(s) && g.oneIn(3) {
			members += ", 'z', json(" + g.nestedResult(s) + ")"
		}
		return "json_object(" + members + ")"
	}
	switch g.IntN(5) {
	case 0:
		element := object(f.scope)
		order := g.order(&f, f.own)
		return "(SELECT " + element + f.String() + order + " LIMIT 1)"
	case 1:
		order := g.order(&f, f.own)
		return "(SELECT json_group_array(" + object(f.scope) + order + ")" + f.String() + ")"
	case 2:
		order := g.order(&f, f.own)
		return "(SELECT json_group_object('k' || quote(" + g.column(f.scope).sql + "), " + g.column(f.scope).sql + order + ")" + f.String() + ")"
	}
	outputs := some(g, 2, 2, func() column { return g.column(f.scope) })
	order := g.order(&f, outputs)
	rows := g.alias(relation{sql: "(" + selectList(outputs) + f.String() + order + g.limit() + ")", columns: outputs})
	return "(SELECT json_group_array(" + object(scope{own: rows.columns, depth: s.depth - 1}) + ") FROM " + rows.sql + ")"
}

var aggregateCall = regexp.MustCompile(`\b(count|sum|total|avg|min|max|group_concat|string_agg|json_group_\w+)\(`)
