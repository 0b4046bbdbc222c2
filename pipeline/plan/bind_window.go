package plan

import (
	"slices"

	"github.com/freshet-db/freshet/internal/expr"
	"github.com/freshet-db/freshet/internal/value"
	"github.com/sqlc-dev/meyer/ast"
)

var windowed = map[string]expr.Windowed{
	"count": expr.WinCount, "sum": expr.WinSum, "total": expr.WinTotal, "avg": expr.WinAvg, "min": expr.WinMin, "max": expr.WinMax,
	"group_concat": expr.WinConcat, "string_agg": expr.WinConcat, "first_value": expr.WinFirst, "last_value": expr.WinLast,
	"nth_value": expr.WinNth, "lag": expr.WinLag, "lead": expr.WinLead,
	"row_number": expr.WinCount, "rank": expr.WinRank, "dense_rank": expr.WinDenseRank,
}

var (
	currentRow = expr.Edge{Side: expr.Current}
	upToRow    = expr.Frame{End: currentRow}
	upToPeers  = expr.Frame{Unit: expr.Range, End: currentRow}
)

// window is one OVER clause, as it is bound.
type window struct {
	*binder
	scope *scope
	WindowCall
	excludes bool // it has an EXCLUDE, be it of no others, so that SQLite adds each frame up anew
}

func (b *binder) windowCall(name string, e *ast.FuncCall, sc *scope) *expr.Expr {
	if sc.inRowList {
		unsupported("it has a window function in a list of row values")
	}
	if !b.catalog.BuiltIn(name, len(e.Args)) {
		unsupported("it calls the window function %s()", name)
	}
	w := window{binder: b, scope: sc}
	w.Frame = upToPeers
	w.define(e.Over, len(sc.named))
	w.Filter = b.condition(e.Filter, sc)
	args := b.exprs(e.Args, sc)
	spelled, traits := w.spell(name, args), expr.New(expr.Call, args...).Traits
	traits.JSON = spelled.JSON
	return spelled.With(traits)
}

func hasWindow(column *ast.ResultColumn) (found bool) {
	ast.Walk(column, func(n ast.Node) bool {
		call, isCall := n.(*ast.FuncCall)
		_, isSubquery := n.(*ast.SelectStmt)
		found = found || isCall && call.Over != nil
		return !found && !isSubquery
	})
	return found
}

// define takes in a window's definition, after that of the one that it extends: the last of that name before a place.
func (w *window) define(def *ast.WindowDef, before int) {
	if def.Base != nil {
		at := before - 1
		for at >= 0 && !sameName(w.scope.named[at].Name.Name, def.Base.Name) {
			at--
		}
		if at < 0 {
			unsupported("its window %s cannot be resolved", def.Base.Name)
		}
		w.define(w.scope.named[at], at)
	}
	w.Partition = append(w.Partition, terms(w.exprs(def.Partition, w.scope))...)
	w.Order = append(w.Order, w.order(def.OrderBy, func(e ast.Expr) *expr.Expr { return w.expr(e, w.scope) })...)
	if def.Frame == ast.FrameNone {
		return
	}
	w.excludes = def.Exclude != ast.ExcludeNone
	units := map[ast.FrameType]expr.Unit{ast.FrameRows: expr.Rows, ast.FrameGroups: expr.Groups, ast.FrameRange: expr.Range}
	exclusions := map[ast.FrameExclude]expr.Exclusion{ast.ExcludeCurrentRow: expr.ExcludeCurrent, ast.ExcludeGroup: expr.ExcludeGroup, ast.ExcludeTies: expr.ExcludeTies}
	w.Frame = expr.Frame{Unit: units[def.Frame], Start: w.edge(def.StartBound), End: w.edge(def.EndBound), Exclude: exclusions[def.Exclude]}
}

