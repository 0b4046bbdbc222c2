package operators

import (
	"github.com/freshet-db/freshet/graph"
	"github.com/freshet-db/freshet/internal/expr"
	"github.com/freshet-db/freshet/internal/value"
)

// Project computes a new row from each row, under the same key. It is lazy if its input is.
//
// Rule:  both sides of a change are computed, and the change is dropped if they agree.
// State: none.
type Project struct {
	base
	input   graph.Operator
	columns expr.Evals
}

// NewProject returns a Project.
func NewProject(g *graph.Graph, input graph.Operator, columns expr.Evals) *Project {
	return &Project{base{g.Add("Project", input)}, input, columns}
}

// Open implements graph.Operator.
func (p *Project) Open(args value.Row, out graph.Consumer) graph.Partition {
	return p.input.Open(args, &projecting{p, args, out})
}

type projecting struct {
	*Project
	args value.Row
	out  graph.Consumer
}

func (p *projecting) Row(key string, row value.Row) bool {
	return p.out.Row(key, p.columns.Of(row, p.args))
}

func (p *projecting) Push(c graph.Change) {
	p.node.Changes++
	if c.Old != nil {
		c.Old = p.columns.Of(c.Old, p.args)
	}
	if c.New != nil {
		c.New = p.columns.Of(c.New, p.args)
	}
	pushIfChanged(p.out, c)
}
