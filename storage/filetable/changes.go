package filetable

import (
	"errors"
	"time"

	"github.com/freshet-db/freshet/internal/value"
	"github.com/freshet-db/freshet/storage/capture"
	"github.com/freshet-db/freshet/storage/table"
)

// watched is a table that the feed has asked for.
type watched struct {
	name string
	table.Want
}

// Watch implements table.Store.
func (s *Store) Watch(name string, want table.Want) {
	s.watched[value.Lower(name)] = watched{name, want}
	s.attached = false
	if s.reader != nil {
		s.reader.Watch(name, captureWant(want))
	}
}

func captureWant(want table.Want) capture.Want {
	return capture.Want{Columns: append([]int{}, want.Columns...), Stored: want.All, Whole: want.OldRows}
}

// Unwatch implements table.Store.
func (s *Store) Unwatch(name string) {
	delete(s.watched, value.Lower(name))
	if s.reader != nil {
		s.reader.Unwatch(name)
	}
}

// These are how many pages of a table are attached in one go. On request that takes about a millisecond. Each
// Advance does less, since its caller may be waiting for something else.
const preparePages, advancePages = 256, 64

// Prepare implements table.Store. After an error, the next batch has the table reloaded.
func (s *Store) Prepare(name string) (ready bool) {
	if s.attached || !s.following || s.covers(name) {
		return true
	}
	s.attach(preparePages)
	return s.attached || s.covers(name)
}

func (s *Store) covers(name string) bool {
	covered, whole := s.reader.Covers(name)
	return covered && (whole || !s.watched[value.Lower(name)].OldRows)
}

func (s *Store) attach(pages int) {
	done, err := s.reader.Attach(s.conn, pages)
	s.attached = done || err != nil
	if !s.attached {
		s.waker.wake() // so that the rest is done in the background
	}
}

// Position implements table.Store.
func (s *Store) Position() string {
	if !s.following {
		return ""
	}
	return s.reader.Position().String()
}

// Advance implements table.Store.
func (s *Store) Advance(rebuild func() time.Duration) (table.Batch, error) {
	version, err := s.begin()
	if err != nil {
		return table.Batch{}, err
	}
	s.advanced = true
	batch, err := s.readWAL(rebuild)
	if errors.Is(err, capture.ErrCannotFollow) {
		batch, err = s.readBlindly(version)
	}
	if err == nil && batch.Redefined {
		err = s.redefine(&batch)
	}
	if err != nil {
		s.mustReset = true // the batch is lost
		return table.Batch{}, err
	}
	s.dataVersion, s.mustReset = version, false
	return batch, nil
}

func (s *Store) readWAL(rebuild func() time.Duration) (table.Batch, error) {
	if s.following && !s.mustReset && s.attached && !s.reader.Changed(s.conn) {
		return table.Batch{}, nil
	}
	read, err := s.reader.Read(s.conn, s.limit(rebuild))
	if err != nil {
		return table.Batch{}, err
	}
	batch := read.Batch
	if !s.following || s.mustReset {
		batch = table.Reset
	}
	s.following = true
	s.pacer.noteRead(s.conn, s.reader.Position(), read.Pause)
	s.attach(advancePages)
	return batch, nil
}

// limit cuts off a backlog that would take longer to read than the subscribers would to start afresh.
func (s *Store) limit(rebuild func() time.Duration) capture.Limit {
	const (
		fewPages, perPage     = 64, 40 * time.Microsecond
		fewChanges, perChange = 16384, 2 * time.Microsecond // to decode and push
	)
	if rebuild == nil {
		return capture.Limit{}
	}
	before := s.reader.Position()
	now, err := s.conn.SnapshotPosition()
	if err != nil || now.Salt == before.Salt && now.Frames-before.Frames <= fewPages { // spare the estimate
		return capture.Limit{Pages: 4 * fewPages}
	}
	cost := rebuild()
	return capture.Limit{Pages: max(int(cost/perPage), 4*fewPages), Changes: max(int(cost/perChange), fewChanges)}
}

// readBlindly is for a file whose WAL cannot be read: all that is known is whether anybody has committed.
func (s *Store) readBlindly(dataVersion int64) (table.Batch, error) {
	if s.following || s.mustReset {
		s.following = false
		return table.Reset, nil
	}
	if dataVersion == s.dataVersion {
		return table.Batch{}, nil
	}
	cookie, err := s.conn.Value("PRAGMA schema_version")
	if err != nil || cookie.Int() != s.catalog.cookie {
		return table.Reset, err
	}
	batch := table.Batch{Committed: true}
	for _, w := range s.watched {
		batch.Deltas = append(batch.Deltas, table.Delta{Table: w.name, Reload: true})
	}
	return batch, nil
}
