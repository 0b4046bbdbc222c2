package ivm_test

import (
	"errors"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"modernc.org/sqlite"

	"github.com/freshet-db/freshet/ivm"
)

const shopSchema = `
	CREATE TABLE item (id INTEGER PRIMARY KEY, name TEXT, n INTEGER, code TEXT);
	CREATE UNIQUE INDEX item_code ON item (code);
	CREATE TABLE note (item INTEGER, body TEXT);
	CREATE VIEW big AS SELECT id FROM item WHERE n > 1;
	INSERT INTO item VALUES (1, 'a', 1, 'x'), (2, 'b', 2, 'y'), (3, 'c', 3, 'z');
	INSERT INTO note VALUES (1, 'gone'), (1, 'first'), (2, 'second');
	DELETE FROM note WHERE body = 'gone';`

func shopViews(db *fixture) []judged {
	return []judged{
		db.judge(`SELECT * FROM item ORDER BY id`),
		db.judge(`SELECT name, body FROM item JOIN note ON item = id ORDER BY 1, 2`),
		db.judge(`SELECT rowid, body FROM note ORDER BY 1`),
		db.judge(`SELECT count(*) FROM big`),
		db.judge(`SELECT *, rank() OVER (ORDER BY n) FROM item ORDER BY id` + rerunOnly),
	}
}

// requireFollowed checks that views are right, and that they go on to follow writes without a rebuild.
func requireFollowed(t *testing.T, db *fixture, views []judged) {
	t.Helper()
	check := func() {
		t.Helper()
		for _, view := range views {
			view.check()
		}
	}
	check()
	for id := 100; id < 102; id++ {
		rebuilds := db.Stats().Rebuilds
		db.exec(`REPLACE INTO item (id, name, n) VALUES (?1, 'new', ?1); INSERT INTO note (item, body) VALUES (?1, ?1)`, id)
		check()
		require.Equal(t, rebuilds, db.Stats().Rebuilds)
	}
}

func TestViewsStayRightThroughMigrations(t *testing.T) {
	const remake = `CREATE TABLE item (id INTEGER PRIMARY KEY, n INTEGER, name TEXT); INSERT INTO item VALUES (2, 5, 'again');`
	migrations := []struct{ name, script string }{
		{"add a column", `ALTER TABLE item ADD COLUMN more DEFAULT 7; UPDATE item SET more = 8 WHERE id = 1`},
		{"rename a column", `ALTER TABLE item RENAME COLUMN more TO less`},
		{"drop a column", `ALTER TABLE item DROP COLUMN less`},
		{"add an index", `CREATE UNIQUE INDEX note_body ON note (body); REPLACE INTO note VALUES (3, 'first')`},
		{"drop an index", `DROP INDEX note_body; DROP INDEX item_code`},
		{"redefine a view", `DROP VIEW big; CREATE VIEW big AS SELECT item FROM note`},
		{"vacuum", `DELETE FROM note WHERE rowid = (SELECT min(rowid) FROM note); VACUUM`},
		{"analyze", `ANALYZE`},
		{"add a trigger that ignores", `CREATE TRIGGER hush AFTER INSERT ON note BEGIN SELECT raise(IGNORE); END; INSERT INTO note VALUES (2, 'quiet')`},
		{"roll back", `BEGIN; DROP TABLE item; ROLLBACK; UPDATE item SET n = n + 1`},
		{"copy and rename", `BEGIN; CREATE TABLE next (id INTEGER PRIMARY KEY, name TEXT, n REAL) WITHOUT ROWID;
			INSERT INTO next SELECT id, upper(name), n FROM item; DROP TABLE item; ALTER TABLE next RENAME TO item; COMMIT`},
		{"rename away", `ALTER TABLE item RENAME TO old; ` + remake},
		{"drop and make again", `DROP TABLE item; ` + remake},
		{"change a name's case", `DROP TABLE item; CREATE TABLE ITEM (id INTEGER PRIMARY KEY, name, n); INSERT INTO item VALUES (1, 'x', 1)`},
	}
	for _, where := range []string{"this process", "another process"} {
		t.Run(where, func(t *testing.T) {
			db := onFile(t, shopSchema)
			views, run := shopViews(db), func(script string) { db.exec(script) }
			if where == "another process" {
				run = otherProcess(t, db.path).exec
			}
			for _, m := range migrations {
				t.Log(m.name)
				run(m.script)
				requireFollowed(t, db, views)
				db.exec(`DELETE FROM note WHERE item >= 100`)
			}
		})
	}
}

