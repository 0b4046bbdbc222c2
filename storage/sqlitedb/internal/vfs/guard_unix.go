//go:build unix

package vfs

import (
	"io/fs"
	"os"
	"slices"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
	"modernc.org/sqlite"
)

// Guard protects the locks on a database and its -shm file, for every connection of the linked SQLite.
type Guard struct {
	Connections atomic.Int32 // that its owner has open

	path    string
	creates bool
}

// NewGuard guards the database at a real path, which need not exist yet. Unless creates is set, SQLite
// may use the -wal and -shm files only if they are there.
func NewGuard(path string, creates bool) (*Guard, error) {
	files.mu.Lock()
	defer files.mu.Unlock()
	files.sweepLocked()
	if !hasOFD && files.openElsewhereLocked(path) {
		return nil, ErrOpenElsewhere
	}
	g := &Guard{path: path, creates: creates}
	files.guards[path] = append(files.guards[path], g)
	g.markLocked()
	return g, nil
}

func (g *Guard) markLocked() (database, index *inode) {
	database, index = files.atLocked(g.path), files.atLocked(g.path+"-shm")
	for _, n := range []*inode{database, index} {
		if n != nil {
			n.guardLocked()
		}
	}
	return database, index
}

// Joined must be called once a connection has read in WAL mode. If a connection from another package's
// initialisation was there first, only this shows that SQLite has the locks of a WAL's user.
func (g *Guard) Joined() {
	files.mu.Lock()
	defer files.mu.Unlock()
	database, index := g.markLocked()
	if database == nil || index == nil || !slices.ContainsFunc(index.inUse, func(d *descriptor) bool { return d.inherited && d.writable }) {
		return
	}
	index.locks.adopt(usersRegion)
	if !sqlite.OFDLockingEnabled() {
		database.locks.adopt(sharedRegion)
	}
}

// Close ends the guard for files that are opened later. Those that are open stay protected.
func (g *Guard) Close() {
	files.mu.Lock()
	defer files.mu.Unlock()
	files.guards[g.path] = slices.DeleteFunc(files.guards[g.path], func(other *Guard) bool { return other == g })
	if len(files.guards[g.path]) == 0 {
		delete(files.guards, g.path)
	}
	files.sweepLocked()
}

// openElsewhereLocked looks through the process's descriptors, which are numbered from 0 with few gaps.
func (t *table) openElsewhereLocked(path string) bool {
	var wanted, stat unix.Stat_t
	if unix.Stat(path, &wanted) != nil {
		return false
	}
	const longestGap = 4096
	n := t.inodes[idOf(&wanted)]
	for fd, last := int32(0), int32(0); fd-last < longestGap; fd++ {
		if unix.Fstat(int(fd), &stat) != nil {
			continue
		}
		last = fd
		known := t.inUse[fd] != nil || n != nil && slices.ContainsFunc(n.parked, func(d *descriptor) bool { return d.fd == fd })
		if !known && idOf(&stat) == idOf(&wanted) {
			return true
		}
	}
	return false
}

// Alone reports whether only the linked SQLite has a -shm file open, with no transaction under way.
func Alone(index fs.FileInfo) bool {
	files.mu.RLock()
	defer files.mu.RUnlock()
	open := files.descriptorsLocked(index)
	return len(open) == 1 && open[0].locks.soleUser(open[0])
}

// Shared reports whether the linked SQLite has connections in a WAL besides those of the guards' owners, as
// an application's own pool does. Each connection has a descriptor of that file.
func (g *Guard) Shared(wal fs.FileInfo) bool {
	files.mu.RLock()
	defer files.mu.RUnlock()
	others := len(files.descriptorsLocked(wal))
	for _, guard := range files.guards[g.path] {
		others -= int(guard.Connections.Load())
	}
	return others > 0
}

// Changed returns when a file that SQLite has open was last written, renamed or unlinked.
func Changed(file fs.FileInfo) time.Time {
	files.mu.RLock()
	defer files.mu.RUnlock()
	var stat unix.Stat_t
	if open := files.descriptorsLocked(file); len(open) == 0 || unix.Fstat(int(open[0].fd), &stat) != nil {
		return time.Time{}
	}
	return time.Unix(stat.Ctim.Unix())
}

func (t *table) descriptorsLocked(file fs.FileInfo) []*descriptor {
	stat := file.Sys().(*syscall.Stat_t)
	if n := t.inodes[fileID{uint64(stat.Dev), stat.Ino}]; n != nil { //nolint:unconvert // narrower on some systems
		return n.inUse
	}
	return nil
}

// File reads a guarded database without a lock. Closing an os.File would drop other connections' locks.
type File struct{ d *descriptor }

// Open opens the database for reading.
func (g *Guard) Open() (*File, error) {
	var err error
	fd := files.open(g.path, unix.O_RDONLY|unix.O_CLOEXEC, func(flags int) int32 {
		var fd int
		fd, err = unix.Open(g.path, flags, 0)
		return int32(fd)
	})
	if err != nil {
		return nil, &os.PathError{Op: "open", Path: g.path, Err: err}
	}
	return &File{files.find(fd)}, nil
}

// ReadAt reads what the file has at an offset.
func (f *File) ReadAt(into []byte, offset int64) (int, error) {
	return unix.Pread(int(f.d.fd), into, offset)
}

// Close gives the descriptor up.
func (f *File) Close() error {
	files.put(f.d)
	return nil
}
