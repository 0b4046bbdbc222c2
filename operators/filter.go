package operators

import (
	"github.com/freshet-db/freshet/graph"
	"github.com/freshet-db/freshet/internal/expr"
	"github.com/freshet-db/freshet/internal/value"
)

// Filter keeps the rows that pass a test. It is lazy if its input is.
//
// Rule:  each side of a change stays if it passes.
// State: none.
type Filter struct {
	base
	input graph.Operator
	test  expr.Test
}

// NewFilter returns a Filter.
func NewFilter(g *graph.Graph, input graph.Operator, test expr.Test) *Filter {
	return &Filter{base{g.Add("Filter", input)}, input, test}
}

// Open implements graph.Operator.
func (f *Filter) Open(args value.Row, out graph.Consumer) graph.Partition {
	return f.input.Open(args, &filtering{f, args, out})
}

type filtering struct {
	*Filter
	args value.Row
	out  graph.Consumer
}

func (f *filtering) Row(key string, row value.Row) bool {
	return !f.test.Passes(row, f.args) || f.out.Row(key, row)
}

func (f *filtering) Push(c graph.Change) {
	f.node.Changes++
	if c, ok := filter(f.test, c, f.args); ok {
		f.out.Push(c)
	}
}

func filter(test expr.Test, c graph.Change, args value.Row) (graph.Change, bool) {
	if !test.Passes(c.Old, args) {
		c.Old = nil
	}
	if !test.Passes(c.New, args) {
		c.New = nil
	}
	return c, c.Old != nil || c.New != nil
}
