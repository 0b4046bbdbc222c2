package triggers

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	sqlite3 "modernc.org/sqlite/lib"
	"pgregory.net/rapid"

	"github.com/freshet-db/freshet/internal/schema"
	"github.com/freshet-db/freshet/internal/sqlite"
	"github.com/freshet-db/freshet/internal/value"
)

// dice writes random SQL over tables t and u, each with columns k, a, b, c and a generated g.
type dice struct{ *rapid.T }

func (d dice) pick(choices ...string) string { return rapid.SampledFrom(choices).Draw(d.T, "") }

func (d dice) some(most int, separator string, one func() string) string {
	parts := make([]string, rapid.IntRange(1, most).Draw(d.T, ""))
	for i := range parts {
		parts[i] = one()
	}
	return strings.Join(parts, separator)
}

func (d dice) value() string {
	return d.pick("1", "2", "3", "NULL", "1", "2", "'1'", "2.0", "'x'", "'X'", "'x '", "x'31'")
}
func (d dice) column() string { return d.pick("a", "b", "c", "g", "k") }
func (d dice) collation() string {
	return d.pick("", "", " COLLATE NOCASE", " COLLATE RTRIM", " COLLATE BINARY")
}
func (d dice) affinity() string { return d.pick("", " INT", " TEXT", " REAL") }
func (d dice) action() string   { return d.pick("CASCADE", "SET NULL", "SET DEFAULT") }

func (d dice) expression(column func() string) string {
	return strings.NewReplacer("$1", column(), "$2", column()).Replace(d.pick(
		"lower($1)", "$1 + $2", "$1 || $2", "$1 % 2", "coalesce($1, $2)", "$1 = '1'", "$1 < $2", "$1 IS NOT NULL",
		"$1 IN (1, 'x')", "CASE $1 WHEN 2 THEN $2 END", "typeof($1)", "nullif($1, 'x')", "CAST($1 AS TEXT)", "$1 BETWEEN '1' AND 2"))
}

func (d dice) table(name string) string {
	key, tail := " INTEGER PRIMARY KEY", ")"
	switch d.pick("alias", "rowid", "without") {
	case "rowid":
		key = d.affinity() + " PRIMARY KEY"
	case "without":
		key = d.affinity() + d.collation() + d.pick("", " DEFAULT 1") + " UNIQUE"
		tail = ", PRIMARY KEY (k" + d.collation() + d.pick("", ", a DESC") + ")) WITHOUT ROWID"
	}
	sql := "CREATE TABLE " + name + " (k" + key
	for _, column := range []string{"a", "b", "c"} {
		sql += ", " + column + d.affinity() + d.collation() + d.pick("", "", "", " UNIQUE", " UNIQUE ON CONFLICT REPLACE") +
			d.pick("", "", "", " NOT NULL DEFAULT '1'", " NOT NULL ON CONFLICT REPLACE DEFAULT (1 + 1)", " NOT NULL DEFAULT x")
	}
	if d.pick("", "key") != "" {
		sql += " REFERENCES t (k) ON DELETE " + d.action() + " ON UPDATE " + d.action()
	}
	generated := d.expression(func() string { return d.pick("a", "b", "c", "k") })
	return sql + ", g" + d.affinity() + " AS (" + generated + ")" + d.pick("", " STORED") + tail
}

func (d dice) extra(name string) string {
	table := d.pick("t", "u")
	if d.pick("index", "index", "trigger") == "index" {
		terms := d.some(2, ", ", func() string { return "(" + d.pick(d.column(), d.expression(d.column)) + ")" + d.collation() })
		return "CREATE UNIQUE INDEX " + name + " ON " + table + " (" + terms + ")" + d.pick("", " WHERE "+d.expression(d.column))
	}
	other := map[string]string{"t": "u", "u": "t"}[table]
	when, event := d.pick("AFTER", "BEFORE"), d.pick("INSERT", "UPDATE", "DELETE")
	body := d.pick("SELECT RAISE(IGNORE)", "SELECT RAISE(FAIL, 'stop')", "write")
	if body == "write" && when == "BEFORE" && event != "INSERT" {
		when = "AFTER" // SQLite leaves it undefined what happens if a BEFORE trigger changes its own row
	}
	if body == "write" {
		body = d.write(d.pick(table, other))
	}
	row := map[bool]string{true: "old", false: "new"}[event == "DELETE"]
	return fmt.Sprintf("CREATE TRIGGER %s %s %s ON %s WHEN %s.b IS NOT %s BEGIN %s; END", name, when, event, table, row, d.value(), body)
}

