package operators

import (
	"slices"
	"strings"

	"github.com/freshet-db/freshet/graph"
	"github.com/freshet-db/freshet/internal/expr"
	"github.com/freshet-db/freshet/internal/key"
	"github.com/freshet-db/freshet/internal/value"
)

// Skip gives the distinct values of an index's first terms, without reading the rows between them. It is lazy.
//
// It is a chain of links. Each is a partition of the input that has the first row past the value of the link before.
//
// Rule:  when a link's value changes, links are added or dropped after it until each starts where the last ends.
// State: a link for each value up to the frontier.
// Cost:  a read for each value that comes or goes, and for each first row that does. Other rows reach no link.
type Skip struct {
	base
	input graph.Operator
	spec  SkipSpec
	mail  mail[*link]
	moved []*link
}

// SkipSpec describes a Skip. Its input has one row at most, and one more argument: the first key of interest, as a blob.
type SkipSpec struct {
	Prefix  expr.Keyer // how the input's keys start
	Keys    expr.Keyer // of the output, in the same order
	Columns expr.Evals // the values of Keys
	// Inexact is the columns in which rows with one key may differ, as under NOCASE. They are given one equal value.
	Inexact []int
}

// NewSkip returns a Skip.
func NewSkip(g *graph.Graph, input graph.Operator, spec SkipSpec) *Skip {
	s := &Skip{base: base{g.Add("Skip", input)}, input: input, spec: spec}
	s.node.Run = s.run
	return s
}

type skipping struct {
	skip     *Skip
	args     value.Row
	out      graph.Consumer
	owner    graph.Owner
	last     *link
	frontier string
	changes  map[string]counted // of this push, by key
}

// counted is a row, and how many more links have it than before. Two may, for a moment.
type counted struct {
	row  value.Row
	more int
}

type link struct {
	inbox
	chain      *skipping
	prev, next *link
	input      graph.Partition // nil once dropped
	from, end  string          // it stands for the input's keys in [from, end)
	key        string
	row        value.Row // nil if there is none from there on
}

// Open implements graph.Operator.
func (s *Skip) Open(args value.Row, out graph.Consumer) graph.Partition {
	s.node.Partitions++
	return &skipping{skip: s, args: args, out: out, owner: s.node.Graph().Owner()}
}

func (l *link) Row(_ string, row value.Row) bool {
	spec, args := &l.chain.skip.spec, l.chain.args
	l.end = string(spec.Prefix.Append(nil, row, args)) + key.End
	l.key, l.row = string(spec.Keys.Append(nil, row, args)), spec.Columns.Of(row, args)
	for _, at := range spec.Inexact {
		equal, _ := key.Values(l.key, at+1)
		l.row[at] = equal[at]
	}
	return true
}

func (l *link) Push(c graph.Change) {
	s := l.chain.skip
	s.mail.post(s.node, l, &l.inbox, c)
}

// reaches reports whether no link is needed after this one.
func (l *link) reaches(frontier string) bool { return l.row == nil || l.key+key.End > frontier }

// add opens the link that follows prev, which may be nil.
func (p *skipping) add(prev *link) *link {
	l := &link{inbox: inbox{owner: p.owner}, chain: p, prev: prev, end: key.End}
	if prev != nil {
		l.from, l.next, prev.next = prev.end, prev.next, l
	}
	if l.next == nil {
		p.last = l
	} else {
		l.next.prev = l
	}
	l.input = p.skip.input.Open(append(slices.Clip(p.args), value.Blob(l.from)), l)
	l.input.Read()
	if l.end <= l.from {
		panic("the input of a Skip is not in the order of its prefix") // it would add links for ever
	}
	return l
}

func (p *skipping) drop(l *link) {
	if l.prev != nil {
		l.prev.next = l.next
	}
	if l.next == nil {
		p.last = l.prev
	} else {
		l.next.prev = l.prev
	}
	l.input.Close()
	l.input = nil
}

func (p *skipping) Read() {
	l := p.last
	for p.frontier != key.End && !p.skip.node.Graph().Stopped() {
		if l == nil || l.row != nil && l.key <= p.frontier {
			l = p.add(l)
		}
		if l.row == nil {
			p.frontier = key.End
			return
		}
		p.frontier = l.key
		if !p.out.Row(l.key, l.row) {
			return
		}
	}
}

func (p *skipping) Trim(key string) {
	p.frontier = min(p.frontier, key)
	for p.last != nil && p.last.prev != nil && p.last.prev.reaches(p.frontier) {
		p.drop(p.last)
	}
}

func (p *skipping) Close() {
	for p.last != nil {
		p.drop(p.last)
	}
	p.skip.node.Partitions--
}

func (s *Skip) run() {
	s.mail.deliver(s.node, (*link).change)
	slices.SortFunc(s.moved, func(a, b *link) int { return strings.Compare(a.from, b.from) })
	for _, l := range s.moved {
		if l.input != nil {
			s.node.Graph().Enter(l.owner)
			l.chain.mend(l)
		}
	}
	for _, l := range s.moved {
		s.node.Graph().Enter(l.owner)
		l.chain.emit()
	}
	s.moved = recycle(s.moved)
}

func (l *link) change(changes []graph.Change) {
	l.chain.count(l, -1)
	l.end, l.key, l.row = key.End, "", nil
	for _, c := range changes {
		if c.New != nil {
			l.Row(c.Key, c.New)
		}
	}
	l.chain.count(l, +1)
	l.chain.skip.moved = append(l.chain.skip.moved, l)
}

// mend makes the links after l follow on from it.
func (p *skipping) mend(l *link) {
	for {
		for l.next != nil && (l.next.from < l.end || l.reaches(p.frontier)) {
			p.count(l.next, -1)
			p.drop(l.next)
		}
		if l.reaches(p.frontier) || l.next != nil && l.next.from == l.end || p.skip.node.Graph().Stopped() {
			return
		}
		l = p.add(l)
		p.count(l, +1)
	}
}

func (p *skipping) count(l *link, by int) {
	if l.row == nil || l.key > p.frontier {
		return
	}
	if p.changes == nil {
		p.changes = map[string]counted{}
	}
	p.changes[l.key] = counted{l.row, p.changes[l.key].more + by}
}

func (p *skipping) emit() {
	for key, c := range p.changes {
		if c.more > 0 {
			p.out.Push(graph.Change{Key: key, New: c.row})
		} else if c.more < 0 {
			p.out.Push(graph.Change{Key: key, Old: c.row})
		}
	}
	p.changes = nil
}
