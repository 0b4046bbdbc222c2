package sqlitedb

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	modernc "modernc.org/sqlite"

	"github.com/freshet-db/freshet/internal/sqlite"
)

var errMine = errors.New("mine")

// requireSteps checks that err names exactly the given steps.
func requireSteps(t *testing.T, err error, want ...error) {
	t.Helper()
	var got []error
	for _, step := range []error{ErrBegin, ErrCallback, ErrCommit, ErrRollback} {
		if errors.Is(err, step) {
			got = append(got, step)
		}
	}
	require.Equal(t, want, got, "%v", err)
}

func TestWritersNeverSeeEachOthersLocks(t *testing.T) {
	db := open(t, Options{BusyTimeout: time.Nanosecond})
	second := openAt(t, db.Path(), Options{BusyTimeout: time.Nanosecond, Synchronous: "off"})
	exec(t, db.SQL(), `INSERT INTO t VALUES (1, 0)`)
	const increment = `UPDATE t SET v = v + 1`
	ways := []func(*DB) error{
		func(db *DB) error { return try(db.SQL(), increment) },
		func(db *DB) error {
			return try(db.SQL(), `WITH one(n) AS (SELECT 1) UPDATE t SET v = v + (SELECT n FROM one)`)
		},
		func(db *DB) error { return try(db.SQL(), `BEGIN; SELECT * FROM t; `+increment+`; COMMIT`) },
		func(db *DB) error { return try(db.SQL(), `SAVEPOINT a; SELECT * FROM t; `+increment+`; RELEASE a`) },
		func(db *DB) error { return db.SQL().QueryRow(increment + ` RETURNING v`).Scan(new(int)) },
		func(db *DB) error {
			return db.Write(t.Context(), func(c *sqlite.Conn) error { return c.Exec(increment) })
		},
		func(db *DB) error {
			return db.Update(t.Context(), func(_ context.Context, tx *sql.Tx) error {
				var v int
				return errors.Join(tx.QueryRow(`SELECT v FROM t`).Scan(&v), try(tx, `UPDATE t SET v = ?`, v+1))
			})
		},
	}
	var writers sync.WaitGroup
	for _, way := range ways {
		for _, db := range []*DB{db, second} {
			writers.Go(func() {
				for range 20 {
					assert.NoError(t, way(db))
				}
			})
		}
	}
	writers.Wait()
	require.Equal(t, len(ways)*2*20, get[int](t, db.SQL(), `SELECT v FROM t`))
}

func TestQueuedWritersHoldNoConnections(t *testing.T) {
	var opened atomic.Int64
	d := &modernc.Driver{}
	d.RegisterConnectionHook(func(modernc.ExecQuerierContext, string) error { opened.Add(1); return nil })
	db := open(t, Options{Driver: d})
	holder := begin(t, db, nil)
	exec(t, holder, `SELECT 1`)
	before := opened.Load()
	var writers sync.WaitGroup
	for range 100 {
		writers.Go(func() { assert.NoError(t, try(db.SQL(), `INSERT INTO t (v) VALUES (0)`)) })
	}
	eventually(t, func() bool { return running(db) == 100 })
	require.Equal(t, before, opened.Load())
	require.NoError(t, holder.Commit())
	writers.Wait()
	require.Equal(t, 100, get[int](t, db.SQL(), `SELECT count(*) FROM t`))
}

func TestAWriterQueuesForAsLongAsItsContextAllows(t *testing.T) {
	db := open(t, Options{BusyTimeout: time.Millisecond})
	holder := begin(t, db, nil)
	exec(t, holder, `INSERT INTO t VALUES (1, 0)`)
	for _, write := range []func(context.Context) error{
		func(ctx context.Context) error { _, err := db.SQL().ExecContext(ctx, `DELETE FROM t`); return err },
		func(ctx context.Context) error { return db.Write(ctx, nothing) },
		func(ctx context.Context) error { // the transaction's context bounds a statement that has its own
			return db.Update(ctx, func(_ context.Context, tx *sql.Tx) error { return try(tx, `DELETE FROM t`) })
		},
	} {
		ctx, cancel := context.WithTimeout(t.Context(), 30*time.Millisecond)
		err := write(ctx)
		require.Error(t, ctx.Err())
		require.ErrorIs(t, err, context.DeadlineExceeded)
		cancel()
	}
	require.ErrorIs(t, writeAtOnce(db), ErrBusy)
	require.Empty(t, ids(t, db.SQL()), "readers go on")
	require.NoError(t, holder.Commit())
	requireWritable(t, db)
}

