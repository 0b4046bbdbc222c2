package catalog

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/freshet-db/freshet/internal/schema"
	"github.com/freshet-db/freshet/internal/sqlite"
	"github.com/freshet-db/freshet/internal/value"
	"github.com/freshet-db/freshet/ivm/postgres/internal/mapping"
)

// Table is a table that can be followed, and the form of its copy.
type Table struct {
	Name      string      // of the copy
	Relations []*Relation // the table, and then its partitions
	Columns   []Column
	// Key is the places of the columns that tell rows apart. If it is empty, rows may be equal, and the copy
	// has a rowid after its columns.
	Key  []int
	Salt uint64 // of the hash that such a rowid is

	keyOrigin uint32 // of the key's index. Before another took its place, the key may not have been unique.
	filter    string // the publication's
}

// Column is a column of a copy.
type Column struct {
	*Attribute
	mapping.Mapping
}

// Column returns the place of the named column, or -1.
func (t *Table) Column(name string) int {
	return slices.IndexFunc(t.Columns, func(c Column) bool { return c.Name == name })
}

// Value converts the text of a column's value, which is nil for NULL.
func (t *Table) Value(at int, text []byte) (v value.Value, err error) {
	c := &t.Columns[at]
	switch {
	case text != nil:
		v, err = c.Decode(text)
	case c.NotNull:
		err = ErrChanged
	}
	if err != nil {
		return v, fmt.Errorf("column %s.%s: %w", t.Name, c.Name, err)
	}
	return v, nil
}

func (t *Table) leaves() []*Relation {
	return slices.DeleteFunc(slices.Clone(t.Relations), func(r *Relation) bool { return !r.Leaf() })
}

// EmptiedBy reports whether truncating some relations leaves no row in the table.
func (t *Table) EmptiedBy(truncated []uint32) bool {
	spared := func(r *Relation) bool { return !slices.Contains(truncated, r.OID) }
	return !spared(t.Relations[0]) || !slices.ContainsFunc(t.leaves(), spared)
}

// Select returns Postgres's query for the rows.
func (t *Table) Select() string {
	names := make([]string, len(t.Columns))
	for i, c := range t.Columns {
		names[i] = Quote(c.Name)
	}
	sql := "SELECT " + strings.Join(names, ", ") + " FROM " + t.Relations[0].SQL
	sql += " WHERE (" + cmp.Or(t.filter, "true") + ")"
	if t.Relations[0].Leaf() {
		return sql
	}
	// Postgres also scans a partition that was attached after the snapshot, which may be gone by the next check.
	var described []uint32
	for _, r := range t.Relations {
		described = append(described, r.OID)
	}
	return sql + " AND tableoid" + among(described)
}

func (t *Table) definition() schema.Definition {
	var parts, key []string
	for _, c := range t.Columns {
		part := sqlite.Quote(c.Name) + " " + c.Declared
		if c.Collation != "" {
			part += " COLLATE " + c.Collation
		}
		if c.NotNull {
			part += " NOT NULL"
		}
		parts = append(parts, part)
	}
	for _, at := range t.Key {
		key = append(key, t.Columns[at].term())
	}
	options := ""
	if len(key) > 0 {
		parts = append(parts, "PRIMARY KEY ("+strings.Join(key, ", ")+")")
		if len(key) > 1 || t.Columns[t.Key[0]].Declared != "INTEGER" {
			options = " WITHOUT ROWID"
		}
	}
	create := fmt.Sprintf("CREATE TABLE %s (%s)%s", sqlite.Quote(t.Name), strings.Join(parts, ", "), options)
	return schema.Definition{Name: t.Name, Statements: append([]string{create}, t.indexes(key)...)}
}

// term returns the column as a term of a key or an index. Views can seek only under SQLite's own collations.
func (c Column) term() string {
	if c.Collation == "" || c.Collation == value.RTrim.Name {
		return sqlite.Quote(c.Name)
	}
	return sqlite.Quote(c.Name) + " COLLATE BINARY"
}

// indexes are never unique or partial: Postgres checks the first, and the second is in its dialect.
func (t *Table) indexes(key []string) (statements []string) {
	seen := [][]string{nil, key}
	for _, index := range t.Relations[0].Indexes {
		var terms []string
		for _, term := range index.Terms {
			at := t.Column(term.Column)
			if at < 0 {
				break
			}
			sql := t.Columns[at].term()
			if term.Desc {
				sql += " DESC"
			}
			terms = append(terms, sql)
		}
		if !slices.ContainsFunc(seen, func(other []string) bool { return slices.Equal(other, terms) }) {
			seen = append(seen, terms)
			statements = append(statements, fmt.Sprintf("CREATE INDEX %s ON %s (%s)",
				sqlite.Quote(t.Name+": "+index.Name), sqlite.Quote(t.Name), strings.Join(terms, ", ")))
		}
	}
	return statements
}
