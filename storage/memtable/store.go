// Package memtable is the memory store: tables held in RAM, for data that lives elsewhere.
//
// It enforces primary keys and NOT NULL, and applies affinity, defaults and generated columns. The
// schema lives in an empty SQLite database, which checks definitions and queries.
package memtable

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/sqlc-dev/meyer/ast"
	"github.com/sqlc-dev/meyer/parser"

	"github.com/freshet-db/freshet/internal/mutation"
	"github.com/freshet-db/freshet/internal/schema"
	"github.com/freshet-db/freshet/internal/sqlite"
	"github.com/freshet-db/freshet/internal/value"
	"github.com/freshet-db/freshet/storage/table"
)

// Store is a set of tables. One goroutine may use it at a time.
type Store struct {
	// Collations are the user's own, by name in upper case, which primary keys may use.
	Collations map[string]*value.Collation

	conn    *sqlite.Conn
	tables  map[string]*Table // by name in lower case
	layouts map[*mutation.Target]*layout
	changed []*Table
	deltas  []table.Delta // one for each of changed
	written table.Batch   // for the next Advance
	copied  *copied       // nil unless the store follows another database
}

// New returns an empty store that keeps its schema in conn, an empty database.
func New(conn *sqlite.Conn) (*Store, error) {
	s := &Store{conn: conn, tables: map[string]*Table{}, layouts: map[*mutation.Target]*layout{}}
	return s, conn.Script("PRAGMA foreign_keys = OFF; PRAGMA ignore_check_constraints = ON")
}

// ErrDefinition is the error of a statement that the memory store does not take.
var ErrDefinition = errors.New("the memory store takes only CREATE TABLE, CREATE INDEX and CREATE VIEW")

// Define implements table.Store.
func (s *Store) Define(_ context.Context, sql string) error {
	stmts, err := parser.ParseString(sql)
	if err != nil {
		return err
	}
	var created []string
	for _, stmt := range stmts {
		name, ok := defines(stmt)
		if !ok {
			return fmt.Errorf("%w, not %.60q", ErrDefinition, sql[stmt.Pos():stmt.End()])
		}
		if err := s.copied.admits(&mutation.Target{Table: name}); err != nil {
			return err
		}
		created = append(created, name)
	}
	if err := s.conn.Exec("BEGIN"); err != nil {
		return err
	}
	loaded := map[string]*Table{}
	err = s.conn.Script(sql)
	for i := 0; i < len(created) && err == nil; i++ {
		loaded[value.Lower(created[i])], err = s.load(created[i])
	}
	if err == nil {
		err = s.conn.Exec("COMMIT")
	}
	if err != nil {
		return errors.Join(err, s.conn.Exec("ROLLBACK"))
	}
	s.written = table.Batch{Redefined: true}
	for name, t := range loaded {
		if old := s.tables[name]; old != nil {
			old.Schema = t.Schema
		} else if t != nil {
			s.tables[name] = t
		}
	}
	return nil
}

// defines returns the table that an allowed statement creates or indexes.
func defines(stmt ast.Stmt) (table string, ok bool) {
	inMain := func(name *ast.QualifiedName) bool {
		return name.Schema == nil || value.Lower(name.Schema.Name) == "main"
	}
	switch stmt := stmt.(type) {
	case *ast.CreateTableStmt:
		return stmt.Name.Name.Name, !stmt.Temp && stmt.Select == nil && inMain(stmt.Name)
	case *ast.CreateIndexStmt:
		return stmt.Table.Name, true
	case *ast.CreateViewStmt:
		return "", !stmt.Temp && inMain(stmt.Name)
	}
	return "", false
}

// load returns an empty table for a definition, or nil if the name is not a table's.
func (s *Store) load(name string) (*Table, error) {
	described, err := schema.Load(s.conn, name)
	if err != nil || described == nil || described.Kind != schema.Ordinary {
		return nil, err
	}
	if len(described.PrimaryKey) > 0 && described.Rowid >= 0 && described.Columns[described.Rowid].Hidden {
		described.Columns, described.Rowid = described.Columns[:described.Rowid], -1 // the key serves alone
	}
	described.NullIsKey = true
	for _, index := range described.Indexes {
		index.Unique = index.Primary // no other is checked, so no other may be relied on
	}
	return newTable(described, s.Collations)
}

// Named returns the named table, or nil.
func (s *Store) Named(name string) *Table { return s.tables[value.Lower(name)] }

// Describe returns the named table or view, or nil.
func (s *Store) Describe(name string) (*schema.Table, error) {
	if t := s.Named(name); t != nil {
		return t.Schema, nil
	}
	return schema.Load(s.conn, name)
}

// Indexes returns the number of indexes being kept up.
func (s *Store) Indexes() (n int) {
	for _, t := range s.tables {
		n += len(t.indexes)
	}
	return n
}

// Apply implements table.Store.
func (s *Store) Apply(_ context.Context, changes []mutation.Change) error {
	s.Release()
	err := s.applyAll(changes)
	for _, t := range s.changed {
		t.end(err == nil)
		s.deltas = append(s.deltas, table.Delta{Table: t.Schema.Name, Changes: t.changes, OldRows: true})
	}
	if err == nil {
		s.written = table.Batch{Committed: true, Deltas: s.deltas}
	}
	return err
}

func (s *Store) applyAll(changes []mutation.Change) (err error) {
	defer sqlite.Recover(&err, "a collation") // of a primary key, which runs before its row is changed
	for i := range changes {
		l, err := s.layout(changes[i].Target)
		if err != nil {
			return err
		}
		if !slices.Contains(s.changed, l.table) {
			s.changed = append(s.changed, l.table)
		}
		if err := s.apply(l, &changes[i]); err != nil {
			return fmt.Errorf("table %q: %w", l.table.Schema.Name, err)
		}
	}
	return nil
}
