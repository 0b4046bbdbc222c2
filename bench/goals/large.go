package goals

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/freshet-db/freshet/bench/measure"
	"github.com/freshet-db/freshet/bench/report"
	"github.com/freshet-db/freshet/bench/workload"
	"github.com/freshet-db/freshet/internal/engine"
	"github.com/freshet-db/freshet/internal/stream"
	"github.com/freshet-db/freshet/ivm"
)

// The goals in this file need files too large to generate a row at a time.

const megabyte = 1_000_000

// fill returns SQL that inserts a row of expressions for each n from 1 to rows.
func fill(table string, rows int, expressions string) string {
	return fmt.Sprintf(`WITH RECURSIVE series(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM series WHERE n < %d)
		INSERT INTO %s SELECT %s FROM series;`, rows, table, expressions)
}

func execStep(statements string) []stream.Step {
	return []stream.Step{{Kind: stream.Exec, SQL: statements}}
}

// check compares a view with what SQLite returns from the same file.
func check[T any](ctx context.Context, db *ivm.DB, view *ivm.View[T], query string) error {
	conn, err := engine.Of(db).File().Connect()
	if err != nil {
		return err
	}
	defer conn.Close()
	for update, err := range view.Updates(ctx) {
		if err != nil {
			return err
		}
		return measure.Check(conn, query, nil, update.JSON(), true)
	}
	return ivm.ErrViewClosed
}

func (b *Bench) memory(ctx context.Context) error {
	issues, commented := b.Size.Of(5_000_000), b.Size.Of(10_000)
	var schema string
	for _, table := range workload.TrackerTables("INTEGER") {
		schema += table.DDL()
	}
	// The board reads through neither of the dropped indexes, and they would take most of the time to build.
	s, err := measure.Open(ctx, unsynced, execStep(schema+"DROP INDEX issue_1; DROP INDEX issue_2;"+
		fill("person", 2000, "n, 'Person ' || n, n % 20")+
		fill("issue", issues, "n, n * 7919 % 500, 1 + n * 31 % 2000, 'Issue ' || n, n % 10 < 7, n % 20, n")+
		fill("comment", 3*commented, fmt.Sprintf("n, %d - n %% %d, 1 + n * 17 %% 2000, 'Comment ' || n, n", issues, commented))))
	if err != nil {
		return err
	}
	defer s.Close()
	// The file is at rest, as an application's would be, and not all in the load's huge WAL.
	if _, err := s.DB.SQL().ExecContext(ctx, "PRAGMA wal_checkpoint(TRUNCATE)"); err != nil {
		return err
	}
	if err := b.boardMemory(ctx, s, issues); err != nil {
		return err
	}
	path := s.Engine.File().Path()
	if err := errors.Join(s.Player.Close(), s.DB.Close()); err != nil {
		return err
	}
	return b.groupMemory(ctx, path)
}

func (b *Bench) boardMemory(ctx context.Context, s *measure.Session, issues int) error {
	const mostTime, mostHeap = 20 * time.Millisecond, 10 * megabyte
	before := measure.Heap()
	judge := func(what string, took time.Duration, heap int64) {
		b.judge(what, fmt.Sprintf("first result in %s, %s of heap", report.Time(took), report.Bytes(heap)),
			"under 20 ms and 10 MB", took < mostTime && heap < mostHeap)
	}
	view, took, err := open[card](ctx, s.DB, workload.Board.SQL)
	if err != nil {
		return err
	}
	judge(fmt.Sprintf("a top-50 nested view of %s issues", report.Count(issues)), took, measure.Heap()-before)

	// Each transaction brings a run of issues to the top, and comments on them.
	run, r := b.Size.Fewer(250), rand.New(rand.NewPCG(b.Size.Seed, 0))
	transactions := max(1, b.Size.Fewer(1_000_000)/(2*run))
	for n := range transactions {
		first := 1 + r.IntN(max(1, issues-run))
		err := s.Play(ctx, execStep(fmt.Sprintf(`BEGIN; UPDATE issue SET modified = %d + id - %d WHERE id BETWEEN %[2]d AND %d;
			INSERT INTO comment SELECT NULL, id, assignee_id, 'Again', modified FROM issue WHERE id BETWEEN %[2]d AND %[3]d; COMMIT`,
			issues+1+n*run, first, first+run-1)))
		if err != nil {
			return err
		}
	}
	heap := measure.Heap() - before
	if err := check(ctx, s.DB, view, workload.Board.SQL); err != nil {
		return err
	}
	view.Close()
	if took, err = openAndClose[card](ctx, s.DB, workload.Board.SQL); err != nil {
		return err
	}
	judge(fmt.Sprintf("the same after %s writes", report.Count(transactions*2*run)), took, heap)
	return nil
}

func (b *Bench) groupMemory(ctx context.Context, path string) error {
	const query, most = "SELECT project_id, count(*) AS issues FROM issue GROUP BY project_id ORDER BY project_id", 100 * megabyte
	heap := measure.Heap()
	db, err := ivm.Open(ctx, path, ivm.ScratchOnDisk())
	if err != nil {
		return err
	}
	defer db.Close()
	var (
		view *ivm.View[[]any]
		took time.Duration
	)
	before, peak, err := measure.PeakResident(func() (err error) {
		view, took, err = open[[]any](ctx, db, query)
		return err
	})
	if err != nil {
		return err
	}
	heap = measure.Heap() - heap
	figure := fmt.Sprintf("first result in %s, %s of heap", report.Time(took), report.Bytes(heap))
	if peak > 0 {
		figure += fmt.Sprintf("; resident memory grows from %s to at most %s", report.Bytes(before), report.Bytes(peak))
	}
	b.judge("a grouped count of them all, with scratch storage on disk", figure, "under 100 MB more", max(heap, peak-before) < most)
	return check(ctx, db, view, query)
}

const rewriteItems = "UPDATE item SET stock = (stock * 31 + 1) % 10007"

func (b *Bench) rewrite(ctx context.Context) error {
	rows := b.Size.Of(1_000_000)
	s, err := measure.Open(ctx, unsynced, execStep(itemTable+fill("item", rows, "n, n % 1000, n * 7919 % 10007")))
	if err != nil {
		return err
	}
	defer s.Close()
	for _, c := range []struct{ name, query string }{
		{"a sum for each of 1,000 groups", "SELECT shelf, sum(stock) AS stock FROM item GROUP BY shelf ORDER BY shelf"},
		{"a filter that 1% pass", "SELECT * FROM item WHERE stock < 100 ORDER BY id"},
		{"the last 50 by key", "SELECT * FROM item ORDER BY id DESC LIMIT 50"},
	} {
		var view *ivm.View[[]any]
		afresh := func() (took time.Duration, err error) {
			view, took, err = open[[]any](ctx, s.DB, c.query)
			return took, err
		}
		rewritten := func() (time.Duration, error) {
			defer view.Close()
			if _, err := s.DB.SQL().ExecContext(ctx, rewriteItems); err != nil {
				return 0, err
			}
			took, err := stopwatch(func() error {
				_, err := view.Rows(ctx)
				return err
			})
			return took, errors.Join(err, check(ctx, s.DB, view, c.query))
		}
		times, err := medians(b.Runs, afresh, rewritten)
		if err != nil {
			return fmt.Errorf("%s: %w", c.name, err)
		}
		b.atMost(fmt.Sprintf("%s, of %s rows: after the commit, against opening it", c.name, report.Count(rows)), times[1], times[0], 1)
	}
	return nil
}
