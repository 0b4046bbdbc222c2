package operators

import (
	"github.com/freshet-db/freshet/graph"
	"github.com/freshet-db/freshet/internal/key"
	"github.com/freshet-db/freshet/internal/value"
	"github.com/freshet-db/freshet/storage"
)

// Cap gives one empty row while its lazy input has any row. It is the limit under EXISTS, where
// neither order nor content matters.
//
// Rule:  when the member departs and no other row arrives, read one more.
// State: the key of one member, the first, so that the input is trimmed to a single row.
// Cost:  at most one read a push, however many rows match.
type Cap struct {
	stateful
	input  graph.Operator
	mail   mail[*capping]
	found  string
	spares spares[capping]
}

// soleKey is the key of the row of a stream that has at most one.
var soleKey = string(key.Term{}.Append(nil, value.Null))

// NewCap returns a Cap.
func NewCap(g *graph.Graph, input graph.Operator) *Cap {
	c := &Cap{stateful: newStateful(g.Add("Cap", input)), input: input}
	c.node.Run = func() { c.mail.deliver(c.node, (*capping).change) }
	return c
}

// Open implements graph.Operator.
func (c *Cap) Open(args value.Row, out graph.Consumer) graph.Partition {
	p := c.spares.get()
	p.cap, p.out, p.owner = c, out, c.node.Graph().Owner()
	p.input = c.input.Open(args, p)
	c.node.Partitions++
	return p
}

type capping struct {
	eager
	inbox
	cap   *Cap
	out   graph.Consumer
	input graph.Partition
	id    string // "" while there is no member
}

func (p *capping) Row(key string, _ value.Row) bool {
	p.cap.found = key
	return false
}

func (p *capping) readOne() string {
	p.cap.found = ""
	p.input.Read()
	return p.cap.found
}

func (p *capping) setMember(member string) {
	switch c := p.cap; {
	case member != "":
		if p.id == "" {
			p.id = c.newID()
			c.node.Held++
		}
		c.store.Set(p.id, storage.Member(member))
	case p.id != "":
		c.store.Del(p.id)
		c.node.Held--
		p.id = ""
	}
}

func (p *capping) Read() {
	p.setMember(p.readOne())
	if p.id != "" {
		p.out.Row(soleKey, value.Row{})
	}
}

func (p *capping) Push(c graph.Change) { p.cap.mail.post(p.cap.node, p, &p.inbox, c) }

func (p *capping) change(changes []graph.Change) {
	var old string
	if p.id != "" {
		stored, _ := p.cap.store.Get(p.id)
		old = string(stored.(storage.Member))
	}
	member := old
	for _, c := range changes {
		if graph.Invariants {
			p.cap.node.Assert(old == "" || c.Key <= old, "no change is past the frontier")
		}
		if c.New != nil && (member == "" || c.Key < member) {
			member = c.Key
		} else if c.New == nil && c.Key == member {
			member = ""
		}
	}
	if member == "" {
		member = p.readOne()
	} else {
		p.input.Trim(member)
	}
	if member == old {
		return
	}
	p.setMember(member)
	if old == "" {
		p.out.Push(graph.Change{Key: soleKey, New: value.Row{}})
	} else if member == "" {
		p.out.Push(graph.Change{Key: soleKey, Old: value.Row{}})
	}
}

func (p *capping) Close() {
	p.setMember("")
	p.input.Close()
	p.cap.node.Partitions--
	p.cap.spares.put(p, capping{})
}
