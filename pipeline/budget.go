package pipeline

import "github.com/freshet-db/freshet/graph"

// SetBudget bounds the memory of all shapes. It must come before the first is opened.
func (p *Pipeline) SetBudget(budget *graph.Budget) { p.slots.SetBudget(budget) }

// Spending returns how the budget is used. A lent shape counts as it last reported.
func (p *Pipeline) Spending() graph.Spending {
	for _, s := range p.shapes {
		s.graph.Measure()
	}
	return p.ReportedSpending()
}

// ReportedSpending looks at no shape. Each counts as it last reported, which is to within an eighth, or 4 KiB.
func (p *Pipeline) ReportedSpending() graph.Spending { return p.slots.Budget().Spending() }

// LendOverdrawn returns a loan of the shape whose state should move to disk, or nil if there is none or it is
// lent already. The caller must call Shed, and then Return or Abandon.
func (p *Pipeline) LendOverdrawn() *Loan {
	overdrawn := p.slots.Budget().Overdrawn()
	if overdrawn == nil {
		return nil
	}
	for _, s := range p.shapes {
		if s.graph == overdrawn && s.loan == nil {
			return s.lend()
		}
	}
	return nil
}

// Shed moves the shape's state to disk as the budget demands. Others may use the pipeline meanwhile.
func (l *Loan) Shed() { l.err = l.shape.graph.Shed(l.recalled) }
