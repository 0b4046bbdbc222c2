// Package engine keeps views up to date on one store. It decides when to push, what to rebuild and what
// to rerun, and hands readers immutable versions. Package ivm is its typed face.
package engine

import (
	"context"
	"database/sql"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	modernc "modernc.org/sqlite"

	"github.com/freshet-db/freshet/internal/mutation"
	"github.com/freshet-db/freshet/internal/schema"
	"github.com/freshet-db/freshet/internal/sqlite"
	"github.com/freshet-db/freshet/internal/stream"
	"github.com/freshet-db/freshet/internal/value"
	"github.com/freshet-db/freshet/pipeline"
	"github.com/freshet-db/freshet/pipeline/plan"
	"github.com/freshet-db/freshet/storage"
	"github.com/freshet-db/freshet/storage/filetable"
	"github.com/freshet-db/freshet/storage/memtable"
	"github.com/freshet-db/freshet/storage/sqlitedb"
	"github.com/freshet-db/freshet/storage/table"
)

// Config is an engine's options. The zero Config is the default.
type Config struct {
	sqlitedb.Options
	Collations map[string]*value.Collation // the user's, by name in upper case; Driver has them too
	// Scratch opens the backend of operators' state; nil keeps that in memory.
	Scratch  func() (storage.Backend, error)
	NoReruns bool          // refuse a query that cannot be maintained incrementally
	Refresh  time.Duration // of views that read the clock; 0 is a second
	Logger   *slog.Logger  // nil is slog.Default
	// Record, if set, is given what the engine sees, as the steps of a stream.
	Record func(stream.Step) error
	// CheckDDL, if set, runs after each CREATE, ALTER or DROP sent through SQL(). Its error undoes the statement.
	CheckDDL func(*sqlite.Conn) error
}

// Engine is the views on one database.
type Engine struct {
	config  Config
	log     *slog.Logger
	file    *file           // nil on the memory store
	pool    *sql.DB         // fails every call on the memory store
	closers []func() error  // in the order of opening
	once    sync.Once       // of Close
	work    sync.WaitGroup  // calls that read with mu released, and background goroutines
	life    context.Context // ends with Close
	end     context.CancelFunc
	closed  atomic.Bool  // set before life ends, so that work which that interrupts is not taken for failed
	failed  atomic.Int64 // times that an open view has failed

	mu       mutex // covers the rest, the stores and the pipeline
	memory   *memtable.Store
	pipeline *pipeline.Pipeline
	results  map[resultID]*result
	loose    map[*result]struct{} // those that no operators keep up: rerun, failed or yet to be built
	lost     []*result            // to be rebuilt before mu is released
	version  uint64
	serial   uint64 // of the newest result
	updates  int64
	rebuilds int64
	reruns   int64
	behind   bool // the last attempt to follow the file failed

	recording *recording // nil unless asked for
}

// Errors of the engine's own.
var (
	ErrClosed         = sqlitedb.ErrClosed
	ErrViewClosed     = errors.New("the view is closed")
	ErrArguments      = errors.New("wrong arguments")
	ErrNotIncremental = errors.New("the query cannot be maintained incrementally")
	ErrNoSQL          = errors.New("the memory store runs no SQL: use Apply, Define and Watch")
)

func newEngine(config Config) *Engine {
	if config.Refresh == 0 {
		config.Refresh = time.Second
	}
	e := &Engine{config: config, log: config.Logger, results: map[resultID]*result{}, loose: map[*result]struct{}{}}
	if e.log == nil {
		e.log = slog.Default()
	}
	e.life, e.end = context.WithCancel(context.Background())
	return e
}

// OpenMemory returns an engine on an empty memory store.
func OpenMemory(config Config) (_ *Engine, err error) {
	e := newEngine(config)
	defer e.closeOn(&err)
	e.pool = sql.OpenDB(noSQL{})
	e.closers = append(e.closers, e.pool.Close)
	conn, err := e.keep(openPrivate(config.Driver))
	if err != nil {
		return nil, err
	}
	if e.memory, err = memtable.New(conn); err != nil {
		return nil, err
	}
	e.memory.Collations = config.Collations
	if err := e.start(conn, conn, e.memory.Describe); err != nil {
		return nil, err
	}
	return e, nil
}

func openPrivate(driver *modernc.Driver) (*sqlite.Conn, error) {
	conn, err := sqlite.OpenWith(driver, ":memory:")
	if err == nil {
		conn.GuardFunctions()
	}
	return conn, err
}