func TestARebuildHappensOnceAndIsDiffed(t *testing.T) {
	db := onFile(t, shopSchema)
	view := watch[string](db, `SELECT name FROM item ORDER BY id`)
	updates, other := follow(t, view), otherProcess(t, db.path)
	other.exec(`BEGIN; DROP VIEW big; CREATE TABLE next (id INTEGER PRIMARY KEY, name TEXT); INSERT INTO next SELECT id, name FROM item;
		UPDATE next SET name = 'B' WHERE id = 2; DROP TABLE item; ALTER TABLE next RENAME TO item; COMMIT`)
	require.JSONEq(t, `[{"op": "replace", "path": "/1/name", "value": "B"}]`, string(updates.next().Patch()))
	other.exec(`DELETE FROM item WHERE id = 1`)
	require.Equal(t, []string{"B", "c"}, rowsOf(t, view))
	require.EqualValues(t, 1, db.Stats().Rebuilds)
}

func TestDDLRebuildsOnlyTheViewsOfItsTable(t *testing.T) {
	db := onFile(t, shopSchema)
	item, note := db.judge(`SELECT * FROM item ORDER BY id`), db.judge(`SELECT count(*) FROM note`)
	for _, step := range []struct {
		script   string
		rebuilds int64
	}{
		{`CREATE TABLE unrelated (a); CREATE VIEW small AS SELECT 1; ALTER TABLE unrelated ADD COLUMN b`, 0},
		{`CREATE INDEX note_item ON note (item)`, 1},
		{`ALTER TABLE item ADD COLUMN more DEFAULT 1`, 2},
	} {
		db.exec(step.script)
		item.check()
		note.check()
		require.Equal(t, step.rebuilds, db.Stats().Rebuilds, step.script)
	}
}

func TestAViewThatStopsCompilingRecovers(t *testing.T) {
	for _, query := range []string{`SELECT name FROM item ORDER BY id`, `SELECT max(name) OVER (ORDER BY id) FROM item` + rerunOnly} {
		db := onFile(t, shopSchema)
		view := watch[string](db, query)
		updates, other := follow(t, view), otherProcess(t, db.path)
		other.exec(`ALTER TABLE item RENAME COLUMN name TO title`)
		require.ErrorContains(t, updates.failure(), "no such column: name")
		db.exec(`ALTER TABLE item RENAME TO thing; DELETE FROM thing WHERE id = 3`)
		_, err := view.Rows(soon(t))
		require.ErrorContains(t, err, "no such table: item")
		other.exec(`BEGIN; ALTER TABLE thing RENAME COLUMN title TO name; ALTER TABLE thing RENAME TO item; COMMIT`)
		require.Equal(t, []string{"a", "b"}, rowsOf(t, view))
		require.JSONEq(t, `[{"op": "remove", "path": "/2"}]`, string(updates.next().Patch()))
	}
}

func TestViewsStayRightThroughARestore(t *testing.T) {
	for _, when := range []string{"before watching", "while watching"} {
		t.Run(when, func(t *testing.T) {
			db, backup := onFile(t, shopSchema), newPath(t)
			if when == "while watching" {
				shopViews(db)
			}
			db.exec(`VACUUM INTO ?`, backup)
			views := shopViews(db)
			db.exec(`DELETE FROM item WHERE id = 1; UPDATE note SET body = 'lost'`)
			requireFollowed(t, db, views)

			conn, err := plain(t, db.path).Conn(soon(t))
			require.NoError(t, err)
			defer conn.Close()
			require.NoError(t, conn.Raw(func(driver any) error {
				restore, err := driver.(interface {
					NewRestore(string) (*sqlite.Backup, error)
				}).NewRestore(backup)
				if err != nil {
					return err
				}
				_, err = restore.Step(-1)
				return errors.Join(err, restore.Finish())
			}))
			require.Len(t, rowsOf(t, views[0].View), 3)
			requireFollowed(t, db, views)
		})
	}
}

const manyNotes = `WITH RECURSIVE c(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM c LIMIT 20000) INSERT INTO note SELECT 0, i FROM c;`

func TestViewsStayRightWhenTheWALIsTruncatedUnderThem(t *testing.T) {
	db := onFile(t, shopSchema)
	views := shopViews(db)
	other := otherProcess(t, db.path)
	for range 20 { // the engine reads some of these in time
		other.exec(`UPDATE item SET n = n + 1; PRAGMA wal_checkpoint(TRUNCATE); UPDATE note SET body = body || '!'`)
		for _, view := range views {
			view.check()
		}
	}
	requireFollowed(t, db, views)
}

