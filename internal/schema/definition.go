package schema

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/freshet-db/freshet/internal/sqlite"
	"github.com/freshet-db/freshet/internal/value"
)

// Definition is what makes a copy of a table or a view in another database.
type Definition struct {
	Name       string
	View       bool
	Statements []string
}

// Create runs the statements.
func (d Definition) Create(conn *sqlite.Conn) error {
	for _, sql := range d.Statements {
		if err := conn.Exec(sql); err != nil {
			return fmt.Errorf("making a copy of %q: %w", d.Name, err)
		}
	}
	return nil
}

// Drop removes what Create made, if it is there.
func (d Definition) Drop(conn *sqlite.Conn) error {
	kind := "TABLE"
	if d.View {
		kind = "VIEW"
	}
	return conn.Script("DROP " + kind + " IF EXISTS main." + sqlite.Quote(d.Name))
}

// Copy defines a table that answers queries as t does, and takes t's rows as they are and in any order.
// It has no checks, defaults or foreign keys, and its stored generated columns are plain ones. Unique
// indexes stay, since plans rely on them, and so do virtual columns, whose JSON would otherwise turn to text.
//
// A publisher hashes the text, so any change to it costs every follower a snapshot.
func (t *Table) Copy() Definition {
	if t.Kind == View {
		return Definition{Name: t.Name, View: true, Statements: []string{t.SQL}}
	}
	w := ddl{Table: t, collateAll: true}
	var parts, options []string
	for at, c := range t.Columns {
		switch {
		case c.Hidden:
			continue
		case c.Type == "", t.Strict && strings.EqualFold(c.Type, "ANY"):
			c.Type = ""
		case strings.EqualFold(c.Type, "INTEGER") && at != t.Rowid && len(t.PrimaryKey) == 1 && t.PrimaryKey[0].Column == at:
			c.Type = "INT" // or it could become the rowid, which "INTEGER PRIMARY KEY DESC" is not
		default:
			c.Type = sqlite.Quote(c.Type)
		}
		if !c.Virtual {
			c.Generated = ""
		}
		parts = append(parts, columnSQL(c))
	}
	if len(t.PrimaryKey) > 0 {
		parts = append(parts, "PRIMARY KEY "+w.terms(t.PrimaryKey))
	}
	if t.Rowid < 0 {
		options = append(options, " WITHOUT ROWID")
	}
	statements := []string{w.table(parts, false, options)}
	for _, index := range t.Indexes {
		if !index.automatic() {
			statements = append(statements, w.index(index))
		}
	}
	return Definition{Name: t.Name, Statements: statements}
}

var plainType = regexp.MustCompile(`^[\w ]*(\([-+\d, ]+\))?$`)

// Recorded returns the CREATE TABLE of a recording. It has all that a query can depend on, and nothing that
// acts on a write: the effects of triggers, foreign keys and defaults are in the recorded rows already.
// Unless types are enforced, it is not STRICT.
//
// Its primary key is always what its rows are stored under. A primary key beside a rowid becomes UNIQUE,
// so that either store takes the rowids, on which the order of tied rows depends.
func (t *Table) Recorded(enforced bool) string {
	w := ddl{Table: t}
	var parts, options []string
	for at, c := range t.Columns {
		switch {
		case c.Hidden:
			continue
		case t.Strict && !enforced && c.Affinity == value.BlobAffinity:
			c.Type = ""
		case t.Rowid < 0 && t.NullableKey() && strings.EqualFold(c.Type, "INTEGER"):
			c.Type = "INT" // or the key would become the rowid
		case !plainType.MatchString(c.Type):
			c.Type = sqlite.Quote(c.Type)
		}
		c.NotNull = c.NotNull && at != t.Rowid && c.Generated == ""
		part := columnSQL(c)
		if at == t.Rowid {
			part += " PRIMARY KEY"
		}
		parts = append(parts, part)
	}
	if t.Rowid < 0 {
		parts = append(parts, "PRIMARY KEY "+w.terms(t.PrimaryKey))
		if !t.NullableKey() {
			options = append(options, " WITHOUT ROWID")
		}
	}
	if t.Strict && enforced {
		options = append(options, " STRICT")
	}
	return w.table(parts, t.Rowid >= 0, options)
}

// RecordedIndexes returns, by name, the CREATE INDEX statements that go with Recorded.
func (t *Table) RecordedIndexes() map[string]string {
	statements := map[string]string{}
	for _, index := range t.Indexes {
		if !index.automatic() {
			statements[index.Name] = ddl{Table: t}.index(index)
		}
	}
	return statements
}

// automatic reports whether an index comes of a constraint. No other can have such a name.
func (i *Index) automatic() bool { return strings.HasPrefix(i.Name, "sqlite_") }

// ddl writes the statements of a table.
type ddl struct {
	*Table
	collateAll bool // a term names its collation even where that is its column's
}

// table adds the UNIQUE constraints to the parts, with one for the primary key if keyAsUnique is set.
func (w ddl) table(parts []string, keyAsUnique bool, options []string) string {
	for _, index := range w.Indexes {
		if index.automatic() && index.Unique && (!index.Primary || keyAsUnique) {
			parts = append(parts, "UNIQUE "+w.terms(index.Terms))
		}
	}
	return "CREATE TABLE " + sqlite.Quote(w.Name) + " (" + strings.Join(parts, ", ") + ")" + strings.Join(options, ",")
}

// columnSQL takes the column's Type as SQL, and leaves out its default.
func columnSQL(c Column) string {
	sql := strings.TrimSpace(sqlite.Quote(c.Name) + " " + c.Type)
	if c.Collation != "BINARY" {
		sql += " COLLATE " + sqlite.Quote(c.Collation)
	}
	if c.Generated != "" {
		sql += " AS (" + c.Generated + ")"
	}
	if c.NotNull {
		sql += " NOT NULL"
	}
	return sql
}

func (w ddl) index(index *Index) string {
	sql := "CREATE INDEX "
	if index.Unique {
		sql = "CREATE UNIQUE INDEX "
	}
	sql += sqlite.Quote(index.Name) + " ON " + sqlite.Quote(w.Name) + " " + w.terms(index.Terms)
	if index.Where != "" {
		sql += " WHERE " + index.Where
	}
	return sql
}

func (w ddl) terms(terms []Term) string {
	parts := make([]string, len(terms))
	for i, term := range terms {
		parts[i] = term.SQL
		if w.collateAll || term.Column < 0 || term.Collation != w.Columns[term.Column].Collation {
			parts[i] += " COLLATE " + sqlite.Quote(term.Collation)
		}
		if term.Desc {
			parts[i] += " DESC"
		}
	}
	return "(" + strings.Join(parts, ", ") + ")"
}
