package postgres

import (
	"github.com/freshet-db/freshet/ivm/internal/replication"
	"github.com/freshet-db/freshet/ivm/postgres/internal/catalog"
	"github.com/freshet-db/freshet/ivm/postgres/internal/mapping"
)

// Errors to match with errors.Is.
var (
	ErrRefused = catalog.ErrRefused     // a table cannot be followed as it is; the text says what to do
	ErrInexact = mapping.ErrInexact     // a numeric would have to be rounded; see Options.RoundNumerics
	ErrStopped = replication.ErrStopped // the follower has been closed
)

// TableError is why a table cannot be followed.
type TableError struct {
	// Table is as Options.Tables has it.
	Table string
	// Err wraps [ErrRefused], or is ivm.ErrUnknownTable.
	Err error
}

func (e *TableError) Error() string { return "table " + e.Table + ": " + e.Err.Error() }

// Unwrap returns Err.
func (e *TableError) Unwrap() error { return e.Err }

func leftOut(c *catalog.Catalog) (causes []error) {
	for _, left := range c.LeftOut {
		causes = append(causes, &TableError{left.Table, left.Err})
	}
	return causes
}
