package operators

import (
	"container/heap"
	"encoding/binary"
	"strings"

	"github.com/freshet-db/freshet/graph"
	"github.com/freshet-db/freshet/internal/value"
)

// closure is the derivation of a Recursion under UNION, where a row comes once however many others lead to it.
//
// Rule:  a row stays while one of a lower level leads to it, which a cycle cannot do for all its rows. Those that
// lose that support go, with what they alone supported. Then whatever is still led to comes back, lowest level first.
// State: besides the rows, each link from one to another.
// Cost:  the rows whose level rises, and their links. If levels order the rows, those whose level falls too.
type closure struct {
	*recursing
	links      list // the rows that are led to: by their key, their level on this way, the parent's key and the key in its step
	doubted    []string
	candidates candidates
}

type candidate struct {
	level int64
	key   string
}

func (c *closure) linkKey(row value.Row, parent derived, inStep string) (at, rowKey string) {
	r := c.recursion
	r.buf = r.spec.Keys.Append(r.buf[:0], row, c.args)
	end := len(r.buf)
	at = string(binary.BigEndian.AppendUint32(r.buf, uint32(parent.level+1))) + parent.key + inStep
	return at, at[:end]
}

func (c *closure) link(parent derived, change graph.Change) {
	s := &c.recursion.stateful
	if change.Old != nil {
		at, rowKey := c.linkKey(change.Old, parent, change.Key)
		c.links.remove(s, at)
		c.doubted = append(c.doubted, rowKey)
	}
	if change.New != nil {
		at, rowKey := c.linkKey(change.New, parent, change.Key)
		c.links.set(s, at, change.New)
		heap.Push(&c.candidates, candidate{parent.level + 1, rowKey})
	}
}

// shortest returns a row as its lowest link gives it. It has no row if nothing leads to it.
func (c *closure) shortest(key string) derived {
	at, row := c.links.seek(&c.recursion.stateful, key)
	if row == nil {
		return derived{}
	}
	return derived{key: strings.Clone(key), row: row, level: int64(binary.BigEndian.Uint32([]byte(at[len(key):][:4])))}
}

func (c *closure) settle() {
	for i := 0; i < len(c.doubted); i++ { // it grows meanwhile
		held, best := c.get(c.doubted[i]), c.shortest(c.doubted[i])
		if held.row != nil && (best.row == nil || best.level > held.level || !value.SameRow(best.row, held.row)) {
			c.remove(held)
		}
	}
	for _, key := range c.doubted {
		if best := c.shortest(key); best.row != nil {
			heap.Push(&c.candidates, candidate{best.level, key})
		}
	}
	for more := true; more && len(c.candidates) > 0; {
		more = c.derive(heap.Pop(&c.candidates).(candidate).key)
	}
	c.doubted, c.candidates = nil, nil
}

// derive reports whether the recursion may go on.
func (c *closure) derive(key string) bool {
	held := c.get(key)
	if held.row != nil && (!c.pushing || !c.recursion.spec.Ordered) {
		return true
	}
	best := c.shortest(key)
	if best.row == nil || held.row != nil && held.level <= best.level {
		return true
	}
	if held.row != nil { // what it leads to gets shorter links for those that it loses
		c.remove(held)
		best.row = held.row
	}
	return c.add(best)
}

func (c *closure) clear() { c.links.cut(&c.recursion.stateful, "", nil) }

// candidates is a heap by level.
type candidates []candidate

func (h *candidates) Len() int           { return len(*h) }
func (h *candidates) Less(i, j int) bool { return (*h)[i].level < (*h)[j].level }
func (h *candidates) Swap(i, j int)      { (*h)[i], (*h)[j] = (*h)[j], (*h)[i] }
func (h *candidates) Push(c any)         { *h = append(*h, c.(candidate)) }

func (h *candidates) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}
