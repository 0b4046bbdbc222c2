package ivm_test

import (
	"context"
	"database/sql"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/freshet-db/freshet/internal/engine"
	"github.com/freshet-db/freshet/ivm"
)

func TestWatchsContextBoundsOnlyOpening(t *testing.T) {
	onBothStores(t, itemSchema, func(t *testing.T, db *fixture) {
		ctx, cancel := context.WithCancel(t.Context())
		view, err := ivm.Watch[item](ctx, db.DB, `SELECT * FROM item`)
		require.NoError(t, err)
		updates := loopOver(t, view.Updates(ctx))
		updates.next()
		cancel()
		require.ErrorIs(t, updates.failure(), context.Canceled)
		updates.ends()
		db.apply(put(1, "a", 1))
		require.Len(t, rowsOf(t, view), 1)
		_, err = ivm.Watch[item](ctx, db.DB, `SELECT * FROM item`)
		require.ErrorIs(t, err, context.Canceled)
	})
}

func TestCloseEndsEveryLoop(t *testing.T) {
	onBothStores(t, itemSchema, func(t *testing.T, db *fixture) {
		view, twin := watch[item](db, `SELECT * FROM item`), watch[item](db, `SELECT * FROM item`)
		alone, together, rest := follow(t, view), loopOver(t, ivm.Together(soon(t), view, twin)), follow(t, twin)
		together.next()
		time.AfterFunc(time.Millisecond, view.Close)
		alone.ends()
		together.ends()
		view.Close()
		_, err := view.Rows(soon(t))
		require.ErrorIs(t, err, ivm.ErrViewClosed)

		db.apply(put(1, "a", 1))
		rest.next()
		for _, err := range twin.Updates(soon(t)) {
			require.NoError(t, err)
			require.NoError(t, db.Close(), "from a loop's body")
		}
		rest.ends()
		require.NoError(t, db.Close())

		_, reading := twin.Rows(soon(t))
		_, watching := ivm.Watch[item](soon(t), db.DB, `SELECT * FROM item`)
		_, applying := db.Apply(soon(t), drop(1))
		for _, err := range []error{reading, watching, applying, twin.SetArgs(soon(t)), db.Define(soon(t), ""), db.SQL().Ping()} {
			require.ErrorIs(t, err, ivm.ErrClosed)
		}
		twin.Close()
	})
}

func TestAnIdleEngineHoldsNoTransaction(t *testing.T) {
	db := onFile(t, itemSchema)
	views := []judged{db.judge(`SELECT * FROM item`), db.judge(`SELECT * FROM item` + rerunOnly)}
	db.apply(put(1, "a", 1))
	for _, view := range views {
		view.check()
	}
	require.Equal(t, [][]any{{int64(0), int64(0), int64(0)}}, ask(t, plain(t, db.path), `PRAGMA wal_checkpoint(TRUNCATE)`))
}

func TestCloseWaitsForAMigrationUnderWay(t *testing.T) {
	db := onFile(t, itemSchema, ivm.BusyTimeout(patience))
	updates := follow(t, watch[item](db, `SELECT * FROM item`))
	var closed chan error
	require.NoError(t, db.Update(soon(t), func(ctx context.Context, tx *sql.Tx) error {
		if _, err := tx.ExecContext(ctx, `INSERT INTO item VALUES (1, 'a', 1)`); err != nil {
			return err
		}
		closed = started(db.Close)
		updates.ends()
		eventually(t, func() bool { return db.SQL().Ping() != nil })
		_, err := tx.ExecContext(ctx, `ALTER TABLE item DROP COLUMN n`)
		return err
	}))
	require.NoError(t, <-closed)
	require.Equal(t, [][]any{{int64(1), "a"}}, ask(t, plain(t, db.path), `SELECT * FROM item`))
	requireAtRest(t, db.path)
}

func TestCloseRollsBackWhatWouldHangIt(t *testing.T) {
	const insert = `INSERT INTO item VALUES (1, 'a', 1)`
	for name, closeDuring := range map[string]func(*testing.T, *fixture) error{
		"a forgotten transaction": func(t *testing.T, db *fixture) error {
			tx, err := db.SQL().Begin()
			require.NoError(t, err)
			_, err = tx.Exec(insert)
			require.NoError(t, err)
			require.NoError(t, db.Close())
			return tx.Commit()
		},
		"its own Update": func(t *testing.T, db *fixture) error {
			return db.Update(soon(t), func(ctx context.Context, tx *sql.Tx) error {
				_, err := tx.ExecContext(ctx, insert)
				require.NoError(t, db.Close())
				return err
			})
		},
	} {
		t.Run(name, func(t *testing.T) {
			db := onFile(t, itemSchema, ivm.BusyTimeout(50*time.Millisecond))
			watch[item](db, `SELECT * FROM item`)
			require.ErrorIs(t, closeDuring(t, db), ivm.ErrClosed)
			require.Empty(t, ask(t, plain(t, db.path), `SELECT * FROM item`))
			requireAtRest(t, db.path)
		})
	}
}

func TestCloseNeedsNoLockIfItAddedNothing(t *testing.T) {
	db := onFile(t, itemSchema, ivm.BusyTimeout(time.Hour))
	otherProcess(t, db.path).exec(`BEGIN IMMEDIATE`)
	require.NoError(t, db.Close())
}

func TestCloseInterruptsAViewThatIsOpening(t *testing.T) {
	var b brake
	onBothStores(t, slowSchema, func(t *testing.T, db *fixture) {
		db.fillSlow()
		b.engaged.Store(true)
		opening := started(func() error {
			_, err := ivm.Watch[int](context.Background(), db.DB, slowQuery)
			return err
		})
		b.await(t)
		closed := started(db.Close)
		<-engine.Of(db.DB).Done()
		b.engaged.Store(false)
		require.ErrorIs(t, <-opening, ivm.ErrClosed)
		require.NoError(t, <-closed)
	}, b.option())
}
