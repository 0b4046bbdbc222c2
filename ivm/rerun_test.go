package ivm_test

import (
	"context"
	"database/sql/driver"
	"errors"
	"math"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"modernc.org/sqlite"

	"github.com/freshet-db/freshet/ivm"
)

const ranked = `SELECT id, rank() OVER (ORDER BY n) AS place FROM item ORDER BY id` + rerunOnly

func TestWhatOperatorsCannotDoIsRerun(t *testing.T) {
	db := onFile(t, itemSchema+`CREATE VIRTUAL TABLE doc USING fts5(body); CREATE VIEW places AS `+ranked)
	var views []judged
	for query, reason := range map[string]string{
		ranked:                 "jsonb_group_array",
		`SELECT * FROM places`: "jsonb_group_array",
		`WITH RECURSIVE up(id) AS (SELECT 1 UNION SELECT n FROM item JOIN up USING (id) LIMIT 9) SELECT id FROM up`: "recursive",
		`SELECT highlight(doc, 0, '[', ']') FROM doc WHERE doc MATCH 'river' ORDER BY rank, rowid`:                  "ranks the matches",
		`SELECT name FROM pragma_table_info('item')`:                                                                "not an ordinary table",
	} {
		view := db.judge(query)
		assert.Equal(t, "rerun", view.Explain().Mode())
		assert.Contains(t, view.Explain().Reason, reason)
		views = append(views, view)
	}
	other := otherProcess(t, db.path)
	for _, write := range []string{
		`INSERT INTO item VALUES (1, '[1, 2]', 2), (2, '[3]', 3)`, `INSERT INTO doc VALUES ('a river'), ('a lake')`,
		`UPDATE item SET n = 9 - n, name = '[4]'`, `UPDATE doc SET body = 'the river' WHERE rowid = 2`, `DELETE FROM item WHERE id = 1`,
	} {
		other.exec(write)
		for _, view := range views {
			view.check()
		}
	}
}

func TestARerunFollowsOnlyItsTablesAndServesAllSubscribers(t *testing.T) {
	db := onFile(t, itemSchema+`CREATE TABLE other (id INTEGER PRIMARY KEY); INSERT INTO item VALUES (1, '[]', 1), (2, '[]', 2)`)
	watch[int](db, `SELECT id FROM other`)
	each := watch[ivm.Row](db, `SELECT value FROM item, json_each(name)`+rerunOnly)
	var loops []loop[ivm.Update[ivm.Row]]
	for range 5 {
		loops = append(loops, follow(t, watch[ivm.Row](db, ranked)))
	}
	before := db.Stats().Reruns

	db.exec(`INSERT INTO other VALUES (1)`)
	rowsOf(t, each)
	rowsOf(t, watch[ivm.Row](db, ranked))
	require.Equal(t, before, db.Stats().Reruns)

	db.apply(put(3, "[]", 3))
	require.Equal(t, before, db.Stats().Reruns, "the writer does not pay for it")
	var readers sync.WaitGroup
	for _, updates := range loops {
		readers.Go(func() {
			update, err, _ := updates.pull()
			assert.NoError(t, err)
			assert.JSONEq(t, `[{"op": "add", "path": "/2", "value": {"id": 3, "place": 3}}]`, string(update.Patch()))
		})
	}
	readers.Wait()
	require.Equal(t, before+1, db.Stats().Reruns)

	db.apply(put(3, "[]", 2))
	require.JSONEq(t, `[{"op": "replace", "path": "/2/place", "value": 2}]`, string(loops[0].next().Patch()))
}

func TestAViewThatReadsTheClockIsRefreshed(t *testing.T) {
	db := onFile(t, itemSchema+`INSERT INTO item VALUES (1, 'now', 1)`, ivm.RefreshEvery(5*time.Millisecond))
	for query, args := range map[string][]any{
		`SELECT julianday()` + rerunOnly:                        nil,
		`SELECT julianday(?) FROM item`:                         {"now"},
		`SELECT julianday(name) FROM item`:                      nil,
		`SELECT max(julianday(name)) OVER () FROM item LIMIT 1`: nil,
	} {
		view := watch[float64](db, query, args...)
		require.True(t, view.Explain().Rerun, query)
		updates := follow(t, view)
		require.Less(t, updates.next().Rows()[0], updates.next().Rows()[0], query)
		view.Close()
	}
	require.Contains(t, watch[string](db, `SELECT date(?)`, "now").Explain().Reason, "clock")

	db.apply(put(1, "2000-01-01", 1))
	const query = `SELECT julianday(name) FROM item WHERE id = ?`
	view, neighbour := watch[float64](db, query, 2), watch[float64](db, query, 1)
	require.False(t, view.Explain().Rerun)
	updates := follow(t, view)
	db.apply(put(2, "now", 1))
	require.Less(t, updates.next().Rows()[0], updates.next().Rows()[0], "the clock has come in with a row")
	require.Equal(t, []float64{2451544.5}, rowsOf(t, neighbour))
	require.False(t, neighbour.Explain().Rerun)
}

