package triggers

import (
	"bufio"
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/freshet-db/freshet/internal/schema"
	"github.com/freshet-db/freshet/internal/sqlite"
)

func TestTheLastEngineLeavesTheFileAsItWas(t *testing.T) {
	db := newDatabase(t, twoTables)
	before := db.objects()
	idle := db.start()
	require.Equal(t, before, db.objects())
	a, b := db.start("a"), db.start("A", "b")
	a.close()
	require.Equal(t, "'a' 'b'", db.captured())
	b.close()
	require.Empty(t, db.captured())

	interrupted, cancel := context.WithCancel(t.Context())
	cancel()
	require.NoError(t, idle.Close(interrupted))
	require.Equal(t, before, db.objects())
	require.NoDirExists(t, db.path+"-freshet")

	idle.close()
	require.ErrorIs(t, idle.Mend(t.Context(), true), ErrClosed)
}

func TestEnginesLeaveEachOtherInPeace(t *testing.T) {
	db := newDatabase(t, twoTables)
	a, b := db.start("a"), db.start("b")
	a.sees("b: all")
	const state = `SELECT * FROM pragma_schema_version, pragma_data_version`
	before := db.query(state)
	both := db.start("a", "b")
	a.mend()
	b.mend()
	both.close()
	require.Equal(t, before, db.query(state))
	b.close()
	a.sees("")
	require.True(t, a.Covers("a"))
	require.False(t, a.Covers("b"))
}

func TestATableOutlastsItsLastViewByAMinute(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db := newDatabase(t, twoTables)
		e := db.start("a", "b", "b")
		version := db.version()
		for range 3 {
			e.Release("a")
			time.Sleep(grace - time.Second)
			require.False(t, e.Due())
			e.mend()
			e.Want("a")
		}
		require.Equal(t, version, db.version())

		e.Release("a", "b")
		time.Sleep(grace)
		require.True(t, e.Due())
		e.mend()
		require.False(t, e.Due())
		require.Equal(t, "'b'", db.captured())
		e.sees("")
	})
}

func TestATakenLockDelaysOnlyWhatMustWait(t *testing.T) {
	db := newDatabase(t, twoTables)
	e, other := db.start(), db.start("b")
	db.run(`BEGIN IMMEDIATE`)
	e.Want("a")
	require.Equal(t, sqlite3.SQLITE_BUSY, sqlite.Code(e.Mend(t.Context(), false)))
	require.True(t, e.Due())
	other.close()
	db.run(`COMMIT`)
	require.NoError(t, e.Mend(t.Context(), false))
	require.False(t, e.Due())
	require.Equal(t, "'a'", db.captured())
}

func TestEnginesStartAndStopAtOnce(t *testing.T) {
	db := newDatabase(t, twoTables)
	before := db.objects()
	var engines sync.WaitGroup
	for _, table := range []string{"a", "b", "a", "b"} {
		w, f := &writer{conn: db.connect()}, db.follow()
		engines.Go(func() {
			for range 8 {
				c, err := Attach(db.path, w)
				if !assert.NoError(t, err) {
					return
				}
				c.Want(table)
				assert.NoError(t, c.Mend(t.Context(), true))
				f.read()
				assert.True(t, f.Covers(table))
				assert.NoError(t, c.Close(t.Context()))
			}
		})
	}
	engines.Wait()
	require.Equal(t, before, db.objects())
	require.NoDirExists(t, db.path+"-freshet")
}

func TestACrashedEngineDoesNotCount(t *testing.T) {
	db := newDatabase(t, twoTables)
	before := db.objects()
	child := exec.CommandContext(t.Context(), os.Args[0])
	child.Env = append(os.Environ(), childFile+"="+db.path)
	_, err := child.StdinPipe()
	require.NoError(t, err)
	out, err := child.StdoutPipe()
	require.NoError(t, errors.Join(err, child.Start()))
	mended, err := bufio.NewReader(out).ReadString('\n')
	require.NoError(t, err)
	require.Equal(t, "<nil>\n", mended)

	db.start("a").close()
	require.Equal(t, "'b'", db.captured())
	require.ErrorIs(t, Uninstall(t.Context(), db.path, &writer{conn: db.app}), ErrInUse)

	require.NoError(t, child.Process.Kill())
	require.Error(t, child.Wait())
	db.start("a").close()
	require.Equal(t, before, db.objects())
	require.NoDirExists(t, db.path+"-freshet")
}

func TestEnginesFindEachOtherThroughLinks(t *testing.T) {
	db := newDatabase(t, twoTables)
	t.Chdir(t.TempDir())
	if err := os.Symlink(db.path, "link.db"); err != nil {
		t.Skip(err)
	}
	linked := (&database{t: t, path: "link.db"}).start("b")
	t.Chdir(filepath.Dir(db.path))
	db.start("a").close()
	require.Equal(t, "'b'", db.captured())
	linked.close()
	require.NoDirExists(t, db.path+"-freshet")
}

func TestTheRosterIsAsOpenAsTheDatabase(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("access rules are inherited")
	}
	db := newDatabase(t, twoTables)
	require.NoError(t, os.Chmod(db.path, 0o660))
	lock := db.start().seat.lock.Path()
	for path, mode := range map[string]os.FileMode{lock: 0o660, filepath.Dir(lock): 0o770} {
		info, err := os.Stat(path)
		require.NoError(t, err)
		require.Equal(t, mode, info.Mode().Perm())
	}
}

