package operators

import (
	"slices"

	"github.com/freshet-db/freshet/graph"
	"github.com/freshet-db/freshet/internal/expr"
	"github.com/freshet-db/freshet/internal/key"
	"github.com/freshet-db/freshet/internal/value"
)

// Inner is an input whose partitions are opened on demand and shared.
type Inner struct {
	Input graph.Operator
	Args  expr.Evals // the input's arguments, from an outer row and its partition's arguments
}

// share is one open partition of an Inner. It is read to its end, so that any number of users can have it.
type share struct {
	args  value.Row
	input graph.Partition
	users int32
	idle  bool // it is on the list for the next sweep
}

func (s *share) shared() *share { return s }

// holder consumes a share, and passes its errors on to its users.
type holder interface {
	comparable
	graph.Consumer
	graph.Owner
	shared() *share
	drop() // frees what it holds
}

// pool is the open shares of an Inner. A share outlives its last user until the end of the step, so
// a row that departs and arrives keeps it.
type pool[H holder] struct {
	Inner
	node *graph.Node
	make func() H
	open key.Map[H]
	idle []H
	args value.Row // of the last lookup
	name []byte    // the same, encoded
}

func newPool[H holder](node *graph.Node, inner Inner, holder func() H) *pool[H] {
	return &pool[H]{Inner: inner, node: node, make: holder, args: make(value.Row, len(inner.Args))}
}

// shareBytes is the charge for a share, its holder and its place in the pool.
const shareBytes = 256

func (p *pool[H]) encode(args value.Row) {
	p.name = p.name[:0]
	for _, v := range args {
		if v.IsJSON() {
			v = value.JSON(v.Text()) // an array's keys can change with no change being pushed
		}
		p.name = value.Append(p.name, v)
	}
}

// charge is for the share that was last encoded, whose arguments are held twice.
func (p *pool[H]) charge() int { return shareBytes + 16*len(p.Args) + 2*len(p.name) }

// find returns the share for a row's arguments, or nil if it is not open.
func (p *pool[H]) find(row, args value.Row) H {
	for i := range p.Args {
		p.args[i] = p.Args[i].Of(row, args)
	}
	p.encode(p.args)
	return p.open.Get(key.Borrow(p.name))
}

// acquire adds a user to the share for a row's arguments, which it opens and reads if need be.
func (p *pool[H]) acquire(row, args value.Row) H {
	var none H
	h := p.find(row, args)
	if h == none {
		h = p.make()
		s := h.shared()
		s.args = slices.Clone(p.args)
		p.open.Set(string(p.name), h)
		p.node.Pin(p.charge())
		p.node.Grew(0)
		g := p.node.Graph()
		user := g.Enter(h)
		s.input = p.Input.Open(s.args, h)
		s.input.Read()
		g.Enter(user)
	}
	h.shared().users++
	return h
}

func (p *pool[H]) release(h H) {
	s := h.shared()
	s.users--
	if s.users == 0 && !s.idle {
		s.idle, p.idle = true, append(p.idle, h)
		p.node.ScheduleSweep()
	}
}

func (p *pool[H]) sweep() {
	for _, h := range p.idle {
		s := h.shared()
		s.idle = false
		if s.users == 0 {
			p.encode(s.args)
			p.open.Delete(key.Borrow(p.name))
			p.node.Pin(-p.charge())
			s.input.Close()
			h.drop()
		}
	}
	p.idle = recycle(p.idle)
	p.node.Grew(0)
}
