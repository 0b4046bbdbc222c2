package sqlitedb

import (
	"bytes"
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"io/fs"
	"os"
	osexec "os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	modernc "modernc.org/sqlite"

	"github.com/freshet-db/freshet/internal/sqlite"
	"github.com/freshet-db/freshet/internal/value"
)

// requirePragmas checks each kind of connection.
func requirePragmas(t *testing.T, db *DB, want map[string]string) {
	engine, err := db.Connect()
	require.NoError(t, err)
	defer engine.Close()
	first, second := pin(t, db), pin(t, db)
	for name, want := range want {
		check := func(conn *sqlite.Conn) error {
			got, err := conn.Value("PRAGMA " + name)
			require.Equal(t, want, got.Text(), name)
			return err
		}
		require.Equal(t, want, get[string](t, first, "PRAGMA "+name), name)
		require.Equal(t, want, get[string](t, second, "PRAGMA "+name), name)
		require.NoError(t, check(engine))
		require.NoError(t, db.Write(t.Context(), check))
	}
}

func TestDefaults(t *testing.T) {
	requirePragmas(t, openAt(t, tempPath(t), Options{}), map[string]string{
		"journal_mode": "wal", "foreign_keys": "1", "synchronous": "2", "fullfsync": "1",
		"busy_timeout": "5000", "journal_size_limit": "33554432",
	})
}

func TestOptions(t *testing.T) {
	db := openAt(t, tempPath(t), Options{Synchronous: "normal", BusyTimeout: time.Second, Pragmas: []string{
		"cache_size = -4000", "PRAGMA foreign_keys=off;", "auto_vacuum = full", "page_size = 8192", "journal_mode = WAL",
	}})
	requirePragmas(t, db, map[string]string{
		"synchronous": "1", "busy_timeout": "1000", "cache_size": "-4000", "foreign_keys": "0", "page_size": "8192", "auto_vacuum": "1",
	})
}

func TestAnUnsyncedWriteLowersOnlyItsOwnLevel(t *testing.T) {
	for option, want := range map[string][]int64{"": {1, 2, 1, 2}, "extra": {1, 3, 1, 3}, "normal": {1, 1, 1, 1}, "off": {0, 0, 0, 0}} {
		db := openAt(t, tempPath(t), Options{Synchronous: option})
		var levels []int64
		note := func(conn *sqlite.Conn) error {
			level, err := conn.Value(`PRAGMA synchronous`)
			levels = append(levels, level.Int())
			return err
		}
		for range 2 {
			require.NoError(t, db.WriteUnsynced(t.Context(), note))
			require.NoError(t, db.Write(t.Context(), note))
		}
		require.Equal(t, want, levels, option)
	}
}

func TestBadOptionsCreateNothing(t *testing.T) {
	for want, opts := range map[string]Options{
		"unknown Synchronous":    {Synchronous: "fast"},
		"negative":               {BusyTimeout: -1},
		"WAL mode":               {Pragmas: []string{"journal_mode = delete"}},
		"shared":                 {Pragmas: []string{"LOCKING_MODE = exclusive"}},
		"Synchronous option":     {Pragmas: []string{"synchronous = off"}},
		"writes to the file":     {Pragmas: []string{"user_version = 1"}},
		`unknown pragma "cache"`: {Pragmas: []string{"cache = 1"}},
		"name = value":           {Pragmas: []string{"cache_size = 1; DROP TABLE t"}},
	} {
		path := tempPath(t)
		_, err := Open(t.Context(), path, opts)
		require.ErrorContains(t, err, want)
		require.NoFileExists(t, path)
	}
}

func TestAPathIsAPath(t *testing.T) {
	names := []string{"a b#c.db", "100%25%.db", "é日本&x=1;'.db", "..db"}
	if runtime.GOOS != "windows" {
		names = append(names, "a?mode=ro", "file:x.db?_pragma=y", `back\slash`, "new\nline", "./:memory:")
	}
	for _, name := range names {
		dir := filepath.Dir(tempPath(t))
		t.Chdir(dir)
		db := openAt(t, name, Options{Synchronous: "off"})
		t.Chdir(os.TempDir()) // connections opened later must find the same file
		exec(t, db.SQL(), `CREATE TABLE t (v)`)
		require.Equal(t, filepath.Join(dir, name), db.Path())
		require.NoError(t, db.Close())
		require.Equal(t, []string{filepath.Base(name)}, list(t, dir))
	}
}

func list(t *testing.T, dir string) (names []string) {
	entries, err := os.ReadDir(dir)
	require.NoError(t, err)
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}

