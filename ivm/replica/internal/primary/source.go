package primary

import (
	"context"
	"crypto/rand"
	"errors"
	"math"
	"os"
	"slices"
	"time"

	"github.com/freshet-db/freshet/internal/sqlite"
	"github.com/freshet-db/freshet/internal/value"
	"github.com/freshet-db/freshet/ivm/replica/internal/record"
	"github.com/freshet-db/freshet/storage/filetable"
	"github.com/freshet-db/freshet/storage/publication"
	"github.com/freshet-db/freshet/storage/sqlitedb"
	"github.com/freshet-db/freshet/storage/table"
)

// maxBatch is the bytes past which a snapshot replaces a batch, since both ends hold a batch in memory.
const maxBatch = 64 << 20

var (
	errTooLarge = errors.New("the batch is too large")
	wholeRows   = table.Want{All: true, OldRows: true}
)

// Source reads a file's changes for one stream, on a store of its own. It keeps them until they are
// stored, so it outlasts a failure of NATS.
type Source struct {
	Store   *filetable.Store
	Catalog *Catalog
	FileID  string   // tells the file from its copies
	At      Position // of the last Read
	ReadAt  time.Time
	Unsent  Batch // leads to At

	file   *sqlitedb.DB
	stream string
	chosen []string
	conn   *sqlite.Conn // the store's, unless the file has been replaced
	feed   *table.Feed
	taken  table.Batch
	lock   *publication.Lock // nil unless it has a claim
	known  publication.State // as last seen under its claim
}

// Batch is the changes since a place in the stream.
type Batch struct {
	Epoch   string
	From    Position
	Lost    bool // they are not known, so followers need a snapshot
	Records record.Writer
}

// Open returns a source for the chosen tables. It writes nothing.
func Open(file *sqlitedb.DB, collations map[string]*value.Collation, stream string, chosen []string) (*Source, error) {
	store, err := filetable.On(file, collations)
	if err != nil {
		return nil, err
	}
	store.IgnorePlans()
	s := &Source{Store: store, Catalog: &Catalog{}, file: file, stream: stream, chosen: chosen, conn: store.Conn(), feed: table.NewFeed(store)}
	s.Unsent.Records = record.Writer{Size: maxBatch, Flush: func([]byte) error { return errTooLarge }}
	s.feed.Subscribe(s)
	s.FileID, err = fileID(file.Path())
	if err != nil {
		s.Close()
		return nil, errors.Join(file.Verify(), err)
	}
	return s, nil
}

// Close gives up the claim, and then the connections that it vouches for.
func (s *Source) Close() {
	s.lock.Release()
	_ = s.Store.Close() // it has only read
}

// Verify fails once the file has been replaced. The source must then be closed.
func (s *Source) Verify() error {
	if s.Store.Conn() != s.conn {
		return sqlitedb.ErrReplaced
	}
	return s.file.Verify()
}

// Claimed reports whether positions may still be taken under this source's claim.
func (s *Source) Claimed() bool { return s.lock != nil && s.lock.Visible() }

// state returns the file's state, or the last one known if the table has been lost since.
func (s *Source) state(conn *sqlite.Conn) (publication.State, error) {
	state, err := publication.Read(conn)
	if state.Generation == 0 && s.known.Generation > 0 {
		state = s.known
		state.Streams = slices.Clone(state.Streams)
	}
	return state, errors.Join(err, s.Verify())
}

// ownEntry returns the stream's entry in a state, or nil unless that has this source's last claim.
func (s *Source) ownEntry(state *publication.State) *publication.Stream {
	entry, known := state.Find(s.stream), s.known.Find(s.stream)
	if entry == nil || known == nil || entry.Claim != known.Claim {
		return nil
	}
	return entry
}

// Claim begins a generation past the stream's last and all that it has seen, if accept agrees with the file's state.
func (s *Source) Claim(ctx context.Context, last Position, accept func(*publication.State) error) error {
	s.release()
	var state publication.State
	err := s.file.Write(ctx, func(conn *sqlite.Conn) (err error) {
		state, err = s.state(conn)
		if err != nil {
			return err
		}
		if err := accept(&state); err != nil {
			return err
		}
		wal, err := conn.LivePosition()
		if err != nil {
			return err
		}
		s.lock, err = publication.NewLock(s.file.Path())
		if err != nil {
			return err
		}
		stream := state.Add(s.stream)
		if err := stream.Discard(s.file.Path()); err != nil {
			return err
		}
		stream.Claim = s.lock.Claim
		state.Generation, state.Base = max(state.Generation, s.known.Generation, last.Generation)+1, wal.Commits
		return state.Write(conn)
	})
	if err != nil {
		s.release()
		return err
	}
	s.known = state
	return nil
}

func (s *Source) release() {
	s.lock.Release()
	s.lock = nil
}

// Take implements table.Subscriber.
func (s *Source) Take(batch table.Batch) { s.taken = batch }

