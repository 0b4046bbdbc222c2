package triggers

import (
	"errors"
	"fmt"
	"os"
	"testing"

	"github.com/stretchr/testify/require"
	modernc "modernc.org/sqlite"

	"github.com/freshet-db/freshet/internal/sqlite"
	"github.com/freshet-db/freshet/internal/value"
)

const twoTables = `CREATE TABLE a (id INTEGER PRIMARY KEY, u UNIQUE, v); CREATE TABLE b (v)`

func TestAFileWithoutALog(t *testing.T) {
	db := newDatabase(t, twoTables)
	f := db.follow()
	db.run(`INSERT INTO b VALUES (1)`)
	f.sees("")
	require.False(t, f.Covers("b"))
	db.run(`CREATE TABLE c (v)`)
	f.sees("reset")
	db.start("b")
	f.sees("b: all")
	require.True(t, f.Covers("b"))
}

func TestATableWithManyEntriesIsReportedWhole(t *testing.T) {
	db := newDatabase(t, twoTables)
	e := db.start("a", "b")
	e.most = 2
	db.run(`INSERT INTO a (id) VALUES (2); INSERT INTO b VALUES (1), (2), (3), (4); INSERT INTO a (id) VALUES (1)`)
	e.sees("a: 1 2; b: all")
}

func TestForeignChangesResetAndAreMended(t *testing.T) {
	for _, c := range []struct {
		sql     string
		covered bool
	}{
		{`VACUUM`, true},
		{`ALTER TABLE a DROP COLUMN v`, true},
		{`ALTER TABLE a RENAME COLUMN u TO w`, true},
		{`CREATE INDEX i ON a (v)`, true},
		{`CREATE UNIQUE INDEX i ON a (v)`, false},
		{`CREATE TRIGGER hide AFTER INSERT ON a BEGIN SELECT RAISE(IGNORE); END`, false},
		{`CREATE TABLE n (id INTEGER PRIMARY KEY); DROP TABLE a; ALTER TABLE n RENAME TO a`, false},
		{`ALTER TABLE a RENAME TO z; CREATE TABLE a (id INTEGER PRIMARY KEY)`, false},
		{`DROP TRIGGER _freshet_capture_delete_a`, false},
		{`DROP TABLE _freshet_log`, false},
		{`DROP TABLE _freshet_capture`, false},
		{`DROP TABLE _freshet_capture_pin`, true},
		{`ALTER TABLE _freshet_log ADD COLUMN extra`, false},
		{`DELETE FROM _freshet_log`, false},
	} {
		t.Run(c.sql, func(t *testing.T) {
			db := newDatabase(t, twoTables)
			e := db.start("a")
			db.run(c.sql)
			e.sees("reset")
			require.Equal(t, c.covered, e.Covers("a"))
			e.mend()
			e.sees(map[bool]string{false: "a: all"}[c.covered])
			require.True(t, e.Covers("a"))
			require.Equal(t, "'a'", db.captured())
			db.run(`INSERT INTO a (id) VALUES (9)`)
			e.sees("a: 9")
		})
	}
}

func TestAForeignChangeIsNotLostAmongCapturesOwn(t *testing.T) {
	db := newDatabase(t, twoTables)
	e := db.start("a")
	db.run(`VACUUM`)
	db.start("b")
	e.sees("reset")
}

func TestAGapInCaptureIsReported(t *testing.T) {
	db := newDatabase(t, twoTables)
	stays, leaves := db.start("a"), db.start("b")
	stays.sees("b: all")
	leaves.close()
	db.run(`INSERT INTO b VALUES (1); INSERT INTO a (id) VALUES (1)`)
	db.start("b")
	stays.sees("a: 1; b: all")
}

func TestALogThatWasEmptiedAndRefilledResets(t *testing.T) {
	db := newDatabase(t, twoTables)
	e := db.start("b")
	db.run(`DELETE FROM _freshet_log; INSERT INTO b SELECT i FROM ` + series(10))
	e.sees("reset")
	db.run(`INSERT INTO b VALUES (1), (2), (3); DELETE FROM _freshet_log WHERE k1 = 12`)
	e.sees("reset")
}

func TestAnEmptiedLogCoversAgainOnceItHasEntries(t *testing.T) {
	db := newDatabase(t, twoTables)
	e := db.start("b")
	db.run(`DELETE FROM _freshet_log`)
	e.sees("reset")
	e.sees("")
	db.run(`INSERT INTO b VALUES (1)`)
	e.sees("b: 1")
	require.True(t, e.Covers("b"))
}

func TestAHugeTransactionOverflowsTheLog(t *testing.T) {
	if os.Getenv("FRESHET_LONG") == "" {
		t.Skip("set FRESHET_LONG=1")
	}
	db := newDatabase(t, twoTables)
	e := db.start("b")
	db.run(`INSERT INTO b SELECT i FROM ` + series(1_000_000))
	e.sees("reset")
	require.Equal(t, "1", db.query(`SELECT count(*) BETWEEN 65536 AND 66560 FROM _freshet_log`))
	require.Equal(t, "1", db.query(`SELECT sum(pgsize) < 2e6 FROM dbstat WHERE name = '_freshet_log'`))
}

