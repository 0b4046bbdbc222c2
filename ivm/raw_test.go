package ivm_test

import (
	"database/sql"
	"errors"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/freshet-db/freshet/ivm"
)

type copier interface {
	NewBackup(uri string) (*sqlite.Backup, error)
	NewRestore(uri string) (*sqlite.Backup, error)
	Serialize() ([]byte, error)
}

func withRaw(t *testing.T, pool *sql.DB, fn func(copier) error) error {
	conn, err := pool.Conn(soon(t))
	require.NoError(t, err)
	defer conn.Close()
	return conn.Raw(func(raw any) error { return fn(raw.(copier)) })
}

func copyPages(backup *sqlite.Backup, err error) error {
	if err != nil {
		return err
	}
	for more := true; more && err == nil; {
		more, err = backup.Step(1)
	}
	return errors.Join(err, backup.Finish())
}

const threeRows = `CREATE TABLE t (n); INSERT INTO t VALUES (1), (2), (3)`

func TestTheRawConnectionBacksUpAndRestores(t *testing.T) {
	db, backup, image := onFile(t, threeRows), newPath(t), newPath(t)
	updates := follow(t, watch[int](db, `SELECT n FROM t ORDER BY n`))
	require.NoError(t, withRaw(t, db.SQL(), func(raw copier) error {
		bytes, err := raw.Serialize()
		return errors.Join(err, os.WriteFile(image, bytes, 0o600), copyPages(raw.NewBackup(backup)))
	}))
	for _, source := range []string{backup, image} {
		db.exec(`DELETE FROM t WHERE n > 1`)
		require.Equal(t, []int{1}, updates.next().Rows())
		require.NoError(t, withRaw(t, db.SQL(), func(raw copier) error { return copyPages(raw.NewRestore(source)) }))
		require.Equal(t, []int{1, 2, 3}, updates.next().Rows())
	}
	err := withRaw(t, openPath(t, db.path, ivm.ReadOnly()).SQL(), func(raw copier) error { return copyPages(raw.NewRestore(backup)) })
	require.ErrorIs(t, err, ivm.ErrReadOnly)
}

func TestABackupOutlastsClose(t *testing.T) {
	db, path := onFile(t, threeRows), newPath(t)
	require.NoError(t, withRaw(t, db.SQL(), func(raw copier) error {
		backup, err := raw.NewBackup(path)
		require.NoError(t, db.Close())
		return copyPages(backup, err)
	}))
	assert.Len(t, ask(t, plain(t, path), `SELECT n FROM t`), 3)
}

func TestALimitHoldsForItsConnectionAlone(t *testing.T) {
	const query = `SELECT n, n, n FROM t`
	db := onFile(t, threeRows)
	ask(t, db.SQL(), query)
	conn, err := db.SQL().Conn(soon(t))
	require.NoError(t, err)
	before, err := sqlite.Limit(conn, sqlite3.SQLITE_LIMIT_COLUMN, 2)
	require.NoError(t, err)
	assert.Equal(t, 2000, before)
	_, err = conn.ExecContext(soon(t), query)
	require.ErrorContains(t, err, "too many columns")
	_, err = conn.ExecContext(soon(t), `INSERT INTO t VALUES (4)`)
	require.NoError(t, err)
	require.NoError(t, conn.Close())
	assert.Len(t, ask(t, db.SQL(), query), 4)
}
