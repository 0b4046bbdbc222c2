package goals

import (
	"context"
	"fmt"
	"iter"
	"time"

	"github.com/freshet-db/freshet/bench/measure"
	"github.com/freshet-db/freshet/bench/report"
	"github.com/freshet-db/freshet/bench/workload"
	"github.com/freshet-db/freshet/internal/engine"
	"github.com/freshet-db/freshet/ivm"
)

func (b *Bench) api(ctx context.Context) error {
	script := scriptOf(workload.Nested, b.Size)
	board := func(subscribe subscriber[card]) side {
		return func() (time.Duration, error) {
			script := script()
			s, err := measure.Open(ctx, inMemory, script.Load, script.Warm)
			if err != nil {
				return 0, err
			}
			defer s.Close()
			return deliver(ctx, s.DB, workload.Board.SQL, typed(script.Timed), subscribe)
		}
	}
	times, err := medians(b.Runs, playing(ctx, inMemory, script), board(ownGoroutine), board(inTurns))
	if err != nil {
		return err
	}
	b.atMost("nested against the engine's own time, subscriber on its own goroutine", times[1], times[0], 2)
	b.atMost("the same, with writer and subscriber taking turns on one thread", times[2], times[0], 2)

	list := func(rows int) side {
		return func() (time.Duration, error) {
			db, err := openItems(ctx, rows)
			if err != nil {
				return 0, err
			}
			defer db.Close()
			return deliver(ctx, db, allItems, restock(b.Size.Seed, rows, b.Size.Fewer(30_000)), ownGoroutine[item])
		}
	}
	rows := b.Size.Of(100_000)
	return b.compare(fmt.Sprintf("one row changes in a view of %s, against one of 50", report.Count(rows)), list(rows), list(50), 2)
}

// subscriber starts a loop over updates. Each call of next waits until it has taken another one's changes.
type subscriber[T any] func(updates iter.Seq2[ivm.Update[T], error]) (next func() error, stop func())

func ownGoroutine[T any](updates iter.Seq2[ivm.Update[T], error]) (next func() error, stop func()) {
	held := make(chan error, 1)
	go func() {
		defer close(held)
		for update, err := range updates {
			update.Changes()
			held <- err
		}
	}()
	return func() error { return <-held }, func() {
		for range held {
		}
	}
}

// inTurns leaves out the scheduler's part.
func inTurns[T any](updates iter.Seq2[ivm.Update[T], error]) (next func() error, stop func()) {
	pull, stop := iter.Pull2(updates)
	return func() error {
		update, err, _ := pull()
		update.Changes()
		return err
	}, stop
}

// deliver returns the mean time of a transaction, which ends once the subscriber holds what it changed.
func deliver[T any](ctx context.Context, db *ivm.DB, query string, transactions [][]write, subscribe subscriber[T]) (time.Duration, error) {
	view, err := ivm.Watch[T](ctx, db, query)
	if err != nil {
		return 0, err
	}
	next, stop := subscribe(view.Updates(ctx))
	defer stop()
	defer view.Close()
	if err := next(); err != nil {
		return 0, err
	}
	e := engine.Of(db)
	seen := e.Updates()
	cost, err := measure.Time(ctx, len(transactions), func() (err error) {
		for i := 0; i < len(transactions) && err == nil; i++ {
			if err = apply(ctx, db, transactions[i]); err == nil && e.Updates() > seen {
				seen, err = e.Updates(), next()
			}
		}
		return err
	})
	return cost.Time, err
}
