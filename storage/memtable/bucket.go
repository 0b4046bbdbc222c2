package memtable

import (
	"encoding/binary"
	"strings"

	"github.com/freshet-db/freshet/internal/seq"
	"github.com/freshet-db/freshet/storage/table"
)

// bucket is the slots of some rows, in the order of their keys. The zero bucket is empty.
//
// Most hold a few rows, such as the comments on one issue. Those are packed into one string, which takes a
// quarter of a tree's memory, is fetched from it at once, and gives the collector nothing to follow.
type bucket struct {
	few  packed
	many *seq.Tree[int32] // once they have outgrown mostPacked
}

// packed is entries end to end: each a key's length, the key and a slot.
type packed string

const (
	mostPacked = 256 // bytes, which each change copies
	slotBytes  = 4
)

// first returns the first entry, and the rest.
func (p packed) first() (key string, slot int32, rest packed) {
	end := 1 + int(p[0])
	return string(p[1:end]), int32(binary.LittleEndian.Uint32([]byte(p[end : end+slotBytes]))), p[end+slotBytes:]
}

// cut returns the entries before a key, those from it on, and those after it.
func (p packed) cut(key string) (before, from, after packed) {
	for from = p; from != ""; from = after {
		var at string
		at, _, after = from.first()
		if at > key {
			break
		}
		if at == key {
			return p[:len(p)-len(from)], from, after
		}
	}
	return p[:len(p)-len(from)], from, from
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
	before, _, after := b.few.cut(key)
	entries := append(make([]byte, 0, mostPacked), before...)
	entries = append(append(entries, byte(len(key))), key...)
	entries = binary.LittleEndian.AppendUint32(entries, uint32(slot))
	b.few = packed(append(entries, after...))
}

func (b *bucket) unpack() {
	b.many = &seq.Tree[int32]{}
	for b.few != "" {
		key, slot, rest := b.few.first()
		b.many.Set(key, slot)
		b.few = rest
	}
}

// remove deletes a key, and reports whether none is left.
func (b *bucket) remove(key string) (emptied bool) {
	if b.many != nil {
		b.many.Delete(key)
		return b.many.Len() == 0
	}
	before, _, after := b.few.cut(key)
	b.few = before + after
	return b.few == ""
}

func (b bucket) read(t *Table, span table.Range, to table.Visitor) {
	if b.many != nil {
		b.many.After(span.From, !span.After, func(key string, slot int32) bool { return to.Visit(key, t.row(slot)) })
		return
	}
	_, left, after := b.few.cut(span.From)
	if span.After {
		left = after
	}
	for left != "" {
		key, slot, rest := left.first()
		if !to.Visit(key, t.row(slot)) {
			return
		}
		left = rest
	}
}
