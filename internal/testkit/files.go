package testkit

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/freshet-db/freshet/internal/sqlite"
	"github.com/freshet-db/freshet/internal/value"
	"github.com/freshet-db/freshet/ivm"
)

// Elsewhere runs SQL on a file as another program would, and returns the first value of a query after it.
func Elsewhere(t *testing.T, path, statements, query string) value.Value {
	t.Helper()
	conn, err := sqlite.Open(path)
	require.NoError(t, err)
	require.NoError(t, conn.Script("PRAGMA busy_timeout = 60000;"+statements))
	v, err := conn.Value(query)
	require.NoError(t, errors.Join(err, conn.Close()))
	return v
}

// Write runs SQL on a file as another program would.
func Write(t *testing.T, path, statements string) { Elsewhere(t, path, statements, "SELECT 1") }

// Captured reports whether a file has any of Freshet's tables or triggers.
func Captured(t *testing.T, path string) bool {
	return Elsewhere(t, path, "", `SELECT count(*) FROM sqlite_schema WHERE name LIKE '%freshet%'`).True()
}

// NewDatabase returns the path of a file whose table t has one row.
func NewDatabase(t *testing.T) string {
	path := filepath.Join(t.TempDir(), "app.db")
	Write(t, path, `CREATE TABLE t (id INTEGER PRIMARY KEY, s); INSERT INTO t VALUES (1, 'one')`)
	return path
}

// Saved returns the path of a new file with some content.
func Saved(t *testing.T, name, content string) string {
	path := filepath.Join(t.TempDir(), name)
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// ContentOf returns what a file holds.
func ContentOf(t *testing.T, path string) string {
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(content)
}

// JournalMode returns a file's journal mode.
func JournalMode(t *testing.T, path string) string {
	return Elsewhere(t, path, "", "PRAGMA journal_mode").Text()
}

// ServedFiles returns the paths of a database and a query file, and the database as another program has it.
func ServedFiles(t *testing.T, queries string) (database, file string, db *ivm.DB) {
	t.Setenv("FRESHET_TOKEN", "")
	database, file = filepath.Join(t.TempDir(), "app.db"), filepath.Join(t.TempDir(), "queries.sql")
	db, err := ivm.Open(t.Context(), database)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, db.Close()) })
	require.NoError(t, db.Define(t.Context(), `CREATE TABLE issue (id INTEGER PRIMARY KEY, project INTEGER, code TEXT);
		INSERT INTO issue VALUES (1, 7, '007'), (2, 7, '7'), (3, 8, NULL)`))
	require.NoError(t, os.WriteFile(file, []byte(queries), 0o600))
	return database, file, db
}

// ServedQueries is a query file for the database of ServedFiles.
const ServedQueries = `-- The tracker's queries.
-- name: Board :many
SELECT id FROM issue -- newest last
WHERE project = sqlc.arg(project) AND (sqlc.narg(code) IS NULL OR code = @code) ORDER BY id;

-- name: Page :many
SELECT id FROM issue WHERE id > ? ORDER BY id LIMIT ?;
-- name: Busy
SELECT project FROM issue GROUP BY project HAVING count(*) >= :least
-- name: Remove :exec
DELETE FROM issue WHERE id = ?;
`
