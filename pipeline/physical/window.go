package physical

import (
	"cmp"
	"slices"
	"strings"

	"github.com/freshet-db/freshet/internal/expr"
	"github.com/freshet-db/freshet/internal/key"
	"github.com/freshet-db/freshet/pipeline/plan"
)

// Window appends the values of window functions to rows that come in the order of their partitions and peers.
type Window struct {
	Rows
	Input            Node
	Partition, Order []expr.Term
	Calls            []plan.WindowCall
	Backward         bool // its frames have a start and no end
	Lazy             bool
}

func (*Window) Name() string     { return "Window" }
func (n *Window) Inputs() []Node { return []Node{n.Input} }

func (n *Window) Detail() string {
	calls := mapped(n.Calls, func(c plan.WindowCall) string { return c.Name + "(" + expr.List(c.Args, ", ") + ")" })
	return strings.Join(calls, ", ") + clause(" within ", n.Partition, ", ") + clause(" by ", n.Order, ", ")
}

func (n *Window) write(f *expr.Fingerprint) {
	f.Flags(n.Backward, n.Lazy)
	for _, c := range n.Calls {
		c.Write(f)
	}
}

func windowCallID(c plan.WindowCall) expr.ID { return c.ID }

// windowing is the calls of a plan.Window that are read, and what is wanted of them.
type windowing struct {
	*builder
	rel    *plan.Window
	req    request
	calls  []plan.WindowCall
	onRows []*expr.Expr // the conditions that keep or drop whole partitions
}

// window plans the window functions of one SELECT.
func (b *builder) window(rel *plan.Window, req request) stream {
	read := req.need.Union(b.Refs(req.filter...))
	w := &windowing{builder: b, rel: rel}
	w.calls = slices.DeleteFunc(slices.Clone(rel.Calls), func(c plan.WindowCall) bool { return !read.Has(c.ID) })
	if len(w.calls) == 0 {
		return b.relation(rel.Input, req)
	}
	inside := func(e *expr.Expr) bool { return w.keepsPartitions(e) || w.asLimit(e) != nil }
	return b.restrict(rel, req, inside, func(_ plan.Rel, req request) stream { return w.plan(req) })
}

// partitionsBy reports whether all calls have a term in their PARTITION BY.
func (w *windowing) partitionsBy(t expr.Term) bool {
	return !slices.ContainsFunc(w.calls, func(c plan.WindowCall) bool { return !hasTerm(c.Partition, t) })
}

// keepsPartitions reports whether a condition is the same for all rows of a partition.
func (w *windowing) keepsPartitions(e *expr.Expr) bool {
	if t := (expr.Term{Expr: e}); !w.Refs(e).Meets(w.Defines(w.rel)) || t.Exact() && w.partitionsBy(t) {
		return true
	}
	compares := e.Op.IsComparison() || e.Op == expr.In || e.Op == expr.Member
	return e.Op != expr.Column && !slices.ContainsFunc(e.Args, func(arg *expr.Expr) bool {
		blind := compares && w.partitionsBy(expr.Term{Expr: arg, Term: key.Term{Collation: e.By}})
		return !blind && !w.keepsPartitions(arg)
	})
}

// varying drops from some terms repeats, and those that are the same for all rows that pass the conditions.
func (w *windowing) varying(terms []expr.Term) (rest []expr.Term) {
	own := w.Defines(w.rel)
	for _, t := range terms {
		fixes := func(e *expr.Expr) bool {
			return (e.Op == expr.Eq || e.Op == expr.Is) && e.By == t.Collation &&
				(expr.Equal(e.Args[0], t.Expr) && !w.Refs(e.Args[1]).Meets(own) || expr.Equal(e.Args[1], t.Expr) && !w.Refs(e.Args[0]).Meets(own))
		}
		if w.Refs(t.Expr).Meets(own) && !slices.ContainsFunc(w.onRows, fixes) && !hasTerm(rest, t) {
			rest = append(rest, t)
		}
	}
	return rest
}

