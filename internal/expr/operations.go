package expr

import (
	"math"
	"slices"

	"github.com/freshet-db/freshet/internal/key"
	"github.com/freshet-db/freshet/internal/value"
)

// outcomes says whether a comparison holds when its left operand is less, equal and greater.
var outcomes = map[Op][3]bool{
	Eq: {false, true, false}, Is: {false, true, false}, Ne: {true, false, true}, IsNot: {true, false, true},
	Lt: {true, false, false}, Le: {true, true, false}, Gt: {false, false, true}, Ge: {false, true, true},
}

func comparison(e *Expr) func(a, b value.Value) value.Value {
	holds, by, nullable := outcomes[e.Op], e.By, e.Op != Is && e.Op != IsNot
	return func(a, b value.Value) value.Value {
		if nullable && (a.IsNull() || b.IsNull()) {
			return value.Null
		}
		return value.Bool(holds[value.Compare(a, b, by)+1])
	}
}

func strict(f func(value.Value) value.Value) func(value.Value) value.Value {
	return func(v value.Value) value.Value {
		if v.IsNull() {
			return v
		}
		return f(v)
	}
}

func unary(e *Expr) func(value.Value) value.Value {
	switch e.Op {
	case Not:
		return strict(func(v value.Value) value.Value { return value.Bool(!v.True()) })
	case BitNot:
		return strict(func(v value.Value) value.Value { return value.Int(^v.Int()) })
	case Truth:
		return func(v value.Value) value.Value { return value.Bool(v.True()) }
	case Cast:
		return e.To.Cast
	case Convert:
		return e.To.Apply
	case Widen:
		return func(v value.Value) value.Value {
			if i, ok := v.AsInt(); ok {
				return value.Real(float64(i))
			}
			return v
		}
	case Outward:
		return value.Value.Outward
	default:
		return value.Value.Plain
	}
}

func binary(e *Expr) func(a, b value.Value) value.Value {
	op := e.Op
	switch {
	case op.IsComparison():
		return comparison(e)
	case op == NullIf:
		return func(a, b value.Value) value.Value {
			if value.Compare(a, b, e.By) == 0 {
				return value.Null
			}
			return a
		}
	}
	return func(a, b value.Value) value.Value {
		switch {
		case a.IsNull() || b.IsNull():
			return value.Null
		case op <= Div:
			return arithmetic(op, a, b)
		case op == Mod:
			return remainder(a, b)
		case op == Concat:
			return value.Text(a.Text() + b.Text())
		}
		return value.Int(bitwise(op, a.Int(), b.Int()))
	}
}

// arithmetic stays in integers until they would overflow.
func arithmetic(op Op, a, b value.Value) value.Value {
	i, aInt := a.Number().AsInt()
	j, bInt := b.Number().AsInt()
	if aInt && bInt {
		switch wraps := i == math.MinInt64 && j == -1; {
		case op == Add && (i+j > i) == (j > 0):
			return value.Int(i + j)
		case op == Sub && (i-j < i) == (j > 0):
			return value.Int(i - j)
		case op == Mul && !wraps && (j == 0 || i*j/j == i):
			return value.Int(i * j)
		case op == Div && !wraps && j != 0:
			return value.Int(i / j)
		}
	}
	switch x, y := a.Real(), b.Real(); {
	case op == Add:
		return value.Real(x + y)
	case op == Sub:
		return value.Real(x - y)
	case op == Mul:
		return value.Real(x * y)
	case y != 0:
		return value.Real(x / y)
	}
	return value.Null
}

func remainder(a, b value.Value) value.Value {
	if b.Int() == 0 {
		return value.Null
	}
	rest := a.Int() % b.Int()
	if a.Number().Kind() == value.KindReal || b.Number().Kind() == value.KindReal {
		return value.Real(float64(rest))
	}
	return value.Int(rest)
}

func bitwise(op Op, i, j int64) int64 {
	switch by := uint64(max(j, -max(j, -64))); {
	case op == BitAnd:
		return i & j
	case op == BitOr:
		return i | j
	case (op == ShiftLeft) == (j >= 0):
		return i << by
	default:
		return i >> by
	}
}

// logic is OR if decisive is true, else AND.
func logic(decisive bool, x, y Eval) function {
	return func(row, args value.Row) value.Value {
		a := x.Of(row, args)
		if !a.IsNull() && a.True() == decisive {
			return value.Bool(decisive)
		}
		switch b := y.Of(row, args); {
		case !b.IsNull() && b.True() == decisive:
			return value.Bool(decisive)
		case a.IsNull() || b.IsNull():
			return value.Null
		}
		return value.Bool(!decisive)
	}
}

// in looks constants up in a set, and tries the other items in turn.
func (c Compiler) in(e *Expr) function {
	var (
		x, term   = c.Eval(e.Args[0]), key.Term{Collation: e.By}
		constants = map[string]bool{}
		others    Evals
		buf       []byte
	)
	for _, item := range e.Args[1:] {
		if item.Op == Const && !item.Value.IsNull() {
			constants[string(term.Append(nil, item.Value))] = true
		} else {
			others = append(others, c.Eval(item))
		}
	}
	return func(row, args value.Row) value.Value {
		v, miss := x.Of(row, args), value.Int(0)
		if v.IsNull() {
			return v
		}
		buf = term.Append(buf[:0], v)
		if constants[string(buf)] {
			return value.Int(1)
		}
		for _, other := range others {
			if item := other.Of(row, args); item.IsNull() {
				miss = item
			} else if value.Compare(v, item, e.By) == 0 {
				return value.Int(1)
			}
		}
		return miss
	}
}

func (c Compiler) choose(parts []*Expr) function {
	var (
		conditions []Test
		results    Evals
	)
	for pair := range slices.Chunk(parts, 2) {
		conditions = append(conditions, c.Test(pair[:len(pair)-1]))
		results = append(results, c.Eval(pair[len(pair)-1]))
	}
	return func(row, args value.Row) value.Value {
		i := 0
		for conditions[i] != nil && !conditions[i](row, args) {
			i++
		}
		return results[i].Of(row, args)
	}
}

func coalesce(list Evals) function {
	return func(row, args value.Row) value.Value {
		for _, x := range list {
			if v := x.Of(row, args); !v.IsNull() {
				return v
			}
		}
		return value.Null
	}
}

// extreme keeps SQLite's choice among equals: the last for min, the first for max.
func extreme(e *Expr, list Evals) function {
	return func(row, args value.Row) (best value.Value) {
		for i, x := range list {
			v := x.Of(row, args)
			if v.IsNull() {
				return v
			}
			if i == 0 || (value.Compare(best, v, e.By) >= 0) == (e.Op == Least) {
				best = v
			}
		}
		return best
	}
}