func TestSymbolicLinksAreFollowed(t *testing.T) {
	dir := filepath.Dir(tempPath(t))
	require.NoError(t, os.MkdirAll(filepath.Join(dir, "real", "sub"), 0o755))
	if err := os.Symlink(filepath.Join("real", "sub"), filepath.Join(dir, "link")); err != nil {
		t.Skip(err)
	}
	require.NoError(t, os.Symlink(filepath.Join("link", "new.db"), filepath.Join(dir, "dangling")))
	require.Equal(t, filepath.Join(dir, "real", "sub", "new.db"), openAt(t, filepath.Join(dir, "dangling"), Options{}).Path())
	if runtime.GOOS != "windows" {
		require.Equal(t, filepath.Join(dir, "real", "up.db"), openAt(t, dir+"/link/../up.db", Options{}).Path())
	}
}

func TestAMissingFile(t *testing.T) {
	path := tempPath(t)
	for _, opts := range []Options{{MustExist: true}, {ReadOnly: true}} {
		_, err := Open(t.Context(), path, opts)
		require.ErrorIs(t, err, fs.ErrNotExist)
		require.NoFileExists(t, path)
	}
	_, err := Open(t.Context(), filepath.Join(path, "in-no-folder.db"), Options{})
	require.ErrorIs(t, err, fs.ErrNotExist)
	_, err = Open(t.Context(), "", Options{})
	require.ErrorContains(t, err, "empty")
}

func TestOtherFilesAreLeftUntouched(t *testing.T) {
	for _, content := range []string{"\n", "hi", strings.Repeat("name,total\n", 1000)} {
		for _, readOnly := range []bool{false, true} {
			path := tempPath(t)
			require.NoError(t, os.WriteFile(path, []byte(content), 0o644))
			_, err := Open(t.Context(), path, Options{ReadOnly: readOnly})
			require.ErrorIs(t, err, ErrNotDatabase)
			require.Equal(t, content, read(t, path))
			require.Len(t, list(t, filepath.Dir(path)), 1)
		}
	}
	_, err := Open(t.Context(), t.TempDir(), Options{})
	require.ErrorIs(t, err, ErrNotDatabase)
}

func read(t *testing.T, path string) string {
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(content)
}

// fileIn returns a closed database in the given journal mode, with one row in t.
func fileIn(t *testing.T, mode string) string {
	path := tempPath(t)
	conn, err := sqlite.Open(fileURI(path, "mode=rwc"))
	require.NoError(t, err)
	require.NoError(t, conn.Script(`PRAGMA journal_mode = `+mode+`; CREATE TABLE t (id INTEGER PRIMARY KEY, v); INSERT INTO t VALUES (1, 0)`))
	require.NoError(t, conn.Close())
	return path
}

func requireReadOnly(t *testing.T, path string, opts Options) {
	before := read(t, path)
	db := openAt(t, path, opts)
	require.True(t, db.ReadOnly())
	require.Equal(t, "1", ids(t, db.SQL()))
	require.ErrorIs(t, try(db.SQL(), `DELETE FROM t`), ErrReadOnly)
	require.ErrorIs(t, try(db.SQL(), `DROP TABLE t`), ErrReadOnly)
	require.ErrorIs(t, db.Write(t.Context(), nothing), ErrReadOnly)
	require.ErrorIs(t, db.Update(t.Context(), func(_ context.Context, tx *sql.Tx) error {
		require.Equal(t, "1", ids(t, tx))
		return try(tx, `DELETE FROM t`)
	}), ErrReadOnly)
	require.NoError(t, db.Close())
	require.Equal(t, before, read(t, path))
}

func TestReadOnlyChangesNothing(t *testing.T) {
	for _, mode := range []string{"delete", "wal"} {
		requireReadOnly(t, fileIn(t, mode), Options{ReadOnly: true})
	}
}

func TestMemoryIsOnePrivateDatabase(t *testing.T) {
	db, other := open(t, Options{}), open(t, Options{})
	first, second := pin(t, db), pin(t, db)
	exec(t, first, `INSERT INTO t VALUES (1, 0)`)
	require.Equal(t, "1", ids(t, second))
	require.Empty(t, ids(t, other.SQL()))
	require.NoError(t, db.Close())
	require.NoDirExists(t, filepath.Dir(db.Path()))
}

