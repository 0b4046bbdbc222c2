package operators

import (
	"math/big"
	"math/bits"

	"github.com/freshet-db/freshet/internal/value"
	"github.com/freshet-db/freshet/storage"
)

// Rows may be summed in groups before a join, and the groups summed after it. The outcome is the same only if the
// first sums are exact, so one that is not a plain integer travels as a blob.

// partial returns the value of AggPartial.
func partial(total *storage.Total) value.Value {
	if total.Reals == 0 && fitsInt(total) {
		return value.Int(total.Low)
	}
	sum := new(big.Float)
	if total.Sum != nil && total.Sum.Sign() != 0 { // equal sums must be equal blobs
		sum.SetPrec(total.Sum.MinPrec()).Set(total.Sum)
	}
	encoded, _ := sum.GobEncode() // it cannot fail
	parts := value.Row{value.Int(total.High), value.Int(total.Low), value.Int(total.Reals), value.Int(total.PosInf), value.Int(total.NegInf), value.Blob(string(encoded))}
	return value.Blob(string(value.AppendRow(nil, parts)))
}

// addGroup adds a group of n values to a total, or with a sign of -1 takes it out. sum is NULL if only they are counted.
func addGroup(total *storage.Total, n, sum value.Value, sign int64) {
	total.Count += sign * n.Int()
	if sum.IsNull() {
		return
	}
	if sum.Class() == value.KindInt {
		addNumber(total, sum, sign)
		return
	}
	parts := (&value.Decoder{Data: []byte(sum.Text())}).Row()
	step, reals := bits.Add64, new(big.Float)
	_ = reals.GobDecode([]byte(parts[5].Text())) // partial has made it
	if sign < 0 {
		step = bits.Sub64
		reals.Neg(reals)
	}
	low, carry := step(uint64(total.Low), uint64(parts[1].Int()), 0)
	high, _ := step(uint64(total.High), uint64(parts[0].Int()), carry)
	total.High, total.Low = int64(high), int64(low)
	total.Reals += sign * parts[2].Int()
	total.PosInf += sign * parts[3].Int()
	total.NegInf += sign * parts[4].Int()
	if total.Sum == nil {
		total.Sum = new(big.Float).SetPrec(exactBits)
	}
	total.Sum.Add(total.Sum, reals)
}
