package operators

import (
	"slices"
	"strings"

	"github.com/freshet-db/freshet/graph"
	"github.com/freshet-db/freshet/internal/key"
	"github.com/freshet-db/freshet/internal/value"
)

// Index reads its input once, keeps it sorted, and serves parts of it as a Source serves a table.
// It stands in where no index of the table serves an order or an equality, and over rows that are
// in no table. Its partitions are lazy.
//
// Rule:  as for Source.
// State: every input row, once for all partitions that give the input the same arguments.
// Cost:  a write for each changed row. Opening a further partition reads only its own rows.
type Index struct {
	stateful
	router
	rekeyer  rekeyer
	inputs   *pool[*indexed]
	bucket   []byte
	unsorted sorter // rows of the input that is being read, once the store is on disk
}

// indexed is one partition of the input, by bucket and key.
type indexed struct {
	share
	index *Index
	id    string
	rows  list
	// unplaced is the rows whose bucket or key meets an error, by their key in the input. Each has one
	// more value: as much of its bucket as is known.
	unplaced list
}

// NewIndex returns an Index. Bucket and Order see the input's arguments, and the rest of the selection
// sees the partition's. A row's key is its Order terms and then its key in the input.
func NewIndex(g *graph.Graph, input Inner, selection Selection) *Index {
	x := &Index{stateful: newStateful(g.Add("Index", input.Input)), router: router{Selection: selection, graph: g}}
	x.rekeyer.terms = slices.Concat(selection.Bucket, selection.Order)
	x.inputs = newPool(x.node, input, func() *indexed { return &indexed{index: x, id: x.newID()} })
	x.compact = true
	x.node.Sweep = x.inputs.sweep
	return x
}

func (in *indexed) Row(key string, row value.Row) bool {
	x := in.index
	switch at, err := in.place(key, row); {
	case err != nil:
		in.setAside(key, row, err)
	case x.store.OnDisk():
		x.unsorted.add(&x.stateful, at, row)
	default:
		in.rows.set(&x.stateful, at, row)
	}
	return true
}

func (in *indexed) Push(c graph.Change) {
	x := in.index
	x.node.Changes++
	if in.unplaced.remove(&x.stateful, c.Key) != nil {
		c.Old = nil
	}
	to, err := in.place(c.Key, c.New)
	if err != nil {
		in.setAside(c.Key, c.New, err)
		c.New, to = nil, c.Key
	}
	if c.Old != nil || c.New != nil {
		move(c, x.rekeyer.key(c.Key, c.Old, in.args), to, in.apply)
	}
}

func (in *indexed) apply(c graph.Change) {
	x, row := in.index, c.New
	in.rows.apply(&x.stateful, c)
	if row == nil {
		row = c.Old
	}
	x.bucket = x.Bucket.Append(append(x.bucket[:0], in.id...), row, in.args)
	c.Key = c.Key[len(x.bucket)-len(in.id):]
	borrowed := false
	x.route(x.buckets.Get(key.Borrow(x.bucket)), &c, &borrowed)
}

// place returns a row's key in the index, or the error that computing it meets.
func (in *indexed) place(key string, row value.Row) (at string, err error) {
	err = in.index.graph.Catch(func() { at = in.index.rekeyer.key(key, row, in.args) })
	return at, err
}

// setAside keeps a row that has no place, and rejects the partitions that it might belong to.
func (in *indexed) setAside(key string, row value.Row, err error) {
	x := in.index
	known, whole := x.knownBucket(in.id, row, in.args)
	in.unplaced.set(&x.stateful, key, append(slices.Clip(row), value.Blob(known)))
	x.eachSpan(known, whole, func(s *span) { x.rejectRow(s, known, row, err) })
}

// rejectUnplaced gives a new span the errors of the rows that were set aside before it opened.
func (in *indexed) rejectUnplaced(s *span) {
	x := in.index
	for key, kept := range in.unplaced.from(&x.stateful, "") {
		row, known := kept[:len(kept)-1], kept[len(kept)-1].Text()
		if !strings.HasPrefix(s.bucket, known) {
			continue
		}
		if _, err := in.place(key, row); err != nil {
			x.rejectRow(s, known, row, err)
		} else {
			x.graph.Fail(errUnstable)
		}
		if x.graph.Stopped() {
			return
		}
	}
}

func (in *indexed) Rejected(err error) {
	x := in.index
	x.eachSpan(in.id, len(x.Bucket) == 0, func(s *span) { x.graph.RejectFor(s.owner, err) })
}

func (in *indexed) drop() {
	in.rows.cut(&in.index.stateful, "", nil)
	in.unplaced.cut(&in.index.stateful, "", nil)
}

// Open implements graph.Operator.
func (x *Index) Open(args value.Row, out graph.Consumer) graph.Partition {
	if !x.Possible.Passes(value.Row{}, args) {
		return empty{}
	}
	p := &indexPartition{in: x.inputs.acquire(nil, args)}
	x.unsorted.drain(&x.stateful, func(key string, row value.Row) { p.in.rows.set(&x.stateful, key, row) })
	x.open(&p.span, p.in.id, args, out)
	x.node.Partitions++
	if p.in.unplaced.len > 0 {
		p.in.rejectUnplaced(&p.span)
	}
	return p
}

type indexPartition struct {
	span
	in *indexed
}

func (p *indexPartition) Read() {
	from, after, more := p.next()
	if !more {
		return
	}
	x, bucket := p.in.index, p.bucket[len(p.in.id):]
	for key, row := range p.in.rows.from(&x.stateful, bucket+from) {
		key, ok := strings.CutPrefix(key, bucket)
		if ok && after && key == from {
			continue
		}
		if !ok || x.graph.Stopped() || !x.offer(&p.span, key, row) {
			break
		}
	}
	p.finish()
}

func (p *indexPartition) Trim(key string) { p.trim(key) }

func (p *indexPartition) Close() {
	x := p.in.index
	x.close(&p.span)
	x.inputs.release(p.in)
	x.closed()
}
