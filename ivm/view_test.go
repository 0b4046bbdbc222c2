package ivm_test

import (
	"context"
	"database/sql"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/freshet-db/freshet/ivm"
)

const itemSchema = `CREATE TABLE item (id INTEGER PRIMARY KEY, name TEXT, n INTEGER);`

type item struct {
	ID   int64
	Name string
	N    int64
}

func put(id int64, name string, n int64) ivm.Mutation {
	return ivm.UpsertRow("item", item{id, name, n})
}

func drop(id int64) ivm.Mutation { return ivm.DeleteRowIfPresent("item", ivm.Row{"id": id}) }

func TestWatchAndRowsSeeEveryFinishedCommit(t *testing.T) {
	const query = `SELECT n FROM item WHERE id = ?`
	onBothStores(t, itemSchema, func(t *testing.T, db *fixture) {
		view := watch[int64](db, query, 1)
		for n := range int64(30) {
			if db.path == "" || n%2 == 0 {
				db.apply(put(1, "a", n))
			} else {
				db.exec(`UPDATE item SET n = ?`, n)
			}
			if n%3 == 0 {
				again := watch[int64](db, query+` AND ? >= 0`, 1, n)
				require.Equal(t, []int64{n}, loopOver(t, again.Updates(soon(t))).next().Rows())
			}
			require.Equal(t, []int64{n}, rowsOf(t, view))
		}
	})
}

func TestSetArgsGivesTheDifference(t *testing.T) {
	onBothStores(t, itemSchema, func(t *testing.T, db *fixture) {
		db.apply(put(1, "ant", 0), put(2, "ape", 0), put(3, "asp", 0), put(4, "bee", 0))
		view := watch[string](db, `SELECT name FROM item WHERE name LIKE ? ORDER BY name LIMIT ?`, "a%", 2)
		updates := follow(t, view)

		require.NoError(t, view.SetArgs(soon(t), "a%", 3))
		require.JSONEq(t, `[{"op": "add", "path": "/2", "value": {"name": "asp"}}]`, string(updates.next().Patch()))

		require.NoError(t, view.SetArgs(soon(t), "b%", 3))
		require.NoError(t, view.SetArgs(soon(t), "%p%", 3))
		changes := updates.next().Changes()
		require.Len(t, changes, 1, "against the last result that the loop got")
		require.Equal(t, []any{ivm.Left, "ant"}, []any{changes[0].Kind, changes[0].Old})

		require.ErrorIs(t, view.SetArgs(soon(t), "a%"), ivm.ErrArguments)
		require.Equal(t, []string{"ape", "asp"}, rowsOf(t, view))
		require.Len(t, db.Stats().Views, 1)

		view.Close()
		require.ErrorIs(t, view.SetArgs(soon(t), "a%", 1), ivm.ErrViewClosed)
	})
}

func TestTheLatestSetArgsWins(t *testing.T) {
	var b brake
	db := onFile(t, slowSchema, b.option())
	db.fillSlow()
	view := watch[int](db, slowQuery+` AND id <= ?`, 0)
	b.engaged.Store(true)
	earlier := started(func() error { return view.SetArgs(soon(t), slowRows) })
	b.await(t)
	require.NoError(t, view.SetArgs(soon(t), 1))
	b.engaged.Store(false)
	require.NoError(t, <-earlier)
	require.Equal(t, []int{1}, rowsOf(t, view))
}