func TestTheWaitForAnotherProcessIsBounded(t *testing.T) {
	db := open(t, Options{BusyTimeout: 20 * time.Millisecond})
	other := outsider(t, db.Path())
	require.NoError(t, other.Script(`BEGIN IMMEDIATE`))
	for _, script := range []string{`DELETE FROM t`, `BEGIN IMMEDIATE`, `BEGIN; SELECT 1`, `DROP TABLE t`, `VACUUM`, `PRAGMA user_version = 1`} {
		require.ErrorIs(t, try(db.SQL(), script), ErrBusy, script)
	}
	require.ErrorIs(t, db.Write(t.Context(), nothing), ErrBusy)
	require.ErrorIs(t, writeAtOnce(db), ErrBusy)
	err := db.Update(t.Context(), func(_ context.Context, tx *sql.Tx) error { return try(tx, `SELECT 1`) })
	require.ErrorIs(t, err, ErrBusy)
	requireSteps(t, err, ErrBegin)
	require.NoError(t, other.Script(`COMMIT`))
	requireWritable(t, db)
}

func TestTheWaitForAnotherProcessEndsWithItsLockOrTheContext(t *testing.T) {
	db := open(t, Options{BusyTimeout: time.Hour})
	other := outsider(t, db.Path())
	require.NoError(t, other.Script(`BEGIN IMMEDIATE`))
	require.ErrorIs(t, writeAtOnce(db), ErrBusy)
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	require.ErrorIs(t, db.Write(ctx, nothing), context.DeadlineExceeded)

	done := make(chan error)
	go func() { done <- try(db.SQL(), `INSERT INTO t VALUES (1, 0)`) }()
	eventually(t, func() bool { return len(db.slot.taken) == 1 })
	require.NoError(t, other.Script(`COMMIT`))
	require.NoError(t, <-done)
}

func TestATransactionLocksAtItsFirstStatement(t *testing.T) {
	db := open(t, Options{})
	first, second := begin(t, db, nil), begin(t, db, nil)
	exec(t, first, `INSERT INTO t VALUES (1, 0)`)
	require.NoError(t, begin(t, db, nil).Commit(), "an empty one never waits")
	require.NoError(t, first.Commit())
	require.Equal(t, "1", ids(t, second))
	require.Error(t, outsider(t, db.Path()).Script(`BEGIN IMMEDIATE`), "a read has taken the lock")
	require.NoError(t, second.Commit())

	conn := pin(t, db)
	for start, end := range map[string]string{`BEGIN`: `END`, `SAVEPOINT a`: `RELEASE a`} {
		exec(t, conn, start)
		requireWritable(t, db)
		ids(t, conn)
		require.Error(t, outsider(t, db.Path()).Script(`BEGIN IMMEDIATE`))
		exec(t, conn, end)
		requireWritable(t, db)
	}
}

func TestAReadOnlyTransactionTakesNoLockAndCannotWrite(t *testing.T) {
	db := open(t, Options{})
	tx := begin(t, db, &sql.TxOptions{ReadOnly: true})
	require.Empty(t, ids(t, tx))
	for _, write := range []string{
		`DELETE FROM t`, `WITH x AS (SELECT 1) DELETE FROM t`, `DROP TABLE t`, `PRAGMA user_version = 1`, `SELECT 1; ANALYZE`,
	} {
		require.ErrorIs(t, try(tx, write), ErrReadOnly, write)
	}
	require.Error(t, try(tx, `BEGIN IMMEDIATE`))
	exec(t, db.SQL(), `INSERT INTO t VALUES (1, 0)`)
	require.Empty(t, ids(t, tx), "it keeps its snapshot")
	require.NoError(t, tx.Commit())
}

func TestUpdateCommitsOrRollsBack(t *testing.T) {
	db := open(t, Options{})
	insert := func(id int, then func() error) error {
		return db.Update(t.Context(), func(_ context.Context, tx *sql.Tx) error {
			exec(t, tx, `INSERT INTO t VALUES (?, 0)`, id)
			return then()
		})
	}
	require.NoError(t, insert(1, func() error { return nil }))
	err := insert(2, func() error { return errMine })
	require.ErrorIs(t, err, errMine)
	requireSteps(t, err, ErrCallback)
	requireWritable(t, db)
	require.PanicsWithValue(t, "boom", func() { _ = insert(3, func() error { panic("boom") }) })
	requireWritable(t, db)
	require.Equal(t, "1", ids(t, db.SQL()))
}

