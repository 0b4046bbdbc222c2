package pipeline

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/freshet-db/freshet/graph"
	"github.com/freshet-db/freshet/internal/expr"
	"github.com/freshet-db/freshet/internal/sqlite"
	"github.com/freshet-db/freshet/internal/value"
	"github.com/freshet-db/freshet/operators"
	"github.com/freshet-db/freshet/pipeline/physical"
	"github.com/freshet-db/freshet/pipeline/plan"
	"github.com/freshet-db/freshet/storage/table"
)

// wiring is the operators of a physical plan.
type wiring struct {
	root    graph.Operator
	sources []wiredSource
	closers []func() // of what the sources hold
}

// wiredSource is a source, and what its table's changes must have.
type wiredSource struct {
	want physical.Want
	// feed gives it changes for the next push, and unfeed takes those back.
	feed   func(*table.Delta)
	unfeed func()
	reload func() // if set, tells it that any row may have changed, which it can take without being rebuilt
}

// release frees what the sources hold in their tables. The graph is its owner's to tear down.
func (w *wiring) release() {
	for _, release := range w.closers {
		release()
	}
}

// wire adds one operator to g for each node of a plan. It chooses nothing and reads no table. The
// sources read through the store's session for as long as they last.
func wire(g *graph.Graph, chosen *physical.Plan, store physical.Store) (wiring, error) {
	w := wirer{graph: g, store: store, evaluate: countCalls(g, store.Catalog), fail: g.Reject}
	err := plan.Try(func() { w.root = w.operator(chosen.Root) })
	return w.wiring, err
}

type wirer struct {
	wiring
	graph    *graph.Graph
	store    physical.Store
	evaluate func(string, value.Row) (value.Value, error)
	fail     func(error)
}

func (w *wirer) compiler(row, args []expr.ID) expr.Compiler {
	return expr.Compiler{Row: row, Args: args, SQLite: w.evaluate, Fail: w.fail}
}

// over compiles expressions of a node's rows and arguments.
func (w *wirer) over(n physical.Node) expr.Compiler {
	return w.compiler(n.Output().Layout, n.Output().Args)
}

