// Package browser tests the browser client, the inspector and the example board in Chromium.
package browser

import (
	"log/slog"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/freshet-db/freshet/ivm"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func open(t *testing.T, path, schema string) *ivm.DB {
	db, err := ivm.Open(t.Context(), path, ivm.Synchronous("OFF"), ivm.Logger(slog.New(slog.DiscardHandler)))
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, db.Close()) })
	execute(t, db, schema)
	return db
}

func execute(t *testing.T, db *ivm.DB, statements string) {
	t.Helper()
	_, err := db.SQL().Exec(statements)
	require.NoError(t, err)
}