func TestUpdateSaysWhenItCouldNotRollBack(t *testing.T) {
	db := open(t, Options{})
	err := db.Update(t.Context(), func(_ context.Context, tx *sql.Tx) error {
		exec(t, tx, `INSERT INTO t VALUES (1, 0); COMMIT`)
		return errMine
	})
	require.ErrorIs(t, err, sql.ErrTxDone)
	requireSteps(t, err, ErrCallback, ErrRollback)
}

func TestAFailedCommit(t *testing.T) {
	db := open(t, Options{})
	exec(t, db.SQL(), deferred)
	const orphan = `INSERT INTO child VALUES (7)`
	for _, commit := range []func() error{
		func() error {
			return db.Update(t.Context(), func(_ context.Context, tx *sql.Tx) error { return try(tx, orphan) })
		},
		func() error { return db.Write(t.Context(), func(c *sqlite.Conn) error { return c.Exec(orphan) }) },
	} {
		err := commit()
		require.ErrorContains(t, err, "FOREIGN KEY")
		requireSteps(t, err, ErrCommit)
		requireWritable(t, db)
	}
	require.ErrorContains(t, db.SQL().QueryRow(orphan+` RETURNING 1`).Scan(new(int)), "FOREIGN KEY")
	require.Zero(t, get[int](t, db.SQL(), `SELECT count(*) FROM child`))

	conn := pin(t, db) // as SQL, it leaves the transaction open to be mended
	require.ErrorContains(t, try(conn, `BEGIN; `+orphan+`; COMMIT`), "FOREIGN KEY")
	exec(t, conn, `INSERT INTO t VALUES (7, 0); COMMIT`)
	requireWritable(t, db)
}

func TestAFailedRollbackReplacesTheConnection(t *testing.T) {
	db := open(t, Options{Driver: denying(func(verb string) bool { return verb == "ROLLBACK" })})
	const insert = `INSERT INTO t VALUES (1, 0)`
	err := db.Update(t.Context(), func(_ context.Context, tx *sql.Tx) error { exec(t, tx, insert); return errMine })
	require.ErrorIs(t, err, errMine)
	requireSteps(t, err, ErrCallback, ErrRollback)
	requireWritable(t, db)

	err = db.Write(t.Context(), func(c *sqlite.Conn) error { return errors.Join(c.Exec(insert), errMine) })
	require.ErrorIs(t, err, errMine)
	requireSteps(t, err, ErrRollback)
	requireWritable(t, db)

	exec(t, db.SQL(), `BEGIN; `+insert)
	requireWritable(t, db)
	require.Empty(t, ids(t, db.SQL()))
}

func TestAFailedBeginReleasesTheSlot(t *testing.T) {
	var deny atomic.Bool
	deny.Store(true)
	db := open(t, Options{Driver: denying(func(string) bool { return deny.Load() })})
	requireSteps(t, db.Update(t.Context(), func(_ context.Context, tx *sql.Tx) error { return try(tx, `DELETE FROM t`) }), ErrBegin)
	requireSteps(t, db.Write(t.Context(), nothing), ErrBegin)
	deny.Store(false)
	requireWritable(t, db)
}

func TestWritingPastAnOpenTransactionFailsAtOnce(t *testing.T) {
	db, unrelated := open(t, Options{}), open(t, Options{})
	var leaked context.Context
	require.NoError(t, db.Update(t.Context(), func(ctx context.Context, tx *sql.Tx) error {
		for id := range 2 { // before and after it has the lock
			require.ErrorIs(t, db.Update(ctx, func(context.Context, *sql.Tx) error { return nil }), ErrLockHeldByOwner)
			require.ErrorIs(t, db.Write(ctx, nothing), ErrLockHeldByOwner)
			_, err := db.SQL().ExecContext(ctx, `DELETE FROM t`)
			require.ErrorIs(t, err, ErrLockHeldByOwner)
			_, err = db.SQL().BeginTx(ctx, nil)
			require.ErrorIs(t, err, ErrLockHeldByOwner)
			require.NoError(t, db.SQL().QueryRowContext(ctx, `SELECT count(*) FROM t`).Scan(new(int)))
			require.NoError(t, unrelated.Write(ctx, nothing))
			_, err = tx.ExecContext(ctx, `INSERT INTO t VALUES (?, 0)`, id)
			require.NoError(t, err)
		}
		leaked = ctx
		return nil
	}))
	require.Equal(t, "0 1", ids(t, db.SQL()))
	require.NoError(t, db.Write(leaked, nothing), "the transaction is over")
}

