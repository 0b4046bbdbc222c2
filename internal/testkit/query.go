package testkit

import (
	"fmt"
	"slices"
	"strings"

	"github.com/freshet-db/freshet/internal/value"
)

// relation is a SELECT, whose columns are named c0, c1 and so on, or an item of a FROM clause.
type relation struct {
	sql      string
	columns  []column
	identity []string // of an item: order terms that tell its rows apart
	ordered  bool
	size     int // of a view: what it takes of a query's budget
}

const wholeBudget = 30_000

// nestedColumn names the only columns that hold nested results.
const nestedColumn = "nested"

// statement returns a whole query. Only one that nothing else reads may have nested results.
func (g *generator) statement(outermost bool) relation {
	g.common, g.linked, g.budget = nil, nil, wholeBudget
	s := scope{depth: pick(g, []int{0, 1, 1, 1, 2, 2, 3})}
	var with []string
	for g.oneIn(10) {
		q, name := g.query(scope{depth: 1}, 2), g.name("w")
		with = append(with, name+" AS "+g.of("", "", "MATERIALIZED ", "NOT MATERIALIZED ")+"("+q.sql+")")
		q.sql, q.size = name, 8
		g.common = append(g.common, q)
	}
	var q relation
	if outermost && !g.blobs && g.oneIn(6) {
		f := g.from(s)
		f.depth = max(f.depth, 2)
		outputs := selectList([]column{g.column(f.scope)}) + ", " + g.passedOn(g.nestedResult(f.scope)) + " AS " + nestedColumn
		order := g.order(&f, f.own)
		q = relation{sql: outputs + f.String() + order + g.maybe(2, g.limit()), ordered: true}
	} else {
		q = g.query(s, 1+g.IntN(3))
	}
	q.sql = strings.TrimSpace(clause("WITH ", with, ", ") + " " + q.sql)
	return q
}

func selectList(outputs []column) string {
	list := make([]string, len(outputs))
	for i, c := range outputs {
		list[i] = fmt.Sprintf("%s AS c%d", c.sql, i)
	}
	return "SELECT " + commas(list)
}

func (g *generator) query(s scope, width int) relation {
	switch n := g.IntN(12); {
	case n > 6 && g.windows:
		return g.windowed(s, width)
	case n == 0 && g.budget > 64:
		return g.compound(s, width)
	case n == 1:
		q := g.core(s, width, false)
		q.sql = "SELECT DISTINCT" + strings.TrimPrefix(q.sql, "SELECT")
		return g.fold(s, q)
	case n == 2:
		return g.deduplicated(s, width)
	}
	return g.core(s, width, true)
}

// core returns one SELECT, with an ORDER BY and a LIMIT if it may have them.
func (g *generator) core(s scope, width int, whole bool) relation {
	f := g.from(s)
	if g.oneIn(4) {
		g.group(&f)
	}
	outputs := some(g, width, width, func() column { return g.term(f.scope) })
	if f.aggregates != nil && f.groups == nil { // without an aggregate in its select list, it would not be one
		outputs[0] = f.aggregates[0]
	}
	if whole && f.aggregates == nil && g.oneIn(16) { // which rows such a LIMIT keeps is open, but not how many
		outputs = some(g, width, width, func() column { return column{sql: "coalesce(" + g.given(s) + ", NULL)"} })
		return relation{sql: selectList(outputs) + f.String() + g.maybe(2, " ORDER BY "+g.term(f.scope).sql+g.direction()) + g.limit(), columns: outputs}
	}
	if !whole || g.oneIn(2) {
		return relation{sql: selectList(outputs) + f.String(), columns: outputs}
	}
	order := g.order(&f, outputs)
	if !g.oneIn(4) {
		order += g.limit()
	}
	return relation{sql: selectList(outputs) + f.String() + order, columns: outputs, ordered: true}
}

func (g *generator) group(f *from) {
	rows := f.scope
	f.aggregates, f.own, f.identity = some(g, 1, 3, func() column { return g.aggregate(rows) }), nil, nil
	rows.outer = nil
	for range g.IntN(3) {
		key := g.term(rows)
		f.groups, f.own, f.identity = append(f.groups, key.sql), append(f.own, folded(key)), append(f.identity, key.sql)
	}
	if f.groups != nil && f.sole != nil && g.oneIn(4) { // all columns of a table follow from its key
		f.groups, f.identity = append(f.groups, f.sole.identity...), append(f.identity, f.sole.identity...)
		f.own = append(f.own, f.sole.columns...)
	}
	if f.sole != nil && len(f.sole.identity) == 1 && len(rows.own) == len(f.sole.columns) && g.oneIn(6) {
		// Beside a sole min or max, other columns come from the row that has it.
		extreme := g.of("min(", "max(") + f.sole.identity[0] + ")"
		f.aggregates, f.own = []column{{sql: extreme}, {sql: "count(*)", exact: true}}, append(f.own, rows.own...)
		f.having = []string{extreme + " IS NOT 1"}
		return
	}
	if g.oneIn(8) { // an aggregate of this query, though it stands in a subquery
		x := g.column(rows).sql
		f.aggregates = append(f.aggregates, column{sql: "(SELECT count(*) + count(" + x + ") FROM r)"})
	}
	f.having = some(g, 0, g.IntN(2), func() string { return g.condition(f.scope) })
}

