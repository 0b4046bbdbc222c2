package operators

import "github.com/freshet-db/freshet/graph"

// NewDistinct returns the operator that keeps one row of those with equal keys: an Aggregate that
// carries every column.
//
// Rule:  a row arrives with the first of its kind, and departs with the last.
// State: a count for each kind. Where equal rows can differ, as 'a' and 'A' do under NOCASE, an entry
// for each row, so that the first one is shown.
func NewDistinct(g *graph.Graph, input graph.Operator, spec AggregateSpec) *Aggregate {
	a := NewAggregate(g, input, spec)
	a.node.Name = "Distinct"
	return a
}
