package engine

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"

	"github.com/freshet-db/freshet/internal/mutation"
	"github.com/freshet-db/freshet/internal/schema"
	"github.com/freshet-db/freshet/internal/sqlite"
	"github.com/freshet-db/freshet/internal/value"
	"github.com/freshet-db/freshet/storage/capture"
	"github.com/freshet-db/freshet/storage/sqlitedb"
)

// file is the SQLite store. The engine's mutex covers all but the channels and the atomics.
type file struct {
	db      *sqlitedb.DB
	capture atomic.Pointer[capture.Capture] // nil if the file is read-only
	monitor *sqlitedb.Monitor               // nil while conn is not on the file
	conn    *sqlite.Conn                    // where pushes read
	spare   []*sqlite.Conn                  // for reads made with the mutex released
	lent    chan struct{}                   // an item for each spare in use
	wiring  map[string]*wiring

	log         *capture.Reader
	position    capture.Position
	dataVersion int64 // conn's, at position
	epoch       int   // counts schema changes
	tables      map[string]*schema.Table
	watched     map[string]*watched
	utf8        bool
	followed    bool // a view has been opened
	bare        bool // as the engine closed, the file held nothing of capture's

	committed, mend, rebuild chan struct{} // wake the background goroutines
	applying                 atomic.Int32  // calls of Apply, which catch up by themselves

	promises promises
	next     uint64 // the version that conn's snapshot gets if it is new
	owed     bool   // or even if it is not
}

// watched is a table that views read.
type watched struct {
	views  int
	logged bool // every change since position is in the log
}

// Open returns an engine on a SQLite file.
func Open(ctx context.Context, path string, config Config) (_ *Engine, err error) {
	e := newEngine(config)
	defer e.closeOn(&err)
	f := &file{
		tables: map[string]*schema.Table{}, watched: map[string]*watched{},
		lent: make(chan struct{}, mostSpares), wiring: map[string]*wiring{},
		committed: make(chan struct{}, 1), mend: make(chan struct{}, 1), rebuild: make(chan struct{}, 1),
	}
	options := config.Options
	options.Accept = capture.Check
	if f.db, err = sqlitedb.Open(ctx, path, options); err != nil {
		return nil, err
	}
	e.file, e.pool, e.closers = f, f.db.SQL(), append(e.closers, f.db.Close)
	f.setHooks(config.CheckDDL)
	functions, err := e.keep(openPrivate(config.Driver))
	if err != nil {
		return nil, err
	}
	if f.conn, err = e.keep(openPrivate(nil)); err != nil {
		return nil, err
	}
	if err := e.connectLocked(); err != nil {
		return nil, err
	}
	e.closers = append(e.closers, f.finishReading)
	if err := e.start(f.conn, functions, f.table); err != nil {
		return nil, err
	}
	e.work.Go(e.follow)
	e.work.Go(e.mendCapture)
	e.work.Go(e.rebuildPostponed)
	return e, nil
}

func (f *file) setHooks(checkDDL func(*sqlite.Conn) error) {
	var lifted *capture.Capture // the turn to write covers it
	f.db.SetHooks(sqlitedb.Hooks{
		Committed: func() {
			if f.applying.Load() == 0 {
				signal(f.committed)
			}
		},
		BeforeDDL: func(conn *sqlite.Conn) error {
			lifted = f.capture.Load()
			if lifted == nil {
				return nil
			}
			return lifted.BeforeDDL(conn)
		},
		AfterDDL: func(conn *sqlite.Conn) (err error) {
			if lifted != nil {
				err = lifted.AfterDDL(conn)
			}
			if checkDDL != nil {
				err = errors.Join(err, checkDDL(conn))
			}
			return err
		},
		Closing: f.detach,
	})
}

func (f *file) finishReading() error {
	installed, failure := capture.Installed(f.conn)
	f.bare = failure == nil && !installed && !f.followed // DDL under way may yet install what views wanted
	return f.closeSpares()
}

func (f *file) closeSpares() (err error) {
	for _, conn := range f.spare {
		err = errors.Join(err, conn.Close())
	}
	f.spare = nil
	return err
}

// detach waits for another process's write lock only if there may be something to remove.
func (f *file) detach() error {
	attached := f.capture.Load()
	if attached == nil {
		return nil
	}
	if f.db.Verify() != nil || f.db.ReadOnly() {
		return attached.Leave()
	}
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	if f.bare {
		cancel()
	}
	if err := attached.Close(ctx); !errors.Is(err, context.Canceled) {
		return err
	}
	return nil
}

func (f *file) table(name string) (*schema.Table, error) {
	name = value.Lower(name)
	if t := f.tables[name]; t != nil {
		return t, nil
	}
	t, err := schema.Load(f.conn, name)
	if t != nil {
		f.tables[name] = t
	}
	return t, err
}

func (e *Engine) applyToFile(ctx context.Context, changes []mutation.Change) (uint64, error) {
	f := e.file
	f.applying.Add(1)
	err := f.db.Apply(ctx, changes)
	if f.applying.Add(-1); err != nil {
		signal(f.committed) // another writer's signal may have been held back for this call
		return 0, err
	}
	// The write is committed, so nothing below may fail the call.
	version := f.promises.unreserved()
	if e.mu.lock(ctx) != nil {
		f.promises.promise(version)
		signal(f.committed)
		return version, nil
	}
	defer e.mu.Unlock()
	if len(e.results) == 0 || e.currentLocked(context.Background(), nothing) != nil {
		f.promises.promise(version)
		e.keepPromisesLocked()
	}
	return e.version, nil
}

// keepPromisesLocked moves on to the promised version while no view can be read.
func (e *Engine) keepPromisesLocked() {
	if next, owed := e.file.promises.reserve(e.version); owed {
		e.version = next
	}
	e.file.promises.settle(e.version)
}

// watch counts a view on tables.
func (f *file) watch(tables []string) {
	f.followed = true
	for _, name := range tables {
		if f.watched[name] == nil {
			f.watched[name] = &watched{logged: f.log.Covers(name)}
		}
		f.watched[name].views++
	}
	if attached := f.capture.Load(); attached != nil {
		attached.Want(tables...)
	}
}

func (f *file) unwatch(tables []string) {
	for _, name := range tables {
		if f.watched[name].views--; f.watched[name].views == 0 {
			delete(f.watched, name)
		}
	}
	if attached := f.capture.Load(); attached != nil {
		attached.Release(tables...)
	}
}

func (f *file) captures() bool { return f.capture.Load() != nil }

// mendDue reports whether the wanted tables have changed since capture was last mended.
func (f *file) mendDue() bool {
	attached := f.capture.Load()
	return attached != nil && attached.Due()
}

func (f *file) mendCapture(ctx context.Context, wait bool) error {
	if attached := f.capture.Load(); attached != nil {
		return attached.Mend(ctx, wait)
	}
	return nil
}

// logs reports whether all later changes to the tables will be in the log.
func (f *file) logs(tables []string) bool {
	return !slices.ContainsFunc(tables, func(name string) bool { return !f.log.Covers(name) })
}

// needsMending reports whether a trigger is wrong, or a watched table that exists has none.
func (f *file) needsMending() bool {
	if !f.captures() || !f.followed {
		return false
	}
	for name, w := range f.watched {
		if !w.logged {
			if t, err := f.table(name); t != nil && t.Kind == schema.Ordinary || err != nil {
				return true
			}
		}
	}
	return f.log.Stale()
}
