package sqlitedb

import (
	"context"
	"database/sql"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	modernc "modernc.org/sqlite"

	"github.com/freshet-db/freshet/internal/sqlite"
)

const patience = 30 * time.Second

func TestMain(m *testing.M) {
	if path := os.Getenv(childEnv); path != "" {
		if err := openAndCount(path); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
		return
	}
	goleak.VerifyTestMain(m)
}

func tempPath(t testing.TB) string {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	require.NoError(t, err)
	return filepath.Join(dir, "app.db")
}

func openAt(t testing.TB, path string, opts Options) *DB {
	t.Helper()
	db, err := Open(t.Context(), path, opts)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, db.Close()) })
	return db
}

// open returns a database with one empty table, t.
func open(t testing.TB, opts Options) *DB {
	t.Helper()
	db := openAt(t, Memory, opts)
	exec(t, db.SQL(), `CREATE TABLE t (id INTEGER PRIMARY KEY, v)`)
	return db
}

type queryer interface {
	ExecContext(context.Context, string, ...any) (sql.Result, error)
	QueryRowContext(context.Context, string, ...any) *sql.Row
}

func try(q queryer, script string, args ...any) error {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	_, err := q.ExecContext(ctx, script, args...)
	return err
}

func exec(t testing.TB, q queryer, script string, args ...any) {
	t.Helper()
	require.NoError(t, try(q, script, args...))
}

func get[T any](t testing.TB, q queryer, query string, args ...any) (v T) {
	t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	require.NoError(t, q.QueryRowContext(ctx, query, args...).Scan(&v))
	return v
}

// ids lists what is in t.
func ids(t testing.TB, q queryer) string {
	t.Helper()
	return get[string](t, q, `SELECT coalesce(group_concat(id, ' '), '') FROM t`)
}

func pin(t testing.TB, db *DB) *sql.Conn {
	conn, err := db.SQL().Conn(context.Background())
	require.NoError(t, err)
	t.Cleanup(func() { conn.Close() })
	return conn
}

func begin(t testing.TB, db *DB, opts *sql.TxOptions) *sql.Tx {
	tx, err := db.SQL().BeginTx(context.Background(), opts)
	require.NoError(t, err)
	t.Cleanup(func() { _ = tx.Rollback() })
	return tx
}

func nothing(*sqlite.Conn) error { return nil }

// requireWritable checks that neither the slot nor SQLite's lock is held, and that the pool can write.
func requireWritable(t testing.TB, db *DB) {
	t.Helper()
	require.NoError(t, writeAtOnce(db))
	exec(t, db.SQL(), `INSERT INTO t VALUES (-1, 0); DELETE FROM t WHERE id = -1`)
}

// outsider is a connection that knows nothing of the slot, as another process's would not.
func outsider(t testing.TB, path string) *sqlite.Conn {
	conn, err := sqlite.Open(fileURI(path, "mode=rwc"))
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, conn.Close()) })
	return conn
}

// denying returns a driver whose connections refuse a transaction statement whenever deny says so.
func denying(deny func(verb string) bool) *modernc.Driver {
	d := &modernc.Driver{}
	d.RegisterConnectionHook(func(conn modernc.ExecQuerierContext, _ string) error {
		return conn.(modernc.AuthorizerRegisterer).RegisterAuthorizer(
			func(action modernc.AuthorizerActionCode, verb, _, _, _ string) modernc.AuthorizerReturnCode {
				if action == modernc.AuthTransaction && deny(verb) {
					return modernc.AuthorizerDeny
				}
				return modernc.AuthorizerOK
			})
	})
	return d
}

func eventually(t testing.TB, condition func() bool) {
	t.Helper()
	require.Eventually(t, condition, patience, time.Millisecond)
}

// running counts the sessions that are in a call.
func running(db *DB) (n int) {
	for _, s := range db.pool.allSessions() {
		if s.mu.TryLock() {
			s.mu.Unlock()
		} else {
			n++
		}
	}
	return n
}

const (
	endless  = `WITH RECURSIVE n(i) AS (SELECT 100 UNION ALL SELECT i + 1 FROM n) `
	deferred = `CREATE TABLE child (parent REFERENCES t DEFERRABLE INITIALLY DEFERRED)`
)

// writeAtOnce fails with ErrBusy if a writer in any process is in the way.
func writeAtOnce(db *DB) error {
	if !db.slot.try() {
		return ErrBusy
	}
	defer db.slot.release()
	conn, err := db.connect(context.Background(), db.file.Load())
	if err != nil {
		return err
	}
	conn.SwapBusyTimeout(0)
	return also(typed(conn.Script(`BEGIN IMMEDIATE`)), conn.Close())
}
