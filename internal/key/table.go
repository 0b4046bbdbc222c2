package key

import (
	"math/bits"
	"math/rand/v2"
)

// table is a hash table with linear probing. A lookup in a large one waits for one line of memory, where
// Go's map waits for three, and such waits are most of what a push costs.
type table[K comparable, V any] struct {
	slots []slot[K, V] // a power of two
	count int
	salt  uint64 // so that no input crowds one place
}

// slot holds the value under a code and a key. It is empty if the code is 0.
type slot[K comparable, V any] struct {
	key  K
	code uint64
	val  V
}

const leastSlots = 4

func (t *table[K, V]) home(code uint64) int {
	high, low := bits.Mul64(code^t.salt, 0x9e3779b97f4a7c15)
	at, _ := bits.Mul64((high^low)*0xd6e8feb86659fd93, uint64(len(t.slots)))
	return int(at)
}

// find returns the slot that has a key, or else the empty one where it belongs.
func (t *table[K, V]) find(code uint64, key K) int {
	for at := t.home(code); ; at = (at + 1) & (len(t.slots) - 1) {
		if s := &t.slots[at]; s.code == 0 || s.code == code && s.key == key {
			return at
		}
	}
}

func (t *table[K, V]) get(code uint64, key K) (val V) {
	if t.count == 0 {
		return val
	}
	return t.slots[t.find(code, key)].val
}

// at returns the slot of a key, and whether it has had to add that.
func (t *table[K, V]) at(code uint64, key K) (s *slot[K, V], added bool) {
	if 3*t.count >= 2*len(t.slots) {
		t.resize(max(2*len(t.slots), leastSlots))
	}
	s = &t.slots[t.find(code, key)]
	if s.code != 0 {
		return s, false
	}
	t.count++
	s.key, s.code = key, code
	return s, true
}

func (t *table[K, V]) delete(code uint64, key K) {
	if t.count == 0 {
		return
	}
	gap, mask := t.find(code, key), len(t.slots)-1
	if t.slots[gap].code == 0 {
		return
	}
	// A search stops at a gap, so each later slot of the run moves back into it, unless that is before its home.
	for at := (gap + 1) & mask; t.slots[at].code != 0; at = (at + 1) & mask {
		if (at-t.home(t.slots[at].code))&mask >= (at-gap)&mask {
			t.slots[gap], gap = t.slots[at], at
		}
	}
	t.slots[gap] = slot[K, V]{}
	t.count--
	if len(t.slots) > 64*leastSlots && t.count < len(t.slots)/16 {
		t.resize(len(t.slots) / 4)
	}
}

// resize keeps the order of the slots, so it reads and writes memory in sequence.
func (t *table[K, V]) resize(slots int) {
	old := t.slots
	if old == nil {
		t.salt = rand.Uint64()
	}
	t.slots = make([]slot[K, V], slots)
	for _, s := range old {
		if s.code != 0 {
			t.slots[t.find(s.code, s.key)] = s
		}
	}
}

func (t *table[K, V]) each(yield func(V) bool) bool {
	for i := range t.slots {
		if t.slots[i].code != 0 && !yield(t.slots[i].val) {
			return false
		}
	}
	return true
}