func TestAnEngineRejoinsADeletedRoster(t *testing.T) {
	db := newDatabase(t, twoTables)
	e := db.start("a")
	if err := os.RemoveAll(db.path + "-freshet"); err != nil {
		t.Skip(err)
	}
	e.mend()
	db.start("b").close()
	require.Equal(t, "'a'", db.captured())
}

func TestDDLWorksAroundCapture(t *testing.T) {
	for _, statements := range [][]string{
		{`DROP INDEX i`, `ALTER TABLE t DROP COLUMN u`},
		{`CREATE TABLE n (id INTEGER PRIMARY KEY)`, `DROP TABLE t`, `ALTER TABLE n RENAME TO t`},
		{`CREATE TRIGGER hide AFTER INSERT ON t BEGIN SELECT RAISE(IGNORE); END`},
		{`DROP TABLE _freshet_log`},
	} {
		db := newDatabase(t, `CREATE TABLE t (id INTEGER PRIMARY KEY, u); CREATE UNIQUE INDEX i ON t (u)`)
		watching, migrating := db.start("t"), db.start()
		migrating.ddl(statements...)
		watching.sees("reset")
		require.True(t, watching.Covers("t"))
		db.run(`INSERT INTO t (id) VALUES (3)`)
		watching.sees("t: 3")
	}
}

func TestDDLThatChangesNothingCostsNoRebuild(t *testing.T) {
	db := newDatabase(t, twoTables)
	e := db.start("b")
	e.ddl(`CREATE TABLE IF NOT EXISTS b (v)`, `CREATE TEMP TABLE a (v)`)
	e.sees("")
	e.ddl(`CREATE TABLE IF NOT EXISTS b (v); INSERT INTO b VALUES (1)`)
	e.sees("b: all")
}

func TestDDLKeepsTheConnectionsCounters(t *testing.T) {
	db := newDatabase(t, twoTables)
	e := db.start("a")
	require.NoError(t, e.writer.conn.Exec(`INSERT INTO a (id) VALUES (70), (71), (72)`))
	e.ddl(`CREATE INDEX i ON a (v)`)
	counters, err := e.writer.conn.Rows(`SELECT changes(), last_insert_rowid()`)
	require.NoError(t, err)
	require.Equal(t, "3,72", show(counters))
}

func TestTemporaryTablesDoNotMisleadCapture(t *testing.T) {
	db := newDatabase(t, twoTables)
	e := db.start()
	e.ddl(`CREATE TEMP TABLE b (k PRIMARY KEY) WITHOUT ROWID`)
	e.Want("b")
	e.mend()
	db.run(`INSERT INTO b VALUES (1)`)
	e.sees("b: all")
	require.True(t, e.Covers("b"))
}

func TestAnotherProcessCannotDropAColumnThatWasUnique(t *testing.T) {
	db := newDatabase(t, `CREATE TABLE t (u, v); CREATE UNIQUE INDEX i ON t (u)`)
	e := db.start("t")
	db.run(`DROP INDEX i`)
	require.ErrorContains(t, db.app.Script(`ALTER TABLE t DROP COLUMN u`), triggerPrefix)
	e.mend()
	db.run(`ALTER TABLE t DROP COLUMN u`)
}

func TestAPinKeepsCaptureWhileNoEngineRuns(t *testing.T) {
	db := newDatabase(t, twoTables)
	before := db.objects()
	e := db.start("a")
	e.write(func(conn *sqlite.Conn) error { return Pin(conn, "feed", []string{"b"}) })
	e.sees("b: all")
	require.True(t, e.Covers("a"))
	e.close()
	require.Equal(t, "'b'", db.captured())

	db.run(`INSERT INTO b VALUES (1)`)
	next := db.start()
	next.at = e.at
	next.sees("b: 1")
	next.write(func(conn *sqlite.Conn) error { return Unpin(conn, "feed") })
	next.close()
	require.Equal(t, before, db.objects())
}

func TestUninstallDropsPins(t *testing.T) {
	db := newDatabase(t, twoTables)
	before, w := db.objects(), &writer{conn: db.app}
	require.NoError(t, w.TryWrite(func(conn *sqlite.Conn) error { return Pin(conn, "feed", []string{"a"}) }))
	require.Equal(t, "'a'", db.captured())
	for range 2 {
		require.NoError(t, Uninstall(t.Context(), db.path, w))
		require.Equal(t, before, db.objects())
	}
}

func TestANewerFormatIsRefusedUntouched(t *testing.T) {
	db := newDatabase(t, twoTables)
	require.NoError(t, Check(db.app))
	e := db.start("a")
	require.NoError(t, Check(db.app))
	db.run(`UPDATE _freshet_capture SET format = 2; ALTER TABLE _freshet_capture ADD COLUMN more`)
	before := db.objects()
	e.Want("b")
	_, reading := e.Read(e.conn, e.at, 1)
	for _, err := range []error{
		Check(db.app), reading, e.Mend(t.Context(), true), e.writer.TryWrite(e.BeforeDDL),
		e.Close(t.Context()), Uninstall(t.Context(), db.path, e.writer),
	} {
		require.ErrorIs(t, err, schema.ErrNewerFormat)
	}
	require.Equal(t, before, db.objects())
}
