package key

import "iter"

// Map is a hash map from keys. A short key, such as a small integer's, is held in the table itself, so
// finding it follows no pointer. The zero Map is empty.
type Map[V any] struct {
	short map[uint64]V
	long  map[string]V
	empty V // a copy of the value under "", which is all that many maps hold
}

// pack returns a key of up to seven bytes as a number that no other key has.
func pack(k string) (packed uint64, ok bool) {
	if len(k) > 7 {
		return 0, false
	}
	packed = 1
	for i := range len(k) {
		packed = packed<<8 | uint64(k[i])
	}
	return packed, true
}

// Get returns the value under k, or the zero value. It does not keep k.
func (m *Map[V]) Get(k string) V {
	if k == "" {
		return m.empty
	}
	if packed, ok := pack(k); ok {
		return m.short[packed]
	}
	return m.long[k]
}

// Set inserts or overwrites.
func (m *Map[V]) Set(k string, v V) {
	if k == "" {
		m.empty = v
	}
	if m.short == nil {
		m.short, m.long = map[uint64]V{}, map[string]V{}
	}
	if packed, ok := pack(k); ok {
		m.short[packed] = v
	} else {
		m.long[k] = v
	}
}

// Delete removes k, if it is there. It does not keep k.
func (m *Map[V]) Delete(k string) {
	if k == "" {
		var none V
		m.empty = none
	}
	if packed, ok := pack(k); ok {
		delete(m.short, packed)
	} else {
		delete(m.long, k)
	}
}

// Len returns the number of keys.
func (m *Map[V]) Len() int { return len(m.short) + len(m.long) }

// Values yields the values in any order. The map must not change meanwhile.
func (m *Map[V]) Values() iter.Seq[V] {
	return func(yield func(V) bool) {
		for _, v := range m.short {
			if !yield(v) {
				return
			}
		}
		for _, v := range m.long {
			if !yield(v) {
				return
			}
		}
	}
}
