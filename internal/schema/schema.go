// Package schema describes a database's tables, indexes and views, as SQLite reports them.
package schema

import (
	"slices"

	"github.com/freshet-db/freshet/internal/value"
)

// Table is a table or a view of the main schema.
type Table struct {
	Name    string
	SQL     string // its CREATE statement
	Kind    Kind
	Strict  bool
	Columns []Column // as declared, then a hidden one for a rowid that has no alias
	// Rowid is the column that holds the rowid. It is -1 in a WITHOUT ROWID table, and where
	// declared columns have taken all three of the rowid's names.
	Rowid      int
	PrimaryKey []Term   // as declared; empty if there is none
	Indexes    []*Index // by name; a primary key other than the rowid is among them
	// AutoIncrement is set if a rowid is never assigned twice.
	AutoIncrement bool
	Checks        []string // the SQL of its CHECK constraints
	// NullIsKey is set if the primary key tells rows apart even where it holds NULL, as on the memory store.
	NullIsKey bool
	Shadows   []string  // the tables that store a virtual one
	Text      *FullText // nil unless it is of FTS5
}

// Stored reports whether the table has a b-tree whose changes can be read.
func (t *Table) Stored() bool { return t.Kind == Ordinary || t.Kind == Shadow }

// Kind tells ordinary tables from the rest.
type Kind uint8

// The kinds of table.
const (
	Ordinary Kind = iota
	View
	Virtual
	Internal // SQLite's own
	Shadow   // a virtual table's backing store
)

// Column is one column of a table.
type Column struct {
	Name      string
	Type      string
	Affinity  value.Affinity
	Collation string // in upper case
	NotNull   bool
	Hidden    bool   // left out of SELECT *
	Default   string // SQL; "" if there is none
	Generated string // SQL; "" for a stored value
	Virtual   bool   // it is generated when read
}

// Index is an index of a table.
type Index struct {
	Name    string
	Unique  bool
	Primary bool
	Terms   []Term
	Where   string // SQL; "" unless the index is partial
	// Refused is set if SQLite will not read through it even for a query that repeats Where, as happens when it
	// folds a part of that away.
	Refused bool
}

// Term is a column or an expression of an index.
type Term struct {
	Column    int    // -1 for an expression
	SQL       string // the quoted name, or the expression
	Collation string // in upper case
	Desc      bool
}

// Column returns the position of the named column, or -1. It knows the rowid's names.
func (t *Table) Column(name string) int {
	name = value.Lower(name)
	at := slices.IndexFunc(t.Columns, func(c Column) bool { return value.Lower(c.Name) == name })
	if at < 0 && slices.Contains(rowidNames, name) {
		return t.Rowid
	}
	return at
}

var rowidNames = []string{"rowid", "_rowid_", "oid"}

// Locator returns what a row is stored under: the rowid, or else the primary key. It is empty for a
// table whose rowid cannot be named and that has no primary key without NULLs.
func (t *Table) Locator() []Term {
	if t.Rowid >= 0 {
		return []Term{t.term(t.Rowid)}
	}
	if t.NullableKey() && !t.NullIsKey {
		return nil
	}
	return t.PrimaryKey
}

// NullableKey reports whether the primary key may hold NULL.
func (t *Table) NullableKey() bool {
	return slices.ContainsFunc(t.PrimaryKey, func(k Term) bool { return !t.Columns[k.Column].NotNull })
}
