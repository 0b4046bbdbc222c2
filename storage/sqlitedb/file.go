package sqlitedb

import (
	"encoding/binary"
	"errors"
	"io/fs"
	"math"
	"os"
	"sync/atomic"
	"syscall"

	"github.com/freshet-db/freshet/storage/sqlitedb/internal/vfs"
)

// access is how connections read a file.
type access uint8

const (
	throughWAL access = iota
	// withJournal is for a read-only DB on a file that has a rollback journal.
	withJournal
	// withoutLocks is for a file in WAL mode whose -wal and -shm are not there, and cannot be made.
	// What is read counts only if the file has not changed since it was opened.
	withoutLocks
)

// file is the file that a DB's connections are on. When another takes its place, all of them are closed
// before any is opened on that one, since the two would share a WAL.
type file struct {
	path     string // absolute, with links resolved
	uri      string
	readOnly bool
	switched bool // to WAL mode, by this opening
	access   access
	folds    bool // the DB's own connection can write, if only to checkpoint
	guard    *vfs.Guard
	header   *vfs.File // nil unless withJournal

	// As they were when it was opened. The last two are nil unless throughWAL.
	main, wal, index fs.FileInfo
	abandonedWAL     bool // a read-only DB found frames there, and nobody using them

	released  bool // covered by the slot
	folded    atomic.Pointer[foldedState]
	seenSalts atomic.Uint64         // the WAL's, when the file was last seen at its path
	retired   atomic.Pointer[error] // why it is no longer used; it matches ErrReplaced
}

// foldedState is the database and its WAL at a moment when that was empty.
type foldedState struct{ main, wal fs.FileInfo }

// overwritten reports whether the database has been written past its WAL, as cp does.
func (f *file) overwritten() bool {
	before := f.folded.Load()
	return before != nil && !unchanged(before.main, stat(f.path)) && unchanged(before.wal, stat(f.path+"-wal"))
}

// stat returns nil for a file that cannot be examined.
func stat(path string) fs.FileInfo {
	info, _ := os.Stat(path)
	return info
}

func isEmpty(info fs.FileInfo) bool { return info == nil || info.Size() == 0 }

func unchanged(before, now fs.FileInfo) bool {
	if before == nil || now == nil {
		return before == now
	}
	return os.SameFile(before, now) && before.Size() == now.Size() && before.ModTime().Equal(now.ModTime())
}

// isAt reports whether path still leads to a file. One that can no longer be examined, as after the
// process has given up privileges, is taken to.
func isAt(path string, file fs.FileInfo) bool {
	now, err := os.Stat(path)
	if err != nil {
		return !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ENOTDIR)
	}
	return os.SameFile(file, now)
}

// current reports whether the connections are still the way to read what the user's path leads to.
func (f *file) current(userPath string) bool {
	switch f.access {
	case withoutLocks:
		return isEmpty(stat(f.path+"-wal")) && unchanged(f.main, stat(userPath))
	case withJournal:
		return isAt(userPath, f.main) && !f.readHeader().inWALMode()
	}
	return f.main == nil || isAt(userPath, f.main)
}

// hasItsWAL reports whether the -wal and -shm files that the connections use are still in their places.
func (f *file) hasItsWAL() bool {
	return f.wal != nil && isAt(f.path+"-wal", f.wal) && isAt(f.path+"-shm", f.index)
}

// ownsFrames reports whether what the WAL holds was written for this file. A program that has opened the
// file's successor finds the same WAL, and may have left frames there.
func (f *file) ownsFrames() bool {
	now, wal := stat(f.path), stat(f.path+"-wal")
	if now == nil || os.SameFile(f.main, now) {
		return true
	}
	if seen := f.seenSalts.Load(); seen == ownSalts || seen != 0 && seen == f.salts() {
		return true
	}
	return wal != nil && wal.ModTime().Before(vfs.Changed(f.main))
}

// ownSalts stands for those of a commit through this DB, which is spared reading them.
const ownSalts = math.MaxUint64

// salts tells a WAL's frames from those written after it has been emptied. It is 0 while there are none.
func (f *file) salts() uint64 {
	const saltsAt = 16
	wal, err := os.Open(f.path + "-wal") // SQLite has no lock on that file, for closing to drop
	if err != nil {
		return 0
	}
	defer wal.Close()
	var salts [8]byte
	_, _ = wal.ReadAt(salts[:], saltsAt) // what cannot be read stays zero
	return binary.BigEndian.Uint64(salts[:])
}

// header is the start of a database file, up to its count of commits: https://sqlite.org/fileformat.html
type header [28]byte

func (h header) inWALMode() bool {
	const readVersion, wal = 19, 2
	return h[readVersion] == wal
}

func (f *file) readHeader() (h header) {
	_, _ = f.header.ReadAt(h[:], 0) // what cannot be read stays zero, as in an empty database
	return h
}

// release frees all but the connections.
func (f *file) release() {
	if f.header != nil {
		_ = f.header.Close() // it has only read
	}
	f.guard.Close()
}
