package ivm_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// BenchmarkAnotherProcessesCommit times a write from when the other process is told to make it until a loop has it.
func BenchmarkAnotherProcessesCommit(b *testing.B) {
	db := onFile(b, itemSchema+`INSERT INTO item VALUES (1, 'a', -1)`)
	updates, other := loopOver(b, watch[int](db, `SELECT n FROM item`).Updates(b.Context())), otherProcess(b, db.path)
	updates.next()
	other.exec(`SELECT 1 FROM item`)
	var delays []time.Duration
	for n := 0; b.Loop(); n++ {
		time.Sleep(rand.N(20 * time.Millisecond)) // out of step with the poll
		start := time.Now()
		other.exec(fmt.Sprint(`UPDATE item SET n = `, n))
		update := updates.next()
		delays = append(delays, time.Since(start))
		require.Equal(b, []int{n}, update.Rows())
	}
	slices.Sort(delays)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(delays[len(delays)/2].Seconds()*1e3, "p50-ms")
	b.ReportMetric(delays[len(delays)*99/100].Seconds()*1e3, "p99-ms")
}
