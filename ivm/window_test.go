package ivm_test

import (
	"testing"

	"github.com/freshet-db/freshet/ivm"
	"github.com/stretchr/testify/assert"
)

type score struct{ ID, Player, Points int }

func TestWindowCostsTheRowsWhoseValuesChange(t *testing.T) {
	const schema = `CREATE TABLE score (id INTEGER PRIMARY KEY, player INT, points INT);
		CREATE INDEX score_by_player ON score (player, id); CREATE INDEX score_by_points ON score (points)`
	scores := make([]score, 3000)
	for i := range scores {
		scores[i] = score{2 * i, i % 3, i}
	}
	for query, mostHeld := range map[string]int{
		"SELECT points - lag(points) OVER (ORDER BY id) FROM score":                                                                           0,
		"SELECT avg(points) OVER (ORDER BY id ROWS BETWEEN 2 PRECEDING AND 2 FOLLOWING) FROM score":                                           0,
		"SELECT sum(points) OVER (ORDER BY id RANGE BETWEEN 4 PRECEDING AND 4 FOLLOWING EXCLUDE CURRENT ROW) FROM score":                      0,
		"SELECT max(points) OVER (ORDER BY id), min(points) OVER (ORDER BY id GROUPS BETWEEN 1 FOLLOWING AND UNBOUNDED FOLLOWING) FROM score": 0,
		"SELECT first_value(points) OVER w, nth_value(points, 2) OVER w FROM score WINDOW w AS (ORDER BY id)":                                 0,
		"SELECT id, rank() OVER (ORDER BY points DESC) AS place FROM score ORDER BY place, id LIMIT 5":                                        40,
		"SELECT id, sum(points) OVER (ORDER BY id), lead(points) OVER (ORDER BY id) FROM score ORDER BY id LIMIT 5":                           40,
		"SELECT id FROM (SELECT id, row_number() OVER (PARTITION BY player ORDER BY id DESC) AS n FROM score) WHERE n < 3":                    70,
	} {
		onBothStores(t, schema, func(t *testing.T, db *fixture) {
			db.apply(ivm.ReplaceTable("score", scores))
			view := watch[[]any](db, query)
			db.apply(ivm.InsertRow("score", score{3001, 1, 1500}), ivm.DeleteRow("score", score{ID: 1000}))
			if db.path != "" {
				assert.ElementsMatch(t, ask(t, db.SQL(), query), rowsOf(t, view), query)
			}
			assert.Less(t, rowsComputed(db.Stats().Views[0].Root), int64(50), query)
			if mostHeld > 0 {
				assert.Less(t, db.Stats().Held, mostHeld, query)
			}
		}, ivm.NoReruns())
	}
}

func TestBadWindowArgumentsAreErrors(t *testing.T) {
	onBothStores(t, "CREATE TABLE score (id INTEGER PRIMARY KEY, player INT, points INT)", func(t *testing.T, db *fixture) {
		db.apply(ivm.InsertRow("score", score{1, 1, 1}))
		for call, want := range map[string]string{
			"ntile(?) OVER ()": "argument of ntile", "nth_value(id, ?) OVER ()": "nth_value", "sum(id) OVER (ROWS ? PRECEDING)": "offset",
		} {
			_, err := ivm.Watch[any](t.Context(), db.DB, "SELECT "+call+" FROM score", -1)
			assert.ErrorContains(t, err, want)
		}
	})
}

// rowsComputed counts what the Windows of a view have computed anew in pushes, with their input's changes.
func rowsComputed(o *ivm.Operator) (n int64) {
	for _, input := range o.Inputs {
		n += rowsComputed(input)
	}
	if o.Name == "Window" {
		n += o.Changes
	}
	return n
}
