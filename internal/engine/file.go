package engine

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/freshet-db/freshet/internal/mutation"
	"github.com/freshet-db/freshet/internal/raw"
	"github.com/freshet-db/freshet/internal/schema"
	"github.com/freshet-db/freshet/internal/value"
	"github.com/freshet-db/freshet/storage/capture"
	"github.com/freshet-db/freshet/storage/sqlitedb"
)

// file is the SQLite store. The engine's mutex covers all but the channels and the atomics.
type file struct {
	db      *sqlitedb.DB
	capture *capture.Capture // nil if the file is read-only
	conn    *raw.Conn        // where pushes read
	spare   []*raw.Conn      // for reads made with the mutex released

	log         *capture.Reader
	position    capture.Position
	dataVersion int64 // conn's, at position
	epoch       int   // counts schema changes
	tables      map[string]*schema.Table
	watched     map[string]*watched
	utf8        bool

	committed, mend chan struct{}
	applying        atomic.Int32 // calls of Apply, which catch up by themselves
}

// watched is a table that views read.
type watched struct {
	views  int
	logged bool // every change since position is in the log
}

const (
	// pollEvery bounds how late another process's commit is seen. A poll costs microseconds.
	pollEvery = 10 * time.Millisecond
	// Reading a changed row costs about fetchCost. Beyond fewKeys of them, a rebuild may be cheaper.
	fewKeys, fetchCost = 1000, 2 * time.Microsecond
)

// Open returns an engine on a SQLite file.
func Open(ctx context.Context, path string, config Config) (_ *Engine, err error) {
	e := newEngine(config)
	defer e.closeOn(&err)
	f := &file{
		log: capture.NewReader(), dataVersion: -1, tables: map[string]*schema.Table{}, watched: map[string]*watched{},
		committed: make(chan struct{}, 1), mend: make(chan struct{}, 1),
	}
	options := config.Options
	options.Accept = capture.Check
	if f.db, err = sqlitedb.Open(ctx, path, options); err != nil {
		return nil, err
	}
	e.file, e.pool, e.closers = f, f.db.SQL(), append(e.closers, f.db.Close)
	hooks := sqlitedb.Hooks{Committed: func() {
		if f.applying.Load() == 0 {
			signal(f.committed)
		}
	}}
	if !f.db.ReadOnly() {
		if f.capture, err = capture.Attach(f.db.Path(), f.db); err != nil {
			return nil, err
		}
		hooks.BeforeDDL, hooks.AfterDDL = f.capture.BeforeDDL, f.capture.AfterDDL
		if config.CheckDDL != nil {
			hooks.AfterDDL = func(conn *raw.Conn) error { return errors.Join(f.capture.AfterDDL(conn), config.CheckDDL(conn)) }
		}
		e.closers = append(e.closers, func() error { return f.capture.Close(context.Background()) })
	}
	f.db.SetHooks(hooks)
	e.closers = append(e.closers, f.closeSpares)
	functions, err := e.keep(f.db.Connect())
	if err != nil {
		return nil, err
	}
	if f.conn, err = e.keep(f.db.Connect()); err != nil {
		return nil, err
	}
	if err := e.start(f.conn, functions, f.table); err != nil {
		return nil, err
	}
	e.work.Go(e.follow)
	e.work.Go(e.mendCapture)
	return e, nil
}

func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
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

// follow pushes after each commit in this process, and polls for those of others.
func (e *Engine) follow() {
	f, failure, everWatched := e.file, "", false
	poll, refresh := time.NewTicker(pollEvery), time.NewTicker(e.config.Refresh)
	defer poll.Stop()
	defer refresh.Stop()
	for {
		clock := false
		select {
		case <-e.life.Done():
			return
		case <-f.committed:
		case <-poll.C:
		case <-refresh.C:
			clock = true
		}
		e.mu.Lock()
		var err error
		if everWatched = everWatched || len(e.results) > 0; everWatched {
			err = e.currentLocked(e.life, func() error { return nil })
		}
		if clock {
			e.tickLocked()
		}
		e.mu.Unlock()
		if clock && f.capture != nil && f.capture.Due() {
			signal(f.mend)
		}
		if err == nil {
			failure = ""
		} else if err.Error() != failure && e.life.Err() == nil {
			failure = err.Error()
			e.log.Error("freshet: views cannot be kept up", "error", err)
		}
	}
}

// tickLocked marks the results that time can change.
func (e *Engine) tickLocked() {
	for r := range e.loose {
		if r.clock || r.damaged() {
			r.expire()
		}
	}
}

