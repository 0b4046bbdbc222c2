package operators

import (
	"slices"
	"strings"

	"github.com/freshet-db/freshet/graph"
	"github.com/freshet-db/freshet/internal/value"
)

// keptChanges bounds the buffers that an operator keeps between pushes.
const keptChanges = 1024

// inbox is where a partition's changes wait for its operator's turn.
type inbox struct {
	slot  int // one more than its place in the mail
	owner graph.Owner
}

// mail holds the changes of one push for an operator's partitions, in buffers that the next push reuses.
type mail[P any] struct{ boxes []box[P] }

type box[P any] struct {
	to      P
	inbox   *inbox
	changes []graph.Change
}

// wake has a partition take its turn, even with no changes.
func (m *mail[P]) wake(node *graph.Node, to P, in *inbox) {
	if in.slot == 0 {
		m.boxes = slices.Grow(m.boxes, 1)[:len(m.boxes)+1]
		in.slot = len(m.boxes)
		m.boxes[in.slot-1].to, m.boxes[in.slot-1].inbox = to, in
		node.Schedule()
	}
}

func (m *mail[P]) post(node *graph.Node, to P, in *inbox, c graph.Change) {
	m.wake(node, to, in)
	b := &m.boxes[in.slot-1]
	b.changes = append(b.changes, c)
	node.Changes++
	node.Graph().Pass()
}

// waiting returns the changes that have been posted to an inbox.
func (m *mail[P]) waiting(in *inbox) []graph.Change {
	if in.slot == 0 {
		return nil
	}
	return m.boxes[in.slot-1].changes
}

// deliver hands each partition its changes, and empties the mail.
func (m *mail[P]) deliver(node *graph.Node, change func(P, []graph.Change)) {
	for i := range m.boxes {
		b := &m.boxes[i]
		b.inbox.slot = 0
		if graph.Invariants {
			checkOnePerKey(node, b.changes)
		}
		node.Graph().Enter(b.inbox.owner)
		change(b.to, b.changes)
		*b = box[P]{changes: recycle(b.changes)}
	}
	m.boxes = m.boxes[:0]
	if cap(m.boxes) > keptChanges/16 {
		m.boxes = nil
	}
}

func checkOnePerKey(node *graph.Node, changes []graph.Change) {
	seen := make(map[string]bool, len(changes))
	for _, c := range changes {
		node.Assert(!seen[c.Key], "a push brings at most one change for each key")
		node.Assert(c.Old != nil || c.New != nil, "a change has a row")
		seen[c.Key] = true
	}
}

// recycle empties a buffer, and lets go of what it pointed to.
func recycle[T any](buffer []T) []T {
	if cap(buffer) > keptChanges {
		return nil
	}
	clear(buffer)
	return buffer[:0]
}

type pusher interface{ Push(graph.Change) }

// pushNet pushes the net effect of changes, given in the order in which they happened.
func pushNet(out pusher, changes []graph.Change) {
	slices.SortStableFunc(changes, func(a, b graph.Change) int { return strings.Compare(a.Key, b.Key) })
	for i := 0; i < len(changes); {
		net := changes[i]
		for i++; i < len(changes) && changes[i].Key == net.Key; i++ {
			net.New = changes[i].New
		}
		pushIfChanged(out, net)
	}
}

func pushIfChanged(out pusher, c graph.Change) {
	if (c.Old == nil) != (c.New == nil) || !value.SameRow(c.Old, c.New) {
		out.Push(c)
	}
}
