// Package operators holds the operators that queries are wired from, one to a file. Each file opens
// with its operator's meaning, delta rule, state and cost. The contract between them is in package graph.
package operators

import (
	"encoding/binary"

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
	store  storage.Storage
	lastID uint64
	pages  spares[storage.Page]
}

func newStateful(node *graph.Node) stateful {
	return stateful{base: base{node}, store: node.Graph().Store()}
}

// newID returns a short key that is not a prefix of any other that it returns.
func (s *stateful) newID() string {
	s.lastID++
	var buf [binary.MaxVarintLen64]byte
	return string(binary.AppendUvarint(buf[:0], s.lastID))
}

// empty is a partition that can never have a row.
type empty struct{}

func (empty) Read()       {}
func (empty) Trim(string) {}
func (empty) Close()      {}

// eager is embedded in partitions that are not lazy.
type eager struct{}

func (eager) Trim(string) { panic("trimmed a partition that is not lazy") }
