//go:build linux

package postgres_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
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

// BenchmarkPgbench follows pgbench's tables at scale 10. docs/postgres.md explains the figures of this file.
//
//	go test -C e2e ./postgres -run '^$' -bench . -benchtime 1x
func BenchmarkPgbench(b *testing.B) {
	r := &rig{databaseOn(b, newServer(b, "fsync=on", "shared_buffers=512MB", "max_wal_size=4GB"), "")}
	r.pgbench("-i", "-s", "10")
	// The last statement of pgbench's transaction inserts into its history, which so tells when it was about to commit.
	r.exec(`ALTER TABLE pgbench_history ADD id bigserial PRIMARY KEY, ADD at timestamptz DEFAULT clock_timestamp();
		CREATE MATERIALIZED VIEW totals AS ` + grouped)
	require.NoError(b, r.server.WriteFile("update.sql", []byte(oneUpdate)))
	r.exec("CHECKPOINT")
	for _, store := range []string{"memory", "file"} {
		b.Run(store, func(b *testing.B) {
			options := only("pgbench_accounts", "pgbench_branches", "pgbench_tellers", "pgbench_history")
			if store == "file" {
				options = r.resuming(options.Tables...)
				defer func() { assert.NoError(b, postgres.DropSlot(b.Context(), r.url, r.name)) }()
			}
			r.measure(b, options)
		})
	}
}

// BenchmarkCopy copies the tables that are hardest on a file.
func BenchmarkCopy(b *testing.B) {
	d := databaseOn(b, newServer(b), fmt.Sprintf(`
		CREATE TABLE uuids AS SELECT gen_random_uuid() AS id, i AS n, md5(i::text) AS body FROM generate_series(1, %d) i;
		ALTER TABLE uuids ADD PRIMARY KEY (id);
		CREATE TABLE keyless AS SELECT n %% 1000 AS n FROM uuids; ALTER TABLE keyless REPLICA IDENTITY FULL`, accounts))
	d.exec("VACUUM")
	for _, table := range []string{"uuids", "keyless"} {
		for _, store := range []string{"memory", "file"} {
			b.Run(table+"/"+store, func(b *testing.B) {
				options := only(table)
				if store == "file" {
					options.Path = filepath.Join(b.TempDir(), "copy.db")
				}
				require.NoError(b, d.timedCopy(b, options).Close())
			})
		}
	}
}

func (d *database) timedCopy(b *testing.B, options postgres.Options) *follower {
	began := time.Now()
	f := d.followWith(options)
	b.ReportMetric(accounts/time.Since(began).Seconds(), "copied-rows/s")
	b.ReportMetric(0, "ns/op")
	return f
}

// BenchmarkTransaction reports the command's peak resident memory, once it has applied one transaction to a file.
// Its view holds one row, since a view's own state would grow with the table.
func BenchmarkTransaction(b *testing.B) {
	server := newServer(b)
	path, err := binary()
	require.NoError(b, err)
	for _, rows := range []int{100_000, 1_000_000, 4_000_000} {
		b.Run(strconv.Itoa(rows), func(b *testing.B) {
			d := databaseOn(b, server, "CREATE TABLE t (id int PRIMARY KEY, body text)")
			cmd := exec.CommandContext(b.Context(), path, "watch", "--json", "--file", b.TempDir()+"/copy.db", d.url, "SELECT max(id) FROM t")
			stdout, err := cmd.StdoutPipe()
			require.NoError(b, err)
			require.NoError(b, cmd.Start())
			defer func() { assert.NoError(b, errors.Join(cmd.Process.Signal(os.Interrupt), cmd.Wait())) }()
			lines := bufio.NewScanner(stdout)
			require.True(b, lines.Scan())
			d.exec(fmt.Sprintf("INSERT INTO t SELECT i, md5(i::text) FROM generate_series(1, %d) i", rows))
			require.True(b, lines.Scan())
			require.Contains(b, lines.Text(), strconv.Itoa(rows))
			status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", cmd.Process.Pid))
			require.NoError(b, err)
			b.ReportMetric(numberAfter("VmHWM:", status)/1024, "peak-MiB")
			b.ReportMetric(0, "ns/op")
		})
	}
}

// numberAfter returns 0 if there is none.
func numberAfter(label string, text []byte) (n float64) {
	_, rest, _ := strings.Cut(string(text), label)
	_, _ = fmt.Sscan(rest, &n)
	return n
}

type rig struct{ *database }

// pgbench returns the number of transactions that it has run.
func (r *rig) pgbench(args ...string) (transactions float64) {
	output, err := r.server.Command(filepath.Join(pgtest.Bin(), "pgbench"), append(args, r.url)...).CombinedOutput()
	require.NoError(r.t, err, string(output))
	return numberAfter("actually processed:", output)
}

const loadSeconds = 5

func (r *rig) load(args ...string) float64 {
	return r.pgbench(append(args, "-n", "-M", "prepared", "-c", "4", "-T", strconv.Itoa(loadSeconds))...)
}

func (r *rig) measure(b *testing.B, options postgres.Options) {
	r.exec("TRUNCATE pgbench_history")
	r.exec("VACUUM pgbench_accounts")
	f := r.timedCopy(b, options)
	defer f.Close()

	f.agrees(grouped)
	defer subscribe(b, f.views[grouped], func(update ivm.Update[ivm.Row]) { update.Changes() })()
	b.ReportMetric(milliseconds(median(5, func() { r.exec("REFRESH MATERIALIZED VIEW totals") })), "refresh-ms")
	b.ReportMetric(milliseconds(median(201, func() {
		r.exec("UPDATE pgbench_accounts SET abalance = abalance + 1 WHERE aid = 1")
		f.sync()
	})), "write-and-sync-ms")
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

func median(runs int, work func()) time.Duration {
	var times []time.Duration
	for range runs {
		began := time.Now()
		work()
		times = append(times, time.Since(began))
	}
	slices.Sort(times)
	return times[runs/2]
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
