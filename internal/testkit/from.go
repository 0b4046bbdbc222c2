package testkit

import (
	"slices"
	"strings"
)

// from is the clauses of a SELECT between its select list and its ORDER BY.
type from struct {
	scope
	items                 string
	where, groups, having []string
	identity              []string  // order terms that tell its rows apart
	sole                  *relation // its first item, if that is a table with a key
}

func (f from) String() string {
	return " FROM " + f.items + clause(" WHERE ", f.where, " AND ") + clause(" GROUP BY ", f.groups, ", ") + clause(" HAVING ", f.having, " AND ")
}

func (g *generator) from(s scope) from {
	f := g.join(s)
	if len(s.outer) > 0 && !g.oneIn(4) {
		f.where = append(f.where, g.link(f.own, s.outer))
	}
	for range pick(g, []int{0, 0, 1, 1, 1, 2}) {
		f.where = append(f.where, g.condition(f.scope))
	}
	if len(g.linked) > 0 && g.oneIn(4) {
		f.where = append(f.where, g.pinned(f.scope))
	}
	return f
}

// link returns a condition that ties two sets of columns, most often a key and a column that refers to it.
func (g *generator) link(a, b []column) string {
	x, y := pick(g, a).sql, pick(g, b).sql
	if g.oneIn(3) {
		x = a[0].sql
	} else if g.oneIn(2) {
		y = b[0].sql
	}
	g.linked = append(g.linked, x, y)
	if g.oneIn(2) {
		x, y = y, x
	}
	if g.oneIn(6) {
		return x + g.comparison() + y
	}
	return x + " = " + y
}

func (g *generator) join(s scope) from {
	first, stored := g.item(s)
	f := from{scope: s, items: first.sql, identity: first.identity}
	f.own = first.columns
	if stored != nil && stored.unique {
		f.sole = &first
	}
	for g.budget > 8 && g.oneIn(3) {
		next, alsoStored := g.item(s)
		lateral := g.lists && g.oneIn(2)
		if lateral {
			next, alsoStored = g.each(g.document(f.scope)), nil
		} else if g.budget > 8 && g.oneIn(8) {
			nested := g.join(scope{})
			next, alsoStored = relation{sql: "(" + nested.items + ")" + g.maybe(2, " AS "+g.name("j")), columns: nested.own, identity: nested.identity}, nil
			if !strings.Contains(nested.items, " JOIN ") {
				next.sql = nested.items
			}
		}
		left, kind := f.own, g.of(" ", " ", " ", " CROSS ", " LEFT ", " LEFT ", " LEFT ", " RIGHT ", " FULL ")
		if lateral || strings.HasPrefix(next.sql, "json_") {
			kind = g.of(" ", " LEFT ")
		}
		f.own, f.identity = slices.Concat(left, next.columns), slices.Concat(f.identity, next.identity)
		if strings.ContainsAny(kind, "FH") { // a row of NULLs must not tie with a row that is missing
			f.identity = append(f.identity, settling(f.own)...)
		}
		switch n := g.IntN(12); {
		case n == 0 && stored != nil && alsoStored != nil:
			f.items += " NATURAL" + kind + "JOIN " + next.sql
		case n == 1 && stored != nil && alsoStored != nil:
			f.items += kind + "JOIN " + next.sql + " USING (" + g.of("a", "b", "a, c") + ")"
		case lateral && n < 8:
			f.items += kind + "JOIN " + next.sql
		case lateral:
			f.items += kind + "JOIN " + next.sql + " ON " + g.column(scope{own: next.columns}).sql + g.comparison() + g.column(f.scope).sql
		case n == 2:
			f.items += kind + "JOIN " + next.sql + " ON " + g.condition(f.scope)
		case n < 6:
			f.items += kind + "JOIN " + next.sql + " ON " + g.link(next.columns, left) + " AND " + g.condition(f.scope)
		default:
			f.items += kind + "JOIN " + next.sql + " ON " + g.link(next.columns, left)
		}
		stored = nil
	}
	return f
}

// item returns an item of a FROM clause, and the table if it is one.
func (g *generator) item(s scope) (relation, *table) {
	switch n, named := g.IntN(24), slices.Concat(g.views, g.common, g.common); {
	case n < 4 && g.mayNest(s):
		return g.alias(parenthesised(g.query(scope{outer: s.outer, depth: s.depth - 1}, 2+g.IntN(2)))), nil
	case n == 5 && g.lists:
		return g.each(g.array()), nil
	case n > 5 && n < 12 && g.recurs && g.budget > 1000:
		budget := g.budget / 200
		item := g.alias(parenthesised(g.recursive(s)))
		g.budget = budget
		return item, nil
	case n > 11 && n < 20 && g.searches:
		return g.alias(parenthesised(g.search())), nil
	case n == 4:
		rows := some(g, 1, 3, func() string { return "(" + g.param(g.value) + ", " + g.param(g.value) + ")" })
		return g.alias(relation{sql: "(SELECT column1 AS c0, column2 AS c1 FROM (VALUES " + commas(rows) + "))", columns: make([]column, 2)}), nil
	case n > 19 && len(named) > 0:
		if q := pick(g, named); q.size <= g.budget {
			g.budget /= max(q.size, 1)
			return g.alias(q), nil
		}
	}
	t, name := pick(g, g.tables), g.name("t")
	if t.size > g.budget {
		t = g.tables[len(g.tables)-1]
	}
	g.budget /= t.size
	if t.keyed == 0 {
		g.budget /= 8 // it only ever grows
	}
	item := relation{sql: t.name + " AS " + name, columns: mapped(t.columns, func(c column) column {
		c.sql = name + "." + c.sql
		return c
	})}
	item.identity = settling(item.columns)
	if t.unique {
		item.identity = mapped(item.columns[:t.keyed], sqlOf)
	}
	return item, t
}