func TestTheDriversFunctionsReachEveryConnection(t *testing.T) {
	d := &modernc.Driver{}
	d.MustRegisterScalarFunction("answer", 0, func(*modernc.FunctionContext, []driver.Value) (driver.Value, error) { return int64(42), nil })
	db := open(t, Options{Driver: d})
	require.Equal(t, 42, get[int](t, db.SQL(), `SELECT answer()`))
	engine, err := db.Connect()
	require.NoError(t, err)
	defer engine.Close()
	require.NoError(t, engine.Exec(`SELECT answer()`))
	require.Error(t, engine.Exec(`INSERT INTO t VALUES (1, 0)`), "it is query-only")
}

func TestTimesAreWrittenAsSQLiteReadsThem(t *testing.T) {
	db := open(t, Options{})
	at := time.Date(2024, 2, 29, 23, 30, 0, 5000, time.FixedZone("", -3600))
	exec(t, db.SQL(), `CREATE TABLE event (at DATETIME); INSERT INTO event VALUES (?)`, at)
	require.Equal(t, at.Format(value.TimeLayout), get[string](t, db.SQL(), `SELECT +at FROM event`))
	require.Equal(t, "2024-03-01 00:30:00", get[string](t, db.SQL(), `SELECT datetime(at) FROM event`))
	require.True(t, at.Equal(get[time.Time](t, db.SQL(), `SELECT at FROM event`)))
}

const (
	childEnv                = "SQLITEDB_TEST_CHILD"
	childWriters, childRuns = 4, 10
)

// openAndCount is a child process. It starts when its standard input ends.
func openAndCount(path string) error {
	_, _ = os.Stdin.Read(make([]byte, 1))
	ctx := context.Background()
	db, err := Open(ctx, path, Options{Synchronous: "off", BusyTimeout: patience})
	if err != nil {
		return err
	}
	errs := make([]error, childWriters)
	var writers sync.WaitGroup
	for w := range errs {
		writers.Go(func() {
			for i := 0; i < childRuns && errs[w] == nil; i++ {
				errs[w] = db.Update(ctx, func(ctx context.Context, tx *sql.Tx) error {
					return try(tx, `CREATE TABLE IF NOT EXISTS n (v); INSERT INTO n SELECT count(*) FROM n`)
				})
			}
		})
	}
	writers.Wait()
	return errors.Join(append(errs, db.Close())...)
}

func TestProcessesOpenAndWriteAtOnce(t *testing.T) {
	for _, path := range []string{tempPath(t), fileIn(t, "delete")} {
		start, starter, err := os.Pipe()
		require.NoError(t, err)
		children := make([]*osexec.Cmd, 4)
		for i := range children {
			child := osexec.CommandContext(t.Context(), os.Args[0])
			child.Env = append(os.Environ(), childEnv+"="+path, "GORACE=atexit_sleep_ms=0")
			child.Stdin, child.Stderr = start, &bytes.Buffer{}
			require.NoError(t, child.Start())
			children[i] = child
		}
		require.NoError(t, errors.Join(start.Close(), starter.Close()))
		for _, child := range children {
			require.NoError(t, child.Wait(), "%v", child.Stderr)
		}
		require.Equal(t, len(children)*childWriters*childRuns, get[int](t, openAt(t, path, Options{}).SQL(), `SELECT count(DISTINCT v) FROM n`))
	}
}

func TestOpenWaitsOnlyWhenItMustChangeTheJournalMode(t *testing.T) {
	path := fileIn(t, "wal")
	require.NoError(t, outsider(t, path).Script(`BEGIN IMMEDIATE`))
	require.Equal(t, "1", ids(t, openAt(t, path, Options{}).SQL()))

	path = fileIn(t, "delete")
	require.NoError(t, outsider(t, path).Script(`BEGIN IMMEDIATE`))
	_, err := Open(t.Context(), path, Options{BusyTimeout: 10 * time.Millisecond})
	require.ErrorIs(t, err, ErrBusy)
}

func TestTheWALIsCutBackOnceALongReaderLetsGo(t *testing.T) {
	limit, opts := int64(256<<10), Options{Pragmas: []string{"journal_size_limit = 262144"}}
	if os.Getenv("FRESHET_LONG") != "" {
		limit, opts = walLimit, Options{}
	}
	db := open(t, opts)
	size := func() int64 {
		info, err := os.Stat(db.Path() + "-wal")
		require.NoError(t, err)
		return info.Size()
	}
	reader := begin(t, db, &sql.TxOptions{ReadOnly: true})
	require.Empty(t, ids(t, reader))
	exec(t, db.SQL(), `INSERT INTO t VALUES (1, zeroblob(?))`, 2*limit)
	require.Greater(t, size(), limit)
	require.NoError(t, reader.Rollback())
	eventually(t, func() bool { return size() <= limit }) // with no further write
}
