//go:build unix

package main

import (
	"context"
	"io"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// awaitClosedPipe reports whether out is a pipe that loses its reader before the context ends.
func awaitClosedPipe(ctx context.Context, out io.Writer) bool {
	file, ok := out.(*os.File)
	if !ok {
		return false
	}
	if info, err := file.Stat(); err != nil || info.Mode()&os.ModeNamedPipe == 0 {
		return false
	}
	for polled := []unix.PollFd{{Fd: int32(file.Fd()), Events: unix.POLLOUT}}; ; {
		select {
		case <-ctx.Done():
			return false
		case <-time.After(200 * time.Millisecond):
		}
		if _, err := unix.Poll(polled, 0); err == nil && polled[0].Revents&(unix.POLLERR|unix.POLLHUP) != 0 {
			return true
		}
	}
}
