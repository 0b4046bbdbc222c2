package goals

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/freshet-db/freshet/bench/measure"
	"github.com/freshet-db/freshet/bench/report"
	"github.com/freshet-db/freshet/bench/workload"
	"github.com/freshet-db/freshet/ivm"
)

// open watches a query and takes its first typed result, as a program does before it can show anything.
func open[T any](ctx context.Context, db *ivm.DB, query string) (*ivm.View[T], time.Duration, error) {
	start := time.Now()
	view, err := ivm.Watch[T](ctx, db, query)
	if err == nil {
		_, err = view.Rows(ctx)
	}
	return view, time.Since(start), err
}

func openAndClose[T any](ctx context.Context, db *ivm.DB, query string) (time.Duration, error) {
	view, took, err := open[T](ctx, db, query)
	if err == nil {
		view.Close()
	}
	return took, err
}

func (b *Bench) firstResult(ctx context.Context) error {
	s, err := measure.Open(ctx, unsynced, workload.Nested.Script(b.Size).Load)
	if err != nil {
		return err
	}
	defer s.Close()
	conn, err := measure.Connect(ctx, s.DB.SQL())
	if err != nil {
		return err
	}
	defer conn.Close()

	top := "WITH top AS (" + workload.Top.SQL + ") "
	for _, c := range []struct {
		name, query string
		open        func(context.Context, *ivm.DB, string) (time.Duration, error)
		needs       []string // read the rows that the result is made from
	}{
		{"top", workload.Top.SQL, openAndClose[issue], []string{workload.Top.SQL}},
		{"filter", workload.Filter.SQL, openAndClose[issue], []string{workload.Filter.SQL}},
		{"group", workload.Group.SQL, openAndClose[[]any], []string{"SELECT id, project_id FROM issue WHERE open = 1"}},
		{"nested", workload.Board.SQL, openAndClose[card], []string{
			top + "SELECT * FROM top LEFT JOIN person ON person.id = assignee_id",
			top + "SELECT comment.*, person.* FROM top JOIN comment ON issue_id = top.id JOIN person ON person.id = author_id",
		}},
	} {
		// Both sides get text that they have not seen, so that each time includes planning.
		n := 0
		unseen := func(query string) string {
			n++
			return fmt.Sprintf("/* %d */ %s", n, query)
		}
		times, err := medians(5*b.Runs,
			func() (time.Duration, error) { return c.open(ctx, s.DB, unseen(c.query)) },
			func() (time.Duration, error) {
				return stopwatch(func() (err error) {
					for i := 0; i < len(c.needs) && err == nil; i++ {
						_, err = conn.Read(ctx, unseen(c.needs[i]), nil)
					}
					return err
				})
			})
		if err != nil {
			return fmt.Errorf("%s: %w", c.name, err)
		}
		most := time.Millisecond + 2*times[1]
		b.judge(c.name, fmt.Sprintf("%s; reading its rows takes %s", report.Time(times[0]), report.Time(times[1])),
			"at most 1 ms + 2x: "+report.Time(most), times[0] <= most)
	}
	return b.slowOpening(ctx, s.DB)
}

// slowOpening writes, and reads another view, for as long as a slow view takes to open.
func (b *Bench) slowOpening(ctx context.Context, db *ivm.DB) error {
	const (
		slow  = "SELECT c.author_id, i.project_id, count(*) FROM comment c JOIN issue i ON i.id = c.issue_id GROUP BY 1, 2 ORDER BY 3 DESC, 1, 2 LIMIT 10"
		touch = "UPDATE issue SET open = 1, modified = (SELECT max(modified) + 1 FROM issue) WHERE id = (SELECT min(id) FROM issue)"
		most  = 50 * time.Millisecond
	)
	other, err := ivm.Watch[issue](ctx, db, workload.Top.SQL)
	if err != nil {
		return err
	}
	var opening, longestWrite, longestRead time.Duration
	opened := make(chan error, 1)
	go func() {
		_, took, err := open[[]any](ctx, db, slow)
		opening = took
		opened <- err
	}()
	for more := true; more; more = err == nil && len(opened) == 0 {
		start := time.Now()
		_, writeErr := db.SQL().ExecContext(ctx, touch)
		written := time.Now()
		_, readErr := other.Rows(ctx)
		longestWrite, longestRead, err = max(longestWrite, written.Sub(start)), max(longestRead, time.Since(written)), errors.Join(writeErr, readErr)
		time.Sleep(time.Millisecond)
	}
	if err := errors.Join(err, <-opened); err != nil {
		return err
	}
	meanwhile, goal := " while a view takes "+report.Time(opening)+" to open", "under "+report.Time(most)
	b.judge("the longest write"+meanwhile, report.Time(longestWrite), goal, longestWrite < most)
	b.judge("the longest wait for another view"+meanwhile, report.Time(longestRead), goal, longestRead < most)
	return nil
}