// mendCapture waits for the write lock, which no caller may be made to do.
func (e *Engine) mendCapture() {
	const retryAfter = 100 * time.Millisecond
	var retry <-chan time.Time
	for logged := false; ; {
		select {
		case <-e.life.Done():
			return
		case <-e.file.mend:
		case <-retry:
		}
		err := e.file.capture.Mend(e.life, true)
		if retry = nil; err != nil {
			retry = time.After(retryAfter)
		}
		serious := err != nil && !errors.Is(err, sqlitedb.ErrBusy) && e.life.Err() == nil
		if serious && !logged {
			e.log.Warn("freshet: change capture cannot be installed, so views are rebuilt after each commit", "error", err)
		}
		logged = serious
	}
}

func (e *Engine) applyToFile(ctx context.Context, changes []mutation.Change) (uint64, error) {
	f := e.file
	f.applying.Add(1)
	err := f.db.Apply(ctx, changes)
	if f.applying.Add(-1); err != nil {
		signal(f.committed) // another writer's signal may have been held back for this call
		return 0, err
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if len(e.results) == 0 || e.currentLocked(context.Background(), func() error { return nil }) != nil {
		e.version++ // the write stays committed; a failure to follow it is the views' to report
	}
	return e.version, nil
}

// begin opens a read transaction, and returns a number that differs from conn's last if anyone has committed.
func begin(conn *raw.Conn) (int64, error) {
	if err := conn.Exec("BEGIN"); err != nil {
		return 0, err
	}
	return dataVersion(conn)
}

func dataVersion(conn *raw.Conn) (int64, error) {
	v, err := conn.Value("PRAGMA data_version")
	return v.Int(), err
}

func endRead(conn *raw.Conn) error {
	if !conn.InTransaction() {
		return nil
	}
	return conn.Exec("COMMIT")
}

// release ends the snapshot. If that fails, so does the next BEGIN, which is reported.
func (f *file) release() { _ = endRead(f.conn) }

// catchUpLocked opens a snapshot, unless one is open, and pushes all that has been committed up to it.
// While that fails, every reader is made to try it, and so meets the error.
func (e *Engine) catchUpLocked() error {
	err := e.advanceLocked()
	if behind := err != nil; behind != e.behind {
		e.behind = behind
		for _, r := range e.results {
			r.wake()
		}
	}
	if err != nil {
		return fmt.Errorf("following the database: %w", err)
	}
	return nil
}

func (e *Engine) advanceLocked() error {
	f := e.file
	open := begin
	if f.conn.InTransaction() {
		open = dataVersion
	}
	version, err := open(f.conn)
	if err != nil || version == f.dataVersion {
		return err
	}
	batch, err := f.log.Read(f.conn, f.position, fewKeys)
	if err == nil && overflows(batch) {
		if most := int(e.pipeline.RebuildCost() / fetchCost); most > fewKeys {
			batch, err = f.log.Read(f.conn, f.position, most)
		}
	}
	if err == nil && batch.Reset {
		err = e.resetLocked()
	}
	if err != nil {
		return err
	}
	f.position, f.dataVersion = batch.To, version
	e.recording.advancedLocked()
	e.version++
	for name, w := range f.watched {
		if logged := f.log.Covers(name); !logged || !w.logged {
			e.pipeline.Drop(name, nil)
			e.touchLocked(name)
			if w.logged = logged; !logged && f.capture != nil {
				signal(f.mend)
			}
		}
	}
	for _, changed := range batch.Tables {
		if e.touchLocked(changed.Name); changed.All {
			e.pipeline.Drop(changed.Name, nil)
		} else {
			e.pipeline.FeedKeys(changed.Name, changed.Keys)
		}
	}
	e.touchLocked("")
	e.pipeline.Push()
	e.rebuildLocked()
	return nil
}

func overflows(batch capture.Batch) bool {
	for _, changed := range batch.Tables {
		if changed.All {
			return true
		}
	}
	return false
}

// resetLocked has every view planned and built again.
func (e *Engine) resetLocked() error {
	f := e.file
	encoding, err := f.conn.Value("PRAGMA encoding")
	if err != nil {
		return err
	}
	f.utf8 = encoding.Text() == "UTF-8"
	f.epoch++
	clear(f.tables)
	for r := range e.loose {
		e.lost = append(e.lost, r)
	}
	e.pipeline.Reset()
	return nil
}

// watch counts a view on tables, and reports whether capture of them all is in place.
func (f *file) watch(tables []string) (logged bool) {
	logged = true
	for _, name := range tables {
		if f.watched[name] == nil {
			f.watched[name] = &watched{logged: f.log.Covers(name)}
		}
		f.watched[name].views++
		logged = logged && f.watched[name].logged
	}
	if f.capture != nil {
		f.capture.Want(tables...)
	}
	return logged || f.capture == nil
}

func (f *file) unwatch(tables []string) {
	for _, name := range tables {
		if f.watched[name].views--; f.watched[name].views == 0 {
			delete(f.watched, name)
		}
	}
	if f.capture != nil {
		f.capture.Release(tables...)
	}
}
