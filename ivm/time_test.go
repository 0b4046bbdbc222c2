package ivm_test

import (
	"database/sql"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/freshet-db/freshet/internal/engine"
	"github.com/freshet-db/freshet/ivm"
)

const eventSchema = `CREATE TABLE event (id INTEGER PRIMARY KEY, at DATETIME, noted DATETIME);
	CREATE VIEW renamed (n, moment) AS SELECT id, at FROM event;`

var (
	noon  = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)
	paris = time.FixedZone("CET", 3600)
)

func requireTimeRefused(t *testing.T, err error, about ...any) {
	t.Helper()
	require.ErrorIs(t, err, ivm.ErrTimeFormat, about...)
	require.ErrorContains(t, err, "event.at", about...)
}

func TestATimeIsNotComparedWithAnotherSpellingByAnyRoute(t *testing.T) {
	for _, query := range []string{
		`SELECT id FROM event WHERE at = ?1`,
		`SELECT id FROM event WHERE ?1 <= at` + rerunOnly,
		`SELECT id FROM event e WHERE e.at BETWEEN ?1 AND '3000-01-01'`,
		`SELECT id FROM event WHERE at IN (?1, NULL)`,
		`SELECT id FROM event WHERE at IS :at`,
		`SELECT id FROM event WHERE (at, id) > (?1, 0)`,
		`SELECT id FROM event WHERE coalesce(noted, at) >= coalesce(?1, 0)`,
		`SELECT n FROM renamed WHERE moment = ?1`,
		`SELECT id FROM (SELECT id, at AS x FROM event UNION ALL SELECT 0, NULL) WHERE x = ?1`,
		`WITH p(since) AS (SELECT ?1) SELECT id FROM event JOIN p ON at >= since`,
		`SELECT 1 WHERE EXISTS (SELECT 1 FROM renamed WHERE moment = ?1)`,
		`SELECT 1 WHERE ?1 IN (SELECT at FROM event)`,
		`SELECT 1 WHERE (SELECT max(at) FROM event) = ?1`,
		`SELECT id FROM (SELECT id, max(at) AS latest FROM event GROUP BY id HAVING latest >= ?1)`,
		`SELECT CASE at WHEN ?1 THEN 1 ELSE 0 END FROM event`,
		`SELECT id FROM event WHERE unixepoch(at) = unixepoch(?1)`,
	} {
		t.Run(query, func(t *testing.T) {
			db := onFile(t, eventSchema)
			view := watch[int](db, query, noon)
			updates := follow(t, view)
			_, err := plain(t, db.path).Exec(`INSERT INTO event (id, at) VALUES (1, ?)`, noon)
			require.NoError(t, err)
			requireTimeRefused(t, updates.failure())
			_, err = view.Rows(soon(t))
			requireTimeRefused(t, err)
			_, err = ivm.Watch[int](soon(t), db.DB, query, noon)
			requireTimeRefused(t, err)
			watch[int](db, query, noon.Format("2006-01-02 15:04:05-07:00")).Close()

			db.exec(`UPDATE event SET at = ?`, noon)
			assert.Equal(t, []int{1}, updates.next().Rows())
			view.Close()
			eventually(t, func() bool { return engine.Of(db.DB).Stats().Shapes == 0 })
		})
	}
}

func TestEachSpellingIsRefusedWithARemedyThatWorks(t *testing.T) {
	const (
		query     = `SELECT id FROM event WHERE at = ?`
		bySeconds = `SELECT id FROM event WHERE unixepoch(at, 'subsec') = unixepoch(?, 'subsec')`
	)
	for _, c := range []struct {
		stored         any
		advice, remedy string
	}{
		{noon.Format(time.RFC3339), "unixepoch(\"at\", 'subsec')", bySeconds},
		{noon.In(paris).Format(time.RFC3339), "unixepoch(\"at\", 'subsec')", bySeconds},
		{noon.Format(time.DateTime), "unixepoch(\"at\", 'subsec')", bySeconds},
		{noon.Unix(), "unixepoch(?)", `SELECT id FROM event WHERE at = unixepoch(?)`},
	} {
		onBothStores(t, eventSchema, func(t *testing.T, db *fixture) {
			db.apply(ivm.InsertRow("event", ivm.Row{"id": 1, "at": c.stored}))
			_, err := ivm.Watch[int](soon(t), db.DB, query, noon)
			requireTimeRefused(t, err)
			require.ErrorContains(t, err, c.advice)
			assert.Equal(t, []int{1}, rowsOf(t, watch[int](db, c.remedy, noon)))
			assert.Equal(t, []int{1}, rowsOf(t, watch[int](db, query, c.stored)))
		})
	}

	db := onFile(t, eventSchema)
	times := []time.Time{time.Now(), noon, noon.Add(time.Millisecond).In(time.FixedZone("NST", -12600)), {}}
	for _, at := range times {
		_, err := plain(t, db.path).Exec(`INSERT INTO event (at) VALUES (?)`, at)
		require.NoError(t, err)
	}
	_, err := ivm.Watch[int](soon(t), db.DB, `SELECT id FROM event WHERE at IN (?)`, times)
	requireTimeRefused(t, err)
	_, statement, _ := strings.Cut(err.Error(), "run once: ")
	db.exec(statement)
	fixed, err := sql.Open("sqlite", db.path+"?_time_format=sqlite")
	require.NoError(t, err)
	defer fixed.Close()
	_, err = fixed.Exec(`INSERT INTO event (at) VALUES (?)`, noon)
	require.NoError(t, err)
	assert.Equal(t, []int{1, 2, 3, 4, 5}, rowsOf(t, watch[int](db, `SELECT id FROM event WHERE at IN (?) ORDER BY id`, times)))
}

