package operators_test

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/freshet-db/freshet/graph"
	"github.com/freshet-db/freshet/internal/key"
	"github.com/freshet-db/freshet/internal/mutation"
	"github.com/freshet-db/freshet/internal/sqlite"
	"github.com/freshet-db/freshet/internal/value"
	"github.com/freshet-db/freshet/operators"
	"github.com/freshet-db/freshet/storage"
	"github.com/freshet-db/freshet/storage/memtable"
	"github.com/freshet-db/freshet/storage/table"
)

// setup is a way to run operators that must make no difference to what they give.
type setup struct {
	name      string
	recall    bool // sources are told no old rows
	cacheRows int  // of the SQLite backend; negative for the memory one
}

var setups = []setup{{"recall-memory", true, -1}, {"memory", false, -1}, {"recall-sqlite", true, 0}, {"sqlite", false, 8}}

func (s setup) backend(t testing.TB) storage.Backend {
	if s.cacheRows < 0 {
		return storage.Memory{}
	}
	backend, err := storage.OpenSQLite(s.cacheRows)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, backend.Close()) })
	return backend
}

// tables are in memory. The first column of each is its key.
type tables struct {
	*memtable.Store
	rows, keys map[string]*mutation.Target
}

func newTables(t testing.TB) tables {
	conn, err := sqlite.Open(":memory:")
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, conn.Close()) })
	store, err := memtable.New(conn)
	require.NoError(t, err)
	return tables{store, map[string]*mutation.Target{}, map[string]*mutation.Target{}}
}

func (ts tables) create(t testing.TB, name string, columns []string, rows []value.Row) {
	require.NoError(t, ts.Define(context.Background(), fmt.Sprintf("CREATE TABLE %s (%s INTEGER PRIMARY KEY, %s)", name, columns[0], strings.Join(columns[1:], ", "))))
	ts.rows[name], ts.keys[name] = &mutation.Target{Table: name, Columns: columns}, &mutation.Target{Table: name, Columns: columns[:1]}
	var changes []mutation.Change
	for _, row := range rows {
		changes = append(changes, ts.set(name, row))
	}
	err := ts.Apply(context.Background(), changes)
	require.NoError(t, err)
}

func (ts tables) set(name string, row value.Row) mutation.Change {
	return mutation.Change{Op: mutation.Upsert, Target: ts.rows[name], Values: row}
}

func (ts tables) delete(name string, id value.Value) mutation.Change {
	return mutation.Change{Op: mutation.DeleteIfPresent, Target: ts.keys[name], Values: value.Row{id}}
}

// rig is wired operators, and the views that are open on their root.
type rig struct {
	storage.Backend
	t      testing.TB
	ctx    context.Context // of opening
	tables tables
	recall bool

	graph   *graph.Graph
	root    graph.Operator
	sources map[*memtable.Table][]*operators.Source
	indexes []*memtable.Index
	stores  []storage.Storage
	views   map[string]*view
}

func newRig(t testing.TB, ts tables, backend storage.Backend, recall bool, wiring string) *rig {
	r := &rig{Backend: backend, t: t, ctx: t.Context(), tables: ts, recall: recall, sources: map[*memtable.Table][]*operators.Source{}, views: map[string]*view{}}
	r.graph = graph.New(graph.NewSlots(r))
	r.wire(wiring)
	return r
}

func (r *rig) Store(opID int, fail func(error)) storage.Storage {
	r.stores = append(r.stores, r.Backend.Store(opID, fail))
	return r.stores[len(r.stores)-1]
}

// open opens a view and reads n rows of it, or all if n is negative.
func (r *rig) open(name string, args value.Row, n int) error {
	v := &view{t: r.t, args: args, lazy: n >= 0, rows: map[string]value.Row{}, changes: map[string]graph.Change{}}
	r.views[name] = v
	return r.graph.Do(r.ctx, func() {
		v.Partition = r.root.Open(args, v)
		v.read(n)
	})
}

func (r *rig) close(name string) error {
	defer delete(r.views, name)
	return r.graph.Do(r.t.Context(), r.views[name].Close)
}

func (r *rig) push(changes []mutation.Change) error {
	if err := r.tables.Apply(context.Background(), changes); err != nil {
		return err
	}
	batch, err := r.tables.Advance(nil)
	if err != nil {
		return err
	}
	for _, t := range batch.Deltas {
		fed := t.Changes
		if r.recall {
			fed = make([]table.Change, len(fed))
			for i, c := range t.Changes {
				row := c.New
				if row == nil {
					row = c.Old
				}
				fed[i] = table.Change{New: c.New, Locator: string(key.Term{}.Append(nil, row[0]))}
			}
		}
		for _, source := range r.sources[r.tables.Named(t.Table)] {
			source.Feed(fed, nil)
		}
	}
	return r.graph.Push()
}

