package triggers

import (
	"fmt"
	"os/exec"
	"reflect"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"modernc.org/libc"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/freshet-db/freshet/internal/sqlite"
)

// writes are statements on a table t, and the keys that each must log.
var writes = []struct{ name, schema, write, logs string }{
	{"insert, update, delete", `CREATE TABLE t (v); INSERT INTO t VALUES (1), (2), (3)`,
		`INSERT INTO t VALUES (4); UPDATE t SET v = 0 WHERE v IN (2, 4); DELETE FROM t WHERE v = 1`, "1 2 4"},
	{"delete everything", `CREATE TABLE t (v); INSERT INTO t VALUES (1), (2)`, `DELETE FROM t`, "1 2"},
	{"set the rowid by each name", `CREATE TABLE t (id INTEGER PRIMARY KEY); INSERT INTO t VALUES (1), (2), (3), (4)`,
		`UPDATE t SET id = 11 WHERE id = 1; UPDATE t SET ROWID = 12 WHERE id = 2;
		UPDATE t SET oid = 13 WHERE id = 3; UPDATE t SET (_rowid_) = (14) WHERE id = 4`, "1 2 3 4 11 12 13 14"},
	{"a column called rowid", `CREATE TABLE t (rowid); INSERT INTO t VALUES (7)`, `UPDATE t SET oid = 2`, "1 2"},
	{"no name for the rowid", `CREATE TABLE t (rowid, oid, _rowid_, k TEXT NOT NULL PRIMARY KEY)`,
		`INSERT INTO t (k) VALUES (1); UPDATE t SET k = 2`, "'1' '2'"},
	{"a wide key", `CREATE TABLE t (a, b, c, d, e, f, u UNIQUE, PRIMARY KEY (f, e, d, c, b, a)) WITHOUT ROWID;
		INSERT INTO t VALUES (1, 2.5, 'c', x'00', '', 6, 0)`,
		`REPLACE INTO t VALUES (1, 1, 1, 1, 1, 1, 0)`, "1,1,1,1,1,1 6,'',x'00','c',2.5,1"},
	{"a key stricter than its column", `CREATE TABLE t (k COLLATE NOCASE, PRIMARY KEY (k COLLATE BINARY)) WITHOUT ROWID;
		INSERT INTO t VALUES ('a')`, `UPDATE t SET k = 'A'`, "'A' 'a'"},
	{"undone work", `CREATE TABLE t (v)`,
		`BEGIN; INSERT INTO t VALUES (1); SAVEPOINT s; INSERT INTO t VALUES (2); ROLLBACK TO s; COMMIT`, "1"},
	{"conflict clauses", `CREATE TABLE t (id INTEGER PRIMARY KEY, v); INSERT INTO t VALUES (1, 0), (2, 0)`,
		`UPDATE OR IGNORE t SET v = 1; UPDATE OR IGNORE t SET v = 2;
		INSERT INTO t VALUES (1, 0) ON CONFLICT DO UPDATE SET v = 3`, "1 2"},
	{"a cascade", `CREATE TABLE p (id INTEGER PRIMARY KEY); CREATE TABLE t (p REFERENCES p ON DELETE CASCADE);
		INSERT INTO p VALUES (5); INSERT INTO t VALUES (5)`, `DELETE FROM p`, "1"},
	{"a cascade that deletes the row being updated", `CREATE TABLE t (id INTEGER PRIMARY KEY, p REFERENCES t ON DELETE CASCADE);
		INSERT INTO t VALUES (1, NULL), (2, 1)`, `UPDATE OR REPLACE t SET id = 1 WHERE id = 2`, "1 2"},

	{"replace two victims", `CREATE TABLE t (a UNIQUE, b UNIQUE); INSERT INTO t VALUES (1, 1), (2, 2), (3, 3)`,
		`REPLACE INTO t VALUES (1, 2)`, "1 2 4"},
	{"replace by update", `CREATE TABLE t (a UNIQUE ON CONFLICT REPLACE); INSERT INTO t VALUES (1), (2), (3)`,
		`UPDATE t SET a = 1 WHERE a = 3`, "1 3"},
	{"replace under a collation", `CREATE TABLE t (a); CREATE UNIQUE INDEX i ON t (a COLLATE NOCASE);
		INSERT INTO t VALUES ('x'), ('y')`, `REPLACE INTO t VALUES ('X')`, "1 3"},
	{"replace in a partial index", `CREATE TABLE t (a, s); CREATE UNIQUE INDEX i ON t (a) WHERE t.s = 'on';
		INSERT INTO t VALUES (1, 'on'), (1, 'off'), (1, 'off')`, `UPDATE OR REPLACE t SET s = 'on' WHERE rowid = 3`, "1 3"},
	{"replace in an expression index", `CREATE TABLE t (lower); CREATE UNIQUE INDEX i ON t (lower(lower) DESC);
		INSERT INTO t VALUES ('x'), ('y')`, `REPLACE INTO t VALUES ('X')`, "1 3"},
	{"replace where affinity matters", `CREATE TABLE t (a INT); CREATE UNIQUE INDEX i ON t (CASE WHEN a > '5' THEN 1 END);
		INSERT INTO t VALUES (6), (1)`, `REPLACE INTO t VALUES (7)`, "1 3"},
	{"replace with a default", `CREATE TABLE t (a TEXT NOT NULL DEFAULT 5 UNIQUE); INSERT INTO t VALUES (5), (6)`,
		`REPLACE INTO t VALUES (NULL)`, "1 3"},
	{"replace with a computed default", `CREATE TABLE t (a NOT NULL DEFAULT (random() % 1) UNIQUE); INSERT INTO t VALUES (0)`,
		`REPLACE INTO t VALUES (NULL)`, "all"},
	{"replace by a generated column", `CREATE TABLE t (a, b, g AS (a + b), h TEXT AS (g * 2) STORED UNIQUE);
		INSERT INTO t VALUES (1, 1), (5, 1), (9, 9)`, `UPDATE OR REPLACE t SET a = 1 WHERE a = 5`, "1 2"},
	{"replace by an automatic rowid", `CREATE TABLE t (id INTEGER PRIMARY KEY, g AS (id % 2) UNIQUE); INSERT INTO t VALUES (2), (3)`,
		`REPLACE INTO t VALUES (NULL)`, "all"},
	{"a row outside a partial index", `CREATE TABLE t (j); CREATE UNIQUE INDEX i ON t (j ->> 'k') WHERE json_valid(j);
		INSERT INTO t VALUES ('{"k": 1}')`, `INSERT INTO t VALUES ('not JSON')`, "2"},
	{"a row that a check refuses", `CREATE TABLE t (j CHECK (json_valid(j))); CREATE UNIQUE INDEX i ON t (j ->> 'k');
		INSERT INTO t VALUES ('{"k": 1}')`, `INSERT OR IGNORE INTO t VALUES ('not JSON')`, "all"},
	{"an older trigger that ignores", `CREATE TABLE t (v); CREATE TRIGGER u AFTER INSERT ON t BEGIN SELECT RAISE(IGNORE); END`,
		`INSERT INTO t VALUES (1)`, "1"},
}

