package mirror

import (
	"os"
	"path/filepath"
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
	require.NoError(t, f.Load(t.Context(), definitions, to("first", put("note", 1, "a", nil))))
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
	require.Error(t, f.Apply(t.Context(), to("second", put("missing"))))
	require.ErrorContains(t, f.Apply(t.Context(), to("")), "position is empty")
	require.NoError(t, openAt(t, db, "first").Apply(t.Context(), to("0/16B3748")))
	openAt(t, db, "0/16B3748")

	require.ErrorIs(t, f.Apply(t.Context(), to("third")), ErrShared)
	require.ErrorIs(t, f.Load(t.Context(), definitions, to("third")), ErrShared)
}

// SQLite syncs the WAL only for a commit that adds to it.
func TestSavingTheSamePositionStillWritesToTheWAL(t *testing.T) {
	path := filepath.Join(t.TempDir(), "copy.db")
	db, err := sqlitedb.Open(t.Context(), path, sqlitedb.Options{})
	require.NoError(t, err)
	defer db.Close()
	walSize := func() int64 {
		info, err := os.Stat(path + "-wal")
		require.NoError(t, err)
		return info.Size()
	}
	reader, err := db.Connect() // keeps the WAL from being folded
	require.NoError(t, err)
	defer reader.Close()
	require.NoError(t, reader.Script(`BEGIN; SELECT * FROM sqlite_schema`))

	f := openAt(t, db, "")
	require.NoError(t, f.Load(t.Context(), definitions, to("first")))
	require.NoError(t, f.Apply(t.Context(), to("second", put("note", 1, "a", nil))))
	before := walSize()
	require.NoError(t, f.Save(t.Context(), "second"))
	require.Greater(t, walSize(), before)

	require.NoError(t, f.Save(t.Context(), "third"))
	openAt(t, db, "third")
}

func TestAFileWritesWhileChangesArrive(t *testing.T) {
	_, f := loaded(t)
	// Only SQLite can find the fault of the first change, so the count shows when that was written.
	taken := 0
	err := f.Apply(t.Context(), func(tx Tx) (Position, error) {
		for _, c := range append([]Change{put("note", "no integer", "", nil)}, notes(3*chunkSize)...) {
			taken++
			if err := tx.Write(c); err != nil {
				return "", err
			}
		}
		return "second", nil
	})
	require.ErrorContains(t, err, "datatype mismatch")
	require.Equal(t, chunkSize, taken)
}

func TestAlteredTablesNeedALoad(t *testing.T) {
	db, f := loaded(t)
	require.NoError(t, script(t, db, `CREATE TABLE own (n)`))
	require.NoError(t, db.Write(t.Context(), CheckDDL))
	require.NoError(t, f.Apply(t.Context(), to("second")))

	require.NoError(t, script(t, db, `ALTER TABLE note ADD COLUMN extra`))
	require.ErrorIs(t, db.Write(t.Context(), CheckDDL), mutation.ErrFollowed)
	require.ErrorIs(t, f.Apply(t.Context(), to("third")), ErrAltered)
	require.NoError(t, f.Load(t.Context(), definitions, to("third")))
	require.NoError(t, f.Apply(t.Context(), to("fourth", put("note", 2, "b", nil))))
	require.Equal(t, []string{"[2 'b' NULL]"}, rowsOf(t, db, "note"))
}

func TestReindex(t *testing.T) {
	db, f := loaded(t)
	indexed := func(statements ...string) []schema.Definition {
		return []schema.Definition{{Name: "note", Statements: append([]string{definitions[0].Statements[0]}, statements...)}}
	}
	const indexes = "(SELECT name FROM sqlite_schema WHERE type = 'index' AND sql NOT NULL)"
	require.NoError(t, script(t, db, `CREATE TABLE own (n); CREATE INDEX own_n ON own (n)`))
	require.NoError(t, f.Load(t.Context(), indexed(`CREATE INDEX a ON note (body)`, `CREATE INDEX b ON note (title)`), to("second")))
	require.Equal(t, []string{"['a']", "['b']", "['own_n']"}, rowsOf(t, db, indexes))
	require.NoError(t, f.Reindex(t.Context(), indexed(`CREATE INDEX b ON note (title)`, `CREATE INDEX c ON note (body, title)`)))
	require.Equal(t, []string{"['b']", "['c']", "['own_n']"}, rowsOf(t, db, indexes))
	require.NoError(t, openAt(t, db, "second").Apply(t.Context(), to("third", put("note", 2, "b", nil))))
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
	require.NoError(t, f.Apply(t.Context(), to("next", put("note", 2, "note 2", nil))))
	require.Equal(t, []string{"[1 'note 1' 'text']", "[2 'note 2' NULL]"}, rowsOf(t, db, "note"))
}
