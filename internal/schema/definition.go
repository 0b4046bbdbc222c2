package schema

import (
	"fmt"
	"strings"

	"github.com/freshet-db/freshet/internal/sqlite"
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
func (t *Table) Copy() Definition {
	if t.Kind == View {
		return Definition{Name: t.Name, View: true, Statements: []string{t.SQL}}
	}
	var parts []string
	for at, column := range t.Columns {
		if !column.Hidden {
			parts = append(parts, t.copyColumn(at))
		}
	}
	if len(t.PrimaryKey) > 0 {
		parts = append(parts, "PRIMARY KEY "+termList(t.PrimaryKey))
	}
	var indexes []string
	for _, index := range t.Indexes {
		switch {
		case index.Primary:
		case strings.HasPrefix(index.Name, "sqlite_"): // a name that only a constraint can have
			parts = append(parts, "UNIQUE "+termList(index.Terms))
		default:
			indexes = append(indexes, t.copyIndex(index))
		}
	}
	create := "CREATE TABLE " + sqlite.Quote(t.Name) + " (" + strings.Join(parts, ", ") + ")"
	if t.Rowid < 0 {
		create += " WITHOUT ROWID"
	}
	return Definition{Name: t.Name, Statements: append([]string{create}, indexes...)}
}

func (t *Table) copyColumn(at int) string {
	column := t.Columns[at]
	sql := sqlite.Quote(column.Name)
	switch {
	case column.Type == "", t.Strict && strings.EqualFold(column.Type, "ANY"):
	case strings.EqualFold(column.Type, "INTEGER") && at != t.Rowid && len(t.PrimaryKey) == 1 && t.PrimaryKey[0].Column == at:
		sql += " INT" // or it could become the rowid, which "INTEGER PRIMARY KEY DESC" is not
	default:
		sql += " " + sqlite.Quote(column.Type)
	}
	if column.Collation != "BINARY" {
		sql += " COLLATE " + sqlite.Quote(column.Collation)
	}
	if column.Virtual {
		sql += " AS (" + column.Generated + ")"
	}
	if column.NotNull {
		sql += " NOT NULL"
	}
	return sql
}

func (t *Table) copyIndex(index *Index) string {
	sql := "CREATE INDEX "
	if index.Unique {
		sql = "CREATE UNIQUE INDEX "
	}
	if sql += sqlite.Quote(index.Name) + " ON " + sqlite.Quote(t.Name) + " " + termList(index.Terms); index.Where != "" {
		sql += " WHERE " + index.Where
	}
	return sql
}

func termList(terms []Term) string {
	parts := make([]string, len(terms))
	for i, term := range terms {
		if parts[i] = term.SQL + " COLLATE " + sqlite.Quote(term.Collation); term.Desc {
			parts[i] += " DESC"
		}
	}
	return "(" + strings.Join(parts, ", ") + ")"
}
