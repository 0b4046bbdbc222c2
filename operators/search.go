package operators

import (
	"github.com/freshet-db/freshet/graph"
	"github.com/freshet-db/freshet/internal/expr"
	"github.com/freshet-db/freshet/internal/key"
	"github.com/freshet-db/freshet/internal/value"
	"github.com/freshet-db/freshet/internal/work"
	"github.com/freshet-db/freshet/storage/fulltext"
)

// Search serves the documents of a full-text index that match a partition's query, by rowid. Its partitions are lazy.
//
// Rule:  a deleted document departs. Each partition asks the index which of the written ones match now.
// State: the matches up to each frontier.
// Cost:  a seek in the index for each partition and each run of written documents, and never much more than a search.
type Search struct {
	stateful
	index      FullText
	possible   expr.Test // of the arguments
	term       key.Term
	partitions map[*searching]struct{}
}

// FullText is an index as a Search needs it.
type FullText interface {
	// Changed returns the rowids of all documents that may have been written since the last call, in ascending order,
	// and some that no document has, among which are those of all that have been deleted.
	Changed() (written, gone []fulltext.Span)
	// Read visits the matches within a span, each with its rowid first, until visit returns false.
	Read(args value.Row, within fulltext.Span, visit func(value.Row) bool) error
	// Test is Read for documents that Changed has just returned.
	Test(args value.Row, within fulltext.Span, visit func(value.Row) bool) error
}

type reading func(args value.Row, within fulltext.Span, visit func(value.Row) bool) error

// NewSearch returns a Search of an index that reads in descending order if desc. Its node must be scheduled when that changes.
func NewSearch(g *graph.Graph, index FullText, possible expr.Test, desc bool) *Search {
	s := &Search{newStateful(g.Add("Search")), index, possible, key.Term{Desc: desc, Identity: true}, map[*searching]struct{}{}}
	s.node.Run = s.run
	return s
}

// Open implements graph.Operator.
func (s *Search) Open(args value.Row, out graph.Consumer) graph.Partition {
	if !s.possible.Passes(value.Row{}, args) {
		return empty{}
	}
	p := &searching{search: s, owner: s.node.Graph().Owner(), args: args, out: out}
	s.partitions[p] = struct{}{}
	s.node.Partitions++
	return p
}

type searching struct {
	search   *Search
	owner    graph.Owner
	args     value.Row
	out      graph.Consumer
	rows     list
	frontier string
	cost     work.Units // of reading up to it
}

func (s *Search) key(rowid int64) string { return string(s.term.Append(nil, value.Int(rowid))) }

// sides returns the rowids up to the frontier, and those past it.
func (p *searching) sides() (read, unread fulltext.Span) {
	switch p.frontier {
	case "":
		return fulltext.None, fulltext.All
	case key.End:
		return fulltext.All, fulltext.None
	}
	rowid, _ := key.Values(p.frontier, 1)
	if p.search.term.Desc {
		return fulltext.All.From(rowid[0].Int()), fulltext.All.Before(rowid[0].Int())
	}
	return fulltext.All.Through(rowid[0].Int()), fulltext.All.After(rowid[0].Int())
}

// read returns the work that it took.
func (p *searching) read(by reading, within fulltext.Span, visit func(key string, row value.Row) bool) work.Units {
	s, g := p.search, p.search.node.Graph()
	before := g.Meter().Spent()
	err := by(p.args, within, func(row value.Row) bool {
		s.node.Read++
		return !g.Stopped() && visit(s.key(row[0].Int()), row)
	})
	switch {
	case err == nil || g.Stopped():
	case fulltext.InData(err):
		g.Reject(err)
	default:
		g.Fail(err)
	}
	return g.Meter().Spent() - before
}

func (p *searching) Read() {
	_, unread := p.sides()
	p.frontier = key.End
	if unread.Empty() {
		return
	}
	p.cost += p.read(p.search.index.Read, unread, func(key string, row value.Row) bool {
		p.rows.set(&p.search.stateful, key, row)
		more := p.out.Row(key, row)
		if !more {
			p.frontier = key
		}
		return more
	})
}

func (s *Search) run() {
	written, gone := s.index.Changed()
	s.node.Changes += int64(len(written) + len(gone))
	for p := range s.partitions {
		s.node.Graph().Enter(p.owner)
		for _, span := range gone {
			pushNet(p, p.departures(span))
		}
		p.change(written)
	}
}

// change tests run after run until that has cost as much as its search did, and then takes the rest as one.
func (p *searching) change(changed []fulltext.Span) {
	read, _ := p.sides()
	var spent work.Units
	for _, span := range changed {
		if spent > p.cost {
			p.retest(read.From(span.First).Through(changed[len(changed)-1].Last))
			return
		}
		spent += p.retest(read.From(span.First).Through(span.Last))
	}
}

// departures returns one for each match within a span.
func (p *searching) departures(span fulltext.Span) (changes []graph.Change) {
	s := p.search
	first, last := s.key(span.First), s.key(span.Last)
	for key, row := range p.rows.from(&s.stateful, min(first, last)) {
		if key > max(first, last) {
			break
		}
		changes = append(changes, graph.Change{Key: key, Old: row})
	}
	return changes
}

func (p *searching) retest(span fulltext.Span) work.Units {
	if span.Empty() {
		return 0
	}
	changes := p.departures(span)
	spent := p.read(p.search.index.Test, span, func(key string, row value.Row) bool {
		changes = append(changes, graph.Change{Key: key, New: row})
		return true
	})
	pushNet(p, changes)
	return spent
}

// Push takes a change that retest has found.
func (p *searching) Push(c graph.Change) {
	p.rows.apply(&p.search.stateful, c)
	p.search.node.Graph().Pass()
	p.out.Push(c)
}

func (p *searching) Trim(key string) {
	p.frontier = min(p.frontier, key)
	p.rows.cut(&p.search.stateful, key, nil)
}

func (p *searching) Close() {
	p.rows.cut(&p.search.stateful, "", nil)
	delete(p.search.partitions, p)
	p.search.closed()
}
