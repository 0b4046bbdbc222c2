package table

import (
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/freshet-db/freshet/internal/value"
)

type rows map[string]value.Row

func (r rows) apply(d Delta) {
	maps.DeleteFunc(r, func(locator string, _ value.Row) bool {
		return slices.ContainsFunc(d.Ranges, func(kr KeyRange) bool { return kr.From <= locator && locator < kr.To })
	})
	for _, c := range d.Changes {
		r[c.Locator] = c.New
		if c.New == nil {
			delete(r, c.Locator)
		}
	}
}

func TestNetHasTheEffectOfItsDeltas(t *testing.T) {
	locators := rapid.StringMatching("[a-h]")
	rapid.Check(t, func(t *rapid.T) {
		start := rows{"a": {value.Int(0)}, "c": {value.Int(0)}, "f": {value.Int(0)}}
		now, oldRows := maps.Clone(start), rapid.Bool().Draw(t, "old rows")
		deltas := make([]Delta, rapid.IntRange(1, 5).Draw(t, "deltas"))
		for i := range deltas {
			d := Delta{OldRows: oldRows}
			if from, to := locators.Draw(t, "from"), locators.Draw(t, "to"); !oldRows && from < to {
				d.Ranges = []KeyRange{{from, to}}
			}
			for _, locator := range rapid.SliceOfDistinct(locators, rapid.ID).Draw(t, "locators") {
				c := Change{Locator: locator, Old: now[locator]}
				if rapid.Bool().Draw(t, "present") {
					c.New = value.Row{value.Int(int64(i + 1))}
				}
				d.Changes = append(d.Changes, c)
			}
			now.apply(d)
			deltas[i] = d
		}
		net := Net(deltas)
		for _, c := range net.Changes {
			require.True(t, !net.OldRows || value.SameRow(start[c.Locator], c.Old))
		}
		start.apply(net)
		require.Equal(t, now, start)
	})
}
