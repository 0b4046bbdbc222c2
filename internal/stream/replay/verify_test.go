package replay

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/freshet-db/freshet/internal/engine"
	"github.com/freshet-db/freshet/internal/sqlite"
	"github.com/freshet-db/freshet/internal/stream"
	"github.com/freshet-db/freshet/internal/value"
)

// claim returns the result of one query, as if it were a view's of another.
func claim(t require.TestingT, conn *sqlite.Conn, query string, names []string, args value.Row) *engine.Snapshot {
	a, err := ask(conn, query, args)
	require.NoError(t, err)
	snapshot := &engine.Snapshot{Columns: &engine.Columns{SQL: names, JSON: names}}
	for i, row := range a.rows {
		snapshot.Rows.Set(fmt.Sprintf("%06d", i), row)
	}
	return snapshot
}

func TestWhatIsADifference(t *testing.T) {
	conn, err := sqlite.Open(":memory:")
	require.NoError(t, err)
	defer conn.Close()
	require.NoError(t, conn.Script(`CREATE TABLE t (id INTEGER PRIMARY KEY, g, s);
		INSERT INTO t VALUES (1, 1, 'a'), (2, 2, 'b'), (3, 2, 'c'), (4, 2, 'd'), (5, 3, 'e');
		CREATE VIEW two (id) AS SELECT id FROM t ORDER BY g LIMIT 2`))
	const nested = `SELECT 7 AS k, (SELECT json_group_array(id) FROM (SELECT id FROM t ORDER BY %s)) AS ids`

	for _, c := range []struct{ query, result, difference string }{
		{`SELECT id FROM t WHERE id < 3`, `VALUES (2), (1)`, ""},
		{`SELECT id FROM t WHERE id < 3`, `VALUES (2), (2)`, `row 2 is {"id":2}, which SQLite does not have; it lacks {"id":1}`},
		{`SELECT id FROM t WHERE id < 3`, `VALUES (2)`, `it has 1 rows, and SQLite has 2; it lacks {"id":1}`},
		{`SELECT id FROM t WHERE id < 2`, `VALUES (1), (1)`, `one too many is {"id":1}`},
		{`SELECT id FROM t WHERE id < 2`, `VALUES (1.0)`, `row 1 is {"id":1.0}`},
		{`SELECT id FROM t LIMIT 2`, `VALUES (5), (3)`, ""},
		{`SELECT id FROM t LIMIT 2`, `VALUES (5), (6)`, `row 2 is {"id":6}`},
		{`SELECT id FROM t ORDER BY g; -- ties`, `VALUES (1), (3), (4), (2), (5)`, ""},
		{`SELECT id FROM t ORDER BY g`, `VALUES (1), (3), (4), (5), (2)`, `row 4 is {"id":5}, and SQLite's is {"id":4}`},
		{`SELECT id FROM t WHERE id > ? ORDER BY g LIMIT ? OFFSET ? - 1`, `VALUES (2), (4)`, ""},
		{`SELECT id FROM t WHERE id > ? ORDER BY g LIMIT ? OFFSET ? - 1`, `VALUES (1), (4)`, `row 1 is {"id":1}`},
		{`SELECT g, id FROM t UNION ALL SELECT 1, 9 ORDER BY g LIMIT 1`, `VALUES (1, 9)`, ""},
		{`VALUES (1), (2)`, `VALUES (1), (3)`, `row 2 is`},
		{`SELECT sum(id / 10.0) AS x FROM t`, `VALUES (1.5000000000000002)`, ""},
		{`SELECT sum(id / 10.0) AS x FROM t`, `VALUES (1.50001)`, `row 1 is`},
		{`SELECT g, sum(id) AS x FROM t WHERE g = 1 GROUP BY g`, `VALUES (1, 1.0)`, `row 1 is`},
		{`SELECT g, s, count(*) AS n FROM t WHERE g = 2 GROUP BY g`, `VALUES (2, 'c', 3)`, ""},
		{`SELECT g, s, count(*) AS n FROM t WHERE g = 2 GROUP BY g`, `VALUES (2, 'c', 4)`, `row 1 is`},
		{`SELECT g, s FROM t WHERE g = 1 GROUP BY g`, `VALUES (1, 'x')`, `row 1 is`},
		{`SELECT DISTINCT column1 COLLATE NOCASE AS s FROM (VALUES ('a'), ('A'))`, `VALUES ('A')`, ""},
		{`SELECT s FROM t WHERE id = 1`, `VALUES ('A')`, `row 1 is`},
		{`SELECT json_group_array(id) AS ids, group_concat(s) AS s FROM t`, `VALUES ('[2,1,5,4,3]', 'b,a,e,d,c')`, ""},
		{`SELECT json_group_array(id) AS ids FROM t`, `VALUES ('[2,1,5,4,4]')`, `row 1 is`},
		{fmt.Sprintf(nested, "id"), `VALUES (7, '[1,3,2,4,5]')`, `row 1 is`},
		{fmt.Sprintf(nested, "g"), `VALUES (7, '[1,3,2,4,5]')`, ""},
		{fmt.Sprintf(nested, "g LIMIT 2"), `VALUES (7, '[1,3]')`, ""},
		{fmt.Sprintf(nested, "g LIMIT 2"), `VALUES (8, '[1,3]')`, `row 1 is`},
		{`SELECT (SELECT s FROM t WHERE g = 2) AS s`, `VALUES ('c')`, ""},
		{`SELECT * FROM two`, `VALUES (1), (3)`, ""},
		{`SELECT * FROM (SELECT id FROM t ORDER BY id LIMIT 2)`, `VALUES (1), (3)`, `row 2 is`},
		{`SELECT unixepoch() AS now`, `VALUES (0)`, ""},
	} {
		args := value.Row{value.Int(0), value.Int(2), value.Int(3)}
		want, err := ask(conn, c.query, args)
		require.NoError(t, err, c.query)
		got := (&Verifier{conn: conn}).compare(claim(t, conn, c.result, want.columns, nil), c.query, args)
		if c.difference == "" {
			assert.Empty(t, got, "%s as %s", c.query, c.result)
		} else {
			assert.Contains(t, got, c.difference, "%s as %s", c.query, c.result)
		}
	}
}

