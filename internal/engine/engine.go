package engine

import (
	"context"
	"database/sql"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/freshet-db/freshet/internal/intercept"
	"github.com/freshet-db/freshet/internal/mutation"
	"github.com/freshet-db/freshet/internal/value"
	"github.com/freshet-db/freshet/internal/work"
	"github.com/freshet-db/freshet/pipeline"
	"github.com/freshet-db/freshet/storage/memtable"
	"github.com/freshet-db/freshet/storage/sqlitedb"
	"github.com/freshet-db/freshet/storage/table"
)

// Engine is the views on one database.
type Engine struct {
	config Config
	log    *slog.Logger
	// These are for the engine's users. The engine itself knows only store.
	pool   *sql.DB
	file   *sqlitedb.DB    // nil on the memory store
	memory *memtable.Store // nil on a file

	closers  []func() error  // in the order of opening
	once     sync.Once       // of Close
	work     sync.WaitGroup  // jobs and background goroutines
	life     context.Context // ends with Close
	end      context.CancelFunc
	closed   atomic.Bool   // set before life ends, so that work which that interrupts is not taken for failed
	failed   atomic.Int64  // times that an open view has failed
	settles  atomic.Int64  // calls of Settle, each of which reads every view
	allLive  atomic.Bool   // Settle has found notLive empty, and nothing has joined it since
	forks    chan struct{} // an item for each fork that is open
	isolated bool          // the store's trait, which never changes
	promises promises
	lags     lags
	usher    usher

	mu          mutex // covers the rest
	store       table.Store
	feed        *table.Feed
	pipeline    *pipeline.Pipeline
	rebuildCost func() time.Duration // the pipeline's
	recording   *recording           // nil unless asked for
	results     map[resultID]*Result
	notLive     map[*Result]struct{}
	lost        []*Result // to be built again without waiting for a reader
	postponed   bool      // some of those are left to the background
	rebuilding  bool      // a goroutine is at it
	ledgers     map[pipeline.Variant]*ledger
	provisional []*Result                      // live, but showing other rows than their operators'
	doubted     map[*pipeline.Shape]work.Units // to be planned again, and what that is worth
	replanning  bool                           // a goroutine is at it
	background  int                            // goroutines that push, move or delete state, or plan again
	refresh     *time.Timer                    // nil unless some result may change with time alone
	alarm       alarm
	snapshot    bool  // the store's is open
	failure     error // of the last attempt to advance
	version     uint64
	serial      uint64 // of the newest result
	updates     int64
	rebuilds    int64
	reruns      int64
	replans     int64

	watched, subscribers int                  // results that have views, and those views
	noticed              func() time.Duration // how long ago a file first gave a sign of the next batch; nil on the memory store
	committed            time.Duration        // while a batch is taken and timed: the Uptime of that sign
}

// Errors of the engine's own.
var (
	ErrClosed         = sqlitedb.ErrClosed
	ErrViewClosed     = errors.New("the view is closed")
	ErrArguments      = errors.New("wrong arguments")
	ErrNotIncremental = errors.New("the query cannot be maintained incrementally")
	ErrNoSQL          = errors.New("the memory store runs no SQL: use Apply, Define and Watch")
)

// Close ends every view, waits for work under way, and closes the store. Later calls do nothing.
func (e *Engine) Close() (err error) {
	e.once.Do(func() {
		e.closed.Store(true)
		e.end()
		e.mu.Lock()
		e.wakeAllLocked()
		e.alarm.stop()
		if e.refresh != nil {
			e.refresh.Stop()
		}
		e.mu.Unlock()
		e.work.Wait()
		for i := len(e.closers) - 1; i >= 0; i-- {
			err = errors.Join(err, e.closers[i]())
		}
	})
	return err
}

// Done is closed when Close is called.
func (e *Engine) Done() <-chan struct{} { return e.life.Done() }

// RunUntilClosed runs work with a context that also ends with Close, with the cause ErrClosed. Close waits
// for work before it closes the store, so work can still write what a clean stop needs.
func (e *Engine) RunUntilClosed(ctx context.Context, work func(context.Context) error) error {
	if err := e.lock(ctx); err != nil {
		return err
	}
	e.work.Add(1)
	e.unlock()
	defer e.work.Done()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(e.life, func() { cancel(ErrClosed) })()
	return work(ctx)
}