func TestALargeTransactionIsPushedWhereThatIsCheaper(t *testing.T) {
	db := onFile(t, shopSchema+manyNotes)
	total := db.judge(`SELECT item, count(*), sum(length(body)) FROM note GROUP BY item ORDER BY item`)
	require.Less(t, db.Stats().Held, 10, "it remembers no input row")
	read := db.Stats().RowsRead
	db.exec(`UPDATE note SET body = body || '!' WHERE rowid <= 5000; DELETE FROM note WHERE rowid BETWEEN 6000 AND 9000`)
	total.check()
	require.Equal(t, read, db.Stats().RowsRead)
	require.Zero(t, db.Stats().Rebuilds)
}

func TestRowsLeaveALargeTableThatIsOnlyPartlyKnown(t *testing.T) {
	db := onFile(t, shopSchema+manyNotes+`CREATE INDEX note_body ON note (body)`)
	views := []judged{db.judge(`SELECT rowid, body FROM note ORDER BY body LIMIT 5`), db.judge(`SELECT body FROM note WHERE rowid IN (7000, 7001, 15000)`)}
	for _, write := range []string{
		`DELETE FROM note WHERE body = '10'`, `UPDATE note SET body = '0' WHERE rowid = 15000`, `DELETE FROM note WHERE rowid BETWEEN 6000 AND 7000`,
		`UPDATE note SET rowid = 7000 WHERE rowid = 19000`, `DELETE FROM note`,
	} {
		db.exec(write)
		for _, view := range views {
			view.check()
		}
	}
	require.Zero(t, db.Stats().Rebuilds)
}

func TestWritesThatNoTriggerSeesReachViews(t *testing.T) {
	db := onFile(t, shopSchema)
	views := shopViews(db)
	other := otherProcess(t, db.path)
	other.exec(`CREATE TEMP TRIGGER hush AFTER INSERT ON item BEGIN SELECT raise(IGNORE); END; INSERT INTO item VALUES (4, 'd', 4, 'w')`)
	other.exec(`BEGIN IMMEDIATE; DROP INDEX item_code; ALTER TABLE item DROP COLUMN code; COMMIT`)
	requireFollowed(t, db, views)
}

func TestEveryKindOfWriteReachesViews(t *testing.T) {
	db := onFile(t, shopSchema+`CREATE TABLE part (item REFERENCES item ON DELETE CASCADE, k TEXT COLLATE NOCASE PRIMARY KEY) WITHOUT ROWID;
		CREATE TRIGGER noting AFTER INSERT ON part BEGIN INSERT INTO note VALUES (new.item, new.k); END`)
	views := append(shopViews(db), db.judge(`SELECT * FROM part ORDER BY k`))
	for _, write := range []string{
		`INSERT INTO part VALUES (1, 'p'), (2, 'q')`,
		`UPDATE part SET k = 'Q' WHERE k = 'q'`,
		`REPLACE INTO item VALUES (4, 'd', 4, 'x')`,
		`UPDATE OR REPLACE item SET code = 'z' WHERE id = 4`,
		`UPDATE OR IGNORE item SET code = 'y', n = 0`,
		`INSERT INTO item VALUES (5, 'e', 5, 'y') ON CONFLICT (code) DO UPDATE SET n = 50`,
		`UPDATE item SET rowid = 40 WHERE id = 4`,
		`BEGIN; DELETE FROM part; SAVEPOINT s; DELETE FROM item; ROLLBACK TO s; COMMIT`,
		`DELETE FROM note`,
	} {
		db.exec(write)
		for _, view := range views {
			view.check()
		}
	}
	require.Zero(t, db.Stats().Rebuilds)
}

func TestSeveralEnginesShareAFile(t *testing.T) {
	first := onFile(t, shopSchema)
	require.NoError(t, first.Close())
	engines, views := make([]*fixture, 4), make([]judged, 4)
	var starting sync.WaitGroup
	for i := range engines {
		starting.Go(func() {
			db, err := ivm.Open(soon(t), first.path, testOptions(nil)...)
			if assert.NoError(t, err) {
				query := []string{`SELECT * FROM item ORDER BY id`, `SELECT * FROM note ORDER BY rowid`}[i%2]
				engines[i] = &fixture{db, t, first.path}
				views[i] = judged{db: engines[i], query: query}
				views[i].View, err = ivm.Watch[[]any](soon(t), db, query)
				assert.NoError(t, err)
			}
		})
	}
	starting.Wait()
	require.False(t, t.Failed())
	engines[0].exec(`ALTER TABLE note ADD COLUMN more`)
	for i, db := range engines {
		requireFollowed(t, engines[len(engines)-1], views[i:])
		require.NoError(t, db.Close())
	}
	requireAtRest(t, first.path)
}

const wholeSchema = `SELECT type, name, tbl_name, sql FROM sqlite_schema ORDER BY name`

func requireAtRest(t *testing.T, path string) {
	t.Helper()
	pool := plain(t, path)
	require.Empty(t, ask(t, pool, `SELECT name FROM sqlite_schema WHERE name LIKE '%freshet%'`))
	require.NoError(t, pool.Close())
	require.NoDirExists(t, path+"-freshet")
}