func (w *window) edge(bound *ast.FrameBound) expr.Edge {
	switch {
	case bound == nil || bound.Type == ast.BoundCurrentRow:
		return currentRow
	case bound.Expr == nil:
		return expr.Edge{}
	case !isConstant(bound.Expr) || callsFunction(bound.Expr):
		unsupported("the offset of one of its frames is not constant")
	case bound.Type == ast.BoundPreceding:
		return expr.Edge{Side: expr.Preceding, Offset: w.expr(bound.Expr, w.scope)}
	}
	return expr.Edge{Side: expr.Following, Offset: w.expr(bound.Expr, w.scope)}
}

// spell returns a function's value, by way of those that operators have.
func (w window) spell(name string, args []*expr.Expr) *expr.Expr {
	if len(w.Order) == 0 && w.Frame.Unit != expr.Rows && w.Frame.Start.Offset == nil && w.Frame.End.Offset == nil {
		w.Frame.Start, w.Frame.End = expr.Edge{}, expr.Edge{} // all rows are peers
	}
	real := func(e *expr.Expr) *expr.Expr { return expr.CastTo(e, value.RealAffinity) }
	size := func() *expr.Expr { return w.over(expr.Frame{}).call("count") }
	switch name {
	case "row_number", "rank", "dense_rank":
		return w.over(upToRow).call(name)
	case "percent_rank":
		before, others := expr.New(expr.Sub, w.over(upToRow).call("rank"), one), expr.New(expr.Sub, size(), one)
		return expr.New(expr.Div, real(before), expr.New(expr.Greatest, others, one))
	case "cume_dist":
		return expr.New(expr.Div, real(w.over(upToPeers).call("count")), size())
	case "ntile":
		return expr.Tile(w.over(upToRow).call("row_number"), size(), w.over(upToRow).call("first_value", args...))
	}
	return w.aggregate(name, args)
}

func (w window) aggregate(name string, args []*expr.Expr) *expr.Expr {
	switch name {
	case "lag", "lead":
		return w.shifted(name, args)
	case "first_value", "last_value", "nth_value":
		return w.over(w.narrowest(name, args)).call(name, args...)
	case "sum":
		return w.sum(args[0])
	case "json_group_array":
		return w.joinedJSON("[", quoted(args[0]), "]")
	case "json_group_object":
		key := expr.Foreign("json_quote", []*expr.Expr{expr.CastTo(expr.New(expr.Plain, args[0]), value.TextAffinity)})
		member := expr.New(expr.Concat, expr.New(expr.Concat, key, text(":")), quoted(args[1]))
		return w.joinedJSON("{", expr.New(expr.Case, isNull(args[0]), null, member), "}")
	case "group_concat", "string_agg":
		return w.call(name, append(args, text(","))[:2]...)
	}
	if _, ok := windowed[name]; !ok {
		unsupported("it calls the window function %s()", name)
	}
	return w.call(name, args...)
}

func text(s string) *expr.Expr { return expr.Constant(value.Text(s)) }

func quoted(e *expr.Expr) *expr.Expr { return expr.Foreign("json_quote", []*expr.Expr{e}) }

func (w window) joinedJSON(open string, item *expr.Expr, end string) *expr.Expr {
	items := expr.New(expr.Coalesce, w.call("group_concat", item, text(",")), text(""))
	return expr.Foreign("json", []*expr.Expr{expr.New(expr.Concat, expr.New(expr.Concat, text(open), items), text(end))})
}

func (w window) over(frame expr.Frame) window {
	w.Frame = frame
	return w
}

// shifted binds lag or lead, whose frame is of no account.
func (w window) shifted(name string, args []*expr.Expr) *expr.Expr {
	args = append(args, []*expr.Expr{nil, one, null}[len(args):]...)
	frame := expr.Frame{Start: currentRow, End: currentRow}
	far := &frame.Start
	side := expr.Preceding
	if name == "lead" {
		far, side = &frame.End, expr.Following
	}
	*far = expr.Edge{}
	if w.areArguments(args[1:2]) {
		*far = expr.Edge{Side: side, Offset: args[1]}
	}
	return w.over(frame).call(name, args...)
}

