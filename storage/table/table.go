// Package table is how sources read tables: the contract that both stores meet, and its
// implementation over a SQLite file's indexes.
package table

import "github.com/freshet-db/freshet/internal/value"

// Change is the net change of one row of a table in a push. A file gives no Old; it gives the row's
// Locator instead, by which a source finds what it remembers.
type Change struct {
	Old, New value.Row
	Locator  string
}

// Range is the part of an index to read.
type Range struct {
	Bucket string // the key of the values that the index's equality terms must have
	From   string // the first key of interest
	After  bool   // From itself is of no interest
}

// Visitor takes rows in key order, and reports whether it wants another.
type Visitor interface {
	Visit(key string, row value.Row) bool
}

// Reader reads the present state of one index. It may give rows that are not in the bucket.
type Reader interface {
	Read(Range, Visitor) error
}
