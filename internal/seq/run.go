package seq

import (
	"encoding/binary"
	"math/bits"
	"slices"
)

// Entry is a value under a key.
type Entry[V any] struct {
	prefix uint64 // the key's first bytes, so that most comparisons follow no pointer
	Key    string
	Val    V
}

// Run is a short slice of entries in key order: a leaf of a Tree, or a page of an operator's state.
type Run[V any] []Entry[V]

// smallRun is the room that a run starts with.
const smallRun = 4

// Prefix returns a key's first bytes as a number. Where two keys' prefixes differ, they order the keys.
func Prefix(key string) uint64 {
	if len(key) >= 8 {
		return binary.BigEndian.Uint64([]byte(key[:8]))
	}
	var p uint64
	for i := range len(key) {
		p |= uint64(key[i]) << (56 - 8*i)
	}
	return p
}

// Search returns the position of the first entry at or after key, and whether that entry has the key.
func (r Run[V]) Search(key string) (int, bool) { return r.search(Prefix(key), key) }

func (r Run[V]) search(prefix uint64, key string) (int, bool) {
	if len(r) == 0 || prefix < r[0].prefix {
		return 0, false
	}
	// Find the first prefix that is not less by arithmetic, since the processor cannot predict such branches.
	lo := 0
	for n := len(r); n > 0; n >>= 1 {
		_, less := bits.Sub64(r[lo+n>>1].prefix, prefix, 0)
		lo += (n + 1) >> 1 & -int(less)
	}
	for mid, hi := lo, len(r); lo < hi && r[lo].prefix == prefix; mid = int(uint(lo+hi) >> 1) {
		switch e := &r[mid]; {
		case e.prefix != prefix:
			hi = mid
		case len(key) <= 8 && len(e.Key) == len(key), e.Key == key:
			return mid, true
		case e.Key < key:
			lo = mid + 1
		default:
			hi = mid
		}
	}
	return lo, false
}

// Floor returns the position of the last entry at or before key, or 0 if there is none.
func (r Run[V]) Floor(key string) int { return r.floor(Prefix(key), key) }

func (r Run[V]) floor(prefix uint64, key string) int {
	// Keys that follow time or a counter lie along one edge of a tree, and so do most changes.
	if last := len(r) - 1; last < 1 || prefix < r[1].prefix {
		return 0
	} else if prefix > r[last].prefix {
		return last
	}
	i, found := r.search(prefix, key)
	if found || i == 0 {
		return i
	}
	return i - 1
}

// Insert adds an entry at position i, which must keep the order.
func (r *Run[V]) Insert(i int, key string, val V) {
	s := *r
	if cap(s) == 0 {
		s = make(Run[V], 0, smallRun)
	}
	s = append(s, Entry[V]{})
	copy(s[i+1:], s[i:])
	s[i] = Entry[V]{Prefix(key), key, val}
	*r = s
}

// Remove drops the entry at position i.
func (r *Run[V]) Remove(i int) { *r = slices.Delete(*r, i, i+1) }

// Split moves the upper part of a full run into a new one. After an insert at the very end it moves
// only two entries, so that ascending loads fill their runs. Were it one, keys that then descend into
// the gap before it would each split off a run of their own.
func (r *Run[V]) Split(inserted int) Run[V] {
	s, at := *r, len(*r)/2
	if inserted == len(s)-1 {
		at = inserted - 1
	}
	upper := append(make(Run[V], 0, len(s)), s[at:]...)
	clear(s[at:])
	*r = s[:at]
	return upper
}