func TestWhereRerunsAreNotAllowedTheyAreAnError(t *testing.T) {
	onBothStores(t, itemSchema, func(t *testing.T, db *fixture) {
		for query, reason := range map[string]string{ranked: "jsonb_group_array", `SELECT date(column1) FROM (VALUES ('now'), (0))`: "clock"} {
			_, err := ivm.Watch[ivm.Row](soon(t), db.DB, query)
			require.ErrorIs(t, err, ivm.ErrNotIncremental)
			require.ErrorContains(t, err, reason)
		}
		updates := follow(t, watch[string](db, `SELECT date(name) FROM item`))
		db.apply(put(1, "now", 0))
		require.ErrorIs(t, updates.failure(), ivm.ErrNotIncremental)
		db.apply(put(1, "2000-01-01 10:00", 0))
		require.Equal(t, []string{"2000-01-01"}, updates.next().Rows())
	}, ivm.NoReruns())
}

func TestAViewRecoversFromAnErrorInItsData(t *testing.T) {
	for _, c := range []struct {
		query, says string
		bad         ivm.Mutation
	}{
		{`SELECT sum(n) FROM item WHERE id / 10 = ?`, "integer overflow", put(11, "1", math.MaxInt64)},
		{`SELECT sum(json_extract(name, '$')) FROM item WHERE id / 10 = ?`, "malformed JSON", put(11, "{", 1)},
	} {
		onBothStores(t, itemSchema, func(t *testing.T, db *fixture) {
			db.apply(put(10, "1", 1), put(20, "2", 2))
			view, neighbour := watch[int](db, c.query, 1), watch[int](db, c.query, 2)
			updates, neighbours := follow(t, view), follow(t, neighbour)

			db.apply(c.bad, put(21, "3", 3))
			require.ErrorContains(t, updates.failure(), c.says)
			require.Equal(t, []int{5}, neighbours.next().Rows())
			_, err := ivm.Watch[int](soon(t), db.DB, c.query, 1)
			require.ErrorContains(t, err, c.says)
			require.False(t, view.Explain().Rerun)

			db.apply(put(11, "5", 5))
			require.Equal(t, []int{6}, updates.next().Rows())

			db.apply(c.bad) // this time nobody looks until it has passed
			db.apply(put(11, "6", 6))
			require.Equal(t, []int{7}, rowsOf(t, view))
			require.Equal(t, []int{5}, rowsOf(t, neighbour))
			require.Equal(t, []bool{false, false}, []bool{view.Explain().Rerun, neighbour.Explain().Rerun})
			view.Close()
			neighbour.Close()
			requireNothingHeld(t, db)
		})
	}
}

func init() {
	sqlite.MustRegisterDeterministicScalarFunction("global_twice", 1, func(_ *sqlite.FunctionContext, args []driver.Value) (driver.Value, error) {
		return 2 * args[0].(int64), nil
	})
	sqlite.MustRegisterScalarFunction("global_whim", 0, func(*sqlite.FunctionContext, []driver.Value) (driver.Value, error) { return nil, nil })
	sqlite.MustRegisterCollationUtf8("global_reverse", func(a, b string) int { return strings.Compare(b, a) })
}

func TestUsersFunctionsAndCollations(t *testing.T) {
	shout := ivm.Function("shout", 1, func(args []driver.Value) (driver.Value, error) {
		if args[0] == "" {
			return nil, errors.New("nothing to shout")
		}
		return strings.ToUpper(args[0].(string)), nil
	})
	onBothStores(t, `CREATE TABLE item (id INTEGER PRIMARY KEY, name TEXT COLLATE folded, n INTEGER)`, func(t *testing.T, db *fixture) {
		view := watch[string](db, `SELECT shout(name) || global_twice(n) FROM item WHERE name <> 'É' ORDER BY name`)
		db.apply(put(1, "a", 1), put(2, "C", 2), put(3, "b", 3), put(4, "é", 4))
		require.Equal(t, []string{"A2", "B6", "C4"}, rowsOf(t, view))
		require.False(t, view.Explain().Rerun)

		db.apply(put(5, "", 0))
		_, err := view.Rows(soon(t))
		require.ErrorContains(t, err, "nothing to shout")
		db.apply(drop(5))
		require.Len(t, rowsOf(t, view), 3)

		_, err = ivm.Watch[string](soon(t), db.DB, `SELECT shout(n) FROM item`)
		require.ErrorContains(t, err, "shout() panicked")
		_, err = ivm.Watch[ivm.Row](soon(t), db.DB, `SELECT global_whim()`)
		require.ErrorIs(t, err, ivm.ErrUnfollowable)
	}, shout, ivm.Collation("folded", strings.ToLower))
}

func TestACollationThatOnlyTheDriverKnowsIsRerun(t *testing.T) {
	for _, options := range [][]ivm.Option{nil, {ivm.Collation("folded", strings.ToLower)}} {
		db := onFile(t, itemSchema, options...)
		view := watch[string](db, `SELECT name || global_twice(n) FROM item ORDER BY name COLLATE global_reverse`)
		db.apply(put(1, "a", 1), put(2, "b", 2))
		require.Equal(t, []string{"b4", "a2"}, rowsOf(t, view))
		require.Contains(t, strings.ToLower(view.Explain().Reason), "global_reverse")
	}
}

func TestAnEndlessRerunEndsWithItsContext(t *testing.T) {
	db := onFile(t, itemSchema)
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	_, err := ivm.Watch[int](ctx, db.DB, `WITH RECURSIVE c(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM c) SELECT max(i) FROM c`)
	require.ErrorIs(t, err, context.DeadlineExceeded)
	requireNothingHeld(t, db)
	db.judge(ranked)
}