// narrowest returns a frame in which a function that picks a row finds the same one, and that a change reaches from less far.
func (w window) narrowest(name string, args []*expr.Expr) expr.Frame {
	f := w.Frame
	if f.Exclude != expr.ExcludeNone || f.Start.Offset != nil || f.End.Offset != nil {
		return f
	}
	switch {
	case name == "first_value" && f.Start.Side == expr.Unbounded:
		return upToRow
	case name == "last_value" && f.End.Side == expr.Unbounded:
		return expr.Frame{Start: currentRow}
	case name == "nth_value" && f.Whole():
		if n, ok := args[1].Value.AsInt(); ok && n > 0 {
			return expr.Frame{End: expr.Edge{Side: expr.Following, Offset: args[1]}}
		}
	}
	return f
}

// sum is a real, as in SQLite, from when a value that is no integer has been in the frame.
func (w window) sum(x *expr.Expr) *expr.Expr {
	sum := w.call("sum", x)
	if w.Frame.Start.Side == expr.Unbounded || w.excludes {
		return sum
	}
	seen := w.over(expr.Frame{Unit: w.Frame.Unit, End: w.Frame.End}).call("max", expr.Inexact(x))
	return expr.New(expr.Case, seen, expr.New(expr.Widen, sum), sum)
}

// call adds a call to the SELECT, unless it has the same, and returns what stands for its value.
func (w window) call(name string, args ...*expr.Expr) *expr.Expr {
	c := w.WindowCall
	c.Name, c.Function, c.Args = name, windowed[name], slices.Clone(args)
	for i, arg := range args {
		if arg.JSON {
			c.Args[i] = expr.New(expr.Plain, arg).With(expr.Traits{Collation: arg.Collation})
		}
	}
	if c.Function == expr.WinMin || c.Function == expr.WinMax {
		c.By = usable(args[0].Collation)
	}
	at := slices.IndexFunc(w.scope.windows, func(other WindowCall) bool { return other.spelling() == c.spelling() })
	if at < 0 {
		c.ID, at = w.NewID(), len(w.scope.windows)
		w.scope.windows = append(w.scope.windows, c)
	}
	return expr.Ref(w.scope.windows[at].ID, name, expr.Traits{})
}

// Write adds all that the call's value depends on to a fingerprint.
func (c *WindowCall) Write(f *expr.Fingerprint) {
	f.Ints([]int{int(c.Function), int(c.Frame.Unit), int(c.Frame.Start.Side), int(c.Frame.End.Side), int(c.Frame.Exclude)})
	f.Exprs(c.Frame.Start.Offset, c.Frame.End.Offset)
	f.Exprs(c.Args...)
	f.Exprs(c.Filter...)
	f.Terms(c.Partition)
	f.Terms(c.Order)
	f.Text(c.By.String())
}

func (c *WindowCall) spelling() string {
	var f expr.Fingerprint
	c.Write(&f)
	return f.Sum()
}

// Exprs returns all that the call evaluates.
func (c *WindowCall) Exprs() []*expr.Expr {
	exprs := slices.Concat(c.Args, c.Filter, Exprs(c.Partition), Exprs(c.Order), []*expr.Expr{c.Frame.Start.Offset, c.Frame.End.Offset})
	return slices.DeleteFunc(exprs, func(e *expr.Expr) bool { return e == nil })
}

func (f exprFunc) windowCall(c WindowCall) WindowCall {
	c.Args, c.Filter, c.Partition, c.Order = f.all(c.Args), f.all(c.Filter), f.terms(c.Partition), f.terms(c.Order)
	return c
}

func (c WindowCall) identical(other WindowCall) bool {
	return sameList(c.Args, other.Args) && sameList(c.Filter, other.Filter) && sameList(c.Partition, other.Partition) && sameList(c.Order, other.Order)
}
