// Package table is the contract between a store's tables and the queries that read them.
package table

import (
	"github.com/freshet-db/freshet/internal/expr"
	"github.com/freshet-db/freshet/internal/schema"
	"github.com/freshet-db/freshet/internal/sqlite"
	"github.com/freshet-db/freshet/internal/value"
)

// Session is the connection that readers use for now. Its owner keeps a read transaction open on it
// while they read, and may swap it for another between steps. A store that is no file ignores it.
type Session struct{ Conn *sqlite.Conn }

// Tables is the tables of one store.
type Tables interface {
	// Table returns an ordinary table of the store's catalog, as a session sees it. It reads nothing.
	Table(session *Session, t *schema.Table) Table
}

// Table is the rows of one table. Tables of different sessions may be sized and sampled at the same
// time, as long as the state that each sees stays still.
type Table interface {
	Statistics
	// Abilities stay the same until the schema changes.
	Abilities() Abilities
	// Open returns a reader along a path, whose expressions it compiles with c. It reads nothing yet.
	Open(path *Path, c expr.Compiler) ReadCloser
}

// Abilities is what a table can do. None implies another.
type Abilities struct {
	// BuildsIndexes means that it serves any Built, PrimaryKey or Unordered path, with exactly the rows
	// asked for. Otherwise it serves Declared paths.
	BuildsIndexes bool
	// OldRows means that its changes bring their old rows, so that sources need not remember them.
	OldRows bool
	// OldRowsOnRequest means that they do while that is wanted, which is worth it if all of it is read anyway.
	OldRowsOnRequest bool
}

// Via is a kind of Path.
type Via uint8

// The kinds of path.
const (
	Declared   Via = iota // through an index of the schema, or in the table's own order
	Built                 // through an index made for the path; its expressions cannot fail
	PrimaryKey            // to the one row whose key is the bucket
	Unordered             // over all rows, in no order, once and to the end
)

// Path is a way through a table. It is immutable.
type Path struct {
	Via Via
	// Index is nil for the rowid. Keys are its terms as expressions.
	Index *schema.Index
	Keys  []expr.Term
	// Keep is set if a Built path stands for Index, and so is worth keeping up while nothing reads it.
	Keep bool

	First   expr.ID // stands for the table's first column in expressions; the others follow it
	Columns []int   // those that are read, in ascending order
	Tested  []int   // those among them that only Filter reads; a Declared path gives NULL for them
	// Wide rows have a place for each of the table's columns, as the rows of changes do. Others have
	// only Columns. A table that builds indexes gives wide rows.
	Wide bool

	// Filter is what rows must pass, in the order in which to try it. On a Declared path it may read the
	// arguments of a Range.
	Filter []*expr.Expr
	Equal  []expr.Term // what the first values of a bucket fix
	Order  []expr.Term // a row's key within its bucket
	Sought int         // how many terms of Order tell rows apart

	// Sorted is how many of those terms, the last ones, a Declared path's index does not give. They must
	// be InSQL. SQLite finds the first Chunk rows in their order, and scans again if more are wanted.
	// Without a Chunk it sorts all rows.
	Sorted, Chunk int
}

// Position returns the column of the table that e is, or -1.
func (p *Path) Position(t *schema.Table, e *expr.Expr) int {
	if at := int(e.ID - p.First); e.Op == expr.Column && at >= 0 && at < len(t.Columns) {
		return at
	}
	return -1
}

// Change is the net change of one row of a table in a push. A table without OldRows gives the row's
// Locator in place of Old, by which a source finds what it remembers.
type Change struct {
	Old, New value.Row
	Locator  string
}

// Range is the part of an index to read.
type Range struct {
	Bucket string // the key of the values that the index's equality terms must have
	From   string // the first key of interest
	After  bool   // From itself is of no interest
	To     string // unless it is empty, this key and those after it are of no interest
	Args   value.Row
}

// Visitor takes rows in key order, and reports whether it wants another. Along a Declared path, a nil
// row stands for one that was read and has failed the filter.
type Visitor interface {
	Visit(key string, row value.Row) bool
}

// Reader reads the present state of one index. It may give rows past the end of the range.
type Reader interface {
	Read(Range, Visitor) error
}

// ReadCloser is a Reader that holds on to something until it is closed.
type ReadCloser interface {
	Reader
	Close()
}
