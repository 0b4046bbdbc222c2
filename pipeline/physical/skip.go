package physical

import (
	"slices"

	"github.com/freshet-db/freshet/internal/expr"
	"github.com/freshet-db/freshet/pipeline/plan"
)

// Skip is the distinct values of the first terms of an index. Its input is the first row from a key on, which is
// one more argument than its own, the last.
type Skip struct {
	Rows
	Input  Node
	Prefix []expr.Term // as the input's keys start
	Keys   []expr.Term // of its own rows, which are their values; those that a condition fixes are among them
}

func (*Skip) Name() string     { return "Skip" }
func (n *Skip) Inputs() []Node { return []Node{n.Input} }
func (n *Skip) Detail() string { return clause("by ", n.Keys, ", ") }

// Inexact returns the positions of the keys whose equal values may differ.
func (n *Skip) Inexact() (positions []int) {
	for at, t := range n.Keys {
		if !t.Exact() {
			positions = append(positions, at)
		}
	}
	return positions
}

func (n *Skip) write(f *expr.Fingerprint) {
	f.Terms(n.Prefix)
	f.Terms(n.Keys)
	f.Ints(n.Inexact())
}

func (b *builder) skipped(first Estimate, n *Skip) Estimate {
	source := n.Input.Inputs()[0].Output()
	groups := min(source.Estimate.Rows, b.keys(plan.Exprs(n.Prefix), expr.SetOf(source.Layout...)))
	return Estimate{Rows: groups}.opening(first.plus(onePartition), groups)
}

// skipOrder returns some keys in an order that an index has, as they are if it can, or nil.
func (b *builder) skipOrder(scan *plan.Scan, filter []*expr.Expr, keys []expr.Term) []expr.Term {
	c := b.classify(filter, b.Defines(scan))
	varying := c.varying(keys)
	if len(varying) == 0 || canFail(rowTerms(c.equal)) {
		return nil
	}
	orders := [][]expr.Term{keys}
	for _, index := range scan.Indexes {
		if rest := c.varying(index.Keys); len(rest) >= len(varying) && covers(rest[:len(varying)], varying) {
			order := slices.Clone(rest[:len(varying)])
			for i := range order {
				order[i].Identity = keys[0].Identity
			}
			orders = append(orders, append(order, slices.DeleteFunc(slices.Clone(keys), func(t expr.Term) bool { return hasTerm(order, t) })...))
		}
	}
	for _, order := range orders {
		if _, ok := b.skipAccess(scan, c, order); ok {
			return order
		}
	}
	return nil
}

func (b *builder) skipAccess(scan *plan.Scan, c conditions, order []expr.Term) (access, bool) {
	order = c.varying(order)
	list := b.accesses(scan, c, order)
	if best(list, true).sorts && best(list, true).served < len(order) { // the first of the terms tell rows apart
		return access{}, false
	}
	list = slices.DeleteFunc(list, func(a access) bool {
		_, sought := keyTerms(scan, c, a.rest)
		return a.served < len(order) || sought < len(order)
	})
	if len(list) == 0 {
		return access{}, false
	}
	return best(list, true), true
}

// skip lists the values of the terms of a skipOrder, as new columns.
func (b *builder) skip(scan *plan.Scan, filter []*expr.Expr, order []expr.Term, req request) stream {
	from := expr.Ref(b.NewID(), "from", expr.Traits{})
	c := b.classify(filter, b.Defines(scan))
	prefix := c.varying(order)
	first := request{args: append(slices.Clip(req.args), from.ID), need: b.Refs(plan.Exprs(order)...), filter: filter, order: prefix, lazy: true, top: one}
	var s stream
	if a, _ := b.skipAccess(scan, c, order); b.table(scan).Abilities().BuildsIndexes {
		s = b.builtSource(scan, first, c, prefix)
	} else {
		s = b.along(scan, first, c, a)
	}
	selection := &s.node.(*Source).Selection
	bounds := &KeyRange{from: from}
	if selection.Bounds != nil {
		bounds = &KeyRange{all: []*KeyRange{selection.Bounds, bounds}}
	}
	selection.Bounds = bounds
	take := b.add(&Take{Input: s.node, Count: one}, first.args, s.layout())
	node := &Skip{Input: take, Prefix: selection.Order[:len(prefix)], Keys: order}
	return stream{node: b.add(node, req.args, mapped(order, func(expr.Term) expr.ID { return b.NewID() })), lazy: true, wanted: b.pessimism() * b.wanted(req)}
}
