package physical

import (
	"slices"

	"github.com/freshet-db/freshet/internal/expr"
	"github.com/freshet-db/freshet/internal/key"
	"github.com/freshet-db/freshet/pipeline/plan"
)

// EquiJoin pairs the rows of two inputs, which have its own arguments, that agree on some terms. A pair has the
// chosen columns of both, and in a left join one more as in a Join. If it Marks, there are no pairs, and each outer row has
// one more column that says whether it has a match.
type EquiJoin struct {
	Rows
	Sides              [2]Node
	Keys               [2][]expr.Term
	Columns            [2][]int
	Left, Marks        bool
	OuterEnd, InnerEnd string

	pairs float64 // for each outer row, by estimate
}

func (n *EquiJoin) Inputs() []Node { return n.Sides[:] }
func (*EquiJoin) Name() string     { return "EquiJoin" }

func (n *EquiJoin) Detail() string {
	text := clause("on ", n.Keys[0], ", ") + clause(" = ", n.Keys[1], ", ")
	switch {
	case n.Marks:
		return "that marks matches " + text
	case n.Left:
		return "that keeps the unmatched " + text
	}
	return text
}

func (n *EquiJoin) write(f *expr.Fingerprint) {
	for i := range n.Sides {
		f.Terms(n.Keys[i])
		f.Ints(n.Columns[i])
	}
	f.Flags(n.Left, n.Marks)
	f.Text(n.OuterEnd)
	f.Text(n.InnerEnd)
}

func equiJoined(outer, inner Estimate, pairs float64, columns int) Estimate {
	const atRandom = 3 // rows come in another order than they are kept in
	e := outer.opening(inner, 1).plus(holding(outer.Rows+inner.Rows, columns)).plus(Work{Cost: (atRandom - 1) * holdCost * (outer.Rows + inner.Rows)})
	e.Rows = min(e.Rows*pairs, mostRows)
	return e.plus(Work{Cost: pairCost * e.Rows}).eager()
}

// whole is the inner side of a step, as an EquiJoin reads it.
type whole struct {
	rows  *plan.Join
	keys  []comparison
	after []*expr.Expr
	mark  *expr.Expr // the EXISTS that it stands for, if any
}

// wholeOf returns nil unless equalities alone tie a step's item, or an EXISTS that it tests, to the rows so far.
func (g *joinGraph) wholeOf(s step) *whole {
	w, j := &whole{}, &plan.Join{}
	if s.item >= 0 {
		j = &plan.Join{Items: []plan.Item{{Rel: g.Items[s.item].Rel}}, Where: s.inside}
	} else if s.after[0].Any(func(e *expr.Expr) bool { w.mark, j = e, g.existsIn(e); return j != nil }); j == nil {
		return nil
	}
	own := g.Defines(j)
	outer := g.all.Minus(own)
	joining, local := partition(j.Where, func(e *expr.Expr) bool { return g.Refs(e).Meets(outer) })
	for _, e := range joining {
		compared, ok := asComparison(e, own)
		if !ok || !compared.isEquality() || e.CanFail() || g.HasSubquery(e) {
			w.after = append(w.after, e)
			continue
		}
		w.keys = append(w.keys, compared)
		if compared.op == expr.Eq {
			local = append(local, expr.New(expr.IsNot, compared.row, null))
		}
	}
	w.rows = &plan.Join{Items: j.Items, Where: local}
	if len(w.keys) == 0 || len(w.after) > 0 && (s.item < 0 || g.Items[s.item].Left) || g.Free(w.rows).Meets(outer) {
		return nil
	}
	return w
}

// estimateWhole is estimateStep for an EquiJoin, but for the conditions on its pairs.
func (g *joinGraph) estimateWhole(outer Estimate, s step, w *whole) Estimate {
	id := trialID{rel: w.rows.Items[0].Rel, conditions: nameOf(w.rows.Where), opens: -1}
	t, known := g.trials[id]
	if !known {
		need := g.need.Union(g.Refs(plan.Exprs(rowTerms(w.keys))...))
		t.Estimate = estimateOf(g.builder.build(w.rows, request{args: g.req.args, need: need, anyOrder: true}).node)
		g.trials[id] = t
	}
	return equiJoined(outer, t.Estimate, g.pairsOf(s, outer), len(g.req.need))
}

func (g *joinGraph) pairsOf(s step, outer Estimate) float64 {
	if s.item < 0 {
		return 1
	}
	return max(g.try(s, request{}, outer.Rows).Rows, float64(count(g.Items[s.item].Left)))
}

// equiJoin builds a step as an EquiJoin, for rows that have the columns need.
func (g *joinGraph) equiJoin(outer stream, s step, need expr.Set, outerEnd string) stream {
	w, args := g.wholeOf(s), g.req.args
	need = need.Union(g.Refs(w.after...))
	n := &EquiJoin{Keys: [2][]expr.Term{wantedTerms(w.keys), rowTerms(w.keys)}, Marks: s.item < 0, pairs: g.pairsOf(s, estimateOf(outer.node))}
	input := request{args: args, need: g.Refs(plan.Exprs(n.Keys[1])...), anyOrder: true}
	if !n.Marks {
		input.need = input.need.Union(need)
		n.Left, n.OuterEnd, n.InnerEnd = g.Items[s.item].Left, outerEnd, key.Relation(g.Items[s.item].Ordinal)
	}
	inner := g.builder.build(w.rows, input)
	n.Sides = [2]Node{outer.node, inner.node}
	var layout []expr.ID
	n.Columns[0], layout = keep(outer.layout(), need, layout)
	switch {
	case n.Marks:
		g.subquery(g.Subqueries[w.mark.ID], estimateOf(outer.node).Rows) // for the chance that it is true
		layout = append(layout, w.mark.ID)
	case n.Left:
		n.Columns[1], layout = keep(inner.layout(), need, layout)
		layout = append(layout, g.Items[s.item].Present)
	default:
		n.Columns[1], layout = keep(inner.layout(), need, layout)
	}
	return g.filter(stream{node: g.add(n, args, layout), penalty: outer.penalty}, args, w.after)
}

// keep returns where the needed columns are that a layout lacks, and the layout with them.
func keep(from []expr.ID, need expr.Set, layout []expr.ID) (positions []int, longer []expr.ID) {
	for at, id := range from {
		if need.Has(id) && !slices.Contains(layout, id) {
			positions, layout = append(positions, at), append(layout, id)
		}
	}
	return positions, layout
}
