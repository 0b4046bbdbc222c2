package operators

import (
	"bytes"
	"slices"

	"github.com/freshet-db/freshet/graph"
	"github.com/freshet-db/freshet/internal/expr"
	"github.com/freshet-db/freshet/internal/key"
	"github.com/freshet-db/freshet/internal/value"
	"github.com/freshet-db/freshet/storage/table"
)

// Source serves a table's rows through one of its indexes. Its partitions are lazy.
//
// Rule:  a changed row goes to the partitions in its bucket that have read as far as its key.
// State: none if changes bring their old rows. Otherwise the rows up to each frontier (see recall).
// Cost:  one missed lookup for a row that no partition wants, whatever their number.
type Source struct {
	base
	router
	spec   SourceSpec
	recall *recall // nil where changes bring their old rows

	changes        []table.Change
	replaced       []table.KeyRange
	oldKey, newKey []byte
	reading        *span
	spares         spares[sourcePartition]
}

// SourceSpec describes a Source.
type SourceSpec struct {
	Selection
	Reader table.Reader
	Filter expr.Test // of a row alone: what every partition asks
	// Reader gives only rows that pass Filter and are in the bucket asked for. If Selects, they pass
	// Residual too.
	Selects bool
	Used    []int // the columns that matter: a change to others is dropped
	// Tested is the columns that only Filter and Residual read. They are NULL in the rows that Reader and the source give.
	Tested []int
	// Summarizer, if set, gives first totals in place of rows. The consumer is then an Aggregate whose calls
	// are the summary's totals, and changes bring their old rows.
	Summarizer table.Summarizer
}

// NewSource returns a source whose changes bring their old rows.
func NewSource(g *graph.Graph, spec SourceSpec) *Source {
	s := &Source{base: base{g.Add("Source")}, router: router{Selection: spec.Selection, graph: g}, spec: spec}
	s.node.Run = s.run
	if len(spec.Tested) > 0 {
		s.sift = s.siftTested
	}
	return s
}

// Feed gives the source its table's changes for the next push.
func (s *Source) Feed(changes []table.Change, replaced []table.KeyRange) {
	s.changes, s.replaced = changes, replaced
	s.node.Schedule()
}

func (s *Source) run() {
	s.node.Changes += int64(len(s.changes))
	if s.recall != nil {
		s.changes = s.recall.complete(s.changes, s.replaced)
	}
	oldFilter := s.spec.Filter
	if s.recall.remembers() { // a row that was given has passed
		oldFilter = nil
	}
	for _, c := range s.changes {
		if c.Old != nil && c.New != nil && s.unchanged(c.Old, c.New) {
			continue
		}
		from, oldAt := s.locate(&s.oldKey, c.Old, oldFilter)
		to, newAt := s.locate(&s.newKey, c.New, s.spec.Filter)
		if from == to && bytes.Equal(oldAt, newAt) {
			s.send(from, oldAt, c.Old, c.New)
		} else {
			s.send(from, oldAt, c.Old, nil)
			s.send(to, newAt, nil, c.New)
		}
	}
	s.changes, s.replaced = nil, nil
	if s.recall != nil {
		s.recall.completed = recycle(s.recall.completed)
	}
}

// unchanged reports whether two rows are known to be alike. A remembered row lacks the columns that are only tested.
func (s *Source) unchanged(old, row value.Row) bool {
	return (len(s.spec.Tested) == 0 || !s.recall.remembers()) && value.SameIn(s.spec.Used, old, row)
}

// matters reports whether a row differs from its old one or, if it has none, lies where some partition has read.
func (s *Source) matters(old, row value.Row) bool {
	if old != nil {
		return !s.unchanged(old, row)
	}
	spans, at := s.locate(&s.newKey, row, s.spec.Filter)
	return spans != nil && key.Borrow(at) <= spans.reach
}

