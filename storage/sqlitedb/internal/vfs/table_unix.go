//go:build unix

package vfs

import (
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
)

// files is every file that the linked SQLite has open.
var files = table{inUse: map[int32]*descriptor{}, inodes: map[fileID]*inode{}, unused: map[*inode]bool{}, guards: map[string][]*Guard{}}

type table struct {
	mu     sync.RWMutex // covers the maps and the inodes; it is taken before a lockSet's
	inUse  map[int32]*descriptor
	inodes map[fileID]*inode
	unused map[*inode]bool     // those that have only parked descriptors
	guards map[string][]*Guard // by the database's path
}

type fileID struct{ device, inode uint64 }

func idOf(stat *unix.Stat_t) fileID { return fileID{uint64(stat.Dev), stat.Ino} } //nolint:unconvert // narrower on some systems

type inode struct {
	id            fileID
	guarded       bool
	inUse, parked []*descriptor
	locks         lockSet
}

type descriptor struct {
	fd        int32
	inode     *inode
	locks     *lockSet
	writable  bool
	inherited bool // it was opened before this package was initialised
}

func (d *descriptor) fcntl(command int, lock *unix.Flock_t) error {
	return unix.FcntlFlock(uintptr(d.fd), command, lock)
}

func (d *descriptor) unlockOFD() { _ = d.fcntl(setOFD, wholeFile.flock(unix.F_UNLCK)) }

// free reports whether no other owner has a lock on a region.
func (d *descriptor) free(command int, r region) bool {
	lock := r.flock(unix.F_WRLCK)
	return d.fcntl(command, lock) == nil && lock.Type == unix.F_UNLCK
}

func (t *table) atLocked(path string) *inode {
	var stat unix.Stat_t
	if unix.Stat(path, &stat) != nil {
		return nil
	}
	return t.inodes[idOf(&stat)]
}