// CURRENT_TIMESTAMP and its like are written through the pool too, so those that compare rightly must pass.
func TestZonelessTimesAreRefusedExactlyWhenTheyWouldBeMisjudged(t *testing.T) {
	db, random := onFile(t, eventSchema+`INSERT INTO event (id) VALUES (1)`), rand.New(rand.NewPCG(3, 4))
	some := func() time.Time {
		steps := []time.Duration{0, 0, 500 * time.Millisecond, 500100 * time.Microsecond, time.Second, 30 * time.Minute, -30 * time.Minute, 12 * time.Hour}
		return noon.Add(steps[random.IntN(len(steps))])
	}
	holds := map[string]func(order int) bool{
		"<": func(o int) bool { return o < 0 }, "<=": func(o int) bool { return o <= 0 }, "=": func(o int) bool { return o == 0 },
		">": func(o int) bool { return o > 0 }, ">=": func(o int) bool { return o >= 0 },
	}
	refused := 0
	for range 300 {
		layout := []string{time.DateTime, "2006-01-02 15:04:05.000", "2006-01-02 15:04:05.000000", "2006-01-02 15:04", time.DateOnly}[random.IntN(5)]
		stored, err := time.Parse(layout, some().Format(layout))
		require.NoError(t, err)
		db.exec(`UPDATE event SET at = ?`, stored.Format(layout))
		arg := some().In([]*time.Location{time.UTC, time.UTC, paris, time.FixedZone("", -3600)}[random.IntN(4)])
		for op, holds := range holds {
			query := `SELECT id FROM event WHERE at ` + op + ` ?`
			about, want := fmt.Sprint(stored.Format(layout), " ", op, " ", arg), ask(t, db.SQL(), query, arg)
			view, err := ivm.Watch[[]any](soon(t), db.DB, query, arg)
			if holds(stored.Compare(arg)) != (len(want) == 1) {
				requireTimeRefused(t, err, about)
				refused++
				continue
			}
			require.NoError(t, err, about)
			require.Equal(t, want, rowsOf(t, view), about)
			view.Close()
		}
	}
	assert.Greater(t, refused, 30)
}

func TestOnlyTheColumnsThatATimeMeetsAreChecked(t *testing.T) {
	db := onFile(t, eventSchema)
	db.exec(`INSERT INTO event VALUES (1, ?, 1772366400), (2, 'never', 0), (3, 0, 0), (4, ?, 0)`, noon, noon.In(paris))
	watch[int](db, `SELECT id FROM event WHERE at = ?`, "text")
	require.NoError(t, engine.Of(db.DB).AwaitBuilds(soon(t)))
	assert.Equal(t, 1, engine.Of(db.DB).Stats().Shapes)

	view := watch[int](db, `SELECT n FROM renamed, event WHERE n = id AND moment = ? AND noted > ?`, noon, 5)
	assert.Equal(t, []int{1}, rowsOf(t, view))
	assert.Len(t, db.Stats().Views, 2)
	err := view.SetArgs(soon(t), noon, noon)
	require.ErrorIs(t, err, ivm.ErrTimeFormat)
	require.ErrorContains(t, err, "event.noted")
	assert.Equal(t, []int{1}, rowsOf(t, view))
}

func TestTheCheckOfTimesFollowsAMigration(t *testing.T) {
	db := onFile(t, eventSchema+`INSERT INTO event VALUES (1, '2026-03-01 12:00:00+00:00', 1772366400)`)
	updates := follow(t, watch[int](db, `SELECT n FROM renamed WHERE moment = ?`, noon))
	db.exec(`BEGIN; DROP VIEW renamed; CREATE VIEW renamed (n, moment) AS SELECT id, noted FROM event; COMMIT`)
	require.ErrorContains(t, updates.failure(), "event.noted")
	db.exec(`BEGIN; ALTER TABLE event RENAME noted TO seen; UPDATE event SET seen = at; COMMIT`)
	assert.Equal(t, []int{1}, updates.next().Rows())
	db.exec(`UPDATE event SET seen = 1772366400`)
	require.ErrorContains(t, updates.failure(), "event.seen")
}

func TestViewsShareTheCheckOfAColumn(t *testing.T) {
	const rows = 2000
	for _, zone := range []string{"+00:00", ""} {
		db := onFile(t, eventSchema+`CREATE INDEX by_noted ON event (noted, at)`)
		db.exec(`WITH RECURSIVE n(i) AS (VALUES (1) UNION ALL SELECT i + 1 FROM n WHERE i < ?)
			INSERT INTO event SELECT i, datetime(i, 'unixepoch') || ?, i FROM n`, rows, zone)
		opens := func(n int, at any) (partitions int) {
			before := engine.Of(db.DB).Stats().Partitions
			watch[int](db, `SELECT id FROM event WHERE noted = ? AND at > ?`, n, at)
			require.NoError(t, engine.Of(db.DB).AwaitBuilds(soon(t)))
			return engine.Of(db.DB).Stats().Partitions - before
		}
		forText := opens(1, "2026")
		assert.Greater(t, opens(2, noon), forText)
		assert.Equal(t, forText, opens(3, noon.Add(time.Second)))
	}
}

func TestTimesAreCheckedWhereEveryQueryIsRerun(t *testing.T) {
	path := made(t, eventSchema+`INSERT INTO event (at) VALUES ('2026-03-01 13:00:00')`)
	updates := follow(t, watch[int](openPath(t, path, ivm.ReadOnly()), `SELECT id FROM event WHERE at >= ?`, noon))
	_, err := plain(t, path).Exec(`INSERT INTO event (at) VALUES ('2026-03-01 12:00:00')`)
	require.NoError(t, err)
	requireTimeRefused(t, updates.failure())
}
