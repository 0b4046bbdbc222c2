package main

import (
	"net"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/freshet-db/freshet/internal/natstest"
)

func journalMode(t *testing.T, path string) string {
	return elsewhere(t, path, "", "PRAGMA journal_mode").Text()
}

func TestLookingKeepsTheJournalMode(t *testing.T) {
	for _, command := range [][]string{{"watch", "--json"}, {"record"}} {
		path := newDatabase(t)
		stdout, stderr, interrupt := running(t, append(command, path, "SELECT s FROM t")...)
		stderr.await(t, "--wal")
		write(t, path, `PRAGMA journal_mode = TRUNCATE; INSERT INTO t VALUES (2, 'two')`)
		stdout.await(t, "two")
		assert.Equal(t, "delete", journalMode(t, path))

		write(t, path, `PRAGMA journal_mode = WAL; INSERT INTO t VALUES (3, 'three')`)
		stdout.await(t, "three")
		assert.Zero(t, interrupt())
		assert.Equal(t, 1, strings.Count(stderr.String(), "--wal"))
		assert.False(t, captured(t, path))
	}
}

func TestSwitchingToWALIsSaidAndFollowsTheChecks(t *testing.T) {
	withoutNATSVariables(t)
	queries := saved(t, "queries.sql", "-- name: All :many\nSELECT s FROM t;")
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer taken.Close()
	server := natstest.Start(t).ClientURL()

	path := newDatabase(t)
	before := contentOf(t, path)
	for _, args := range [][]string{
		{"watch", "--wal", path, "SELECT nothing FROM t"},
		{"watch", "--wal", path, "SELECT s FROM t WHERE id = ?"},
		{"serve", "--listen", taken.Addr().String(), path, queries},
		{"serve", "--listen", "127.0.0.1:0", "--max-views", "-1", path, queries},
		{"publish", "--server", server, path, "missing"},
		{"publish", "--server", server, "--stream", "no.dots", path},
		{"publish", "--unpin", path},
	} {
		status, _, _ := finished(t, "", args...)
		assert.NotZero(t, status, args)
		require.Equal(t, before, contentOf(t, path), args)
	}

	for _, args := range [][]string{
		{"watch", "--wal", "FILE", "SELECT s FROM t"},
		{"serve", "--listen", "127.0.0.1:0", "FILE", queries},
		{"publish", "--server", server, "FILE"},
	} {
		path := newDatabase(t)
		for i := range args {
			args[i] = strings.Replace(args[i], "FILE", path, 1)
		}
		_, stderr, interrupt := running(t, args...)
		stderr.await(t, "is now in WAL mode")
		interrupt()
		assert.Equal(t, "wal", journalMode(t, path))
	}
}
