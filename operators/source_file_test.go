package operators_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/freshet-db/freshet/graph"
	"github.com/freshet-db/freshet/internal/expr"
	"github.com/freshet-db/freshet/internal/key"
	"github.com/freshet-db/freshet/internal/schema"
	"github.com/freshet-db/freshet/internal/sqlite"
	"github.com/freshet-db/freshet/internal/value"
	"github.com/freshet-db/freshet/operators"
	"github.com/freshet-db/freshet/storage"
	"github.com/freshet-db/freshet/storage/filetable"
	"github.com/freshet-db/freshet/storage/table"
)

// sqlRig is a source that reads the SQLite table t (id, kind, n, body) in the order of its rowid.
type sqlRig struct {
	testing.TB
	stream
	conn   *sqlite.Conn
	graph  *graph.Graph
	source *operators.Source
}

func newSQLRig(t testing.TB, rows int, values string) *sqlRig {
	conn, err := sqlite.Open(":memory:")
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, conn.Close()) })
	require.NoError(t, conn.Script(fmt.Sprintf(`CREATE TABLE t (id INTEGER PRIMARY KEY, kind INTEGER, n, body TEXT); CREATE INDEX by_kind ON t (kind, n);
		WITH RECURSIVE s(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM s WHERE i < %d) INSERT INTO t SELECT 2 * i, %s FROM s; BEGIN`, rows, values)))
	return &sqlRig{TB: t, stream: stream{columns: []string{"id", "kind", "n", "body"}}, conn: conn, graph: graph.New(graph.NewSlots(storage.Memory{}))}
}

// wire takes the options by, where and tested, and a summary or nil.
func (r *sqlRig) wire(opts options, oldRows bool, summary *table.Summary) {
	described, err := schema.Load(r.conn, "t")
	require.NoError(r, err)
	byID := []expr.Term{{Expr: r.parse("id")}}
	path := &table.Path{Columns: r.positions(), Filter: r.parseList(opts["where"]), Order: byID, Sought: 1}
	if opts.has("by") {
		path.Equal, path.Sought = byID, 0
	}
	for _, name := range list(opts["tested"]) {
		path.Tested = append(path.Tested, slices.Index(r.columns, name))
	}
	opts["order"] = "id"
	reader := filetable.Tables{}.Table(&table.Session{Conn: r.conn}, described).Open(path, r.compiler())
	spec := operators.SourceSpec{Selection: r.selection(opts), Reader: reader, Selects: true, Used: r.positions(), Tested: path.Tested}
	if summary != nil {
		summary.Filter = path.Filter
		spec.Summarizer = reader.(table.Delegate).Summarizer(summary)
	}
	r.source = operators.NewFileSource(r.graph, spec, operators.RecallSpec{Columns: r.positions(), Locator: r.keyer("id"), OldRows: oldRows})
}

func (r *sqlRig) open(root graph.Operator, args ...value.Value) *view {
	v := &view{t: r, rows: map[string]value.Row{}, changes: map[string]graph.Change{}}
	require.NoError(r, r.graph.Do(r.Context(), func() {
		v.Partition = root.Open(args, v)
		v.read(-1)
	}))
	return v
}

func (r *sqlRig) rows(sql string) []value.Row {
	rows, err := r.conn.Rows(sql)
	require.NoError(r, err)
	return rows
}

// write runs statements, and pushes what they change.
func (r *sqlRig) write(sql string, views ...*view) {
	changes := map[int64]table.Change{}
	for _, row := range r.rows("SELECT * FROM t") {
		changes[row[0].Int()] = table.Change{Old: row}
	}
	require.NoError(r, r.conn.Script(sql))
	for _, row := range r.rows("SELECT * FROM t") {
		changes[row[0].Int()] = table.Change{Old: changes[row[0].Int()].Old, New: row}
	}
	var fed []table.Change
	for _, id := range slices.Sorted(maps.Keys(changes)) {
		if c := changes[id]; !value.SameRow(c.Old, c.New) {
			c.Locator = string(key.Term{}.Append(nil, value.Int(id)))
			fed = append(fed, c)
		}
	}
	for _, v := range views {
		clear(v.changes)
	}
	r.source.Feed(fed, nil)
	require.NoError(r, r.graph.Push())
}

func (r *sqlRig) expect(v *view, sql string) {
	var want []string
	for _, row := range r.rows(sql) {
		want = append(want, show(row))
	}
	require.Equal(r, want, v.upTo(key.End))
}

