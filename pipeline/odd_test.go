package pipeline_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/freshet-db/freshet/internal/mutation"
	"github.com/freshet-db/freshet/internal/sqlite"
	"github.com/freshet-db/freshet/internal/stream"
	"github.com/freshet-db/freshet/internal/testkit"
	"github.com/freshet-db/freshet/internal/value"
	"github.com/freshet-db/freshet/pipeline"
)

// TestOddCasesEqualSQLite has schemas, values and arguments that the generator does not make, on tables that are
// large enough for statistics to choose the plans.
func TestOddCasesEqualSQLite(t *testing.T) {
	text, err := os.ReadFile("testdata/odd.sql")
	require.NoError(t, err)
	sizes, shuffles := []int{40}, uint64(1)
	if long {
		sizes, shuffles = []int{40, 1300}, 6
	}
	var setups []testkit.Setup
	for shuffle := range shuffles + 1 {
		setups = append(setups, testkit.Setup{File: true, Shuffle: shuffle}, testkit.Setup{Shuffle: shuffle})
	}
	for _, block := range strings.Split(strings.TrimSpace(string(text)), "\n\n")[1:] {
		lines := strings.Split(block, "\n")
		for _, size := range sizes {
			t.Run(fmt.Sprint(strings.TrimPrefix(lines[0], "-- "), "/", size), func(t *testing.T) {
				var tally testkit.Tally
				require.NoError(t, testkit.Check(t.Context(), newOddCase(t, lines[1:], size).play(), setups, &tally))
				require.Zero(t, tally.Refused)
			})
		}
	}
}

func TestAFailingVirtualColumnIsAnErrorInTheData(t *testing.T) {
	s := openFile(t, "CREATE TABLE t (doc TEXT)")
	_, err := s.db.SQL().Exec("INSERT INTO t VALUES ('{'); ALTER TABLE t ADD a AS (doc ->> 'a')")
	require.NoError(t, err)
	_, err = s.Watch(t.Context(), "SELECT a FROM t", nil)
	require.ErrorContains(t, err, "malformed JSON")
	require.NotErrorIs(t, err, pipeline.ErrDamaged)
}

// oddCase is one block of odd.sql.
type oddCase struct {
	*rand.Rand
	setup, writes []stream.Step
	rows          []mutation.Change
	views         [][]stream.Step // for each query, one with each row of arguments
}

func newOddCase(t *testing.T, lines []string, size int) *oddCase {
	conn, err := sqlite.Open(":memory:")
	require.NoError(t, err)
	defer conn.Close()
	rowsOf := func(sql string) []value.Row {
		rows, err := conn.Rows(sql)
		require.NoError(t, err, sql)
		return rows
	}
	c := &oddCase{Rand: rand.New(rand.NewPCG(uint64(size), 0))}
	for _, line := range lines {
		sql, args, _ := strings.Cut(line, "; -- ")
		switch words := strings.Fields(sql); words[0] {
		case "ROWS":
			target := &mutation.Target{Table: words[1], Columns: strings.Split(strings.Trim(words[2], "()"), ",")}
			inserts := stream.Step{Kind: stream.Tx}
			for _, row := range rowsOf(fmt.Sprintf("WITH n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT %d) SELECT %s FROM n", size, strings.Join(words[3:], " "))) {
				inserts.Changes = append(inserts.Changes, mutation.Change{Op: mutation.Insert, Target: target, Values: row})
			}
			c.setup, c.rows = append(c.setup, inserts), append(c.rows, inserts.Changes...)
		case "SELECT":
			tuples := []value.Row{nil}
			if args != "" {
				tuples = rowsOf("VALUES " + args)
			}
			var views []stream.Step
			for i, tuple := range tuples {
				views = append(views, stream.Step{Kind: stream.Watch, Name: fmt.Sprint(testkit.Ordered, len(c.views), "_", i), SQL: sql, Args: tuple})
			}
			c.views = append(c.views, views)
		case "THEN":
			c.writes = append(c.writes, stream.Step{Kind: stream.Exec, SQL: strings.TrimPrefix(sql, "THEN ")})
		default:
			c.setup = append(c.setup, stream.Step{Kind: stream.Exec, SQL: sql})
		}
	}
	return c
}

// play opens the views, writes, gives each view the arguments of the next, and writes again.
func (c *oddCase) play() []stream.Step {
	steps := slices.Concat(c.setup, slices.Concat(c.views...), c.writes, c.churn())
	for _, views := range c.views {
		for i, view := range views {
			view.Args = views[(i+1)%len(views)].Args
			steps = append(steps, stream.Step{Kind: stream.Unwatch, Name: view.Name}, view)
		}
	}
	return append(steps, c.churn()...)
}

// churn deletes rows, brings them back, and gives them the values of others.
func (c *oddCase) churn() (steps []stream.Step) {
	for range 3 {
		step := stream.Step{Kind: stream.Tx}
		for range 12 {
			row, other := c.rows[c.IntN(len(c.rows))], c.rows[c.IntN(len(c.rows))]
			switch {
			case c.IntN(4) == 0:
				row = mutation.Change{Op: mutation.Delete, Target: &mutation.Target{Table: row.Target.Table, Columns: row.Target.Columns[:1]}, Values: row.Values[:1]}
			case other.Target == row.Target && c.IntN(3) > 0:
				at := 1 + c.IntN(len(row.Values)-1)
				row.Op, row.Values = mutation.Update, slices.Concat(row.Values[:at], other.Values[at:])
			}
			step.Changes = append(step.Changes, row)
		}
		steps = append(steps, step)
	}
	return steps
}
