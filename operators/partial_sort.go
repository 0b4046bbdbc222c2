package operators

import (
	"strings"

	"github.com/freshet-db/freshet/graph"
	"github.com/freshet-db/freshet/internal/expr"
	"github.com/freshet-db/freshet/internal/key"
	"github.com/freshet-db/freshet/internal/value"
)

// PartialSort completes an order of which a lazy input has the first terms, by sorting each run of ties. It is lazy.
// A row's key is all the terms, and then its key in the input.
//
// Rule:  a change within the frontier passes on under its new key.
// State: the runs up to the frontier's, and the first row after them, which shows that the last is whole.
// Cost:  a write for each changed row, and the read of a run when the frontier enters it.
type PartialSort struct {
	stateful
	input        graph.Operator
	sorted, rest expr.Keyer
	mail         mail[*sorting]
	buf          []byte
}

// NewPartialSort returns a PartialSort.
func NewPartialSort(g *graph.Graph, input graph.Operator, sorted, rest expr.Keyer) *PartialSort {
	s := &PartialSort{stateful: newStateful(g.Add("PartialSort", input)), input: input, sorted: sorted, rest: rest}
	s.node.Run = func() { s.mail.deliver(s.node, (*sorting).change) }
	return s
}

type sorting struct {
	inbox
	sort     *PartialSort
	args     value.Row
	out      graph.Consumer
	input    graph.Partition
	rows     list
	frontier string
	whole    string // all rows before this key are held
	awaited  string // a read of the input ends at a run past this key
}

// Open implements graph.Operator.
func (s *PartialSort) Open(args value.Row, out graph.Consumer) graph.Partition {
	p := &sorting{inbox: inbox{owner: s.node.Graph().Owner()}, sort: s, args: args, out: out}
	p.input = s.input.Open(args, p)
	s.node.Partitions++
	return p
}

// terms returns the start of a row's key, and the part of that which names its run.
func (p *sorting) terms(row value.Row) (all, run string) {
	s := p.sort
	s.buf = s.sorted.Append(s.buf[:0], row, p.args)
	n := len(s.buf)
	s.buf = s.rest.Append(s.buf, row, p.args)
	all = string(s.buf)
	return all, all[:n]
}

func (p *sorting) keyOf(key string, row value.Row) string {
	if row == nil {
		return key
	}
	terms, _ := p.terms(row)
	return terms + key
}

func (p *sorting) Row(key string, row value.Row) bool {
	terms, run := p.terms(row)
	p.rows.set(&p.sort.stateful, terms+key, row)
	if run > p.awaited {
		p.whole = run
	}
	return run <= p.awaited
}

// readPast reads the input up to the first row of a run that starts after a key.
func (p *sorting) readPast(awaited string) {
	p.awaited, p.whole = awaited, key.End
	p.input.Read()
}

func (p *sorting) Read() {
	for p.frontier != key.End {
		key, row := p.rows.ceiling(&p.sort.stateful, p.frontier+"\x00")
		if row == nil || key >= p.whole {
			p.readOn()
			continue
		}
		p.frontier = key
		if !p.out.Row(key, row) {
			return
		}
	}
}

func (p *sorting) readOn() {
	if p.whole == key.End {
		p.frontier = key.End
	} else {
		p.readPast(p.whole)
	}
}

func (p *sorting) Push(c graph.Change) { p.sort.mail.post(p.sort.node, p, &p.inbox, c) }

func (p *sorting) change(changes []graph.Change) {
	for _, c := range changes {
		move(c, p.keyOf(c.Key, c.Old), p.keyOf(c.Key, c.New), func(c graph.Change) {
			p.rows.apply(&p.sort.stateful, c)
			if c.Key <= p.frontier {
				p.out.Push(c)
			}
		})
	}
	p.settle()
}

func (p *sorting) Trim(key string) {
	p.frontier = min(p.frontier, key)
	p.settle()
}

// settle keeps, of the runs past the frontier's, the input's first row and no other.
func (p *sorting) settle() {
	if p.frontier == key.End {
		return
	}
	s, end := &p.sort.stateful, key.FirstTerms(p.frontier, len(p.sort.sorted))+key.End
	var first, firstRun, firstKey string
	var firstRow value.Row
	for at, row := range p.rows.from(s, end) {
		terms, run := p.terms(row)
		if inInput := strings.TrimPrefix(at, terms); firstRow == nil || inInput < firstKey {
			first, firstRun, firstKey, firstRow = at, run, inInput, row
		}
	}
	if firstRow == nil {
		p.readPast(end)
		return
	}
	p.rows.cut(s, end, nil)
	p.rows.set(s, first, firstRow)
	p.whole = firstRun
	p.input.Trim(firstKey)
}

func (p *sorting) Close() {
	p.rows.cut(&p.sort.stateful, "", nil)
	p.input.Close()
	p.sort.closed()
}
