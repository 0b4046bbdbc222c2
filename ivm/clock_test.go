package ivm_test

import (
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/freshet-db/freshet/ivm"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

type job struct{ ID, Owner, Due int64 }

const jobSchema = `CREATE TABLE job (id INTEGER PRIMARY KEY, owner INT, due INT); CREATE INDEX job_by_due ON job (due)`

// fillJobs has job i fall due i minutes after a time.
func (db *fixture) fillJobs(from time.Time, n int64) {
	var jobs []job
	for i := int64(1); i <= n; i++ {
		jobs = append(jobs, job{i, i % 10, from.Unix() + 60*i})
	}
	db.apply(ivm.ReplaceTable("job", jobs))
}

// inBubble is onBothStores under testing/synctest.
func inBubble(t *testing.T, schema string, test func(*testing.T, *fixture)) {
	t.Run("sqlite", func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) { test(t, onFile(t, schema)) })
	})
	t.Run("memory", func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) { test(t, inMemory(t, schema)) })
	})
}

func TestRowsEnterAtTheirMoment(t *testing.T) {
	for _, condition := range []string{
		"due <= unixepoch()",
		"unixepoch('now') - due >= 0",
		"datetime(due, 'unixepoch', '-1 day') <= datetime('now', '-1 day')",
		"julianday('now') >= julianday(due, 'unixepoch')",
		"CASE WHEN strftime('%s', CURRENT_TIMESTAMP) - 0 < due THEN 0 ELSE 1 END",
		"due BETWEEN unixepoch() - 86400 AND unixepoch()",
	} {
		inBubble(t, jobSchema, func(t *testing.T, db *fixture) {
			start := time.Now()
			db.fillJobs(start, 50)
			due := 0
			for update, err := range watch[int](db, "SELECT count(*) FROM job WHERE "+condition).Updates(t.Context()) {
				require.NoError(t, err)
				require.Equal(t, []int{due}, update.Rows(), condition)
				require.Equal(t, time.Duration(due)*time.Minute, time.Since(start), condition)
				due++
				if due == 4 {
					break
				}
			}
			stats := db.Stats()
			assert.Zero(t, stats.Reruns+stats.Rebuilds)
			assert.Less(t, stats.Views[0].Pushes, int64(25), "it sleeps through most of the 180 seconds")
		})
	}
}

func TestSQLAgreesWithTheClockOfViews(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db := onFile(t, jobSchema)
		view := watch[int](db, "SELECT id FROM job WHERE due > unixepoch()")
		db.exec("INSERT INTO job VALUES (1, 1, unixepoch() + 5)")
		assert.Equal(t, []int{1}, rowsOf(t, view))
		time.Sleep(5 * time.Second)
		assert.Empty(t, rowsOf(t, view))
	})
}

// handClock is a time that a test sets.
type handClock struct{ atomic.Int64 }

func (c *handClock) now() time.Time { return time.Unix(1_800_000_000+c.Load(), 0) }

func TestTimeCostsTheRowsThatCross(t *testing.T) {
	var clock handClock
	onBothStores(t, jobSchema, func(t *testing.T, db *fixture) {
		clock.Store(0)
		db.fillJobs(clock.now(), 5000)
		overdue := watch[int](db, "SELECT count(*) FROM job WHERE due <= unixepoch()")
		next := watch[int](db, "SELECT id FROM job WHERE due > unixepoch() ORDER BY due LIMIT 2")
		waits := watch[int](db, "SELECT due - unixepoch() FROM job ORDER BY id DESC LIMIT 2")
		clock.Store(3600)
		assert.Equal(t, []int{60}, rowsOf(t, overdue))
		assert.Equal(t, []int{61, 62}, rowsOf(t, next))
		assert.Equal(t, []int{296_400, 296_340}, rowsOf(t, waits))
		stats := db.Stats()
		assert.Less(t, stats.RowsRead, int64(150))
		assert.Less(t, stats.Held, 300)
		assert.Zero(t, stats.Rebuilds)

		clock.Store(125)
		assert.Equal(t, []int{2}, rowsOf(t, overdue), "the clock has stepped back")
		assert.Equal(t, []int{3, 4}, rowsOf(t, next))
	}, ivm.Clock(clock.now), ivm.NoReruns())
}

func TestModifierThatTurnsTimeBack(t *testing.T) {
	var clock handClock // on Friday, January 15, at 8:00
	db := inMemory(t, jobSchema, ivm.Clock(clock.now))
	db.apply(ivm.InsertRow("job", job{1, 1, clock.now().Unix() + 2*86400 - 3600}))
	view := watch[int](db, "SELECT count(*) FROM job WHERE due < unixepoch('now', 'weekday 0')")
	assert.Equal(t, []int{1}, rowsOf(t, view))
	clock.Store(17 * 3600)
	assert.Equal(t, []int{0}, rowsOf(t, view))
}

func TestMillisecondsAreShownOnceAnInterval(t *testing.T) {
	inBubble(t, jobSchema, func(t *testing.T, db *fixture) {
		view := watch[float64](db, "SELECT unixepoch('subsec')")
		time.Sleep(10*time.Second + 250*time.Millisecond)
		assert.EqualValues(t, 10, db.Stats().Updates)
		assert.InDelta(t, float64(time.Now().UnixMilli())/1000, rowsOf(t, view)[0], 1e-4)
	})
}
