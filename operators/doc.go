// Package operators holds the operators that queries are wired from, one to a file. Each file opens
// with its operator's meaning, delta rule, state and cost. The contract between them is in package graph.
//
// It is not part of the API for users, which is package ivm, and it may change in any release.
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
