package operators

import (
	"github.com/freshet-db/freshet/graph"
	"github.com/freshet-db/freshet/internal/key"
	"github.com/freshet-db/freshet/internal/value"
)

// Union gives the rows of each input in turn, as UNION ALL does. It is not lazy.
//
// Rule:  a change passes through, with its input's number in its key.
// State: none.
type Union struct {
	base
	inputs []graph.Operator
}

// NewUnion returns a Union of inputs whose rows have the same columns.
func NewUnion(g *graph.Graph, inputs []graph.Operator) *Union {
	return &Union{base{g.Add("Union", inputs...)}, inputs}
}

func ordinal(i int, identity bool) string {
	return string(key.Term{Identity: identity}.Append(nil, value.Int(int64(i))))
}

// Open implements graph.Operator.
func (u *Union) Open(args value.Row, out graph.Consumer) graph.Partition {
	p := &uniting{}
	for i, input := range u.inputs {
		// The number orders from the front, and identifies from the back, clear of a join's parts.
		p.inputs = append(p.inputs, input.Open(args, &branch{u.node, ordinal(i, false), ordinal(i, true), out}))
	}
	return p
}

type branch struct {
	node          *graph.Node
	before, after string
	out           graph.Consumer
}

func (b *branch) Row(key string, row value.Row) bool { return b.out.Row(b.before+key+b.after, row) }

func (b *branch) Push(c graph.Change) {
	b.node.Changes++
	c.Key = b.before + c.Key + b.after
	b.out.Push(c)
}

type uniting struct {
	eager
	inputs []graph.Partition
}

func (p *uniting) Read() {
	for _, input := range p.inputs {
		input.Read()
	}
}

func (p *uniting) Close() {
	for _, input := range p.inputs {
		input.Close()
	}
}
