//go:build unix

package vfs

import (
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// MayCreate reports whether this user could make a database's -wal and -shm files so that its other users
// can write them. In a sticky folder they might not be let to open them, which rules out a mere visitor.
func MayCreate(database string, visiting bool) bool {
	var file, folder unix.Stat_t
	if unix.Stat(database, &file) != nil || unix.Stat(filepath.Dir(database), &folder) != nil {
		return true
	}
	if unix.Faccessat(unix.AT_FDCWD, database, unix.W_OK, unix.AT_EACCESS) != nil {
		return false
	}
	user := os.Geteuid()
	return !visiting || user == 0 || user == int(file.Uid) || folder.Mode&unix.S_ISVTX == 0
}

// createShared makes a -wal or -shm file that all who may write the database can write. SQLite would
// copy only the mode, unless it runs as root. The file is ready before it gets its name, so no other user
// finds it locked against them. If this fails, the file is there already or is left to SQLite.
func createShared(path, database string) {
	var stat unix.Stat_t
	if unix.Lstat(path, &stat) == nil || unix.Stat(database, &stat) != nil {
		return
	}
	const sharedWrite = 0o022
	if os.Geteuid() == 0 || stat.Mode&sharedWrite == 0 {
		return
	}
	file, err := os.CreateTemp(filepath.Dir(path), ".freshet-")
	if err != nil {
		return
	}
	defer os.Remove(file.Name())
	_ = file.Chown(-1, int(stat.Gid))
	_ = file.Chmod(os.FileMode(stat.Mode).Perm())
	grantAccess(int(file.Fd()), &stat, database)
	_ = file.Close() // before anyone can have a lock to lose
	_ = os.Link(file.Name(), path)
}
