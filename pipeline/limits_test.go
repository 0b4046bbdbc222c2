package pipeline_test

import (
	"context"
	"database/sql/driver"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"modernc.org/sqlite"

	"github.com/freshet-db/freshet/internal/engine"
	"github.com/freshet-db/freshet/internal/mutation"
	"github.com/freshet-db/freshet/ivm"
	"github.com/freshet-db/freshet/pipeline/plan"
)

// repeat joins n copies of a format, in which %[1]d is the copy's number and %[2]d the one before.
func repeat(n int, format, separator string) string {
	parts := make([]string, n)
	for i := range parts {
		parts[i] = strings.NewReplacer("%[1]d", fmt.Sprint(i+1), "%[2]d", fmt.Sprint(i)).Replace(format)
	}
	return strings.Join(parts, separator)
}

func nest(n int, before, middle, after string) string {
	return repeat(n, before, "") + middle + strings.Repeat(after, n)
}

// TestLargeQueries would meet the test's deadline if any took time exponential in its length.
func TestLargeQueries(t *testing.T) {
	target := &mutation.Target{Table: "t", Columns: []string{"id", "a"}}
	for _, c := range []struct {
		name, query string
		refusal     error // nil if it is incremental, and then gives one row
	}{
		{"AND", "SELECT id FROM t WHERE " + repeat(900, "a > -%[1]d", " AND "), nil},
		{"OR", "SELECT id FROM t WHERE " + repeat(900, "a = %[1]d", " OR "), nil},
		{"OR of ranges", "SELECT id FROM t WHERE " + repeat(900, "id BETWEEN %[2]d AND %[1]d", " OR "), nil},
		{"sum", "SELECT " + repeat(900, "a", " + ") + " FROM t", nil},
		{"columns", "SELECT " + repeat(500, "sum(a + %[1]d)", ", ") + " FROM t", nil},
		{"subqueries", "SELECT " + repeat(300, "(SELECT a + %[1]d FROM t u WHERE u.id = t.a)", ", ") + " FROM t", nil},
		{"UNION", repeat(500, "SELECT id FROM t WHERE a = %[1]d", " UNION "), nil},
		{"EXCEPT", "SELECT 1 EXCEPT " + repeat(200, "SELECT id + %[1]d FROM t", " EXCEPT "), nil},
		{"IN list", "SELECT id FROM t WHERE a IN (" + repeat(20_000, "%[1]d", ",") + ")", nil},
		{"IN list of rows", "SELECT id FROM t WHERE (id, a) IN (" + repeat(3000, "(%[1]d,1)", ",") + ")", nil},
		{"VALUES", "SELECT id FROM t JOIN (VALUES " + repeat(20_000, "(%[1]d)", ",") + ") ON column1 = a", nil},
		{"join", "SELECT t0.id FROM t t0 " + repeat(63, "JOIN t t%[1]d ON t%[1]d.a = t%[2]d.id", " "), nil},
		{"left join", "SELECT t0.id FROM t t0 " + repeat(63, "LEFT JOIN t t%[1]d ON t%[1]d.a = t%[2]d.id", " "), nil},
		{"right join", "SELECT t0.id FROM t t0 " + repeat(40, "RIGHT JOIN t t%[1]d ON t%[1]d.a = t%[2]d.id", " "), nil},
		{"full join", "SELECT id FROM t t0 " + repeat(5, "FULL JOIN t t%[1]d USING (id)", " "), nil},
		{"nested FROM", nest(150, "SELECT id FROM (", "SELECT id FROM t", ")"), nil},
		{"nested LIMIT", nest(150, "SELECT id FROM (", "SELECT id FROM t", ") ORDER BY id LIMIT 5"), nil},
		{"nested IN", nest(25, "SELECT id FROM t WHERE a IN (", "SELECT id FROM t", ")"), nil},
		{"nested EXISTS", "SELECT id FROM t t0 WHERE " + nest(25, "EXISTS (SELECT 1 FROM t t%[1]d WHERE t%[1]d.a = t%[2]d.id AND ", "1", ")"), nil},
		{"nested NOT IN", nest(4, "SELECT id FROM t WHERE a NOT IN (", "SELECT id FROM t", ")"), nil},

		{"long full join", "SELECT id FROM t t0 " + repeat(40, "FULL JOIN t t%[1]d USING (id)", " "), engine.ErrNotIncremental},
		{"deep NOT IN", nest(25, "SELECT id FROM t WHERE a NOT IN (", "SELECT id FROM t", ")"), engine.ErrNotIncremental},
		{"deep BETWEEN", "SELECT " + nest(100, "(", "a", " BETWEEN 0 AND 1)") + " FROM t", plan.ErrTooLarge},
		{"deep CASE", "SELECT " + nest(100, "CASE ", "a", " WHEN 0 THEN 1 WHEN 1 THEN 2 END") + " FROM t", plan.ErrTooLarge},
		{"doubling columns", nest(60, "SELECT DISTINCT a + a AS a FROM (", "SELECT a FROM t", ")"), nil},
		{"doubling tables", "WITH c0 AS (SELECT a FROM t), " + repeat(7, "c%[1]d AS (SELECT a FROM c%[2]d UNION SELECT a FROM c%[2]d)", ", ") + " SELECT * FROM c7", nil},
		{"vastly doubling columns", nest(60, "SELECT a + a AS a FROM (", "SELECT a FROM t", ")"), plan.ErrTooLarge},
		{"parentheses", "SELECT " + nest(100_000, "(", "1", ")"), plan.ErrTooLarge},
		{"length", "SELECT 1" + strings.Repeat(" ", plan.MaxLength), plan.ErrTooLarge},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := openMemory(t, "CREATE TABLE t (id INTEGER PRIMARY KEY, a INTEGER)")
			view, err := s.Watch(t.Context(), c.query, nil)
			if require.ErrorIs(t, err, c.refusal); err == nil {
				s.apply(t, change(mutation.Insert, target, 1, 1))
				require.Len(t, rowsOf(t, view), 1)
			}
		})
	}
}

