package main

import (
	"context"
	"database/sql"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestEveryDipIsOrderedOnce(t *testing.T) {
	path := filepath.Join(t.TempDir(), "outbox.db")
	shop, err := sql.Open("sqlite", path+"?_pragma=busy_timeout(60000)&_pragma=journal_mode(wal)&_pragma=synchronous(off)")
	require.NoError(t, err)
	defer shop.Close()
	_, err = shop.Exec(schema)
	require.NoError(t, err)
	dipAndRecover := func(times int) {
		for range times {
			_, err := shop.Exec(`UPDATE product SET stock = 2; UPDATE product SET stock = 40`)
			require.NoError(t, err)
		}
	}
	ordered := func(want int) {
		require.EventuallyWithT(t, func(t *assert.CollectT) {
			var orders, waiting int
			require.NoError(t, shop.QueryRow(`SELECT (SELECT count(*) FROM reorder), (SELECT count(*) FROM dip)`).Scan(&orders, &waiting))
			require.Equal(t, []int{want, 0}, []int{orders, waiting})
		}, time.Minute, 5*time.Millisecond)
	}

	for round := range 2 {
		dipAndRecover(20) // while it is stopped
		ctx, stop := context.WithCancel(t.Context())
		done := make(chan error, 1)
		go func() { done <- run(ctx, path) }()
		ordered(round*100 + 20)
		dipAndRecover(80)
		ordered(round*100 + 100)
		stop()
		require.ErrorIs(t, <-done, context.Canceled)
	}
}
