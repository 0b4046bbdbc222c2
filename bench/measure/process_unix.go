//go:build unix

package measure

import (
	"os"
	"syscall"
	"time"
)

// CPU returns the processor time that the process has used.
func CPU() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // it cannot fail for these arguments
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// Descriptors counts the process's open files.
func Descriptors() int {
	entries, _ := os.ReadDir("/dev/fd")
	return len(entries)
}
