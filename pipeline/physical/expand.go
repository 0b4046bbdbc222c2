package physical

import (
	"cmp"
	"slices"
	"strings"

	"github.com/freshet-db/freshet/internal/expr"
	"github.com/freshet-db/freshet/pipeline/plan"
)

// Expand pairs each row with those that a function gives for it. A pair has the chosen columns of both.
type Expand struct {
	Rows
	Input    Node
	Function string // "" for the items of a list
	Args     []*expr.Expr
	Kept     []int    // of the input's columns
	Columns  []string // of the function's
	Left     bool
	On       []*expr.Expr // of a pair
	Lazy     bool
}

func (*Expand) Name() string     { return "Expand" }
func (n *Expand) Inputs() []Node { return []Node{n.Input} }

func (n *Expand) Detail() string {
	return cmp.Or(n.Function, "items") + "(" + expr.List(n.Args, ", ") + ")" + clause(" on ", n.On, " AND ")
}

func (n *Expand) write(f *expr.Fingerprint) {
	f.Text(n.Function)
	f.Exprs(n.Args...)
	f.Ints(n.Kept)
	f.Text(strings.Join(n.Columns, ","))
	f.Flags(n.Left, n.Lazy)
	f.Exprs(n.On...)
}

// A list's length is not looked at, so that all lengths have one plan.
const guessedItems = 4

func expanded(e Estimate, n *Expand, columns int) Estimate {
	const callCost = 2
	e = e.plus(Work{Cost: callCost * e.Rows}).plus(holding(e.Rows*float64(count(n.Lazy)), columns))
	e.Rows *= guessedItems
	return e.plus(passing(e.Rows))
}

// expansion plans an Expand under a filter. Where arguments select by its items, all views may share an Index of those.
func (b *builder) expansion(rel *plan.Expand, req request) stream {
	items := plan.Mentions(rel.Columns...)
	onInput := func(e *expr.Expr) bool { return !b.Refs(e).Meets(items) }
	shared := func() stream { return b.restrict(rel, req, onInput, b.expand) }
	_, onItems := partition(req.filter, onInput)
	given := b.Refs(onItems...).Minus(b.Defines(rel))
	if len(given) == 0 || !given.Within(b.paramIDs()) {
		return shared()
	}
	return b.cheapest(req, shared, func() stream {
		inside, _ := partition(req.filter, onInput)
		s := b.filter(b.expand(rel, b.beneath(req, inside, onItems)), req.args, onItems)
		s.penalty = b.unroutedPenalty()
		return s
	})
}

func (b *builder) expand(r plan.Rel, req request) stream {
	rel := r.(*plan.Expand)
	if len(rel.Args) > 0 && b.Refs(rel.Args...).Within(b.paramIDs()) && rel.Args[0].Varies() {
		b.paramUses++
	}
	need, leading := req.need.Union(b.Refs(rel.On...)).Union(plan.Mentions(rel.On...)), 0
	for leading < len(req.order) && !b.Refs(req.order[leading].Expr).Meets(plan.Mentions(rel.Columns...)) {
		leading++
	}
	exprs := slices.Concat(rel.Args, rel.On)
	input := request{args: req.args, need: req.need.Union(b.Refs(exprs...)), filter: req.filter, anyOrder: req.anyOrder}
	lazy := req.lazy && (leading > 0 || len(req.order) == 0)
	if lazy || leading == len(req.order) {
		input.order, input.lazy, input.wanted = req.order[:leading], lazy, b.wanted(req)
	}
	s := b.subqueries(b.build(rel.Input, input), req.args, exprs...)
	n := &Expand{Input: s.node, Function: rel.Function, Args: rel.Args, Left: rel.Left, On: rel.On, Lazy: lazy}
	var layout []expr.ID
	n.Kept, layout = keep(s.layout(), need, nil)
	for _, column := range rel.Columns {
		if need.Has(column.ID) {
			n.Columns, layout = append(n.Columns, column.Name), append(layout, column.ID)
		}
	}
	s = stream{node: b.add(n, req.args, layout), lazy: lazy, ordered: leading == len(req.order), wanted: s.wanted, penalty: s.penalty}
	if lazy && !s.ordered {
		return b.partialSort(s, req, leading)
	}
	return s
}

// itemsOfList returns a Member's list as a relation, and an item as the comparison sees it.
func (b *builder) itemsOfList(member *expr.Expr) (plan.Rel, *expr.Expr) {
	item := expr.Ref(b.NewID(), "item", expr.Traits{})
	return &plan.Expand{Input: &plan.Join{}, Args: member.Args[1:], Columns: []*expr.Expr{item}}, member.AsItem(item)
}
