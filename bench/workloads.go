package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/freshet-db/freshet/bench/measure"
	"github.com/freshet-db/freshet/bench/report"
	"github.com/freshet-db/freshet/bench/workload"
)

var peerNames = []string{"sqlite"}

// job is a script to time.
type job struct {
	name   string
	source measure.Source
}

func jobs(o *options) ([]job, error) {
	if o.stream != "" {
		return []job{{filepath.Base(o.stream), func() (*workload.Script, error) {
			file, err := os.Open(o.stream)
			if err != nil {
				return nil, err
			}
			defer file.Close()
			return workload.Read(file)
		}}}, nil
	}
	size := o.size
	if o.setup.File {
		size = size.OnFile()
	}
	workloads, err := workload.Named(o.names...)
	var all []job
	for _, w := range workloads {
		all = append(all, job{w.Name, func() (*workload.Script, error) { return w.Script(size), nil }})
	}
	return all, err
}

func timeWorkloads(ctx context.Context, o *options, out io.Writer) error {
	all, err := jobs(o)
	if err != nil {
		return err
	}
	report.Heading(out, o.args)
	report.Table(out, "Workload", "A step", "p50", "p99", "Allocations", "Allocated", "Heap", "Opening", "Rerun")
	for _, j := range all {
		var runs []measure.Run
		for range o.runs {
			run, err := measure.Freshet(ctx, o.setup, j.source)
			if err != nil {
				return fmt.Errorf("%s: %w", j.name, err)
			}
			runs = append(runs, run)
		}
		slices.SortFunc(runs, func(a, b measure.Run) int { return cmp.Compare(a.Time, b.Time) })
		run := runs[(len(runs)-1)/2]
		script, err := j.source()
		if err != nil {
			return err
		}
		var latencies []time.Duration
		if latencies, err = measure.Latencies(ctx, o.setup, script, o.size.Budget()/2); err != nil {
			return fmt.Errorf("%s: %w", j.name, err)
		}
		rerun, err := measure.SQLite(ctx, o.setup, script, o.size.Budget()/2, run.Answer)
		if err != nil {
			return fmt.Errorf("%s: %w", j.name, err)
		}
		report.Row(out, j.name, report.Time(run.Time), report.Time(measure.Percentile(latencies, 50)), report.Time(measure.Percentile(latencies, 99)),
			report.Number(run.Allocs), report.Bytes(int64(run.Bytes)), report.Bytes(run.Heap), report.Time(run.Opening), report.Time(rerun))
	}
	return nil
}