// The same rows, stored in another order, lead SQLite to other answers that are just as right.
func TestSQLiteNeverDiffersFromItself(t *testing.T) {
	queries := []string{
		`SELECT a, b FROM t ORDER BY a LIMIT 3 OFFSET 1`,
		`SELECT b FROM t ORDER BY a DESC, c LIMIT 2`,
		`SELECT a, c, count(*) AS n, group_concat(b) AS bs FROM t GROUP BY a ORDER BY n LIMIT 2`,
		`SELECT DISTINCT c FROM t ORDER BY 1`,
		`SELECT a, (SELECT json_group_array(b) FROM (SELECT b FROM t u WHERE u.a = t.a ORDER BY c LIMIT 2)) AS bs FROM t`,
		`SELECT x.b, y.b AS other FROM t x JOIN t y USING (a) ORDER BY x.c LIMIT 4`,
		`SELECT a, sum(b / 10.0) AS s FROM (SELECT a, b FROM t ORDER BY c LIMIT 4) GROUP BY a`,
	}
	rapid.Check(t, func(t *rapid.T) {
		rows := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) string {
			return fmt.Sprintf("(%d, %d, '%s')", rapid.IntRange(0, 2).Draw(t, "a"), rapid.IntRange(0, 5).Draw(t, "b"),
				rapid.SampledFrom([]string{"x", "X", "y"}).Draw(t, "c"))
		}), 1, 8).Draw(t, "rows")
		var conns [2]*sqlite.Conn
		for i, order := range [][]string{rows, rapid.Permutation(rows).Draw(t, "shuffled")} {
			conn, err := sqlite.Open(":memory:")
			require.NoError(t, err)
			defer conn.Close()
			require.NoError(t, conn.Script(`CREATE TABLE t (a, b, c COLLATE NOCASE); INSERT INTO t VALUES `+strings.Join(order, ", ")))
			conns[i] = conn
		}
		query := rapid.SampledFrom(queries).Draw(t, "query")
		want, err := ask(conns[0], query, nil)
		require.NoError(t, err)
		require.Empty(t, (&Verifier{conn: conns[0]}).compare(claim(t, conns[1], query, want.columns, nil), query, nil))
	})
}

func TestVerifyNamesTheLineAndTheView(t *testing.T) {
	// The engine is right, so SQLite is given other rows.
	v := new(Verifier)
	defer v.Close()
	e, err := engine.OpenMemory(engine.Config{Record: func(step stream.Step) error {
		if step.Kind == stream.Tx && len(step.Changes) > 1 {
			step.Changes = step.Changes[1:]
		}
		return v.Mirror(step)
	}})
	require.NoError(t, err)
	defer e.Close()
	err = Play(t.Context(), e, strings.NewReader(start+`{"tx": [{"insert": "t", "row": {"id": 1}}]}
		{"tx": [{"insert": "t", "row": {"id": 2}}, {"insert": "t", "row": {"id": 3}}]}`), new(strings.Builder), Options{Verifier: v})
	assert.ErrorIs(t, err, ErrDiffers)
	assert.EqualError(t, err, `line 4: view "all" differs from SQLite: it has 3 rows, and SQLite has 2; one too many is {"id":2}`)
}