// withFunction returns a database on which SQL can call f as f().
func withFunction(t *testing.T, f func(), pragmas ...string) *DB {
	d := &modernc.Driver{}
	d.MustRegisterScalarFunction("f", 0, func(*modernc.FunctionContext, []driver.Value) (driver.Value, error) { f(); return nil, nil })
	return open(t, Options{Driver: d, Pragmas: pragmas})
}

func TestNothingRunsAfterSQLiteHasRolledBack(t *testing.T) {
	for name, fatal := range map[string]string{
		"full disk":       `INSERT INTO t VALUES (2, zeroblob(1000000))`,
		"interrupt":       endless + `INSERT INTO t SELECT i, 0 FROM n WHERE f()`,
		"conflict clause": `INSERT OR ROLLBACK INTO t VALUES (1, 0)`,
	} {
		t.Run(name, func(t *testing.T) {
			var cancel func()
			db := withFunction(t, func() { cancel() }, "max_page_count = 20")
			abort := func(q queryer) {
				var ctx context.Context
				ctx, cancel = context.WithCancel(t.Context())
				defer cancel()
				exec(t, q, `INSERT INTO t VALUES (1, 0)`)
				_, err := q.ExecContext(ctx, fatal)
				require.Error(t, err)
				requireWritable(t, db)
				require.ErrorIs(t, try(q, `INSERT INTO t VALUES (3, 0)`), ErrTransactionAborted)
				require.ErrorIs(t, q.QueryRowContext(t.Context(), `SELECT 1`).Err(), ErrTransactionAborted)
			}
			err := db.Update(t.Context(), func(_ context.Context, tx *sql.Tx) error { abort(tx); return nil })
			require.ErrorIs(t, err, ErrTransactionAborted)
			requireSteps(t, err, ErrCommit)

			conn := pin(t, db)
			for _, c := range []struct {
				start, end string
				want       error
			}{{`BEGIN`, `COMMIT`, ErrTransactionAborted}, {`BEGIN`, `ROLLBACK`, nil}, {`SAVEPOINT a`, `RELEASE a`, ErrTransactionAborted}} {
				exec(t, conn, c.start)
				abort(conn)
				require.ErrorIs(t, try(conn, c.end), c.want)
				require.Empty(t, ids(t, conn))
			}
		})
	}
}

func TestAConstraintErrorLeavesTheTransactionOpen(t *testing.T) {
	db := open(t, Options{})
	require.NoError(t, db.Update(t.Context(), func(_ context.Context, tx *sql.Tx) error {
		exec(t, tx, `INSERT INTO t VALUES (1, 0)`)
		require.IsType(t, &modernc.Error{}, try(tx, `INSERT INTO t VALUES (1, 0)`))
		return try(tx, `INSERT INTO t VALUES (2, 0)`)
	}))
	require.Error(t, try(db.SQL(), `INSERT INTO t VALUES (1, 0)`))
	requireWritable(t, db)
	require.Equal(t, "1 2", ids(t, db.SQL()))
}

func TestEndingATransactionBySQL(t *testing.T) {
	for end, want := range map[string]string{`COMMIT`: "1", `/* c */ end transaction`: "1", `ROLLBACK`: ""} {
		db := open(t, Options{})
		tx := begin(t, db, nil)
		require.ErrorIs(t, try(tx, `INSERT INTO t VALUES (1, 0); `+end+`; INSERT INTO t VALUES (2, 0)`), sql.ErrTxDone)
		requireWritable(t, db)
		require.ErrorIs(t, try(tx, `INSERT INTO t VALUES (3, 0)`), sql.ErrTxDone)
		require.ErrorIs(t, tx.Commit(), sql.ErrTxDone)
		require.Equal(t, want, ids(t, db.SQL()))
	}
}

func TestACancelledContextReleasesTheSlot(t *testing.T) {
	var cancel func()
	db := withFunction(t, func() { cancel() })
	const forever = endless + `INSERT INTO t SELECT i, 0 FROM n WHERE f()`
	for _, write := range []func(context.Context) error{
		func(ctx context.Context) error { _, err := db.SQL().ExecContext(ctx, forever); return err },
		func(ctx context.Context) error {
			return db.Write(ctx, func(c *sqlite.Conn) error { return c.Exec(forever) })
		},
		func(ctx context.Context) error {
			return db.Update(ctx, func(_ context.Context, tx *sql.Tx) error { return try(tx, forever) })
		},
		func(ctx context.Context) error {
			return db.Update(ctx, func(_ context.Context, tx *sql.Tx) error {
				exec(t, tx, `INSERT INTO t VALUES (1, 0)`)
				cancel()
				return nil
			})
		},
		func(ctx context.Context) error { // a read, past its first row
			rows, err := db.SQL().QueryContext(ctx, endless+`SELECT i FROM n WHERE i = 100 OR i > 200 AND f()`)
			require.NoError(t, err)
			for rows.Next() {
			}
			return rows.Err()
		},
	} {
		var ctx context.Context
		ctx, cancel = context.WithCancel(t.Context())
		require.ErrorIs(t, write(ctx), context.Canceled)
		requireWritable(t, db)
		require.Empty(t, ids(t, db.SQL()))
		cancel()
	}
}

