package operators

import (
	"strings"

	"github.com/freshet-db/freshet/graph"
	"github.com/freshet-db/freshet/internal/expr"
	"github.com/freshet-db/freshet/internal/key"
	"github.com/freshet-db/freshet/internal/value"
)

// Expand pairs each row with the items that a function gives for it, as a join with json_each does. It is lazy if its
// input is.
//
// Rule:  both sides of a change are expanded, and their items are compared place by place.
// State: none, unless it is lazy. Then the input rows up to the frontier, which may lie among one's items.
// Cost:  at most two calls of the function for each changed row.
type Expand struct {
	stateful
	input graph.Operator
	spec  ExpandSpec
}

// ExpandSpec describes an Expand. A pair is the chosen columns of a row, and then an item.
type ExpandSpec struct {
	Args    expr.Evals
	Items   func(args value.Row) []value.Row
	Columns []int
	// If Left, only the pairs that pass On are kept, and a row without any gets Width NULLs for an item.
	Left  bool
	On    expr.Test
	Width int
	Lazy  bool
}

// NewExpand returns an Expand.
func NewExpand(g *graph.Graph, input graph.Operator, spec ExpandSpec) *Expand {
	return &Expand{newStateful(g.Add("Expand", input)), input, spec}
}

// Open implements graph.Operator.
func (x *Expand) Open(args value.Row, out graph.Consumer) graph.Partition {
	p := &expanding{expand: x, args: args, out: out}
	p.input = x.input.Open(args, p)
	x.node.Partitions++
	return p
}

type expanding struct {
	expand   *Expand
	args     value.Row
	out      graph.Consumer
	input    graph.Partition
	rows     list
	frontier string
}

// pairs returns those of a row with its items.
func (p *expanding) pairs(row value.Row, items []value.Row) []value.Row {
	spec := &p.expand.spec
	pair := func(item value.Row) value.Row {
		return append(appendColumns(make(value.Row, 0, len(spec.Columns)+len(item)), row, spec.Columns), item...)
	}
	pairs := make([]value.Row, 0, len(items))
	for _, item := range items {
		if both := pair(item); spec.On.Passes(both, p.args) {
			pairs = append(pairs, both)
		}
	}
	if len(pairs) == 0 && spec.Left && row != nil {
		pairs = append(pairs, pair(make(value.Row, spec.Width)))
	}
	return pairs
}

func (p *expanding) items(row value.Row) []value.Row {
	if row == nil {
		return nil
	}
	return p.expand.spec.Items(p.expand.spec.Args.Of(row, p.args))
}

// Read first finishes the row among whose items the frontier lies.
func (p *expanding) Read() {
	frontier := p.frontier
	if frontier == key.End {
		return
	}
	p.frontier = key.End
	last := p.rows.last(&p.expand.stateful)
	if last.Val == nil || !strings.HasPrefix(frontier, last.Key) || p.give(last.Key, last.Val, frontier) {
		p.input.Read()
	}
}

func (p *expanding) Row(key string, row value.Row) bool {
	if x := p.expand; x.spec.Lazy {
		p.rows.set(&x.stateful, key, row)
	}
	return p.give(key, row, "")
}

// give passes on a row's pairs past a key, and reports whether the consumer wants more.
func (p *expanding) give(rowKey string, row value.Row, past string) bool {
	for i, pair := range p.pairs(row, p.items(row)) {
		at := rowKey + ordinal(i, true)
		if at > past && (p.expand.node.Graph().Stopped() || !p.out.Row(at, pair)) {
			p.frontier = at
			return false
		}
	}
	return true
}

func (p *expanding) Push(c graph.Change) {
	x := p.expand
	x.node.Changes++
	if x.spec.Lazy {
		p.rows.apply(&x.stateful, c)
	}
	before := p.items(c.Old)
	after := before
	if c.Old == nil || c.New == nil || !value.SameRow(x.spec.Args.Of(c.Old, p.args), x.spec.Args.Of(c.New, p.args)) {
		after = p.items(c.New)
	}
	old, now := p.pairs(c.Old, before), p.pairs(c.New, after)
	for i := range max(len(old), len(now)) {
		pair := graph.Change{Key: c.Key + ordinal(i, true)}
		if pair.Key > p.frontier {
			return
		}
		if i < len(old) {
			pair.Old = old[i]
		}
		if i < len(now) {
			pair.New = now[i]
		}
		x.node.Graph().Pass()
		pushIfChanged(p.out, pair)
	}
}

// Trim passes key on as it is: it starts with the key of the last row to keep.
func (p *expanding) Trim(key string) {
	p.frontier = min(p.frontier, key)
	p.input.Trim(key)
	p.rows.cut(&p.expand.stateful, key, nil)
}

func (p *expanding) Close() {
	p.rows.cut(&p.expand.stateful, "", nil)
	p.input.Close()
	p.expand.closed()
}
