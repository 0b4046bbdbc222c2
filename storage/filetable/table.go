// Package filetable is the SQLite store. It reads a file's tables through the indexes that its schema
// declares, and reports what any process writes there.
package filetable

import (
	"slices"

	"github.com/freshet-db/freshet/internal/expr"
	"github.com/freshet-db/freshet/internal/schema"
	"github.com/freshet-db/freshet/storage/table"
)

// Tables is the tables of whichever file a session's connection is open on.
type Tables struct{}

// Table implements table.Tables.
func (Tables) Table(session *table.Session, t *schema.Table) table.Table { return file{session, t} }

type file struct {
	session *table.Session
	schema  *schema.Table
}

// Abilities implements table.Table.
func (f file) Abilities() table.Abilities {
	// The old value of a virtual column is stored nowhere.
	return table.Abilities{OldRowsOnRequest: !slices.ContainsFunc(f.schema.Columns, func(c schema.Column) bool { return c.Virtual })}
}

// Open implements table.Table.
func (f file) Open(path *table.Path, c expr.Compiler) table.ReadCloser {
	return newReader(f, path, c)
}
