package operators

import (
	"cmp"
	"math/big"

	"github.com/freshet-db/freshet/graph"
	"github.com/freshet-db/freshet/internal/expr"
	"github.com/freshet-db/freshet/internal/value"
	"github.com/freshet-db/freshet/storage"
)

// tally is the state of a window function over a run of rows. The zero tally is that over none.
type tally struct {
	// n counts the rows that a count, a sum or a rank has taken. Of a concatenation it is one more than the length of the
	// separator that v starts with. For the others it only says that there is a v, so that it soon stops changing.
	n   int64
	v   value.Value
	sum *storage.Total // in place of v, for a sum that is no plain integer; immutable
}

// tallyWidth is how many values a stored tally takes.
const tallyWidth = 2

func (t tally) stored() value.Value {
	if t.sum != nil {
		return partial(t.sum)
	}
	return t.v
}

func (t tally) store(row value.Row) value.Row { return append(row, value.Int(t.n), t.stored()) }

func (t tally) isStored(f *frame, states value.Row) bool {
	return states[f.state].Int() == t.n && value.Same(states[f.state+1], t.stored())
}

func storedTally(f *frame, states value.Row) tally {
	t := tally{n: states[f.state].Int(), v: states[f.state+1]}
	if f.sums() && t.v.Kind() == value.KindBlob {
		t.sum = &storage.Total{}
		addGroup(t.sum, value.Int(0), t.v, 1)
	}
	return t
}

func (f *frame) sums() bool { return f.Function >= expr.WinSum && f.Function <= expr.WinAvg }

// tally returns the state over one row.
func (f *frame) tally(row *swept, args value.Row) tally {
	leads := row.groupStart == row.index
	switch {
	case f.Function == expr.WinRank && leads:
		return tally{n: 1, v: value.Int(1)}
	case f.Function == expr.WinDenseRank && !leads, f.Function >= expr.WinLag, !f.Filter.Passes(row.Val, args):
		return tally{}
	case len(f.Args) == 0:
		return tally{n: 1}
	}
	v := f.Args[0].Of(row.Val, args)
	switch {
	case f.Function == expr.WinFirst, f.Function == expr.WinLast, f.Function == expr.WinNth:
	case v.IsNull():
		return tally{}
	case f.Function == expr.WinCount:
		return tally{n: 1}
	case f.Function == expr.WinConcat:
		separator := f.Args[1].Of(row.Val, args).Text()
		return tally{n: int64(1 + len(separator)), v: value.Text(separator + v.Text())}
	case f.sums() && v.Kind() != value.KindInt:
		sum := &storage.Total{}
		addNumber(sum, v, 1)
		return tally{n: 1, sum: sum}
	}
	return tally{n: 1, v: v}
}

// join returns the state over one run and then another, in the order of sweeps.
func (f *frame) join(a, b tally) tally {
	if f.backward {
		a, b = b, a
	}
	switch {
	case a.n == 0:
		return b
	case b.n == 0:
		return a
	case f.sums():
		return addTallies(a, b)
	}
	switch f.Function {
	case expr.WinCount, expr.WinDenseRank:
		return tally{n: a.n + b.n}
	case expr.WinRank:
		if !b.v.IsNull() {
			a.v = value.Int(a.n + b.v.Int())
		}
		a.n += b.n
	case expr.WinConcat:
		a.v = value.Text(a.v.Text() + b.v.Text())
	case expr.WinNth: // b is one row
		if a.n < f.nth {
			return tally{n: a.n + 1, v: b.v}
		}
	case expr.WinMin, expr.WinMax:
		if order := value.Compare(b.v, a.v, f.By); order != 0 && order < 0 == (f.Function == expr.WinMin) {
			return b
		}
	case expr.WinLast:
		return b
	default:
	}
	return a
}

func addTallies(a, b tally) tally {
	i, j := a.v.Int(), b.v.Int()
	if a.sum == nil && b.sum == nil && (i+j > i) == (j > 0) {
		return tally{n: a.n + b.n, v: value.Int(i + j)}
	}
	sum := &storage.Total{}
	a.addTo(sum)
	b.addTo(sum)
	return tally{n: a.n + b.n, sum: sum}
}

func (t tally) addTo(sum *storage.Total) {
	if t.sum == nil {
		addNumber(sum, value.Int(t.v.Int()), 1)
		return
	}
	addInteger(sum, t.sum.High, t.sum.Low, 1)
	sum.Reals += t.sum.Reals
	sum.PosInf += t.sum.PosInf
	sum.NegInf += t.sum.NegInf
	if t.sum.Sum != nil {
		addReal(sum, new(big.Float).Set(t.sum.Sum), 1)
	}
}

func (f *frame) result(t tally, g *graph.Graph) value.Value {
	switch {
	case f.Function == expr.WinCount, f.Function == expr.WinDenseRank:
		return value.Int(t.n)
	case f.sums():
		sum := cmp.Or(t.sum, &storage.Total{High: t.v.Int() >> 63, Low: t.v.Int()})
		return sumResult(g, expr.AggSum+expr.Aggregate(f.Function-expr.WinSum), sum, t.n)
	case t.n == 0, f.Function == expr.WinNth && t.n < f.nth:
		return value.Null
	case f.Function == expr.WinConcat:
		return value.Text(t.v.Text()[t.n-1:])
	}
	return t.v
}