// keep has Close close a connection.
func (e *Engine) keep(conn *sqlite.Conn, err error) (*sqlite.Conn, error) {
	if err == nil {
		e.closers = append(e.closers, conn.Close)
	}
	return conn, err
}

func (e *Engine) closeOn(err *error) {
	if *err != nil {
		*err = errors.Join(*err, e.Close())
	}
}

// start makes the pipeline, which plans on conn and evaluates functions on functions.
func (e *Engine) start(conn, functions *sqlite.Conn, tables func(string) (*schema.Table, error)) error {
	catalog, err := plan.NewCatalog(functions, e.config.Collations)
	if err != nil {
		return err
	}
	catalog.Table = tables
	var scratch storage.Backend = storage.Memory{}
	if e.config.Scratch != nil {
		if scratch, err = e.config.Scratch(); err != nil {
			return err
		}
	}
	e.closers = append(e.closers, scratch.Close)
	var store table.Tables = filetable.Tables{}
	if e.memory != nil {
		store = e.memory
	}
	e.pipeline = pipeline.New(conn, catalog, store, scratch)
	e.startRecording(conn, tables)
	return nil
}

// Close ends every view, waits for work under way, and closes the store. Later calls do nothing.
func (e *Engine) Close() (err error) {
	e.once.Do(func() {
		e.closed.Store(true)
		e.end()
		e.mu.Lock()
		for _, r := range e.results {
			r.wake()
		}
		e.mu.Unlock()
		e.work.Wait()
		e.mu.Lock() // a call that has read apart is done with the stores once it lets go of this
		e.lost = nil
		e.mu.Unlock()
		for i := len(e.closers) - 1; i >= 0; i-- {
			err = errors.Join(err, e.closers[i]())
		}
	})
	return err
}

// Done is closed when Close is called.
func (e *Engine) Done() <-chan struct{} { return e.life.Done() }

// SQL returns the user's pool.
func (e *Engine) SQL() *sql.DB { return e.pool }

// File returns the connection layer, or nil on the memory store.
func (e *Engine) File() *sqlitedb.DB {
	if e.file == nil {
		return nil
	}
	return e.file.db
}

// Logger returns where the engine logs.
func (e *Engine) Logger() *slog.Logger { return e.log }

// Define runs CREATE statements.
func (e *Engine) Define(ctx context.Context, statements string) error {
	if e.file != nil {
		return e.file.db.Update(ctx, func(ctx context.Context, tx *sql.Tx) error {
			_, err := tx.ExecContext(ctx, statements)
			return err
		})
	}
	return e.current(ctx, func() error {
		e.pipeline.Forget()
		defer e.recording.definedLocked()
		return e.memory.Define(statements)
	})
}

func (e *Engine) usableLocked(ctx context.Context) error {
	if e.closed.Load() {
		return ErrClosed
	}
	return ctx.Err()
}

// Apply makes the changes in one transaction, brings the views up to date, and returns their version.
func (e *Engine) Apply(ctx context.Context, changes []mutation.Change) (uint64, error) {
	if e.file != nil {
		return e.applyToFile(ctx, changes)
	}
	if err := e.mu.lock(ctx); err != nil {
		return 0, err
	}
	defer e.mu.Unlock()
	if err := e.usableLocked(ctx); err != nil {
		return 0, err
	}
	tables, err := e.memory.Apply(changes)
	if err != nil {
		return 0, err
	}
	e.version++
	e.recording.appliedLocked(tables)
	for _, t := range tables {
		e.pipeline.Feed(t.Schema.Name, t.Changes)
		e.touchLocked(t.Schema.Name)
	}
	e.pipeline.Push()
	e.memory.Forget()
	e.rebuildLocked()
	return e.version, nil
}

// touchLocked marks the loose results that read a table as out of date.
func (e *Engine) touchLocked(table string) {
	if len(e.loose) == 0 {
		return
	}
	for r := range e.loose {
		if r.reads(table) {
			r.touched = true
			r.expire()
		}
	}
}

// current runs work with mu held and the views up to date. On a file, it runs in their snapshot.
func (e *Engine) current(ctx context.Context, work func() error) error {
	if err := e.mu.lock(ctx); err != nil {
		return err
	}
	defer e.mu.Unlock()
	return e.currentLocked(ctx, work)
}

func nothing() error { return nil }

func (e *Engine) currentLocked(ctx context.Context, work func() error) error {
	if err := e.usableLocked(ctx); err != nil {
		return err
	}
	if e.file != nil {
		defer e.file.release()
		if err := e.catchUpLocked(); err != nil {
			return err
		}
	}
	defer e.rebuildLocked()
	return work()
}
