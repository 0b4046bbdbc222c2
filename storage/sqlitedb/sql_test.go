package sqlitedb

import (
	"context"
	"database/sql"
	"fmt"
	"strings"
	"testing"

	"github.com/sqlc-dev/meyer/lexer"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/freshet-db/freshet/internal/sqlite"
)

func TestScriptsSplitWhereSQLiteSplitsThem(t *testing.T) {
	conn := outsider(t, tempPath(t))
	require.NoError(t, conn.Script(`CREATE TABLE t (id, "end", [a;b])`))
	statements := []string{
		`SELECT ';', 'it''s;', x'3b', "end", [a;b], ` + "`a;b`" + ` FROM t`,
		"SELECT 1 -- ; '\n + /* ; \" */ 2 - -1 / 1",
		`CREATE TRIGGER g AFTER INSERT ON t BEGIN SELECT CASE WHEN 1 THEN 2 END; UPDATE t SET id = "end"; /**/ END`,
		`explain query plan create temp trigger g before delete on t begin select ';end;'; end`,
		`CREATE VIRTUAL TABLE v USING fts5(a;b)`, `DROP TRIGGER IF EXISTS g`, `BEGIN`, `END`,
	}
	gaps := []string{";", " ;\n", ";;", "; -- c;\n", "/*;*/;/*;*/", ";\ufeff"}
	rapid.Check(t, func(t *rapid.T) {
		script := ""
		for _, text := range rapid.SliceOfN(rapid.SampledFrom(statements), 0, 4).Draw(t, "statements") {
			script += rapid.SampledFrom(gaps).Draw(t, "gap") + text
		}
		script += rapid.SampledFrom(append(gaps, "", "; /* open")).Draw(t, "end")
		list, err := split(nil, script)
		require.NoError(t, err)
		for _, s := range list {
			stmt, err := conn.Prepare(script)
			require.NoError(t, err)
			stmt.Close()
			require.True(t, strings.HasSuffix(strings.TrimSuffix(script, stmt.Tail), s.text), s.text)
			script = stmt.Tail
		}
		_, err = conn.Prepare(script)
		require.ErrorIs(t, err, sqlite.ErrEmpty)
	})
}

func TestTokensAreTheSameWhereverAWindowEnds(t *testing.T) {
	pieces := []string{
		"SELECT", " ", "1e+5", "1e", "+", "/*", "*/", "/", "*", "--", "-", "->>", "\n", "'", "'it''s;'", "x'3b'", "[", "]", ";", "$a::b(;)", "$a", ":",
		"\ufeff", ".5", "0x", "==", strings.Repeat("w", longWindow),
	}
	rapid.Check(t, func(t *rapid.T) {
		text := strings.Join(rapid.SliceOfN(rapid.SampledFrom(pieces), 0, 40).Draw(t, "pieces"), "")
		rest := tokens{text: text}
		for _, want := range lexer.Lex(text) {
			require.Equal(t, want.Text(text), rest.next())
		}
	})
}

// outcome runs a script and describes all that its caller can see.
func outcome(conn *sql.Conn, script string, query bool) string {
	ctx := context.Background()
	if !query {
		result, err := conn.ExecContext(ctx, script)
		if err != nil {
			return "error"
		}
		id, _ := result.LastInsertId()
		changed, _ := result.RowsAffected()
		return fmt.Sprint(id, changed)
	}
	rows, err := conn.QueryContext(ctx, script)
	if err != nil {
		return "error"
	}
	defer rows.Close()
	types, _ := rows.ColumnTypes()
	var seen []any
	for _, c := range types {
		length, _ := c.Length()
		seen = append(seen, c.Name(), c.DatabaseTypeName(), c.ScanType(), length)
	}
	for rows.Next() {
		row := make([]any, len(types))
		for i := range row {
			row[i] = new(any)
		}
		_ = rows.Scan(row...)
		for _, v := range row {
			seen = append(seen, *v.(*any))
		}
	}
	return fmt.Sprint(seen, rows.Err())
}

