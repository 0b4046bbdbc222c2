//go:build unix

package ivm_test

import (
	"runtime/debug"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// BenchmarkIdleEngine reports the share of a core that the whole process uses while 100 views wait.
func BenchmarkIdleEngine(b *testing.B) {
	db := onFile(b, itemSchema)
	for n := range 100 {
		watch[item](db, `SELECT * FROM item WHERE n = ?`, n)
	}
	used := func() time.Duration {
		var usage syscall.Rusage
		require.NoError(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
		return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	debug.FreeOSMemory() // or the clearing up after that would be counted
	before := used()
	for b.Loop() {
		time.Sleep(time.Second)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(100*float64(used()-before)/float64(b.Elapsed()), "%core")
}
