//go:build unix && !linux

package primary

import (
	"fmt"

	"golang.org/x/sys/unix"
)

// fileID returns what a file keeps when it is renamed, and a copy does not.
func fileID(path string) (string, error) {
	var stat unix.Stat_t
	err := unix.Stat(path, &stat)
	return fmt.Sprintf("%x", stat.Ino), err
}
