package key

import (
	"bytes"
	"math"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/freshet-db/freshet/internal/value"
)

var values = rapid.OneOf(
	rapid.Just(value.Null),
	rapid.Map(rapid.Int64(), value.Int),
	rapid.Map(rapid.Float64(), value.Real),
	rapid.Map(rapid.Int64(), func(i int64) value.Value { return value.Real(float64(i) / 2) }),
	rapid.Map(rapid.SampledFrom([]float64{0x1p63, -0x1p63, math.Inf(1), math.Inf(-1)}), value.Real),
	rapid.Map(rapid.StringOfN(rapid.RuneFrom([]rune("aAb \x00\x01\x02é")), 0, 3, -1), value.Text),
	rapid.Map(rapid.SampledFrom([]string{"", "\x00", "\xff", "\x01\xff", "a"}), value.Blob),
)

func TestKeysSortAsValuesDoAndReadBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		term := Term{
			Collation: rapid.SampledFrom([]*value.Collation{nil, value.NoCase, value.RTrim}).Draw(t, "collation"),
			Desc:      rapid.Bool().Draw(t, "desc"),
			NullsHigh: rapid.Bool().Draw(t, "nulls"),
			Identity:  rapid.Bool().Draw(t, "identity"),
		}
		row := rapid.SliceOfN(values, 20, 20).Draw(t, "values")
		var joined []byte
		for _, a := range row {
			joined = term.Append(joined, a)
			for _, b := range row {
				want := value.Compare(a, b, term.Collation)
				if term.Desc != (term.NullsHigh && a.IsNull() != b.IsNull()) {
					want = -want
				}
				require.Equal(t, want, bytes.Compare(term.Append(nil, a), term.Append(nil, b)), "%v, %v", a, b)
			}
		}
		back, rest := Values(string(joined)+End, 100)
		require.Equal(t, End, rest)
		for i, v := range row {
			require.Zero(t, value.Compare(v, back[i], term.Collation), "%v came back as %v", v, back[i])
		}
	})
}

func TestIdentityIgnoresPlaceAndJoinOrder(t *testing.T) {
	term := func(t Term, i int64) string { return string(t.Append(nil, value.Int(i))) }
	id, place := Term{Identity: true}, Term{Desc: true}
	ab := term(place, 5) + term(id, 1) + Relation(0) + term(id, 2) + Relation(1)
	ba := term(Term{Identity: true, Desc: true}, 2) + Relation(1) + term(place, 9) + term(id, 1) + Relation(0)
	swapped := term(id, 2) + Relation(0) + term(id, 1) + Relation(1)
	require.Equal(t, Identity(ab), Identity(ba))
	require.NotEqual(t, Identity(ab), Identity(swapped))
}
