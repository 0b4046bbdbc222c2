// Package vfs makes SQLite's file locks hold up beside other code in the same process.
//
// A POSIX lock belongs to the process. So two copies of SQLite, such as the linked one and a cgo driver,
// do not see each other's locks, and closing any descriptor of a file drops all locks on it. Either loses
// commits. This package overrides three system calls of the linked copy, and for guarded files only:
//
//   - takes its locks as Linux's open file description (OFD) locks, which conflict with POSIX locks of the
//     same process and outlive the closing of other descriptors;
//   - parks descriptors in place of closing them, which would drop the other copy's locks. They are used
//     again, and closed under an exclusive lock, when there is no lock to lose;
//   - makes the -wal and -shm files writable for all who may write the database.
//
// It also keeps a reader of a guarded file from taking the write lock when it has merely raced with a commit.
//
// Other Unix systems have no OFD locks, so Guard refuses a file that something other than the linked SQLite
// has open. On Windows a lock belongs to its handle, and none of this is needed.
package vfs

import "errors"

// ErrOpenElsewhere means that the file cannot be shared safely with other code in this process.
var ErrOpenElsewhere = errors.New("something else in this process has the file open, such as a second SQLite driver, " +
	"and on this system the two would break each other's locks; use modernc.org/sqlite for your own pool, and open it after package initialisation")
