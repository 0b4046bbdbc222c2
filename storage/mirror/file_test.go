package mirror

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/freshet-db/freshet/internal/mutation"
	"github.com/freshet-db/freshet/internal/schema"
	"github.com/freshet-db/freshet/internal/sqlite"
	"github.com/freshet-db/freshet/storage/sqlitedb"
)

func openDB(t *testing.T) *sqlitedb.DB {
	db, err := sqlitedb.Open(t.Context(), sqlitedb.Memory, sqlitedb.Options{})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, db.Close()) })
	return db
}

func openAt(t *testing.T, db *sqlitedb.DB, want Position) *File {
	t.Helper()
	f, at, err := OpenFile(t.Context(), db)
	require.NoError(t, err)
	require.Equal(t, want, at)
	return f
}

func loaded(t *testing.T) (*sqlitedb.DB, *File) {
	db := openDB(t)
	f := openAt(t, db, "")
	require.NoError(t, f.Load(t.Context(), definitions, list(put("note", 1, "a", nil)), "first"))
	return db, f
}

func script(t *testing.T, db *sqlitedb.DB, sql string) error {
	return db.Write(t.Context(), func(conn *sqlite.Conn) error { return conn.Script(sql) })
}

func rowsOf(t *testing.T, db *sqlitedb.DB, table string) []string {
	conn, err := db.Connect()
	require.NoError(t, err)
	defer conn.Close()
	rows, err := conn.Rows("SELECT * FROM " + table)
	require.NoError(t, err)
	return sorted(rows)
}

func TestThePositionCommitsWithTheRows(t *testing.T) {
	db, f := loaded(t)
	require.Error(t, f.Apply(t.Context(), list(put("missing")), "second"))
	require.ErrorContains(t, f.Apply(t.Context(), list(), ""), "position is empty")
	require.NoError(t, openAt(t, db, "first").Apply(t.Context(), list(), "0/16B3748"))
	openAt(t, db, "0/16B3748")

	require.ErrorIs(t, f.Apply(t.Context(), list(), "third"), ErrShared)
	require.ErrorIs(t, f.Load(t.Context(), definitions, list(), "third"), ErrShared)
}

func TestAFileWritesWhileChangesArrive(t *testing.T) {
	_, f := loaded(t)
	// Only SQLite can find the fault of the first change, so the count shows when that was written.
	changes := append([]Change{patch("note", []string{"id"}, -1)}, notes(3*chunkSize)...)
	taken := 0
	err := f.Apply(t.Context(), func(each func(Change) error) error {
		return list(changes...)(func(c Change) error {
			taken++
			return each(c)
		})
	}, "second")
	require.ErrorIs(t, err, mutation.ErrMissingRow)
	require.Equal(t, chunkSize, taken)
}

func TestAlteredTablesNeedALoad(t *testing.T) {
	db, f := loaded(t)
	require.NoError(t, script(t, db, `CREATE TABLE own (n)`))
	require.NoError(t, db.Write(t.Context(), CheckDDL))
	require.NoError(t, f.Apply(t.Context(), list(), "second"))

	require.NoError(t, script(t, db, `ALTER TABLE note ADD COLUMN extra`))
	require.ErrorIs(t, db.Write(t.Context(), CheckDDL), mutation.ErrFollowed)
	require.ErrorIs(t, f.Apply(t.Context(), list(), "third"), ErrAltered)
	require.NoError(t, f.Load(t.Context(), definitions, list(), "third"))
	require.NoError(t, f.Apply(t.Context(), list(put("note", 2, "b", nil)), "fourth"))
	require.Equal(t, []string{"[2 'b' NULL]"}, rowsOf(t, db, "note"))
}

func TestRelease(t *testing.T) {
	db, _ := loaded(t)
	require.NoError(t, db.Write(t.Context(), Release))
	require.NoError(t, script(t, db, `INSERT INTO note VALUES (2, 'b', NULL)`))
	require.Len(t, rowsOf(t, db, "note"), 2)
	openAt(t, db, "")
}

func TestANewerFormatIsRefused(t *testing.T) {
	db, _ := loaded(t)
	require.NoError(t, script(t, db, `UPDATE _freshet_follower SET format = 2`))
	_, _, err := OpenFile(t.Context(), db)
	require.ErrorIs(t, err, schema.ErrNewerFormat)
	require.ErrorIs(t, db.Write(t.Context(), Release), schema.ErrNewerFormat)
}

func TestAFileOfFormat1CarriesOn(t *testing.T) {
	dump, err := os.ReadFile("testdata/format1.sql")
	require.NoError(t, err)
	db := openDB(t)
	require.NoError(t, script(t, db, string(dump)))
	f, at, err := OpenFile(t.Context(), db)
	require.NoError(t, err)
	require.Contains(t, at, `"epoch":`)
	require.NoError(t, f.Apply(t.Context(), list(put("note", 2, "note 2", nil)), "next"))
	require.Equal(t, []string{"[1 'note 1' 'text']", "[2 'note 2' NULL]"}, rowsOf(t, db, "note"))
}
