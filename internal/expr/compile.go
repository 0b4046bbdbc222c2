package expr

import (
	"fmt"
	"slices"

	"github.com/freshet-db/freshet/internal/key"
	"github.com/freshet-db/freshet/internal/value"
)

// Compiler turns expressions into closures over a row and a partition's arguments.
type Compiler struct {
	Row, Args []ID // what each position holds
	// SQLite runs a SELECT of one value, and Fail takes an error, after which the expression gives NULL.
	// Both may be nil for expressions that cannot fail.
	SQLite func(sql string, args value.Row) (value.Value, error)
	Fail   func(error)
}

type function func(row, args value.Row) value.Value

// Eval is a compiled expression. One goroutine may use it at a time.
type Eval struct {
	at int // a column is read without a call
	fn function
}

// Of evaluates the expression.
func (e Eval) Of(row, args value.Row) value.Value {
	if e.fn == nil {
		return row[e.at]
	}
	return e.fn(row, args)
}

// Evals are compiled expressions that make a row.
type Evals []Eval

// Of returns a new row.
func (es Evals) Of(row, args value.Row) value.Row {
	out := make(value.Row, len(es))
	for i, e := range es {
		out[i] = e.Of(row, args)
	}
	return out
}

// Test is a compiled condition. A nil Test passes every row.
type Test func(row, args value.Row) bool

// Passes reports whether there is a row and the condition is true of it.
func (t Test) Passes(row, args value.Row) bool { return row != nil && (t == nil || t(row, args)) }

// Keyer is a compiled list of terms.
type Keyer []keyTerm

type keyTerm struct {
	eval Eval
	term key.Term
}

// Append appends the row's key.
func (k Keyer) Append(dst []byte, row, args value.Row) []byte {
	for i := range k {
		dst = k[i].term.Append(dst, k[i].eval.Of(row, args))
	}
	return dst
}

// Keyer compiles terms.
func (c Compiler) Keyer(terms []Term) Keyer {
	keyer := make(Keyer, len(terms))
	for i, t := range terms {
		keyer[i] = keyTerm{c.Eval(t.Expr), t.Term}
	}
	return keyer
}

// Evals compiles a list.
func (c Compiler) Evals(list []*Expr) Evals {
	evals := make(Evals, len(list))
	for i, e := range list {
		evals[i] = c.Eval(e)
	}
	return evals
}

// Test compiles the AND of conditions, which it tries in order.
func (c Compiler) Test(conditions []*Expr) Test {
	switch len(conditions) {
	case 0:
		return nil
	case 1:
		return c.test(conditions[0])
	}
	first, rest := c.Test(conditions[:len(conditions)/2]), c.Test(conditions[len(conditions)/2:])
	return func(row, args value.Row) bool { return first(row, args) && rest(row, args) }
}

func (c Compiler) test(e *Expr) Test {
	switch {
	case e.Op == And:
		return c.Test(e.Args)
	case e.Op == Or:
		a, b := c.test(e.Args[0]), c.test(e.Args[1])
		return func(row, args value.Row) bool { return a(row, args) || b(row, args) }
	case e.Op.IsComparison() && e.Args[1].Op == Const && e.Args[1].Value.Kind() == value.KindInt:
		x, constant, holds, general := c.Eval(e.Args[0]), e.Args[1].Value, outcomes[e.Op], comparison(e)
		n := constant.Int()
		return func(row, args value.Row) bool {
			v := x.Of(row, args)
			if i, ok := v.AsInt(); ok {
				return i < n && holds[0] || i == n && holds[1] || i > n && holds[2]
			}
			return general(v, constant).True()
		}
	}
	eval := c.Eval(e)
	return func(row, args value.Row) bool { return eval.Of(row, args).True() }
}

// Eval compiles an expression.
func (c Compiler) Eval(e *Expr) Eval {
	if e.Op == Column {
		if at := slices.Index(c.Row, e.ID); at >= 0 {
			return Eval{at: at}
		}
	}
	return Eval{fn: c.function(e)}
}

func (c Compiler) function(e *Expr) function {
	switch e.Op {
	case Const:
		constant := e.Value
		return func(_, _ value.Row) value.Value { return constant }
	case Column:
		at := slices.Index(c.Args, e.ID)
		if at < 0 {
			panic(fmt.Sprintf("column %s is out of reach", e))
		}
		return func(_, args value.Row) value.Value { return args[at] }
	case And, Or:
		return logic(e.Op == Or, c.Eval(e.Args[0]), c.Eval(e.Args[1]))
	case In:
		return c.in(e)
	case Member:
		return c.member(e)
	case Select:
		operands := c.Evals(e.Args)
		return func(row, args value.Row) value.Value { return c.ask(e.Name, operands.Of(row, args)) }
	case Case:
		return c.choose(e.Args)
	case Coalesce:
		return coalesce(c.Evals(e.Args))
	case Least, Greatest:
		return extreme(e, c.Evals(e.Args))
	case Object:
		return c.object(e)
	case Element:
		x, element := c.Eval(e.Args[0]), c.element()
		return func(row, args value.Row) value.Value { return element(x.Of(row, args)) }
	case Builtin, Call:
		if e.Name == timeText {
			return c.timeAsText(e)
		}
		return c.call(e)
	}
	x := c.Eval(e.Args[0])
	if len(e.Args) == 1 {
		f := unary(e)
		return func(row, args value.Row) value.Value { return f(x.Of(row, args)) }
	}
	y, f := c.Eval(e.Args[1]), binary(e)
	return func(row, args value.Row) value.Value { return f(x.Of(row, args), y.Of(row, args)) }
}
