package storage

import (
	"iter"
	"strings"

	"github.com/tidwall/btree"
)

// Memory is the backend that keeps each store in a B-tree. It cannot fail.
type Memory struct{}

// Store implements Backend.
func (Memory) Store(int, func(error)) Storage { return &memoryStore{} }

// Close implements Backend.
func (Memory) Close() error { return nil }

type memoryStore struct{ tree btree.Map[string, Value] }

func (s *memoryStore) Set(key string, value Value) {
	switch value := value.(type) {
	case *Page:
		value.resident = true
	case *Group:
		value.resident = true
	}
	s.tree.Set(key, value)
}

func (s *memoryStore) Get(key string) (Value, bool) { return s.tree.Get(key) }
func (s *memoryStore) Del(key string)               { s.tree.Delete(key) }
func (s *memoryStore) Clear()                       { s.tree.Clear() }

func (s *memoryStore) Scan(prefix string) iter.Seq2[string, Value] {
	return func(yield func(string, Value) bool) {
		s.tree.Ascend(prefix, func(key string, value Value) bool {
			return strings.HasPrefix(key, prefix) && yield(key, value)
		})
	}
}