func TestWritesLogTheirKeys(t *testing.T) {
	for _, c := range writes {
		t.Run(c.name, func(t *testing.T) {
			db := newDatabase(t, c.schema)
			e := db.start("t")
			require.True(t, e.Covers("T"))
			db.run(c.write)
			e.sees("t: " + c.logs)
			e.sees("")
		})
	}
}

// shell runs SQL in the sqlite3 command, which is usually older than the SQLite linked here.
func shell(t *testing.T, path, sql string) {
	if _, err := exec.LookPath("sqlite3"); err != nil {
		t.Skip("no sqlite3 command")
	}
	out, err := exec.Command("sqlite3", "-bail", path, "PRAGMA synchronous = OFF; PRAGMA foreign_keys = ON; "+sql).CombinedOutput()
	require.NoError(t, err, "%s", out)
}

func TestTheShellLogsTheSameKeys(t *testing.T) {
	for _, c := range writes {
		t.Run(c.name, func(t *testing.T) {
			db := newDatabase(t, c.schema)
			e := db.start("t")
			// SQLite 3.40 does not trust its own JSON functions, with or without capture.
			shell(t, db.path, fmt.Sprintf("PRAGMA trusted_schema = %t; %s", strings.Contains(c.schema, "json"), c.write))
			e.sees("t: " + c.logs)
		})
	}
}

