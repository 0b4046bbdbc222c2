//go:build unix

package command

import (
	"net"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/freshet-db/freshet/e2e/internal/natstest"
	"github.com/freshet-db/freshet/internal/testkit"
)

func TestSwitchingToWALIsSaidAndFollowsTheChecks(t *testing.T) {
	queries := testkit.Saved(t, "queries.sql", "-- name: All :many\nSELECT s FROM t;")
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer taken.Close()
	server := natstest.Start(t).ClientURL()

	path := testkit.NewDatabase(t)
	before := testkit.ContentOf(t, path)
	for _, args := range [][]string{
		{"watch", "--wal", path, "SELECT nothing FROM t"},
		{"watch", "--wal", path, "SELECT s FROM t WHERE id = ?"},
		{"serve", "--listen", taken.Addr().String(), path, queries},
		{"serve", "--listen", "127.0.0.1:0", "--max-views", "-1", path, queries},
		{"publish", "--server", server, path, "missing"},
		{"publish", "--server", server, "--stream", "no.dots", path},
		{"publish", "--unpin", path},
	} {
		status, _ := finished(t, args...)
		assert.NotZero(t, status, args)
		require.Equal(t, before, testkit.ContentOf(t, path), args)
	}

	for _, args := range [][]string{
		{"watch", "--wal", "FILE", "SELECT s FROM t"},
		{"serve", "--listen", "127.0.0.1:0", "FILE", queries},
		{"publish", "--server", server, "FILE"},
	} {
		path := testkit.NewDatabase(t)
		for i := range args {
			args[i] = strings.Replace(args[i], "FILE", path, 1)
		}
		p := running(t, args...)
		p.Stderr.Await(t, "is now in WAL mode")
		p.Interrupt()
		assert.Equal(t, "wal", testkit.JournalMode(t, path))
	}
}
