package physical

import (
	"slices"

	"github.com/freshet-db/freshet/internal/expr"
	"github.com/freshet-db/freshet/pipeline/plan"
)

// restrict plans a relation that is not a table under the request's filter. The conditions for which
// pushable is true are left for build to apply inside it. Of the rest, those that select by an argument
// become an Index, so that all partitions share one copy of the relation.
func (b *builder) restrict(rel plan.Rel, req request, pushable func(*expr.Expr) bool, build func(plan.Rel, request) stream) stream {
	own := b.Defines(rel)
	inside, outside := partition(req.filter, func(e *expr.Expr) bool { return pushable != nil && pushable(e) })
	given := b.Free(rel).Union(b.Refs(inside...))
	selecting, others := partition(outside, func(e *expr.Expr) bool {
		return !b.HasSubquery(e) && !b.Refs(e).Minus(own).Within(given)
	})
	sub := b.beneath(req, inside, outside)
	if len(selecting) == 0 {
		return b.filter(build(rel, sub), req.args, outside)
	}
	if canFail(rowTerms(b.classify(selecting, own).equal)) { // any other condition may be the bucket's guard
		others, selecting = partition(outside, b.HasSubquery)
	}
	return b.filter(b.index(rel, sub, selecting, build), req.args, others)
}

// beneath returns the request for a relation that tests some conditions itself, and whose rows must then pass others.
func (b *builder) beneath(req request, inside, outside []*expr.Expr) request {
	req.filter, req.need = inside, req.need.Union(b.Refs(outside...))
	if len(outside) > 0 {
		req.wanted, req.top, req.topOnly = b.wanted(req)/guess(conjunction(outside)), nil, false
	}
	return req
}

// index plans a relation under req.filter alone, and an Index that selects from it.
func (b *builder) index(rel plan.Rel, req request, selecting []*expr.Expr, build func(plan.Rel, request) stream) stream {
	own := b.Defines(rel)
	input := req.eager()
	input.args = b.Free(rel).Union(b.Refs(req.filter...)).Minus(own)
	input.need = req.need.Union(b.Refs(selecting...))
	s := build(rel, input)

	c := b.classify(selecting, own)
	order := req.order
	ordered := b.Refs(plan.Exprs(order)...).Minus(own).Within(input.args) && !slices.ContainsFunc(plan.Exprs(order), b.HasSubquery)
	if !ordered {
		order = nil
	}
	// Ordering by a range routes changes to the partitions that cover them, but the order must be free to give up.
	_, sorted := rel.(*plan.Limit)
	free := len(order) == 0 && (req.anyOrder || len(req.order) > 0 || !sorted) || len(order) > 0 && !req.lazy
	if t, ok := c.ranged(); ok && free && !c.bounds(order) {
		order, ordered = []expr.Term{t}, false
	}
	guards := c.constant
	c.constant, c.fixed = nil, nil
	c.residual = asWritten(selecting, c.residual, guards)
	index := &Index{Inner: Inner{s.node, columnRefs(input.args)}, Selection: c.selection(c.equal, order)}
	// A row without a bucket fails partitions whatever the residual says, so json_valid(j) must
	// keep j ->> 'a' from being computed.
	for i, t := range index.Selection.Bucket {
		if len(guards) > 0 && t.Expr.CanFail() {
			index.Selection.Bucket[i].Expr = expr.New(expr.Case, conjunction(guards), t.Expr, null)
		}
	}
	return stream{node: b.add(index, req.args, s.layout()), lazy: true, ordered: ordered, single: s.single}
}
