package goals

import (
	"context"
	"fmt"
	"time"

	"github.com/freshet-db/freshet/bench/measure"
	"github.com/freshet-db/freshet/bench/report"
	"github.com/freshet-db/freshet/bench/workload"
)

// The goals in this file play a workload in two ways.

var (
	inMemory = measure.Setup{}
	onFile   = measure.Setup{File: true}
	unsynced = measure.Setup{File: true, Unsynced: true}
)

func scriptOf(w workload.Workload, size workload.Size) func() *workload.Script {
	return func() *workload.Script { return w.Script(size) }
}

func (b *Bench) sizeFor(setup measure.Setup) workload.Size {
	if setup.File {
		return b.Size.OnFile()
	}
	return b.Size
}

func (b *Bench) tenTimes(ctx context.Context) error {
	large := b.Size
	large.Scale *= 10
	for _, w := range b.Workloads {
		if err := b.compare(w.Name, playing(ctx, inMemory, scriptOf(w, large)), playing(ctx, inMemory, scriptOf(w, b.Size)), 1.5); err != nil {
			return err
		}
	}
	return nil
}

func (b *Bench) scratch(ctx context.Context) error {
	for _, w := range b.Workloads {
		script := scriptOf(w, b.Size.OnFile())
		if err := b.compare(w.Name, playing(ctx, measure.Setup{File: true, DiskScratch: true}, script), playing(ctx, onFile, script), 5); err != nil {
			return err
		}
	}
	return nil
}

func (b *Bench) durable(ctx context.Context) error {
	for _, w := range b.Workloads {
		if !w.Writes() {
			continue
		}
		script, most := scriptOf(w, b.Size.OnFile()), 1.3
		if w.Name == workload.Bulk.Name {
			most = 1.2
		}
		bare := func() *workload.Script { return script().WithoutViews() }
		if err := b.compare(w.Name, playing(ctx, onFile, script), playing(ctx, onFile, bare), most); err != nil {
			return err
		}
	}
	return nil
}

func (b *Bench) rerun(ctx context.Context) error {
	for _, w := range b.Workloads {
		if !w.Writes() {
			continue
		}
		script := w.Script(b.Size.OnFile())
		times, err := medians(b.Runs,
			func() (time.Duration, error) { return measure.AfterCommit(ctx, unsynced, script) },
			func() (time.Duration, error) { return measure.SQLite(ctx, unsynced, script, b.Size.Budget()) })
		if err != nil {
			return fmt.Errorf("%s: %w", w.Name, err)
		}
		ours, theirs := times[0], times[1]
		if w.Name == workload.Bulk.Name {
			b.atMost(w.Name, ours, theirs, 1.5)
			continue
		}
		figure := fmt.Sprintf("%s against %s: %s cheaper", report.Time(ours), report.Time(theirs), report.Times(theirs, ours))
		b.judge(w.Name, figure, "at least 4x", 4*ours <= theirs)
	}
	return nil
}

func (b *Bench) pages(ctx context.Context) error {
	const many, few = 1000, 10
	for _, setup := range []measure.Setup{inMemory, unsynced} {
		for _, pair := range []bool{false, true} {
			cursor := "`modified < ?`"
			if pair {
				cursor = "`(modified, id) < (?, ?)`"
			}
			open := func(pages int) side {
				return playing(ctx, setup, scriptOf(workload.Pages(pages, pair), b.sizeFor(setup)))
			}
			what := fmt.Sprintf("%s pages by %s, %s", report.Count(b.Size.Fewer(many)), cursor, setup.Store())
			if err := b.compare(what, open(many), open(few), 3); err != nil {
				return err
			}
		}
	}
	return nil
}
