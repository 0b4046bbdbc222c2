//go:build linux && cgo

// Package drivers tests Freshet beside a second copy of SQLite in the same process.
package drivers

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	_ "github.com/mattn/go-sqlite3"
	"github.com/stretchr/testify/require"

	"github.com/freshet-db/freshet/ivm"
)

const (
	schema = `CREATE TABLE IF NOT EXISTS t (id INTEGER PRIMARY KEY, filler BLOB)`
	insert = `INSERT INTO t (filler) VALUES (randomblob(500))`
	count  = `SELECT count(*) FROM t`
)

func openC(t *testing.T, path string) *sql.DB {
	pool, err := sql.Open("sqlite3", path+"?_journal_mode=WAL&_busy_timeout=60000&_synchronous=OFF")
	require.NoError(t, err)
	_, err = pool.Exec(schema)
	require.NoError(t, err)
	return pool
}

func openModernc(t *testing.T, path string) *sql.DB {
	pool, err := sql.Open("sqlite", path+"?_pragma=busy_timeout(60000)&_pragma=journal_mode(WAL)&_pragma=synchronous(OFF)")
	require.NoError(t, err)
	_, err = pool.Exec(schema)
	require.NoError(t, err)
	return pool
}

func openFreshet(t *testing.T, path string) (*ivm.DB, *ivm.View[int64]) {
	db, err := ivm.Open(t.Context(), path, ivm.Synchronous("OFF"), ivm.BusyTimeout(time.Minute))
	require.NoError(t, err)
	require.NoError(t, db.Define(t.Context(), schema))
	view, err := ivm.Watch[int64](t.Context(), db, count)
	require.NoError(t, err)
	return db, view
}

// ledger counts the writes that were acknowledged.
type ledger struct{ rows atomic.Int64 }

// write has two goroutines insert rows through each pool at once.
func (l *ledger) write(t *testing.T, each int, pools ...*sql.DB) {
	var writers sync.WaitGroup
	errs := make([]error, 2*len(pools))
	for w := range errs {
		writers.Go(func() {
			for i := 0; i < each && errs[w] == nil; i++ {
				_, errs[w] = pools[w/2].Exec(insert)
				if errs[w] == nil {
					l.rows.Add(1)
				}
			}
		})
	}
	writers.Wait()
	require.NoError(t, errors.Join(errs...))
}

func (l *ledger) requireShown(t *testing.T, view *ivm.View[int64]) {
	rows, err := view.Rows(t.Context())
	require.NoError(t, err)
	require.Equal(t, []int64{l.rows.Load()}, rows)
}

func (l *ledger) requireStored(t *testing.T, path string) {
	pool := openC(t, path)
	defer pool.Close()
	var verdict string
	var rows int64
	require.NoError(t, pool.QueryRow(`SELECT (SELECT * FROM pragma_integrity_check), (`+count+`)`).Scan(&verdict, &rows))
	require.Equal(t, "ok", verdict)
	require.Equal(t, l.rows.Load(), rows)
}

func TestASecondDriverLosesNothingWhicheverOpensOrClosesFirst(t *testing.T) {
	for order := range 4 {
		opensFirst, closesFirst := order&1 != 0, order&2 != 0
		t.Run(fmt.Sprintf("opens first %t, closes first %t", opensFirst, closesFirst), func(t *testing.T) {
			path, l := filepath.Join(t.TempDir(), "app.db"), new(ledger)
			var app *sql.DB
			if opensFirst {
				app = openC(t, path)
				l.write(t, 20, app)
			}
			db, view := openFreshet(t, path)
			if !opensFirst {
				app = openC(t, path)
			}
			l.write(t, 300, app, db.SQL())
			l.requireShown(t, view)
			if closesFirst {
				require.NoError(t, app.Close())
				l.write(t, 50, db.SQL())
				l.requireShown(t, view)
			} else {
				require.NoError(t, db.Close())
				l.write(t, 50, app)
			}
			l.requireStored(t, path)
			require.NoError(t, errors.Join(app.Close(), db.Close()))
			l.requireStored(t, path)
		})
	}
}

func TestEnginesAndConnectionsComeAndGoBesideASecondDriver(t *testing.T) {
	path, l := filepath.Join(t.TempDir(), "app.db"), new(ledger)
	app := openC(t, path)
	app.SetMaxIdleConns(0) // each write opens and closes the file
	ctx, stop := context.WithCancel(t.Context())
	var failure error
	var writing sync.WaitGroup
	writing.Go(func() {
		for ; ctx.Err() == nil && failure == nil; time.Sleep(100 * time.Microsecond) {
			_, failure = app.Exec(insert)
			if failure == nil {
				l.rows.Add(1)
			}
		}
	})
	for range 25 {
		db, _ := openFreshet(t, path)
		l.write(t, 5, db.SQL())
		require.NoError(t, db.Close())
	}
	stop()
	writing.Wait()
	require.NoError(t, errors.Join(failure, app.Close()))
	l.requireStored(t, path)
}

func TestAnEarlierPoolOfTheLinkedDriverIsSafeToo(t *testing.T) {
	path, l := filepath.Join(t.TempDir(), "app.db"), new(ledger)
	earlier := openModernc(t, path)
	db, view := openFreshet(t, path)
	app := openC(t, path)
	l.write(t, 150, earlier, app, db.SQL())
	l.requireShown(t, view)
	require.NoError(t, db.Close())
	l.write(t, 150, earlier, app)
	require.NoError(t, errors.Join(app.Close(), earlier.Close()))
	l.requireStored(t, path)
}

func TestReadingTheFileDropsNoLock(t *testing.T) {
	path, l := filepath.Join(t.TempDir(), "app.db"), new(ledger)
	db, view := openFreshet(t, path)
	for range 5 {
		l.write(t, 10, db.SQL())
		for _, file := range []string{path, path + "-shm"} {
			_, err := os.ReadFile(file)
			require.NoError(t, err)
		}
		l.requireStored(t, path) // if this took itself for the last connection, it would delete the WAL
		require.FileExists(t, path+"-wal")
	}
	l.requireShown(t, view)
	require.NoError(t, db.Close())
}
