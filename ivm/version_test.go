package ivm_test

import (
	"database/sql"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/freshet-db/freshet/ivm"
)

func TestAnUpdateAtTheVersionReflectsTheWrite(t *testing.T) {
	for _, suffix := range []string{"", rerunOnly} {
		db := onFile(t, `CREATE TABLE t (n); INSERT INTO t VALUES (0); CREATE TABLE other (n)`)
		own, err := sql.Open("sqlite", db.path+"?_pragma=busy_timeout(60000)")
		require.NoError(t, err)
		defer own.Close()
		view := watch[int](db, `SELECT n FROM t`+suffix)
		updates := loopOver(t, view.Updates(soon(t)))
		last := updates.next()
		for n := 1; n <= 60; n++ {
			pool := []*sql.DB{db.SQL(), own}[n%2]
			_, err := pool.Exec(`UPDATE t SET n = ?`, n)
			require.NoError(t, err)
			version, err := db.Version(soon(t))
			require.NoError(t, err)
			require.Greater(t, version, last.Version())
			if n%3 == 0 { // the update that carries the write is older than the version that is waited for
				last = updates.next()
				db.exec(`INSERT INTO other VALUES (1)`)
			}
			version, err = view.Sync(soon(t))
			require.NoError(t, err)
			for last.Version() < version {
				last = updates.next()
			}
			require.Equal(t, []int{n}, last.Rows())
		}
	}
}

func TestSyncReachesALoopThatAWriteDidNotChange(t *testing.T) {
	onBothStores(t, `CREATE TABLE t (id INTEGER PRIMARY KEY)`, func(t *testing.T, db *fixture) {
		view := watch[int](db, `SELECT id FROM t WHERE id < 10`)
		alone, together := follow(t, view), loopOver(t, ivm.Together(soon(t), view))
		together.next()
		db.apply(ivm.InsertRow("t", ivm.Row{"id": 10}))
		version, err := view.Sync(soon(t))
		require.NoError(t, err)
		for _, update := range []ivm.Update[int]{alone.next(), view.In(together.next())} {
			assert.Equal(t, version, update.Version())
			assert.Empty(t, update.Changes())
		}

		_, err = view.Sync(soon(t)) // the loop is there already
		require.NoError(t, err)
		db.apply(ivm.InsertRow("t", ivm.Row{"id": 1}))
		assert.Equal(t, []int{1}, alone.next().Rows())

		view.Close()
		_, err = view.Sync(soon(t))
		require.ErrorIs(t, err, ivm.ErrViewClosed)
		require.NoError(t, db.Close())
		_, err = db.Version(soon(t))
		require.ErrorIs(t, err, ivm.ErrClosed)
	})
}
