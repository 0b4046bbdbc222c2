package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/freshet-db/freshet/ivm"
	"github.com/freshet-db/freshet/ivm/events"
	"github.com/freshet-db/freshet/ivm/persist"
)

const asCopy = "LOWSTOCK_AS_COPY"

func TestMain(m *testing.M) {
	if os.Getenv(asCopy) != "" {
		main()
		return
	}
	os.Exit(m.Run())
}

func TestTwoCopiesKilledAtRandom(t *testing.T) {
	kills := 6
	if os.Getenv("FRESHET_LONG") != "" {
		kills = 100
	}
	ctx, dir, random := t.Context(), t.TempDir(), rand.New(rand.NewPCG(1, 2))
	path := filepath.Join(dir, "shop.db")
	db, err := ivm.Open(ctx, path, ivm.BusyTimeout(time.Minute))
	require.NoError(t, err)
	defer db.Close()
	require.NoError(t, db.Define(ctx, schema))
	outbox, err := os.OpenFile(filepath.Join(dir, "alerts"), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	require.NoError(t, err)
	defer outbox.Close()

	var copies [2]*exec.Cmd
	start := func(i int) {
		copies[i] = exec.Command(os.Args[0], "-lease", "300ms", path)
		copies[i].Env, copies[i].Stdout, copies[i].Stderr = append(os.Environ(), asCopy+"=1"), outbox, os.Stderr
		require.NoError(t, copies[i].Start())
	}
	kill := func(i int) {
		_ = copies[i].Process.Kill()
		_ = copies[i].Wait()
	}
	for i := range copies {
		start(i)
		defer kill(i)
	}

	// Twenty products go in and out of the view all the time, so that a kill is likely to land in a write.
	selling, stopSelling := context.WithCancel(ctx)
	var seller sync.WaitGroup
	defer seller.Wait()
	defer stopSelling()
	seller.Go(func() {
		for random := rand.New(rand.NewPCG(3, 4)); selling.Err() == nil; time.Sleep(5 * time.Millisecond) {
			_, err := db.SQL().Exec(`INSERT INTO product VALUES (?, 'busy', ?) ON CONFLICT DO UPDATE SET stock = excluded.stock`,
				10+random.IntN(20), random.IntN(10))
			assert.NoError(t, err)
		}
	})
	progress := func() (offsets int64, caughtUp int) {
		consumers, _ := events.Consumers(ctx, db)
		for _, c := range consumers {
			if offsets += c.Offset; c.Lag == 0 {
				caughtUp++
			}
		}
		return offsets, caughtUp
	}
	const lasting = 1000 // products from here on run low once, just before a kill, and stay so
	for n := range kills {
		if before, _ := progress(); n%2 == 0 { // however slow the machine, half of the kills find work under way
			require.Eventually(t, func() bool { now, _ := progress(); return now > before }, time.Minute, 5*time.Millisecond)
		}
		time.Sleep(time.Duration(random.Int64N(int64(400 * time.Millisecond))))
		_, err := db.SQL().Exec(`INSERT INTO product VALUES (?, 'lasting', 1)`, lasting+n)
		require.NoError(t, err)
		time.Sleep(time.Duration(random.Int64N(int64(15 * time.Millisecond))))
		victim := random.IntN(2)
		kill(victim)
		start(victim)
	}
	stopSelling()
	seller.Wait()

	var want []product
	rows, err := db.SQL().Query(lowStock.Query, lowStock.Args...)
	require.NoError(t, err)
	for rows.Next() {
		var p product
		require.NoError(t, rows.Scan(&p.ID, &p.Name, &p.Stock))
		want = append(want, p)
	}
	require.NoError(t, rows.Err())
	require.EventuallyWithT(t, func(t *assert.CollectT) {
		got, _, err := persist.Read[product](ctx, db, lowStock.Name)
		require.NoError(t, err)
		require.Equal(t, want, got, "the persisted result is SQLite's")
		_, caughtUp := progress()
		require.Equal(t, 2, caughtUp)
	}, time.Minute, 20*time.Millisecond)

	stream, err := events.Read(ctx, db, lowStock.Name, 0, 1<<30)
	require.NoError(t, err)
	text, err := os.ReadFile(outbox.Name())
	require.NoError(t, err)
	alerts := map[string]bool{}
	for line := range strings.Lines(string(text)) {
		alerts[line] = true
	}
	folded, entries, orders := map[int64]product{}, map[int64]int{}, []string{}
	for i, event := range stream {
		require.EqualValues(t, i+1, event.Seq)
		change, err := persist.Decode[product](event.Data)
		require.NoError(t, err)
		id := max(change.Old.ID, change.New.ID)
		require.Equal(t, folded[id], change.Old, "event %d follows from those before it", event.Seq)
		require.NotEqual(t, change.Old, change.New)
		if delete(folded, id); change.Kind != ivm.Left {
			folded[id] = change.New
		}
		if change.Kind == ivm.Entered {
			entries[id]++
			orders = append(orders, fmt.Sprint(id, ":", event.Seq))
			assert.True(t, alerts[fmt.Sprintf("alert %d: %q is down to %d\n", event.Seq, change.New.Name, change.New.Stock)], "alert %d was sent", event.Seq)
		}
	}
	require.Len(t, folded, len(want))
	for _, p := range want {
		assert.Equal(t, p, folded[p.ID])
	}
	for n := range int64(kills) {
		assert.Equal(t, 1, entries[lasting+n], "entries of product %d", lasting+n)
	}
	var placed string
	require.NoError(t, db.SQL().QueryRow(`SELECT group_concat(product_id || ':' || event, ' ' ORDER BY rowid) FROM reorder`).Scan(&placed))
	assert.Equal(t, orders, strings.Fields(placed), "one order for each entry")
	t.Logf("%d kills, %d events, %d alerts, %d repeated", kills, len(stream), len(alerts), strings.Count(string(text), "\n")-len(alerts))
}