func TestAConnBehavesLikeAPlainOne(t *testing.T) {
	statements := []string{
		`BEGIN`, `BEGIN IMMEDIATE`, `COMMIT`, `ROLLBACK`, `SAVEPOINT a`, `SAVEPOINT b`, `RELEASE a`, `RELEASE b`, `ROLLBACK TO a`,
		`INSERT INTO t (v) VALUES ('x'), (2.5)`, `INSERT INTO t (id) VALUES (1)`, `INSERT OR FAIL INTO t (id) VALUES (9), (1)`,
		`UPDATE t SET v = id RETURNING *`, `DELETE FROM t WHERE id % 2`, `SELECT * FROM t`,
		`CREATE TEMP TABLE mine (v)`, `INSERT INTO mine VALUES (1)`, `DROP TABLE mine`,
		`ALTER TABLE t ADD COLUMN w`, `ALTER TABLE t DROP COLUMN w`, `CREATE TABLE u AS SELECT * FROM t`, `DROP TABLE u`,
		`PRAGMA foreign_keys = OFF`, `PRAGMA foreign_keys`, `PRAGMA user_version = 3`, `VACUUM`, `nonsense`,
	}
	const state = `SELECT changes(), last_insert_rowid(), (SELECT group_concat(id) FROM t)`
	rapid.Check(t, func(r *rapid.T) {
		steps := rapid.SliceOfN(rapid.SliceOfN(rapid.SampledFrom(statements), 1, 2), 10, 20).Draw(r, "steps")
		db := open(t, Options{})
		defer db.Close()
		db.options.CheckDDL = func(c *sqlite.Conn) error { return c.Exec(`SELECT * FROM sqlite_schema`) }
		plain, err := sql.Open("sqlite", ":memory:?_pragma=foreign_keys(1)")
		require.NoError(r, err)
		defer plain.Close()
		want, err := plain.Conn(t.Context())
		require.NoError(r, err)
		defer want.Close()
		exec(t, want, `CREATE TABLE t (id INTEGER PRIMARY KEY, v)`)
		got := pin(t, db)
		defer got.Close()
		for _, step := range steps {
			script, query := strings.Join(step, "; "), len(step) == 1
			require.Equal(r, outcome(want, script, query), outcome(got, script, query), script)
			if query {
				require.Equal(r, outcome(want, state, true), outcome(got, state, true), script)
			}
		}
	})
}

func TestReturningIsCommittedWhetherOrNotItIsRead(t *testing.T) {
	db := open(t, Options{})
	rows, err := db.SQL().Query(`INSERT INTO t VALUES (1, 0), (2, 0) RETURNING id`)
	require.NoError(t, err)
	defer rows.Close()
	require.True(t, rows.Next())
	requireWritable(t, db)
	require.Equal(t, "1 2", ids(t, db.SQL()))

	tx := begin(t, db, nil)
	_, err = tx.Query(`INSERT INTO t VALUES (3, 0), (4, 0) RETURNING id`)
	require.NoError(t, err)
	require.NoError(t, tx.Commit())
	require.Equal(t, 5, get[int](t, db.SQL(), `BEGIN; INSERT INTO t (v) VALUES (0) RETURNING id; COMMIT;`))
	require.Equal(t, "1 2 3 4 5", ids(t, db.SQL()))
}

func TestWritingWhileReadingOnOneConn(t *testing.T) {
	db := open(t, Options{})
	exec(t, db.SQL(), `INSERT INTO t VALUES (1, 0), (2, 0), (3, 0)`)
	conn := pin(t, db)
	rows, err := conn.QueryContext(t.Context(), `SELECT id FROM t`)
	require.NoError(t, err)
	for id := 0; rows.Next(); {
		require.NoError(t, rows.Scan(&id))
		exec(t, db.SQL(), `UPDATE t SET v = v + 1`) // the snapshot of the rows is now stale
		exec(t, conn, `UPDATE t SET v = v + 10 WHERE id = ?`, id)
	}
	require.NoError(t, rows.Err())
	require.Equal(t, "13,13,13", get[string](t, conn, `SELECT group_concat(v) FROM t`))
}

func TestATransactionLeftOpenOnThePoolIsRolledBack(t *testing.T) {
	db := open(t, Options{})
	conn := pin(t, db)
	exec(t, conn, `BEGIN; INSERT INTO t VALUES (1, 0)`)
	require.NoError(t, conn.Close())
	requireWritable(t, db)
	require.Error(t, try(db.SQL(), `BEGIN; INSERT INTO t VALUES (2, 0); nonsense; COMMIT`))
	exec(t, db.SQL(), `BEGIN IMMEDIATE`)
	exec(t, db.SQL(), `INSERT INTO t VALUES (3, 0)`)
	got, err := outsider(t, db.Path()).Value(`SELECT group_concat(id) FROM t`)
	require.NoError(t, err)
	require.Equal(t, "3", got.Text())
}

