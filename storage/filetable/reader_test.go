package filetable_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/freshet-db/freshet/internal/expr"
	"github.com/freshet-db/freshet/internal/key"
	"github.com/freshet-db/freshet/internal/schema"
	"github.com/freshet-db/freshet/internal/sqlite"
	"github.com/freshet-db/freshet/internal/value"
	"github.com/freshet-db/freshet/storage/filetable"
	"github.com/freshet-db/freshet/storage/table"
)

// fixture is a table t (id, a, b, c, d) with one index, on (a, b DESC, c). ID 5 is an argument.
type fixture struct {
	*testing.T
	conn     *sqlite.Conn
	schema   *schema.Table
	compiler expr.Compiler
	rejected error
	asked    int // calls that went to SQLite one by one
	steps    int // thousands of SQLite's instructions
}

var (
	id, a, b, c, d = column(0), column(1), column(2), column(3), column(4)
	argument       = column(5)
)

func column(at int) *expr.Expr   { return expr.Ref(expr.ID(at), fmt.Sprint("c", at), expr.Traits{}) }
func number(n int) *expr.Expr    { return expr.Constant(value.Int(int64(n))) }
func asc(e *expr.Expr) expr.Term { return expr.Term{Expr: e} }

func newFixture(t *testing.T, rows int, values string) *fixture {
	conn, err := sqlite.Open(":memory:")
	require.NoError(t, err)
	f := &fixture{T: t, conn: conn}
	t.Cleanup(func() {
		conn.InterruptWhen(nil)
		require.NoError(t, conn.Close())
	})
	require.NoError(t, conn.Script(fmt.Sprintf(`CREATE TABLE t (id INTEGER PRIMARY KEY, a INTEGER, b TEXT, c, d);
		WITH RECURSIVE s(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM s WHERE i < %d) INSERT INTO t SELECT i, %s FROM s;
		CREATE INDEX abc ON t (a, b DESC, c)`, rows, values)))
	f.schema, err = schema.Load(conn, "t")
	require.NoError(t, err)
	f.compiler = expr.Compiler{
		Row: []expr.ID{0, 1, 2, 3, 4}, Args: []expr.ID{5}, Fail: func(err error) { f.rejected = err },
		SQLite: func(sql string, args value.Row) (value.Value, error) {
			f.asked++
			return conn.Value(sql, args...)
		},
	}
	conn.InterruptWhen(func() bool {
		f.steps++
		return false
	})
	return f
}

func (f *fixture) path(sorted int, order ...expr.Term) *table.Path {
	return &table.Path{
		Index: f.schema.Indexes[0], Keys: []expr.Term{asc(a), {Expr: b, Term: key.Term{Desc: true}}, asc(c)},
		Columns: []int{0, 1, 2, 3, 4}, Order: order, Sought: len(order), Sorted: sorted,
	}
}

// collector takes up to most rows.
type collector struct {
	most, failed int
	keys         []string
	rows         []value.Row
}

func (c *collector) Visit(key string, row value.Row) bool {
	if row == nil {
		c.failed++
	} else {
		c.keys, c.rows = append(c.keys, key), append(c.rows, row)
	}
	return len(c.keys) < c.most
}

func (f *fixture) open(path *table.Path) table.ReadCloser {
	return filetable.Tables{}.Table(&table.Session{Conn: f.conn}, f.schema).Open(path, f.compiler)
}

func (f *fixture) read(path *table.Path, span table.Range, most int) *collector {
	got := &collector{most: most}
	f.steps = 0
	require.NoError(f, f.open(path).Read(span, got))
	return got
}

func (c *collector) ids() (ids []int64) {
	for _, row := range c.rows {
		ids = append(ids, row[0].Int())
	}
	return ids
}

func TestReadsEqualASortInGo(t *testing.T) {
	f := newFixture(t, 120, `nullif(i * i % 11 - 3, 0), nullif(substr('-ab', i % 7, 1), 'b'),
		CASE i % 5 WHEN 0 THEN 1.5 WHEN 1 THEN 'x' WHEN 2 THEN -9e999 WHEN 3 THEN 2 END, nullif(i % 4, 2)`)
	all, err := f.conn.Rows("SELECT * FROM t")
	require.NoError(t, err)
	r, rounds := rand.New(rand.NewPCG(1, 2)), 400
	if os.Getenv("FRESHET_LONG") == "1" {
		rounds = 50_000
	}
	filters := []*expr.Expr{
		expr.New(expr.Ne, d, argument), expr.New(expr.In, a, number(-2), number(1), number(2), argument), expr.New(expr.Gt, id, number(30)),
		expr.Function("length", []*expr.Expr{b}), expr.New(expr.IsNot, expr.New(expr.Plain, c), number(2)),
	}
	for range rounds {
		served, equal := []*expr.Expr{a, b, c, id}, r.IntN(2)
		sorted := []*expr.Expr{d, expr.New(expr.Mod, id, number(3)), id}[r.IntN(4):]
		if len(sorted) > 0 {
			served = served[:equal+r.IntN(3)]
		}
		var order []expr.Term
		for _, e := range slices.Concat(served[equal:], sorted) {
			order = append(order, expr.Term{Expr: e, Term: key.Term{Desc: r.IntN(2) == 0, NullsHigh: r.IntN(3) == 0}})
		}
		path := f.path(len(sorted), order...)
		path.Equal, path.Chunk = []expr.Term{asc(a)}[:equal], r.IntN(4)
		path.Filter = slices.DeleteFunc(slices.Clone(filters), func(*expr.Expr) bool { return r.IntN(4) > 0 })
		bucket, keyer, test := f.compiler.Keyer(path.Equal), f.compiler.Keyer(order), f.compiler.Test(path.Filter)
		near := all[r.IntN(len(all))]
		edge := func() string {
			row := near
			if r.IntN(2) == 0 {
				row = all[r.IntN(len(all))]
			}
			return string(keyer[:r.IntN(len(keyer)+1)].Append(nil, row, nil)) + []string{"", "", key.End}[r.IntN(3)]
		}
		span := table.Range{Bucket: string(bucket.Append(nil, near, nil)), From: edge(), To: edge(), Args: value.Row{value.Int(1)}}
		if r.IntN(3) == 0 {
			span.From, span.After = string(keyer.Append(nil, near, nil)), true
		}
		var want []string
		for _, row := range all {
			k := string(keyer.Append(nil, row, nil))
			within := (k > span.From || k == span.From && !span.After) && (span.To == "" || k < span.To)
			if within && string(bucket.Append(nil, row, nil)) == span.Bucket && test.Passes(row, span.Args) {
				want = append(want, k)
			}
		}
		slices.Sort(want)
		most := 1 + r.IntN(len(all))
		require.Equal(t, append([]string(nil), want[:min(most, len(want))]...), f.read(path, span, most).keys, "%v %+v %q", order, path, span)
	}
}

