package testkit

import (
	"fmt"
	"strings"

	"github.com/freshet-db/freshet/internal/mutation"
	"github.com/freshet-db/freshet/internal/stream"
	"github.com/freshet-db/freshet/internal/value"
)

type table struct {
	name    string
	columns []column // those of the primary key first
	keyed   int      // how many those are
	unique  bool     // the primary key holds no NULL, and so tells rows apart
	size    int      // about how many rows it has
}

var primaryKeys = []struct {
	kinds   []string
	notNull string
}{
	{[]string{"INTEGER"}, " NOT NULL"},
	{[]string{"INTEGER"}, " NOT NULL"},
	{[]string{"INTEGER"}, " NOT NULL"},
	{[]string{"INT"}, " NOT NULL"},
	{[]string{"TEXT"}, " NOT NULL"},
	{[]string{"TEXT"}, ""},
	{[]string{"INT", "TEXT"}, ""},
	{[]string{"TEXT COLLATE NOCASE"}, " NOT NULL"},
	{[]string{""}, " NOT NULL"},
	{[]string{"INTEGER", "INTEGER"}, " NOT NULL"},
	{[]string{"INTEGER", "TEXT COLLATE NOCASE"}, " NOT NULL"},
	{},
}

var columnKinds = []string{
	"INTEGER", "INTEGER", "INTEGER", "INTEGER", "INTEGER", "TEXT", "TEXT", "REAL", "NUMERIC", "", "",
	"TEXT COLLATE NOCASE", "TEXT COLLATE RTRIM", "COLLATE NOCASE", `""`,
}

// schema returns the steps that make the tables, fill them and define views.
func (g *generator) schema() (steps []stream.Step) {
	exec := func(sql string) { steps = append(steps, stream.Step{Kind: stream.Exec, SQL: sql}) }
	for _, name := range []string{"p", "q", "r"} {
		t := &table{name: name, size: 3 + g.IntN(6)}
		if name != "r" && g.oneIn(12) { // enough to split pages, and to be sampled by the planner
			t.size, g.spread = 100+g.IntN(200)*g.IntN(4), 4+g.IntN(40)
		}
		g.tables = append(g.tables, t)
		exec(g.createTable(t))
		for range g.IntN(4) {
			exec(g.createIndex(t))
		}
	}
	for _, t := range g.tables {
		steps = append(steps, stream.Step{Kind: stream.Tx, Changes: some(g, t.size, t.size, func() mutation.Change { return g.change(t, mutation.Insert) })})
	}
	if g.searches {
		for _, sql := range g.fullTextSchema() {
			exec(sql)
		}
	}
	for range g.IntN(3) {
		g.params = nil
		view, name := g.statement(false), g.name("v")
		exec("CREATE VIEW " + name + " AS " + g.fill(view.sql))
		view.sql, view.size = name, wholeBudget/max(g.budget, 1)
		g.views = append(g.views, view)
	}
	return steps
}

func (g *generator) createTable(t *table) string {
	var definitions, keys []string
	add := func(name, kind, constraint string) {
		exact := kind != "" && !strings.Contains(kind, "COLLATE")
		t.columns = append(t.columns, column{name, "stored " + kind, exact})
		definitions = append(definitions, name+" "+kind+constraint)
	}
	primary := pick(g, primaryKeys)
	for i, kind := range primary.kinds {
		name := []string{"id", "k"}[i]
		add(name, kind, primary.notNull)
		keys = append(keys, name+g.maybe(6, " DESC"))
	}
	t.keyed, t.unique = len(keys), primary.notNull != ""
	for _, name := range []string{"a", "b", "c"} {
		kind := pick(g, columnKinds)
		if g.custom && g.oneIn(4) {
			kind = "TEXT COLLATE " + mirror.Name
		}
		add(name, kind, g.maybe(6, " NOT NULL"))
	}
	sql := "CREATE TABLE " + t.name + " (" + commas(definitions)
	if t.keyed == 0 {
		return sql + ")"
	}
	if sql += ", PRIMARY KEY (" + commas(keys) + "))"; t.unique {
		sql += g.maybe(3, " WITHOUT ROWID")
	}
	return sql
}

