//go:build linux && cgo

package drivers

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"path/filepath"
	"testing"
	"time"

	mattn "github.com/mattn/go-sqlite3"
	"github.com/stretchr/testify/require"
	modernc "modernc.org/sqlite"

	"github.com/freshet-db/freshet/ivm"
)

// traced wraps a driver as tracing libraries do, which hides its connections' own type.
type traced struct {
	driver     driver.Driver
	path       string
	statements *int
}

type tracedConn struct {
	driver.Conn
	statements *int
}

func (t traced) Driver() driver.Driver { return t.driver }

func (t traced) Connect(context.Context) (driver.Conn, error) {
	conn, err := t.driver.Open(t.path)
	return tracedConn{conn, t.statements}, err
}

func (c tracedConn) Prepare(query string) (driver.Stmt, error) {
	*c.statements++
	return c.Conn.Prepare(query)
}

// The pools have their drivers' defaults, and are in use before the file is in WAL mode.
func TestAnApplicationKeepsItsPoolAndReadsItsOwnWrites(t *testing.T) {
	for name, d := range map[string]driver.Driver{"modernc": &modernc.Driver{}, "mattn": &mattn.SQLiteDriver{}} {
		t.Run(name, func(t *testing.T) {
			ctx, path, statements := t.Context(), filepath.Join(t.TempDir(), "app.db"), 0
			app := sql.OpenDB(traced{d, path, &statements})
			defer app.Close()
			_, err := app.Exec(`CREATE TABLE t (id INTEGER PRIMARY KEY, filler BLOB, at DATETIME)`)
			require.NoError(t, err)
			db, err := ivm.Open(ctx, path)
			require.NoError(t, err)
			defer db.Close()
			view, err := ivm.Watch[int](ctx, db, count)
			require.NoError(t, err)

			const writes = 100
			var before uint64
			for n := 1; n <= writes; n++ {
				if n == writes/2 {
					app.SetMaxIdleConns(0)
				}
				_, err := app.Exec(insert)
				require.NoError(t, err)
				read := view
				switch n % 3 {
				case 0:
					read, err = ivm.Watch[int](ctx, db, count+` WHERE id <= ?`, n)
					require.NoError(t, err)
				case 1:
					version, err := db.Version(ctx)
					require.NoError(t, err)
					require.Greater(t, version, before)
				}
				rows, err := read.Rows(ctx)
				require.NoError(t, err)
				require.Equal(t, []int{n}, rows)
				before = db.Stats().Version
			}
			require.Equal(t, 1+writes, statements)

			now := time.Now()
			timed, err := ivm.Watch[int](ctx, db, `SELECT id FROM t WHERE at = ?`, now)
			require.NoError(t, err)
			_, err = app.Exec(`UPDATE t SET at = ? WHERE id = 7`, now)
			require.NoError(t, err)
			rows, err := timed.Rows(ctx)
			if name == "modernc" {
				require.ErrorIs(t, err, ivm.ErrTimeFormat)
				require.ErrorContains(t, err, "t.at")
				return
			}
			require.NoError(t, err)
			require.Equal(t, []int{7}, rows)
		})
	}
}
