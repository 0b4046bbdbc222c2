package filetable

import (
	"context"
	"errors"
	"time"

	"github.com/freshet-db/freshet/internal/sqlite"
	"github.com/freshet-db/freshet/storage/capture"
	"github.com/freshet-db/freshet/storage/table"
)

// begin opens a read transaction, unless one is open, and returns a number that differs from conn's last
// if anyone has committed.
func begin(conn *sqlite.Conn) (int64, error) {
	if !conn.InTransaction() {
		if err := conn.Exec("BEGIN"); err != nil {
			return 0, err
		}
	}
	return dataVersion(conn)
}

func dataVersion(conn *sqlite.Conn) (int64, error) {
	v, err := conn.Value("PRAGMA data_version")
	return v.Int(), err
}

func endRead(conn *sqlite.Conn) error {
	if conn == nil || !conn.InTransaction() {
		return nil
	}
	return conn.Exec("COMMIT")
}

// Conn implements table.Store.
func (s *Store) Conn() *sqlite.Conn { return s.conn }

// Release implements table.Store. If it fails, it is tried again after the next use.
func (s *Store) Release() { _ = endRead(s.conn) }

// begin opens a snapshot of the file that is at the path, unless one is open, and returns its data version.
func (s *Store) begin() (int64, error) {
	if s.conn != nil && s.conn.InTransaction() {
		return dataVersion(s.conn)
	}
	for {
		if s.conn == nil {
			if err := s.connect(); err != nil {
				return 0, err
			}
		}
		version, err := begin(s.conn)
		if s.db.Verify() == nil {
			return version, err
		}
		_ = s.disconnect() // the connections have only read
	}
}

// connect starts to follow the file that is at the path, as if all of it had changed.
func (s *Store) connect() error {
	if err := s.db.Follow(context.Background()); err != nil {
		return err
	}
	conn, err := s.db.Connect()
	if err != nil {
		return err
	}
	reader, err := capture.NewReader(s.db.Path(), s.collations)
	if err != nil {
		return errors.Join(err, conn.Close())
	}
	for _, w := range s.watched {
		reader.Watch(w.name, captureWant(w.Want))
	}
	conn.FixPlans(true)
	s.onFile, s.leaveFile = context.WithCancel(context.Background())
	s.conn, s.reader, s.monitor = conn, reader, s.db.NewMonitor(conn)
	s.mustReset, s.pacer = true, pacer{}
	s.monitor.Poll() // so that it knows what an overwritten file would differ from
	s.waker.events.follow(s.db.Path(), s.db.InWALMode())
	s.waker.wake() // so that it listens there
	return nil
}

func (s *Store) disconnect() error {
	s.closeSpares(0)
	if s.conn == nil {
		return nil
	}
	s.leaveFile()
	s.reader.Close()
	conn := s.conn
	s.conn, s.reader, s.monitor, s.following = nil, nil, nil, false
	return conn.Close()
}

// closeSpares closes the connections of forks, unless one was used within some time.
func (s *Store) closeSpares(unused time.Duration) {
	s.spareMu.Lock()
	defer s.spareMu.Unlock()
	if len(s.spares) == 0 || time.Since(s.spareUsed) < unused {
		return
	}
	for _, conn := range s.spares {
		_ = conn.Close() // it has only read
	}
	s.spares = nil
}

// fork is a spare connection in a read transaction.
type fork struct {
	store *Store
	conn  *sqlite.Conn
	stop  func() // watching for the store to leave the file
}

// Fork implements table.Store. Two snapshots are the same if nobody commits from before the first is taken
// until the second is.
func (s *Store) Fork() (table.Fork, error) {
	s.Release()
	if s.conn == nil || s.db.Verify() != nil {
		return nil, table.ErrOvertaken
	}
	if s.following && s.pacer.pausing(s.conn, int(s.forks.Load())) {
		return nil, table.ErrLater
	}
	f, err := s.newFork()
	if err != nil {
		return nil, err
	}
	const attempts = 64
	same := false
	for i := 0; i < attempts && !same && err == nil; i++ {
		same, err = s.align(f.conn)
	}
	if same && err == nil {
		return f, nil
	}
	_ = f.Close() // nothing was read
	s.Release()
	if err == nil || s.db.Verify() != nil {
		err = table.ErrOvertaken
	}
	return nil, err
}

// Twin implements table.Store.
func (s *Store) Twin() (table.Fork, error) {
	if !s.following {
		return nil, table.ErrOvertaken
	}
	f, err := s.newFork()
	if err != nil {
		return nil, err
	}
	if !s.beginAtLastBatch(f.conn) {
		_ = f.Close() // nothing was read
		return nil, table.ErrOvertaken
	}
	f.conn.FixPlans(true)
	return f, nil
}

func (s *Store) beginAtLastBatch(conn *sqlite.Conn) bool {
	if _, err := begin(conn); err != nil {
		return false
	}
	at, err := conn.SnapshotPosition()
	return err == nil && at == s.reader.Position() && s.db.Verify() == nil && conn.ReloadSchema() == nil
}

func (s *Store) newFork() (*fork, error) {
	conn, err := s.takeSpare()
	if err != nil {
		return nil, err
	}
	s.forks.Add(1)
	return &fork{s, conn, conn.InterruptOn(s.onFile)}, nil
}

func (s *Store) align(conn *sqlite.Conn) (same bool, err error) {
	if err := errors.Join(endRead(s.conn), endRead(conn)); err != nil {
		return false, err
	}
	before, err := dataVersion(s.conn)
	if err != nil {
		return false, err
	}
	if _, err := begin(conn); err != nil {
		return false, err
	}
	if after, err := begin(s.conn); err != nil || after != before {
		return false, errors.Join(err, endRead(s.conn))
	}
	return true, errors.Join(s.db.Verify(), conn.ReloadSchema())
}

func (s *Store) takeSpare() (*sqlite.Conn, error) {
	s.spareMu.Lock()
	defer s.spareMu.Unlock()
	last := len(s.spares) - 1
	if last < 0 {
		return s.db.Connect()
	}
	conn := s.spares[last]
	s.spares = s.spares[:last]
	return conn, nil
}

func (f *fork) Conn() *sqlite.Conn { return f.conn }

// Close fails if the file has been replaced. One that is read without locks may then have been torn.
func (f *fork) Close() error {
	const keptSpares = 8
	s := f.store
	f.stop()
	s.spareMu.Lock()
	defer s.spareMu.Unlock()
	defer s.forks.Add(-1)
	s.spareUsed = time.Now()
	err := s.db.Verify()
	if endRead(f.conn) != nil || err != nil || len(s.spares) == keptSpares {
		_ = f.conn.Close() // it has only read
	} else {
		s.spares = append(s.spares, f.conn)
	}
	return err
}
