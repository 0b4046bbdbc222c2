// Package graph is the contract between operators, and the order in which they run. It knows no SQL.
// It is not part of the API for users, which is package ivm, and it may change in any release.
//
// An operator serves partitions. A partition is the stream of rows that the operator gives for one
// tuple of arguments, in the order of their keys. It has one consumer, which pulls the rows that it
// needs and from then on is pushed every change to them.
//
// A push is a whole transaction. Tables move to their new state first, and then each operator runs
// once, inputs before consumers. So whatever an operator reads during a push is already new.
package graph

import "github.com/freshet-db/freshet/internal/value"

// Change is the net change of the row under one key. Old is nil if the row arrives, and New if it
// departs. A row whose key changes departs and arrives. Rows are immutable and may be kept.
type Change struct {
	Key      string
	Old, New value.Row
}

// Operator is a node that serves partitions.
type Operator interface {
	// Open returns a partition from which nothing has been read. It may keep args.
	Open(args value.Row, out Consumer) Partition
	// Node returns the operator's place in the graph.
	Node() *Node
}

// Partition is one stream of rows. Its frontier is the last key read, or infinity once it is exhausted.
//
// A lazy partition gives its rows in key order and can stop and be trimmed. Any other is read once,
// to its end, in any order. Each operator says which it serves.
type Partition interface {
	// Read passes the rows past the frontier to the consumer's Row until that returns false.
	Read()
	// Trim moves the frontier back to key, if it is further on. The consumer forgets the rows past
	// key by itself: no change is pushed for them.
	Trim(key string)
	// Close frees all that the partition holds.
	Close()
}

// Consumer takes a partition's rows.
type Consumer interface {
	// Row takes a row that Read found, and reports whether it wants another.
	Row(key string, row value.Row) bool
	// Push takes a change at or before the frontier. A push brings at most one for each key, in any
	// order. The consumer must not call the partition from here; it does that when its own turn comes.
	Push(Change)
}
