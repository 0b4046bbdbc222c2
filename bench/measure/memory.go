package measure

import (
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"time"
)

func collected() (stats runtime.MemStats) {
	runtime.GC()
	runtime.GC() // a sync.Pool lets go in two cycles
	runtime.ReadMemStats(&stats)
	return stats
}

// Heap returns the bytes of live objects. SQLite's own memory is not among them.
func Heap() int64 { return int64(collected().HeapAlloc) }

// HeapAndStacks adds the goroutines' stacks to Heap.
func HeapAndStacks() int64 {
	stats := collected()
	return int64(stats.HeapAlloc + stats.StackInuse)
}

// resident returns the process's memory in RAM, or 0 where there is no /proc.
func resident() int64 {
	var size, pages int64
	text, _ := os.ReadFile("/proc/self/statm")
	_, _ = fmt.Sscan(string(text), &size, &pages)
	return pages * int64(os.Getpagesize())
}

// PeakResident runs work, and returns the process's resident memory before it and the most seen during it.
// Both are 0 on systems other than Linux.
func PeakResident(work func() error) (before, peak int64, err error) {
	debug.FreeOSMemory()
	before = resident()
	done := make(chan error)
	go func() { done <- work() }()
	for tick := time.Tick(10 * time.Millisecond); ; {
		select {
		case err := <-done:
			return before, max(peak, resident()), err
		case <-tick:
			peak = max(peak, resident())
		}
	}
}
