package ivm_test

import (
	"context"
	"database/sql"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/freshet-db/freshet/ivm"
)

// opening starts to watch a query that is slow while the brake is engaged.
func (b *brake) opening(ctx context.Context, db *fixture, view **ivm.View[int], query string, args ...any) chan error {
	b.engaged.Store(true)
	done := started(func() (err error) {
		*view, err = ivm.Watch[int](ctx, db.DB, query, args...)
		return err
	})
	b.await(db.t)
	return done
}

// requireLively checks that writers and other views get on.
func requireLively(t *testing.T, db *fixture) {
	t.Helper()
	view := watch[int](db, `SELECT id FROM quick`)
	defer view.Close()
	updates := follow(t, view)
	db.apply(ivm.InsertRow("quick", ivm.Row{"id": 1}))
	require.Equal(t, []int{1}, updates.next().Rows())
	db.exec(`DELETE FROM quick`)
	require.Empty(t, updates.next().Rows())
}

func TestOpeningEndsWithItsContextMidScan(t *testing.T) {
	var b brake
	onBothStores(t, slowSchema, func(t *testing.T, db *fixture) {
		db.fillSlow()
		var view *ivm.View[int]
		ctx, cancel := context.WithCancel(t.Context())
		b.met.Store(0)
		opened := b.opening(ctx, db, &view, slowQuery)
		cancel()
		b.engaged.Store(false)
		require.ErrorIs(t, <-opened, context.Canceled)
		requireNothingHeld(t, db)
		require.Equal(t, []int{slowRows}, rowsOf(t, watch[int](db, slowQuery)))
	}, b.option())
}

func TestAViewOpensThoughWhoeverBeganItGaveUp(t *testing.T) {
	var (
		b             brake
		first, second *ivm.View[int]
	)
	db := onFile(t, slowSchema, b.option())
	db.fillSlow()
	ctx, cancel := context.WithCancel(t.Context())
	gaveUp, stayed := b.opening(ctx, db, &first, slowQuery), b.opening(soon(t), db, &second, slowQuery)
	cancel()
	require.ErrorIs(t, <-gaveUp, context.Canceled)
	b.engaged.Store(false)
	require.NoError(t, <-stayed)
	require.Equal(t, []int{slowRows}, rowsOf(t, second))
}

func TestASlowFirstResultHoldsUpNobodyAndMissesNothing(t *testing.T) {
	for name, c := range map[string]struct {
		query, meanwhile string
		want             int
	}{
		"a few writes": {slowQuery, `DELETE FROM slow WHERE id IN (1, 2, 2999); INSERT INTO slow VALUES (0, 'new')`, slowRows - 2},
		"many writes":  {slowQuery, `DELETE FROM slow WHERE id > 10`, 10},
		"a migration":  {slowQuery, `BEGIN; DROP TABLE slow; CREATE TABLE slow (name); INSERT INTO slow VALUES ('new'); COMMIT`, 1},
		"a rerun":      {`SELECT count(*) FROM slow WHERE name > 'a' COLLATE braked` + rerunOnly, `DELETE FROM slow WHERE id = 1`, slowRows - 1},
	} {
		t.Run(name, func(t *testing.T) {
			var (
				b    brake
				view *ivm.View[int]
			)
			db := onFile(t, slowSchema, b.option())
			db.fillSlow()
			opened := b.opening(soon(t), db, &view, c.query)
			db.exec(c.meanwhile)
			requireLively(t, db)
			if !strings.Contains(c.meanwhile, "DROP") { // which ends the slow scan
				require.Empty(t, opened)
			}
			b.engaged.Store(false)
			require.NoError(t, <-opened)
			require.Equal(t, []int{c.want}, rowsOf(t, view))
			db.exec(`INSERT INTO slow (name) VALUES ('later')`)
			require.Equal(t, []int{c.want + 1}, rowsOf(t, view))
		})
	}
}

func TestSlowArgumentsDoNotHoldUpQuickOnes(t *testing.T) {
	var (
		b    brake
		view *ivm.View[int]
	)
	db := onFile(t, slowSchema, b.option())
	db.fillSlow()
	opened := b.opening(soon(t), db, &view, slowQuery+` AND id <= ?`, slowRows)
	require.Equal(t, []int{0}, rowsOf(t, watch[int](db, slowQuery+` AND id <= ?`, 0)))
	require.Empty(t, opened)
	b.engaged.Store(false)
	require.NoError(t, <-opened)
}

