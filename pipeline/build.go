package pipeline

import (
	"fmt"
	"slices"

	"github.com/freshet-db/freshet/graph"
	"github.com/freshet-db/freshet/internal/expr"
	"github.com/freshet-db/freshet/internal/sqlite"
	"github.com/freshet-db/freshet/internal/value"
	"github.com/freshet-db/freshet/operators"
	"github.com/freshet-db/freshet/pipeline/plan"
)

// maxOperators bounds a shape. A subquery is wired once for each use, so nesting can multiply them.
const maxOperators = 5000

// builder wires a logical plan into a shape's operators.
type builder struct {
	*plan.Plan
	*shape
	params value.Row // of the view being opened, for estimates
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

// stream is a wired relation.
type stream struct {
	op      graph.Operator
	layout  []expr.ID // the column at each position of a row
	lazy    bool
	ordered bool // as requested
	single  bool // a partition has at most one row
	topped  bool // it leaves out rows that cannot be among the request's top
}

// wire builds the shape's operators for a plan.
func (s *shape) wire(p *plan.Plan, params value.Row) error {
	return plan.Try(func() {
		b := &builder{Plan: p.Scratch(), shape: s, params: params}
		req := request{args: b.paramIDs(), need: b.Refs(p.Outputs...)}
		s.root = b.project(b.build(p.Rel, req), req.args, p.Outputs).op
	})
}

func (b *builder) paramIDs() expr.Set {
	ids := make(expr.Set, b.Params)
	for i := range ids {
		ids[i] = expr.ID(i)
	}
	return ids
}

func (b *builder) compiler(row, args []expr.ID) expr.Compiler {
	return expr.Compiler{Row: row, Args: args, SQLite: b.pipeline.catalog.Evaluate, Fail: b.graph.Reject}
}

func describe[O graph.Operator](op O, format string, args ...any) O {
	op.Node().Detail = fmt.Sprintf(format, args...)
	return op
}

// build returns a stream that meets the request.
func (b *builder) build(rel plan.Rel, req request) stream {
	if len(b.graph.Nodes()) > maxOperators {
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
		if s.topped {
			used = used.Union(b.Refs(req.top))
		}
		args := columnRefs(req.args)
		for i, id := range req.args {
			if !used.Has(id) {
				args[i] = expr.Constant(value.Null)
			}
		}
		inner := operators.Inner{Input: s.op, Args: b.compiler(nil, req.args).Evals(args)}
		selection := operators.Selection{Order: b.compiler(s.layout, req.args).Keyer(order)}
		s.op, s.lazy = describe(operators.NewIndex(b.graph, inner, selection), "%s", clause("by ", order, ", ")), true
	case len(order) > 0:
		terms := b.compiler(s.layout, req.args).Keyer(order)
		s.op, s.lazy = describe(operators.NewOrder(b.graph, s.op, terms), "by %s", expr.List(order, ", ")), false
	}
	s.ordered = true
	return s
}

// clause returns a list after its introduction, or nothing if it is empty.
func clause[T fmt.Stringer](intro string, list []T, separator string) string {
	if len(list) == 0 {
		return ""
	}
	return intro + expr.List(list, separator)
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
			s.op = describe(operators.NewFilter(b.graph, s.op, b.compiler(s.layout, args).Test(list)), "%s", expr.List(list, " AND "))
		}
	}
	return s
}

func (b *builder) project(s stream, args []expr.ID, outputs []*expr.Expr) stream {
	s = b.subqueries(s, args, outputs...)
	if !slices.EqualFunc(outputs, s.layout, func(e *expr.Expr, id expr.ID) bool { return e.Op == expr.Column && e.ID == id }) {
		s.op = describe(operators.NewProject(b.graph, s.op, b.compiler(s.layout, args).Evals(outputs)), "%s", expr.List(outputs, ", "))
	}
	s.layout = nil
	return s
}

// subqueries appends to a stream's rows the subqueries in exprs that they do not have yet.
func (b *builder) subqueries(s stream, args []expr.ID, exprs ...*expr.Expr) stream {
	var (
		wired  []operators.Subquery
		layout = slices.Clone(s.layout)
		names  []*expr.Expr
	)
	for _, e := range exprs {
		e.Any(func(e *expr.Expr) bool {
			if sub := b.Subqueries[e.ID]; e.Op == expr.Column && sub != nil && !slices.Contains(layout, e.ID) {
				wired, layout, names = append(wired, b.subquery(sub, b.compiler(s.layout, args))), append(layout, e.ID), append(names, e)
			}
			return false
		})
	}
	if len(wired) > 0 {
		s.op, s.layout = describe(operators.NewNest(b.graph, s.op, wired), "%s", expr.List(names, ", ")), layout
	}
	return s
}

