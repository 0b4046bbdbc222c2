package operators

import (
	"github.com/freshet-db/freshet/graph"
	"github.com/freshet-db/freshet/internal/key"
	"github.com/freshet-db/freshet/internal/value"
)

// ReadAhead gives the rows of a lazy input for which each read is dear, however few rows it is for. Its
// partitions are lazy, and have the input's keys.
//
// Rule:  pass on the changes up to the consumer's frontier. When the rows past it run out, read n more.
// State: the rows up to the frontier, which a trim turns into rows past it, and at most n past it.
// Cost:  a step for each changed row that it holds, and one read of the input in n departures.
type ReadAhead struct {
	stateful
	input    graph.Operator
	n        int
	overfull []*readingAhead // in this push
}

// NewReadAhead returns a ReadAhead that holds up to n rows past each frontier.
func NewReadAhead(g *graph.Graph, input graph.Operator, n int) *ReadAhead {
	r := &ReadAhead{stateful: newStateful(g.Add("ReadAhead", input)), input: input, n: max(n, 1)}
	r.node.Run = func() {
		for _, p := range r.overfull {
			p.shed()
		}
		r.overfull = recycle(r.overfull)
	}
	return r
}

// Open implements graph.Operator.
func (r *ReadAhead) Open(args value.Row, out graph.Consumer) graph.Partition {
	p := &readingAhead{ReadAhead: r, out: out}
	p.source = r.input.Open(args, p)
	r.node.Partitions++
	return p
}

type readingAhead struct {
	*ReadAhead
	out      graph.Consumer
	source   graph.Partition
	rows     list
	frontier string // the consumer's
	ahead    int    // rows past it
	wanted   bool   // by the consumer, in the read under way
}

func (p *readingAhead) Read() {
	for at, row := range p.rows.from(&p.stateful, p.frontier) {
		if at == p.frontier {
			continue
		}
		p.frontier = at
		p.ahead--
		if !p.out.Row(at, row) {
			return
		}
	}
	p.wanted = true
	p.source.Read()
	if p.wanted {
		p.frontier = key.End
	}
}

func (p *readingAhead) Row(key string, row value.Row) bool {
	p.rows.set(&p.stateful, key, row)
	if p.wanted {
		p.frontier, p.wanted = key, p.out.Row(key, row)
	} else {
		p.ahead++
	}
	return p.ahead < p.n
}

func (p *readingAhead) Push(c graph.Change) {
	p.node.Changes++
	p.rows.apply(&p.stateful, c)
	switch {
	case c.Key <= p.frontier:
		p.out.Push(c)
	case c.New == nil:
		p.ahead--
	case c.Old == nil:
		p.ahead++
		if p.ahead == p.n+1 {
			p.overfull = append(p.overfull, p)
			p.node.Schedule()
		}
	}
}

func (p *readingAhead) Trim(key string) {
	if key >= p.frontier {
		return
	}
	for at := range p.rows.from(&p.stateful, key) {
		if at > p.frontier {
			break
		}
		if at > key {
			p.ahead++
		}
	}
	p.frontier = key
	p.shed()
}

// shed lets go of the rows that are more than n past the frontier.
func (p *readingAhead) shed() {
	if p.ahead <= p.n {
		return
	}
	for ; p.ahead > p.n; p.ahead-- {
		p.rows.popLast(&p.stateful)
	}
	p.source.Trim(p.rows.last(&p.stateful).Key)
}

func (p *readingAhead) Close() {
	p.rows.cut(&p.stateful, "", nil)
	p.source.Close()
	p.closed()
}
