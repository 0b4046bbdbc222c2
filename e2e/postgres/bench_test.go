//go:build linux

package postgres_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/freshet-db/freshet/e2e/internal/pgtest"
	"github.com/freshet-db/freshet/ivm"
	"github.com/freshet-db/freshet/ivm/postgres"
)

const (
	accounts = 1_000_000
	grouped  = "SELECT bid, count(*) AS n, sum(abalance) AS total FROM pgbench_accounts GROUP BY bid ORDER BY bid"

	oneUpdate = `\set aid random(1, 1000000)
		\set delta random(1, 5000)
		UPDATE pgbench_accounts SET abalance = abalance + :delta WHERE aid = :aid;`
)

// BenchmarkPgbench follows pgbench's tables at scale 10. docs/postgres.md explains its figures.
//
//	go test -C e2e ./postgres -run '^$' -bench Pgbench -benchtime 1x
func BenchmarkPgbench(b *testing.B) {
	r := &rig{databaseOn(b, newServer(b, "fsync=on", "shared_buffers=512MB", "max_wal_size=4GB"), "")}
	r.pgbench("-i", "-s", "10")
	// The last statement of pgbench's transaction inserts into its history, which so tells when it was about to commit.
	r.exec(`ALTER TABLE pgbench_history ADD id bigserial PRIMARY KEY, ADD at timestamptz DEFAULT clock_timestamp();
		CREATE MATERIALIZED VIEW totals AS ` + grouped)
	require.NoError(b, r.server.WriteFile("update.sql", []byte(oneUpdate)))
	r.exec("CHECKPOINT")
	for _, store := range []string{"memory", "file"} {
		options := postgres.Options{Tables: []string{"pgbench_accounts", "pgbench_branches", "pgbench_tellers", "pgbench_history"}}
		if store == "file" {
			options = r.resuming(options.Tables...)
		}
		b.Run(store, func(b *testing.B) { r.measure(b, options) })
	}
}

type rig struct{ *database }

// pgbench returns the number of transactions that it has run.
func (r *rig) pgbench(args ...string) (transactions float64) {
	output, err := r.server.Command(filepath.Join(pgtest.Bin(), "pgbench"), append(args, r.url)...).CombinedOutput()
	require.NoError(r.t, err, string(output))
	if match := regexp.MustCompile(`actually processed: (\d+)`).FindSubmatch(output); match != nil {
		transactions, _ = strconv.ParseFloat(string(match[1]), 64)
	}
	return transactions
}

const loadSeconds = 5

func (r *rig) load(args ...string) float64 {
	return r.pgbench(append(args, "-n", "-M", "prepared", "-c", "4", "-T", strconv.Itoa(loadSeconds))...)
}

func (r *rig) measure(b *testing.B, options postgres.Options) {
	r.exec("TRUNCATE pgbench_history")
	r.exec("VACUUM pgbench_accounts")
	began := time.Now()
	f := r.followWith(options)
	defer f.Close()
	b.ReportMetric(accounts/time.Since(began).Seconds(), "copied-rows/s")
	b.ReportMetric(0, "ns/op")

	f.agrees(grouped)
	defer subscribe(b, f.views[grouped], func(update ivm.Update[ivm.Row]) { update.Changes() })()
	refresh := r.refreshTime()
	b.ReportMetric(milliseconds(refresh), "refresh-ms")
	for name, args := range map[string][]string{"1000": {"-R", "1000"}, "full": nil} {
		here, there := processTime(b), r.serverTime()
		commits := r.load(append(args, "-f", "update.sql")...)
		f.sync()
		here, there = processTime(b)-here, r.serverTime()-there
		b.ReportMetric(1000*milliseconds(here)/commits, "follower-µs/commit-at-"+name)
		b.ReportMetric(1000*milliseconds(there)/commits, "server-µs/commit-at-"+name)
	}

	b.ReportMetric(1000*milliseconds(f.views[grouped].Explain().PushTime), "view-µs/push")

	lags, commits := r.lags(b, f, "-R", "1000")
	b.ReportMetric(commits/loadSeconds, "paced-commits/s")
	b.ReportMetric(milliseconds(lags[len(lags)/2]), "p50-ms")
	b.ReportMetric(milliseconds(lags[len(lags)*99/100]), "p99-ms")
	lags, commits = r.lags(b, f)
	b.ReportMetric(commits/loadSeconds, "full-commits/s")
	b.ReportMetric(milliseconds(lags[len(lags)-1]), "full-worst-ms")
	f.agrees(grouped)
	f.copied(1)
}

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1000 }

func subscribe[T any](b *testing.B, view *ivm.View[T], each func(ivm.Update[T])) (stop func()) {
	ctx, cancel := context.WithCancel(b.Context())
	var reading sync.WaitGroup
	reading.Go(func() {
		for update, err := range view.Updates(ctx) {
			if ctx.Err() == nil && assert.NoError(b, err) {
				each(update)
			}
		}
	})
	return func() {
		cancel()
		reading.Wait()
	}
}

// lags runs pgbench's own transaction, and returns in order how long each took to reach a subscriber.
func (r *rig) lags(b *testing.B, f *follower, args ...string) (lags []time.Duration, commits float64) {
	last, err := strconv.Atoi(r.value("SELECT coalesce(max(id), 0) FROM pgbench_history"))
	require.NoError(b, err)
	view, err := ivm.Watch[time.Time](b.Context(), f.DB(), "SELECT at FROM pgbench_history WHERE id > ? ORDER BY id", last)
	require.NoError(b, err)
	defer view.Close()
	var mu sync.Mutex
	defer subscribe(b, view, func(update ivm.Update[time.Time]) {
		mu.Lock()
		defer mu.Unlock()
		for _, change := range update.Changes() {
			lags = append(lags, time.Since(change.New))
		}
	})()
	commits = r.load(args...)
	require.Eventually(b, func() bool {
		mu.Lock()
		defer mu.Unlock()
		return len(lags) == int(commits)
	}, patience, time.Millisecond)
	slices.Sort(lags)
	return lags, commits
}

// refreshTime is the median of five.
func (r *rig) refreshTime() time.Duration {
	var times []time.Duration
	for range 5 {
		began := time.Now()
		r.exec("REFRESH MATERIALIZED VIEW totals")
		times = append(times, time.Since(began))
	}
	slices.Sort(times)
	return times[2]
}

func processTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	require.NoError(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// serverTime returns the CPU time of the processes that serve the follower.
func (r *rig) serverTime() (total time.Duration) {
	for pid := range strings.FieldsSeq(r.value("SELECT string_agg(pid::text, ' ') FROM pg_stat_activity WHERE application_name = 'freshet'")) {
		stat, err := os.ReadFile("/proc/" + pid + "/schedstat")
		require.NoError(r.t, err)
		var running time.Duration
		_, err = fmt.Sscan(string(stat), &running)
		require.NoError(r.t, err)
		total += running
	}
	return total
}
