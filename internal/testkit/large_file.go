package testkit

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/freshet-db/freshet/internal/sqlite"
	"github.com/freshet-db/freshet/internal/value"
)

// largeFile makes the tables of an application, and writes to them. They have the names and the first columns that
// the generator's queries expect.
//
//	r ◄── q ◄── p ◄── s        id    the key; in m, id and k, which refer to p and q
//	      ▲     ▲              a, b  foreign keys, of which b may be NULL
//	      └─ m ─┘              c     one of a few values      d  a time      e  a name
//	                           n     a number or NULL         u  a token that does not repeat
type largeFile struct {
	*generator
	entities []*entity
}

type entity struct {
	name   string
	rows   int
	fields []field // those of the primary key first
	keyed  int
	serial int // of its last row
}

type field struct {
	name, kind string
	nullable   bool
	parent     *entity // of a foreign key
	// draw returns a value as it is distributed, given the row's serial number.
	draw func(serial int) value.Value
}

func (e *entity) field(name string) field {
	return e.fields[slices.IndexFunc(e.fields, func(f field) bool { return f.name == name })]
}

func fieldName(f field) string { return f.name }

func newLargeFile(seed uint64) *largeFile {
	f := &largeFile{generator: &generator{Rand: rand.New(rand.NewPCG(seed, 0)), spread: 10}}
	r := f.entity("r", f.between(10, 200), nil, nil)
	q := f.entity("q", f.between(300, 3000), r, r)
	p := f.entity("p", f.between(3000, 30_000), q, pick(f.generator, []*entity{q, r}))
	s := f.entity("s", f.between(3000, 20_000), p, q)
	m := f.entity("m", f.between(2000, 10_000), nil, nil)
	m.fields, m.keyed = slices.Concat([]field{f.reference("id", p), f.reference("k", q)}, m.fields[1:]), 2
	f.entities = []*entity{p, q, s, m, r}
	for _, e := range f.entities {
		t := &table{name: e.name, keyed: e.keyed, unique: true, size: min(e.rows/8+4, 30)} // which lets a query join three
		t.columns = mapped(e.fields, func(c field) column { return column{c.name, "stored " + c.kind, true} })
		f.tables = append(f.tables, t)
	}
	return f
}

// between draws a number of which each order of magnitude is as likely.
func (f *largeFile) between(least, most int) int {
	return int(float64(least) * math.Pow(float64(most)/float64(least), f.Float64()))
}

// spreadOver returns a way to draw numbers below n: evenly, or with most of them small.
func (f *largeFile) spreadOver(n int) func() int {
	if f.oneIn(2) {
		return func() int { return f.IntN(n) }
	}
	return func() int { return f.between(1, n+1) - 1 }
}

func integer(n int) value.Value { return value.Int(int64(n)) }

var firstNames = []string{"ada", "bo", "cy", "di", "ed", "flo", "gus", "hal", "ida", "jo", "kit", "lu"}

func (f *largeFile) entity(name string, rows int, a, b *entity) *entity {
	states, scattered, ties := f.spreadOver(f.between(2, 20)), f.oneIn(3), f.between(1, 10)
	return &entity{name: name, rows: rows, keyed: 1, fields: []field{
		{name: "id", kind: "INTEGER", draw: integer},
		f.reference("a", a),
		f.withNulls(f.reference("b", b)),
		{name: "c", kind: "INTEGER", draw: func(int) value.Value { return integer(states()) }},
		{name: "d", kind: "INTEGER", draw: func(serial int) value.Value {
			if scattered {
				serial = f.IntN(rows)
			}
			return integer(serial / ties)
		}},
		{name: "e", kind: "TEXT" + f.maybe(2, " COLLATE NOCASE"), draw: func(int) value.Value {
			return value.Text(fmt.Sprint(f.of(firstNames...), " ", f.IntN(rows)))
		}},
		f.withNulls(field{name: "n", kind: "INTEGER", draw: func(int) value.Value { return integer(f.IntN(1000)) }}),
		{name: "u", kind: "TEXT", draw: func(serial int) value.Value { return value.Text(fmt.Sprint("u", serial)) }},
	}}
}

// reference returns a foreign key, or a plain number if there is no parent.
func (f *largeFile) reference(name string, parent *entity) field {
	n := 30
	if parent != nil {
		n = parent.rows
	}
	draw := f.spreadOver(n)
	return field{name: name, kind: "INTEGER", parent: parent, draw: func(int) value.Value { return integer(1 + draw()) }}
}

