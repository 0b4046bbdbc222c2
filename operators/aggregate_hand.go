package operators

import (
	"github.com/freshet-db/freshet/graph"
	"github.com/freshet-db/freshet/storage"
)

// hand is the groups that an Aggregate is reading or changing, and has yet to write back.
type hand struct {
	groups []handled
	byKey  map[string]*storage.Group // once there are many
	bytes  int
}

type handled struct {
	*storage.Group
	partition *aggregating
}

const (
	searchedInHand = 8
	handledBytes   = 64
)

func (h *hand) find(key string) *storage.Group {
	last := len(h.groups) - 1
	if h.byKey != nil && h.groups[last].Key != key { // rows often come group by group
		return h.byKey[key]
	}
	for i := last; i >= 0; i-- {
		if h.groups[i].Key == key {
			return h.groups[i].Group
		}
	}
	return nil
}

func (h *hand) add(p *aggregating, g *storage.Group) {
	h.groups = append(h.groups, handled{g, p})
	if h.byKey != nil {
		h.byKey[g.Key] = g
	} else if len(h.groups) > searchedInHand {
		h.byKey = map[string]*storage.Group{}
		for _, each := range h.groups {
			h.byKey[each.Key] = each.Group
		}
	}
	if g.Resident() {
		h.charge(p.node, handledBytes)
	} else {
		h.charge(p.node, handledBytes+len(g.Key)+g.Size())
	}
}

func (h *hand) charge(node *graph.Node, bytes int) {
	h.bytes += bytes
	node.Buffer(bytes)
	node.Grew(0)
}

func (h *hand) full(node *graph.Node) bool { return len(h.groups) > 1 && h.bytes > node.Room() }

// crowded is full, but for the bulk of large groups. A push would fetch such a group again for each of its
// changed rows, and has to pass its values on whole in any case.
func (h *hand) crowded(node *graph.Node) bool {
	const largeGroup = 1024
	return h.full(node) && len(h.groups)*largeGroup > node.Room()
}

// release empties the hand, and passes each group to done.
func (h *hand) release(node *graph.Node, done func(*aggregating, *storage.Group)) {
	node.Buffer(-h.bytes)
	h.byKey, h.bytes = nil, 0
	for i, each := range h.groups {
		h.groups[i] = handled{}
		done(each.partition, each.Group)
	}
	h.groups = recycle(h.groups[:0])
}
