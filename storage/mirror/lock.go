package mirror

import (
	"errors"
	"io/fs"
	"os"

	"github.com/gofrs/flock"
)

// ErrRunning means that a follower has the file open.
var ErrRunning = errors.New("a follower is running on the file")

func lockPath(path string) string { return path + "-follower.lock" }

// Lock shows other processes that the file at path is being followed, until unlock is called or the process ends.
func Lock(path string) (unlock func(), err error) {
	lock := flock.New(lockPath(path), flock.SetPermissions(0o644))
	if err := lock.RLock(); err != nil {
		return nil, err
	}
	return func() {
		_ = lock.Close()
		_ = CheckStopped(path) // for its tidying
	}, nil
}

// CheckStopped returns ErrRunning if a follower holds its Lock, and otherwise removes the lock's file.
func CheckStopped(path string) error {
	probe := flock.New(lockPath(path), flock.SetFlag(os.O_RDONLY))
	free, err := probe.TryLock()
	_ = probe.Close()
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return err
	case !free:
		return ErrRunning
	}
	return os.Remove(probe.Path())
}
