//go:build unix

package vfs

import (
	"math"
	"slices"
	"sync"

	"golang.org/x/sys/unix"
	"modernc.org/libc"
	sqlite3 "modernc.org/sqlite/lib"
)

type region struct{ start, length int64 }

// regions are all that SQLite locks: three parts of a database, and nine bytes of a -shm file.
var regions = [...]region{
	{1 << 30, 1}, {1<<30 + 1, 1}, {1<<30 + 2, 510},
	{120, 1}, {121, 1}, {122, 1}, {123, 1}, {124, 1}, {125, 1}, {126, 1}, {127, 1}, {128, 1},
}

// A connection holds a read lock on these two regions for as long as it is in WAL mode.
const sharedRegion, usersRegion = 2, len(regions) - 1

var wholeFile = region{}

func (r region) overlaps(other region) bool {
	end := int64(math.MaxInt64)
	if r != wholeFile {
		end = r.start + r.length
	}
	return r.start < other.start+other.length && other.start < end
}

func (r region) flock(kind int16) *unix.Flock_t {
	return &unix.Flock_t{Type: kind, Start: r.start, Len: r.length}
}

type hold uint8

const (
	unlocked hold = iota
	readLocked
	writeLocked
)

// lockSet is the locks that the linked SQLite holds on a file as one owner. They start as POSIX locks, and
// once the file is guarded become OFD locks, all on one descriptor.
type lockSet struct {
	mu      sync.Mutex
	held    [len(regions)]hold
	convert bool        // they are to be OFD locks
	holder  *descriptor // nil while they are POSIX locks
}

// control runs SQLite's F_SETLK or F_GETLK, whose arguments hold lock.
func (s *lockSet) control(tls *libc.TLS, d *descriptor, command int32, lock *sqlite3.Tflock, args uintptr) int32 {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.convertLocked(d)
	asked, setting := region{lock.Fl_start, lock.Fl_len}, command == sqlite3.F_SETLK
	fd := d.fd
	// An inherited descriptor may be giving up a POSIX lock that was taken before locks were noted.
	if s.holder != nil && (!d.inherited || lock.Fl_type != unix.F_UNLCK || s.holdsLocked(asked)) {
		fd, command, lock.Fl_pid = s.holder.fd, getOFD, 0
		if setting {
			command = setOFD
		}
	}
	result := systemFcntl(tls, fd, command, args)
	if result == 0 && setting {
		s.noteLocked(asked, lock.Fl_type)
		s.convertLocked(d)
	}
	return result
}

func (s *lockSet) holdsLocked(asked region) bool {
	for i, r := range regions {
		if s.held[i] != unlocked && asked.overlaps(r) {
			return true
		}
	}
	return false
}

func (s *lockSet) noteLocked(asked region, kind int16) {
	now := unlocked
	switch kind {
	case unix.F_RDLCK:
		now = readLocked
	case unix.F_WRLCK:
		now = writeLocked
	}
	for i, r := range regions {
		if asked.overlaps(r) {
			s.held[i] = now
		}
	}
}

// convertLocked moves the locks to d, if they are still POSIX locks or on a descriptor that cannot take
// a write lock. Two owners cannot overlap on a write lock, so while there is one it waits for a later call.
func (s *lockSet) convertLocked(d *descriptor) {
	settled := s.holder != nil && (s.holder.writable || !d.writable)
	if !s.convert || settled || slices.Contains(s.held[:], writeLocked) {
		return
	}
	for i, r := range regions {
		if s.held[i] == readLocked && d.fcntl(setOFD, r.flock(unix.F_RDLCK)) != nil {
			d.unlockOFD()
			return
		}
	}
	if s.holder != nil {
		s.holder.unlockOFD()
	}
	for i, r := range regions {
		if s.held[i] == readLocked && s.holder == nil {
			_ = d.fcntl(unix.F_SETLK, r.flock(unix.F_UNLCK))
		}
	}
	s.holder = d
}

// guard has the locks become OFD locks as soon as they can.
func (s *lockSet) guard(d *descriptor) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.convert = true
	s.convertLocked(d)
}

// adopt converts a POSIX read lock that was taken before locks were noted.
func (s *lockSet) adopt(at int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.holder != nil && s.held[at] == unlocked && s.holder.fcntl(setOFD, regions[at].flock(unix.F_RDLCK)) == nil {
		s.held[at] = readLocked
		_ = s.holder.fcntl(unix.F_SETLK, regions[at].flock(unix.F_UNLCK))
	}
}

// release gives up all locks, as SQLite expects of closing a descriptor.
func (s *lockSet) release() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.holder != nil {
		s.holder.unlockOFD()
	}
	clear(s.held[:])
}

// soleUser reports whether nobody else has a -shm file open, and no transaction of this owner is under way.
func (s *lockSet) soleUser(d *descriptor) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.held != [len(regions)]hold{usersRegion: readLocked} {
		return false
	}
	if s.holder != nil {
		return s.holder.free(getOFD, regions[usersRegion])
	}
	return d.free(unix.F_GETLK, regions[usersRegion])
}
