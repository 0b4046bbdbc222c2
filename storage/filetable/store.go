package filetable

import (
	"context"
	"database/sql"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/freshet-db/freshet/internal/mutation"
	"github.com/freshet-db/freshet/internal/schema"
	"github.com/freshet-db/freshet/internal/sqlite"
	"github.com/freshet-db/freshet/internal/value"
	"github.com/freshet-db/freshet/storage/capture"
	"github.com/freshet-db/freshet/storage/sqlitedb"
	"github.com/freshet-db/freshet/storage/table"
	"github.com/freshet-db/freshet/storage/upgrade"
)

// Store is a SQLite file as a table.Store.
type Store struct {
	Tables
	db         *sqlitedb.DB
	ownsDB     bool
	collations map[string]*value.Collation
	waker      *waker
	applying   atomic.Int32 // calls of Apply, whose callers advance by themselves
	forks      atomic.Int32 // that are open

	// These are nil while it has let go of a file that was replaced.
	conn    *sqlite.Conn
	reader  *capture.Reader
	monitor *sqlitedb.Monitor

	// onFile ends when it lets go. That interrupts the forks, whose connections keep the next file from being opened.
	onFile    context.Context
	leaveFile context.CancelFunc

	watched     map[string]watched       // by name in lower case
	described   map[string]*schema.Table // likewise
	catalog     catalog
	traits      table.Traits
	pacer       pacer
	dataVersion int64 // the connection's, at the last batch
	advanced    bool  // at least once
	following   bool  // the last batch came from the WAL
	attached    bool  // the reader has done all that it can for the watched tables
	ignorePlans bool
	mustReset   bool // the next batch cannot be told from the last

	spareMu   sync.Mutex     // covers the rest
	spares    []*sqlite.Conn // for forks
	spareUsed time.Time
}

// Open opens or creates the file at path. The collations are the user's, by name in upper case.
func Open(ctx context.Context, path string, options sqlitedb.Options, collations map[string]*value.Collation) (*Store, error) {
	options.Accept = upgrade.Check
	db, err := sqlitedb.Open(ctx, path, options)
	if err != nil {
		return nil, err
	}
	if !db.ReadOnly() {
		err = upgrade.Run(ctx, db)
	}
	// Triggers that cannot be removed now are in nobody's way until the next Open.
	if err != nil && !errors.Is(err, upgrade.ErrInUse) && !errors.Is(err, sqlitedb.ErrBusy) {
		return nil, errors.Join(err, db.Close())
	}
	s, err := On(db, collations)
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	s.ownsDB = true
	db.OnCommit(s.noteCommit)
	return s, nil
}

// On returns a further store on an open file, for a subscriber that goes at a pace of its own. The caller
// closes it before db.
func On(db *sqlitedb.DB, collations map[string]*value.Collation) (*Store, error) {
	s := &Store{
		db: db, collations: collations, waker: newWaker(), traits: table.Traits{Isolated: true, RunsSQL: true},
		described: map[string]*schema.Table{}, watched: map[string]watched{},
	}
	if err := s.connect(); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// DB returns the connection layer.
func (s *Store) DB() *sqlitedb.DB { return s.db }

// Close closes the store, and the file if Open opened it. No fork may be open.
func (s *Store) Close() error {
	s.waker.close()
	err := s.disconnect()
	if s.ownsDB {
		err = errors.Join(err, s.db.Close())
	}
	return err
}

// Traits implements table.Store.
func (s *Store) Traits() table.Traits { return s.traits }

// Indexes implements table.Store. It builds none.
func (s *Store) Indexes() int { return 0 }

// Describe implements table.Store.
func (s *Store) Describe(name string) (*schema.Table, error) {
	name = value.Lower(name)
	if t := s.described[name]; t != nil {
		return t, nil
	}
	t, err := schema.Load(s.conn, name)
	if t != nil {
		s.described[name] = t
	}
	return t, err
}

// Scan implements table.Store. It computes no generated column, which could fail.
func (s *Store) Scan(t *schema.Table, visit func(value.Row)) error {
	return s.conn.Each(selectWide(t, func(at int) bool { return t.Columns[at].Generated == "" }), nil, func(stmt *sqlite.Stmt) bool {
		visit(stmt.Row())
		return true
	})
}

// Apply implements table.Store. It may be called at any time.
func (s *Store) Apply(ctx context.Context, changes []mutation.Change) error {
	s.applying.Add(1)
	err := s.db.Apply(ctx, changes)
	s.applying.Add(-1)
	if err != nil {
		s.waker.wake() // another writer's signal may have been held back for this call
	}
	return err
}

// Define implements table.Store. It may be called at any time.
func (s *Store) Define(ctx context.Context, statements string) error {
	return s.db.Update(ctx, func(ctx context.Context, tx *sql.Tx) error {
		_, err := tx.ExecContext(ctx, statements)
		return err
	})
}

func (s *Store) noteCommit() {
	s.waker.noteActivity()
	if s.applying.Load() == 0 {
		s.waker.wake()
	}
}
