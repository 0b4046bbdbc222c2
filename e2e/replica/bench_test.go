package replica_test

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/freshet-db/freshet/e2e/internal/natstest"
	"github.com/freshet-db/freshet/ivm"
	"github.com/freshet-db/freshet/ivm/replica"
)

const (
	benchRows     = 100_000
	rowsPerCommit = 50
)

// BenchmarkFollower updates rows of about 100 bytes, 50 to a commit, under a follower with two views that
// every commit changes. The primary, the publisher, the server and the follower all share the machine.
//
//	go test -C e2e ./replica -run '^$' -bench Follower -benchtime 1000000x
//
// It reports:
//
//	rows/s           what the follower alone sustains: it catches up with a backlog of that many rows
//	whole-rows/s     the whole path, with the primary writing as fast as it can
//	p99-ms           from the start of a commit until a view on the follower shows it, at a tenth of rows/s
//	p99-ms-at-5000   the same at 5,000 rows a second
func BenchmarkFollower(b *testing.B) {
	b.Run("memory", func(b *testing.B) { benchmarkFollower(b, "") })
	b.Run("file", func(b *testing.B) { benchmarkFollower(b, filePath(b)) })
}

type bench struct {
	*rig
	commits int
}

func (b *bench) commit() {
	first := b.commits * 7919 % (benchRows / rowsPerCommit) * rowsPerCommit
	b.commits++
	b.exec(`UPDATE item SET amount = amount + 1, stamp = ? WHERE id > ? AND id <= ?`, b.commits, first, first+rowsPerCommit)
}

type stamped struct{ Stamp int }

func benchmarkFollower(b *testing.B, path string) {
	r := &bench{rig: newRig(b, `CREATE TABLE item (id INTEGER PRIMARY KEY, kind INTEGER, amount INTEGER, stamp INTEGER, title TEXT);
		CREATE TABLE gate (n);
		CREATE INDEX by_stamp ON item (stamp);
		INSERT INTO item SELECT i, i % 100, 0, 0, hex(randomblob(40)) FROM `+numbers(benchRows))}
	r.publish(replica.PublishOptions{Lease: 5 * time.Second, Retain: 1 << 40})
	gate := make(chan struct{})
	options := []ivm.Option{quiet[0], ivm.Function("wait", 1, func([]driver.Value) (driver.Value, error) { // with its default durability
		wait(gate)
		return nil, nil
	})}
	f, err := replica.Follow(r.ctx, natstest.Connect(b, r.server.ClientURL()), replica.FollowOptions{Path: path, Options: options})
	require.NoError(b, err)
	defer f.Close()
	newest, err := ivm.Watch[stamped](r.ctx, f.DB(), `SELECT stamp FROM item ORDER BY stamp DESC, id DESC LIMIT 50`)
	require.NoError(b, err)
	totals, err := ivm.Watch[struct{ Kind, Total int }](r.ctx, f.DB(), `SELECT kind, sum(amount) AS total FROM item GROUP BY kind`)
	require.NoError(b, err)

	commits := max(1, b.N/rowsPerCommit)
	write := func() {
		for range commits {
			r.commit()
		}
	}
	before := f.Status()
	rate := func(work func()) float64 {
		start, rows := time.Now(), before.Rows
		work()
		r.agree(f)
		_, err := totals.Rows(r.ctx)
		require.NoError(b, err)
		require.Equal(b, before.Snapshots, f.Status().Snapshots, "rows must come in batches")
		before = f.Status()
		return float64(before.Rows-rows) / time.Since(start).Seconds()
	}
	resume := r.hold(f, path, gate)
	write()
	r.eventually("all is published", func() bool {
		return r.last().position() == r.position().String()
	})
	require.Equal(b, before.Rows, f.Status().Rows, "the follower must have been held")
	alone := rate(resume)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(alone, "rows/s")
	b.ReportMetric(rate(write), "whole-rows/s")
	b.ReportMetric(r.p99(newest, alone/10, commits/10+1), "p99-ms")
	b.ReportMetric(r.p99(newest, 5000, commits/20+1), "p99-ms-at-5000")
}

// wait says on a gate that it has begun, and returns once the gate is closed.
func wait(gate chan struct{}) {
	gate <- struct{}{}
	<-gate
}

// hold keeps a follower from applying anything until resume is called: on a file by taking the write lock,
// and on the memory store by a view whose function waits at the gate.
func (b *bench) hold(f *replica.Follower, path string, gate chan struct{}) (resume func()) {
	var holder sync.WaitGroup
	if path == "" {
		_, err := ivm.Watch[any](b.ctx, f.DB(), `SELECT wait(n) FROM gate`)
		require.NoError(b, err)
		b.exec(`INSERT INTO gate VALUES (1)`)
	} else {
		holder.Go(func() {
			assert.NoError(b, f.DB().Update(b.ctx, func(ctx context.Context, tx *sql.Tx) error {
				_, err := tx.ExecContext(ctx, `SELECT 1`)
				wait(gate)
				return err
			}))
		})
	}
	<-gate
	return func() {
		close(gate)
		holder.Wait()
	}
}

// p99 writes on a schedule, and counts each commit's lag from when it was due.
func (b *bench) p99(view *ivm.View[stamped], rowsPerSecond float64, commits int) float64 {
	var (
		every = time.Duration(float64(time.Second) * rowsPerCommit / rowsPerSecond)
		first = b.commits
		start = time.Now()
		lags  []time.Duration
		shown sync.WaitGroup
	)
	due := func(commit int) time.Time { return start.Add(time.Duration(commit) * every) }
	shown.Go(func() {
		for update, err := range view.Updates(b.ctx) {
			for err == nil && first+len(lags) < update.Rows()[0].Stamp {
				lags = append(lags, time.Since(due(len(lags))))
			}
			if err != nil || len(lags) == commits {
				return
			}
		}
	})
	for i := range commits {
		time.Sleep(time.Until(due(i)))
		b.commit()
	}
	shown.Wait()
	require.Len(b, lags, commits)
	slices.Sort(lags)
	return lags[len(lags)*99/100].Seconds() * 1000
}