func TestTogetherShowsOneVersion(t *testing.T) {
	onBothStores(t, itemSchema, func(t *testing.T, db *fixture) {
		const last = 200
		list := watch[int64](db, `SELECT n FROM item ORDER BY id`)
		total := watch[int64](db, `SELECT coalesce(sum(n), 0) FROM item`)
		running := list
		views := []ivm.AnyView{list, total}
		if db.path != "" {
			running = watch[int64](db, `SELECT sum(n) OVER (ORDER BY id) FROM item ORDER BY id`+rerunOnly)
			require.True(t, running.Explain().Rerun)
			views = append(views, running)
		}
		writer := started(func() (err error) {
			for n := int64(1); n <= last && err == nil; n++ {
				_, err = db.Apply(t.Context(), put(n%7, "", n))
			}
			return err
		})
		for step, err := range ivm.Together(soon(t), views...) {
			require.NoError(t, err)
			rows, sum := list.In(step).Rows(), int64(0)
			for i, n := range rows {
				if sum += n; running != list {
					require.Equal(t, sum, running.In(step).Rows()[i])
				}
			}
			require.Equal(t, []int64{sum}, total.In(step).Rows())
			require.Equal(t, list.In(step).Version(), total.In(step).Version())
			if slices.Contains(rows, last) {
				break
			}
		}
		require.NoError(t, <-writer)
	})
}

func TestTogetherNeedsViewsOfOneDatabase(t *testing.T) {
	a, b := watch[int](inMemory(t, ""), `SELECT 1`), watch[int](inMemory(t, ""), `SELECT 1`)
	require.ErrorContains(t, loopOver(t, ivm.Together(soon(t), a, b)).failure(), "one database")
	require.Error(t, loopOver(t, ivm.Together(soon(t))).failure())
}

func TestChangesAreKeyedAndNetted(t *testing.T) {
	onBothStores(t, itemSchema, func(t *testing.T, db *fixture) {
		db.apply(put(1, "a", 10), put(2, "b", 20), put(3, "c", 30))
		updates := loopOver(t, watch[item](db, `SELECT * FROM item ORDER BY n`).Updates(soon(t)))
		first := updates.next().Changes()
		key := first[0].Key
		require.Equal(t, ivm.Change[item]{Kind: ivm.Entered, Key: key, New: item{1, "a", 10}, From: -1, To: 0}, first[0])

		db.apply(put(1, "x", 10), put(9, "passing", 0))
		db.apply(put(1, "A", 10), drop(9))
		require.Equal(t, []ivm.Change[item]{{Kind: ivm.Changed, Key: key, Old: item{1, "a", 10}, New: item{1, "A", 10}}},
			updates.next().Changes())

		db.apply(put(1, "A", 40))
		require.Equal(t, []ivm.Change[item]{{Kind: ivm.Moved, Key: key, Old: item{1, "A", 10}, New: item{1, "A", 40}, From: 0, To: 2}},
			updates.next().Changes())

		db.apply(drop(1))
		require.Equal(t, []ivm.Change[item]{{Kind: ivm.Left, Key: key, Old: item{1, "A", 40}, From: 2, To: -1}}, updates.next().Changes())
	})
}

func TestRowsOfEachUpdateEqualTheResult(t *testing.T) {
	db, random := onFile(t, itemSchema), rand.New(rand.NewPCG(1, 2))
	for _, query := range []string{
		`SELECT * FROM item ORDER BY n, id LIMIT 6`,
		`SELECT id, name, n FROM (SELECT *, rank() OVER (ORDER BY n) FROM item) ORDER BY n, id`,
		`SELECT * FROM item ORDER BY n, id` + rerunOnly,
	} {
		view := watch[item](db, query)
		updates := follow(t, view)
		for step := range int64(40) {
			db.apply(put(random.Int64N(9), "", random.Int64N(4)), drop(random.Int64N(9)), put(random.Int64N(9), "", random.Int64N(4)),
				put(-1, fmt.Sprint(step), -1))
			if update := updates.next(); step%5 != 0 {
				require.Equal(t, rowsOf(t, view), update.Rows())
			}
		}
	}
}

