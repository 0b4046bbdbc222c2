package memtable

import (
	"encoding/binary"
	"slices"
	"strings"

	"github.com/freshet-db/freshet/internal/key"
	"github.com/freshet-db/freshet/internal/seq"
	"github.com/freshet-db/freshet/storage/table"
)

// bucket is the slots of some rows, in the order of their keys. The zero bucket is empty.
//
// Most hold a few rows, such as the comments on one issue. Those are packed into one slice, which takes a
// quarter of a tree's memory, is fetched from it at once, and gives the collector nothing to follow.
type bucket struct {
	few  packed
	many *seq.Tree[int32] // once they have outgrown mostPacked
}

// packed is entries end to end: each a key's length, the key and a slot.
type packed []byte

const (
	mostPacked = 256 // bytes, which a read copies
	slotBytes  = 4
)

// at returns the entry that starts at an offset, and the offset of the next. The key is borrowed.
func (p packed) at(start int) (k string, slot int32, next int) {
	end := start + 1 + int(p[start])
	return key.Borrow(p[start+1 : end]), int32(binary.LittleEndian.Uint32(p[end:])), end + slotBytes
}

// find returns where a key's entry lies. If it has none, both are where it belongs.
func (p packed) find(key string) (start, end int) {
	for ; start < len(p); start = end {
		var found string
		found, _, end = p.at(start)
		if found == key {
			return start, end
		}
		if found > key {
			break
		}
	}
	return start, start
}

// each yields the entries. Their keys are borrowed.
func (p packed) each(yield func(key string, slot int32) bool) {
	for start := 0; start < len(p); {
		key, slot, next := p.at(start)
		if !yield(key, slot) {
			return
		}
		start = next
	}
}

// set inserts or overwrites. The key may be borrowed.
func (b *bucket) set(key string, slot int32) {
	if b.many == nil && len(b.few)+1+len(key)+slotBytes > mostPacked {
		b.unpack()
	}
	if b.many != nil {
		b.many.Set(strings.Clone(key), slot)
		return
	}
	entry := append(make([]byte, 0, mostPacked), byte(len(key)))
	entry = binary.LittleEndian.AppendUint32(append(entry, key...), uint32(slot))
	start, end := b.few.find(key)
	b.few = slices.Replace(b.few, start, end, entry...)
}

func (b *bucket) unpack() {
	b.many = &seq.Tree[int32]{}
	for key, slot := range b.few.each {
		b.many.Set(key, slot)
	}
	b.few = nil // its bytes are now the keys'
}

// remove deletes a key, and reports whether none is left.
func (b *bucket) remove(key string) (emptied bool) {
	if b.many != nil {
		b.many.Delete(key)
		return b.many.Len() == 0
	}
	start, end := b.few.find(key)
	b.few = slices.Delete(b.few, start, end)
	return len(b.few) == 0
}

func (b bucket) read(t *Table, span table.Range, to table.Visitor) {
	visit := func(key string, slot int32) bool { return to.Visit(key, t.row(slot)) }
	if b.many != nil {
		b.many.After(span.From, !span.After, visit)
		return
	}
	start, end := b.few.find(span.From)
	if span.After {
		start = end
	}
	slices.Clone(b.few[start:]).each(visit) // the visitor may keep the keys
}
