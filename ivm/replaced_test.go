//go:build unix

package ivm_test

import (
	"bytes"
	"context"
	"database/sql"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/freshet-db/freshet/ivm"
)

const (
	inWAL     = `PRAGMA journal_mode = WAL;`
	oldFile   = `CREATE TABLE t (id INTEGER PRIMARY KEY, v TEXT); INSERT INTO t VALUES (1, 'old');`
	freshFile = `CREATE TABLE t (id INTEGER PRIMARY KEY, v TEXT); INSERT INTO t VALUES (1, 'fresh');`
	// A larger file with other pages, which nothing of the old WAL or its index suits.
	largerFile = `PRAGMA page_size = 1024; CREATE TABLE u (v); INSERT INTO u VALUES (zeroblob(200000));` + freshFile
	allOfT     = `SELECT v FROM t ORDER BY id`
)

// reaches advances a loop, past any failures, until it has the rows.
func reaches(t *testing.T, updates loop[ivm.Update[string]], want ...string) {
	t.Helper()
	for {
		update, err, ok := updates.pull()
		require.True(t, ok, "the loop has ended")
		require.NotErrorIs(t, err, context.DeadlineExceeded)
		if err == nil && len(update.Rows()) == len(want) && update.Rows()[len(want)-1] == want[len(want)-1] {
			require.Equal(t, want, update.Rows())
			return
		}
	}
}

// visit has another process open the file, run a script and close it.
func visit(t *testing.T, path, script string) {
	t.Helper()
	p := startProcess(t, "shell", path)
	p.exec(script)
	require.NoError(t, p.in.Close())
	require.NoError(t, p.cmd.Wait())
}

func awaitFold(t *testing.T, path string) {
	eventually(t, func() bool {
		wal, err := os.Stat(path + "-wal")
		return err != nil || wal.Size() == 0
	})
}

func copyFile(t *testing.T, from, to string) {
	content, err := os.ReadFile(from)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(to, content, 0o600))
}

func requireSound(t *testing.T, path string, want ...string) {
	t.Helper()
	pool := plain(t, path)
	require.Equal(t, [][]any{{"ok"}}, ask(t, pool, `PRAGMA integrity_check`))
	var got []string
	for _, row := range ask(t, pool, allOfT) {
		got = append(got, row[0].(string))
	}
	require.Equal(t, want, got)
	require.NoError(t, pool.Close())
}

func TestViewsFollowTheFileThatIsAtThePath(t *testing.T) {
	replacements := map[string]func(t *testing.T, link, path string){
		"rename": func(t *testing.T, _, path string) { require.NoError(t, os.Rename(made(t, largerFile+inWAL), path)) },
		"rename a file with a journal": func(t *testing.T, _, path string) {
			require.NoError(t, os.Rename(made(t, largerFile), path))
		},
		"copy over": func(t *testing.T, _, path string) {
			awaitFold(t, path)
			copyFile(t, made(t, largerFile+inWAL), path)
		},
		"delete all and make again": func(t *testing.T, _, path string) {
			files, _ := filepath.Glob(path + "*")
			for _, file := range files {
				require.NoError(t, os.RemoveAll(file))
			}
			visit(t, path, inWAL+`BEGIN;`+freshFile+`COMMIT`)
		},
		"delete the database alone and make again": func(t *testing.T, _, path string) {
			awaitFold(t, path)
			require.NoError(t, os.Remove(path))
			visit(t, path, inWAL+`BEGIN;`+freshFile+`COMMIT`)
		},
		"delete the idle WAL": func(t *testing.T, _, path string) {
			awaitFold(t, path)
			_, _ = os.Remove(path+"-wal"), os.Remove(path+"-shm") // a file with a journal has neither
			visit(t, path, `BEGIN; DROP TABLE t;`+freshFile+`COMMIT`)
		},
		"repoint the link": func(t *testing.T, link, _ string) {
			require.NoError(t, os.Symlink(made(t, largerFile), link+".new"))
			require.NoError(t, os.Rename(link+".new", link))
		},
	}
	openings := map[string]struct {
		mode    string
		options []ivm.Option
	}{
		"writable": {inWAL, nil}, "read-only": {inWAL, []ivm.Option{ivm.ReadOnly()}}, "journal": {"", []ivm.Option{ivm.ReadOnly()}},
	}
	for how, replace := range replacements {
		for name, opening := range openings {
			t.Run(how+"/"+name, func(t *testing.T) {
				t.Parallel()
				path, link := made(t, opening.mode+oldFile), filepath.Join(t.TempDir(), "link.db")
				require.NoError(t, os.Symlink(path, link))
				db := openPath(t, link, opening.options...)
				view := watch[string](db, allOfT)
				updates := follow(t, view)
				visit(t, path, `INSERT INTO t VALUES (2, 'new')`)
				reaches(t, updates, "old", "new")

				replace(t, link, path)
				reaches(t, updates, "fresh")
				require.Equal(t, [][]any{{"fresh"}}, ask(t, db.SQL(), allOfT))
				visit(t, link, `INSERT INTO t VALUES (3, 'later')`)
				reaches(t, updates, "fresh", "later")
				require.Equal(t, ask(t, db.SQL(), `PRAGMA journal_mode`)[0][0] != "wal", view.Explain().Rerun)
				require.NoError(t, db.Close())
				requireSound(t, link, "fresh", "later")
			})
		}
	}
}

