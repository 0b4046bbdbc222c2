package sqlitedb

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestAFileWithAJournalIsPolledWithoutALock(t *testing.T) {
	path := fileIn(t, "delete")
	db := openAt(t, path, Options{KeepJournalMode: true, BusyTimeout: time.Millisecond})
	require.True(t, db.ReadOnly())
	conn, err := db.Connect()
	require.NoError(t, err)
	defer conn.Close()
	monitor, app := db.NewMonitor(conn), outsider(t, path)
	require.True(t, monitor.Poll())

	require.NoError(t, app.Script(`BEGIN EXCLUSIVE`))
	require.False(t, monitor.Poll(), "a read would have failed")
	require.NoError(t, app.Script(`UPDATE t SET v = 1; COMMIT`))
	require.True(t, monitor.Poll())
	require.False(t, monitor.Poll())
	require.NoError(t, app.Script(`PRAGMA journal_mode = TRUNCATE; UPDATE t SET v = 2`))
	require.True(t, monitor.Poll())
	require.NoError(t, db.Verify())
}