func (w *wirer) operator(n physical.Node) graph.Operator {
	arguments := w.compiler(nil, n.Output().Args)
	switch n := n.(type) {
	case *physical.Source:
		return w.source(n)
	case *physical.Index:
		return operators.NewIndex(w.graph, w.inner(n.Inner, arguments), w.selection(n, &n.Selection, w.over(n.Inner.Input)))
	case *physical.Values:
		rows := make([]expr.Evals, len(n.List))
		for i, row := range n.List {
			rows[i] = arguments.Evals(row)
		}
		return operators.NewValues(w.graph, rows)
	case *physical.Filter:
		return operators.NewFilter(w.graph, w.operator(n.Input), w.over(n.Input).Test(n.Conditions))
	case *physical.Project:
		return operators.NewProject(w.graph, w.operator(n.Input), w.over(n.Input).Evals(n.Columns))
	case *physical.Order:
		return operators.NewOrder(w.graph, w.operator(n.Input), w.over(n.Input).Keyer(n.Terms))
	case *physical.Take:
		if n.Margin > 0 {
			return operators.NewTakeWithMargin(w.graph, w.operator(n.Input).(*operators.Source), takeBounds(n, arguments), n.Margin)
		}
		return operators.NewTake(w.graph, w.operator(n.Input), takeBounds(n, arguments))
	case *physical.ReadAhead:
		return operators.NewReadAhead(w.graph, w.operator(n.Input), n.Count)
	case *physical.Cap:
		return operators.NewCap(w.graph, w.operator(n.Input))
	case *physical.Union:
		branches := make([]graph.Operator, len(n.Branches))
		for i, branch := range n.Branches {
			branches[i] = w.operator(branch)
		}
		return operators.NewUnion(w.graph, branches)
	case *physical.Nest:
		return w.nest(n)
	case *physical.Join:
		outer := w.operator(n.Outer)
		return operators.NewJoin(w.graph, outer, operators.JoinSpec{
			Inner: w.inner(n.Inner, w.over(n.Outer)), Left: n.Left, Single: n.Single,
			OuterColumns: n.OuterColumns, InnerColumns: n.InnerColumns, OuterEnd: n.OuterEnd, InnerEnd: n.InnerEnd,
		})
	case *physical.Aggregate:
		return w.aggregate(n)
	case *physical.EquiJoin:
		return operators.NewEquiJoin(w.graph, w.operator(n.Sides[0]), w.operator(n.Sides[1]), operators.EquiJoinSpec{
			Keys:    [2]expr.Keyer{w.over(n.Sides[0]).Keyer(n.Keys[0]), w.over(n.Sides[1]).Keyer(n.Keys[1])},
			Columns: n.Columns, Left: n.Left, Marks: n.Marks, OuterEnd: n.OuterEnd, InnerEnd: n.InnerEnd,
		})
	case *physical.Expand:
		return w.expand(n)
	case *physical.Search:
		return w.search(n)
	case *physical.Timed:
		return w.timed(n)
	case *physical.While:
		return operators.NewWhile(w.graph, w.operator(n.Input), w.over(n.Input).Test([]*expr.Expr{n.Condition}))
	case *physical.Window:
		return w.window(n)
	case *physical.Recursion:
		base := w.operator(n.Base)
		spec := operators.RecursionSpec{Step: w.inner(n.Step, w.over(n)), Course: w.over(n).Evals(n.Course), Ordered: n.Ordered}
		if n.Keys != nil {
			spec.Keys = w.over(n).Keyer(n.Keys)
		}
		return operators.NewRecursion(w.graph, base, spec)
	case *physical.Skip:
		c := w.over(n.Input)
		return operators.NewSkip(w.graph, w.operator(n.Input), operators.SkipSpec{Prefix: c.Keyer(n.Prefix), Keys: c.Keyer(n.Keys), Columns: c.Evals(plan.Exprs(n.Keys)), Inexact: n.Inexact()})
	case *physical.PartialSort:
		return operators.NewPartialSort(w.graph, w.operator(n.Input), w.over(n.Input).Keyer(n.Sorted), w.over(n.Input).Keyer(n.Rest))
	case *physical.Threshold:
		input := w.operator(n.Input)
		return operators.NewThreshold(w.graph, input, operators.ThresholdSpec{
			Bound: operators.Subquery{Inner: w.inner(n.Bound, arguments), Value: w.over(n.Bound.Input).Eval(n.Value)},
			Of:    w.over(n.Input).Eval(n.Term.Expr), Term: n.Term.Term, Inclusive: n.Inclusive, Sorted: n.Sorted, Lazy: n.Lazy,
		})
	}
	panic(fmt.Sprintf("no operator for %T", n))
}

func (w *wirer) inner(inner physical.Inner, outer expr.Compiler) operators.Inner {
	return operators.Inner{Input: w.operator(inner.Input), Args: outer.Evals(inner.Args)}
}

func (w *wirer) selection(n physical.Node, s *physical.Selection, rows expr.Compiler) operators.Selection {
	arguments := w.compiler(nil, n.Output().Args)
	compiled := operators.Selection{
		Bucket: rows.Keyer(s.Bucket), Order: rows.Keyer(s.Order),
		Wanted: arguments.Keyer(s.Wanted), Possible: arguments.Test(s.Possible), Residual: w.over(n).Test(s.Residual),
	}
	if s.Bounds != nil {
		compiled.Bounds = s.Bounds.Compile(arguments)
	}
	return compiled
}

func (w *wirer) source(n *physical.Source) *operators.Source {
	rows := w.compiler(n.Layout, nil)
	reader := w.store.Tables.Table(w.store.Session, n.Scan.Table).Open(n.Reading(), w.over(n))
	spec := operators.SourceSpec{
		Selection: w.selection(n, &n.Selection, rows), Filter: rows.Test(n.Filter),
		Reader: reader, Selects: n.Path.Via == table.Declared,
	}
	if n.Summary != nil {
		spec.Summarizer = reader.(table.Delegate).Summarizer(n.Summary)
	}
	for _, at := range n.Path.Tested {
		spec.Tested = append(spec.Tested, slices.Index(n.Layout, n.Path.First+expr.ID(at)))
	}
	// Used counts in the source's rows, and held in the table's. One of them is every position.
	all := make([]int, len(n.Layout))
	for at := range all {
		all[at] = at
	}
	held := n.Path.Columns
	spec.Used = all
	if n.Path.Wide {
		spec.Used, held = held, all
	}
	var source *operators.Source
	if n.Recall == nil {
		source = operators.NewSource(w.graph, spec)
	} else {
		recall := operators.RecallSpec{Columns: held, Locator: rows.Keyer(n.Recall.Locator), Whole: n.Recall.Whole, OldRows: n.Recall.OldRows}
		if n.Recall.Block > 0 {
			recall.Blocks = operators.BlockSpec{Rows: n.Recall.Block, Desc: n.Selection.Order[0].Desc}
		}
		if n.Recall.Identity != nil {
			recall.Identity = rows.Keyer(n.Recall.Identity)
		}
		source = operators.NewFileSource(w.graph, spec, recall)
	}
	w.closers = append(w.closers, reader.Close)
	w.sources = append(w.sources, wiredSource{
		want: n.Want(), feed: func(d *table.Delta) { source.Feed(d.Changes, d.Ranges) }, unfeed: func() { source.Feed(nil, nil) },
	})
	return source
}

