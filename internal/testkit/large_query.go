package testkit

import (
	"fmt"
	"slices"
	"strings"

	"github.com/freshet-db/freshet/internal/value"
)

// This file makes queries as applications write them: joins go along keys, and arguments are values that occur.

// use is a table under an alias.
type use struct {
	*entity
	alias string
}

func (u use) col(name string) string { return u.alias + "." + name }

func (u use) key() []string { return mapped(mapped(u.fields[:u.keyed], fieldName), u.col) }

// joined is a FROM clause with its WHERE.
type joined struct {
	from
	uses []use
}

func (f *largeFile) use(e *entity) use { return use{e, f.name(e.name)} }

// related returns a parent or a child of a table, and the condition that ties them.
func (f *largeFile) related(to use) (other use, on string) {
	for {
		child := pick(f.generator, f.entities)
		switch key := pick(f.generator, child.fields); {
		case key.parent == nil:
		case child == to.entity:
			other = f.use(key.parent)
			return other, other.col("id") + " = " + to.col(key.name)
		case key.parent == to.entity:
			other = f.use(child)
			return other, other.col(key.name) + " = " + to.col("id")
		}
	}
}

// along returns a table joined to at most so many others.
func (f *largeFile) along(first use, joins int) joined {
	j := joined{from{items: first.name + " " + first.alias, identity: first.key()}, []use{first}}
	for range f.IntN(joins + 1) {
		next, on := f.related(pick(f.generator, j.uses))
		j.items += f.of(" JOIN ", " JOIN ", " LEFT JOIN ") + next.name + " " + next.alias + " ON " + on
		if f.oneIn(6) {
			j.items += " AND " + f.filter(next)
		}
		j.uses, j.identity = append(j.uses, next), append(j.identity, next.key()...)
	}
	return j
}

// restricted is along under conditions, which have subqueries to some depth.
func (f *largeFile) restricted(first use, joins, depth int) joined {
	j := f.along(first, joins)
	j.where = some(f.generator, 0, 1+f.IntN(3), func() string { return f.restriction(j, depth) })
	return j
}

// anyUse favours the first table.
func (f *largeFile) anyUse(j joined) use {
	if f.oneIn(2) {
		return j.uses[0]
	}
	return pick(f.generator, j.uses)
}

func (f *largeFile) anyColumn(j joined) string {
	u := f.anyUse(j)
	return u.col(pick(f.generator, u.fields).name)
}

// sample returns a value that a column is likely to have, other than NULL.
func (f *largeFile) sample(u use, name string) value.Value {
	for {
		if v := u.field(name).draw(1 + f.IntN(u.rows)); !v.IsNull() {
			return v
		}
	}
}

func (f *largeFile) argument(u use, name string) string {
	return f.param(func() value.Value { return f.sample(u, name) })
}

func (f *largeFile) filter(u use) string {
	name := f.of("id", "a", "a", "a", "b", "c", "c", "e", "u")
	x, arg := u.col(name), func() string { return f.argument(u, name) }
	switch f.IntN(16) {
	case 0, 1:
		return x + " IN (" + commas(some(f.generator, 2, 6, arg)) + ")"
	case 2, 3:
		name = f.of("d", "d", "n", "id")
		return u.col(name) + f.inequality() + arg()
	case 4:
		from := int(f.sample(u, "d").Int())
		return fmt.Sprint(u.col("d"), " BETWEEN ", from, " AND ", from+f.between(1, u.rows))
	case 5:
		text := f.sample(u, "e").Text()
		part := text[:min(len(text), 2+f.IntN(5))]
		pattern := value.Text(f.maybe(4, "%") + part + "%")
		return u.col("e") + " LIKE " + f.param(func() value.Value { return pattern })
	case 6, 7:
		return u.col(f.of(partialConditions...))
	case 8:
		return u.col("c") + " <> " + f.argument(u, "c")
	case 9:
		optional := arg()
		return "(" + optional + " IS NULL OR " + x + " = " + optional + ")"
	}
	return x + " = " + arg()
}

func (f *largeFile) restriction(j joined, depth int) string {
	u := f.anyUse(j)
	switch n := f.IntN(12); {
	case n == 0:
		return "(" + f.filter(u) + " OR " + f.restriction(j, depth) + ")"
	case n > 3 || depth == 0:
		return f.filter(u)
	}
	other, on := f.related(u)
	inner, not := f.restricted(other, f.IntN(2), depth-1), f.maybe(4, " NOT")
	if theirs, ours, _ := strings.Cut(on, " = "); f.oneIn(2) {
		return ours + not + " IN (SELECT " + f.maybe(5, "DISTINCT ") + theirs + inner.String() + ")"
	}
	inner.where = append(inner.where, on)
	if f.oneIn(5) {
		return "(SELECT count(*)" + inner.String() + ") > " + f.of("0", "2")
	}
	return not + " EXISTS (SELECT 1" + inner.String() + ")"
}

func (f *largeFile) total(j joined) string {
	if f.oneIn(3) {
		return "count(*)"
	}
	return f.of("count(", "count(DISTINCT ", "sum(", "sum(", "min(", "max(", "avg(") + f.anyUse(j).col(f.of("id", "a", "d", "n")) + ")"
}

