package storage

import (
	"iter"
	"strings"

	"github.com/tidwall/btree"

	"github.com/freshet-db/freshet/internal/key"
	"github.com/freshet-db/freshet/internal/seq"
)

// Memory is the backend that keeps each store in a B-tree. It cannot fail.
type Memory struct{}

// Store implements Backend.
func (Memory) Store(int, func(error)) Storage {
	// Narrow nodes, since most stores are far larger than the processor's cache and change at random.
	return &memoryStore{tree: btree.NewBTreeGOptions(pair.less, btree.Options{Degree: 8, NoLocks: true}), bytes: new(int)}
}

// Close implements Backend.
func (Memory) Close() error { return nil }

type memoryStore struct {
	tree  *btree.BTreeG[pair]
	bytes *int // resident values keep it up as they change
	// fetched is some values that Get has found. A group is fetched for each change, and a hash finds it in a fifth of the time.
	fetched key.Map[Value]
}

const mostFetched = 4096

// keyBytes is the charge for a place in a B-tree, whose nodes are not full.
const keyBytes = 64

type pair struct {
	prefix uint64 // settles most comparisons without following the key's pointer
	key    string
	value  Value
}

func keyed(key string, value Value) pair { return pair{seq.Prefix(key), key, value} }

func (a pair) less(b pair) bool {
	if a.prefix != b.prefix {
		return a.prefix < b.prefix
	}
	if len(a.key) <= 8 && len(b.key) <= 8 {
		return len(a.key) < len(b.key)
	}
	return a.key < b.key
}

func setMeter(value Value, meter *int) {
	switch value := value.(type) {
	case *Page:
		value.meter = meter
	case *Group:
		value.meter = meter
	}
}

func (s *memoryStore) Set(key string, value Value) {
	s.release(s.tree.Set(keyed(key, value)))
	setMeter(value, s.bytes)
	*s.bytes += keyBytes + len(key) + value.Size()
}

func (s *memoryStore) release(old pair, found bool) {
	if found {
		s.fetched.Delete(old.key)
		setMeter(old.value, nil)
		*s.bytes -= keyBytes + len(old.key) + old.value.Size()
	}
}

func (s *memoryStore) Get(key string) (Value, bool) {
	if value := s.fetched.Get(key); value != nil {
		return value, true
	}
	found, ok := s.tree.Get(keyed(key, nil))
	if ok && s.fetched.Len() < mostFetched {
		s.fetched.Set(found.key, found.value)
	}
	return found.value, ok
}

func (s *memoryStore) Del(key string) { s.release(s.tree.Delete(keyed(key, nil))) }

func (s *memoryStore) Clear() {
	s.tree.Clear()
	s.bytes, s.fetched = new(int), key.Map[Value]{}
}

// evict clears the store, and tells the operators that have kept its values.
func (s *memoryStore) evict() {
	for _, value := range s.Scan("") {
		setMeter(value, nil)
		if page, ok := value.(*Page); ok {
			*page = Page{}
		}
	}
	s.Clear()
}

func (s *memoryStore) Scan(prefix string) iter.Seq2[string, Value] {
	return func(yield func(string, Value) bool) {
		s.tree.Ascend(keyed(prefix, nil), func(it pair) bool { return strings.HasPrefix(it.key, prefix) && yield(it.key, it.value) })
	}
}