func TestKeptUpdatesStayAsTheyWere(t *testing.T) {
	db := inMemory(t, itemSchema)
	db.apply(put(1, "a", 0), put(2, "b", 0))
	updates := loopOver(t, watch[item](db, `SELECT * FROM item ORDER BY id`).Updates(soon(t)))
	var kept []ivm.Update[item]
	for n := range int64(3) {
		update := updates.next()
		require.Equal(t, []item{{1, "a", n}, {2, "b", 0}}, update.Rows())
		kept = append(kept, update)
		db.apply(put(1, "a", n+1))
	}
	for i, update := range kept {
		n := int64(i)
		require.Equal(t, []item{{1, "a", n}, {2, "b", 0}}, update.Rows())
		for range 2 {
			change := update.Changes()[0]
			require.Equal(t, item{1, "a", n}, change.New)
			if i > 0 {
				require.Equal(t, item{1, "a", n - 1}, change.Old)
			}
		}
	}
}

func TestASlowReaderSkipsVersions(t *testing.T) {
	onBothStores(t, itemSchema, func(t *testing.T, db *fixture) {
		updates := follow(t, watch[int64](db, `SELECT n FROM item`))
		var version uint64
		for n := range int64(50) {
			version = db.apply(put(1, "", n))
		}
		update := updates.next()
		require.Equal(t, []int64{49}, update.Rows())
		require.Equal(t, version, update.Version())
	})
}

func TestColumnsGoToFields(t *testing.T) {
	type Stamped struct{ CreatedAt time.Time }
	type part struct {
		Label string `json:"name"`
		N     *int
	}
	type whole struct {
		Stamped
		Key   int64  `db:"id" json:"name"`
		Title string `json:"the_name,omitempty"`
		Count sql.NullInt64
		Parts []part
	}
	const query = `SELECT id, name AS the_name, n AS count, '2026-01-02 03:04:05' AS created_at,
		(SELECT json_group_array(json_object('name', name, 'n', n)) FROM item p WHERE p.id > item.id) AS parts FROM item WHERE id = 1`
	onBothStores(t, itemSchema, func(t *testing.T, db *fixture) {
		db.apply(put(1, "a", 7), ivm.InsertRow("item", ivm.Row{"id": 2, "name": "b"}))
		at := time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)
		require.Equal(t, []*whole{{Stamped{at}, 1, "a", sql.NullInt64{Int64: 7, Valid: true}, []part{{"b", nil}}}},
			rowsOf(t, watch[*whole](db, query)))
		require.Equal(t, []ivm.Row{{
			"id": int64(1), "the_name": "a", "count": int64(7), "created_at": "2026-01-02 03:04:05",
			"parts": []any{map[string]any{"name": "b", "n": nil}},
		}}, rowsOf(t, watch[ivm.Row](db, query)))
	})
}

func TestTimesAreTheSameWhicheverWayTheyCome(t *testing.T) {
	db, at := onFile(t, `CREATE TABLE event (id INTEGER PRIMARY KEY, at TIMESTAMP)`), time.Date(2026, 1, 2, 3, 4, 5, 6000, time.UTC)
	times, text := watch[time.Time](db, `SELECT at FROM event WHERE at = ?`, at), watch[any](db, `SELECT at FROM event WHERE id = 3`)
	db.exec(`INSERT INTO event VALUES (1, ?), (3, '2026-01-02')`, at)
	db.apply(ivm.InsertRow("event", ivm.Row{"id": 2, "at": at}))
	require.Len(t, rowsOf(t, times), 2)
	require.True(t, at.Equal(rowsOf(t, times)[0]))
	require.Equal(t, []any{"2026-01-02"}, rowsOf(t, text), "as it is stored")
}

func TestARowThatDoesNotFitFailsItsLoopUntilItIsGone(t *testing.T) {
	onBothStores(t, itemSchema, func(t *testing.T, db *fixture) {
		db.apply(put(1, "a", 1))
		updates := follow(t, watch[item](db, `SELECT * FROM item`))
		db.apply(ivm.InsertRow("item", ivm.Row{"id": 2, "name": "b"}))
		err := updates.failure()
		require.ErrorIs(t, err, ivm.ErrNull)
		require.ErrorContains(t, err, `column "n"`)
		db.apply(put(2, "b", 2))
		update := updates.next()
		require.Equal(t, []item{{1, "a", 1}, {2, "b", 2}}, update.Rows())
		require.Len(t, update.Changes(), 1)
	})
}