func TestASlowRebuildHoldsUpOnlyItsOwnReaders(t *testing.T) {
	var b brake
	db := onFile(t, slowSchema, b.option())
	db.fillSlow()
	view := watch[int](db, slowQuery)
	updates := follow(t, view)

	b.engaged.Store(true)
	db.exec(`BEGIN; ALTER TABLE slow ADD COLUMN more; DELETE FROM slow WHERE id = 1; COMMIT`)
	requireLively(t, db)
	db.apply(ivm.DeleteRow("slow", ivm.Row{"id": 2}))
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	_, err := view.Rows(ctx)
	require.ErrorIs(t, err, context.DeadlineExceeded, "it never shows the old result")

	b.engaged.Store(false)
	eventually(t, func() bool { return view.Explain().Root != nil }) // with no reader
	require.Equal(t, []int{slowRows - 2}, updates.next().Rows())
}

// busyEngine returns a database whose engine is in a long step until resume is called.
func busyEngine(t *testing.T, open func(testing.TB, string, ...ivm.Option) *fixture) (db *fixture, resume func()) {
	entered, resumed := make(chan struct{}), make(chan struct{})
	enter := sync.OnceFunc(func() { close(entered) })
	db = open(t, slowSchema, ivm.Collation("braked", func(text string) string {
		if text == "slow" {
			enter()
			<-resumed
		}
		return text
	}))
	watch[int](db, slowQuery)
	pushed := started(func() error {
		_, err := db.Apply(context.Background(), ivm.InsertRow("slow", ivm.Row{"id": 1, "name": "slow"}))
		return err
	})
	<-entered
	return db, func() {
		close(resumed)
		require.NoError(t, <-pushed)
	}
}

func TestWaitingForABusyEngineEndsWithTheContext(t *testing.T) {
	brief := func() context.Context {
		ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
		t.Cleanup(cancel)
		return ctx
	}
	insert := ivm.InsertRow("quick", ivm.Row{"id": 1})

	db, resume := busyEngine(t, inMemory)
	_, watching := ivm.Watch[int](brief(), db.DB, `SELECT id FROM quick`)
	_, applying := db.Apply(brief(), insert)
	resume()
	require.ErrorIs(t, watching, context.DeadlineExceeded)
	require.ErrorIs(t, applying, context.DeadlineExceeded)
	require.Empty(t, rowsOf(t, watch[int](db, `SELECT id FROM quick`)))

	db, resume = busyEngine(t, onFile)
	_, watching = ivm.Watch[int](brief(), db.DB, `SELECT id FROM quick`)
	ctx, cancel := context.WithCancel(t.Context())
	var version uint64
	applied := started(func() (err error) {
		version, err = db.Apply(ctx, insert)
		return err
	})
	eventually(t, func() bool { return len(ask(t, db.SQL(), `SELECT id FROM quick`)) == 1 })
	cancel()
	applying = <-applied
	resume()
	require.ErrorIs(t, watching, context.DeadlineExceeded)
	require.NoError(t, applying, "it has committed")
	eventually(t, func() bool { return db.Stats().Version >= version }) // with no further write
}

func TestWatchNeverWaitsForTheWriteLock(t *testing.T) {
	db := onFile(t, itemSchema+`INSERT INTO item VALUES (1, 'a', 1)`, ivm.BusyTimeout(time.Hour))
	var view *ivm.View[string]
	require.NoError(t, db.Update(soon(t), func(ctx context.Context, tx *sql.Tx) (err error) {
		if _, err = tx.ExecContext(ctx, `INSERT INTO item VALUES (2, 'b', 2)`); err != nil {
			return err
		}
		if view, err = ivm.Watch[string](ctx, db.DB, `SELECT name FROM item ORDER BY id`); err == nil {
			require.Equal(t, []string{"a"}, rowsOf(t, view))
		}
		return err
	}))
	require.Equal(t, []string{"a", "b"}, rowsOf(t, view))

	other := otherProcess(t, db.path)
	other.exec(`CREATE TABLE late (id INTEGER PRIMARY KEY); BEGIN IMMEDIATE; INSERT INTO late VALUES (1)`)
	updates := follow(t, watch[int](db, `SELECT id FROM late`))
	other.exec(`COMMIT`)
	require.Equal(t, []int{1}, updates.next().Rows())
}

func TestAViewOpensAmongBusyWriters(t *testing.T) {
	const writers = 8
	db := onFile(t, itemSchema)
	var (
		stop    atomic.Bool
		commits atomic.Int64
		group   sync.WaitGroup
	)
	for range writers {
		group.Go(func() {
			for !stop.Load() {
				_, err := db.SQL().Exec(`INSERT INTO item (n) VALUES (1)`)
				assert.NoError(t, err)
				commits.Add(1)
			}
		})
	}
	eventually(t, func() bool { return commits.Load() > writers })
	view := judged{watch[[]any](db, `SELECT count(*) FROM item`), db, `SELECT count(*) FROM item`}
	rowsOf(t, view.View)
	rebuilds, until := db.Stats().Rebuilds, commits.Load()+100
	eventually(t, func() bool { return commits.Load() > until })
	stop.Store(true)
	group.Wait()
	view.check()
	require.LessOrEqual(t, db.Stats().Rebuilds-rebuilds, int64(3), "none, unless the engine is starved of time")
}
