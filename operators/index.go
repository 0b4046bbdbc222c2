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
	rekeyer rekeyer
	inputs  *pool[*indexed]
	bucket  []byte
}

// indexed is one partition of the input, by bucket and key.
type indexed struct {
	share
	index *Index
	id    string
	rows  list
}

// NewIndex returns an Index. Bucket and Order see the input's arguments, and the rest of the selection
// sees the partition's. A row's key is its Order terms and then its key in the input.
func NewIndex(g *graph.Graph, input Inner, selection Selection) *Index {
	x := &Index{stateful: newStateful(g.Add("Index", input.Input)), router: router{Selection: selection}}
	x.rekeyer.terms = slices.Concat(selection.Bucket, selection.Order)
	x.inputs = newPool(x.node, input, func() *indexed { return &indexed{index: x, id: x.newID()} })
	x.node.Sweep = x.inputs.sweep
	return x
}

func (in *indexed) Row(key string, row value.Row) bool {
	in.rows.set(&in.index.stateful, in.index.rekeyer.key(key, row, in.args), row)
	return true
}

func (in *indexed) Push(c graph.Change) {
	in.index.node.Changes++
	in.index.rekeyer.rekey(c, in.args, in.apply)
}

func (in *indexed) apply(c graph.Change) {
	x, row := in.index, c.New
	if in.rows.apply(&x.stateful, c); row == nil {
		row = c.Old
	}
	x.bucket = x.Bucket.Append(append(x.bucket[:0], in.id...), row, in.args)
	c.Key = c.Key[len(x.bucket)-len(in.id):]
	borrowed := false
	x.route(x.buckets.Get(key.Borrow(x.bucket)), &c, &borrowed)
}

func (in *indexed) drop() { in.rows.cut(&in.index.stateful, "", nil) }

// Open implements graph.Operator.
func (x *Index) Open(args value.Row, out graph.Consumer) graph.Partition {
	if !x.Possible.Passes(value.Row{}, args) {
		return empty{}
	}
	p := &indexPartition{in: x.inputs.acquire(nil, args)}
	x.open(&p.span, p.in.id, args, out)
	x.node.Partitions++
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
		if !ok || x.node.Graph().Stopped() || !x.offer(&p.span, key, row) {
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
