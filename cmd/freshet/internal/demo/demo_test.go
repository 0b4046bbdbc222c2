package demo

import (
	"database/sql"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/freshet-db/freshet/ivm"
)

func TestWritesMoveViewsThatAreIncremental(t *testing.T) {
	ctx := t.Context()
	db, err := ivm.Open(ctx, ":memory:", ivm.NoReruns())
	require.NoError(t, err)
	defer db.Close()
	require.NoError(t, Setup(ctx, db))
	top, err := ivm.Watch[ivm.Row](ctx, db, Top)
	require.NoError(t, err)
	_, err = ivm.Watch[ivm.Row](ctx, db, Totals)
	require.NoError(t, err)
	_, err = ivm.Watch[ivm.Row](ctx, db, Column, sql.Named("status", "open"))
	require.NoError(t, err)

	const writes = 60
	for users, i := NewUsers(), 0; i < writes; i++ {
		_, err := users.Write(ctx, db)
		require.NoError(t, err)
		rows, err := top.Rows(ctx)
		require.NoError(t, err)
		require.Len(t, rows, 5)
	}
	require.Greater(t, db.Stats().Updates, int64(writes))
}