// open returns a parked descriptor of the file at path, or else what the system call gives.
func (t *table) open(path string, flags int, call func(flags int) int32) int32 {
	database, suffix := splitSuffix(path)
	writable := flags&unix.O_ACCMODE != unix.O_RDONLY
	t.mu.Lock()
	guards := t.guards[database]
	guarded := len(guards) > 0
	creates := slices.ContainsFunc(guards, func(g *Guard) bool { return g.creates })
	var reused *descriptor
	if flags&unix.O_EXCL == 0 && (guarded || len(t.unused) > 0) {
		reused = t.unparkLocked(path, writable)
	}
	t.mu.Unlock()
	if reused != nil {
		return reused.fd
	}

	switch {
	case !guarded || suffix == "" || flags&unix.O_CREAT == 0:
	case creates:
		createShared(path, database)
	default:
		flags &^= unix.O_CREAT
	}
	fd := call(flags)
	if fd < 0 {
		return fd
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if d := t.addLocked(fd, writable, path); d != nil && guarded && suffix != "-wal" { // SQLite takes no lock on the WAL
		d.inode.guardLocked()
	}
	return fd
}

func splitSuffix(path string) (database, suffix string) {
	for _, suffix := range []string{"-wal", "-shm"} {
		if database, ok := strings.CutSuffix(path, suffix); ok {
			return database, suffix
		}
	}
	return path, ""
}

func (t *table) unparkLocked(path string, writable bool) *descriptor {
	n := t.atLocked(path)
	if n == nil {
		return nil
	}
	at := slices.IndexFunc(n.parked, func(d *descriptor) bool { return d.writable == writable })
	if at < 0 {
		return nil
	}
	d := n.parked[at]
	n.parked = slices.Delete(n.parked, at, at+1)
	t.useLocked(d)
	return d
}

func (t *table) addLocked(fd int32, writable bool, path string) *descriptor {
	var stat unix.Stat_t
	if unix.Fstat(int(fd), &stat) != nil {
		return nil
	}
	n := t.inodes[idOf(&stat)]
	if n == nil {
		n = &inode{id: idOf(&stat)}
		t.inodes[n.id] = n
	}
	d := &descriptor{fd: fd, inode: n, locks: &n.locks, writable: writable, inherited: path == ""}
	if strings.HasSuffix(path, "-shm") {
		// SQLite opens it once for each database. After a database is replaced, there may be two.
		d.locks = &lockSet{}
	}
	t.useLocked(d)
	if n.guarded {
		n.guardLocked()
	}
	return d
}

func (t *table) useLocked(d *descriptor) {
	t.inUse[d.fd] = d
	d.inode.inUse = append(d.inode.inUse, d)
	delete(t.unused, d.inode)
}

func (n *inode) guardLocked() {
	n.guarded = true
	for _, d := range n.inUse {
		if hasOFD {
			d.locks.guard(d)
		}
	}
}

// find returns a descriptor that SQLite is using, or nil if it is not open.
func (t *table) find(fd int32) *descriptor {
	t.mu.RLock()
	d := t.inUse[fd]
	t.mu.RUnlock()
	if d != nil {
		return d
	}
	flags, _ := unix.FcntlInt(uintptr(fd), unix.F_GETFL, 0)
	t.mu.Lock()
	defer t.mu.Unlock()
	if d := t.inUse[fd]; d != nil {
		return d
	}
	return t.addLocked(fd, flags&unix.O_ACCMODE != unix.O_RDONLY, "")
}

func (t *table) isGuarded(fd int32) bool {
	t.mu.RLock()
	defer t.mu.RUnlock()
	d := t.inUse[fd]
	return d != nil && d.inode.guarded
}

// park takes a descriptor that SQLite is done with, and reports whether it has kept it.
func (t *table) park(fd int32) bool {
	d := t.find(fd)
	return d != nil && t.put(d)
}

func (t *table) put(d *descriptor) (kept bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	n := d.inode
	delete(t.inUse, d.fd)
	n.inUse = slices.DeleteFunc(n.inUse, func(other *descriptor) bool { return other == d })
	if !slices.ContainsFunc(n.inUse, func(other *descriptor) bool { return other.locks == d.locks }) {
		d.locks.release()
	}
	if n.guarded {
		n.parked = append(n.parked, d)
	}
	if len(n.inUse) == 0 {
		t.unused[n] = true
		t.closeLocked(n)
	}
	return n.guarded
}

// closeLocked closes an unused file's descriptors, unless another copy of SQLite could lose a lock by that.
func (t *table) closeLocked(n *inode) {
	if hasOFD && len(n.parked) > 0 && !n.lockOutOthers() {
		return
	}
	for _, d := range n.parked {
		_ = unix.Close(int(d.fd))
	}
	delete(t.inodes, n.id)
	delete(t.unused, n)
}

// sweepLocked tries again to close some of the files that others had locked.
func (t *table) sweepLocked() {
	const most = 64
	tried := 0
	for n := range t.unused {
		t.closeLocked(n)
		tried++
		if tried == most {
			return
		}
	}
}

// lockOutOthers takes an exclusive lock on the last parked descriptor, so that nobody has a lock or can get
// one until all are closed. The system drops POSIX locks before it drops that descriptor's.
func (n *inode) lockOutOthers() bool {
	var stat unix.Stat_t
	last := n.parked[len(n.parked)-1]
	if unix.Fstat(int(last.fd), &stat) == nil && stat.Nlink == 0 {
		return true
	}
	if !last.free(getOFD, wholeFile) {
		return false
	}
	if !last.writable {
		fd, err := reopenWritable(last.fd)
		if err != nil {
			return true // nothing in this process can be writing it
		}
		last = &descriptor{fd: fd, inode: n, locks: &n.locks, writable: true}
		n.parked = append(n.parked, last)
	}
	return last.fcntl(setOFD, wholeFile.flock(unix.F_WRLCK)) == nil
}