func (d dice) write(table string) string {
	or := d.pick(" OR REPLACE", " OR REPLACE", " OR IGNORE", " OR FAIL", "")
	where := d.pick("", " WHERE "+d.column()+" = "+d.value())
	set := func() string { return d.pick("a", "b", "c", "k", "rowid") + " = " + d.pick(d.value(), d.column()) }
	switch d.pick("insert", "insert", "insert", "update", "update", "delete") {
	case "insert":
		rows := d.some(3, ", ", func() string { return "(" + d.value() + ", " + d.value() + ", " + d.value() + ", " + d.value() + ")" })
		return "INSERT" + or + " INTO " + table + " VALUES " + rows + d.pick("", "", " ON CONFLICT DO UPDATE SET "+set())
	case "update":
		return "UPDATE" + or + " " + table + " SET " + d.some(2, ", ", set) + where
	}
	return "DELETE FROM " + table + where
}

func (d dice) statement() string {
	if d.pick("write", "write", "write", "write", "other") == "write" {
		return d.write(d.pick("t", "u"))
	}
	return d.pick("SAVEPOINT s", "ROLLBACK TO s", "RELEASE s", "PRAGMA foreign_keys = OFF")
}

// mirror copies a table into a private database, reading only the rows that the log names.
type mirror struct {
	db           *database
	copy         *sqlite.Conn
	table, match string
	key          []string
}

func newMirror(db *database, table string) *mirror {
	t, err := schema.Load(db.app, table)
	require.NoError(db.t, err)
	m := &mirror{db: db, table: table}
	var columns, match []string
	for i, term := range t.Locator() {
		m.key = append(m.key, term.SQL+" AS key"+fmt.Sprint(i))
		columns = append(columns, fmt.Sprint("key", i))
		match = append(match, fmt.Sprint("key", i, " = ? COLLATE ", term.Collation))
	}
	m.match = " WHERE " + strings.Join(match, " AND ")
	m.copy, err = sqlite.Open(":memory:")
	require.NoError(db.t, err)
	db.t.Cleanup(func() { require.NoError(db.t, m.copy.Close()) })
	require.NoError(db.t, m.copy.Exec("CREATE TABLE copy ("+strings.Join(columns, ", ")+", k, a, b, c, g)"))
	return m
}

func (m *mirror) source() string {
	return "SELECT " + strings.Join(m.key, ", ") + ", * FROM " + m.table
}

func (m *mirror) apply(changed Changed) {
	where, keys := m.match, changed.Keys
	if changed.All {
		where, keys = "", append(keys, nil)
	}
	for _, key := range keys {
		rows, err := m.db.app.Rows(m.source()+where, key...)
		require.NoError(m.db.t, err)
		require.NoError(m.db.t, m.copy.Exec("DELETE FROM copy"+where, key...))
		for _, row := range rows {
			require.NoError(m.db.t, m.copy.Exec("INSERT INTO copy VALUES (?"+strings.Repeat(", ?", len(row)-1)+")", row...))
		}
	}
}

func (m *mirror) check() {
	sorted := func(conn *sqlite.Conn, sql string) (lines []string) {
		require.NoError(m.db.t, conn.Each(sql, nil, func(row *sqlite.Stmt) bool {
			lines = append(lines, show([]value.Row{row.Row()}))
			return true
		}))
		slices.Sort(lines)
		return lines
	}
	require.Equal(m.db.t, sorted(m.db.app, m.source()+" NOT INDEXED"), sorted(m.copy, "SELECT * FROM copy"), m.table)
}

func TestAMirrorKeptFromTheLogEqualsTheTable(t *testing.T) {
	if os.Getenv("FRESHET_LONG") == "" {
		require.NoError(t, flag.Set("rapid.checks", "30"))
		require.NoError(t, flag.Set("rapid.seed", "1"))
	}
	rapid.Check(t, func(t *rapid.T) {
		d := dice{t}
		tables := d.table("t") + ";\n" + d.table("u")
		for i := range 5 {
			tables += ";\n" + d.extra(fmt.Sprint("extra", i))
		}
		t.Log(tables)
		db := newDatabase(t, tables)
		e := db.start("t", "u")
		require.True(t, e.Covers("t") && e.Covers("u"))
		mirrors := map[string]*mirror{"t": newMirror(db, "t"), "u": newMirror(db, "u")}
		for range 12 {
			for _, sql := range strings.Split(d.some(3, "\n", d.statement), "\n") {
				err := db.app.Script(sql)
				t.Log(sql, "--", err)
				if sqlite.Code(err) == sqlite3.SQLITE_ERROR {
					require.Regexp(t, "no such savepoint|no such column: rowid|foreign key mismatch", err.Error())
				}
			}
			if db.app.InTransaction() {
				db.run("COMMIT")
			}
			batch := e.read()
			require.False(t, batch.Reset)
			for _, changed := range batch.Tables {
				mirrors[changed.Name].apply(changed)
			}
			mirrors["t"].check()
			mirrors["u"].check()
		}
	})
}
