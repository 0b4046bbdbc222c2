package key

import (
	"encoding/binary"
	"hash/maphash"
	"iter"
	"strings"
)

// Map is a hash map from keys. A short key, such as a small integer's, is held in the table itself, so
// finding it follows no pointer. The zero Map is empty.
type Map[V any] struct {
	short table[struct{}, V] // by the packed key
	long  table[string, V]   // by a hash of the key
}

const shortKey = 7

var seed = maphash.MakeSeed()

// pack returns a short key as a number, never 0, that no other key has.
func pack(k string) uint64 {
	end := uint64(1) << (8 * len(k))
	if tail := len(k) - 4; tail >= 0 { // two reads that overlap
		return end | uint64(binary.LittleEndian.Uint32([]byte(k[:4]))) | uint64(binary.LittleEndian.Uint32([]byte(k[tail:])))<<(8*tail)
	}
	for i := range len(k) {
		end |= uint64(k[i]) << (8 * i)
	}
	return end
}

func hash(k string) uint64 { return maphash.String(seed, k) | 1 }

// Get returns the value under k, or the zero value. It does not keep k.
func (m *Map[V]) Get(k string) V {
	if len(k) <= shortKey {
		return m.short.get(pack(k), struct{}{})
	}
	return m.long.get(hash(k), k)
}

// At returns the place of the value under k, which is added as the zero value if need be. The place lasts
// until the next call that may change the map.
func (m *Map[V]) At(k string) *V { return m.at(k, false) }

// AtCopy is At for a key that is borrowed.
func (m *Map[V]) AtCopy(k string) *V { return m.at(k, true) }

func (m *Map[V]) at(k string, borrowed bool) *V {
	if len(k) <= shortKey {
		s, _ := m.short.at(pack(k), struct{}{})
		return &s.val
	}
	s, added := m.long.at(hash(k), k)
	if added && borrowed {
		s.key = strings.Clone(k)
	}
	return &s.val
}

// Set inserts or overwrites.
func (m *Map[V]) Set(k string, v V) { *m.At(k) = v }

// Delete removes k, if it is there. It does not keep k.
func (m *Map[V]) Delete(k string) {
	if len(k) <= shortKey {
		m.short.delete(pack(k), struct{}{})
	} else {
		m.long.delete(hash(k), k)
	}
}

// Len returns the number of keys.
func (m *Map[V]) Len() int { return m.short.count + m.long.count }

// Values yields the values in any order. The map must not change meanwhile.
func (m *Map[V]) Values() iter.Seq[V] {
	return func(yield func(V) bool) { _ = m.short.each(yield) && m.long.each(yield) }
}
