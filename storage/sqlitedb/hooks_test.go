package sqlitedb

import (
	"context"
	"database/sql"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/freshet-db/freshet/internal/sqlite"
)

func TestCommittedIsCalledOnceTheCommitCanBeSeen(t *testing.T) {
	db := open(t, Options{})
	watcher := outsider(t, db.Path())
	var seen []int64
	db.OnCommit(func() {
		n, err := watcher.Value(`SELECT count(*) FROM t`)
		require.NoError(t, err)
		seen = append(seen, n.Int())
	})
	const insert = `INSERT INTO t (v) VALUES (0)`
	engine := func(c *sqlite.Conn) error { return c.Exec(insert) }
	exec(t, db.SQL(), insert+`;`+insert)
	exec(t, db.SQL(), `BEGIN;`+insert+`; COMMIT`)
	exec(t, db.SQL(), `SAVEPOINT a; SAVEPOINT b;`+insert+`; RELEASE b; RELEASE a`)
	get[int](t, db.SQL(), insert+` RETURNING id`)
	require.NoError(t, db.Update(t.Context(), func(_ context.Context, tx *sql.Tx) error { return try(tx, insert) }))
	require.NoError(t, db.Write(t.Context(), engine))
	require.NoError(t, db.Write(t.Context(), engine))
	require.Error(t, try(db.SQL(), `INSERT OR FAIL INTO t VALUES (9, 0), (1, 0)`))

	ids(t, db.SQL())
	exec(t, db.SQL(), `BEGIN;`+insert+`; ROLLBACK`)
	require.Error(t, db.Write(t.Context(), func(*sqlite.Conn) error { return errMine }))
	require.Equal(t, []int64{1, 2, 3, 4, 5, 6, 7, 8, 9}, seen)
}

func TestDDLInTheMainSchemaIsChecked(t *testing.T) {
	calls := 0
	db := open(t, Options{Pragmas: []string{"max_page_count = 20"}, CheckDDL: func(c *sqlite.Conn) error {
		require.True(t, c.Writing())
		calls++
		return nil
	}})
	conn := pin(t, db)
	calls = 0
	exec(t, conn, `INSERT INTO t VALUES (1, 0), (2, 0); /* c */ alter table t drop column v; CREATE UNIQUE INDEX main.i ON t (id)`)
	require.Equal(t, "2 2", get[string](t, conn, `SELECT changes() || ' ' || last_insert_rowid()`))
	exec(t, conn, `CREATE TEMP TABLE a (v); CREATE TABLE IF NOT EXISTS temp.b (v); DROP TABLE "temp".a`)
	require.ErrorContains(t, try(conn, `DROP TABLE missing`), "no such table")
	require.ErrorContains(t, try(conn, `CREATE TABLE big AS SELECT zeroblob(1000000)`), "full")
	require.Equal(t, 2, calls)
	require.NoError(t, writeAtOnce(db))
}

func TestAFailedCheckUndoesOnlyItsStatement(t *testing.T) {
	db := open(t, Options{})
	db.options.CheckDDL = func(*sqlite.Conn) error { return errMine }
	const schema = `SELECT group_concat(sql) FROM sqlite_schema`
	before := get[string](t, db.SQL(), schema)
	require.ErrorIs(t, try(db.SQL(), `ALTER TABLE t DROP COLUMN v`), errMine)
	require.NoError(t, db.Update(t.Context(), func(_ context.Context, tx *sql.Tx) error {
		exec(t, tx, `INSERT INTO t VALUES (1, 0)`)
		require.ErrorIs(t, try(tx, `ALTER TABLE t DROP COLUMN v`), errMine)
		return nil
	}))
	require.Equal(t, before, get[string](t, db.SQL(), schema))
	require.Equal(t, "1", ids(t, db.SQL()))
}

func TestTheEnginesWritesLeaveCountersAlone(t *testing.T) {
	db := open(t, Options{})
	exec(t, db.SQL(), `INSERT INTO t VALUES (1, 0), (2, 0)`)
	require.NoError(t, db.Write(t.Context(), func(c *sqlite.Conn) error { return c.Exec(`INSERT INTO t VALUES (9, 0)`) }))
	require.Equal(t, "2 2", get[string](t, db.SQL(), `SELECT changes() || ' ' || last_insert_rowid()`))
}