func TestForeignKeysOffForAMigration(t *testing.T) {
	db := open(t, Options{})
	exec(t, db.SQL(), `CREATE TABLE child (parent REFERENCES t ON DELETE CASCADE); INSERT INTO t VALUES (1, 0); INSERT INTO child VALUES (1)`)
	const migration = `BEGIN; CREATE TABLE new (id INTEGER PRIMARY KEY, v); INSERT INTO new SELECT * FROM t;
		DROP TABLE t; ALTER TABLE new RENAME TO t; COMMIT`

	conn := pin(t, db)
	exec(t, conn, `PRAGMA foreign_keys = OFF`)
	exec(t, conn, migration)
	require.NoError(t, conn.Close())
	require.True(t, get[bool](t, db.SQL(), `PRAGMA foreign_keys`), "it does not leak into the pool")

	exec(t, db.SQL(), `PRAGMA foreign_keys = OFF`)
	reader := pin(t, db)
	ids(t, reader) // takes the connection that ran the pragma
	exec(t, db.SQL(), migration+`; PRAGMA foreign_keys = ON`)
	require.NoError(t, reader.Close())
	require.True(t, get[bool](t, db.SQL(), `PRAGMA foreign_keys`))
	require.Equal(t, 1, get[int](t, db.SQL(), `SELECT count(*) FROM child`))
}

func TestPreparedStatementsAndNamedParameters(t *testing.T) {
	db := open(t, Options{})
	_, err := db.SQL().Prepare(`SELECT * FROM missing`)
	require.ErrorContains(t, err, "no such table")
	insert, err := db.SQL().Prepare(`INSERT INTO t (id, v) VALUES (:id, @v);`)
	require.NoError(t, err)
	_, err = insert.Exec(sql.Named("v", "a"), sql.Named("id", 1))
	require.NoError(t, err)

	tx := begin(t, db, nil)
	_, err = tx.Stmt(insert).Exec(sql.Named("id", 2), sql.Named("v", "b"))
	require.NoError(t, err)
	after, err := tx.Prepare(`SELECT id FROM t WHERE id > $1`)
	require.NoError(t, err)
	rows, err := after.Query(0)
	require.NoError(t, err)
	seen := 0
	for ; rows.Next(); seen++ {
		require.NoError(t, after.QueryRow(1).Scan(new(int)), "it may nest in itself")
	}
	require.Equal(t, 2, seen)
	require.NoError(t, tx.Commit())
}

func TestEveryConnectionSeesAMigration(t *testing.T) {
	db := open(t, Options{})
	stale := pin(t, db)
	ids(t, stale)
	exec(t, db.SQL(), `ALTER TABLE t ADD COLUMN w`)
	exec(t, stale, `INSERT INTO t VALUES (1, 2, 3)`)
}

func TestStatementsThatOnlyReadDoNotQueue(t *testing.T) {
	db := open(t, Options{})
	exec(t, begin(t, db, nil), `DELETE FROM t`)
	for _, read := range []string{
		`WITH x AS (SELECT 1) SELECT * FROM x`, `EXPLAIN DELETE FROM t`, `PRAGMA journal_mode`, `PRAGMA table_info(t)`, `-- nothing`,
	} {
		exec(t, db.SQL(), read)
	}
	exec(t, db.SQL(), `VACUUM INTO ?`, tempPath(t))
}

func TestStatementsThatAreRefused(t *testing.T) {
	db := open(t, Options{})
	require.ErrorContains(t, try(db.SQL(), "DELETE FROM t\x00 WHERE id = 1"), "NUL")
	require.ErrorContains(t, try(db.SQL(), `PRAGMA main.locking_mode = 'EXCLUSIVE'`), "refused")
	require.ErrorIs(t, try(db.SQL(), `PRAGMA journal_mode = DELETE`), ErrBusy)
	require.Equal(t, "wal", get[string](t, db.SQL(), `PRAGMA journal_mode = WAL`))
	requireWritable(t, db)
}

func TestTheStatementCacheIsBounded(t *testing.T) {
	db := open(t, Options{})
	for i := range maxCached + 10 {
		exec(t, db.SQL(), fmt.Sprintf(`SELECT %d`, i))
	}
	statements, _ := db.pool.idle[0].cache.Size()
	require.Equal(t, maxCached, statements)
	exec(t, db.SQL(), `SELECT '`+strings.Repeat("x", maxCachedText-100)+`'`)
	_, text := db.pool.idle[0].cache.Size()
	require.LessOrEqual(t, text, maxCachedText)
}
