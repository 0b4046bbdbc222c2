package primary

import (
	"fmt"

	"golang.org/x/sys/unix"
)

// fileID returns what a file keeps when it is renamed or mounted elsewhere, and a copy does not. The time
// of birth, where there is one, tells a new file that has a removed one's number.
func fileID(path string) (string, error) {
	var x unix.Statx_t
	if unix.Statx(unix.AT_FDCWD, path, 0, unix.STATX_INO|unix.STATX_BTIME, &x) == nil && x.Mask&unix.STATX_BTIME != 0 {
		return fmt.Sprintf("%x.%x.%x", x.Ino, x.Btime.Sec, x.Btime.Nsec), nil
	}
	var stat unix.Stat_t
	err := unix.Stat(path, &stat)
	return fmt.Sprintf("%x", stat.Ino), err
}