func TestARestoredBackupResets(t *testing.T) {
	db := newDatabase(t, twoTables)
	e := db.start("b")
	backup := db.path + ".backup"
	db.run(`VACUUM INTO ` + value.Text(backup).String() + `; INSERT INTO b VALUES ('lost')`)
	e.sees("b: 1")
	saved := e.at

	restore, err := db.app.Driver().(interface {
		NewRestore(string) (*modernc.Backup, error)
	}).NewRestore(backup)
	require.NoError(t, err)
	_, err = restore.Step(-1)
	require.NoError(t, errors.Join(err, restore.Finish()))
	db.run(`INSERT INTO b VALUES ('other'), ('more')`)
	e.sees("reset")

	// A backup copied over the file at rest brings its schema version along, so that every number fits.
	db.run(fmt.Sprint(`PRAGMA schema_version = `, saved.schema))
	resumed := db.follow()
	require.Equal(t, []any{saved.Log, saved.Seq + 1, saved.schema}, []any{resumed.at.Log, resumed.at.Seq, resumed.at.schema})
	resumed.at = saved
	resumed.sees("reset")
}

func TestTheLogTrimsItself(t *testing.T) {
	for _, write := range []string{
		`INSERT INTO a (id) VALUES (2)`, `UPDATE a SET v = 1`, `DELETE FROM a`, `INSERT OR IGNORE INTO a (u) VALUES (1)`,
	} {
		db := newDatabase(t, twoTables+`; INSERT INTO a VALUES (1, 1, 1)`)
		e := db.start("a")
		// Entries at the two ends of a full log, with the next one due to trim.
		db.run(fmt.Sprintf(`INSERT INTO _freshet_log (seq, tbl, k1) VALUES (%d, 'a', 1), (%d, 'a', 1), (%d, 'a', 1)`,
			logStep-1, logStep, logKeep+logStep-1))
		db.run(write)
		require.Equal(t, fmt.Sprint(logStep, ",", logKeep+logStep), db.query(`SELECT min(seq), max(seq) FROM _freshet_log`), write)
		e.sees("reset")
	}
}

func TestALargeRowidDoesNotTrimTheLog(t *testing.T) {
	db := newDatabase(t, twoTables)
	e := db.start("a")
	db.run(`INSERT INTO a VALUES (9000000, 1, 1); REPLACE INTO a VALUES (9000001, 1, 1); UPDATE a SET u = 2`)
	e.sees("a: 9000000 9000001")
}

func TestAPositionSurvivesAsText(t *testing.T) {
	db := newDatabase(t, twoTables)
	for _, p := range []Position{{}, db.follow().at, db.start("a").at, {Log: 1, Seq: 2, stamp: -1 << 63, schema: -5, seen: true}} {
		text, err := p.MarshalText()
		require.NoError(t, err)
		var back Position
		require.NoError(t, back.UnmarshalText(text))
		require.Equal(t, p, back)
	}
	for _, bad := range []string{"x", "1:2", "2:0:0:0:0", "1:0:0:0:0:0"} {
		require.ErrorContains(t, new(Position).UnmarshalText([]byte(bad)), "not a position")
	}
}

func BenchmarkReadOneChange(b *testing.B) {
	db := newDatabase(b, twoTables)
	e := db.start("b")
	db.run(`INSERT INTO b VALUES (1)`)
	require.NoError(b, errors.Join(e.conn.Exec("BEGIN"), e.conn.Exec("SELECT * FROM b")))
	for b.Loop() {
		if batch, err := e.Read(e.conn, e.at, 1000); err != nil || len(batch.Tables) != 1 {
			b.Fatal(batch, err)
		}
	}
}

// BenchmarkWrite500 shows the triggers' share of a transaction that is not synced to disk.
func BenchmarkWrite500(b *testing.B) {
	for _, unique := range []string{"", "UNIQUE"} {
		for _, tables := range [][]string{nil, {"t"}} {
			b.Run(fmt.Sprintf("%s/captured=%d", unique, len(tables)), func(b *testing.B) {
				db := newDatabase(b, `CREATE TABLE t (id INTEGER PRIMARY KEY, u `+unique+`, p NOT NULL); CREATE INDEX i ON t (p)`)
				e, n := db.start(tables...), int64(0)
				for b.Loop() {
					e.write(func(conn *sqlite.Conn) (err error) {
						for range 500 {
							n++
							err = errors.Join(err, conn.Exec(`INSERT INTO t (u, p) VALUES (?1, ?1 % 100)`, value.Int(n)))
						}
						return err
					})
				}
			})
		}
	}
}
