package operators

import (
	"encoding/binary"
	"slices"
	"strings"

	"github.com/freshet-db/freshet/graph"
	"github.com/freshet-db/freshet/internal/expr"
	"github.com/freshet-db/freshet/internal/key"
	"github.com/freshet-db/freshet/internal/value"
	"github.com/freshet-db/freshet/storage/table"
)

// recall gives a Source the old rows that its table's changes lack. It remembers exactly the rows
// that partitions have been given: any other row matters only by its new value.
type recall struct {
	stateful
	spec RecallSpec
	rows list // by locator, then partition
	buf  []byte

	matters func(old, row value.Row) bool
	trial   value.Row // the row that it is asked about

	blocks        *blocks // nil unless rows are skipped
	lastPartition uint64
	spares        spares[recalling]

	completed []table.Change // in this push
}

// RecallSpec describes how a source on a file remembers rows.
type RecallSpec struct {
	Columns []int      // the table's column at each position of the source's rows
	Locator expr.Keyer // gives table.Change.Locator
	// Identity gives the terms that a row's key ends in. It is nil if they are the locator's.
	Identity expr.Keyer
	// Whole is set if all partitions have the same rows, and are never trimmed. They then need no
	// lists of their own, and each row is remembered once.
	Whole bool
	// OldRows is set if the changes do bring their old rows. They need only be narrowed and paired.
	OldRows bool
	Blocks  BlockSpec
}

// NewFileSource returns a source whose changes bring only a locator and the new row.
func NewFileSource(g *graph.Graph, spec SourceSpec, memory RecallSpec) *Source {
	s := NewSource(g, spec)
	s.recall = &recall{stateful: newStateful(s.node), spec: memory, trial: value.Row{}, matters: s.matters}
	if memory.Blocks.Rows > 0 {
		s.recall.blocks = &blocks{source: s, spec: memory.Blocks, skippers: map[*recalling]*taking{}}
	}
	return s
}

// complete turns the changes of a table's rows into changes of the source's.
func (r *recall) complete(changes []table.Change, replaced []table.KeyRange) []table.Change {
	if r.blocks != nil {
		r.blocks.change(changes, replaced)
	}
	for _, span := range replaced {
		before := leading(changes, span.From)
		within := leading(changes[len(before):], span.To)
		r.completeEach(before)
		r.completeRange(span, within)
		changes = changes[len(before)+len(within):]
	}
	r.completeEach(changes)
	clear(r.trial)
	if r.spec.Identity != nil && len(r.completed) > 1 {
		r.pairByIdentity()
	}
	return r.completed
}

// leading returns the changes before a locator.
func leading(changes []table.Change, locator string) []table.Change {
	n, _ := slices.BinarySearchFunc(changes, locator, func(c table.Change, l string) int { return strings.Compare(c.Locator, l) })
	return changes[:n]
}

func (r *recall) completeEach(changes []table.Change) {
	for _, c := range changes {
		if r.spec.OldRows {
			r.add(r.narrow(c.Old), c.New)
		} else {
			_, old := r.rows.seek(&r.stateful, c.Locator)
			r.add(old, c.New)
		}
	}
}

// completeRange pairs the rows that a range has now with those that are remembered there. The others of those have gone.
func (r *recall) completeRange(span table.KeyRange, changes []table.Change) {
	var held cursor
	take := func(locator string) (old value.Row) { // each partition that has the row has an entry
		for ; held.Val != nil && strings.HasPrefix(held.Key, locator); held.next() {
			old = held.Val
		}
		return old
	}
	loseBefore := func(locator string) {
		for held.Val != nil && held.Key < locator {
			lost := held.Val
			held.next()
			take(r.locator(lost))
			r.add(lost, nil)
		}
	}
	held.open(&r.stateful, &r.rows, span.From)
	for _, c := range changes {
		loseBefore(c.Locator)
		r.add(take(c.Locator), c.New)
	}
	loseBefore(span.To)
}

// add takes an old row of the source's and a new one of the table's. Most are only the neighbours of a written
// row on its page, so it copies a row only once that is known to matter.
func (r *recall) add(old, row value.Row) {
	if row != nil {
		r.trial = appendColumns(r.trial[:0], row, r.spec.Columns)
		if !r.matters(old, r.trial) {
			return
		}
	}
	r.completed = append(r.completed, table.Change{Old: old, New: r.narrow(row)})
}

func (r *recall) remembers() bool { return r != nil && !r.spec.OldRows }

func (r *recall) narrow(row value.Row) value.Row {
	if row == nil {
		return nil
	}
	return appendColumns(make(value.Row, 0, len(r.spec.Columns)), row, r.spec.Columns)
}