// TestManyChoices is the same for a table that is large enough for choices to be weighed. The last queries each use up
// all the effort that planning may take.
func TestManyChoices(t *testing.T) {
	s := openFile(t, "CREATE TABLE t (id INTEGER PRIMARY KEY, a INTEGER, b INTEGER, c INTEGER); CREATE INDEX ta ON t (a); CREATE INDEX tb ON t (b)")
	_, err := s.db.SQL().Exec("INSERT INTO t WITH n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 5000) SELECT i, i % 50, i % 31, i % 7 FROM n")
	require.NoError(t, err)
	queries := []string{
		"SELECT t.id FROM t LEFT JOIN t u ON u.a = t.id GROUP BY t.id HAVING " + repeat(300, "count(u.b) + %[1]d = t.c", " AND ") + " ORDER BY t.c LIMIT 3",
		"SELECT " + repeat(600, "max(t.a + %[1]d)", ", ") + " FROM t JOIN t u ON u.id = t.a JOIN t v ON v.id = u.b JOIN t w ON w.id = v.b",
		"SELECT id FROM t WHERE CASE " + repeat(1500, "WHEN a = %[1]d THEN 1 WHEN b = ?1 + %[1]d THEN 0", " ") + " END",
		"SELECT (SELECT count(*) FROM t WHERE " + repeat(20, "a > v%[1]d.column1", " AND ") + ") FROM " + repeat(20, "(VALUES (1), (2), (3), (4)) v%[1]d", ", "),
		"SELECT id FROM t WHERE " + repeat(30, "a IN (1, 2, %[1]d0) AND b IN (1, 2, %[1]d0)", " AND ") + " ORDER BY c LIMIT 3",
	}
	if long {
		queries = append(queries,
			"SELECT id FROM t WHERE "+repeat(100, "(a = %[1]d OR b > -%[1]d)", " AND ")+" ORDER BY c LIMIT 3",
			"SELECT id FROM t WHERE "+repeat(200, "EXISTS (SELECT 1 FROM t u WHERE u.a = t.b AND u.c > %[1]d)", " AND ")+" ORDER BY c LIMIT 3",
			"SELECT count(*) FROM t t0 "+repeat(63, "JOIN t t%[1]d ON t%[1]d.a = t%[2]d.b", " "),
			"SELECT t0.id FROM t t0 "+repeat(63, "LEFT JOIN t t%[1]d ON t%[1]d.a = t0.id", " ")+" ORDER BY "+repeat(63, "t%[1]d.b", ", ")+" LIMIT 3")
	}
	for _, query := range queries {
		explanation, err := s.Explain(t.Context(), query, nil)
		require.NoError(t, err, "%.80s", query)
		require.Empty(t, explanation.Reason, "%.80s", query)
	}
}

func TestSQLiteRefusesWhatIsPastItsOwnLimits(t *testing.T) {
	s := openMemory(t, "CREATE TABLE t (a)")
	for query, refusal := range map[string]string{
		"SELECT " + repeat(20_000, "a", "+") + " FROM t": "too large",
		"SELECT " + repeat(20_000, "NOT", " ") + " 1":    "Recursion limit",
		"WITH c0 AS (SELECT 1 a), " + repeat(60, "c%[1]d AS (SELECT x.a FROM c%[2]d x, c%[2]d y)", ", ") + " SELECT * FROM c60": "too deep",
		"SELECT 1 FROM " + repeat(65, "t t%[1]d", ", "):                        "at most 64 tables",
		repeat(501, "SELECT a FROM t", " UNION "):                              "too many terms",
		"SELECT " + nest(10_000, "CASE WHEN a THEN ", "1", " END") + " FROM t": "Recursion limit",
	} {
		_, err := s.Watch(t.Context(), query, nil)
		require.ErrorContains(t, err, refusal)
	}
}

func TestOpeningAVastJoinStopsWithItsContext(t *testing.T) {
	const cancelAt = 1500
	for _, query := range []string{
		"SELECT count(seen(x.id + y.id + z.id)) FROM t x, t y, t z",
		"SELECT sum((SELECT sum((SELECT count(seen(x.id + y.id + z.id)) FROM t z)) FROM t y)) FROM t x",
	} {
		ctx, cancel := context.WithCancel(t.Context())
		calls, config := 0, engine.Config{}
		config.Driver = &sqlite.Driver{}
		require.NoError(t, config.Driver.RegisterDeterministicScalarFunction("seen", 1, func(*sqlite.FunctionContext, []driver.Value) (driver.Value, error) {
			if calls++; calls == cancelAt {
				cancel()
			}
			return nil, nil
		}))
		db, err := ivm.OpenMemory(t.Context(), "", engine.OptionOf[ivm.Option](func(c *engine.Config) error {
			*c = config
			return nil
		}))
		s, target := defined(t, db, err, "CREATE TABLE t (id INTEGER PRIMARY KEY)"), &mutation.Target{Table: "t", Columns: []string{"id"}}
		for id := range 1000 {
			s.apply(t, change(mutation.Insert, target, id))
		}
		_, err = s.Watch(ctx, query, nil)
		cancel()
		require.ErrorIs(t, err, context.Canceled)
		require.Equal(t, cancelAt, calls, query)
		require.Zero(t, s.Stats().Held)
	}
}