func TestSQLiteDoesTheWork(t *testing.T) {
	f := newFixture(t, 20_000, "i / 5000, nullif(i % 1000, 0), i, i * 7919 % 20011")
	byIndex := []expr.Term{asc(a), {Expr: b, Term: key.Term{Desc: true}}, asc(c), asc(id)}

	// Rows that fail are not decoded, and those that pass are not tested again.
	path := f.path(0, byIndex...)
	path.Filter = []*expr.Expr{expr.Function("glob", []*expr.Expr{argument, d})}
	span := table.Range{Args: value.Row{value.Text("1234?")}}
	got := f.read(path, span, 100)
	require.Equal(t, []int{10, 0, 0}, []int{len(got.rows), got.failed, f.asked})

	// A filter ends with the range.
	span.To = string(f.compiler.Keyer(byIndex[:2]).Append(nil, value.Row{1: value.Int(0), 2: value.Text("990")}, nil))
	f.read(path, span, 100)
	require.Less(t, f.steps, 2)

	// No run of ties is sorted for NULLS LAST, or for a term that goes against the index.
	for _, term := range []key.Term{{}, {NullsHigh: true}, {Desc: true, NullsHigh: true}} {
		f.read(f.path(0, asc(a), expr.Term{Expr: b, Term: term}, asc(c), asc(id)), table.Range{}, 10)
		require.Less(t, f.steps, 3, "%+v", term)
	}

	// Going on after a key takes one pass, as the first read does.
	path = f.path(3, asc(b), asc(d), asc(id))
	path.Index, path.Keys, path.Chunk = nil, nil, 10
	got = f.read(path, table.Range{}, 10)
	pass := f.steps
	f.read(path, table.Range{From: got.keys[9], After: true}, 10)
	require.Less(t, f.steps, 3*pass)
}

func TestGoDecidesWhichErrorsCount(t *testing.T) {
	f := newFixture(t, 6, "i, iif(i = 4, '{', '[1]'), i <> 4, 0")
	path := f.path(0, asc(a), asc(b), asc(c), asc(id))
	parses := expr.Function("json_array_length", []*expr.Expr{b})

	// SQLite gets only the second condition, and fails on a row that the first guards.
	path.Filter = []*expr.Expr{expr.New(expr.Plain, c), parses}
	require.Equal(t, []int64{1, 2, 3, 5, 6}, f.read(path, table.Range{}, 10).ids())
	require.NoError(t, f.rejected)

	// An argument fails only if a row reaches it.
	path.Filter = []*expr.Expr{d, expr.New(expr.Eq, a, expr.Function("json_array_length", []*expr.Expr{argument}))}
	require.Empty(t, f.read(path, table.Range{Args: value.Row{value.Text("{")}}, 10).rows)
	require.NoError(t, f.rejected)

	path.Filter = []*expr.Expr{parses, c}
	f.read(path, table.Range{}, 10)
	require.ErrorContains(t, f.rejected, "malformed JSON")

	f.rejected = nil
	f.read(f.path(2, asc(parses), asc(id)), table.Range{}, 10)
	require.ErrorContains(t, f.rejected, "malformed JSON")
}

func TestTheClockIsNoticed(t *testing.T) {
	f := newFixture(t, 3, "i, iif(i = 2, 'now', '2020-01-01'), 0, 0")
	var asked []string
	f.compiler.SQLite = func(sql string, args value.Row) (value.Value, error) {
		asked = append(asked, fmt.Sprint(args))
		return f.conn.Value(sql, args...)
	}
	path := f.path(0, asc(a), asc(b), asc(c), asc(id))
	path.Filter = []*expr.Expr{expr.New(expr.Lt, expr.Function("date", []*expr.Expr{b}), expr.Constant(value.Text("2021")))}
	require.Equal(t, []int64{1, 3}, f.read(path, table.Range{}, 10).ids())
	require.Contains(t, strings.Join(asked, ""), "now", "the evaluator, which refuses the clock, gets to see it")
}

func TestAFilteredReadIsInterrupted(t *testing.T) {
	f := newFixture(t, 5000, "i, i, i, i")
	f.conn.InterruptWhen(func() bool { return true })
	path := f.path(0, asc(a), asc(b), asc(c), asc(id))
	path.Filter = []*expr.Expr{expr.Function("glob", []*expr.Expr{expr.Constant(value.Text("x*")), b})}
	got := &collector{most: 1}
	require.ErrorContains(t, f.open(path).Read(table.Range{}, got), "interrupt")
	require.Zero(t, got.failed)
}