// made returns a file that its application has made and closed.
func made(t *testing.T, script string) string {
	path := newPath(t)
	pool := plain(t, path)
	_, err := pool.Exec(script)
	require.NoError(t, errors.Join(err, pool.Close()))
	return path
}

func TestAWatchedFileIsAsItsApplicationMadeIt(t *testing.T) {
	const script = shopSchema + `CREATE TABLE counted (id INTEGER PRIMARY KEY AUTOINCREMENT); PRAGMA user_version = 7; PRAGMA application_id = 9;`
	const work = `INSERT INTO counted DEFAULT VALUES; ALTER TABLE item RENAME COLUMN code TO sku; UPDATE item SET n = 0;`
	path := made(t, script)
	db := openPath(t, path)
	db.judge(`SELECT id FROM item JOIN counted USING (id)`)
	require.Equal(t, ask(t, plain(t, made(t, script)), wholeSchema), ask(t, db.SQL(), wholeSchema))
	require.NoDirExists(t, path+"-freshet")
	db.exec(work)
	require.NoError(t, db.Close())

	files, err := filepath.Glob(path + "*")
	require.NoError(t, err)
	require.Equal(t, []string{path}, files)
	with, without := plain(t, path), plain(t, made(t, script+work))
	for _, query := range []string{wholeSchema, `SELECT * FROM sqlite_sequence`, `SELECT * FROM item`, `PRAGMA user_version`, `PRAGMA application_id`} {
		require.Equal(t, ask(t, without, query), ask(t, with, query))
	}
}

// untouched returns a check that a closed file has the bytes that it has now.
func untouched(t *testing.T, path string) func() {
	before, err := os.ReadFile(path)
	require.NoError(t, err)
	return func() {
		t.Helper()
		after, err := os.ReadFile(path)
		require.NoError(t, err)
		require.Equal(t, before, after)
		require.NoDirExists(t, path+"-freshet")
	}
}

const newerFormat = `DROP TABLE IF EXISTS _freshet_capture; CREATE TABLE _freshet_capture (format); INSERT INTO _freshet_capture VALUES (99);`

func TestAFileFromANewerFreshetIsRefused(t *testing.T) {
	path := made(t, shopSchema+newerFormat)
	defer untouched(t, path)()
	for _, options := range [][]ivm.Option{nil, {ivm.ReadOnly()}} {
		_, err := ivm.Open(t.Context(), path, options...)
		require.ErrorIs(t, err, ivm.ErrNewerFormat)
	}
}

func TestAReadOnlyFileIsWatchedUntouched(t *testing.T) {
	for _, mode := range []string{"DELETE", "WAL"} {
		t.Run(mode, func(t *testing.T) {
			path := made(t, shopSchema+`PRAGMA journal_mode = `+mode)
			check := untouched(t, path)
			db := openPath(t, path, ivm.ReadOnly())
			require.Equal(t, mode != "WAL", shopViews(db)[0].Explain().Rerun)
			_, err := db.Apply(soon(t), drop(1))
			require.ErrorIs(t, err, ivm.ErrReadOnly)
			require.NoError(t, db.Close())
			check()

			db = openPath(t, path, ivm.ReadOnly())
			views, other := shopViews(db), otherProcess(t, path)
			updates := follow(t, views[3].View)
			other.exec(`DELETE FROM item WHERE id = 3`)
			require.Equal(t, [][]any{{int64(1)}}, updates.next().Rows())
			other.exec(`ALTER TABLE item ADD COLUMN more`)
			for _, view := range views {
				view.check()
			}
		})
	}
}

func TestWatchingAFileWithARollbackJournalDoesNotBlockItsWriter(t *testing.T) {
	path := made(t, bankSchema)
	db, other := openPath(t, path, ivm.ReadOnly(), ivm.BusyTimeout(time.Hour)), otherProcess(t, path)
	view := watch[int](db, totalQuery)
	writing := started(func() (err error) {
		for i := 0; i < 50 && err == nil; i++ {
			err = other.try(`BEGIN IMMEDIATE; ` + randomTransfer() + ` COMMIT`)
		}
		return err
	})
	for len(writing) == 0 {
		require.Equal(t, []int{bankTotal}, rowsOf(t, view))
	}
	require.NoError(t, <-writing)
}

func TestAFileInUTF16IsWatchedByRerunning(t *testing.T) {
	db := openPath(t, made(t, `PRAGMA encoding = 'UTF-16le'; `+shopSchema))
	views := shopViews(db)
	require.Contains(t, views[0].Explain().Reason, "UTF-16")
	requireFollowed(t, db, views)
}
