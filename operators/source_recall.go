package operators

import (
	"github.com/freshet-db/freshet/graph"
	"github.com/freshet-db/freshet/internal/expr"
	"github.com/freshet-db/freshet/internal/key"
	"github.com/freshet-db/freshet/internal/value"
	"github.com/freshet-db/freshet/storage/table"
)

// recall gives a Source the old rows that a file's change log lacks. It remembers exactly the rows
// that partitions have been given: any other row matters only by its new value.
type recall struct {
	stateful
	spec RecallSpec
	rows list // by locator, then partition
	buf  []byte
}

// RecallSpec describes how a source on a file remembers rows.
type RecallSpec struct {
	Columns []int      // the table's column at each position of the source's rows
	Locator expr.Keyer // gives table.Change.Locator
	// Whole is set if there is only ever one partition, and it is never trimmed. It then needs no
	// list of its own.
	Whole bool
}

// NewFileSource returns a source whose changes bring only a locator and the new row.
func NewFileSource(g *graph.Graph, spec SourceSpec, memory RecallSpec) *Source {
	s := NewSource(g, spec)
	s.recall = &recall{stateful: newStateful(s.node), spec: memory}
	return s
}

// complete turns a change of a table's row into a change of the source's.
func (r *recall) complete(c table.Change) table.Change {
	_, c.Old = r.rows.seek(&r.stateful, c.Locator)
	if c.New != nil {
		c.New = appendColumns(make(value.Row, 0, len(r.spec.Columns)), c.New, r.spec.Columns)
	}
	return c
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
	id       string
	given    list
}

func (r *recall) open(s *Source, args value.Row, out graph.Consumer) graph.Partition {
	p := &recalling{sourcePartition: sourcePartition{source: s}, consumer: out}
	if !r.spec.Whole {
		p.id = r.newID()
	}
	s.open(&p.span, "", args, p)
	return p
}

func (p *recalling) locator(row value.Row) []byte {
	r := p.source.recall
	r.buf = append(r.spec.Locator.Append(r.buf[:0], row, nil), p.id...)
	return r.buf
}

func (p *recalling) remember(at string, row value.Row) {
	r := p.source.recall
	if !r.spec.Whole {
		p.given.set(&r.stateful, at, row)
	}
	if locator := p.locator(row); string(locator) != at {
		at = string(locator)
	}
	r.rows.set(&r.stateful, at, row)
}

func (p *recalling) forget(_ string, row value.Row) {
	r := p.source.recall
	r.rows.remove(&r.stateful, key.Borrow(p.locator(row)))
}

func (p *recalling) Row(key string, row value.Row) bool {
	p.remember(key, row)
	return p.consumer.Row(key, row)
}

// Push relies on a row that moves departing before it arrives.
func (p *recalling) Push(c graph.Change) {
	if c.New != nil {
		p.remember(c.Key, c.New)
	} else {
		p.given.remove(&p.source.recall.stateful, c.Key)
		p.forget(c.Key, c.Old)
	}
	p.consumer.Push(c)
}

func (p *recalling) Trim(key string) {
	p.trim(key)
	p.given.cut(&p.source.recall.stateful, key, p.forget)
}

func (p *recalling) Close() {
	if r := p.source.recall; r.spec.Whole {
		r.rows.cut(&r.stateful, "", nil)
	} else {
		p.given.cut(&r.stateful, "", p.forget)
	}
	p.sourcePartition.Close()
}
