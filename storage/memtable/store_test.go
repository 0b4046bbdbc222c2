package memtable

import (
	"fmt"
	"math"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	modernc "modernc.org/sqlite"

	"github.com/freshet-db/freshet/internal/expr"
	"github.com/freshet-db/freshet/internal/key"
	"github.com/freshet-db/freshet/internal/mutation"
	"github.com/freshet-db/freshet/internal/sqlite"
	"github.com/freshet-db/freshet/internal/value"
	"github.com/freshet-db/freshet/storage/table"
)

func openConn(t *testing.T) *sqlite.Conn {
	driver := &modernc.Driver{}
	require.NoError(t, driver.RegisterCollationUtf8("initial", func(a, b string) int { return strings.Compare(initial(a), initial(b)) }))
	opened, err := driver.Open(":memory:")
	require.NoError(t, err)
	conn, err := sqlite.Wrap(opened)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, conn.Close()) })
	return conn
}

func initial(s string) string { return s[:min(len(s), 1)] }

func define(t *testing.T, sql string) *Store {
	s, err := New(openConn(t))
	require.NoError(t, err)
	require.NoError(t, s.Define(t.Context(), sql))
	return s
}

// change makes a change of table t. The columns are separated by spaces.
func change(op mutation.Op, columns string, values ...any) mutation.Change {
	c := mutation.Change{Op: op, Target: &mutation.Target{Table: "t", Columns: strings.Fields(columns)}}
	for _, given := range values {
		v, err := value.Of(given)
		if err != nil {
			panic(err)
		}
		c.Values = append(c.Values, v)
	}
	return c
}

func insert(columns string, values ...any) mutation.Change {
	return change(mutation.Insert, columns, values...)
}

func remove(id any) mutation.Change { return change(mutation.Delete, "id", id) }

// apply returns the net changes of table t.
func apply(t *testing.T, s *Store, changes ...mutation.Change) (net []string) {
	t.Helper()
	err := s.Apply(t.Context(), changes)
	require.NoError(t, err)
	for _, c := range s.Named("t").changes {
		net = append(net, fmt.Sprint(c.Old, " -> ", c.New))
	}
	return net
}

// collected is the rows that a reader gave.
type collected []string

func (c *collected) Visit(_ string, row value.Row) bool {
	*c = append(*c, fmt.Sprint(row))
	return true
}

func read(t require.TestingT, r table.Reader, span table.Range) []string {
	var rows collected
	require.NoError(t, r.Read(span, &rows))
	return rows
}

func contents(t require.TestingT, s *Store) []string {
	rows := read(t, s.Named("t").Whole(nil, nil), table.Range{})
	require.Len(t, rows, s.Named("t").Len())
	slices.Sort(rows)
	return rows
}

const people = "CREATE TABLE t (id INTEGER PRIMARY KEY, name TEXT NOT NULL, age INT)"