// held describes the state of each operator.
func (r *rig) held() (state []string) {
	for _, n := range r.graph.Nodes() {
		state = append(state, fmt.Sprintf("%s: %d partitions, %d held", n.Detail, n.Partitions, n.Held))
	}
	return state
}

// finish closes every view, which must leave nothing behind.
func (r *rig) finish() {
	if !r.graph.Damaged() {
		for name := range r.views {
			require.NoError(r.t, r.close(name))
		}
		for _, n := range r.graph.Nodes() {
			require.Zero(r.t, n.Partitions, "partitions left in %s", n.Detail)
			require.Zero(r.t, n.Held, "held in %s", n.Detail)
		}
		for _, s := range r.stores {
			require.Empty(r.t, maps.Collect(s.Scan("")))
		}
	}
	r.graph.Teardown()
	for _, index := range r.indexes {
		index.Release()
	}
}

// view is a consumer that holds its partition to the contract.
type view struct {
	graph.Partition
	t        testing.TB
	args     value.Row
	lazy     bool // it is read in parts and trimmed
	rows     map[string]value.Row
	changes  map[string]graph.Change // since they were last taken
	frontier string
	wanted   int
}

func (v *view) read(n int) {
	v.wanted = n
	if v.Read(); v.wanted != 0 {
		v.frontier = key.End
	}
}

func (v *view) Row(key string, row value.Row) bool {
	require.True(v.t, v.wanted != 0 && key > v.frontier && v.rows[key] == nil, "unwanted row %v", row)
	if v.rows[key], v.changes[key] = row, (graph.Change{Key: key, New: row}); v.wanted > 0 {
		v.wanted, v.frontier = v.wanted-1, key
	}
	return v.wanted != 0
}

func (v *view) Push(c graph.Change) {
	_, twice := v.changes[c.Key]
	require.False(v.t, twice, "a second change for one key: %v", c)
	require.LessOrEqual(v.t, c.Key, v.frontier, "a change past the frontier: %v", c)
	require.Equal(v.t, show(v.rows[c.Key]), show(c.Old), "the old row")
	require.NotEqual(v.t, show(c.Old), show(c.New), "a change of nothing")
	if v.rows[c.Key], v.changes[c.Key] = c.New, c; c.New == nil {
		delete(v.rows, c.Key)
	}
}

// trim keeps the first n rows.
func (v *view) trim(n int) {
	v.frontier = slices.Sorted(maps.Keys(v.rows))[n-1]
	maps.DeleteFunc(v.rows, func(key string, _ value.Row) bool { return key > v.frontier })
	v.Trim(v.frontier)
}

// upTo returns the rows at or before a key, in order.
func (v *view) upTo(last string) (rows []string) {
	for _, key := range slices.Sorted(maps.Keys(v.rows)) {
		if key <= last {
			rows = append(rows, show(v.rows[key]))
		}
	}
	return rows
}

// takeChanges describes what the views have been given since the last call, by view and key.
func (r *rig) takeChanges() (lines []string) {
	for _, name := range slices.Sorted(maps.Keys(r.views)) {
		changes := r.views[name].changes
		for _, key := range slices.Sorted(maps.Keys(changes)) {
			switch c := changes[key]; {
			case c.Old == nil:
				lines = append(lines, name+" + "+show(c.New))
			case c.New == nil:
				lines = append(lines, name+" - "+show(c.Old))
			default:
				lines = append(lines, name+" ~ "+show(c.Old)+" -> "+show(c.New))
			}
		}
		clear(changes)
	}
	return lines
}

func show(row value.Row) string {
	if row == nil {
		return "no row"
	}
	cells := make([]string, len(row))
	for i, v := range row {
		if cells[i] = v.String(); v.Class() == value.KindText {
			cells[i] = v.Text()
		}
	}
	return "(" + strings.Join(cells, " ") + ")"
}

// checkAgainstAFreshStart compares the views with those of new operators. Once all are read to their
// ends, it compares the state held too.
func (r *rig) checkAgainstAFreshStart(wiring, context string) {
	fresh, exhausted := newRig(r.t, r.tables, storage.Memory{}, r.recall, wiring), true
	for name, v := range r.views {
		require.NoError(r.t, fresh.open(name, v.args, -1))
		require.Equal(r.t, fresh.views[name].upTo(v.frontier), v.upTo(key.End), "view %s after %s", name, context)
		exhausted = exhausted && v.frontier == key.End
	}
	if exhausted && !strings.Contains(wiring, "readahead") { // how far that has read depends on the past
		require.Equal(r.t, fresh.held(), r.held(), "after %s", context)
	}
	fresh.finish()
}