// rankLimit is a condition that only the first rows of each partition can pass.
type rankLimit struct {
	call  plan.WindowCall
	while *expr.Expr // is true of those rows and false of all later ones
	bound *expr.Expr
}

func (w *windowing) asLimit(e *expr.Expr) *rankLimit {
	c, ok := asComparison(e, w.Defines(w.rel))
	at := slices.IndexFunc(w.calls, func(call plan.WindowCall) bool { return ok && c.row.Op == expr.Column && c.row.ID == call.ID })
	if at < 0 || c.op == expr.Gt || c.op == expr.Ge || w.HasSubquery(e) || !plan.Mentions(c.other).Within(w.paramIDs()) {
		return nil
	}
	call := w.calls[at]
	if !slices.Contains(ranks, call.Name) || slices.ContainsFunc(call.Partition, func(t expr.Term) bool {
		return !w.partitionsBy(t) || w.HasSubquery(t.Expr)
	}) {
		return nil
	}
	if c.op != expr.Lt {
		c.op = expr.Le
	}
	return &rankLimit{call, comparing(c.op, c.row, c.other, nil), c.other}
}

func (w *windowing) plan(req request) stream {
	limits, onRows := partition(req.filter, func(e *expr.Expr) bool { return !w.keepsPartitions(e) })
	w.onRows = onRows
	w.req = w.beneath(req, nil, limits)
	if len(limits) == 0 {
		return w.stack(nil)
	}
	limit := w.asLimit(limits[0])
	groups := w.varying(limit.call.Partition)
	if len(groups) == 0 {
		return w.filter(w.stack(limit), req.args, limits)
	}
	return w.cheapest(req, func() stream { return w.byPartition(groups, req) }, func() stream {
		s := w.stack(nil)
		const fewRows = 16
		if w.guessing || estimateOf(s.node).Rows > fewRows*w.keys(plan.Exprs(groups), w.Defines(w.rel)) {
			s.penalty = 4 * cmp.Or(s.penalty, 1) // a row that comes first moves all of its partition
		}
		return w.filter(s, req.args, limits)
	})
}

// rows returns the input under the conditions on it, and under equalities of some terms with columns of an outer row.
func (w *windowing) rows(terms []expr.Term, given []*expr.Expr) *plan.Join {
	return &plan.Join{Items: []plan.Item{{Rel: w.rel.Input}}, Where: slices.Concat(w.onRows, equalTerms(terms, given))}
}

func equalTerms(terms []expr.Term, given []*expr.Expr) (list []*expr.Expr) {
	for i, t := range terms {
		list = append(list, comparing(expr.Is, t.Expr, given[i], t.Collation))
	}
	return list
}

// byPartition lists the partitions, and plans each alone, so that it is read only as far as its limit.
func (w *windowing) byPartition(terms []expr.Term, req request) stream {
	list := &plan.Aggregate{Input: w.rows(nil, nil), Keys: terms, Distinct: true, Auxiliary: true}
	var columns []*expr.Expr
	for _, t := range terms {
		list.Columns = append(list.Columns, w.NewID())
		columns = append(columns, expr.Ref(list.Columns[len(columns)], t.Expr.String(), t.Expr.Traits))
	}
	outer := w.build(list, request{args: req.args, need: list.Columns, anyOrder: req.anyOrder})
	each := request{need: req.need, filter: slices.Concat(req.filter, equalTerms(terms, columns)), anyOrder: req.anyOrder}
	s := w.joinItem(outer, req.args, plan.Item{Rel: w.rel}, each, binding{}, "")
	s.lazy = false
	return s
}

