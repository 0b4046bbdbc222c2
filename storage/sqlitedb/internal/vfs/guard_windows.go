package vfs

import (
	"io/fs"
	"os"
	"sync/atomic"
	"time"
)

// Guard has nothing to do on Windows.
type Guard struct {
	Connections atomic.Int32 // that its owner has open

	path string
}

// NewGuard returns the guard of the database at a real path.
func NewGuard(path string, _ bool) (*Guard, error) { return &Guard{path: path}, nil }

// Joined does nothing.
func (*Guard) Joined() {}

// Close does nothing.
func (*Guard) Close() {}

// File reads a database without a lock.
type File = os.File

// Open opens the database for reading.
func (g *Guard) Open() (*File, error) { return os.Open(g.path) }

// Alone reports true: Windows does not tell this process's locks from others'.
func Alone(fs.FileInfo) bool { return true }

// Shared reports false, for the same reason.
func (*Guard) Shared(fs.FileInfo) bool { return false }

// Changed returns the zero time: an open file cannot be renamed or unlinked.
func Changed(fs.FileInfo) time.Time { return time.Time{} }

// MayCreate reports true: new files take their permissions from the folder.
func MayCreate(string, bool) bool { return true }
