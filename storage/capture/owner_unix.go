//go:build unix

package capture

import (
	"io/fs"
	"os"
	"syscall"
)

// copyOwner keeps a command run as root from locking the database's owner out of the roster.
func copyOwner(path string, from fs.FileInfo) {
	if owner, ok := from.Sys().(*syscall.Stat_t); ok {
		_ = os.Lchown(path, -1, int(owner.Gid))
		_ = os.Lchown(path, int(owner.Uid), -1)
	}
}