func TestNamesAreArbitraryText(t *testing.T) {
	for _, name := range []string{"new", "old", "_freshet", "_freshet_records", `a"b'c; --`, "Ünï\n", "", "seq", strings.Repeat("long", 200)} {
		q := sqlite.Quote(name)
		db := newDatabase(t, `CREATE TABLE `+q+` (`+q+`, k1); CREATE UNIQUE INDEX i ON `+q+` (`+q+` || 'x');
			INSERT INTO `+q+` VALUES (1, 1), (2, 2)`)
		before := db.objects()
		e := db.start(name)
		db.run(`UPDATE OR REPLACE ` + q + ` SET ` + q + ` = 1 WHERE k1 = 2`)
		e.sees(name + ": 1 2")
		e.close()
		require.Equal(t, before, db.objects())
	}
}

func TestAKeyMayBeAsWideAsATable(t *testing.T) {
	var columns []string
	for i := range 1100 { // past SQLite's limit on the depth of an expression
		columns = append(columns, fmt.Sprint("c", i))
	}
	list := strings.Join(columns, ",")
	db := newDatabase(t, `CREATE TABLE t (`+list+`, PRIMARY KEY (`+list+`)) WITHOUT ROWID`)
	e := db.start("t")
	ones := strings.Repeat("1,", len(columns)-1)
	db.run(`INSERT INTO t VALUES (` + ones + `1); UPDATE t SET c1099 = 2`)
	e.sees("t: " + ones + "1 " + ones + "2")
}

func TestAFailureInACascadeDoesNotHideTheParent(t *testing.T) {
	for write, logs := range map[string]string{`DELETE FROM t`: "1", `UPDATE t SET id = 2`: "1 2", `REPLACE INTO t VALUES (1)`: "1"} {
		db := newDatabase(t, `CREATE TABLE t (id INTEGER PRIMARY KEY);
			CREATE TABLE child (p REFERENCES t ON DELETE SET NULL ON UPDATE SET NULL);
			CREATE TRIGGER u AFTER UPDATE ON child BEGIN SELECT RAISE(FAIL, 'stop'); END;
			INSERT INTO t VALUES (1); INSERT INTO child VALUES (1)`)
		e := db.start("t")
		require.EqualError(t, db.app.Script(write), "stop")
		require.Empty(t, db.query(`SELECT * FROM t WHERE id = 1`))
		e.sees("t: " + logs)
	}
}

func TestWritersPayForOneEntryARow(t *testing.T) {
	db := newDatabase(t, `CREATE TABLE t (id INTEGER PRIMARY KEY, u UNIQUE, v CHECK (v <> 'fail'));
		CREATE TABLE w (a, b, PRIMARY KEY (a, b), UNIQUE (b, a)) WITHOUT ROWID; CREATE TABLE c (t REFERENCES t ON DELETE CASCADE)`)
	e := db.start("t", "w")
	from := e.at.Seq
	db.run(`INSERT INTO t VALUES (1, 1, 1); UPDATE t SET id = 1, u = 1, v = 2; DELETE FROM t; INSERT INTO w VALUES (1, 2)`)
	require.EqualValues(t, 4, e.read().To.Seq-from)
	require.Equal(t, "'t'", db.query(`SELECT DISTINCT tbl_name FROM sqlite_schema WHERE sql GLOB '* BEFORE *'`))
}

