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
	// Load replaces the followed tables and views with new ones, which step fills.
	Load(ctx context.Context, definitions []schema.Definition, step Step) error
	// Apply has step change the tables of the last Load. It does not wait for the disk, so a power cut may take a
	// file back to an earlier step.
	Apply(ctx context.Context, step Step) error
	// Save moves to a position with no change to the tables. No power cut takes a file back past it, or past a Load.
	Save(ctx context.Context, position Position) error
	// Reindex gives the tables of the last Load the indexes of their new definitions, none of which is unique.
	Reindex(ctx context.Context, definitions []schema.Definition) error
}

// Position is the point in the source's history that a store has reached, as text that only the source
// reads. It is empty before the first Load, and must not be afterwards.
type Position string

// Step makes changes, and returns the position that they lead to. A store calls it at most once, so it may
// fetch them as it goes. It must return the first error of its Tx.
type Step func(Tx) (Position, error)

// Tx is the followed tables, in the course of a Step.
type Tx interface {
	// Write makes a change.
	Write(Change) error
	// Row returns the row with a key, as a Put would give it, or nil. It sees what has been written. The key
	// must be spelt as the row has it, whatever its collation.
	Row(table string, key value.Row) (value.Row, error)
}

// Change is one change to a table. A store may keep its Values.
type Change struct {
	Op     Op
	Table  string
	Values value.Row
}

// Op is what a Change does. A row's key is its table's locator: the rowid, or else the primary key.
type Op uint8

const (
	// Put adds or replaces a row. It has a value for each column but virtual ones, and then the rowid if
	// that has no alias.
	Put Op = iota
	// Delete removes the row, if any, whose key is Values.
	Delete
	// Clear removes every row.
	Clear
)