func TestABadChangeUndoesItsWholeTransaction(t *testing.T) {
	s := define(t, people+`; CREATE TABLE other (id); CREATE VIEW v AS SELECT 1 AS id;
		CREATE TABLE made (id INTEGER PRIMARY KEY, a, b AS (a + 1) NOT NULL)`)
	apply(t, s, insert("id name", 1, "ann"), insert("id name", 2, "bob"))
	on := func(table string, c mutation.Change) mutation.Change {
		c.Target.Table = table
		return c
	}
	for _, bad := range []struct {
		change  mutation.Change
		is      error
		message string
	}{
		{insert("id name", 1, "x"), mutation.ErrDuplicateKey, `table "t": duplicate key: id = 1`},
		{insert("id name age", "3", "x", 0), mutation.ErrDuplicateKey, "id = 3"},
		{remove(2), mutation.ErrMissingRow, "id = 2"},
		{change(mutation.Update, "id age", 9, 0), mutation.ErrMissingRow, "id = 9"},
		{change(mutation.Upsert, "name", "x"), mutation.ErrMissingKey, `table "t"`},
		{insert("id", 9), mutation.ErrNotNull, `"name"`},
		{change(mutation.Update, "id name age", 1, nil, 0), mutation.ErrNotNull, `"name"`},
		{on("made", insert("a", nil)), mutation.ErrNotNull, "made.b"},
		{insert("id nick", 9, "x"), mutation.ErrUnknownColumn, `"nick"`},
		{on("u", insert("id", 9)), mutation.ErrUnknownTable, `"u"`},
		{on("v", insert("id", 9)), mutation.ErrUnknownTable, `"v"`},
		{on("made", insert("a b", 1, 2)), nil, `column "b" is generated`},
		{insert("id ROWID", 8, 9), nil, `"ROWID" is given twice`},
		{insert("id name age", "nine", "x", 0), nil, `column "id" takes only integers, not 'nine'`},
		{insert("id name age", 9.5, "x", 0), nil, "takes only integers"},
		{insert("id name age", 9, "x"), nil, "2 values for 3 columns"},
		{change(99, "id", 1), nil, "unknown operation"},
		{mutation.Change{}, nil, "names no table"},
	} {
		err := s.Apply(t.Context(), []mutation.Change{
			change(mutation.Update, "id age", 1, 30), remove(2), insert("name id", "cy", 3), on("other", insert("id", 1)), bad.change,
		})
		require.ErrorContains(t, err, bad.message)
		if bad.is != nil {
			require.ErrorIs(t, err, bad.is)
		}
		for _, table := range s.changed {
			require.Empty(t, table.changes)
		}
		require.Equal(t, []string{"[1 'ann' NULL]", "[2 'bob' NULL]"}, contents(t, s), bad.message)
		require.Zero(t, s.Named("other").Len())
	}
}

func TestChangesAreNetted(t *testing.T) {
	s := define(t, people)
	require.Equal(t, []string{"[] -> [1 'ann' 30]", "[] -> [3 'cy' NULL]"}, apply(t, s,
		insert("id name", 1, "ann"), change(mutation.Update, "id age", 1, 30),
		insert("id name", 2, "bob"), remove(2), change(mutation.Upsert, "id name", 3, "cy")))
	require.Equal(t, []string{"[1 'ann' 30] -> [1 'anna' NULL]"}, apply(t, s,
		remove(1), insert("id name", 1, "anna"), change(mutation.DeleteIfPresent, "id", 2)))
	require.Equal(t, []string{"[3 'cy' NULL] -> []"}, apply(t, s, change(mutation.Clear, ""), insert("id name", 1, "anna")))
	require.Empty(t, apply(t, s, change(mutation.Update, "id age", 1, 5), change(mutation.Update, "id age", 1, nil)))
}

func TestARowGetsAffinityDefaultsAndGeneratedColumns(t *testing.T) {
	s := define(t, `CREATE TABLE t (id INTEGER PRIMARY KEY, price REAL, code TEXT DEFAULT 7, n INT DEFAULT (1 + 1),
		total AS (price * n), UNIQUE (code), CHECK (n < 0), FOREIGN KEY (n) REFERENCES nowhere)`)
	apply(t, s, insert("price", "3"), insert("id price n", 5.0, 1, "4"), change(mutation.Update, "id n", "1", 3))
	require.Equal(t, []string{"[1 3.0 '7' 3 9.0]", "[5 1.0 '7' 4 4.0]"}, contents(t, s))
	require.False(t, s.Named("t").Schema.Indexes[0].Unique, "what is not checked may not be relied on")
}

func TestRowidsAreAssignedAsSQLiteDoes(t *testing.T) {
	for declared, want := range map[string][]string{
		"id INTEGER PRIMARY KEY":                     {"[-4]", "[-5]"},
		"id INTEGER PRIMARY KEY AUTOINCREMENT":       {"[-5]", "[101]"},
		"id INTEGER, PRIMARY KEY (id AUTOINCREMENT)": {"[-5]", "[101]"},
	} {
		s := define(t, "CREATE TABLE t ("+declared+")")
		apply(t, s, insert("id", -5), insert("id", 100), remove(100))
		err := s.Apply(t.Context(), []mutation.Change{insert("id", math.MaxInt64), insert("")})
		require.ErrorIs(t, err, errNoRowid)
		apply(t, s, insert(""))
		require.Equal(t, want, contents(t, s), declared)
	}
}

