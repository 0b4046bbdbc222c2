package filetable

import (
	"context"
	"database/sql"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"

	"github.com/freshet-db/freshet/internal/mutation"
	"github.com/freshet-db/freshet/internal/schema"
	"github.com/freshet-db/freshet/internal/sqlite"
	"github.com/freshet-db/freshet/internal/value"
	"github.com/freshet-db/freshet/storage/sqlitedb"
	"github.com/freshet-db/freshet/storage/table"
)

// Store is a SQLite file as a table.Store.
type Store struct {
	Tables
	db         *sqlitedb.DB
	collations map[string]*value.Collation

	conn      *sqlite.Conn // nil while it has let go of a file that was replaced
	monitor   *sqlitedb.Monitor
	described map[string]*schema.Table // by name in lower case
	traits    table.Traits
	watched   map[string]*watched
	changes

	committed chan struct{} // wakes Wait
	applying  atomic.Int32  // calls of Apply, whose callers advance by themselves

	spareMu sync.Mutex
	spares  []*sqlite.Conn // for forks
}

// Options are the settings of Open.
type Options struct {
	sqlitedb.Options
	Collations map[string]*value.Collation // the user's, by name in upper case
	// CheckDDL, if set, runs after each CREATE, ALTER or DROP sent through the pool. Its error undoes the statement.
	CheckDDL func(*sqlite.Conn) error
	Logger   *slog.Logger
}

// Open opens or creates the file at path.
func Open(ctx context.Context, path string, options Options) (*Store, error) {
	options.Accept = accept
	db, err := sqlitedb.Open(ctx, path, options.Options)
	if err != nil {
		return nil, err
	}
	s := &Store{
		db: db, collations: value.Collations(options.Collations), traits: table.Traits{Isolated: true, RunsSQL: true},
		described: map[string]*schema.Table{}, watched: map[string]*watched{}, committed: make(chan struct{}, 1),
	}
	s.start(options)
	if err := s.connect(); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// DB returns the connection layer.
func (s *Store) DB() *sqlitedb.DB { return s.db }

// Close closes the file. No fork may be open.
func (s *Store) Close() error {
	s.stop()
	return errors.Join(s.disconnect(), s.db.Close())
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
		signal(s.committed) // another writer's signal may have been held back for this call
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
	if s.applying.Load() == 0 {
		signal(s.committed)
	}
}

func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
