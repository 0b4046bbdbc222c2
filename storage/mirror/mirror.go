// Package mirror keeps copies of another database's tables, in the memory store or in a SQLite file. It
// knows nothing of where their changes come from. It is not part of the user's API.
package mirror

import (
	"context"

	"github.com/freshet-db/freshet/internal/schema"
	"github.com/freshet-db/freshet/internal/value"
)

// Store holds the followed tables, and refuses other writes to them. One goroutine may use it at a
// time. Each call is one step, which readers see whole. A call that fails changes nothing.
type Store interface {
	// Load replaces the followed tables and views with new ones, and fills them.
	Load(ctx context.Context, definitions []schema.Definition, rows Changes, to Position) error
	// Apply makes changes to the tables of the last Load, in order.
	Apply(ctx context.Context, changes Changes, to Position) error
}

// Position is the point in the source's history that a store has reached, as text that only the source
// reads. It is empty before the first Load, and must not be afterwards.
type Position string

// Changes passes changes to each, one at a time, and stops at its first error. A store calls it at most
// once, so it may fetch them as it goes.
type Changes func(each func(Change) error) error

// Change is one change to a table. A store may keep its Values.
type Change struct {
	Op      Op
	Table   string
	Columns []string // of a Patch
	Values  value.Row
}

// Op is what a Change does. A row's key is its table's locator: the rowid, or else the primary key.
type Op uint8

const (
	// Put adds or replaces a row. It has a value for each column but virtual ones, and then the rowid if
	// that has no alias.
	Put Op = iota
	// Patch sets some Columns of a row that must be there. They include the key, which finds the row.
	Patch
	// Delete removes the row, if any, whose key is Values.
	Delete
	// Clear removes every row.
	Clear
)
