package pipeline

import "github.com/freshet-db/freshet/graph"

// SetBudget bounds the memory of all shapes. It must come before the first is opened.
func (p *Pipeline) SetBudget(budget *graph.Budget) { p.slots.SetBudget(budget) }

// Spending returns how the budget is used. A lent shape counts as it last reported.
func (p *Pipeline) Spending() graph.Spending {
	for _, s := range p.shapes {
		s.graph.Measure()
	}
	return p.slots.Budget().Spending()
}
