package operators

import (
	"crypto/sha256"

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
	node    *graph.Node
	make    func() H
	open    key.Map[H]
	idle    []H
	args    value.Row // of the last lookup
	name    []byte    // the same, encoded
	pinned  int       // the bytes of its long texts
	digests []digest
}

func newPool[H holder](node *graph.Node, inner Inner, holder func() H) *pool[H] {
	return &pool[H]{Inner: inner, node: node, make: holder, args: make(value.Row, len(inner.Args)), digests: make([]digest, len(inner.Args))}
}

// shareBytes is the charge for a share, its holder and its place in the pool.
const shareBytes = 256

func (p *pool[H]) encode(args value.Row) {
	p.name = p.name[:0]
	p.pinned = 0
	for i, v := range args {
		switch kind := v.Kind(); {
		case kind == value.KindArray:
			p.name = p.digests[i].append(p.name, v)
		case kind >= value.KindText && len(v.Text()) > longArgument:
			p.name = p.digests[i].append(p.name, v)
			p.pinned += len(v.Text())
		default:
			p.name = appendContent(p.name, v)
		}
	}
}

const longArgument = 128

// appendContent leaves out an array's keys, which can change with no change being pushed.
func appendContent(dst []byte, v value.Value) []byte {
	if v.IsJSON() {
		v = value.JSON(v.Text())
	}
	return value.Append(dst, v)
}

// digest names a long argument, such as a list. Most come again and again, and are then not read.
type digest struct {
	of  value.Value
	sum [sha256.Size]byte
}

func (d *digest) append(name []byte, v value.Value) []byte {
	if !value.Same(d.of, v) {
		items, content := value.Row{v}, []byte{byte(v.Kind())}
		if v.Kind() == value.KindArray {
			items = v.Items()
		}
		for _, item := range items {
			content = appendContent(content, item)
		}
		d.sum = sha256.Sum256(content)
	}
	d.of = v
	return append(append(name, key.End...), d.sum[:]...)
}

// charge is for the share that was last encoded, whose arguments are held twice.
func (p *pool[H]) charge() int { return shareBytes + 16*len(p.Args) + 2*len(p.name) + p.pinned }

// find returns the share for a row's arguments, or nil if it is not open.
func (p *pool[H]) find(row, args value.Row) H { return p.open.Get(p.nameOf(row, args)) }

// nameOf encodes a row's arguments. The name is borrowed.
func (p *pool[H]) nameOf(row, args value.Row) string {
	for i := range p.Args {
		p.args[i] = p.Args[i].Of(row, args)
	}
	p.encode(p.args)
	return key.Borrow(p.name)
}

// acquire adds a user to the share for a row's arguments, which it opens and reads if need be.
func (p *pool[H]) acquire(row, args value.Row) H {
	var none H
	place := p.open.AtCopy(p.nameOf(row, args))
	h := *place
	if h == none {
		h = p.make()
		*place = h
		s := h.shared()
		s.args = make(value.Row, len(p.args))
		copy(s.args, p.args)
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