// pairByIdentity nets a row that leaves one locator with the row that has its identity under another,
// as after REPLACE. They have one key, and a push brings at most one change for each.
func (r *recall) pairByIdentity() {
	places, changes := make(map[string]int, len(r.completed)), slices.Clone(r.completed)
	r.completed = recycle(r.completed)
	changeOf := func(row value.Row) *table.Change {
		r.buf = r.spec.Identity.Append(r.buf[:0], row, nil)
		at, ok := places[string(r.buf)]
		if !ok {
			at, r.completed = len(r.completed), append(r.completed, table.Change{})
			places[string(r.buf)] = at
		}
		return &r.completed[at]
	}
	for _, c := range changes {
		if c.Old != nil {
			changeOf(c.Old).Old = c.Old
		}
		if c.New != nil {
			changeOf(c.New).New = c.New
		}
	}
}

func appendColumns(dst, row value.Row, columns []int) value.Row {
	for _, at := range columns {
		dst = append(dst, row[at])
	}
	return dst
}

// recalling is a partition that notes each row on its way to the consumer.
type recalling struct {
	sourcePartition
	consumer graph.Consumer
	id       uint64 // 0 if it shares its rows with all others
	given    given
	floor    string // rows up to it are counted in blocks
}

func (r *recall) open(s *Source, args value.Row, out graph.Consumer) graph.Partition {
	p := r.spares.get()
	p.source, p.consumer = s, out
	if !r.spec.Whole {
		r.lastPartition += 2 // an even number's varint never starts with key.End, which would put its row in the next range
		p.id = r.lastPartition
	}
	s.open(&p.span, "", args, p)
	return p
}

// locator returns a row's. It is borrowed, and starts the recall's buffer.
func (r *recall) locator(row value.Row) string {
	r.buf = r.spec.Locator.Append(r.buf[:0], row, nil)
	return key.Borrow(r.buf)
}

// place returns the key under which the partition's row with a locator is remembered. It is borrowed.
func (p *recalling) place(locator string) string {
	r := p.source.recall
	r.buf = append(r.buf[:0], locator...)
	if p.id != 0 {
		r.buf = binary.AppendUvarint(r.buf, p.id)
	}
	return key.Borrow(r.buf)
}

// remember notes a row whose key is new to the partition.
func (p *recalling) remember(at string, row value.Row) {
	r := p.source.recall
	locator := r.locator(row)
	if !r.spec.Whole {
		p.given.add(&r.stateful, at, locator)
	}
	if place := p.place(locator); place != at {
		at = strings.Clone(place)
	}
	r.rows.set(&r.stateful, at, row)
}

func (p *recalling) forget(_, locator string) {
	r := p.source.recall
	r.rows.remove(&r.stateful, p.place(locator))
}

// has reports whether the partition has given a row that is remembered under a key.
func (p *recalling) has(key string) bool {
	r := p.source.recall
	return r.spec.Whole || p.given.has(&r.stateful, key)
}

func (p *recalling) Row(key string, row value.Row) bool {
	p.remember(key, row)
	return p.consumer.Row(key, row)
}

// Push relies on a row that moves departing before it arrives.
func (p *recalling) Push(c graph.Change) {
	r := p.source.recall
	if r.blocks != nil && c.Key <= p.floor {
		return
	}
	if c.Old != nil && c.New != nil && r.spec.Identity == nil { // it has kept its locator
		r.rows.set(&r.stateful, strings.Clone(p.place(r.locator(c.New))), c.New)
		p.consumer.Push(c)
		return
	}
	if c.Old != nil {
		p.given.remove(&r.stateful, c.Key)
		// Another row may have taken its locator in this push.
		if place := p.place(r.locator(c.Old)); r.spec.Identity == nil || value.SameRow(r.rows.get(&r.stateful, place), c.Old) {
			r.rows.remove(&r.stateful, place)
		}
	}
	if c.New != nil {
		p.remember(c.Key, c.New)
	}
	p.consumer.Push(c)
}

func (p *recalling) Trim(key string) {
	p.trim(key)
	p.given.cut(&p.source.recall.stateful, key, p.forget)
}

func (p *recalling) Close() {
	r := p.source.recall
	if !r.spec.Whole {
		p.given.cut(&r.stateful, "", p.forget)
	} else if r.node.Partitions == 1 {
		r.rows.cut(&r.stateful, "", nil)
	}
	if r.blocks != nil {
		r.blocks.leave(p)
	}
	p.source.close(&p.span)
	r.closed()
	r.spares.put(p, recalling{})
}