func (f *largeFile) withNulls(c field) field {
	draw, share := c.draw, pick(f.generator, []float64{0.02, 0.3, 0.95})
	c.nullable = true
	c.draw = func(serial int) value.Value {
		if f.Float64() < share {
			return value.Null
		}
		return draw(serial)
	}
	return c
}

func (e *entity) nextRow() value.Row {
	e.serial++
	return mapped(e.fields, func(c field) value.Value { return c.draw(e.serial) })
}

// create makes and fills the tables, and returns the statements that define them.
func (f *largeFile) create(conn *sqlite.Conn) (schema []string, err error) {
	if err := conn.Script("PRAGMA synchronous = OFF; BEGIN"); err != nil {
		return nil, err
	}
	for _, e := range f.entities {
		table, indexes := f.tableSQL(e), f.indexSQL(e)
		schema = append(append(schema, fmt.Sprintf("%s /* %d rows */", table, e.rows)), indexes...)
		if err := conn.Script(table); err != nil {
			return nil, err
		}
		insert := "INSERT OR IGNORE INTO " + e.name + " VALUES (?" + strings.Repeat(", ?", len(e.fields)-1) + ")"
		for range e.rows {
			if err := conn.Exec(insert, e.nextRow()...); err != nil {
				return nil, err
			}
		}
		if err := conn.Script(strings.Join(indexes, ";")); err != nil {
			return nil, err
		}
	}
	if f.oneIn(2) {
		return append(schema, "ANALYZE"), conn.Script("ANALYZE; COMMIT")
	}
	return schema, conn.Script("COMMIT")
}

func (f *largeFile) tableSQL(e *entity) string {
	definitions := mapped(e.fields, func(c field) string {
		if c.nullable {
			return c.name + " " + c.kind
		}
		return c.name + " " + c.kind + " NOT NULL"
	})
	sql := "CREATE TABLE " + e.name + " (" + commas(definitions) + ", PRIMARY KEY (" + commas(mapped(e.fields[:e.keyed], fieldName)) + "))"
	if e.keyed > 1 && f.oneIn(2) || f.oneIn(10) {
		sql += " WITHOUT ROWID"
	}
	return sql
}

// partialConditions are those that both indexes and queries use, with a table's alias before each.
var partialConditions = []string{"c = 0", "c = 1", "n IS NOT NULL", "b IS NULL"}

// indexSQL indexes most foreign keys, and some other columns.
func (f *largeFile) indexSQL(e *entity) (statements []string) {
	for _, c := range e.fields[1:] {
		if c.parent != nil && f.oneIn(5) || c.parent == nil && !f.oneIn(3) {
			continue
		}
		terms := append([]string{c.name}, some(f.generator, 0, f.IntN(3), func() string { return f.of("c", "d", "d", "e", "n", "id") })...)
		terms = mapped(slices.Compact(terms), func(term string) string { return term + f.maybe(6, " DESC") })
		unique := ""
		if c.name == "u" {
			unique = "UNIQUE "
		}
		statements = append(statements, fmt.Sprintf("CREATE %sINDEX %s_%s ON %[2]s (%[4]s)%s",
			unique, e.name, c.name, commas(terms), f.maybe(8, " WHERE "+f.of(partialConditions...))))
	}
	return statements
}

// transaction changes, replaces and at times removes a row of each table. It favours the first and the last rows, as pages do.
func (f *largeFile) transaction() string {
	var statements []string
	for _, e := range f.entities {
		id := func() value.Value {
			n := f.between(1, e.rows)
			return integer(pick(f.generator, []int{n, e.rows + 1 - n}))
		}
		changed, row := pick(f.generator, e.fields[e.keyed:]), e.nextRow()
		if e.keyed == 1 { // so that the table keeps its size, and keys their parents
			row[0] = id()
		}
		statements = append(statements,
			"UPDATE OR IGNORE "+e.name+" SET "+changed.name+" = "+changed.draw(e.serial).String()+" WHERE id = "+id().String(),
			"REPLACE INTO "+e.name+" VALUES ("+commas(mapped(row, value.Value.String))+")",
			f.maybe(4, "DELETE FROM "+e.name+" WHERE id = "+id().String()))
	}
	return "BEGIN; " + strings.Join(statements, "; ") + "; COMMIT"
}
