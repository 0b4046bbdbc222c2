package triggers

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/freshet-db/freshet/internal/sqlite"
	"github.com/freshet-db/freshet/internal/value"
)

// childFile makes the test binary an engine on that file, which watches table b until it is killed.
const childFile = "FRESHET_CAPTURE_CHILD"

func TestMain(m *testing.M) {
	path := os.Getenv(childFile)
	if path == "" {
		goleak.VerifyTestMain(m)
		return
	}
	conn, err := sqlite.Open(path)
	if err != nil {
		panic(err)
	}
	c, err := Attach(path, &writer{conn: conn})
	if err != nil {
		panic(err)
	}
	c.Want("b")
	fmt.Println(c.Mend(context.Background(), true))
	_, _ = io.Copy(io.Discard, os.Stdin)
	_ = c.Close(context.Background())
}

type writer struct {
	mu   sync.Mutex
	conn *sqlite.Conn
}

func (w *writer) Write(ctx context.Context, fn func(*sqlite.Conn) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	return w.run("60000", fn)
}

func (w *writer) TryWrite(fn func(*sqlite.Conn) error) error { return w.run("0", fn) }

func (w *writer) run(wait string, fn func(*sqlite.Conn) error) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if err := w.conn.Script("PRAGMA busy_timeout = " + wait + "; BEGIN IMMEDIATE"); err != nil {
		return err
	}
	if err := fn(w.conn); err != nil {
		return errors.Join(err, w.conn.Exec("ROLLBACK"))
	}
	return w.conn.Exec("COMMIT")
}

// tester is what *testing.T and *rapid.T share.
type tester interface {
	require.TestingT
	Cleanup(func())
	Context() context.Context
}

// database is a file, with the connection of an application that knows nothing of Freshet.
type database struct {
	t    tester
	path string
	app  *sqlite.Conn
}

func newDatabase(t tester, sql string) *database {
	dir, err := os.MkdirTemp("", "capture")
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, os.RemoveAll(dir)) })
	db := &database{t: t, path: filepath.Join(dir, "app.db")}
	db.app = db.connect()
	db.run("PRAGMA journal_mode = WAL; BEGIN;" + sql + "; COMMIT")
	return db
}

func (db *database) connect() *sqlite.Conn {
	conn, err := sqlite.Open(db.path)
	require.NoError(db.t, err)
	db.t.Cleanup(func() { require.NoError(db.t, conn.Close()) })
	require.NoError(db.t, conn.Script("PRAGMA busy_timeout = 60000; PRAGMA synchronous = OFF; PRAGMA foreign_keys = ON"))
	return conn
}

func (db *database) run(sql string) { require.NoError(db.t, db.app.Script(sql), sql) }

// query returns rows as "1,'a' 2,'b'".
func (db *database) query(sql string) string {
	rows, err := db.app.Rows(sql)
	require.NoError(db.t, err)
	return show(rows)
}

func (db *database) version() string { return db.query("PRAGMA schema_version") }

// captured returns the tables that have capture's triggers.
func (db *database) captured() string {
	return db.query(`SELECT DISTINCT tbl_name FROM sqlite_schema WHERE type = 'trigger' AND name GLOB '_freshet_capture*' ORDER BY 1`)
}

func (db *database) objects() string {
	return db.query(`SELECT name, sql FROM sqlite_schema ORDER BY name`)
}

func show(rows []value.Row) string {
	var lines []string
	for _, row := range rows {
		var cells []string
		for _, v := range row {
			cells = append(cells, v.String())
		}
		lines = append(lines, strings.Join(cells, ","))
	}
	return strings.Join(lines, " ")
}

// follower reads the log as an engine does.
type follower struct {
	*Reader
	t    tester
	conn *sqlite.Conn
	at   Position
	most int
}

func (db *database) follow() *follower {
	f := &follower{Reader: NewReader(), t: db.t, conn: db.connect(), most: 1000}
	require.True(db.t, f.read().Reset)
	return f
}

func (f *follower) read() Batch {
	require.NoError(f.t, f.conn.Exec("BEGIN"))
	batch, err := f.Read(f.conn, f.at, f.most)
	require.NoError(f.t, errors.Join(err, f.conn.Exec("COMMIT")))
	f.at = batch.To
	return batch
}

// sees reads on, and expects "reset" or the likes of "a: 1 2; b: all".
func (f *follower) sees(expected string) {
	batch := f.read()
	var parts []string
	if batch.Reset {
		parts = append(parts, "reset")
	}
	for _, table := range batch.Tables {
		keys := show(table.Keys)
		if table.All {
			keys += "all"
		}
		parts = append(parts, table.Name+": "+keys)
	}
	require.Equal(f.t, expected, strings.Join(parts, "; "))
}

type engine struct {
	*Capture
	*follower
	writer *writer
}

// start returns an engine that has captured the tables and read to the end of the log.
func (db *database) start(tables ...string) *engine {
	e := &engine{writer: &writer{conn: db.connect()}}
	var err error
	e.Capture, err = Attach(db.path, e.writer)
	require.NoError(db.t, err)
	db.t.Cleanup(func() { _ = e.seat.leave() })
	e.Want(tables...)
	require.NoError(db.t, e.Mend(db.t.Context(), true))
	e.follower = db.follow()
	return e
}

func (e *engine) mend()  { require.NoError(e.t, e.Mend(e.t.Context(), true)) }
func (e *engine) close() { require.NoError(e.t, e.Close(e.t.Context())) }

func (e *engine) write(fn func(*sqlite.Conn) error) {
	require.NoError(e.t, e.writer.Write(e.t.Context(), fn))
}

// ddl runs statements in one transaction, as db.SQL() does.
func (e *engine) ddl(statements ...string) {
	e.write(func(conn *sqlite.Conn) (err error) {
		for _, sql := range statements {
			err = errors.Join(err, e.BeforeDDL(conn), conn.Script(sql), e.AfterDDL(conn))
		}
		return err
	})
}

// series is a table of the numbers i from 1 to n.
func series(n int) string {
	return fmt.Sprintf("(WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < %d) SELECT i FROM n)", n)
}
