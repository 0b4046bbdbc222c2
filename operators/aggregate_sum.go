package operators

import (
	"math"
	"math/big"
	"math/bits"

	"github.com/freshet-db/freshet/graph"
	"github.com/freshet-db/freshet/internal/expr"
	"github.com/freshet-db/freshet/internal/value"
	"github.com/freshet-db/freshet/storage"
)

// exactBits holds any sum of reals without rounding: their exponents span 2,098 bits.
const exactBits = 2200

// addNumber adds a value some times. A negative number of times takes it out.
func addNumber(total *storage.Total, v value.Value, times int64) {
	if v.Class() == value.KindText {
		if number, whole := value.ParseNumber(v.Text()); whole {
			v = number
		}
	}
	if i, ok := v.AsInt(); ok {
		addInteger(total, i>>63, i, times)
		return
	}
	total.Reals += times
	switch f := v.Real(); {
	case math.IsInf(f, 1):
		total.PosInf += times
	case math.IsInf(f, -1):
		total.NegInf += times
	default:
		addReal(total, big.NewFloat(f), times)
	}
}

// addInteger adds one of 128 bits.
func addInteger(total *storage.Total, high, low, times int64) {
	upper, lower := bits.Mul64(uint64(low), uint64(times))
	lower, carry := bits.Add64(uint64(total.Low), lower, 0)
	total.High += int64(upper+carry) + high*times + low*(times>>63)
	total.Low = int64(lower)
}

// addReal may change x.
func addReal(total *storage.Total, x *big.Float, times int64) {
	if times == -1 {
		x.Neg(x)
	} else if times != 1 {
		x.SetPrec(exactBits).Mul(x, new(big.Float).SetInt64(times))
	}
	if total.Sum == nil {
		total.Sum = x.SetPrec(exactBits)
	} else {
		total.Sum.Add(total.Sum, x)
	}
}

func fitsInt(total *storage.Total) bool { return total.High == total.Low>>63 }

// sumResult returns the sum, total or avg of so many values.
func sumResult(g *graph.Graph, function expr.Aggregate, total *storage.Total, count int64) value.Value {
	switch {
	case function == expr.AggTotal:
		return value.Real(realSum(total))
	case count == 0:
		return value.Null
	case function == expr.AggAvg:
		return value.Real(realSum(total) / float64(count))
	case total.Reals > 0:
		return value.Real(realSum(total))
	case !fitsInt(total):
		g.Reject(ErrOverflow)
	}
	return value.Int(total.Low)
}

// realSum rounds the exact sum once.
func realSum(total *storage.Total) float64 {
	switch {
	case total.PosInf > 0 && total.NegInf > 0:
		return math.NaN()
	case total.PosInf > 0:
		return math.Inf(1)
	case total.NegInf > 0:
		return math.Inf(-1)
	case total.Reals == 0 && fitsInt(total):
		return float64(total.Low)
	}
	sum := new(big.Float).SetPrec(exactBits).SetInt64(total.High)
	sum.Add(sum.SetMantExp(sum, 64), new(big.Float).SetUint64(uint64(total.Low)))
	if total.Sum != nil {
		sum.Add(sum, total.Sum)
	}
	f, _ := sum.Float64()
	return f
}

// partial returns the value of AggPartial. Rows may be summed in groups before a join, and the groups after it. The
// outcome is the same only if the first sums are exact, so one that is not a plain integer travels as a blob.
func partial(total *storage.Total) value.Value {
	if total.Reals == 0 && fitsInt(total) {
		return value.Int(total.Low)
	}
	sum := new(big.Float)
	if total.Sum != nil && total.Sum.Sign() != 0 { // equal sums must be equal blobs
		sum.SetPrec(total.Sum.MinPrec()).Set(total.Sum)
	}
	encoded, _ := sum.GobEncode() // it cannot fail
	parts := value.Row{
		value.Int(total.High), value.Int(total.Low), value.Int(total.Reals), value.Int(total.PosInf), value.Int(total.NegInf),
		value.Blob(string(encoded)),
	}
	return value.Blob(string(value.AppendRow(nil, parts)))
}

// addGroup adds some times a group of n values that has a partial sum. Both are NULL where a left join found no group.
func addGroup(total *storage.Total, n, sum value.Value, times int64) {
	total.Count += times * n.Int()
	if sum.Class() != value.KindBlob {
		addInteger(total, sum.Int()>>63, sum.Int(), times)
		return
	}
	parts := (&value.Decoder{Data: []byte(sum.Text())}).Row()
	addInteger(total, parts[0].Int(), parts[1].Int(), times)
	total.Reals += times * parts[2].Int()
	total.PosInf += times * parts[3].Int()
	total.NegInf += times * parts[4].Int()
	reals := new(big.Float)
	_ = reals.GobDecode([]byte(parts[5].Text())) // partial has made it
	addReal(total, reals, times)
}