func (g *generator) direction() string {
	return g.of("", "", " DESC") + g.maybe(8, g.of(" NULLS FIRST", " NULLS LAST"))
}

// order returns an ORDER BY under which rows that tie have the same outputs. It may add a keyset condition.
func (g *generator) order(f *from, outputs []column) string {
	terms := some(g, 0, 2, func() string { return g.term(f.scope).sql + g.maybe(12, g.collate()) })
	if len(f.identity) > 0 && !g.oneIn(4) {
		terms = append(terms, f.identity...)
	} else {
		terms = append(terms, settling(outputs)...)
	}
	if f.aggregates == nil && g.oneIn(4) {
		f.where = append(f.where, g.keyset(f.scope, terms[0], terms[min(1, len(terms)-1)]))
	}
	all := g.of("", " DESC", "mixed")
	return " ORDER BY " + commas(mapped(terms, func(term string) string {
		if all == "mixed" {
			return term + g.direction()
		}
		return term + all
	}))
}

func (g *generator) limit() string {
	count := func() value.Value { return value.Int(pick(g, []int64{0, 1, 1, 2, 2, 3, 3, 5, 70, -1})) }
	if g.oneIn(30) {
		return " LIMIT (SELECT count(*) % 4 FROM r)" + g.maybe(3, " OFFSET (SELECT count(a) % 3 FROM r)")
	}
	if g.oneIn(3) {
		return " LIMIT " + g.param(count) + " OFFSET " + g.param(count)
	}
	return " LIMIT " + g.param(count)
}

func (g *generator) compound(s scope, width int) relation {
	arms := some(g, 2, 3, func() relation {
		// An arm is wrapped, so that its columns can be given one affinity and collation afterwards.
		return g.alias(parenthesised(g.core(s, width, g.oneIn(4))))
	})
	if g.oneIn(3) {
		return g.mixedUnion(arms)
	}
	q := relation{columns: slices.Clone(arms[0].columns)}
	for i, first := range q.columns {
		// Where the arms' affinities differ, it would show which of two equal values was kept.
		if first.kind == "" || slices.ContainsFunc(arms, func(arm relation) bool { return arm.columns[i].kind != first.kind }) {
			q.columns[i] = column{}
			for _, arm := range arms {
				arm.columns[i].sql = "(+" + arm.columns[i].sql + ") COLLATE BINARY"
			}
		}
	}
	for i, arm := range arms {
		if i > 0 {
			q.sql += g.of(" UNION ALL ", " UNION ALL ", " UNION ", " INTERSECT ", " EXCEPT ")
		}
		q.sql += selectList(arm.columns) + " FROM " + arm.sql
	}
	return g.fold(s, q)
}

// mixedUnion returns a UNION ALL whose arms need not agree on affinities and collations. Its LIMIT
// keeps SQLite from testing an outer condition within an arm, under the arm's own affinity.
func (g *generator) mixedUnion(arms []relation) relation {
	selects := mapped(arms, func(arm relation) string {
		return selectList(mapped(arm.columns, func(c column) column { return column{sql: g.retyped(c.sql)} })) + " FROM " + arm.sql
	})
	return relation{sql: strings.Join(selects, " UNION ALL ") + " LIMIT -1", columns: make([]column, len(arms[0].columns))}
}

// fold finishes a query that keeps any one of equal rows.
func (g *generator) fold(s scope, q relation) relation {
	if g.oneIn(2) && !slices.ContainsFunc(q.columns, func(c column) bool { return !c.exact }) {
		terms := mapped(g.Perm(len(q.columns)), func(at int) string { return fmt.Sprint(at+1, g.direction()) })
		q.sql, q.ordered = q.sql+" ORDER BY "+commas(terms)+g.maybe(2, g.limit()), true
		return q
	}
	rows := g.alias(parenthesised(q))
	outputs := mapped(rows.columns, folded)
	s.outer = nil // an outer column's affinity could tell equal values apart
	sql := selectList(outputs) + " FROM " + rows.sql + g.maybe(2, " WHERE "+pick(g, rows.columns).sql+g.comparison()+g.given(s))
	if g.oneIn(2) {
		return relation{sql: sql, columns: outputs}
	}
	terms := mapped(slices.Concat(rows.columns, outputs), func(c column) string { return c.sql + g.direction() })
	return relation{sql: sql + " ORDER BY " + commas(terms) + g.limit(), columns: outputs, ordered: true}
}

func parenthesised(q relation) relation {
	q.sql = "(" + q.sql + ")"
	return q
}

// alias makes an item of a query, a view or a common table.
func (g *generator) alias(q relation) relation {
	name := g.name("t")
	item := relation{sql: q.sql + " AS " + name}
	for i, c := range q.columns {
		c.sql = fmt.Sprintf("%s.c%d", name, i)
		item.columns = append(item.columns, c)
	}
	item.identity = settling(item.columns)
	return item
}
