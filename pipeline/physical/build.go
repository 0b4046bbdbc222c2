package physical

import (
	"fmt"
	"slices"

	"github.com/freshet-db/freshet/internal/expr"
	"github.com/freshet-db/freshet/internal/schema"
	"github.com/freshet-db/freshet/internal/value"
	"github.com/freshet-db/freshet/pipeline/plan"
)

// maxOperators bounds a plan. A subquery is planned once for each use, so nesting can multiply them.
const maxOperators = 5000

// builder turns a logical plan into a physical one.
type builder struct {
	*plan.Plan
	store  Store
	params value.Row // of the view being opened, for estimates

	sizes   map[*schema.Table]float64 // of the tables that have been looked at
	sampled map[*plan.Scan]estimate   // the rows that pass a table's own conditions

	nodes     int
	advice    []string
	sensitive bool
}

// request is what a consumer wants of a relation.
type request struct {
	args   []expr.ID // what each of a partition's arguments is
	need   expr.Set  // the columns that it reads
	filter []*expr.Expr
	order  []expr.Term
	// anyOrder is set if order cannot be observed. Otherwise rows come, without an ORDER BY, as
	// SQLite would most likely give them.
	anyOrder bool
	lazy     bool
	top      *expr.Expr // with lazy: no more rows than this are read; nil if unknown
	firstOne bool       // with lazy: a stream of at most one row will do, lazy or not
}

// eager returns the request for a consumer that will read and sort all rows itself.
func (r request) eager() request {
	return request{args: r.args, need: r.need, filter: r.filter, anyOrder: r.anyOrder}
}

// stream is a planned relation.
type stream struct {
	node    Node
	lazy    bool
	ordered bool // as requested
	single  bool // a partition has at most one row
	limited bool // it leaves out rows that cannot be among the request's top
}

func (s stream) layout() []expr.ID { return s.node.Output().Layout }

// add completes a node.
func (b *builder) add(n Node, args, layout []expr.ID) Node {
	b.nodes++
	*n.Output() = Rows{Args: args, Layout: layout, Estimate: b.derive(n)}
	return n
}

func (b *builder) paramIDs() expr.Set {
	ids := make(expr.Set, b.Params)
	for i := range ids {
		ids[i] = expr.ID(i)
	}
	return ids
}

// build returns a stream that meets the request.
func (b *builder) build(rel plan.Rel, req request) stream {
	if b.nodes > maxOperators {
		plan.Check(&plan.Unsupported{Reason: fmt.Sprintf("it needs more than %d operators", maxOperators)})
	}
	// A term that does not vary from row to row orders nothing.
	req.order = slices.DeleteFunc(slices.Clone(req.order), func(t expr.Term) bool { return !b.Refs(t.Expr).Meets(b.Defines(rel)) })
	req.need = req.need.Union(b.Refs(plan.Exprs(req.order)...))
	return b.arrange(b.relation(rel, req), rel, req)
}

// relation applies the request's filter, and meets the rest of it where that is cheap.
func (b *builder) relation(rel plan.Rel, req request) stream {
	switch rel := rel.(type) {
	case *plan.Scan:
		return b.scan(rel, req)
	case *plan.Join:
		return b.join(rel, req)
	case *plan.Order:
		return b.order(rel, req)
	case *plan.Aggregate:
		return b.restrict(rel, req, b.intoGroups(rel), b.aggregate)
	case *plan.Union:
		return b.restrict(rel, req, func(e *expr.Expr) bool { return !b.HasSubquery(e) }, b.union)
	case *plan.Limit:
		return b.restrict(rel, req, nil, b.limit)
	default:
		return b.restrict(rel, req, nil, b.values)
	}
}

