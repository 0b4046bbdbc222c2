package operators

import (
	"github.com/freshet-db/freshet/graph"
	"github.com/freshet-db/freshet/internal/expr"
	"github.com/freshet-db/freshet/internal/value"
)

// Values gives rows that are computed from the arguments alone, and so never change. It is not lazy.
type Values struct {
	base
	rows []expr.Evals
}

// NewValues returns a Values.
func NewValues(g *graph.Graph, rows []expr.Evals) *Values {
	return &Values{base{g.Add("Values")}, rows}
}

// Open implements graph.Operator.
func (v *Values) Open(args value.Row, out graph.Consumer) graph.Partition {
	return &listing{rows: v.rows, args: args, out: out}
}

type listing struct {
	eager
	rows []expr.Evals
	args value.Row
	out  graph.Consumer
}

func (p *listing) Read() {
	for i, row := range p.rows {
		p.out.Row(ordinal(i, true), row.Of(nil, p.args))
	}
}

func (p *listing) Close() {}
