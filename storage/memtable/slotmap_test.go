package memtable

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestASlotMapAgreesWithAMap(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	m, want := newSlotMap(), map[int64]int32{}
	for i := range int32(50_000) {
		rowid := []int64{random.Int64N(3000) - 10, random.Int64N(100), math.MaxInt64, math.MinInt64, 1 << 32}[random.IntN(5)]
		at, ok := m.get(rowid)
		wantAt, wantOK := want[rowid]
		require.Equal(t, wantOK, ok)
		require.Equal(t, wantAt, at)
		if ok {
			m.remove(rowid)
			delete(want, rowid)
		} else {
			m.add(rowid, i)
			want[rowid] = i
		}
	}
	require.Len(t, want, m.count)
}

func TestASlotMapOfAQueueStaysSmall(t *testing.T) {
	m := newSlotMap()
	for rowid := range int64(100_000) {
		m.add(rowid, 0)
		if rowid >= 10 {
			m.remove(rowid - 10)
		}
	}
	require.Less(t, len(m.dense), 200)
	require.Len(t, m.sparse, 10)
}
