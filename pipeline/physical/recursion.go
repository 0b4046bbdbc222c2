package physical

import (
	"slices"

	"github.com/freshet-db/freshet/internal/expr"
	"github.com/freshet-db/freshet/pipeline/plan"
)

// Recursion is the rows of Base, and those that Step gives for each of its own rows.
type Recursion struct {
	Rows
	Base    Node
	Step    Inner
	Course  []*expr.Expr // the columns that decide which rows follow from a row, and from those
	Keys    []expr.Term  // under which it keeps one row of each kind; nil for UNION ALL
	Ordered bool         // a UNION's rows too must come level by level
}

func (*Recursion) Name() string     { return "Recursion" }
func (n *Recursion) Inputs() []Node { return []Node{n.Base, n.Step.Input} }
func (n *Recursion) Detail() string { return clause("by ", n.Keys, ", ") }

func (n *Recursion) write(f *expr.Fingerprint) {
	f.Exprs(n.Step.Args...)
	f.Exprs(n.Course...)
	f.Terms(n.Keys)
	f.Flags(n.Ordered)
}

// guessedDescendants is how many rows each of a base's is taken to lead to.
const guessedDescendants = 32

func recursed(base, step Estimate, columns int) Estimate {
	base.Rows = min(max(base.Rows, 1)*guessedDescendants, mostRows)
	return base.plus(holding(2*base.Rows, columns)).opening(step.plus(onePartition), base.Rows).eager()
}

func (b *builder) recursion(r plan.Rel, req request) stream {
	rel := r.(*plan.Recursive)
	base := b.allColumns(rel.Base, req.args, req.anyOrder)
	args := b.Free(rel.Step)
	done := b.forEach(max(estimateOf(base).Rows, 1)*guessedDescendants, args)
	step := b.allColumns(rel.Step, args, req.anyOrder)
	done()
	n := &Recursion{Base: base, Step: Inner{step, columnRefs(args)}, Keys: slices.Clone(rel.Keys), Ordered: rel.Keys != nil && !req.anyOrder && len(req.order) == 0}
	n.Course = columnRefs(b.course(rel))
	for i := range n.Keys {
		n.Keys[i].Identity = true
	}
	return stream{node: b.add(n, req.args, rel.Base.Columns)}
}

func (b *builder) course(rel *plan.Recursive) (columns expr.Set) {
	for size := -1; size < len(columns); {
		size = len(columns)
		for _, step := range rel.Step.Inputs {
			columns = columns.Union(b.Free(step.Rel))
			for i, id := range rel.Base.Columns {
				if columns.Has(id) {
					columns = columns.Union(b.Refs(step.Outputs[i]))
				}
			}
		}
	}
	return columns.Intersect(rel.Base.Columns)
}

// allColumns returns a node whose rows are those of a union, whatever its Layout says.
func (b *builder) allColumns(union *plan.Union, args []expr.ID, anyOrder bool) Node {
	if len(union.Inputs) > 1 {
		return b.build(union, request{args: args, need: union.Columns, anyOrder: anyOrder}).node
	}
	q := union.Inputs[0]
	return b.project(b.build(q.Rel, request{args: args, need: b.Refs(q.Outputs...), anyOrder: anyOrder}), args, q.Outputs)
}