func TestAKeyMayUseTheUsersCollation(t *testing.T) {
	const definition = "CREATE TABLE t (id TEXT PRIMARY KEY COLLATE initial, n)"
	s := define(t, "")
	require.ErrorContains(t, s.Define(t.Context(), definition), "needs collation INITIAL")

	collation := &value.Collation{Name: "INITIAL", Key: initial}
	s.Collations = map[string]*value.Collation{"INITIAL": collation}
	require.NoError(t, s.Define(t.Context(), definition))
	apply(t, s, insert("id n", "ann", 1), change(mutation.Upsert, "id n", "amy", 2))
	bucket := key.Term{Collation: collation, Identity: true}.Append(nil, value.Text("al"))
	require.Equal(t, []string{"['ann' 2]"}, read(t, s.Named("t").ByKey(), table.Range{Bucket: string(bucket)}))
	require.Empty(t, read(t, s.Named("t").ByKey(), table.Range{Bucket: string(bucket), From: string(bucket), After: true}))
}

func TestDefineDoesAllOrNothing(t *testing.T) {
	s := define(t, people+" /* a comment may run to the end")
	apply(t, s, insert("name", "ann"))
	const good = "CREATE TABLE fresh (a); CREATE INDEX by_age ON t (age); CREATE VIEW names AS SELECT name FROM t;"
	for bad, message := range map[string]string{
		"CREATE TABEL u (a)":                    "syntax error",
		"CREATE TABLE T (a)":                    "already exists",
		"CREATE INDEX i ON t (missing)":         "missing",
		"CREATE TABLE u (rowid, _rowid_, oid)":  "needs a primary key",
		"INSERT INTO t VALUES (2, 'bob', NULL)": ErrDefinition.Error(),
		"DROP TABLE t":                          ErrDefinition.Error(),
		"COMMIT":                                ErrDefinition.Error(),
		"CREATE TEMP TABLE u (a)":               ErrDefinition.Error(),
		"CREATE TABLE temp.u (a)":               ErrDefinition.Error(),
		"CREATE TABLE u AS SELECT 1":            ErrDefinition.Error(),
		"CREATE VIRTUAL TABLE u USING fts5(a)":  ErrDefinition.Error(),
	} {
		require.ErrorContains(t, s.Define(t.Context(), good+bad), message, bad)
		for _, name := range []string{"fresh", "names", "u"} {
			described, err := s.Describe(name)
			require.NoError(t, err)
			require.Nil(t, described, bad)
		}
		require.Empty(t, s.Named("t").Schema.Indexes)
	}

	require.NoError(t, s.Define(t.Context(), good+"CREATE TABLE IF NOT EXISTS T (other); CREATE VIEW IF NOT EXISTS t AS SELECT 1"))
	require.NotNil(t, s.Named("FRESH"))
	require.Len(t, s.Named("t").Schema.Indexes, 1)
	require.Equal(t, []string{"[1 'ann' NULL]"}, contents(t, s))
	view, err := s.Describe("names")
	require.NoError(t, err)
	require.Equal(t, "name", view.Columns[0].Name)
}

func keyer(columns ...expr.ID) expr.Keyer {
	var terms []expr.Term
	for _, id := range columns {
		terms = append(terms, expr.Term{Expr: expr.Ref(id, "", expr.Traits{})})
	}
	return expr.Compiler{Row: []expr.ID{0, 1, 2, 3, 4, 5, 6, 7}}.Keyer(terms)
}

func keyOf(v value.Value) string { return string(key.Term{}.Append(nil, v)) }

