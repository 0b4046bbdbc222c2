package physical_test

import (
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/freshet-db/freshet/internal/mutation"
	"github.com/freshet-db/freshet/internal/sqlite"
	"github.com/freshet-db/freshet/internal/value"
	"github.com/freshet-db/freshet/pipeline/physical"
	"github.com/freshet-db/freshet/pipeline/plan"
	"github.com/freshet-db/freshet/storage/filetable"
	"github.com/freshet-db/freshet/storage/memtable"
	"github.com/freshet-db/freshet/storage/sqlitedb"
	"github.com/freshet-db/freshet/storage/table"
)

// planner plans on a store, with no engine around it.
type planner struct {
	t       *testing.T
	name    string
	store   table.Store
	catalog *plan.Catalog
	views   int // that are open already
}

// planners returns one on a file and one in memory.
func planners(t *testing.T) []*planner {
	file, err := filetable.Open(t.Context(), filepath.Join(t.TempDir(), "test.db"), sqlitedb.Options{Synchronous: "OFF"}, nil)
	require.NoError(t, err)
	memory, err := memtable.New(connect(t))
	require.NoError(t, err)
	return []*planner{newPlanner(t, "file", file), newPlanner(t, "memory", memory)}
}

func connect(t *testing.T) *sqlite.Conn {
	conn, err := sqlite.Open(":memory:")
	require.NoError(t, err)
	return conn
}

func newPlanner(t *testing.T, name string, store table.Store) *planner {
	functions := connect(t)
	t.Cleanup(func() {
		store.Release()
		require.NoError(t, store.Close())
		require.NoError(t, functions.Close())
	})
	catalog, err := plan.NewCatalog(functions, nil)
	require.NoError(t, err)
	catalog.Table = store.Describe
	return &planner{t, name, store, catalog, 0}
}

// write runs a write between two snapshots.
func (p *planner) write(write func() error) {
	p.store.Release()
	require.NoError(p.t, write())
	_, err := p.store.Advance(func() time.Duration { return time.Hour })
	require.NoError(p.t, err)
}

func (p *planner) define(sql string) {
	p.write(func() error { return p.store.Define(p.t.Context(), sql) })
}

// fill inserts the rows of a query, which has the names of the table's columns.
func (p *planner) fill(table, query string) {
	stmt, err := p.store.Conn().Prepare(query)
	require.NoError(p.t, err)
	target := &mutation.Target{Table: table, Columns: stmt.Columns()}
	stmt.Close()
	rows, err := p.store.Conn().Rows(query)
	require.NoError(p.t, err)
	changes := make([]mutation.Change, len(rows))
	for i, row := range rows {
		changes[i] = mutation.Change{Op: mutation.Insert, Target: target, Values: row}
	}
	p.write(func() error { return p.store.Apply(p.t.Context(), changes) })
}

// choose takes the arguments that are left out to be NULL.
func (p *planner) choose(sql string, args ...value.Value) *physical.Plan {
	statement, err := plan.Parse(p.store.Conn(), p.catalog, sql)
	require.NoError(p.t, err, sql)
	reads, err := statement.Reads(p.catalog)
	require.NoError(p.t, err, sql)
	logical, err := statement.Bind(p.catalog, nil, reads.Nested)
	require.NoError(p.t, err, sql)
	all := make(value.Row, logical.Params)
	copy(all, args)
	chosen, err := physical.Choose(logical, all, physical.Store{
		Catalog: p.catalog, Tables: p.store, Session: &table.Session{Conn: p.store.Conn()}, History: physical.History{Views: p.views}, Thorough: true,
	})
	require.NoError(p.t, err, sql)
	return chosen
}