func TestAReplacedFileKeepsItsCommitsAndTakesNoMore(t *testing.T) {
	var stream bytes.Buffer
	db := onFile(t, oldFile, ivm.Record(&stream))
	view := watch[string](db, allOfT)
	db.exec(`INSERT INTO t VALUES (2, 'in the WAL')`)
	pinned, err := db.SQL().Conn(soon(t))
	require.NoError(t, err)
	require.NoError(t, pinned.PingContext(soon(t)))
	fresh := made(t, largerFile)

	err = db.Update(soon(t), func(ctx context.Context, tx *sql.Tx) error {
		_, err := tx.ExecContext(ctx, `INSERT INTO t VALUES (3, 'too late')`)
		require.NoError(t, os.Link(db.path, db.path+".bak"))
		require.NoError(t, os.Rename(fresh, db.path))
		return err
	})
	require.ErrorIs(t, err, ivm.ErrReplaced)
	_, err = pinned.ExecContext(soon(t), `DELETE FROM t`)
	require.ErrorIs(t, err, ivm.ErrReplaced)

	db.exec(`INSERT INTO t VALUES (2, 'by SQL')`)
	db.apply(ivm.InsertRow("t", ivm.Row{"id": 3, "v": "by Apply"}))
	require.Equal(t, []string{"fresh", "by SQL", "by Apply"}, rowsOf(t, view))
	require.NoError(t, db.Close())
	requireSound(t, db.path, "fresh", "by SQL", "by Apply")
	requireSound(t, db.path+".bak", "old", "in the WAL")
	require.Contains(t, stream.String(), "fresh")
}

func TestAMissingFileIsAnErrorUntilItIsBack(t *testing.T) {
	db := onFile(t, oldFile)
	view := watch[string](db, allOfT)
	updates := follow(t, view)
	require.NoError(t, os.Rename(db.path, db.path+".away"))
	require.ErrorIs(t, updates.failure(), ivm.ErrReplaced)
	_, err := db.SQL().ExecContext(soon(t), `DELETE FROM t`)
	require.ErrorIs(t, err, os.ErrNotExist)
	require.NoFileExists(t, db.path)

	require.NoError(t, os.Rename(db.path+".away", db.path))
	require.Equal(t, []string{"old"}, rowsOf(t, view))
}

func TestAnIdleFileCanBeCopiedAndReplaced(t *testing.T) {
	for _, options := range [][]ivm.Option{nil, {ivm.ReadOnly()}} {
		path := made(t, inWAL+oldFile)
		db := openPath(t, path, options...)
		visit(t, path, `INSERT INTO t VALUES (2, 'new')`)
		require.Len(t, ask(t, db.SQL(), allOfT), 2)
		awaitFold(t, path)
		copyFile(t, path, path+".copy")
		requireSound(t, path+".copy", "old", "new")

		// The next program comes before the engine has noticed, and must find nothing of the old file.
		index, err := os.ReadFile(path + "-shm")
		for ; err == nil && !bytes.Equal(index[16:24], make([]byte, 8)); index, err = os.ReadFile(path + "-shm") {
			require.NoError(t, soon(t).Err())
		}
		require.NoError(t, os.Rename(made(t, largerFile+inWAL), path))
		visit(t, path, `INSERT INTO t SELECT 2, length(v) FROM u`)
		require.Equal(t, [][]any{{"fresh"}, {"200000"}}, ask(t, db.SQL(), allOfT))
		require.NoError(t, db.Close())
		requireSound(t, path, "fresh", "200000")
	}
}

func TestAReadOnlyEngineLeavesTheFolderAsTheApplicationWould(t *testing.T) {
	path := made(t, inWAL+oldFile)
	db := openPath(t, path, ivm.ReadOnly())
	visit(t, path, `INSERT INTO t VALUES (2, 'new')`)
	require.NoError(t, db.Close())
	files, _ := filepath.Glob(path + "*")
	require.Equal(t, []string{path}, files)

	crashed := startProcess(t, "shell", path)
	crashed.exec(`INSERT INTO t VALUES (3, 'in the WAL')`)
	require.NoError(t, crashed.cmd.Process.Kill())
	require.Error(t, crashed.cmd.Wait())
	check := untouched(t, path)
	db = openPath(t, path, ivm.ReadOnly())
	require.Len(t, rowsOf(t, watch[string](db, allOfT)), 3)
	require.NoError(t, db.Close())
	check()
}

func TestASlowQueryDoesNotKeepViewsOnAReplacedFile(t *testing.T) {
	var b brake
	db := onFile(t, slowSchema+oldFile, b.option(), ivm.BusyTimeout(time.Hour))
	db.fillSlow()
	quick := watch[string](db, allOfT)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var slow *ivm.View[int]
	opened := b.opening(ctx, db, &slow, `WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n)
		SELECT count(*) FROM n, slow WHERE slow.id = 1 AND name || i > 'a' COLLATE braked`)
	b.engaged.Store(false)
	require.NoError(t, os.Rename(made(t, slowSchema+";"+freshFile+inWAL), db.path))
	rows, err := quick.Rows(soon(t))
	require.NoError(t, err)
	require.Equal(t, []string{"fresh"}, rows)
	cancel()
	<-opened
}
