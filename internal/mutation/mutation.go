// Package mutation describes row changes before a store has checked them.
package mutation

import (
	"errors"

	"github.com/freshet-db/freshet/internal/value"
)

// Op is what a Change does.
type Op uint8

// Update, Upsert and the deletes find their row by the primary key among the given columns.
const (
	Insert          Op = iota
	Update             // columns left out keep their values
	Upsert             // Update if the row is there, else Insert
	Delete             // fails if the row is missing
	DeleteIfPresent    // does not
	Clear              // deletes every row of the table
)

// Target names a table and some of its columns. Changes that name the same ones should share a
// Target, so that a store resolves the names once.
type Target struct {
	Table   string
	Columns []string
	feed    *Feed // that made it, if any
}

// Change is one row change. Values has a value for each of Target.Columns; a store may keep it.
type Change struct {
	Op     Op
	Target *Target
	Values value.Row
}

// Errors that both stores report alike.
var (
	ErrUnknownTable  = errors.New("unknown table")
	ErrUnknownColumn = errors.New("unknown column")
	ErrDuplicateKey  = errors.New("duplicate key")
	ErrMissingRow    = errors.New("no such row")
	ErrMissingKey    = errors.New("the primary key is missing")
	ErrNotNull       = errors.New("NULL in a NOT NULL column")
)
