package sqlitedb

import (
	"io/fs"
	"time"

	"github.com/freshet-db/freshet/internal/sqlite"
)

// Monitor notices commits by any process, and a file that is replaced or overwritten. While the WAL is
// empty or there is none it takes no lock, which would be in the way of a writer with a rollback journal.
type Monitor struct {
	db   *DB
	conn *sqlite.Conn

	version int64 // conn's data_version at the last poll
	// The last stamp that was known, and the data_version that went with it.
	stamp        stamp
	stampVersion int64
}

// stamp tells one state of a database from another by its file alone. The zero stamp is unknown.
type stamp struct {
	main   fs.FileInfo
	header header
	recent bool // a later state may have the same stamp
}

func (s stamp) known() bool { return s.main != nil }

func (s stamp) equal(other stamp) bool {
	return s.known() && s.header == other.header && unchanged(s.main, other.main)
}

// clockTick is longer than the steps in which a file's time moves.
func clockTick(file fs.FileInfo) time.Duration {
	if file.ModTime().Nanosecond() == 0 {
		return 2 * time.Second
	}
	return 20 * time.Millisecond
}

// recent reports whether a write could still leave a file's time as it is.
func recent(file fs.FileInfo) bool { return time.Since(file.ModTime()).Abs() < clockTick(file) }

func (f *file) stamp() stamp {
	if f.access == withJournal {
		return stamp{main: stat(f.path), header: f.readHeader()}
	}
	if !isEmpty(stat(f.path + "-wal")) {
		return stamp{}
	}
	main := stat(f.path)
	return stamp{main: main, recent: main != nil && recent(main)}
}

// NewMonitor returns a monitor that polls on a connection from Connect, which must be in no transaction then.
func (db *DB) NewMonitor(conn *sqlite.Conn) *Monitor {
	return &Monitor{db: db, conn: conn, version: -1}
}

// Poll reports whether anything may have changed since the last call, or gone wrong.
func (m *Monitor) Poll() bool {
	f := m.db.file.Load()
	if m.db.verifyAll(f) != nil {
		return true
	}
	if !m.stamp.recent && f.stamp().equal(m.stamp) {
		return false
	}
	version, now, err := m.read(f)
	if err != nil {
		return true
	}
	moved := version != m.version
	m.version = version
	if !now.known() {
		return moved
	}
	if m.stamp.known() && version == m.stampVersion && !now.equal(m.stamp) {
		f.retire() // it was written behind SQLite's back, as cp does, so every cache is stale
		return true
	}
	m.stamp, m.stampVersion = now, version
	return moved
}

// read takes a stamp inside a read transaction, so that no writer is halfway through the file.
func (m *Monitor) read(f *file) (version int64, now stamp, err error) {
	err = m.conn.Each(`PRAGMA data_version`, nil, func(row *sqlite.Stmt) bool {
		version, now = row.Column(0).Int(), f.stamp()
		return false
	})
	return version, now, err
}