var errWindow = sqlite.Mismatch("LIMIT and OFFSET take integers")

func takeBounds(n *physical.Take, arguments expr.Compiler) func(args value.Row) (count, offset int64) {
	if count, constant := n.Count.Value.AsInt(); constant && n.Offset == nil {
		return func(value.Row) (int64, int64) { return count, 0 }
	}
	bounds := arguments.Evals([]*expr.Expr{n.Count, cmp.Or(n.Offset, expr.Constant(value.Int(0)))})
	return func(args value.Row) (int64, int64) {
		count, countOK := value.NumericAffinity.Apply(bounds[0].Of(nil, args)).AsInt()
		offset, offsetOK := value.NumericAffinity.Apply(bounds[1].Of(nil, args)).AsInt()
		if !countOK || !offsetOK && count != 0 {
			arguments.Fail(errWindow)
			return 0, 0
		}
		return count, offset
	}
}

func (w *wirer) nest(n *physical.Nest) graph.Operator {
	input, outer := w.operator(n.Input), w.over(n.Input)
	subqueries := make([]operators.Subquery, len(n.Subqueries))
	for i, s := range n.Subqueries {
		inner := w.inner(s.Inner, outer)
		if s.Guard != nil {
			inner = operators.Guarded(inner, outer.Eval(s.Guard))
		}
		if s.Value == nil {
			subqueries[i] = operators.Exists(inner)
		} else {
			subqueries[i] = operators.Subquery{Inner: inner, Value: w.over(s.Inner.Input).Eval(s.Value)}
		}
	}
	return operators.NewNest(w.graph, input, subqueries)
}

func (w *wirer) aggregate(n *physical.Aggregate) graph.Operator {
	input, c := w.operator(n.Input), w.over(n.Input)
	spec := operators.AggregateSpec{Keys: c.Keyer(n.Keys), Carried: c.Evals(n.Carried), Varies: n.Varies, Pick: c.Keyer(n.Pick)}
	for _, call := range n.Calls {
		wired := operators.Call{
			Function: call.Function, Args: c.Evals(call.Args), Filter: c.Test(call.Filter), Order: c.Keyer(call.Order),
		}
		if call.Weight != nil {
			wired.Weight = new(c.Eval(call.Weight))
		}
		if call.Distinct != nil {
			wired.Distinct = c.Keyer(call.Distinct)
			wired.Alike = call.Distinct[0].Collation == nil && call.Distinct[0].Expr.Exact()
		}
		spec.Calls = append(spec.Calls, wired)
	}
	if n.Distinct {
		return operators.NewDistinct(w.graph, input, spec)
	}
	return operators.NewAggregate(w.graph, input, spec)
}

func (w *wirer) window(n *physical.Window) graph.Operator {
	input, c := w.operator(n.Input), w.over(n.Input)
	spec := operators.WindowSpec{Width: len(c.Row), Partition: c.Keyer(n.Partition), Order: c.Keyer(n.Order), Backward: n.Backward, Lazy: n.Lazy}
	if len(n.Order) == 1 {
		spec.Ranged, spec.RangedTerm = c.Eval(n.Order[0].Expr), n.Order[0].Term
	}
	for _, call := range n.Calls {
		wired := operators.WindowCall{Function: call.Function, Args: c.Evals(call.Args), Filter: c.Test(call.Filter), By: call.By, Frame: call.Frame}
		for i, offset := range []*expr.Expr{call.Frame.Start.Offset, call.Frame.End.Offset} {
			if offset != nil {
				wired.Offsets[i] = c.Eval(offset)
			}
		}
		wired.Fixed = len(call.Args) > 1 && !call.Args[1].Reads(expr.SetOf(c.Row...))
		spec.Calls = append(spec.Calls, wired)
	}
	return operators.NewWindow(w.graph, input, spec)
}
