package physical

import (
	"math"
	"slices"

	"github.com/freshet-db/freshet/internal/expr"
	"github.com/freshet-db/freshet/pipeline/plan"
)

// Estimate is what one partition of a node is expected to take, for the arguments that it was chosen for.
// It uses the samples that choosing needed and reads no more, so it guesses where there was no choice.
type Estimate struct {
	Rows    float64 // that it gives, if read to the end
	Cost    float64 // rows read from tables to give those
	Setup   float64 // rows read from tables to fill each Index below it, which partitions may share
	Guessed bool    // it rests on a table that was not looked at
}

// with adds the work of opening another node some times.
func (e Estimate) with(other Node, times float64) Estimate {
	o := other.Output().Estimate
	return Estimate{e.Rows, e.Cost + times*o.Cost, e.Setup + o.Setup, e.Guessed || o.Guessed}
}

// first is the estimate of a lazy node that is read no further than n rows.
func (e Estimate) first(n float64) Estimate {
	if n < e.Rows {
		e.Rows, e.Cost = n, e.Cost*n/e.Rows
	}
	return e
}

// selectivity guesses how much of its input passes some conditions.
func selectivity(conditions int) float64 { return math.Pow(guessedSelectivity, float64(conditions)) }

// derive returns a node's estimate from those of its inputs.
func (b *builder) derive(n Node) (e Estimate) {
	switch n := n.(type) {
	case *Source:
		return n.Estimate
	case *Values:
		e.Rows = float64(len(n.List))
	case *Filter:
		e = n.Input.Output().Estimate
		e.Rows *= selectivity(len(n.Conditions))
	case *Index:
		e = n.Inner.Input.Output().Estimate
		e.Rows *= selectivity(len(n.Selection.Bucket) + len(n.Selection.Residual))
		e.Cost, e.Setup = 0, e.Setup+e.Cost
	case *Take:
		e = n.Input.Output().Estimate
		count, skipped := b.top(n.Count), 0.0
		if n.Offset != nil {
			skipped = b.top(n.Offset)
		}
		e = e.first(count + skipped)
		e.Rows = min(e.Rows, count)
	case *Cap:
		e = n.Input.Output().Estimate.first(1)
	case *Union:
		for _, branch := range n.Branches {
			e = e.with(branch, 1)
			e.Rows += branch.Output().Estimate.Rows
		}
	case *Nest:
		e = n.Input.Output().Estimate
		for _, s := range n.Subqueries {
			e = e.with(s.Inner.Input, e.Rows)
		}
	case *Join:
		e = n.Outer.Output().Estimate
		e = e.with(n.Inner.Input, e.Rows)
		e.Rows *= max(n.Inner.Input.Output().Estimate.Rows, float64(count(n.Left)))
	case *Aggregate:
		e = n.Input.Output().Estimate
		if len(n.Keys) == 0 {
			e.Rows = 1
		}
	default:
		return n.Inputs()[0].Output().Estimate
	}
	return e
}

// estimateSource takes the path to pass few rows that the conditions reject.
func (b *builder) estimateSource(scan *plan.Scan, c conditions, args []expr.ID, single bool) Estimate {
	if single {
		return Estimate{Rows: 1, Cost: 1}
	}
	// A sample knows of the view's arguments, but not of those that come from outer rows. One that has
	// gone by the arguments says nothing of a source that all views share.
	sample, sampled := b.sampled[scan]
	correlated := slices.ContainsFunc(args, func(id expr.ID) bool { return int(id) >= b.Params })
	if sampled && !correlated && (!sample.byParam || len(args) > 0) {
		return Estimate{Rows: sample.rows, Cost: sample.rows}
	}
	size, known := b.sizes[scan.Table]
	if !known {
		size = guessedSize
	}
	rows := size * selectivity(len(c.equal)+len(c.constant)+len(c.residual))
	return Estimate{Rows: rows, Cost: rows, Guessed: !known}
}
