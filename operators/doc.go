// Package operators holds the operators that queries are wired from, one to a file. Each file opens
// with its operator's meaning, delta rule, state and cost. The contract between them is in package graph.
//
// It is not part of the API for users, which is package ivm, and it may change in any release.
//
// # Keys
//
// A partition is a stream of rows in the order of their keys. Keys compare as SQLite compares the values, so
// operators never look at types, directions or collations. This is why a collation is given as a sort key and not
// as a comparison. A key's tags tell which terms are identity, which is how a diff knows that a row has moved.
//
// # What each holds
//
//	Source       the rows up to each frontier, unless the table's changes bring their old rows
//	ReadAhead    some rows past the frontier, to spread the cost of a read that sorts
//	Skip         a link for each distinct value of an index's first terms
//	Threshold    its input, sorted near the value of a subquery, or only the rows that pass
//	PartialSort  the runs up to the frontier
//	Nest         outer rows up to the frontier, to which it appends subqueries' values
//	Join         outer rows, and the inner rows that they use
//	EquiJoin     both inputs, by their join keys
//	Take         the window of a LIMIT and OFFSET
//	Cap, While   one key
//	Aggregate    totals, and an entry a row for min, max, group_concat and json_group_object
//	Distinct     a count for each value
//	Expand       nothing, or under a LIMIT the rows up to the frontier
//	Search       the full-text matches up to the frontier
//	Timed        the rows whose values are yet to change with the time
//	Window       each row up to the frontier, with its values
//	Recursion    its rows, those of each step, and under UNION the links between them
//	Index        every input row, once for all partitions
//
// Filter, Project, Order, Union and Values hold nothing.
//
// Take trims its input after each push, so the state after any churn equals that of a fresh start, but for
// ReadAhead's spare rows, the margin before a large offset and the rows that a Threshold has sorted. A LIMIT
// without ORDER BY uses it too, on the index's order, and so gives the rows that a fresh start would.
//
// State is in a storage.Storage, which can only scan by prefix. So ordered rows are kept as pages, with a directory
// in memory. An operator that holds much packs its pages into bytes. State on disk is built through sorted runs,
// since random inserts would each cost a page.
package operators

import (
	"encoding/binary"
	"math/bits"

	"github.com/freshet-db/freshet/graph"
	"github.com/freshet-db/freshet/storage"
)

// base is what every operator has.
type base struct{ node *graph.Node }

// Node implements graph.Operator.
func (b *base) Node() *graph.Node { return b.node }

// stateful is an operator with a store.
type stateful struct {
	base
	store  *storage.Movable
	lastID uint64
	pages  parked[*storage.Page]
	refs   spares[pageRef]
	// compact has short lists packed too, once much is held. It suits rows that are seldom read again.
	compact bool
}

func newStateful(node *graph.Node) stateful {
	return stateful{base: base{node}, store: node.Store()}
}

// newID returns a short key whose first byte is its length. Keys ascend, so that what is made together
// lies together in the store.
func (s *stateful) newID() string {
	s.lastID++
	return idKey(s.lastID)
}

func idKey(n uint64) string {
	var buf [9]byte
	binary.BigEndian.PutUint64(buf[1:], n)
	id := buf[bits.LeadingZeros64(n)/8:]
	id[0] = byte(len(id))
	return string(id)
}

// closed counts a partition out.
func (s *stateful) closed() {
	s.node.Partitions--
	if s.node.Partitions == 0 {
		s.pages.purge(s)
	}
}

// empty is a partition that can never have a row.
type empty struct{}

func (empty) Read()       {}
func (empty) Trim(string) {}
func (empty) Close()      {}

// eager is embedded in partitions that are not lazy.
type eager struct{}

func (eager) Trim(string) { panic("trimmed a partition that is not lazy") }