var one = expr.Constant(value.Int(1))

func (b *builder) subquery(sub *plan.Subquery, outer expr.Compiler) operators.Subquery {
	if sub.Guard != nil {
		wired := b.subquery(&plan.Subquery{Rel: sub.Rel, Output: sub.Output}, outer)
		wired.Inner = operators.Guarded(wired.Inner, outer.Eval(sub.Guard))
		return wired
	}
	args := b.Needs(sub)
	s := b.build(sub.Rel, request{
		args: args, need: b.Refs(sub.Output), anyOrder: sub.Output == nil, lazy: true, top: one, firstOne: true,
	})
	inner := operators.Inner{Input: s.op, Args: outer.Evals(columnRefs(args))}
	if sub.Output == nil {
		if !s.single {
			inner.Input = operators.NewCap(b.graph, s.op)
		}
		return operators.Exists(inner)
	}
	if !s.single {
		s.op = describe(operators.NewTake(b.graph, s.op, func(value.Row) (int64, int64) { return 1, 0 }), "1")
	}
	s = b.subqueries(s, args, sub.Output)
	inner.Input = s.op
	return operators.Subquery{Inner: inner, Value: b.compiler(s.layout, args).Eval(sub.Output)}
}

// order gives way to an ORDER BY further out, as it does in SQLite.
func (b *builder) order(rel *plan.Order, req request) stream {
	if len(req.order) > 0 || req.anyOrder {
		return b.relation(rel.Input, req)
	}
	req.order = rel.Terms
	return b.build(rel.Input, req)
}

var errWindow = sqlite.Mismatch("LIMIT and OFFSET take integers")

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
	bounds := b.compiler(nil, req.args).Evals([]*expr.Expr{rel.Count, offset})
	take := operators.NewTake(b.graph, s.op, func(args value.Row) (int64, int64) {
		count, countOK := value.NumericAffinity.Apply(bounds[0].Of(nil, args)).AsInt()
		offset, offsetOK := value.NumericAffinity.Apply(bounds[1].Of(nil, args)).AsInt()
		if !countOK || !offsetOK && count != 0 {
			b.graph.Reject(errWindow)
			return 0, 0
		}
		return count, offset
	})
	if describe(take, "%s", rel.Count); rel.Offset != nil {
		describe(take, "%s after %s", rel.Count, offset)
	}
	return stream{op: take, layout: s.layout, single: s.single || constant && count == 1}
}

func (b *builder) values(r plan.Rel, req request) stream {
	rel := r.(*plan.Values)
	rows := make([]expr.Evals, len(rel.Rows))
	for i, row := range rel.Rows {
		rows[i] = b.compiler(nil, req.args).Evals(row)
	}
	op := describe(operators.NewValues(b.graph, rows), "%d", len(rows))
	return stream{op: op, layout: rel.Columns, single: len(rows) == 1}
}

func (b *builder) union(r plan.Rel, req request) stream {
	rel := r.(*plan.Union)
	layout := req.need.Intersect(expr.SetOf(rel.Columns...))
	// The first n of all are among the first n of each.
	topped := req.lazy && req.top != nil && !slices.ContainsFunc(plan.Exprs(req.order), b.HasSubquery)
	var inputs []graph.Operator
	for _, input := range rel.Inputs {
		within := func(e *expr.Expr) *expr.Expr { return substitute(e, rel.Columns, input.Outputs) }
		outputs := mapped(columnRefs(layout), within)
		var source plan.Rel = &plan.Join{Items: []plan.Item{{Rel: input.Rel}}, Where: mapped(req.filter, within)}
		if topped {
			order := mapped(req.order, func(t expr.Term) expr.Term { return expr.Term{Expr: within(t.Expr), Term: t.Term} })
			source = &plan.Limit{Input: &plan.Order{Input: source, Terms: order}, Count: req.top}
		}
		s := b.build(source, request{args: req.args, need: b.Refs(outputs...), anyOrder: req.anyOrder})
		inputs = append(inputs, b.project(s, req.args, outputs).op)
	}
	return stream{op: operators.NewUnion(b.graph, inputs), layout: layout, topped: topped}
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
