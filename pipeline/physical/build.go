package physical

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/freshet-db/freshet/internal/expr"
	"github.com/freshet-db/freshet/internal/schema"
	"github.com/freshet-db/freshet/internal/value"
	"github.com/freshet-db/freshet/internal/work"
	"github.com/freshet-db/freshet/pipeline/plan"
)

// maxOperators bounds a plan. A subquery is planned once for each use, so nesting can multiply them.
const maxOperators = 5000

var null, zero, one = expr.Constant(value.Null), expr.Constant(value.Int(0)), expr.Constant(value.Int(1))

// builder turns a logical plan into a physical one.
type builder struct {
	*plan.Plan
	store  Store
	params value.Row // of the view being opened

	// blind is set for a first pass, which looks at no table and takes each default. If it meets no choice, its plan stands.
	blind     bool
	guessing  bool // sizes and samples are not gone by
	tables    map[*schema.Table]*known
	dice      *rand.Rand // nil unless choices are shuffled
	choices   int
	built     int     // nodes, those of rejected alternatives too
	steps     int     // of estimates
	opens     float64 // how many partitions the node being planned is expected to have for one view
	paramUses int     // times that an estimate has gone by the view's arguments
	sensitive bool

	scans     []*plan.Scan               // that have been met
	origins   map[expr.ID]*plan.Scan     // by column
	lists     map[expr.ID]*plan.Values   // likewise
	documents map[expr.ID]float64        // in the table of each search, by its rowid
	found     map[*plan.Subquery]float64 // the chance that an EXISTS is true
	counted   map[expr.ID]float64        // likewise, that a count is not 0
	// anticipated is the conditions on several tables of which parts have been tested on each already.
	anticipated map[*expr.Expr]bool
	advice      map[Node]string
	operators   map[Node]int // the operators of a node and all below it

	// What is remembered, since alternatives ask for the same again.
	measured   map[string]float64
	inners     map[innerID]Inner
	trials     map[trialID]trial
	sqlitePlan []loop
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

	// The rest is for a consumer that may stop early.
	lazy    bool
	top     *expr.Expr // no more rows than this are read; nil if unknown
	topOnly bool       // a stream of no more than the top rows will do, lazy or not
	wanted  float64    // about how many are read, if top does not say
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
	topOnly bool // it has no others

	wanted  float64 // about how many of its rows are read; 0 for all
	penalty float64 // on its cost, for what writes will cost; 0 for none
}

func (s stream) layout() []expr.ID { return s.node.Output().Layout }

// rowsRead estimates how many of a partition's rows are read.
func (s stream) rowsRead() float64 { return min(estimateOf(s.node).Rows, cmp.Or(s.wanted, mostRows)) }

// isTop reports whether the stream is all that a request wants, with no Take.
func (s stream) isTop(req request) bool {
	if !req.topOnly {
		return false
	}
	count, constant := req.top.Value.AsInt()
	return s.topOnly || s.single && constant && count > 0
}

// meets reports whether a consumer that may stop early can read the stream as it is.
func (s stream) meets(req request) bool {
	return s.isTop(req) || s.lazy && (s.ordered || s.single || len(req.order) == 0)
}

