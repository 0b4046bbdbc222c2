//go:build unix

package triggers

import (
	"io/fs"
	"os"
	"syscall"
)

// share gives a new file or folder the database's owner and permissions, as far as this process may,
// so that a command run by another user does not lock the application out of the roster.
func share(path string, database fs.FileInfo) {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NOFOLLOW, 0)
	if err != nil {
		return
	}
	defer file.Close()
	mode := database.Mode().Perm()
	if info, err := file.Stat(); err == nil && info.IsDir() {
		mode |= (mode & 0o444) >> 2 // whoever may read may search
	}
	_ = file.Chmod(mode)
	owner := database.Sys().(*syscall.Stat_t)
	_ = file.Chown(-1, int(owner.Gid))
	_ = file.Chown(int(owner.Uid), -1)
}