// arrange sorts a stream and makes it lazy, as far as the request asks and it is not so already.
func (b *builder) arrange(s stream, rel plan.Rel, req request) stream {
	var order []expr.Term
	if !s.ordered && !s.single {
		order = req.order
	}
	s = b.subqueries(s, req.args, plan.Exprs(order)...)
	switch lazy := req.lazy && (!s.single || !req.firstOne); {
	case lazy && (!s.lazy || len(order) > 0):
		// Arguments that the rows do not depend on are blanked, so that a new LIMIT does not sort again.
		used := b.Free(rel).Union(b.Refs(slices.Concat(req.filter, plan.Exprs(order))...))
		if s.limited {
			used = used.Union(b.Refs(req.top))
		}
		args := columnRefs(req.args)
		for i, id := range req.args {
			if !used.Has(id) {
				args[i] = expr.Constant(value.Null)
			}
		}
		index := &Index{Inner: Inner{s.node, args}, Selection: Selection{Order: order, by: order}}
		s.node = b.add(index, req.args, s.layout())
		s.lazy = true
	case len(order) > 0:
		s.node = b.add(&Order{Input: s.node, Terms: order}, req.args, s.layout())
		s.lazy = false
	}
	s.ordered = true
	return s
}

func columnRefs(ids []expr.ID) []*expr.Expr {
	refs := make([]*expr.Expr, len(ids))
	for i, id := range ids {
		refs[i] = expr.Ref(id, "", expr.Traits{})
	}
	return refs
}

// partition splits a list into the elements that match and the rest.
func partition[T any](list []T, match func(T) bool) (yes, no []T) {
	for _, item := range list {
		if match(item) {
			yes = append(yes, item)
		} else {
			no = append(no, item)
		}
	}
	return yes, no
}

// filter tests the conditions that need no subquery first, so that fewer rows open those.
func (b *builder) filter(s stream, args []expr.ID, conditions []*expr.Expr) stream {
	nested, plain := partition(conditions, b.HasSubquery)
	for _, list := range [][]*expr.Expr{plain, nested} {
		if len(list) > 0 {
			s = b.subqueries(s, args, list...)
			s.node = b.add(&Filter{Input: s.node, Conditions: list}, args, s.layout())
		}
	}
	return s
}

// project returns a node whose rows are the outputs, whatever its Layout says.
func (b *builder) project(s stream, args []expr.ID, outputs []*expr.Expr) Node {
	s = b.subqueries(s, args, outputs...)
	if slices.EqualFunc(outputs, s.layout(), func(e *expr.Expr, id expr.ID) bool { return e.Op == expr.Column && e.ID == id }) {
		return s.node
	}
	return b.add(&Project{Input: s.node, Columns: outputs}, args, nil)
}

// subqueries appends to a stream's rows the subqueries in exprs that they do not have yet.
func (b *builder) subqueries(s stream, args []expr.ID, exprs ...*expr.Expr) stream {
	var list []Subquery
	layout := slices.Clip(s.layout())
	for _, e := range exprs {
		e.Any(func(e *expr.Expr) bool {
			if sub := b.Subqueries[e.ID]; e.Op == expr.Column && sub != nil && !slices.Contains(layout, e.ID) {
				list = append(list, Subquery{Column: e, Inner: b.subquery(sub), Value: sub.Output, Guard: sub.Guard})
				layout = append(layout, e.ID)
			}
			return false
		})
	}
	if len(list) > 0 {
		s.node = b.add(&Nest{Input: s.node, Subqueries: list}, args, layout)
	}
	return s
}

var one = expr.Constant(value.Int(1))

// subquery returns the first row of a subquery, with what its output reads.
func (b *builder) subquery(sub *plan.Subquery) Inner {
	if sub.Guard != nil { // the outer side tests it, so it adds no arguments
		sub = &plan.Subquery{Rel: sub.Rel, Output: sub.Output}
	}
	args := b.Needs(sub)
	s := b.build(sub.Rel, request{
		args: args, need: b.Refs(sub.Output), anyOrder: sub.Output == nil, lazy: true, top: one, firstOne: true,
	})
	switch {
	case s.single:
	case sub.Output == nil:
		s.node = b.add(&Cap{Input: s.node}, args, s.layout())
	default:
		s.node = b.add(&Take{Input: s.node, Count: one}, args, s.layout())
	}
	if sub.Output != nil {
		s = b.subqueries(s, args, sub.Output)
	}
	return Inner{s.node, columnRefs(args)}
}

