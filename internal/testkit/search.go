package testkit

import (
	"fmt"
	"strings"

	"github.com/freshet-db/freshet/internal/value"
)

// An FTS5 table, fts, is kept in step with the table doc by triggers.

var words = []string{"ant", "anvil", "bee", "cat", "cow", "dog"}

func (g *generator) text() string {
	return value.Text(strings.Join(some(g, 0, 3, func() string { return pick(g, words) }), " ")).String()
}

func (g *generator) fullTextSchema() []string {
	const byCommand = "INSERT INTO fts (fts, rowid, x, y) VALUES ('delete', old.id, old.x, old.y);"
	options, remove := "", "DELETE FROM fts WHERE rowid = old.id;"
	switch g.IntN(5) {
	case 0:
		options, remove = ", content = 'doc', content_rowid = id", byCommand
	case 1:
		options, remove = ", content = ''", byCommand
	case 2:
		options = ", content = '', contentless_delete = 1"
	}
	if !strings.Contains(options, "contentless_delete") {
		options += g.maybe(4, ", columnsize = 0")
	}
	const add = "INSERT INTO fts (rowid, x, y) VALUES (new.id, new.x, new.y);"
	statements := []string{
		"CREATE TABLE doc (id INTEGER PRIMARY KEY, x, y)",
		"CREATE VIRTUAL TABLE fts USING fts5(x, y" + options + g.maybe(4, ", prefix = 2") + g.maybe(3, ", detail = "+g.of("none", "column")) + ")",
		"CREATE TRIGGER doc_in AFTER INSERT ON doc BEGIN " + add + " END",
		"CREATE TRIGGER doc_out AFTER DELETE ON doc BEGIN " + remove + " END",
		"CREATE TRIGGER doc_change AFTER UPDATE ON doc BEGIN " + remove + add + " END",
	}
	for _, setting := range []string{"'pgsz', 40", "'crisismerge', 3", "'secure-delete', 1"} {
		if g.oneIn(3) {
			statements = append(statements, "INSERT INTO fts (fts, rank) VALUES ("+setting+")")
		}
	}
	return append(statements, some(g, 5, 20, g.writeText)...)
}

func (g *generator) writeText() string {
	// Far apart, so that each is tested alone.
	id := fmt.Sprint(pick(g, []int{-500, 0, 1, 2, 3, 100, 200, 300, 400, 1 << 40}))
	switch g.IntN(12) {
	case 3, 4, 5:
		return "INSERT INTO doc (x, y) VALUES (" + g.text() + ", " + g.text() + ")"
	case 0:
		return g.of("INSERT INTO fts (fts) VALUES ('optimize')", "INSERT INTO fts (fts, rank) VALUES ('merge', -2)")
	case 1, 2:
		return "DELETE FROM doc WHERE id = " + id
	}
	return "INSERT INTO doc VALUES (" + id + ", " + g.text() + ", " + g.text() + ") ON CONFLICT DO UPDATE SET x = excluded.x"
}

// search returns a SELECT of the documents that match.
func (g *generator) search() relation {
	g.budget /= 6
	query := g.param(func() value.Value {
		return value.Text(pick(g, words) + g.of("", "", " OR "+pick(g, words), " NOT "+pick(g, words), " "+pick(g, words), " OR an*", " OR c*"))
	})
	second := g.of("x", "y", "rowid", "rowid", "length(x)", "highlight(fts, 0, '[', ']')")
	from := g.of("fts WHERE fts MATCH %s", "fts(%s)", "fts WHERE fts = %s AND rowid >= 0", "fts WHERE fts.fts MATCH %s AND fts MATCH 'a* OR c*'")
	sql := "SELECT rowid AS c0, " + second + " AS c1 FROM " + fmt.Sprintf(from, query)
	// A LIMIT also keeps SQLite from merging it into a query where it could not use MATCH.
	sql += g.maybe(2, " ORDER BY rowid"+g.direction()+" LIMIT "+g.offset()+" + 1")
	if !strings.Contains(sql, "LIMIT") {
		sql += " LIMIT -1 OFFSET 0"
	}
	return relation{sql: sql, columns: []column{{exact: true}, {}}}
}