// SQL returns the user's pool.
func (e *Engine) SQL() *sql.DB { return e.pool }

// File returns the connection layer, or nil on the memory store.
func (e *Engine) File() *sqlitedb.DB { return e.file }

// Collations returns the user's, by name in upper case.
func (e *Engine) Collations() map[string]*value.Collation { return e.config.Collations }

// Logger returns where the engine logs.
func (e *Engine) Logger() *slog.Logger { return e.log }

// lock takes the mutex, unless the context ends or the engine is closed.
func (e *Engine) lock(ctx context.Context) error {
	if err := e.mu.lock(ctx); err != nil {
		return err
	}
	err := e.stopped(ctx)
	if err != nil {
		e.mu.Unlock()
	}
	return err
}

// unlock lets go of the mutex, and of the snapshot, which is never open without it.
func (e *Engine) unlock() {
	if e.snapshot {
		e.releaseSnapshotLocked()
	}
	if len(e.lost) > 0 || e.postponed {
		e.rebuildLaterLocked()
	}
	e.setAlarmLocked()
	e.mu.Unlock()
}

func (e *Engine) stopped(ctx context.Context) error {
	if e.closed.Load() {
		return ErrClosed
	}
	return ctx.Err()
}

// untilClosed returns a context that also ends when the engine is closed.
func (e *Engine) untilClosed(ctx context.Context) (context.Context, func()) {
	if ctx == e.life || ctx.Done() == nil {
		return e.life, func() {}
	}
	ctx, cancel := context.WithCancel(ctx)
	stop := context.AfterFunc(e.life, cancel)
	return ctx, func() {
		stop()
		cancel()
	}
}

// current runs work with the mutex held, in a snapshot that the views are at.
func (e *Engine) current(ctx context.Context, work func() error) error {
	if err := e.lock(ctx); err != nil {
		return err
	}
	defer e.unlock()
	if err := e.advanceLocked(); err != nil {
		return err
	}
	return work()
}

// Define runs CREATE statements.
func (e *Engine) Define(ctx context.Context, statements string) error {
	if call := intercept.From(ctx); call != nil {
		return call.Exec(statements)
	}
	if e.isolated {
		return e.store.Define(ctx, statements)
	}
	return e.alter(ctx, func() error { return e.store.Define(ctx, statements) })
}

// alter writes a store whose readers must be kept out meanwhile.
func (e *Engine) alter(ctx context.Context, write func() error) error {
	if err := e.lock(ctx); err != nil {
		return err
	}
	defer e.unlock()
	if err := write(); err != nil {
		return err
	}
	return e.advanceLocked()
}

// Apply makes the changes in one transaction, brings the views up to date, and returns their version.
func (e *Engine) Apply(ctx context.Context, changes []mutation.Change) (version uint64, err error) {
	if call := intercept.From(ctx); call != nil {
		return 0, call.Exec("Apply")
	}
	if e.isolated {
		return e.applyUnlocked(ctx, changes)
	}
	if err := e.lock(ctx); err != nil {
		return 0, err
	}
	defer e.unlock()
	if err := e.store.Apply(ctx, changes); err != nil {
		return 0, err
	}
	err = e.takeBatchLocked(e.version+1, false)
	return e.version, err
}

// applyUnlocked commits before it takes the mutex, and from then on cannot fail.
func (e *Engine) applyUnlocked(ctx context.Context, changes []mutation.Change) (uint64, error) {
	if err := e.store.Apply(ctx, changes); err != nil {
		return 0, err
	}
	version := e.promises.unreserved()
	if e.mu.lock(ctx) != nil {
		e.promises.promise(version)
		go func() { _ = e.current(e.life, nothing) }() // a reader meets any error again
		return version, nil
	}
	defer e.unlock()
	if len(e.results) == 0 || e.closed.Load() || e.advanceLocked() != nil {
		e.version = max(e.version, version) // no view can be read at it before the engine has advanced
		e.promises.settle(e.version)
	}
	return e.version, nil
}

func nothing() error { return nil }
