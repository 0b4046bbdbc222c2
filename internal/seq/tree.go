// Package seq is the ordered sequence that results are made of: a counted B-tree whose versions share
// structure, so that two versions can be compared in time that follows their difference.
package seq

import (
	"iter"
	"sync/atomic"
)

const maxWidth = 63 // a node holds one more while it splits, and 64 fills its allocation

// Tree maps byte-string keys to values, in key order. The zero Tree is empty.
//
// A Tree is changed in place until Freeze; later changes copy the nodes that they touch. To use two
// copies of a Tree, make one with Freeze. A frozen copy may be read from any goroutine.
type Tree[V any] struct {
	root  *node[V]
	owner uint64 // nodes with this mark are not shared; 0 until the first write
}

// A node has items or kids. A kid's key is a lower bound of the keys under it: "" along the left edge.
type node[V any] struct {
	owner uint64
	count int
	items Run[V]
	kids  Run[*node[V]]
}

var owners atomic.Uint64

// Len returns the number of entries.
func (t *Tree[V]) Len() int {
	if t.root == nil {
		return 0
	}
	return t.root.count
}

// Freeze returns the present version, which later changes to t leave alone.
func (t *Tree[V]) Freeze() Tree[V] {
	if t.owner != 0 {
		t.owner = 0
	}
	return Tree[V]{root: t.root}
}

// Get returns the value under key.
func (t *Tree[V]) Get(key string) (val V, ok bool) {
	n, prefix := t.root, Prefix(key)
	if n == nil {
		return val, false
	}
	for n.kids != nil {
		n = n.kids[n.kids.floor(prefix, key)].Val
	}
	i, ok := n.items.search(prefix, key)
	if ok {
		val = n.items[i].Val
	}
	return val, ok
}

// Rank returns the number of entries before key.
func (t *Tree[V]) Rank(key string) int {
	n, prefix, rank := t.root, Prefix(key), 0
	if n == nil {
		return 0
	}
	for n.kids != nil {
		at := n.kids.floor(prefix, key)
		for _, kid := range n.kids[:at] {
			rank += kid.Val.count
		}
		n = n.kids[at].Val
	}
	i, _ := n.items.search(prefix, key)
	return rank + i
}

// At returns the entry at position i, which must be below Len.
func (t *Tree[V]) At(i int) (string, V) {
	n := t.root
	for n.kids != nil {
		at := 0
		for ; i >= n.kids[at].Val.count; at++ {
			i -= n.kids[at].Val.count
		}
		n = n.kids[at].Val
	}
	return n.items[i].Key, n.items[i].Val
}

// All yields every entry in order.
func (t *Tree[V]) All() iter.Seq2[string, V] {
	return func(yield func(string, V) bool) { t.After("", true, yield) }
}

// After calls yield, until it returns false, for each entry after key (or at it, if inclusive).
// It reports whether it reached the end.
func (t *Tree[V]) After(key string, inclusive bool, yield func(string, V) bool) bool {
	return t.root == nil || t.root.after(key, inclusive, yield)
}

func (n *node[V]) after(key string, inclusive bool, yield func(string, V) bool) bool {
	if n.kids != nil {
		for _, kid := range n.kids[n.kids.Floor(key):] {
			if !kid.Val.after(key, inclusive, yield) {
				return false
			}
			key, inclusive = "", true
		}
		return true
	}
	i, found := 0, false
	if key != "" || !inclusive {
		i, found = n.items.Search(key)
	}
	if found && !inclusive {
		i++
	}
	for ; i < len(n.items); i++ {
		if !yield(n.items[i].Key, n.items[i].Val) {
			return false
		}
	}
	return true
}

// own makes *slot a node that t may change.
func (t *Tree[V]) own(slot **node[V]) *node[V] {
	n := *slot
	if n.owner == t.owner {
		return n
	}
	return t.copy(slot)
}

func (t *Tree[V]) copy(slot **node[V]) (own *node[V]) {
	if n := *slot; n.kids != nil {
		own = &node[V]{owner: t.owner, count: n.count, kids: append(make(Run[*node[V]], 0, len(n.kids)+1), n.kids...)}
	} else {
		own = newLeaf[V](t.owner, n.count+1)
		own.count, own.items = n.count, append(own.items, n.items...)
	}
	*slot = own
	return own
}

