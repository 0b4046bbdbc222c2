// Package goals measures Freshet against each of its performance goals, with both sides in one run.
package goals

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/freshet-db/freshet/bench/measure"
	"github.com/freshet-db/freshet/bench/report"
	"github.com/freshet-db/freshet/bench/workload"
)

// Goal is one promise about speed or memory.
type Goal struct {
	Name, About string
	measure     func(*Bench, context.Context) error
}

// All is every goal. Memory is first, while the process is small.
var All = []Goal{
	{"memory", "Memory on a large file", (*Bench).memory},
	{"scale", "Ten times the rows, on the memory store: time a step", (*Bench).tenTimes},
	{"api", "The public Go API, on the memory store: from Apply until a subscriber holds the typed changes", (*Bench).api},
	{"readers", "Each way to read a view, on the memory store: until the reader holds the first result, and from Apply until it holds the next", (*Bench).readers},
	{"rerun", "Against rerunning every view that reads a changed table, on the SQLite store: time after the commit", (*Bench).rerun},
	{"kinds", "Lists, JSON, search, the clock, windows and recursion, on a file: rerunning the views against their time after a commit", (*Bench).kinds},
	{"first", "A first result, on the SQLite store", (*Bench).firstResult},
	{"pages", "Many keyset pages against 10: time a transaction, with commits that do not wait for the disk", (*Bench).pages},
	{"cores", "50 different shapes, on two cores against one: time a transaction, on a file after its commit", (*Bench).cores},
	{"subscribers", "Many subscribers, and one that never reads", (*Bench).subscribers},
	{"rewrite", "A statement that rewrites every row", (*Bench).rewrite},
	{"beside", "Beside an application in another process, which does not wait for the disk", (*Bench).beside},
	{"idle", "Many files and many tables", (*Bench).idle},
	{"scratch", "Scratch storage on disk against in memory, on the SQLite store: time a step", (*Bench).scratch},
	{"durable", "Durable writes with views against without: time a transaction", (*Bench).durable},
	{"interfaces", "The same writes through each interface: time a transaction, with commits that do not wait for the disk", (*Bench).interfaces},
}

// Named returns the goals with the given names, or all if there are no names.
func Named(names ...string) ([]Goal, error) {
	return workload.Choose("goal", All, func(g Goal) string { return g.Name }, names)
}

// Bench measures goals, and writes a table for each.
type Bench struct {
	Out       io.Writer
	Size      workload.Size
	Runs      int
	Workloads []workload.Workload // for the goals that cover each one
	Misses    []string

	goal string
}

// Measure writes a goal's table. A goal that is missed is no error.
func (b *Bench) Measure(ctx context.Context, goal Goal) error {
	b.goal = goal.Name
	fmt.Fprintf(b.Out, "\n%s (`%s`):\n", goal.About, goal.Name)
	report.Table(b.Out, "Case", "Figure", "Goal", "Verdict")
	if err := goal.measure(b, ctx); err != nil {
		return fmt.Errorf("%s: %w", goal.Name, err)
	}
	return nil
}

func (b *Bench) judge(what, figure, goal string, holds bool) {
	verdict := "holds"
	if !holds {
		verdict, b.Misses = "**misses**", append(b.Misses, b.goal+": "+what)
	}
	report.Row(b.Out, what, figure, goal, verdict)
}

// note writes a figure that has no goal.
func (b *Bench) note(what, figure string) { report.Row(b.Out, what, figure, "–", "–") }

func against(took, base time.Duration) string {
	return fmt.Sprintf("%s against %s: %s", report.Time(took), report.Time(base), report.Times(took, base))
}

func (b *Bench) atMost(what string, took, base time.Duration, times float64) {
	b.judge(what, against(took, base), fmt.Sprintf("at most %gx", times), float64(took) <= times*float64(base))
}

// side is one of the things that a goal compares.
type side func() (time.Duration, error)

// medians runs the sides in turn, again and again, so that a busy moment falls on them alike.
func medians(runs int, sides ...side) ([]time.Duration, error) {
	times := make([][]time.Duration, len(sides))
	for range runs {
		for i, run := range sides {
			took, err := run()
			if err != nil {
				return nil, err
			}
			times[i] = append(times[i], took)
		}
	}
	middle := make([]time.Duration, len(sides))
	for i := range times {
		middle[i] = measure.Percentile(times[i], 50)
	}
	return middle, nil
}

// compare judges the first side against the second.
func (b *Bench) compare(what string, first, second side, atMost float64) error {
	times, err := medians(b.Runs, first, second)
	if err != nil {
		return fmt.Errorf("%s: %w", what, err)
	}
	b.atMost(what, times[0], times[1], atMost)
	return nil
}

// playing is Freshet's time for a step of a script. Each run makes its own, so that the other side's is
// not in the heap meanwhile.
func playing(ctx context.Context, setup measure.Setup, script func() *workload.Script) side {
	return func() (time.Duration, error) {
		run, err := measure.Freshet(ctx, setup, func() (*workload.Script, error) { return script(), nil })
		return run.Time, err
	}
}

func stopwatch(work func() error) (time.Duration, error) {
	start := time.Now()
	err := work()
	return time.Since(start), err
}
