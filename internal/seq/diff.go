package seq

import "unsafe"

// cursor walks a tree a whole node at a time, so that shared nodes are passed without being opened.
type cursor[V any] struct {
	levels [maxHeight]Run[*node[V]] // what is still to visit of each open node
	depth  int                      // levels in use; the last is not empty
	items  Run[V]                   // what is left of the open leaf
	pos    int
}

// maxHeight is out of reach: a tree only grows a level when its root is full.
const maxHeight = 12

// top returns the next node, if the cursor stands between leaves.
func (c *cursor[V]) top() *node[V] {
	if len(c.items) > 0 || c.depth == 0 {
		return nil
	}
	return c.siblings()[0].Val
}

// siblings returns the next node and those after it in its parent.
func (c *cursor[V]) siblings() Run[*node[V]] { return c.levels[c.depth-1] }

// pass goes by some of the siblings, which hold count entries.
func (c *cursor[V]) pass(nodes, count int) {
	c.pos += count
	c.levels[c.depth-1] = c.siblings()[nodes:]
	if len(c.siblings()) == 0 {
		c.depth--
	}
}

// pop takes the next node, to be opened.
func (c *cursor[V]) pop() *node[V] {
	n := c.top()
	c.pass(1, 0)
	return n
}

func (c *cursor[V]) open(n *node[V]) {
	if n == nil {
		return
	}
	if c.items = n.items; len(n.kids) > 0 {
		c.levels[c.depth] = n.kids
		c.depth++
	}
}

func (c *cursor[V]) next() Entry[V] {
	e := c.items[0]
	c.skip(1)
	return e
}

// last returns the last node still to visit, if all that are left are siblings.
func (c *cursor[V]) last() *node[V] {
	if c.depth != 1 {
		return nil
	}
	return c.levels[0][len(c.levels[0])-1].Val
}

func (c *cursor[V]) dropLast() {
	c.levels[0] = c.levels[0][:len(c.levels[0])-1]
	if len(c.levels[0]) == 0 {
		c.depth = 0
	}
}

func (c *cursor[V]) skip(items int) {
	c.items = c.items[items:]
	c.pos += items
}

// copied returns how many entries at the start of two runs are alike bit for bit, as a node's are in its copy.
func copied[V any](a, b Run[V]) (n int) {
	bits := func(r Run[V]) string {
		return unsafe.String((*byte)(unsafe.Pointer(&r[0])), len(r)*int(unsafe.Sizeof(r[0])))
	}
	for _, stride := range [...]int{8, 1} {
		for n+stride <= min(len(a), len(b)) && bits(a[n:n+stride]) == bits(b[n:n+stride]) {
			n += stride
		}
	}
	return n
}

// align skips what both cursors share, and leaves each at an entry or at its end.
func align[V any](a, b *cursor[V]) {
	for {
		// No position depends on a shared end, so its nodes need not be fetched for their counts.
		for a.last() != nil && a.last() == b.last() {
			a.dropLast()
			b.dropLast()
		}
		if n := copied(a.items, b.items); n > 0 {
			a.skip(n)
			b.skip(n)
		}
		switch x, y := a.top(), b.top(); {
		case x == nil && y == nil:
			return
		case x == y:
			n, count := max(1, copied(a.siblings(), b.siblings())), 0
			for _, shared := range a.siblings()[:n] {
				count += shared.Val.count
			}
			a.pass(n, count)
			b.pass(n, count)
		case y == nil || x != nil && x.count >= y.count:
			a.open(a.pop())
		default:
			b.open(b.pop())
		}
	}
}

// Edit is one key on which two versions differ. A position is -1 on the side that lacks the key.
type Edit[V any] struct {
	Key            string
	Old, New       V
	OldPos, NewPos int
}

// Diff returns the keys on which two trees differ, in order.
func Diff[V any](from, to *Tree[V], equal func(a, b V) bool) []Edit[V] {
	if from.root == to.root {
		return nil
	}
	edits := make([]Edit[V], 0, 2)
	var a, b cursor[V]
	a.open(from.root)
	b.open(to.root)
	for {
		align(&a, &b)
		switch {
		case len(a.items) == 0 && len(b.items) == 0:
			return edits
		case len(a.items) > 0 && len(b.items) > 0 && a.items[0].Key == b.items[0].Key:
			if x, y := a.next(), b.next(); !equal(x.Val, y.Val) {
				edits = append(edits, Edit[V]{x.Key, x.Val, y.Val, a.pos - 1, b.pos - 1})
			}
		case len(b.items) == 0 || len(a.items) > 0 && a.items[0].Key < b.items[0].Key:
			x := a.next()
			edits = append(edits, Edit[V]{Key: x.Key, Old: x.Val, OldPos: a.pos - 1, NewPos: -1})
		default:
			y := b.next()
			edits = append(edits, Edit[V]{Key: y.Key, New: y.Val, OldPos: -1, NewPos: b.pos - 1})
		}
	}
}

// Equal reports whether two trees hold equal values in the same order, whatever their keys.
func Equal[V any](x, y *Tree[V], equal func(a, b V) bool) bool {
	if x.root == y.root {
		return true
	}
	if x.Len() != y.Len() {
		return false
	}
	var a, b cursor[V]
	a.open(x.root)
	b.open(y.root)
	for align(&a, &b); len(a.items) > 0; align(&a, &b) {
		if !equal(a.next().Val, b.next().Val) {
			return false
		}
	}
	return true
}
