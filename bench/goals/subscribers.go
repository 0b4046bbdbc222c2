package goals

import (
	"context"
	"fmt"
	"iter"
	"runtime"
	"sync"
	"time"

	"github.com/freshet-db/freshet/bench/measure"
	"github.com/freshet-db/freshet/bench/report"
	"github.com/freshet-db/freshet/ivm"
)

func (b *Bench) subscribers(ctx context.Context) error {
	n := b.Size.Of(10_000)
	for _, c := range []struct {
		what     string
		distinct int
	}{{"of one row", 1}, {"of a row each", n}} {
		each, err := subscriberSize(ctx, n, c.distinct)
		if err != nil {
			return err
		}
		b.judge(fmt.Sprintf("%s subscribers %s", report.Count(n), c.what),
			report.Bytes(each)+" each, with its view and its goroutine's stack", "under 10 kB", each < 10_000)
	}
	return b.stalled(ctx)
}

func subscriberSize(ctx context.Context, subscribers, distinct int) (int64, error) {
	db, err := openItems(ctx, distinct)
	if err != nil {
		return 0, err
	}
	var loops sync.WaitGroup
	defer loops.Wait()
	defer db.Close()
	before, held := measure.HeapAndStacks(), make(chan error)
	for i := range subscribers {
		view, err := ivm.Watch[item](ctx, db, "SELECT * FROM item WHERE id = ?", i%distinct)
		if err != nil {
			return 0, err
		}
		loops.Go(func() {
			for update, err := range view.Updates(ctx) {
				if update.Rows(); ctx.Err() == nil {
					held <- err
				}
			}
		})
		select {
		case err = <-held:
		case <-ctx.Done():
			err = ctx.Err()
		}
		if err != nil {
			return 0, err
		}
	}
	return (measure.HeapAndStacks() - before) / int64(subscribers), nil
}

// stalled compares a view that has one reader with one that also has a subscriber stuck in its first update.
func (b *Bench) stalled(ctx context.Context) error {
	const query, rows = "SELECT * FROM item ORDER BY id", 1000
	transactions := restock(b.Size.Seed, rows, b.Size.Fewer(50_000))
	var growth int64
	writing := func(stuck bool) side {
		return func() (time.Duration, error) {
			db, err := openItems(ctx, rows)
			if err != nil {
				return 0, err
			}
			defer db.Close()
			view, err := ivm.Watch[item](ctx, db, query)
			if err != nil {
				return 0, err
			}
			if stuck {
				next, stop := iter.Pull2(view.Updates(ctx))
				defer stop()
				if _, err, _ := next(); err != nil {
					return 0, err
				}
			}
			// After the first round, the stuck subscriber's version shares nothing with the newest.
			if _, err := deliver(ctx, db, query, transactions, ownGoroutine[item]); err != nil {
				return 0, err
			}
			before := measure.Heap()
			took, err := deliver(ctx, db, query, transactions, ownGoroutine[item])
			if stuck {
				growth = max(growth, measure.Heap()-before)
			}
			runtime.KeepAlive(transactions) // or its release would hide growth
			return took, err
		}
	}
	if err := b.compare("a write and its delivery, beside one that never reads against without", writing(true), writing(false), 1.1); err != nil {
		return err
	}
	b.judge(fmt.Sprintf("the heap's growth as it misses %s more updates", report.Count(len(transactions))),
		report.Bytes(growth), "under 50 kB", growth < 50_000)
	return nil
}
