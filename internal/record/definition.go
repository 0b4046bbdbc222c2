package record

import (
	"regexp"
	"strings"

	"github.com/freshet-db/freshet/internal/schema"
	"github.com/freshet-db/freshet/internal/sqlite"
	"github.com/freshet-db/freshet/internal/value"
)

// A table is recorded with all that a query can depend on, and nothing that acts on a write: the
// effects of triggers, foreign keys and defaults are in the recorded rows already.
//
// Its primary key is always what its rows are stored under. A primary key beside a rowid becomes UNIQUE,
// so that either store takes the rowids, on which the order of tied rows depends.

var plainType = regexp.MustCompile(`^[\w ]*(\([-+\d, ]+\))?$`)

// createTable returns the definition of a table. Unless types are enforced, it is not STRICT.
func createTable(t *schema.Table, enforced bool) string {
	var parts, options []string
	for at, c := range t.Columns {
		if c.Hidden {
			continue
		}
		switch {
		case t.Strict && !enforced && c.Affinity == value.BlobAffinity:
			c.Type = ""
		case t.Rowid < 0 && t.NullableKey() && strings.EqualFold(c.Type, "INTEGER"):
			c.Type = "INT" // or the key would become the rowid
		case !plainType.MatchString(c.Type):
			c.Type = sqlite.Quote(c.Type)
		}
		part := strings.TrimSpace(sqlite.Quote(c.Name) + " " + c.Type)
		if c.Collation != "BINARY" {
			part += " COLLATE " + sqlite.Quote(c.Collation)
		}
		switch {
		case at == t.Rowid:
			part += " PRIMARY KEY"
		case c.Generated != "":
			part += " AS (" + c.Generated + ")"
		case c.NotNull:
			part += " NOT NULL"
		}
		parts = append(parts, part)
	}
	if t.Rowid < 0 {
		if parts = append(parts, "PRIMARY KEY "+terms(t, t.PrimaryKey)); !t.NullableKey() {
			options = append(options, " WITHOUT ROWID")
		}
	}
	for _, index := range t.Indexes {
		if automatic(index) && index.Unique && (!index.Primary || t.Rowid >= 0) {
			parts = append(parts, "UNIQUE "+terms(t, index.Terms))
		}
	}
	if t.Strict && enforced {
		options = append(options, " STRICT")
	}
	return "CREATE TABLE " + sqlite.Quote(t.Name) + " (" + strings.Join(parts, ", ") + ")" + strings.Join(options, ",")
}

// automatic reports whether an index comes of a constraint.
func automatic(index *schema.Index) bool { return strings.HasPrefix(index.Name, "sqlite_") }

func createIndex(t *schema.Table, index *schema.Index) string {
	sql := "CREATE INDEX "
	if index.Unique {
		sql = "CREATE UNIQUE INDEX "
	}
	if sql += sqlite.Quote(index.Name) + " ON " + sqlite.Quote(t.Name) + " " + terms(t, index.Terms); index.Where != "" {
		sql += " WHERE " + index.Where
	}
	return sql
}

func terms(t *schema.Table, list []schema.Term) string {
	parts := make([]string, len(list))
	for i, term := range list {
		if parts[i] = term.SQL; term.Column < 0 || term.Collation != t.Columns[term.Column].Collation {
			parts[i] += " COLLATE " + sqlite.Quote(term.Collation)
		}
		if term.Desc {
			parts[i] += " DESC"
		}
	}
	return "(" + strings.Join(parts, ", ") + ")"
}