// detail returns a subquery for a select list: a total, the latest related row, or a few as JSON.
func (f *largeFile) detail(of use) string {
	other, on := f.related(of)
	inner := f.along(other, f.IntN(2))
	inner.where = append(some(f.generator, 0, 1, func() string { return f.filter(other) }), on)
	switch f.IntN(4) {
	case 0:
		return "(SELECT " + other.col("e") + inner.String() + f.sorted(inner, inner.identity) + " LIMIT 1)"
	case 1:
		rows := "SELECT " + other.col("id") + " AS id, " + other.col("e") + " AS e" + inner.String() + f.sorted(inner, inner.identity) + " LIMIT 3"
		return "(SELECT json_group_array(json_object('id', id, 'e', e) ORDER BY id, e) FROM (" + rows + "))"
	}
	return "(SELECT " + f.total(inner) + inner.String() + ")"
}

// sorted returns an ORDER BY that ends in the terms that tell rows apart.
func (f *largeFile) sorted(j joined, identity []string) string {
	terms := some(f.generator, 0, 1+f.IntN(2), func() string { return f.anyUse(j).col(f.of("d", "d", "d", "e", "n", "c")) })
	direction := f.of("", " DESC")
	return " ORDER BY " + commas(mapped(slices.Concat(terms, identity), func(term string) string {
		if f.oneIn(10) {
			return term + f.direction()
		}
		return term + direction
	}))
}

func (f *largeFile) page() string {
	size := func() value.Value { return integer(pick(f.generator, []int{1, 10, 20, 50, 100})) }
	return " LIMIT " + f.param(size) + f.maybe(5, fmt.Sprint(" OFFSET ", f.between(10, 2000)))
}

// applicationQuery returns a whole query.
func (f *largeFile) applicationQuery() relation {
	j := f.restricted(f.use(pick(f.generator, f.entities[:4])), f.IntN(4), 2)
	first := j.uses[0]
	outputs := append(first.key(), some(f.generator, 1, 3, func() string { return f.anyColumn(j) })...)
	switch n := f.IntN(20); {
	case n < 8:
		outputs = append(outputs, some(f.generator, 0, f.IntN(3), func() string { return f.detail(f.anyUse(j)) })...)
		return relation{sql: "SELECT " + commas(outputs) + j.String() + f.sorted(j, j.identity) + f.page(), ordered: true}
	case n < 10:
		j.where = append(j.where, f.filter(f.anyUse(j)))
		return relation{sql: "SELECT " + commas(outputs) + j.String()}
	case n < 12:
		return relation{sql: "SELECT " + commas(some(f.generator, 1, 3, func() string { return f.total(j) })) + j.String()}
	case n < 16:
		return f.report(j)
	case n < 17:
		order := f.sorted(joined{uses: j.uses[:1]}, first.key())
		return relation{sql: "SELECT DISTINCT " + first.col("*") + j.String() + order + f.page(), ordered: true}
	case n < 18:
		return relation{sql: "SELECT DISTINCT " + f.anyColumn(j) + j.String() + " ORDER BY 1" + f.maybe(2, f.page()), ordered: true}
	case n < 19:
		second := f.restricted(f.use(first.entity), 1, 1)
		arm := func(j joined) string { return "SELECT " + j.uses[0].col("id") + ", " + j.uses[0].col("d") + j.String() }
		return relation{sql: arm(j) + f.of(" UNION ", " UNION ALL ") + arm(second) + " ORDER BY 2 DESC, 1" + f.page(), ordered: true}
	}
	return f.withTotals(j, outputs)
}

// report groups by a column, or by the rows of the first table.
func (f *largeFile) report(j joined) relation {
	j.groups = some(f.generator, 1, 1+f.IntN(2), func() string { return f.anyUse(j).col(f.of("a", "b", "c", "d / 100")) })
	if len(j.uses) > 1 && f.oneIn(2) {
		j.groups = append(j.uses[0].key(), some(f.generator, 0, 1, func() string { return j.uses[0].col("e") })...)
	}
	totals := some(f.generator, 1, 2, func() string { return f.total(j) })
	if f.oneIn(5) {
		j.having = []string{"count(*) > " + f.of("1", "5")}
	}
	order := " ORDER BY " + f.maybe(2, totals[0]+" DESC, ") + commas(j.groups)
	return relation{sql: "SELECT " + commas(slices.Concat(j.groups, totals)) + j.String() + order + f.maybe(2, f.page()), ordered: true}
}

// withTotals joins a page to a grouped subquery.
func (f *largeFile) withTotals(j joined, outputs []string) relation {
	other, on := f.related(j.uses[0])
	theirs, ours, _ := strings.Cut(on, " = ")
	inner := f.restricted(other, 1, 0)
	inner.groups = []string{theirs}
	j.items += f.of(" JOIN", " LEFT JOIN") + " (SELECT " + theirs + " AS owner, " + f.total(inner) + " AS total" + inner.String() + ") g ON g.owner = " + ours
	return relation{sql: "SELECT " + commas(outputs) + ", g.total" + j.String() + f.sorted(j, j.identity) + f.page(), ordered: true}
}