// Read opens a snapshot of the newest state, and adds what has changed to Unsent. The caller releases the
// store. It reports false if the source has lost its claim, and At is then no position to send.
func (s *Source) Read() (claimed bool, err error) {
	if err := s.readChanges(); err != nil {
		s.At, s.Unsent.Lost = Position{}, true
		return false, errors.Join(s.Verify(), err)
	}
	last := s.At
	s.At = Position{}
	state, err := publication.Read(s.conn)
	if err != nil {
		return false, err
	}
	now, err := locate(s.conn, &state)
	if err != nil {
		return false, err
	}
	// The count wraps around, and starts again if SQLite has to rebuild its index of the WAL.
	counted := now.Commits < math.MaxInt32 && (now.Generation != last.Generation || now.Commits >= last.Commits)
	if s.ownEntry(&state) == nil || !counted {
		s.release()
		return false, nil
	}
	s.At, s.known = now, state
	return true, nil
}

func (s *Source) readChanges() error {
	if err := s.Verify(); err != nil { // or the store would move to the new file, which waits for open forks
		return err
	}
	s.ReadAt = time.Now().UTC()
	defer s.Take(table.Batch{})
	if _, err := s.feed.Advance(nil); err != nil {
		return err
	}
	if err := s.Verify(); err != nil {
		return err
	}
	if s.taken.Redefined || s.Catalog.Digest == "" {
		if err := s.loadCatalog(); err != nil {
			return err
		}
	}
	s.Unsent.Lost = s.Unsent.Lost || s.taken.Reset
	for _, delta := range s.taken.Deltas {
		t := s.Catalog.byName[value.Lower(delta.Table)]
		if t == nil || s.Unsent.Lost {
			continue
		}
		err := t.writeDelta(s.conn, delta, &s.Unsent.Records)
		s.Unsent.Lost = errors.Is(err, errTooLarge)
		if err != nil && !s.Unsent.Lost {
			return err
		}
	}
	return nil
}

func (s *Source) loadCatalog() error {
	catalog, err := Load(s.conn, s.chosen)
	if err != nil {
		s.Catalog.Digest = "" // so that the next Read tries again
		return err
	}
	s.Unsent.Lost = s.Unsent.Lost || catalog.Digest != s.Catalog.Digest
	s.watch(catalog)
	return nil
}

func (s *Source) watch(catalog *Catalog) {
	for name := range catalog.byName {
		s.feed.Watch(name, wholeRows)
	}
	for name := range s.Catalog.byName {
		s.feed.Unwatch(name, wholeRows)
	}
	s.Catalog = catalog
}

// Prepare does a moment's work towards knowing old rows, in the snapshot of the last Read. It reports
// whether no more can be done. Until then, a changed table would be sent whole.
func (s *Source) Prepare() (ready bool) {
	for name := range s.Catalog.byName {
		if !s.Store.Prepare(name) {
			return false
		}
	}
	return true
}

// Sent records that an epoch of the stream has reached At.
func (s *Source) Sent(epoch string) {
	s.Unsent.Epoch, s.Unsent.From, s.Unsent.Lost = epoch, s.At, false
	s.Unsent.Records.Reset()
}

// Seal marks the file as holding all that has been sent, and returns the mark. No batch may follow.
func (s *Source) Seal(ctx context.Context) (string, error) {
	seal := rand.Text()
	return seal, s.file.Write(ctx, func(conn *sqlite.Conn) error {
		state, err := s.state(conn)
		if err != nil {
			return err
		}
		stream := s.ownEntry(&state)
		if stream == nil {
			return errors.New("the claim on the stream is lost")
		}
		stream.Seal = seal
		return state.Write(conn)
	})
}

func label(epoch string, at Position, catalog *Catalog) string {
	return epoch + " " + at.String() + " " + catalog.Digest
}

// Save leaves a copy of the tables beside the file, from which the next source can tell what has changed since.
func (s *Source) Save() error {
	if s.Unsent.Lost || s.Unsent.Records.Len() > 0 {
		return errors.New("some changes have not been sent")
	}
	if err := s.Verify(); err != nil {
		return err
	}
	return s.Store.Save(publication.SavedPath(s.file.Path(), s.stream), label(s.Unsent.Epoch, s.Unsent.From, s.Catalog))
}

// Restore has a new source carry on from the saved copy, if that is of the given place in the stream.
// Claim then removes the copy.
func (s *Source) Restore(epoch string, at Position) error {
	path := publication.SavedPath(s.file.Path(), s.stream)
	if _, err := os.Stat(path); err != nil {
		return err
	}
	catalog, err := Load(s.conn, s.chosen)
	if err != nil {
		return err
	}
	err = s.Store.Restore(path, label(epoch, at, catalog))
	s.conn = s.Store.Conn()
	if err != nil {
		return err
	}
	s.watch(catalog)
	s.At = at
	s.Sent(epoch)
	return nil
}
