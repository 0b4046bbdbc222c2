package operators

import (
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
	name  string // its arguments, encoded
	args  value.Row
	input graph.Partition
	users int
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
	buf  []byte
}

func newPool[H holder](node *graph.Node, inner Inner, make func() H) *pool[H] {
	return &pool[H]{Inner: inner, node: node, make: make}
}

// find returns the share for a row's arguments, or nil if it is not open.
func (p *pool[H]) find(row, args value.Row) H {
	p.buf = p.buf[:0]
	for _, arg := range p.Args {
		v := arg.Of(row, args)
		if v.IsJSON() {
			v = value.JSON(v.Text()) // an array's keys can change with no change being pushed
		}
		p.buf = value.Append(p.buf, v)
	}
	return p.open.Get(key.Borrow(p.buf))
}

// acquire adds a user to the share for a row's arguments, which it opens and reads if need be.
func (p *pool[H]) acquire(row, args value.Row) H {
	var none H
	h := p.find(row, args)
	if h == none {
		h = p.make()
		s := h.shared()
		s.name, s.args = string(p.buf), p.Args.Of(row, args)
		p.open.Set(s.name, h)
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
			p.open.Delete(s.name)
			s.input.Close()
			h.drop()
		}
	}
	p.idle = recycle(p.idle)
}