// indexed are the expressions and conditions that both indexes and queries use, so that they meet.
var (
	indexedExpressions = []string{"lower(%s)", "(%s + 1)", "abs(%s)", "coalesce(%s, 0)"}
	indexedConditions  = []string{"%s IS NOT NULL", "%s = 1", "%s > 1", "%s"}
)

func (g *generator) createIndex(t *table) string {
	unique := g.maybe(6, "UNIQUE ")
	terms := some(g, 1, 3, func() string {
		term := pick(g, t.columns).sql
		if unique == "" && g.oneIn(8) {
			term = fmt.Sprintf(pick(g, indexedExpressions), term)
		}
		return term + g.maybe(10, g.collate()) + g.maybe(4, " DESC")
	})
	where := g.maybe(6, " WHERE "+fmt.Sprintf(pick(g, indexedConditions), pick(g, t.columns).sql))
	return "CREATE " + unique + "INDEX " + g.name("i") + " ON " + t.name + " (" + commas(terms) + ")" + where
}

var oddValues = []value.Value{
	value.Int(-1), value.Int(10), value.Real(1), value.Real(2), value.Real(0.5), value.Real(-1.5), value.Text("1"), value.Text("2"),
	value.Text("1.0"), value.Text("a"), value.Text("A"), value.Text("a "), value.Text("b"), value.Text("B"), value.Text(""), value.Text("ab"),
}

func (g *generator) value() value.Value {
	switch n := g.IntN(20); {
	case n < 2:
		return value.Null
	case n < 3 && g.blobs:
		return value.Blob(g.of("", "a", "1"))
	case n < 8:
		return pick(g, oddValues)
	}
	return value.Int(int64(g.IntN(1 + g.IntN(2*g.spread)))) // small ones are common, and large ones rare
}

func (g *generator) key(t *table, c column) value.Value {
	if c.kind != "stored INTEGER" && g.oneIn(2) && t.size < 100 {
		return g.value()
	}
	if t.keyed > 1 {
		return value.Int(int64(g.IntN(3 + t.size/8)))
	}
	return value.Int(int64(g.IntN(t.size * 3 / 2)))
}

// change returns a change that may well fail, in which case the check leaves it out.
func (g *generator) change(t *table, op mutation.Op) mutation.Change {
	c := mutation.Change{Op: op, Target: &mutation.Target{Table: t.name}}
	always := t.keyed + g.IntN(len(t.columns)-t.keyed)
	for i, column := range t.columns {
		v := g.value()
		if i < t.keyed {
			v = g.key(t, column)
		} else if op == mutation.Delete || op == mutation.Update && i != always && !g.oneIn(3) {
			continue
		}
		c.Target.Columns, c.Values = append(c.Target.Columns, column.sql), append(c.Values, v)
	}
	return c
}

func (g *generator) write() stream.Step {
	if g.statements && g.oneIn(2) {
		return stream.Step{Kind: stream.Exec, SQL: "BEGIN; " + strings.Join(some(g, 1, 3, g.writeSQL), "; ") + "; COMMIT"}
	}
	step := stream.Step{Kind: stream.Tx}
	for range 1 + g.IntN(4) {
		t := pick(g, g.tables)
		step.Changes = append(step.Changes, some(g, 1, 3+t.size/10, func() mutation.Change {
			if t.keyed == 0 {
				return g.change(t, mutation.Insert)
			}
			return g.change(t, pick(g, []mutation.Op{mutation.Insert, mutation.Update, mutation.Update, mutation.Delete}))
		})...)
	}
	return step
}

// writeSQL returns what a transaction of row changes cannot say: new keys, REPLACE, and many rows at once.
func (g *generator) writeSQL() string {
	if g.searches && !g.oneIn(4) {
		return g.writeText()
	}
	t := pick(g, g.tables)
	where := " WHERE " + pick(g, t.columns).sql + g.of(" = ", " IS ", " = ", " > ") + g.value().String()
	row := g.change(t, mutation.Insert)
	switch at := g.IntN(len(t.columns)); g.IntN(4) {
	case 0:
		return "DELETE FROM " + t.name + where
	case 1:
		return "REPLACE INTO " + t.name + " VALUES (" + commas(mapped(row.Values, value.Value.String)) + ")"
	default:
		return "UPDATE OR REPLACE " + t.name + " SET " + t.columns[at].sql + " = " + row.Values[at].String() + where
	}
}
