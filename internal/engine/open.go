package engine

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/freshet-db/freshet/graph"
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

// This file puts an engine together. It is the only one that knows the stores.

// Config is an engine's options. The zero Config is the default.
type Config struct {
	sqlitedb.Options
	Collations map[string]*value.Collation // the user's, by name in upper case; Driver has them too
	// Scratch opens the backend of operators' state; nil keeps that in memory.
	Scratch func() (storage.Backend, error)
	// MemoryBudget is the bytes that operators may hold; 0 is a quarter of what the process may use.
	MemoryBudget int64
	NoReruns     bool          // refuse a query that cannot be maintained incrementally
	Refresh      time.Duration // of what changes with every tick of the clock, or is rerun and reads it; 0 is a second
	Logger       *slog.Logger  // nil is slog.Default
	// Record, if set, is given what the engine sees, as the steps of a stream.
	Record func(stream.Step) error
	// Shuffle, unless it is 0, seeds a random choice among plans in place of their costs. Tests reach rare plans so.
	Shuffle uint64
}

// mostForks bounds the reruns and first results that are computed at once.
const mostForks = 64

func newEngine(config Config) *Engine {
	config.Refresh = cmp.Or(config.Refresh, time.Second)
	config.MemoryBudget = cmp.Or(config.MemoryBudget, defaultBudget())
	if config.Clock == nil {
		config.Clock = time.Now
	}
	e := &Engine{
		config: config, log: cmp.Or(config.Logger, slog.Default()), forks: make(chan struct{}, mostForks),
		results: map[resultID]*Result{}, notLive: map[*Result]struct{}{},
	}
	e.life, e.end = context.WithCancel(context.Background())
	return e
}

// Open returns an engine on a SQLite file.
func Open(ctx context.Context, path string, config Config) (*Engine, error) {
	e := newEngine(config)
	store, err := filetable.Open(ctx, path, e.config.Options, config.Collations)
	if err != nil {
		return nil, err
	}
	e.file, e.pool = store.DB(), store.DB().SQL()
	e.noticed = store.Noticed
	return e.start(store, stream.Scope{Strict: true})
}

// OpenMemory returns an engine on an empty memory store.
func OpenMemory(config Config) (*Engine, error) {
	e := newEngine(config)
	conn, err := e.openPrivate()
	if err != nil {
		return nil, err
	}
	if e.memory, err = memtable.New(conn); err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	e.memory.Collations = config.Collations
	e.pool = newNoSQL()
	e.closers = append(e.closers, e.pool.Close)
	return e.start(e.memory, stream.Scope{AllTables: true})
}

// openPrivate opens an empty database with the program's functions and collations.
func (e *Engine) openPrivate() (*sqlite.Conn, error) {
	conn, err := sqlite.OpenWith(e.config.Driver, ":memory:")
	if err == nil {
		conn.GuardFunctions()
		conn.UseClock(e.config.Clock)
	}
	return conn, err
}

// start takes over a store, which it closes if it fails.
func (e *Engine) start(store table.Store, recorded stream.Scope) (*Engine, error) {
	e.store, e.feed, e.isolated = store, table.NewFeed(store), store.Traits().Isolated
	e.closers = append(e.closers, store.Close)
	if err := e.openPipeline(); err != nil {
		return nil, errors.Join(err, e.Close())
	}
	e.startRecording(recorded) // first, so that a change which crashes the program is in the stream
	e.feed.Subscribe(expirer{e})
	e.feed.Subscribe(e.pipeline)
	e.work.Go(e.follow)
	return e, nil
}

func (e *Engine) openPipeline() error {
	functions, err := e.openPrivate()
	if err != nil {
		return err
	}
	e.closers = append(e.closers, functions.Close)
	catalog, err := plan.NewCatalog(functions, e.config.Collations)
	if err != nil {
		return err
	}
	catalog.Table = e.store.Describe
	var scratch storage.Backend = storage.Memory{}
	if e.config.Scratch != nil {
		if scratch, err = e.config.Scratch(); err != nil {
			return err
		}
	}
	e.closers = append(e.closers, scratch.Close)
	e.pipeline = pipeline.New(e.store, e.feed, catalog, scratch)
	budget := graph.NewBudget(e.config.MemoryBudget)
	e.closers = append(e.closers, budget.Close)
	e.pipeline.SetBudget(budget)
	if e.isolated { // only then can a shape be lent
		overdrawn := budget.Delegate()
		e.work.Go(func() { e.shedOnRequest(overdrawn) })
	}
	e.pipeline.Shuffle, e.pipeline.Clock = e.config.Shuffle, e.config.Clock
	e.supervise()
	e.rebuildCost = e.pipeline.RebuildCost
	return nil
}

// ReplaceCopies gives the memory store new copies of another database's tables and views, in place of
// the last ones. They are filled aside, while views go on; open views then take one step to them.
// From then on, Apply takes changes to those tables only through the feeds that fill was given.
func (e *Engine) ReplaceCopies(ctx context.Context, definitions []schema.Definition,
	fill func(staged *memtable.Store, feeds map[string]*mutation.Feed) error,
) error {
	conn, err := e.openPrivate()
	if err != nil {
		return err
	}
	defer conn.Close()
	staged, feeds, err := memtable.Stage(conn, definitions, e.config.Collations)
	if err != nil {
		return err
	}
	if err := fill(staged, feeds); err != nil {
		return err
	}
	return e.alter(ctx, func() error { return e.memory.Replace(staged) })
}

// CopiedRow returns the row that has a key in one of the memory store's copies, or nil.
func (e *Engine) CopiedRow(ctx context.Context, feed *mutation.Feed, key value.Row) (value.Row, error) {
	if err := e.lock(ctx); err != nil {
		return nil, err
	}
	defer e.unlock()
	return e.memory.CopiedRow(feed, key)
}