// locate returns the spans of a row's bucket and, if there are any, its key.
func (s *Source) locate(buf *[]byte, row value.Row, filter expr.Test) (spans *span, at []byte) {
	if row == nil {
		return nil, nil
	}
	err := s.graph.Catch(func() {
		if !filter.Passes(row, nil) {
			return
		}
		*buf = s.Bucket.Append((*buf)[:0], row, nil)
		spans = s.buckets.Get(key.Borrow(*buf))
		if spans != nil {
			*buf = s.Order.Append((*buf)[:0], row, nil)
			at = *buf
		}
	})
	if err != nil { // a partition that opens later meets it in the table
		known, whole := s.knownBucket("", row, nil)
		s.eachSpan(known, whole, func(reached *span) { s.rejectRow(reached, known, row, err) })
		return nil, nil
	}
	return spans, at
}

func (s *Source) send(spans *span, at []byte, old, row value.Row) {
	if spans != nil {
		borrowed := true
		s.route(spans, &graph.Change{Key: key.Borrow(at), Old: old, New: row}, &borrowed)
	}
}

// siftTested returns what a span gets of a change, without the columns that are only tested. A remembered
// row lacks those already, so it cannot be tested again.
func (s *Source) siftTested(to *span, c graph.Change) (graph.Change, bool) {
	if p, remembers := to.out.(*recalling); remembers && !p.has(c.Key) || !remembers && !s.Residual.Passes(c.Old, to.args) {
		c.Old = nil
	}
	if !s.Residual.Passes(c.New, to.args) {
		c.New = nil
	}
	c.Old, c.New = s.withoutTested(c.Old), s.withoutTested(c.New)
	return c, !value.SameRow(c.Old, c.New)
}

func (s *Source) withoutTested(row value.Row) value.Row {
	if row == nil {
		return nil
	}
	row = slices.Clone(row)
	for _, at := range s.spec.Tested {
		row[at] = value.Null
	}
	return row
}

// Open implements graph.Operator.
func (s *Source) Open(args value.Row, out graph.Consumer) graph.Partition {
	if !s.Possible.Passes(value.Row{}, args) {
		return empty{}
	}
	s.node.Partitions++
	if s.recall.remembers() {
		return s.recall.open(s, args, out)
	}
	p := s.spares.get()
	p.source = s
	s.open(&p.span, "", args, out)
	return p
}

// Visit implements table.Visitor.
func (s *Source) Visit(key string, row value.Row) bool {
	s.node.Read++
	if s.graph.Stopped() {
		return false
	}
	if s.spec.Selects {
		return s.reading.give(key, row)
	}
	return s.offer(s.reading, key, row)
}

type sourcePartition struct {
	span
	source *Source
}

func (p *sourcePartition) Read() {
	s := p.source
	from, after, more := p.next()
	if !more {
		return
	}
	s.reading = &p.span
	done, err := s.summarize()
	if !done {
		err = s.spec.Reader.Read(table.Range{Bucket: p.bucket, From: from, After: after, To: p.to, Args: p.args}, s)
	}
	if err != nil && !s.graph.Stopped() { // an interrupted read has done no damage
		s.graph.Fail(err)
	}
	s.reading = nil
	p.finish()
}

// skip moves the frontier of a partition that has given nothing past at most n rows, without giving them. It
// returns their number and the frontier. The source's changes must bring their old rows.
func (p *sourcePartition) skip(n int, _ *taking) (skipped int, frontier string) {
	if reader, ok := p.source.spec.Reader.(table.Delegate); ok {
		skipped, p.frontier = reader.Skip(table.Range{Bucket: p.bucket, From: p.from, To: p.to, Args: p.args}, n)
		p.frontier = min(p.frontier, p.to)
		p.refresh()
	}
	return skipped, p.frontier
}

func (p *sourcePartition) Trim(key string) { p.trim(key) }

func (p *sourcePartition) Close() {
	s := p.source
	s.close(&p.span)
	s.node.Partitions--
	s.spares.put(p, sourcePartition{})
}