// add completes a node.
func (b *builder) add(n Node, args, layout []expr.ID) Node {
	b.built++
	b.store.Meter.Add(work.Planned)
	plan.Check(b.store.Meter.Err())
	b.operators[n] = 1
	for _, input := range n.Inputs() {
		b.operators[n] += b.operators[input]
	}
	if b.operators[n] > maxOperators {
		plan.Check(&plan.Unsupported{Reason: fmt.Sprintf("it needs more than %d operators", maxOperators)})
	}
	e := b.derive(n, layout)
	e.Guessed = b.guessing
	*n.Output() = Rows{Args: args, Layout: layout, Estimate: e}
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
	case *plan.Expand:
		return b.expansion(rel, req)
	case *plan.Search:
		return b.restrict(rel, req, func(e *expr.Expr) bool { return !b.Refs(e).Meets(b.Defines(rel)) && !b.HasSubquery(e) }, b.search)
	case *plan.Window:
		return b.window(rel, req)
	case *plan.Recursive:
		return b.restrict(rel, req, nil, b.recursion)
	case *plan.Clock: // only that it has a row can matter here
		return b.join(&plan.Join{}, req)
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
	switch {
	case req.lazy && !s.meets(req):
		// Arguments that the rows do not depend on are blanked, so that a new LIMIT does not sort again.
		used := b.Free(rel).Union(b.Refs(slices.Concat(req.filter, plan.Exprs(req.order))...))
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
		s.lazy, s.wanted = true, b.pessimism()*b.wanted(req)
	case len(order) > 0:
		s.node = b.add(&Order{Input: s.node, Terms: order}, req.args, s.layout())
		s.lazy, s.wanted = false, 0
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

// project returns a node whose rows are the outputs, whatever its Layout says.
func (b *builder) project(s stream, args []expr.ID, outputs []*expr.Expr) Node {
	s = b.subqueries(s, args, outputs...)
	if slices.EqualFunc(outputs, s.layout(), func(e *expr.Expr, id expr.ID) bool { return e.Op == expr.Column && e.ID == id }) {
		return s.node
	}
	return b.add(&Project{Input: s.node, Columns: outputs}, args, nil)
}

// order gives way to an ORDER BY further out, as it does in SQLite.
func (b *builder) order(rel *plan.Order, req request) stream {
	if len(req.order) > 0 || req.anyOrder {
		return b.relation(rel.Input, req)
	}
	req.order = mapped(rel.Terms, func(t expr.Term) expr.Term { return expr.Term{Expr: b.specialised(t.Expr), Term: t.Term} })
	return b.build(rel.Input, req)
}

func (b *builder) limit(r plan.Rel, req request) stream {
	rel := r.(*plan.Limit)
	offset, top := cmp.Or(rel.Offset, zero), endOfWindow(rel)
	if b.HasSubquery(top) {
		// One row holds the window's bounds, and the window is joined to it.
		bounds := &plan.Union{Inputs: []plan.Query{{Rel: &plan.Join{}, Outputs: []*expr.Expr{rel.Count, offset}}}, Columns: []expr.ID{b.NewID(), b.NewID()}}
		window := &plan.Limit{Input: rel.Input, Count: expr.Ref(bounds.Columns[0], "limit", expr.Traits{}), Offset: expr.Ref(bounds.Columns[1], "offset", expr.Traits{})}
		outer := b.build(bounds, request{args: req.args, need: bounds.Columns})
		return b.joinItem(outer, req.args, plan.Item{Rel: window}, request{need: req.need}, binding{}, "")
	}
	count, constant := rel.Count.Value.AsInt()
	input := request{args: req.args, need: req.need, lazy: true, top: top, topOnly: rel.Offset == nil}
	s := b.build(rel.Input, input)
	if !s.isTop(input) {
		s.node, s.lazy = b.add(&Take{Input: s.node, Count: rel.Count, Offset: rel.Offset}, req.args, s.layout()), false
		s = b.withSkipBySQLite(s, req)
	}
	return stream{node: s.node, lazy: s.lazy, single: s.single || constant && count == 1}
}

// endOfWindow returns the limit that takes a window's rows and those before it. A bound may be text, such as '1e3'.
func endOfWindow(l *plan.Limit) *expr.Expr {
	if l.Offset == nil {
		return l.Count
	}
	count, offset := expr.CastTo(l.Count, value.NumericAffinity), expr.CastTo(l.Offset, value.NumericAffinity)
	sum := expr.New(expr.Add, count, expr.New(expr.Greatest, offset, zero))
	return expr.New(expr.Case, expr.New(expr.Lt, count, zero), count, expr.CastTo(sum, value.IntegerAffinity))
}

func (b *builder) values(r plan.Rel, req request) stream {
	rel := r.(*plan.Values)
	for _, id := range rel.Columns {
		b.lists[id] = rel
	}
	return stream{node: b.add(&Values{List: rel.Rows}, req.args, rel.Columns), single: len(rel.Rows) == 1}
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