func TestBadQueriesNameTheirCauseAndChangeNothing(t *testing.T) {
	onBothStores(t, itemSchema, func(t *testing.T, db *fixture) {
		db.apply(put(1, "1", 1), put(2, "two", 300))
		for _, c := range []struct {
			query string
			args  []any
			is    error
			says  string
		}{
			{`SELECT id FROM item WHERE`, nil, nil, "incomplete input"},
			{`SELECT id FROM items`, nil, nil, "no such table: items"},
			{`SELECT nome FROM item`, nil, nil, "no such column: nome"},
			{`DELETE FROM item RETURNING id`, nil, ivm.ErrNotSelect, "DELETE"},
			{`WITH x AS (SELECT 1) DELETE FROM item`, nil, ivm.ErrNotSelect, "writes"},
			{`SELECT 1; DELETE FROM item`, nil, ivm.ErrNotSelect, "semicolon"},
			{` -- nothing`, nil, ivm.ErrNotSelect, "empty"},
			{`SELECT id FROM item WHERE id = ?`, nil, ivm.ErrArguments, "takes 1, and got 0"},
			{`SELECT id FROM item`, []any{1}, ivm.ErrArguments, "takes 0, and got 1"},
			{`SELECT id FROM item WHERE id = :a`, []any{sql.Named("b", 1)}, ivm.ErrArguments, ":a"},
			{`SELECT id FROM item WHERE id = ?`, []any{struct{}{}}, ivm.ErrArguments, "argument 1"},
			{`SELECT id FROM item ORDER BY random()`, nil, ivm.ErrUnfollowable, "random()"},
			{`SELECT id, n AS extra FROM item WHERE 0`, nil, ivm.ErrUnmatchedColumn, "extra"},
			{`SELECT name AS id FROM item ORDER BY item.id`, nil, ivm.ErrConversion, `"two"`},
			{`SELECT n AS id FROM item ORDER BY item.id`, nil, ivm.ErrRange, "300"},
			{`SELECT nullif(id, 2) AS id FROM item ORDER BY item.id`, nil, ivm.ErrNull, `column "id"`},
		} {
			_, err := ivm.Watch[struct{ ID int8 }](soon(t), db.DB, c.query, c.args...)
			if assert.ErrorContains(t, err, c.says, c.query) && c.is != nil {
				assert.ErrorIs(t, err, c.is, c.query)
			}
		}
		requireNothingHeld(t, db)
		require.Len(t, rowsOf(t, watch[item](db, `SELECT * FROM item`)), 2)
	})
}

func requireNothingHeld(t *testing.T, db *fixture) {
	t.Helper()
	s := db.Stats()
	require.Empty(t, s.Views)
	require.Equal(t, []int{0, 0, 0, 0, 0}, []int{s.Shapes, s.Stores, s.Partitions, s.Held, s.Indexes})
}

func TestBadFilesAreRefusedUntouched(t *testing.T) {
	path := newPath(t)
	_, err := ivm.Open(t.Context(), path, ivm.MustExist())
	require.ErrorIs(t, err, fs.ErrNotExist)
	require.NoFileExists(t, path)

	require.NoError(t, os.WriteFile(path, []byte("id,name\n1,this is a spreadsheet\n"), 0o600))
	defer untouched(t, path)()
	_, err = ivm.Open(t.Context(), path)
	require.ErrorIs(t, err, ivm.ErrNotDatabase)
}