// order gives way to an ORDER BY further out, as it does in SQLite.
func (b *builder) order(rel *plan.Order, req request) stream {
	if len(req.order) > 0 || req.anyOrder {
		return b.relation(rel.Input, req)
	}
	req.order = rel.Terms
	return b.build(rel.Input, req)
}

func (b *builder) limit(r plan.Rel, req request) stream {
	rel := r.(*plan.Limit)
	zero := expr.Constant(value.Int(0))
	offset, top := zero, rel.Count
	if rel.Offset != nil {
		offset = rel.Offset
		count := expr.CastTo(rel.Count, value.IntegerAffinity)
		top = expr.New(expr.Case, expr.New(expr.Lt, count, zero), count,
			expr.CastTo(expr.New(expr.Add, count, expr.New(expr.Greatest, expr.CastTo(offset, value.IntegerAffinity), zero)), value.IntegerAffinity))
	}
	if b.HasSubquery(top) {
		// One row holds the window's bounds, and the window is joined to it.
		bounds := &plan.Union{Inputs: []plan.Query{{Rel: &plan.Join{}, Outputs: []*expr.Expr{rel.Count, offset}}}, Columns: []expr.ID{b.NewID(), b.NewID()}}
		window := &plan.Limit{Input: rel.Input, Count: expr.Ref(bounds.Columns[0], "limit", expr.Traits{}), Offset: expr.Ref(bounds.Columns[1], "offset", expr.Traits{})}
		outer := b.build(bounds, request{args: req.args, need: bounds.Columns})
		return b.joinItem(outer, req.args, plan.Item{Rel: window}, request{need: req.need}, "")
	}
	count, constant := rel.Count.Value.AsInt()
	firstOne := constant && count > 0 && rel.Offset == nil
	s := b.build(rel.Input, request{args: req.args, need: req.need, lazy: true, top: top, firstOne: firstOne})
	if s.single && firstOne {
		return s
	}
	take := b.add(&Take{Input: s.node, Count: rel.Count, Offset: rel.Offset}, req.args, s.layout())
	return stream{node: take, single: s.single || constant && count == 1}
}

func (b *builder) values(r plan.Rel, req request) stream {
	rel := r.(*plan.Values)
	return stream{node: b.add(&Values{List: rel.Rows}, req.args, rel.Columns), single: len(rel.Rows) == 1}
}

func (b *builder) union(r plan.Rel, req request) stream {
	rel := r.(*plan.Union)
	layout := req.need.Intersect(expr.SetOf(rel.Columns...))
	// The first n of all are among the first n of each.
	limited := req.lazy && req.top != nil && !slices.ContainsFunc(plan.Exprs(req.order), b.HasSubquery)
	var inputs []Node
	for _, input := range rel.Inputs {
		within := func(e *expr.Expr) *expr.Expr { return substitute(e, rel.Columns, input.Outputs) }
		outputs := mapped(columnRefs(layout), within)
		var source plan.Rel = &plan.Join{Items: []plan.Item{{Rel: input.Rel}}, Where: mapped(req.filter, within)}
		if limited {
			order := mapped(req.order, func(t expr.Term) expr.Term { return expr.Term{Expr: within(t.Expr), Term: t.Term} })
			source = &plan.Limit{Input: &plan.Order{Input: source, Terms: order}, Count: req.top}
		}
		s := b.build(source, request{args: req.args, need: b.Refs(outputs...), anyOrder: req.anyOrder})
		inputs = append(inputs, b.project(s, req.args, outputs))
	}
	return stream{node: b.add(&Union{Branches: inputs}, req.args, layout), limited: limited}
}

func mapped[T, U any](list []T, f func(T) U) []U {
	out := make([]U, len(list))
	for i, item := range list {
		out[i] = f(item)
	}
	return out
}

// substitute replaces columns by what they stand for.
func substitute(e *expr.Expr, columns []expr.ID, by []*expr.Expr) *expr.Expr {
	return e.Replace(func(e *expr.Expr) *expr.Expr {
		if at := slices.Index(columns, e.ID); e.Op == expr.Column && at >= 0 {
			return by[at]
		}
		return nil
	})
}