// stack gives the rows to one Window after another. The last decides their order, and as in SQLite is that of the first call.
func (w *windowing) stack(limit *rankLimit) stream {
	req := w.req
	totals, framed := partition(w.calls, isTotal)
	windows := w.group(framed, limit)
	need := req.need
	for _, c := range w.calls {
		need = need.Union(w.Refs(c.Exprs()...))
	}
	input := request{args: req.args, need: need, filter: w.onRows}
	if len(windows) == 0 {
		input.order, input.lazy, input.wanted, input.anyOrder = w.leading(req.order), req.lazy, w.wanted(req), req.anyOrder
		input.lazy = req.lazy && (len(input.order) > 0 || len(req.order) == 0)
		return w.finish(w.build(w.rel.Input, input), totals, len(input.order), input.lazy)
	}
	var (
		s      stream
		served int
	)
	for i, n := range slices.Backward(windows) {
		input.order = w.varying(slices.Concat(n.Partition, n.Order))
		if i == 0 {
			input.order, served = w.aligned(n, input.order)
			n.Lazy = limit != nil || req.lazy && !n.Backward && (served > 0 || len(req.order) == 0)
			input.lazy, input.wanted = n.Lazy, w.wanted(req)
		}
		if limit != nil {
			input.wanted = w.top(limit.bound) + 1
		}
		s = w.over(n, s, input)
	}
	if limit != nil {
		s = w.while(s, req.args, limit.while, input.wanted)
	}
	return w.finish(s, totals, served, s.lazy)
}

// over adds a Window to a stream, or if there is none yet, to the input.
func (w *windowing) over(n *Window, s stream, req request) stream {
	if s.node == nil {
		s = w.build(w.rel.Input, req)
	} else {
		s = w.arrange(stream{node: s.node, penalty: s.penalty}, w.rel, req)
	}
	for _, c := range n.Calls {
		s = w.subqueries(s, req.args, c.Exprs()...)
	}
	n.Input = s.node
	s.node, s.lazy = w.add(n, req.args, slices.Concat(s.layout(), mapped(n.Calls, windowCallID))), n.Lazy
	return s
}

// group returns a Window for each kind of call, the last to run first: that of the limit, or else one in the wanted order.
func (w *windowing) group(calls []plan.WindowCall, limit *rankLimit) (windows []*Window) {
	for _, c := range calls {
		backward := c.Function.Folds() && c.Frame.Start.Side != expr.Unbounded && c.Frame.End.Side == expr.Unbounded
		at := slices.IndexFunc(windows, func(n *Window) bool {
			return n.Backward == backward && nameOfOrder(n.Partition) == nameOfOrder(c.Partition) && nameOfOrder(n.Order) == nameOfOrder(c.Order)
		})
		if at < 0 {
			at, windows = len(windows), append(windows, &Window{Partition: c.Partition, Order: c.Order, Backward: backward})
		}
		windows[at].Calls = append(windows[at].Calls, c)
	}
	if at := slices.IndexFunc(windows, func(n *Window) bool {
		return limit != nil && slices.Contains(mapped(n.Calls, windowCallID), limit.call.ID)
	}); at > 0 {
		windows[0], windows[at] = windows[at], windows[0]
	}
	return windows
}

// leading returns the first terms of an order, as far as they read no call.
func (w *windowing) leading(order []expr.Term) []expr.Term {
	calls := expr.SetOf(mapped(w.calls, windowCallID)...)
	if at := slices.IndexFunc(order, func(t expr.Term) bool { return w.Refs(t.Expr).Meets(calls) }); at >= 0 {
		return order[:at]
	}
	return order
}

// aligned returns a Window's order as close to the wanted one as it can be, and how many terms of that it serves.
// Partitions may come in any order, and so may peers if no call can tell.
func (w *windowing) aligned(n *Window, own []expr.Term) (order []expr.Term, served int) {
	partitions := len(w.varying(n.Partition))
	seesTies := slices.ContainsFunc(n.Calls, func(c plan.WindowCall) bool {
		byPeers := c.Function == expr.WinRank || c.Function == expr.WinDenseRank
		return !byPeers && (c.Frame.Unit == expr.Rows || c.Function > expr.WinMax)
	})
	order = slices.Clone(own)
	next := 0
	for _, t := range w.req.order {
		at := slices.IndexFunc(order, func(other expr.Term) bool { return sameTerm(other, t) })
		switch rank := rankIn(n, t); {
		case len(w.varying([]expr.Term{t})) == 0, at >= 0 && at < next:
		case rank == "row_number" && next >= partitions && next <= len(own):
			return order, len(w.req.order)
		case rank != "" && next >= partitions && next <= len(own):
			next = len(own)
		case at >= 0 && at < partitions:
			order[at], order[next] = order[next], t
			next++
		case at == next && order[at].Term == t.Term:
			next++
		case at < 0 && next == len(order) && !seesTies && len(w.leading([]expr.Term{t})) > 0:
			order, next = append(order, t), next+1
		default:
			return order, served
		}
		served++
	}
	return order, served
}

