package physical

import (
	"slices"

	"github.com/freshet-db/freshet/internal/expr"
	"github.com/freshet-db/freshet/pipeline/plan"
)

// What one row costs, in about microseconds. Only their ratios matter.
const (
	scanCost     = 0.08 // SQLite steps over it
	fetchCost    = 1    // SQLite finds it in the table, coming from an index
	sortCost     = 0.15 // SQLite offers it to a sorter
	decodeCost   = 0.4  // it is taken from SQLite
	passCost     = 0.08 // an operator evaluates something on it
	holdCost     = 0.4  // an operator keeps it
	pairCost     = 0.2  // a join makes it
	buildCost    = 0.3  // a memory table puts it in an index that no schema declares
	rememberCost = 1    // a source keeps it, for want of its old value
	copyCost     = 0.15 // it is copied so that changes can bring its old value
	seekCost     = 3    // a partition is opened on a file
	openingCost  = 1    // any other partition is opened
)

// holding is the work of keeping n rows of some columns.
func holding(n float64, columns int) Work {
	const rowBytes, columnBytes = 80, 24
	return Work{Cost: holdCost, Held: 1, Bytes: rowBytes + columnBytes*float64(columns)}.times(n)
}

// remembering is the work of a source that keeps a row that it gives.
func remembering(columns int) Work {
	w := holding(1, columns)
	w.Cost = rememberCost
	return w
}

// onePartition is the work of opening a partition of an operator.
var onePartition = Work{Cost: openingCost, Bytes: 200}

func passing(n float64) Work { return Work{Cost: passCost * n} }

func estimateOf(n Node) Estimate { return n.Output().Estimate }

// derive returns a node's estimate from those of its inputs. A source comes with its own.
func (b *builder) derive(n Node, layout []expr.ID) (e Estimate) {
	if inputs := n.Inputs(); len(inputs) > 0 {
		e = estimateOf(inputs[0])
	}
	own := expr.SetOf(layout...)
	switch n := n.(type) {
	case *Source, *Search:
		return estimateOf(n)
	case *Expand:
		return expanded(e, n, len(layout))
	case *Timed:
		return e.plus(holding(e.Rows, len(layout)))
	case *While:
		return e.first(n.rows).plus(onePartition).eager()
	case *Window:
		e = e.plus(holding(2*e.Rows, len(layout))).starting(onePartition.times(8))
		if !n.Lazy {
			return e.eager()
		}
	case *Recursion:
		return recursed(e, estimateOf(n.Step.Input), len(layout))
	case *Values:
		return Estimate{Rows: float64(len(n.List))}.starting(passing(float64(len(n.List))))
	case *Filter:
		return filtered(e, b.selectivity(n.Conditions, own))
	case *Index:
		e = b.indexed(e, len(layout), plan.Mentions(n.Inner.Args...))
		e.Rows *= b.selectivity(n.Selection.where, own)
		return e.plus(passing(e.Rows))
	case *Take:
		count, skipped := b.top(n.Count), 0.0
		if n.Offset != nil {
			skipped = b.top(n.Offset)
		}
		e = e.first(count + skipped)
		e = e.plus(holding(e.Rows, len(layout)))
		e.Rows = min(e.Rows, count)
		return e.plus(onePartition).eager()
	case *ReadAhead:
		ahead := min(float64(n.Count), e.Rows)
		return e.starting(holding(ahead, 0)).plus(holding(e.Rows-ahead, 0))
	case *Cap:
		return e.first(1).plus(onePartition).eager()
	case *Union:
		for _, branch := range n.Branches[1:] {
			e = e.opening(estimateOf(branch), 1)
			e.Rows += estimateOf(branch).Rows
		}
		return e.eager()
	case *Nest:
		return b.nested(e, n.Subqueries, own, len(layout))
	case *Join:
		return joined(e, estimateOf(n.Inner.Input), b.keys(n.Inner.Args, expr.SetOf(n.Outer.Output().Layout...)), n.Left, len(layout))
	case *Aggregate:
		return b.aggregated(e, n)
	case *EquiJoin:
		return equiJoined(e, estimateOf(n.Sides[1]), n.pairs, len(layout))
	case *Skip:
		return b.skipped(e, n)
	case *Threshold:
		return thresholded(e, n)
	case *PartialSort:
		return b.partlySorted(e, n.Sorted, len(layout))
	}
	return e.plus(passing(e.Rows))
}

func filtered(e Estimate, selectivity float64) Estimate {
	e = e.plus(passing(e.Rows))
	e.Rows *= selectivity
	return e
}

// indexed is the estimate of an Index whose input has some arguments.
func (b *builder) indexed(input Estimate, columns int, args expr.Set) Estimate {
	e := input.plus(holding(input.Rows, columns))
	if !args.Within(b.paramIDs()) {
		return e.starting(onePartition).eager()
	}
	if len(args) == 0 {
		e.Cost = e.setup.Cost + b.amongViews(e.Cost-e.setup.Cost)
	}
	e.start, e.setup = Work{}, e.Work
	return e.starting(onePartition)
}

// amongViews returns one view's share of what is done for all. So the first few views each scan a table,
// and an index is built about when that would have paid for it.
func (b *builder) amongViews(cost float64) float64 { return cost / float64(b.views()+1) }

// views is how many views of the query are open. On tiny tables any plan is cheap, and one shape for all is best.
func (b *builder) views() int {
	if b.guessing {
		return 0
	}
	return b.store.Views
}

func (b *builder) nested(e Estimate, subqueries []Subquery, own expr.Set, columns int) Estimate {
	e = e.plus(holding(e.Rows, columns))
	for _, s := range subqueries {
		e = correlated(e, estimateOf(s.Inner.Input), b.keys(s.Inner.Args, own))
	}
	return e
}

// correlated adds the inner partitions of outer rows that have some distinct keys.
func correlated(outer, inner Estimate, keys float64) Estimate {
	inner = inner.plus(onePartition)
	if keys <= 1 {
		return outer.starting(inner.minus(inner.setup)).sharing(inner.setup).plus(passing(outer.Rows))
	}
	return outer.opening(inner, min(outer.Rows, keys)).plus(passing(outer.Rows))
}

func joined(outer, inner Estimate, keys float64, left bool, columns int) Estimate {
	e := correlated(outer.plus(holding(outer.Rows, columns)), inner.plus(holding(inner.Rows, 0)), keys)
	e.Rows = min(e.Rows*max(inner.Rows, float64(count(left))), mostRows)
	return e.plus(Work{Cost: pairCost * e.Rows})
}

func (b *builder) aggregated(e Estimate, n *Aggregate) Estimate {
	e = e.plus(passing(e.Rows * float64(1+len(n.Keys)+len(n.Calls))))
	entries := count(n.Varies) + len(slices.DeleteFunc(slices.Clone(n.Calls), func(c plan.Call) bool { return c.Function < expr.AggFirst && c.Distinct == nil }))
	e = e.plus(holding(e.Rows*float64(entries), 1))
	if len(n.Keys) == 0 {
		e.Rows = 1
	} else {
		e.Rows = min(e.Rows, b.keys(plan.Exprs(n.Keys), expr.SetOf(n.Input.Output().Layout...)))
	}
	const perGroup = 2 // its totals, and its row
	return e.plus(holding(perGroup*e.Rows, len(n.Calls)+len(n.Carried))).plus(onePartition).eager()
}
