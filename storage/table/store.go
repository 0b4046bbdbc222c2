package table

import (
	"context"
	"errors"
	"time"

	"github.com/freshet-db/freshet/internal/mutation"
	"github.com/freshet-db/freshet/internal/schema"
	"github.com/freshet-db/freshet/internal/sqlite"
	"github.com/freshet-db/freshet/internal/value"
)

// Store is where tables live. One goroutine uses it at a time, except where a method says otherwise.
type Store interface {
	Catalog
	Snapshots
	Changes
	Writer
	Close() error
}

// Traits say what a store can do. They change only with a Batch that is a Reset.
type Traits struct {
	// Isolated means that a snapshot does not see later writes. The store can then be written by anyone at
	// any time, and forked.
	Isolated bool
	// RunsSQL means that a snapshot's connection has the rows, and not only the schema.
	RunsSQL bool
	// NoIndexes says why operators cannot read its tables in the order of their keys. It is empty if they can.
	NoIndexes string
	// NoRows says why batches have no rows, but only tables to read anew. It is empty if they have.
	NoRows string
}

// Catalog is the tables, as of the open snapshot.
type Catalog interface {
	Tables
	Traits() Traits
	// Describe returns a table or view, or nil if there is none.
	Describe(name string) (*schema.Table, error)
	// Indexes counts those that the store has built for queries, and keeps up.
	Indexes() int
	// Scan passes each row of a table to visit. Generated columns may be NULL.
	Scan(t *schema.Table, visit func(value.Row)) error
}

// Snapshots is how a store is read. It has one snapshot of its own, which moves forward on request.
type Snapshots interface {
	// Advance opens a snapshot of the newest committed state, unless one is open, and returns what has changed
	// since the last. It may leave the rows out if reading them would take longer than rebuild, if any, says.
	// The batch is valid until Release.
	Advance(rebuild func() time.Duration) (Batch, error)
	// Conn returns the connection that reads the open snapshot. It stays the same until a Reset.
	Conn() *sqlite.Conn
	// Position names the state of the last Advance.
	Position() string
	// Release closes the snapshot, so that it holds no writer up.
	Release()
	// Fork opens the snapshot anew, and a second of the same state. Advance must follow, even after an
	// error. It is for an isolated store.
	Fork() (Fork, error)
	// Twin opens a second reader of the open snapshot, which must be closed before that is. It fails with
	// ErrOvertaken if there has been a commit since.
	Twin() (Fork, error)
}

// Fork is a snapshot that another goroutine may read while the store moves on.
type Fork interface {
	Conn() *sqlite.Conn
	// Close fails if what was read cannot be trusted.
	Close() error
}

// ErrLater means that a long read would harm the store's writers now, and may not in a moment.
var ErrLater = errors.New("the store is leaving a gap between reads")

// ErrOvertaken means that commits have got in the way, and that another attempt may succeed.
var ErrOvertaken = errors.New("the database changed too much meanwhile")

// Changes is how a store learns what to report, and says when there is something.
type Changes interface {
	// Watch has batches report a table from the next Advance on, or changes what they report of it. Until
	// the store has prepared for that, it reports the table as one to reload.
	Watch(table string, want Want)
	Unwatch(table string)
	// Prepare does a moment's work towards reporting a watched table as wanted, in the open snapshot. It
	// reports whether no more can be done. What is left also goes on with each Advance.
	Prepare(table string) (ready bool)
	// Wait blocks until Changed is worth asking. It returns false once ctx ends, and at once if the store is
	// written only through Apply. It may be called at any time, by one goroutine.
	Wait(ctx context.Context) bool
	// Changed reports whether Advance may have something to report. No snapshot may be open.
	Changed() bool
}

// Want is what is wanted of a table's changes.
type Want struct {
	Columns []int // ascending; the others may be left NULL, and changes to them unreported
	All     bool  // and every column that is stored, besides
	OldRows bool  // at the price of a copy of the table
}

// Writer is how a store is written. The caller must Advance after each call that succeeds.
type Writer interface {
	// Apply makes all of the changes or none.
	Apply(ctx context.Context, changes []mutation.Change) error
	// Define runs CREATE statements, all or none.
	Define(ctx context.Context, statements string) error
}