func TestAWriteIsReportedAsItEnded(t *testing.T) {
	// The context ends during the statement, at each distance from SQLite's next look at it.
	var cancel func()
	db := withFunction(t, func() { cancel() })
	acknowledged := 0
	for range 500 {
		var ctx context.Context
		ctx, cancel = context.WithCancel(t.Context())
		if _, err := db.SQL().ExecContext(ctx, `INSERT INTO t (v) VALUES (f())`); err == nil {
			acknowledged++
		}
		cancel()
	}
	require.Equal(t, acknowledged, get[int](t, db.SQL(), `SELECT count(*) FROM t`))
}

func TestAPanicReleasesTheSlot(t *testing.T) {
	db := withFunction(t, func() { panic("boom") })
	const insert = `INSERT INTO t VALUES (1, 0), (2, f())`
	db.options.CheckDDL = func(*sqlite.Conn) error { panic("boom") }
	for _, write := range []func() error{
		func() error { return try(db.SQL(), insert) },
		func() error { return try(db.SQL(), `DROP TABLE t`) },
		func() error { return db.SQL().QueryRow(insert + ` RETURNING id`).Err() },
		func() error { return db.Write(t.Context(), func(c *sqlite.Conn) error { return c.Exec(insert) }) },
		func() error {
			return db.Update(t.Context(), func(_ context.Context, tx *sql.Tx) error { return try(tx, insert) })
		},
	} {
		require.PanicsWithValue(t, "boom", func() { _ = write() })
		requireWritable(t, db)
		require.Empty(t, ids(t, db.SQL()))
	}
}

func TestCloseWaitsForWorkUnderWay(t *testing.T) {
	path := fileIn(t, "wal")
	db := openAt(t, path, Options{BusyTimeout: patience})
	idle := pin(t, db)
	ids(t, idle)
	closed, queued := make(chan error), make(chan error)
	require.NoError(t, db.Update(t.Context(), func(ctx context.Context, tx *sql.Tx) error {
		exec(t, tx, `INSERT INTO t VALUES (2, 0)`)
		go func() { queued <- try(db.SQL(), `INSERT INTO t VALUES (4, 0)`) }()
		eventually(t, func() bool { return running(db) == 1 })
		go func() { closed <- db.Close() }()
		eventually(t, db.closing.Load)
		require.ErrorIs(t, try(db.SQL(), `SELECT 1`), ErrClosed)
		require.NoError(t, db.SQL().QueryRowContext(ctx, `SELECT 1`).Scan(new(int)), "this is part of the work")
		return try(tx, `INSERT INTO t VALUES (3, 0)`)
	}))
	require.NoError(t, errors.Join(<-queued, <-closed))
	require.NoFileExists(t, path+"-wal", "every connection is closed")

	_, connect := db.Connect()
	for _, err := range []error{
		connect, try(db.SQL(), `SELECT 1`), try(idle, `SELECT 1`), db.Write(t.Context(), nothing),
		db.Apply(t.Context(), nil), db.Update(t.Context(), nil),
	} {
		require.ErrorIs(t, err, ErrClosed)
	}
	require.Equal(t, "1 2 3 4", ids(t, openAt(t, path, Options{}).SQL()))
}

func TestCloseGivesUpOnWhatWasForgotten(t *testing.T) {
	path := fileIn(t, "wal")
	db := openAt(t, path, Options{BusyTimeout: 10 * time.Millisecond})
	rows, err := db.SQL().Query(`SELECT * FROM t`)
	require.NoError(t, err)
	tx := begin(t, db, nil)
	exec(t, tx, `DELETE FROM t`)
	require.NoError(t, db.Close())
	require.NoFileExists(t, path+"-wal")
	require.ErrorIs(t, tx.Commit(), ErrClosed)
	require.False(t, rows.Next())
	require.ErrorIs(t, rows.Err(), ErrClosed)
	require.Equal(t, "1", ids(t, openAt(t, path, Options{}).SQL()))
}
