package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/freshet-db/freshet/internal/testkit"
)

func TestLookingKeepsTheJournalMode(t *testing.T) {
	for _, command := range [][]string{{"watch", "--json"}, {"record"}} {
		path := testkit.NewDatabase(t)
		stdout, stderr, interrupt := running(t, append(command, path, "SELECT s FROM t")...)
		stderr.Await(t, "--wal")
		testkit.Write(t, path, `PRAGMA journal_mode = TRUNCATE; INSERT INTO t VALUES (2, 'two')`)
		stdout.Await(t, "two")
		assert.Equal(t, "delete", testkit.JournalMode(t, path))

		testkit.Write(t, path, `PRAGMA journal_mode = WAL; INSERT INTO t VALUES (3, 'three')`)
		stdout.Await(t, "three")
		assert.Zero(t, interrupt())
		assert.Equal(t, 1, strings.Count(stderr.String(), "--wal"))
		assert.False(t, testkit.Captured(t, path))
	}
}
