package filetable

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/freshet-db/freshet/internal/sqlite"
	"github.com/freshet-db/freshet/internal/value"
)

func TestAGapLastsFromACheckpointUntilTheReset(t *testing.T) {
	conn, err := sqlite.Open(filepath.Join(t.TempDir(), "app.db"))
	require.NoError(t, err)
	defer conn.Close()
	require.NoError(t, conn.Script(`PRAGMA page_size = 512; PRAGMA journal_mode = WAL; PRAGMA wal_autocheckpoint = 0; CREATE TABLE t (a)`))
	var p pacer
	read := func() {
		at, err := conn.LivePosition()
		require.NoError(t, err)
		p.noteRead(conn, at, 0)
	}

	require.NoError(t, conn.Exec(`INSERT INTO t VALUES (zeroblob(?))`, value.Int(2*longWAL*512)))
	read()
	require.Zero(t, p.since, "no reset can come yet")

	require.NoError(t, conn.Script(`PRAGMA wal_checkpoint(PASSIVE)`))
	read()
	require.NotZero(t, p.since)

	require.NoError(t, conn.Exec(`INSERT INTO t VALUES (1)`))
	require.False(t, p.pausing(conn, 0))
	require.Zero(t, p.since)
}