// newLeaf gives a small leaf its entries in the same allocation. Most nested results are that small.
func newLeaf[V any](owner uint64, room int) *node[V] {
	if room > smallRun {
		return &node[V]{owner: owner, items: make(Run[V], 0, room)}
	}
	leaf := &struct {
		node[V]
		entries [smallRun]Entry[V]
	}{}
	leaf.owner, leaf.items = owner, leaf.entries[:0]
	return &leaf.node
}

func (t *Tree[V]) claim() {
	if t.owner == 0 {
		t.owner = owners.Add(1)
	}
}

// Set inserts or overwrites.
func (t *Tree[V]) Set(key string, val V) {
	t.claim()
	if t.root == nil {
		t.root = newLeaf[V](t.owner, 1)
	}
	if upper, _ := t.set(t.own(&t.root), Prefix(key), key, val); upper != nil {
		root := &node[V]{owner: t.owner, count: t.root.count + upper.count}
		root.kids.Insert(0, "", t.root)
		root.kids.Insert(1, upper.bound(), upper)
		t.root = root
	}
}

// set returns the node split off n, if any, and whether the key is new.
func (t *Tree[V]) set(n *node[V], prefix uint64, key string, val V) (upper *node[V], added bool) {
	if n.kids == nil {
		i, found := n.items.search(prefix, key)
		if found {
			n.items[i].Val = val
			return nil, false
		}
		n.items.Insert(i, key, val)
		if len(n.items) > maxWidth {
			items := n.items.Split(i)
			upper = &node[V]{owner: t.owner, items: items, count: len(items)}
		}
		n.count = len(n.items)
		return upper, true
	}
	i := n.kids.floor(prefix, key)
	kid, added := t.set(t.own(&n.kids[i].Val), prefix, key, val)
	if added {
		n.count++
	}
	if kid == nil {
		return nil, added
	}
	n.kids.Insert(i+1, kid.bound(), kid)
	if len(n.kids) > maxWidth {
		upper = &node[V]{owner: t.owner, kids: n.kids.Split(i + 1)}
		for _, kid := range upper.kids {
			upper.count += kid.Val.count
		}
		n.count -= upper.count
	}
	return upper, added
}

func (n *node[V]) bound() string {
	if n.kids != nil {
		return n.kids[0].Key
	}
	return n.items[0].Key
}

func (n *node[V]) width() int { return len(n.kids) + len(n.items) }

// Delete removes key, if it is there. It does not keep key.
func (t *Tree[V]) Delete(key string) {
	if t.root == nil {
		return
	}
	t.claim()
	t.delete(t.own(&t.root), Prefix(key), key)
	for len(t.root.kids) == 1 {
		t.root = t.root.kids[0].Val
	}
	if t.root.count == 0 {
		t.root = nil
	}
}

func (t *Tree[V]) delete(n *node[V], prefix uint64, key string) bool {
	if n.kids == nil {
		i, found := n.items.search(prefix, key)
		if found {
			n.items.Remove(i)
			n.count--
		}
		return found
	}
	i := n.kids.floor(prefix, key)
	kid := t.own(&n.kids[i].Val)
	if !t.delete(kid, prefix, key) {
		return false
	}
	n.count--
	if kid.width() < maxWidth/4 {
		t.shrink(n, i)
	}
	return true
}

// shrink drops n's kid i if it is empty, or merges it with a neighbour if both fit in one node.
func (t *Tree[V]) shrink(n *node[V], i int) {
	if n.kids[i].Val.count == 0 && i > 0 {
		n.kids.Remove(i)
		return
	}
	i = max(i-1, 0)
	if i+1 == len(n.kids) {
		return
	}
	right := n.kids[i+1].Val
	if n.kids[i].Val.count == 0 {
		// The first kid's bound must stay, so its neighbour takes its place.
		n.kids[i].Val = right
		n.kids.Remove(i + 1)
		t.lower(&n.kids[i])
		return
	}
	if n.kids[i].Val.width()+right.width() > maxWidth {
		return
	}
	left := t.own(&n.kids[i].Val)
	left.items = append(left.items, right.items...)
	left.kids = append(left.kids, right.kids...)
	left.count += right.count
	n.kids.Remove(i + 1)
}

// lower passes a kid's bound down its left edge, which keeps every run of kids in order.
func (t *Tree[V]) lower(kid *Entry[*node[V]]) {
	for kid.Val.kids != nil {
		first := &t.own(&kid.Val).kids[0]
		first.prefix, first.Key = kid.prefix, kid.Key
		kid = first
	}
}
