package sqlite

import (
	"context"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/freshet-db/freshet/internal/value"
)

func open(t *testing.T) *Conn {
	conn, err := Open(":memory:")
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, conn.Close()) })
	return conn
}

func TestValuesComeBackAsStored(t *testing.T) {
	conn := open(t)
	require.NoError(t, conn.Script(`CREATE TABLE t (v, day DATE DEFAULT '2020-01-02')`))
	for _, v := range []value.Value{
		value.Null, value.Int(-1 << 63), value.Real(0.1), value.Text(""), value.Text("a\x00b"), value.Blob(""), value.Blob("\xff"),
	} {
		require.NoError(t, conn.Exec(`INSERT INTO t (v) VALUES (?)`, v))
		rows, err := conn.Rows(`SELECT v, day, json_array(1) FROM t WHERE rowid = last_insert_rowid()`)
		require.NoError(t, err)
		require.True(t, value.SameRow(value.Row{v, value.Text("2020-01-02"), value.JSON("[1]")}, rows[0]), "%v", rows[0])
	}
}

func TestAnEndedContextInterrupts(t *testing.T) {
	conn := open(t)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	stop := conn.InterruptOn(ctx)
	err := conn.Exec(`WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT count(*) FROM n`)
	stop()
	require.Equal(t, sqlite3.SQLITE_INTERRUPT, Code(err))
	require.NoError(t, conn.Exec(`SELECT 1`))
}

func TestACachedStatementMayNestInItself(t *testing.T) {
	conn, seen := open(t), 0
	const sql = `VALUES (1), (2)`
	require.NoError(t, conn.Each(sql, nil, func(*Stmt) bool {
		rows, err := conn.Rows(sql)
		seen += len(rows)
		return err == nil
	}))
	require.Equal(t, 4, seen)
}

func TestAStatementTellsWhetherItReadTheClock(t *testing.T) {
	stmt, err := open(t).Prepare(`SELECT date(column1) FROM (VALUES (?), ('2020-01-02'))`)
	require.NoError(t, err)
	for _, day := range []string{"NOW", "2021-03-04", "now"} {
		require.NoError(t, stmt.Each(value.Row{value.Text(day)}, nil))
		require.Equal(t, len(day) == 3, stmt.Clock, day)
	}
}

func TestTheCacheKeepsAStatementThatIsRunning(t *testing.T) {
	conn, seen := open(t), 0
	require.NoError(t, conn.Each(`VALUES (1), (2)`, nil, func(*Stmt) bool {
		for i := range maxCached + 10 {
			require.NoError(t, conn.Exec(fmt.Sprint("SELECT ", i)))
		}
		seen++
		return true
	}))
	require.Equal(t, 2, seen)
	require.Len(t, conn.open, maxCached)
}
