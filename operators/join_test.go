package operators_test

import (
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/freshet-db/freshet/graph"
	"github.com/freshet-db/freshet/internal/mutation"
	"github.com/freshet-db/freshet/internal/value"
	"github.com/freshet-db/freshet/storage"
)

// heapGauge is a consumer that notes the live heap when its first change comes.
type heapGauge struct{ live int64 }

func liveHeap() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func (*heapGauge) Row(string, value.Row) bool { return true }

func (g *heapGauge) Push(graph.Change) {
	if g.live == 0 {
		g.live = liveHeap()
	}
}

func TestAPushHoldsItsChangedRowsAndNotTheirPairs(t *testing.T) {
	const (
		rows  = 300
		pairs = `issues = source issue
			comments = source comment by=issue
			pairs = join issues comments args=project`
	)
	for _, wiring := range []string{pairs, pairs + "\nall = aggregate pairs calls=count()"} {
		r := newRig(t, tracker(t, rows), storage.Memory{}, false, wiring)
		var gauge heapGauge
		require.NoError(t, r.graph.Do(t.Context(), func() { r.root.Open(nil, &gauge).Read() }))
		var changes []mutation.Change
		for i := range rows {
			changes = append(changes, r.tables.set("issue", ints(i, -1, i)), r.tables.set("comment", ints(i, -1, 0)))
		}
		before := liveHeap()
		require.NoError(t, r.push(changes))
		require.NotZero(t, gauge.live)
		require.Less(t, gauge.live-before, int64(rows*rows*10), "a pair takes over 200 bytes")
	}
}
