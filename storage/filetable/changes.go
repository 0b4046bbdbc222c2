package filetable

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/freshet-db/freshet/internal/schema"
	"github.com/freshet-db/freshet/internal/sqlite"
	"github.com/freshet-db/freshet/storage/capture"
	"github.com/freshet-db/freshet/storage/sqlitedb"
	"github.com/freshet-db/freshet/storage/table"
)

// changes is how the store learns of writes: from the log that capture's triggers keep.
type changes struct {
	capture     atomic.Pointer[capture.Capture] // nil if the file is read-only
	log         *capture.Reader
	position    capture.Position
	dataVersion int64 // the connection's, at position
	followed    bool  // a snapshot has been opened
	wanted      bool  // a table has been watched
	unprepared  bool  // one that is not logged, since the last snapshot
	forked      bool  // the open snapshot has a fork, so it must not move
	bare        bool  // as the store closed, the file held nothing of capture's

	signalled  atomic.Bool // Wait has been woken by a commit
	poll       *time.Ticker
	mend       chan struct{}
	stopMender func()
}

// watched is a table that the feed has asked for.
type watched struct {
	want    table.Want
	logged  bool     // every change since position is in the log
	fetcher *fetcher // nil until it is needed
}

// pollEvery bounds how late another process's commit is seen.
const pollEvery = 16 * time.Millisecond

var accept = capture.Check

func (s *Store) start(options Options) {
	var lifted *capture.Capture // the turn to write covers it
	s.db.SetHooks(sqlitedb.Hooks{
		Committed: s.noteCommit,
		BeforeDDL: func(conn *sqlite.Conn) error {
			lifted = s.capture.Load()
			if lifted == nil {
				return nil
			}
			return lifted.BeforeDDL(conn)
		},
		AfterDDL: func(conn *sqlite.Conn) (err error) {
			if lifted != nil {
				err = lifted.AfterDDL(conn)
			}
			if options.CheckDDL != nil {
				err = errors.Join(err, options.CheckDDL(conn))
			}
			return err
		},
		Closing: s.detach,
	})
	s.poll, s.mend = time.NewTicker(pollEvery), make(chan struct{}, 1)
	ctx, cancel := context.WithCancel(context.Background())
	var mender sync.WaitGroup
	mender.Go(func() { s.mendPatiently(ctx, options) })
	s.stopMender = func() {
		cancel()
		mender.Wait()
	}
}

func (s *Store) stop() {
	s.poll.Stop()
	s.stopMender()
	if s.conn != nil && !s.wanted { // DDL under way may yet install what views wanted
		installed, err := capture.Installed(s.conn)
		s.bare = err == nil && !installed
	}
}

// attach registers the store on the file, if it can be written, in place of any file before it.
func (s *Store) attach() (err error) {
	var attached *capture.Capture
	if !s.db.ReadOnly() {
		if attached, err = capture.Attach(s.db.Path(), s.db.Upkeep()); err != nil {
			return err
		}
		for name := range s.watched {
			attached.Want(name)
		}
	}
	if before := s.capture.Swap(attached); before != nil {
		_ = before.Leave() // the next engine there sweeps up
	}
	s.log, s.position, s.dataVersion = capture.NewReader(), capture.Position{}, -1
	return nil
}

// detach waits for another process's write lock only if there may be something to remove.
func (s *Store) detach() error {
	attached := s.capture.Load()
	if attached == nil {
		return nil
	}
	if s.db.Verify() != nil || s.db.ReadOnly() {
		return attached.Leave()
	}
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	if s.bare {
		cancel()
	}
	if err := attached.Close(ctx); !errors.Is(err, context.Canceled) {
		return err
	}
	return nil
}

// Watch implements table.Store.
func (s *Store) Watch(name string, want table.Want) {
	if w := s.watched[name]; w != nil {
		w.want, w.fetcher = want, nil
		return
	}
	s.wanted = true
	s.watched[name] = &watched{want: want, logged: s.log.Covers(name)}
	if attached := s.capture.Load(); attached != nil {
		attached.Want(name)
		s.unprepared = s.unprepared || !s.log.Covers(name)
		signal(s.committed) // Changed will see to it
	}
}

// Unwatch implements table.Store.
func (s *Store) Unwatch(name string) {
	delete(s.watched, name)
	if attached := s.capture.Load(); attached != nil {
		attached.Release(name)
	}
}

// Unprepared implements table.Store.
func (s *Store) Unprepared() bool { return s.unprepared }

// Position implements table.Store.
func (s *Store) Position() string { return s.position.String() }

