package operators

import (
	"math"
	"math/big"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/freshet-db/freshet/internal/value"
	"github.com/freshet-db/freshet/storage"
)

// TestSumsOfGroupsAreExact sums extreme values in groups, and those with weights, against rational arithmetic.
func TestSumsOfGroupsAreExact(t *testing.T) {
	numbers := []value.Value{
		value.Int(math.MaxInt64), value.Int(math.MinInt64), value.Int(-1), value.Int(7), value.Real(0.1), value.Real(-1e300), value.Real(5e-324),
	}
	dice := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		var total storage.Total
		want := new(big.Rat)
		for range 3 {
			var group storage.Total
			weight := dice.Int64N(1<<40) - 1<<39
			for range 1 + dice.IntN(4) {
				v := numbers[dice.IntN(len(numbers))]
				addNumber(&group, v, 1)
				exact := new(big.Rat).SetFloat64(v.Real())
				if i, ok := v.AsInt(); ok {
					exact.SetInt64(i)
				}
				want.Add(want, exact.Mul(exact, big.NewRat(weight, 1)))
			}
			addGroup(&total, value.Int(1), partial(&group), weight)
		}
		rounded, _ := want.Float64()
		total.Reals = 1 // weights of both signs can cancel in the count
		require.Equal(t, rounded, realSum(&total))
	}
}
