package seq

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

func same(a, b int) bool { return a == b }

func requireHolds(t *testing.T, want map[string]int, tree *Tree[int]) {
	t.Helper()
	keys := slices.Sorted(maps.Keys(want))
	require.Equal(t, len(keys), tree.Len())
	i := 0
	for key, val := range tree.All() {
		at, _ := tree.At(i)
		got, _ := tree.Get(key)
		if key != keys[i] || at != key || val != want[key] || got != val || tree.Rank(key) != i {
			t.Fatalf("entry %d is %q=%d, want %q=%d", i, key, val, keys[i], want[keys[i]])
		}
		i++
	}
	require.Equal(t, len(keys), i)
}

func TestVersionsAgainstAMap(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	var tree Tree[int]
	model := map[string]int{}
	for round := range 120 {
		before, was := tree.Freeze(), maps.Clone(model)
		// Runs of neighbouring keys empty and fill whole nodes.
		start, grow := rng.IntN(4000)*(round%3), rng.IntN(2) == 0
		for i := range rng.IntN(3000) {
			key := fmt.Sprintf("key%07d", start+i)
			if grow == (rng.IntN(2000) > 0) {
				model[key] = rng.IntN(3)
				tree.Set(key, model[key])
			} else {
				delete(model, key)
				tree.Delete(key)
			}
		}
		requireHolds(t, model, &tree)
		requireHolds(t, was, &before)
		for _, edit := range Diff(&before, &tree, same) {
			delete(was, edit.Key)
			if edit.NewPos >= 0 {
				require.Equal(t, tree.Rank(edit.Key), edit.NewPos)
				was[edit.Key] = edit.New
			}
		}
		require.True(t, maps.Equal(model, was))
	}
}

func TestComparingVersionsOpensOnlyWhatChanged(t *testing.T) {
	var tree Tree[int]
	for i := range 100_000 {
		tree.Set(fmt.Sprintf("%06d", i), i)
	}
	before := tree.Freeze()
	tree.Set("070000", -1)
	compared := 0
	counting := func(a, b int) bool { compared++; return a == b }
	require.Equal(t, []Edit[int]{{"070000", 70000, -1, 70000, 70000}}, Diff(&before, &tree, counting))
	require.False(t, Equal(&before, &tree, counting))
	require.LessOrEqual(t, compared, 2*maxWidth)
}

func TestKeysThatDescendTowardsAFullLeafShareLeaves(t *testing.T) {
	var tree Tree[int]
	for i := range maxWidth {
		tree.Set(fmt.Sprintf("a%03d", i), i)
	}
	for i := maxWidth; i > 0; i-- {
		tree.Set(fmt.Sprintf("b%03d", i), i)
	}
	require.Len(t, tree.root.kids, 3)
}
