package goals

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"time"

	"github.com/freshet-db/freshet/bench/measure"
	"github.com/freshet-db/freshet/bench/report"
	"github.com/freshet-db/freshet/ivm"
)

// The goals in this file are about what a watcher costs the application beside it, and how soon it sees a commit.

var besideViews = []struct{ name, query string }{
	{"a top-50", "SELECT * FROM item ORDER BY id DESC LIMIT 50"},
	{"a whole-table sum", "SELECT shelf, sum(stock) AS stock FROM item GROUP BY shelf ORDER BY shelf"},
}

// site is a file and its application.
type site struct {
	*measure.Application
	path string
	rows int
}

func (b *Bench) beside(ctx context.Context) (err error) {
	dir, err := os.MkdirTemp("", "freshet-bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	s := site{path: filepath.Join(dir, "app.db"), rows: b.Size.Of(1_000_000)}
	if s.Application, err = measure.StartApplication(ctx, s.path); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.Close()) }()
	for _, statement := range []string{itemTable, fill("item", s.rows, "n, n % 1000, n * 7919 % 10007")} {
		if _, err := s.Run(statement, 1); err != nil {
			return err
		}
	}
	for _, view := range besideViews {
		if err := errors.Join(b.writesBeside(ctx, s, view.name, view.query), b.latency(ctx, s, view.name, view.query)); err != nil {
			return err
		}
	}
	rerun := "SELECT length(jsonb_group_array(stock)) FROM item WHERE id <= 5000"
	for _, view := range append(besideViews, struct{ name, query string }{"a view that is rerun", rerun}) {
		if err := b.walSize(ctx, s, view.name, view.query); err != nil {
			return err
		}
	}
	return nil
}

// oneRow changes rows all over the table.
func (s site) oneRow() string {
	return fmt.Sprintf("UPDATE item SET stock = stock + 1 WHERE id = 1 + ?1 * 7919 %% %d", s.rows)
}

// watched runs work beside a subscriber, which sends the time of each update. It then checks the view.
func (s site) watched(ctx context.Context, query string, work func(updated <-chan time.Time) error) (err error) {
	db, err := ivm.Open(ctx, s.path, ivm.ReadOnly())
	if err != nil {
		return err
	}
	view, _, err := open[[]any](ctx, db, query)
	if err != nil {
		return errors.Join(err, db.Close())
	}
	updated := make(chan time.Time, 1)
	go func() {
		defer close(updated)
		for range view.Updates(ctx) {
			select {
			case updated <- time.Now():
			default:
			}
		}
	}()
	<-updated
	err = errors.Join(work(updated), check(ctx, db, view, query), db.Close())
	for range updated {
	}
	return err
}

// timed returns the time of each run of a statement, which starts on an empty WAL.
func (s site) timed(statement string, times int) (time.Duration, error) {
	if _, err := s.Run("PRAGMA wal_checkpoint(TRUNCATE)", 1); err != nil {
		return 0, err
	}
	outcome, err := s.Run(statement, times)
	return outcome.Committed.Sub(outcome.Began) / time.Duration(times), err
}

func (b *Bench) writesBeside(ctx context.Context, s site, name, query string) error {
	for _, write := range []struct {
		what, statement string
		times           int
	}{
		{"one-row commits", s.oneRow(), b.Size.Fewer(30_000)},
		{"an update of " + report.Count(s.rows) + " rows", rewriteItems, 1},
	} {
		alone := func() (time.Duration, error) { return s.timed(write.statement, write.times) }
		watched := func() (took time.Duration, err error) {
			err = s.watched(ctx, query, func(<-chan time.Time) (err error) {
				took, err = alone()
				return err
			})
			return took, err
		}
		if err := b.compare(fmt.Sprintf("%s beside %s, against alone", write.what, name), watched, alone, 1.1); err != nil {
			return err
		}
	}
	return nil
}

// latency times commits that come at odd moments, some after the engine has gone to sleep.
func (b *Bench) latency(ctx context.Context, s site, name, query string) error {
	const goal = 3 * time.Millisecond
	delays := make([]time.Duration, b.Size.Fewer(400))
	err := s.watched(ctx, query, func(updated <-chan time.Time) error {
		for i := range delays {
			time.Sleep(rand.N(50 * time.Millisecond))
			outcome, err := s.Run(fmt.Sprint("UPDATE item SET stock = stock + 1 WHERE id = ", s.rows), 1)
			if err != nil {
				return err
			}
			delays[i] = max((<-updated).Sub(outcome.Committed), 0)
		}
		return nil
	})
	p50, p99 := measure.Percentile(delays, 50), measure.Percentile(delays, 99)
	b.judge("from a commit to "+name, fmt.Sprintf("p50 %s, p99 %s", report.Time(p50), report.Time(p99)), "p99 under 3 ms", p99 < goal)
	return err
}

func (b *Bench) walSize(ctx context.Context, s site, name, query string) error {
	const goal = 64 << 20
	commits := b.Size.Fewer(200_000)
	return s.watched(ctx, query, func(<-chan time.Time) error {
		if _, err := s.timed(s.oneRow(), commits); err != nil {
			return err
		}
		wal, err := os.Stat(s.path + "-wal") // the application sets no limit, so it never shrinks
		if err != nil {
			return err
		}
		b.judge(fmt.Sprintf("the WAL after %s commits without a break, beside %s", report.Count(commits), name),
			report.Bytes(wal.Size()), "under 64 MiB", wal.Size() < goal)
		return nil
	})
}
