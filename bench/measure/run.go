package measure

import (
	"context"
	"runtime"
	"runtime/pprof"
	"slices"
	"time"

	"github.com/freshet-db/freshet/bench/workload"
)

// Cost is what some work took, for each of its steps.
type Cost struct {
	Time          time.Duration
	Allocs, Bytes float64
}

// Time runs work, which makes some steps. Its samples in a CPU profile have the label phase=timed.
func Time(ctx context.Context, steps int, work func() error) (cost Cost, err error) {
	var before, after runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&before)
	pprof.Do(ctx, pprof.Labels("phase", "timed"), func(context.Context) {
		start := time.Now()
		err = work()
		cost.Time = time.Since(start) / time.Duration(steps)
	})
	runtime.ReadMemStats(&after)
	cost.Allocs = float64(after.Mallocs-before.Mallocs) / float64(steps)
	cost.Bytes = float64(after.TotalAlloc-before.TotalAlloc) / float64(steps)
	return cost, err
}

// Percentile sorts times, and returns the one that a percentage of them is below, or 0 if there are none.
func Percentile(times []time.Duration, percent int) time.Duration {
	if len(times) == 0 {
		return 0
	}
	slices.Sort(times)
	return times[(len(times)-1)*percent/100]
}

// Run is one playing of a script on Freshet.
type Run struct {
	Cost
	Opening time.Duration // of the script's first views
	Heap    int64         // that the engine holds at the end, the memory store's tables included
	Answer  Answer
}

// Source makes a script. The memory store keeps the rows that it is given, so a run can tell what the
// engine holds only if nobody else has its script.
type Source func() (*workload.Script, error)

// Freshet plays a script and times it, with no subscriber.
func Freshet(ctx context.Context, setup Setup, source Source) (run Run, err error) {
	before := Heap()
	script, err := source()
	if err != nil {
		return run, err
	}
	s, err := Open(ctx, setup, script.Load)
	if err != nil {
		return run, err
	}
	defer s.Close()
	start := time.Now()
	if err := s.Play(ctx, script.Views); err != nil {
		return run, err
	}
	if len(script.Views) > 0 {
		run.Opening = time.Since(start)
	}
	if err := s.Play(ctx, script.Warm); err != nil {
		return run, err
	}
	if run.Cost, err = Time(ctx, workload.Count(script.Timed), func() error { return s.Play(ctx, script.Timed) }); err != nil {
		return run, err
	}
	run.Answer = Answer{Who: "Freshet", Played: len(script.Warm) + len(script.Timed)}
	run.Heap = Heap() - before
	run.Answer.Views, err = s.Results(ctx)
	return run, err
}

// AfterCommit returns the mean time from a commit until the views are up to date, on the SQLite store.
func AfterCommit(ctx context.Context, setup Setup, script *workload.Script) (time.Duration, error) {
	s, err := Warmed(ctx, setup, script)
	if err != nil {
		return 0, err
	}
	defer s.Close()
	var total time.Duration
	_, err = Time(ctx, 1, func() error {
		for i := range script.Timed {
			committed, err := s.Commit(ctx, &script.Timed[i])
			if err != nil {
				return err
			}
			total += time.Since(committed)
		}
		return nil
	})
	return total / time.Duration(workload.Count(script.Timed)), err
}
