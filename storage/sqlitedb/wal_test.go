//go:build unix

package sqlitedb

import (
	"database/sql"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

// By default the driver waits for no lock, so the application's write would fail during a fold.
func TestAWALIsLeftAloneWhileTheApplicationsOwnPoolIsOpen(t *testing.T) {
	path := filepath.Join(t.TempDir(), "app.db")
	var db *DB
	for range 2 { // another DB is no such pool
		opened, err := Open(t.Context(), path, Options{})
		require.NoError(t, err)
		defer opened.Close()
		opened.keeper.stop()
		db = opened
	}
	own, err := sql.Open("sqlite", path)
	require.NoError(t, err)
	defer own.Close()
	_, err = own.Exec(`CREATE TABLE t (n)`)
	require.NoError(t, err)
	folded := func() bool {
		db.keeper.look(t.Context())
		db.keeper.look(t.Context())
		return isEmpty(stat(path + "-wal"))
	}
	require.False(t, folded())
	db.keeper.limit = 1
	require.False(t, folded(), "nor is it cut back")
	require.NoError(t, own.Close())
	db.keeper.limit = 1 << 20
	require.True(t, folded())
}

func TestASuccessorsFramesAreNotFoldedIntoTheOldFile(t *testing.T) {
	path := tempPath(t)
	db := openAt(t, path, Options{})
	db.keeper.stop()
	exec(t, db.SQL(), `CREATE TABLE old (n)`)
	require.NoError(t, db.verifyAll(db.file.Load()))

	// All this happens before the DB looks again.
	other := outsider(t, path)
	require.NoError(t, other.Exec(`PRAGMA wal_checkpoint(TRUNCATE)`))
	require.NoError(t, os.Remove(path))
	require.NoError(t, other.Exec(`CREATE TABLE written_later (n)`))
	require.NoError(t, os.WriteFile(path, nil, 0o600))
	require.False(t, db.file.Load().ownsFrames())
}