func TestAnIndexFollowsItsTable(t *testing.T) {
	s := define(t, people)
	apply(t, s, insert("name age", "ann", 40), insert("name age", "ann", 30), insert("name", "ann"), insert("name age", "bob", 1))
	known := func(row, _ value.Row) bool { return !row[2].IsNull() }
	index := s.Named("t").Index(IndexSpec{Name: "by name and age", Filter: known, Bucket: keyer(1), Order: keyer(2, 0)})
	anns := table.Range{Bucket: keyOf(value.Text("ann"))}
	require.Equal(t, []string{"[2 'ann' 30]", "[1 'ann' 40]"}, read(t, index, anns))

	apply(t, s, change(mutation.Update, "id age", 3, 35), change(mutation.Update, "id name", 4, "ann"), remove(2))
	require.Equal(t, []string{"[4 'ann' 1]", "[3 'ann' 35]", "[1 'ann' 40]"}, read(t, index, anns))
	require.Equal(t, 1, index.buckets.Len())

	anns.From = keyOf(value.Int(35)) + keyOf(value.Int(3))
	require.Equal(t, []string{"[3 'ann' 35]", "[1 'ann' 40]"}, read(t, index, anns))
	anns.After = true
	require.Equal(t, []string{"[1 'ann' 40]"}, read(t, index, anns))
}

func TestEqualIndexesAreSharedUntilTheirLastRelease(t *testing.T) {
	s := define(t, people)
	open := func(name, declared string) *Index {
		return s.Named("t").Index(IndexSpec{Name: name, Order: keyer(0), Declared: declared})
	}
	first, second := open("a", ""), open("a", "")
	require.Same(t, first, second)
	first.Release()
	require.Equal(t, 1, s.Indexes())
	second.Release()
	require.Zero(t, s.Indexes())

	// Of those that stand for one CREATE INDEX, the last to be released is kept up.
	older, newer := open("b", "t.by_age"), open("c", "t.by_age")
	older.Release()
	newer.Release()
	open("a", "").Release()
	require.Equal(t, 1, s.Indexes())
	apply(t, s, insert("name", "ann"))
	require.Same(t, newer, open("c", "t.by_age"))
	require.Equal(t, []string{"[1 'ann' NULL]"}, read(t, newer, table.Range{}))
}

func liveHeap() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestMemoryIsReturnedAfterABigTransaction(t *testing.T) {
	const rows = 50_000
	many := func(c mutation.Change, from int) (changes []mutation.Change) {
		for i := from; i < rows; i++ {
			c.Values = value.Row{value.Int(int64(i))}
			changes = append(changes, c)
		}
		return changes
	}
	for _, declared := range []string{"id INTEGER PRIMARY KEY", "id INT PRIMARY KEY"} {
		s := define(t, "CREATE TABLE t ("+declared+")")
		index := s.Named("t").Index(IndexSpec{Bucket: keyer(0), Order: keyer(0)})
		before := liveHeap()
		requireReturned := func(err error) {
			s.Release()
			require.Less(t, liveHeap()-before, int64(4*rows), "%s, after error %v", declared, err)
		}

		err := s.Apply(t.Context(), append(many(insert("id"), 0), insert("id", 0)))
		require.ErrorIs(t, err, mutation.ErrDuplicateKey)
		requireReturned(err)

		err = s.Apply(t.Context(), many(insert("id"), 0))
		require.NoError(t, err)
		err = s.Apply(t.Context(), append(many(remove(0), 3), remove(0)))
		require.NoError(t, err)
		require.Len(t, s.Named("t").changes, rows-2)
		requireReturned(err)

		// The rows that are left have moved, and can still be found.
		require.Equal(t, []string{"[2]"}, read(t, index, table.Range{Bucket: keyOf(value.Int(2))}))
		require.Equal(t, []string{"[1] -> []"}, apply(t, s, remove(1)))
		require.Equal(t, []string{"[2]"}, contents(t, s))
	}
}
