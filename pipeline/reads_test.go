package pipeline_test

import (
	"fmt"
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/freshet-db/freshet/internal/engine"
	"github.com/freshet-db/freshet/internal/value"
)

func fileOf(t *testing.T, schema string, rows int, values string) store {
	s := openFile(t, schema)
	s.exec(t, fmt.Sprintf("WITH RECURSIVE s(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM s WHERE i < %d) INSERT INTO t SELECT %s FROM s", rows, values))
	return s
}

func (s store) exec(t *testing.T, sql string) {
	_, err := s.db.SQL().ExecContext(t.Context(), sql)
	require.NoError(t, err)
}

// expectIntegers compares a view with its query, whose columns are integers.
func (s store) expectIntegers(t *testing.T, view *engine.View, query string, args ...any) {
	rows, err := s.db.SQL().QueryContext(t.Context(), query, args...)
	require.NoError(t, err)
	defer rows.Close()
	var want []value.Row
	for rows.Next() {
		var a, b int64
		require.NoError(t, rows.Scan(&a, &b))
		want = append(want, value.Row{value.Int(a), value.Int(b)})
	}
	require.NoError(t, rows.Err())
	require.Equal(t, fmt.Sprint(want), fmt.Sprint(rowsOf(t, view)))
}

func TestSQLiteGoesOverTheRowsThatAViewDoesNotShow(t *testing.T) {
	s := fileOf(t, "CREATE TABLE t (id INTEGER PRIMARY KEY, owner INTEGER, kind INTEGER, n INTEGER, body TEXT); CREATE INDEX owned ON t (owner, kind, n)",
		10_000, "i, i % 2, i % 5, i * 7919 % 10007, 'text ' || i")
	for i, query := range []string{
		"SELECT kind, sum(n) FILTER (WHERE n > 5) FROM t WHERE owner = ?1 GROUP BY kind ORDER BY kind",
		"SELECT count(*), sum(n) FROM t WHERE body LIKE 'text%' AND n > ?1",
		"SELECT id, n FROM t WHERE kind <> ?1 ORDER BY id LIMIT 5 OFFSET 7000",
		"SELECT id, n FROM t WHERE kind <> ?1 ORDER BY n % 1000 DESC, id LIMIT 5",
		"SELECT id, n FROM t WHERE body GLOB '*999' || ?1 ORDER BY id",
	} {
		view := s.watch(t, query, 1)
		s.expectIntegers(t, view, query, 1)
		s.exec(t, fmt.Sprintf("DELETE FROM t WHERE id %% 500 = %d; UPDATE t SET n = n + 999, kind = 2 WHERE id %% 700 = %[1]d", i))
		s.expectIntegers(t, view, query, 1)
		require.Less(t, s.Stats().RowsRead, int64(500), query)
		require.Less(t, s.Stats().Held, 1000, query)
		view.Close()
	}
}

func TestValuesThatAreOnlyTestedAreNotFetched(t *testing.T) {
	const rows, size = 20, 200_000
	s := fileOf(t, "CREATE TABLE t (id INTEGER PRIMARY KEY, n INTEGER, body TEXT)", rows, fmt.Sprintf("i, i, printf('%%.*c', %d, 'x')", size))
	for _, query := range []string{
		"SELECT id, n FROM t WHERE body LIKE ? ORDER BY id LIMIT 15",
		"SELECT id, n FROM t WHERE body IS NOT NULL AND ? <> '' ORDER BY id LIMIT 15",
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		view := s.watch(t, query, "x%")
		runtime.ReadMemStats(&after)
		require.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(rows*size/3), query)
		s.exec(t, "UPDATE t SET body = NULL WHERE id = (SELECT min(id) FROM t WHERE body NOTNULL)")
		s.expectIntegers(t, view, query, "x%")
	}
}

func TestASortThatFailsFailsItsViewAlone(t *testing.T) {
	s := fileOf(t, "CREATE TABLE t (id INTEGER PRIMARY KEY, owner INTEGER, doc TEXT); CREATE INDEX owned ON t (owner)",
		4000, `i, i % 2, iif(i = 3001, '{', '{"a":' || i || '}')`)
	const query = "SELECT id, owner FROM t WHERE owner = ? ORDER BY doc ->> 'a' DESC LIMIT 3"
	view := s.watch(t, query, 0)
	_, err := s.Watch(t.Context(), query, []any{1})
	require.ErrorContains(t, err, "malformed JSON")
	s.exec(t, "DELETE FROM t WHERE id = 4000")
	s.expectIntegers(t, view, query, 0)
	require.Zero(t, s.Stats().Rebuilds)
}