func TestAnOffsetHoldsOnlyItsMargin(t *testing.T) {
	const offset, margin = 100, 4
	r, random := newSQLRig(t, 160, "i % 4, i, ''"), rand.New(rand.NewPCG(1, 1))
	r.wire(options{"where": "kind>0"}, true, nil)
	take := operators.NewTakeWithMargin(r.graph, r.source, func(value.Row) (int64, int64) { return 3, offset }, margin)
	v := r.open(take)
	require.EqualValues(t, margin+3, r.source.Node().Read)
	for range 200 {
		from := random.IntN(330)
		r.write(fmt.Sprintf([]string{
			"DELETE FROM t WHERE id BETWEEN %d AND %d",
			"INSERT OR IGNORE INTO t WITH RECURSIVE s(i) AS (SELECT %d UNION ALL SELECT i + 1 FROM s WHERE i < %d) SELECT i, 1, 0, '' FROM s",
			"UPDATE t SET kind = (kind + 1) %% 2 WHERE id BETWEEN %d AND %d",
		}[random.IntN(3)], from, from+random.IntN(30)), v)
		r.expect(v, "SELECT * FROM t WHERE kind > 0 ORDER BY id LIMIT 3 OFFSET 100")
		require.LessOrEqual(t, take.Node().Held, 2*margin+3)
	}
}

func TestTestedColumnsAreNotPassedOn(t *testing.T) {
	for _, oldRows := range []bool{false, true} {
		r, random := newSQLRig(t, 60, "0, 0, char(97 + i % 4)"), rand.New(rand.NewPCG(1, 1))
		r.wire(options{"where": "body>$1", "tested": "body"}, oldRows, nil)
		many, few := r.open(r.source, value.Text("a")), r.open(r.source, value.Text("c"))
		for range 60 {
			set := []string{"body = NULL", "body = 'b'", "body = 'd'", "body = 'e'", "n = n + 1", "id = -id"}[random.IntN(6)]
			r.write(fmt.Sprintf("UPDATE t SET %s WHERE id %% 7 = %d", set, random.IntN(13)-6), many, few)
			r.expect(many, "SELECT id, kind, n, NULL FROM t WHERE body > 'a' ORDER BY id")
			r.expect(few, "SELECT id, kind, n, NULL FROM t WHERE body > 'c' ORDER BY id")
		}
		require.NoError(t, r.graph.Do(t.Context(), func() {
			many.Close()
			few.Close()
		}))
		require.Zero(t, r.source.Node().Held)
	}
}

func TestFirstTotalsComeFromSQLite(t *testing.T) {
	for _, c := range []struct {
		name, n, by string
		read        int
	}{
		{"along an index", "nullif(i % 7, 0)", "kind", 3},
		{"text that is an integer", "'' || i", "kind", 3},
		{"where SQLite would sort", "i", "body", 75},
		{"reals", "iif(i = 90, 0.5, i)", "kind", 75},
		{"text that is no number", "iif(i = 90, 'x', i)", "kind", 75},
		{"a sum that overflows on the way", "iif(i < 50, -1, 1) * (1 << 60)", "kind", 75},
	} {
		t.Run(c.name, func(t *testing.T) {
			r := newSQLRig(t, 100, "i % 4, "+c.n+", i % 5")
			r.wire(options{"where": "kind>$1"}, true, &table.Summary{
				Keys: []expr.Term{{Expr: r.parse(c.by)}}, Totals: []table.Total{{}, {Of: r.parse("n"), Sums: true}},
				Shared: []int{slices.Index(r.columns, c.by)}, Added: []int{2},
			})
			spec, _ := r.aggregation(options{"by": c.by, "calls": "count(),avg(n)", "carry": c.by})
			v := r.open(operators.NewAggregate(r.graph, r.source, spec), value.Int(0))
			require.EqualValues(t, c.read, r.source.Node().Read)
			query := "SELECT count(*), avg(n), " + c.by + " FROM t WHERE kind > 0 GROUP BY 3"
			for _, write := range []string{"", "DELETE FROM t WHERE id > 120", "DELETE FROM t WHERE kind = 1"} {
				r.write(write, v)
				r.expect(v, query)
			}
		})
	}
}

type discard struct{}

func (discard) Row(string, value.Row) bool { return true }
func (discard) Push(graph.Change)          {}

// BenchmarkLookupOnAFile opens and reads a partition for each rowid, as a join does.
func BenchmarkLookupOnAFile(b *testing.B) {
	const rows = 50_000
	r := newSQLRig(b, rows, "i % 4, i, 'a few words'")
	args := make([]value.Row, rows)
	for i := range args {
		args[i] = value.Row{value.Int(int64(2 + i*7919%rows*2))}
	}
	b.ReportAllocs()
	for i := 0; b.Loop(); i++ {
		if i%rows == 0 {
			r.graph = graph.New(graph.NewSlots(storage.Memory{}))
			r.wire(options{"by": "id"}, false, nil)
		}
		r.source.Open(args[i%rows], discard{}).Read()
	}
}
