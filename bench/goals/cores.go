package goals

import (
	"context"
	"fmt"
	"runtime"
	"time"

	"github.com/freshet-db/freshet/bench/measure"
	"github.com/freshet-db/freshet/bench/report"
	"github.com/freshet-db/freshet/bench/workload"
)

func (b *Bench) cores(ctx context.Context) error {
	for _, setup := range []measure.Setup{inMemory, unsynced} {
		for _, c := range []struct {
			actions int
			least   float64
		}{{2000, 1.6}, {1, 0.95}} {
			script := scriptOf(workload.Shapes(c.actions), b.sizeFor(setup))
			play := playing(ctx, setup, script)
			if setup.File {
				play = func() (time.Duration, error) { return measure.AfterCommit(ctx, setup, script()) }
			}
			times, err := medians(b.Runs, onCores(2, play), onCores(1, play))
			if err != nil {
				return err
			}
			two, one := times[0], times[1]
			figure := fmt.Sprintf("%s against %s: %s faster", report.Time(two), report.Time(one), report.Times(one, two))
			what := fmt.Sprintf("actions in a transaction: %s, %s", report.Count(b.Size.Fewer(c.actions)), setup.Store())
			b.judge(what, figure, fmt.Sprintf("at least %gx", c.least), float64(one) >= c.least*float64(two))
		}
	}
	return nil
}

func onCores(cores int, run side) side {
	return func() (time.Duration, error) {
		defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(cores))
		return run()
	}
}