func TestProbesUseTheirIndexes(t *testing.T) {
	db := newDatabase(t, `CREATE TABLE t (a TEXT, b INT NOT NULL DEFAULT 0, c, d, g AS (d + 1) UNIQUE);
		CREATE UNIQUE INDEX i1 ON t (a COLLATE NOCASE); CREATE UNIQUE INDEX i2 ON t (b) WHERE t.c = "x";
		CREATE UNIQUE INDEX i3 ON t (lower(a) COLLATE RTRIM, c); CREATE UNIQUE INDEX i4 ON t (d * 2) WHERE b > 0`)
	db.start("t")
	db.run(`SELECT * FROM t`) // EXPLAIN would not notice the new triggers
	for _, write := range []string{`INSERT INTO t DEFAULT VALUES`, `UPDATE t SET a = 1 WHERE rowid = 1`} {
		program, err := db.app.Rows(`EXPLAIN ` + write)
		require.NoError(t, err)
		opcodes := map[string]int{}
		for _, step := range program {
			opcodes[step[1].Text()]++
		}
		require.GreaterOrEqual(t, opcodes["SeekGE"], 8)
		require.Equal(t, 2, opcodes["Rewind"], "only the two trims start at a table's first row")
	}
}

func TestStatementsReportWhatTheyWouldWithoutCapture(t *testing.T) {
	const tables = `CREATE TABLE t (id INTEGER PRIMARY KEY, u UNIQUE); CREATE TABLE w (k PRIMARY KEY) WITHOUT ROWID`
	plain, captured := newDatabase(t, tables), newDatabase(t, tables)
	captured.start("t", "w")
	for _, sql := range []string{
		`INSERT INTO t VALUES (70, 1), (NULL, 2) RETURNING *`, `INSERT INTO w VALUES (1)`, `INSERT OR IGNORE INTO t (u) VALUES (1)`,
		`REPLACE INTO t (u) VALUES (1) RETURNING id`, `INSERT INTO t (u) VALUES (2) ON CONFLICT DO UPDATE SET u = 3 RETURNING *`,
		`UPDATE t SET u = u + 10 RETURNING u`, `DELETE FROM t`,
	} {
		require.Equal(t, plain.query(sql), captured.query(sql), sql)
		const counters = `SELECT changes(), last_insert_rowid()`
		require.Equal(t, plain.query(counters), captured.query(counters), sql)
	}
	require.Empty(t, captured.query(`SELECT name FROM sqlite_schema WHERE name = 'sqlite_sequence'`))
}

func TestAnUpdateMakesUpForBlobIO(t *testing.T) {
	db := newDatabase(t, `CREATE TABLE t (c); INSERT INTO t VALUES (x'00')`)
	e := db.start("t")
	tls := libc.NewTLS()
	defer tls.Close()
	names, err := libc.CString("main\x00t\x00c")
	require.NoError(t, err)
	defer libc.Xfree(tls, names)
	handle, out := uintptr(reflect.ValueOf(db.app.Driver()).Elem().FieldByName("db").Uint()), tls.Alloc(8)
	defer tls.Free(8)
	require.Zero(t, sqlite3.Xsqlite3_blob_open(tls, handle, names, names+5, names+7, 1, 1, out))
	blob := libc.AtomicLoadPUintptr(out)
	require.Zero(t, sqlite3.Xsqlite3_blob_write(tls, blob, names, 1, 0))
	require.Zero(t, sqlite3.Xsqlite3_blob_close(tls, blob))
	require.Equal(t, "x'6d'", db.query(`SELECT c FROM t`))
	e.sees("")
	db.run(`UPDATE t SET c = c`)
	e.sees("t: 1")
}

func TestSomeTablesAreNeverCovered(t *testing.T) {
	db := newDatabase(t, `CREATE TABLE t (v); CREATE TABLE nameless (rowid, oid, _rowid_); CREATE VIEW v AS SELECT * FROM gone;
		CREATE VIRTUAL TABLE f USING fts5 (body); CREATE TABLE s (id INTEGER PRIMARY KEY AUTOINCREMENT)`)
	never := []string{"nameless", "v", "f", "f_data", "sqlite_sequence", "missing", logTable}
	e := db.start(append(never, "t")...)
	version := db.version()
	e.mend()
	require.Equal(t, version, db.version())
	require.Equal(t, "'t'", db.captured())
	for _, table := range never {
		require.False(t, e.Covers(table), table)
	}
}
