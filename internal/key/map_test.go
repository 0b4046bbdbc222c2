package key

import (
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestMapTellsKeysApartAroundThePackedLength(t *testing.T) {
	keys := []string{"", "\x00", "\x00\x00", "\x01", "\x01\x00", "1234567", "1234567\x00", "\x011234567", "12345678"}
	var m Map[int]
	for i, k := range keys {
		m.Set(k, i+1)
	}
	for i, k := range keys {
		require.Equal(t, len(keys)-i, m.Len())
		require.Equal(t, i+1, m.Get(k), "%q", k)
		m.Delete(k)
		require.Zero(t, m.Get(k))
	}
}

func TestMapAgreesWithGosAsItGrowsAndShrinks(t *testing.T) {
	var m Map[int]
	want, random := map[string]int{}, rand.New(rand.NewPCG(1, 2))
	for step := range 200_000 {
		k := strconv.Itoa(random.IntN(3000))
		k = strings.Repeat(k, 1+random.IntN(3))
		if growing := step/50_000%2 == 0; growing && random.IntN(4) > 0 {
			*m.AtCopy(k) = step + 1
			want[k] = step + 1
		} else {
			require.Equal(t, want[k], m.Get(k))
			m.Delete(k)
			delete(want, k)
		}
		if step%10_000 == 0 {
			require.Equal(t, slices.Sorted(maps.Values(want)), slices.Sorted(m.Values()))
		}
	}
	require.Equal(t, len(want), m.Len())
	require.Less(t, len(m.short.slots)+len(m.long.slots), 2000)
}