// Wait implements table.Store.
func (s *Store) Wait(ctx context.Context) bool {
	select {
	case <-s.committed:
		s.signalled.Store(true)
	case <-s.poll.C:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// Changed implements table.Store.
func (s *Store) Changed() bool {
	if attached := s.capture.Load(); attached != nil && attached.Due() {
		signal(s.mend)
	}
	if !s.followed && s.db.Retired() {
		_ = s.disconnect() // the connections have only read
	}
	return s.followed && (s.conn == nil || s.signalled.Swap(false) || s.monitor.Poll())
}

// Advance implements table.Store.
func (s *Store) Advance(rebuild func() time.Duration) (table.Batch, error) {
	fixed := s.forked
	s.followed, s.forked = true, false
	if s.unprepared && !fixed {
		s.mendNow()
	}
	batch, err := s.read(rebuild)
	if err == nil && batch.Reset && !fixed && s.needsMending() {
		s.mendNow() // before the rebuild, which new triggers would call for again
		if _, err = s.read(rebuild); err != nil {
			s.position, s.dataVersion = capture.Position{}, -1
		}
	}
	if err == nil && batch.Committed && s.needsMending() {
		signal(s.mend)
	}
	return batch, err
}

func (s *Store) read(rebuild func() time.Duration) (table.Batch, error) {
	version, err := s.begin()
	if err != nil || version == s.dataVersion {
		return table.Batch{}, err
	}
	logged, err := s.readLog(rebuild)
	if err == nil && logged.Reset {
		err = s.reset()
	}
	if err != nil {
		return table.Batch{}, err
	}
	s.position, s.dataVersion = logged.To, version
	batch := table.Batch{Committed: true}
	for name, w := range s.watched {
		covered := s.log.Covers(name)
		if !covered || !w.logged {
			batch.Deltas = append(batch.Deltas, table.Delta{Table: name, Reload: true})
		} else if at := slices.IndexFunc(logged.Tables, func(c capture.Changed) bool { return c.Name == name }); at >= 0 {
			batch.Deltas = append(batch.Deltas, s.delta(w, logged.Tables[at]))
		}
		w.logged = covered
	}
	if logged.Reset {
		return table.Reset, nil
	}
	return batch, nil
}

func (s *Store) readLog(rebuild func() time.Duration) (capture.Batch, error) {
	// Reading a changed row costs about fetchCost. Beyond fewKeys of them, a rebuild may be cheaper.
	const fewKeys, fetchCost = 1000, 2 * time.Microsecond
	batch, err := s.log.Read(s.conn, s.position, fewKeys)
	if err == nil && slices.ContainsFunc(batch.Tables, func(c capture.Changed) bool { return c.All }) {
		if most := int(rebuild() / fetchCost); most > fewKeys {
			return s.log.Read(s.conn, s.position, most)
		}
	}
	return batch, err
}

// delta reads the rows that the log names. If that fails, whoever reloads the table meets the error.
func (s *Store) delta(w *watched, changed capture.Changed) table.Delta {
	reload := table.Delta{Table: changed.Name, Reload: true}
	if changed.All || len(w.want.Columns) == 0 {
		return reload
	}
	if w.fetcher == nil {
		t, err := s.Describe(changed.Name)
		if t == nil || err != nil {
			return reload
		}
		locator, known := table.LocatorTerms(t, s.collations)
		if !known {
			return reload
		}
		w.fetcher = newFetcher(t, w.want.Columns, locator)
	}
	changes, err := w.fetcher.fetch(s.conn, changed.Keys)
	if err != nil {
		return reload
	}
	return table.Delta{Table: changed.Name, Changes: changes}
}

func (s *Store) reset() error {
	encoding, err := s.conn.Value("PRAGMA encoding")
	if err != nil {
		return err
	}
	s.traits.NoIndexes, s.traits.NoRows = "", ""
	if encoding.Text() != "UTF-8" {
		s.traits.NoIndexes = "the file's text is UTF-16"
	}
	if s.capture.Load() == nil {
		s.traits.NoRows = "the file is read-only, so its changes cannot be logged"
	}
	clear(s.described)
	for _, w := range s.watched {
		w.fetcher = nil
	}
	return nil
}

// needsMending reports whether a trigger is wrong, or a watched table that exists has none.
func (s *Store) needsMending() bool {
	if s.capture.Load() == nil || !s.wanted {
		return false
	}
	for name, w := range s.watched {
		if !w.logged {
			if t, err := s.Describe(name); t != nil && t.Kind == schema.Ordinary || err != nil {
				return true
			}
		}
	}
	return s.log.Stale()
}

// mendNow makes capture right if the write lock is free. It never waits for the lock, which its caller may hold.
func (s *Store) mendNow() {
	s.Release()
	s.unprepared = false
	if attached := s.capture.Load(); attached != nil && attached.Mend(context.Background(), false) != nil {
		signal(s.mend)
	}
}

// mendPatiently waits for the write lock, which no caller may be made to do.
func (s *Store) mendPatiently(ctx context.Context, options Options) {
	const retryAfter = 100 * time.Millisecond
	var retry <-chan time.Time
	for logged := false; ; {
		select {
		case <-ctx.Done():
			return
		case <-s.mend:
		case <-retry:
		}
		var err error
		if attached := s.capture.Load(); attached != nil {
			err = attached.Mend(ctx, true)
		}
		retry = nil
		if err != nil {
			retry = time.After(retryAfter)
		}
		serious := err != nil && !errors.Is(err, sqlitedb.ErrBusy) && !errors.Is(err, sqlitedb.ErrReplaced) && ctx.Err() == nil
		if serious && !logged {
			options.Logger.Warn("freshet: change capture cannot be installed, so views are rebuilt after each commit", "error", err)
		}
		logged = serious
	}
}