func TestEveryStyleOfParameter(t *testing.T) {
	onBothStores(t, "", func(t *testing.T, db *fixture) {
		for query, args := range map[string][]any{
			`SELECT ? || ?`:         {"a", "b"},
			`SELECT ?2 || ?1`:       {"b", "a"},
			`SELECT $2 || $1`:       {"b", "a"},
			`SELECT :x || @y`:       {sql.Named("y", "b"), sql.Named("x", "a")},
			`SELECT $x || ?`:        {sql.Named("x", "a"), "b"},
			`SELECT min(:x,:x)||:y`: {"a", "b"},
		} {
			require.Equal(t, []string{"ab"}, rowsOf(t, watch[string](db, query, args...)), query)
		}
	})
}

func TestApplyMirrorsAFeed(t *testing.T) {
	onBothStores(t, itemSchema, func(t *testing.T, db *fixture) {
		view := watch[item](db, `SELECT * FROM item ORDER BY id`)
		first := db.apply(ivm.InsertRow("item", item{1, "a", 1}), put(2, "b", 2), put(2, "b", 3), drop(7),
			ivm.UpdateRow("item", ivm.Row{"id": 1, "n": 5}))
		require.Equal(t, []item{{1, "a", 5}, {2, "b", 3}}, rowsOf(t, view))

		for want, bad := range map[error]ivm.Mutation{
			ivm.ErrDuplicateKey:  ivm.InsertRow("item", item{ID: 1}),
			ivm.ErrMissingRow:    ivm.DeleteRow("item", ivm.Row{"id": 7}),
			ivm.ErrUnknownTable:  ivm.InsertRow("items", item{}),
			ivm.ErrUnknownColumn: ivm.InsertRow("item", ivm.Row{"nome": 1}),
			ivm.ErrMissingKey:    ivm.UpdateRow("item", ivm.Row{"n": 1}),
		} {
			_, err := db.Apply(soon(t), drop(2), bad)
			require.ErrorIs(t, err, want)
		}

		updates := follow(t, view)
		second := db.apply(ivm.ReplaceTable("item", []item{{2, "b", 3}, {3, "c", 4}}))
		update := updates.next()
		require.Greater(t, second, first)
		require.Equal(t, second, update.Version())
		require.JSONEq(t, `[{"op": "remove", "path": "/0"}, {"op": "add", "path": "/1", "value": {"id": 3, "name": "c", "n": 4}}]`,
			string(update.Patch()))
	})
}

func TestMemoryPathIsOneDatabaseForThePoolAndItsViews(t *testing.T) {
	db, other := openPath(t, ":memory:"), openPath(t, ":memory:")
	db.exec(itemSchema)
	other.exec(itemSchema)
	view := watch[int](db, `SELECT count(*) FROM item`)
	var writers sync.WaitGroup
	for range 8 {
		writers.Go(func() {
			_, err := db.SQL().Exec(`INSERT INTO item DEFAULT VALUES`)
			assert.NoError(t, err)
		})
	}
	writers.Wait()
	require.Equal(t, []int{8}, rowsOf(t, view))
	require.Empty(t, ask(t, other.SQL(), `SELECT * FROM item`))
}

func TestTheMemoryStoreRunsNoSQL(t *testing.T) {
	db := inMemory(t, itemSchema)
	require.ErrorIs(t, db.SQL().Ping(), ivm.ErrNoSQL)
	require.ErrorIs(t, db.Update(t.Context(), func(context.Context, *sql.Tx) error { return nil }), ivm.ErrNoSQL)
}

func TestViewsThatOpenAtOnceShareOperators(t *testing.T) {
	onBothStores(t, itemSchema, func(t *testing.T, db *fixture) {
		views := make([]*ivm.View[item], 40)
		var openers sync.WaitGroup
		for i := range views {
			openers.Go(func() {
				var err error
				views[i], err = ivm.Watch[item](t.Context(), db.DB, `SELECT * FROM item WHERE n = ?`, i%20)
				assert.NoError(t, err)
			})
		}
		openers.Wait()
		require.Len(t, db.Stats().Views, 20)
		require.Less(t, db.Stats().Shapes, 10, "one, unless the machine stalls")
		for _, view := range views {
			view.Close()
		}
		requireNothingHeld(t, db)
	})
}