var ranks = []string{"row_number", "rank", "dense_rank"}

// rankIn returns the name of the rank that a term is, if that rises with a Window's own order.
func rankIn(n *Window, t expr.Term) string {
	for _, c := range n.Calls {
		if t.Expr.Op == expr.Column && !t.Desc && c.ID == t.Expr.ID && slices.Contains(ranks, c.Name) {
			return c.Name
		}
	}
	return ""
}

// finish adds the totals to a stream that has the first terms of the wanted order, and sees to the rest of those if it is lazy.
func (w *windowing) finish(s stream, totals []plan.WindowCall, served int, lazy bool) stream {
	req := w.req
	for len(totals) > 0 {
		var alike []plan.WindowCall
		alike, totals = partition(totals, func(c plan.WindowCall) bool { return nameOfOrder(c.Partition) == nameOfOrder(totals[0].Partition) })
		s = w.withTotals(s, alike)
	}
	s.lazy, s.ordered, s.limited, s.topOnly = lazy && s.lazy, served == len(req.order), false, false
	if s.lazy && !s.ordered && served > 0 {
		return w.partialSort(s, req, served)
	}
	return s
}

var totalFunctions = map[expr.Windowed]expr.Aggregate{
	expr.WinCount: expr.AggCount, expr.WinSum: expr.AggSum, expr.WinTotal: expr.AggTotal, expr.WinAvg: expr.AggAvg,
	expr.WinMin: expr.AggFirst, expr.WinMax: expr.AggFirst,
}

// isTotal reports whether a call is an aggregate of its whole partition.
func isTotal(c plan.WindowCall) bool {
	_, aggregates := totalFunctions[c.Function]
	return aggregates && c.Frame.Whole()
}

// withTotals joins each row to the aggregate of its partition, so that only the rows that are shown need be read in order.
func (w *windowing) withTotals(s stream, calls []plan.WindowCall) stream {
	var passed binding
	terms := w.varying(calls[0].Partition)
	given := mapped(terms, func(t expr.Term) *expr.Expr { return w.pass(&passed, t.Expr) })
	total, outputs := &plan.Aggregate{Input: w.rows(terms, given)}, []*expr.Expr{}
	for _, c := range calls {
		call := plan.Call{ID: w.NewID(), Name: c.Name, Function: totalFunctions[c.Function], Args: c.Args, Filter: c.Filter}
		if isExtreme(call) {
			call.Order = []expr.Term{{Expr: c.Args[0], Term: key.Term{Collation: c.By, Desc: c.Function == expr.WinMax}}}
		}
		total.Calls, outputs = append(total.Calls, call), append(outputs, expr.Ref(call.ID, c.Name, expr.Traits{}))
	}
	// The union hides the input's columns, which the outer rows have under the same IDs.
	renamed := &plan.Union{Inputs: []plan.Query{{Rel: total, Outputs: outputs}}, Columns: mapped(calls, windowCallID)}
	need := expr.SetOf(slices.Concat(s.layout(), renamed.Columns)...)
	wanted := s.wanted
	s.wanted = min(s.rowsRead(), w.keys(passed.values, need)) // for that many partitions are opened
	s = w.joinItem(s, w.req.args, plan.Item{Rel: renamed}, request{need: need, anyOrder: true}, passed, "")
	s.wanted = wanted
	return s
}
