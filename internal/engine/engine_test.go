package engine

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/freshet-db/freshet/storage/sqlitedb"
)

// Most of the engine is tested through package ivm. These tests need to see inside.

func openFile(t *testing.T, script string) *Engine {
	e, err := Open(t.Context(), sqlitedb.Memory, Config{})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, e.Close()) })
	require.NoError(t, e.Define(t.Context(), script))
	return e
}

func TestStatisticsDoNotMakeReadsCompileAgain(t *testing.T) {
	e := openFile(t, `CREATE TABLE t (id INTEGER PRIMARY KEY, owner INTEGER); CREATE INDEX t_owner ON t (owner);
		WITH RECURSIVE c(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM c LIMIT 500) INSERT INTO t SELECT i, i % 50 FROM c; ANALYZE`)
	const views = 50
	for owner := range views {
		_, err := e.Watch(t.Context(), `SELECT id FROM t WHERE owner = ? ORDER BY id LIMIT 2`, []any{owner})
		require.NoError(t, err)
	}
	require.NoError(t, e.current(t.Context(), func() error {
		samples, err := e.file.conn.Value(`SELECT count(*) FROM sqlite_stat4`)
		require.NotZero(t, samples.Int())
		require.Less(t, e.file.conn.Recompiles(), views/2, "installing capture accounts for a few")
		return err
	}))
}

func TestRerunsWaitForASpareConnection(t *testing.T) {
	e := openFile(t, `CREATE TABLE t (a)`)
	for range mostSpares {
		e.file.lent <- struct{}{}
	}
	const query = `SELECT rank() OVER () FROM t`
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	_, err := e.Watch(ctx, query, nil)
	require.ErrorIs(t, err, context.DeadlineExceeded)

	time.AfterFunc(10*time.Millisecond, func() { <-e.file.lent })
	_, err = e.Watch(t.Context(), query, nil)
	require.NoError(t, err)
	require.Len(t, e.file.lent, mostSpares-1)
}

func TestWaitersThatGiveUpLeaveTheMutexFree(t *testing.T) {
	var (
		m       mutex
		holders int
		group   sync.WaitGroup
	)
	for i := range 200 {
		group.Go(func() {
			ctx, cancel := context.WithTimeout(t.Context(), time.Duration(i)*20*time.Microsecond)
			defer cancel()
			if m.lock(ctx) == nil {
				holders++
				time.Sleep(100 * time.Microsecond)
				holders--
				m.Unlock()
			}
		})
	}
	group.Wait()
	require.NoError(t, m.lock(t.Context()))
	require.Zero(t, holders)
}
