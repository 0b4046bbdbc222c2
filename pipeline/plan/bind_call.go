package plan

import (
	"slices"

	"github.com/sqlc-dev/meyer/ast"

	"github.com/freshet-db/freshet/internal/expr"
	"github.com/freshet-db/freshet/internal/value"
)

var aggregates = map[string]expr.Aggregate{
	"count": expr.AggCount, "sum": expr.AggSum, "total": expr.AggTotal, "avg": expr.AggAvg,
	"min": expr.AggFirst, "max": expr.AggFirst, "group_concat": expr.AggConcat, "string_agg": expr.AggConcat,
	"json_group_array": expr.AggArray, "json_group_object": expr.AggObject,
}

func (b *binder) call(e *ast.FuncCall, sc *scope) *expr.Expr {
	name := value.Lower(e.Name.Name)
	if e.Over != nil {
		return b.windowCall(name, e, sc)
	}
	if excerpt := b.excerpt(name, e.Args, sc); excerpt != nil {
		return excerpt
	}
	if name == "bm25" && len(sc.searches) > 0 && !b.forTypes {
		unsupported("%s", ranksMatches(sc.searches[0]))
	}
	f := b.catalog.function(name, len(e.Args))
	if !f.aggregate {
		return b.scalar(name, b.exprs(e.Args, sc))
	}
	if _, ok := aggregates[name]; !ok || !f.builtin {
		unsupported("it calls the aggregate %s()", name)
	}
	return b.aggregate(name, e, sc)
}

func (b *binder) scalar(name string, args []*expr.Expr) *expr.Expr {
	switch {
	case name == "match" && len(b.searched) > 0:
		unsupported("it has a MATCH that not every row must pass")
	case !b.catalog.BuiltIn(name, len(args)):
		return expr.Foreign(name, args)
	case name == "sqlite_offset":
		unsupported("it calls %s()", name)
	case name == "likely" || name == "unlikely" || name == "likelihood":
		return expr.New(expr.Coalesce, args[0])
	}
	if call := b.dateCall(name, args); call != nil {
		return call
	}
	return b.guardBranches(expr.Function(name, args))
}

func (b *binder) aggregate(name string, e *ast.FuncCall, sc *scope) *expr.Expr {
	call := Call{Name: name, Function: aggregates[name]}
	var order []expr.Term
	windowed := sc.windowed
	sc.windowed = false
	// A call that reads only the columns of an enclosing query aggregates the rows of that one.
	owner := sc.innermostUsed(func() {
		call.Args = b.exprs(e.Args, sc)
		call.Filter = b.condition(e.Filter, sc)
		order = b.order(e.OrderBy, func(e ast.Expr) *expr.Expr { return b.expr(e, sc) })
	})
	sc.windowed = windowed
	if sc.inRowList && b.areArguments(slices.Concat(call.Args, call.Filter)) {
		unsupported("it has an aggregate of no column in a list of row values")
	}
	traits := expr.New(expr.Call, call.Args...).Traits
	if e.Distinct && call.Function != expr.AggFirst {
		call.Distinct = terms(call.Args)
	}
	switch call.Function {
	case expr.AggFirst:
		call.Args[0] = expr.Embed(call.Args[0]).With(call.Args[0].Traits)
		call.Order = terms(call.Args)
		traits.JSON = call.Args[0].JSON
		call.Order[0].Desc = name == "max"
	case expr.AggConcat:
		call.Order = order
		if len(call.Args) == 1 {
			call.Args = append(call.Args, expr.Constant(value.Text(",")))
		}
	case expr.AggArray, expr.AggObject:
		last := len(call.Args) - 1
		call.Args[last] = expr.AsElement(call.Args[last])
		call.Order = order
		traits.JSON = true
		traits.Tree = true
	default:
	}
	traits.Opaque = owner.windowed && traits.JSON
	at := slices.IndexFunc(owner.calls, call.Same)
	if at < 0 {
		call.ID = b.NewID()
		at = len(owner.calls)
		owner.calls = append(owner.calls, call)
	}
	return expr.Ref(owner.calls[at].ID, name, traits)
}

// Same reports whether two calls of one aggregate give the same.
func (c Call) Same(other Call) bool {
	sameTerm := func(a, b expr.Term) bool { return a.Term == b.Term && expr.Equal(a.Expr, b.Expr) }
	return c.Name == other.Name && slices.EqualFunc(c.Args, other.Args, expr.Equal) &&
		slices.EqualFunc(c.Filter, other.Filter, expr.Equal) && slices.EqualFunc(c.Order, other.Order, sameTerm) &&
		slices.EqualFunc(c.Distinct, other.Distinct, sameTerm)
}
