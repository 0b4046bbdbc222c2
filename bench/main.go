// Command bench times Freshet on seeded workloads beside its peers, and measures its performance goals.
// It writes Markdown. Run it from the module's root:
//
//	go run ./bench [flags] [workload ...]
//	go run ./bench goals [flags] [goal ...]
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime/pprof"
	"strings"

	"github.com/freshet-db/freshet/bench/goals"
	"github.com/freshet-db/freshet/bench/measure"
	"github.com/freshet-db/freshet/bench/report"
	"github.com/freshet-db/freshet/bench/workload"
)

func main() {
	measure.ServeIfChild()
	// An interrupt ends the run in order, so that its large temporary files are removed.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	context.AfterFunc(ctx, stop)
	if err := run(ctx, os.Args[1:], os.Stdout); err != nil && !errors.Is(err, flag.ErrHelp) {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, args []string, out io.Writer) error {
	o, err := parse(args, out)
	if err != nil {
		return err
	}
	if o.profile != "" {
		file, err := os.Create(o.profile)
		if err != nil {
			return err
		}
		defer file.Close()
		if err := pprof.StartCPUProfile(file); err != nil {
			return err
		}
		defer pprof.StopCPUProfile()
	}
	if o.goals {
		return measureGoals(ctx, o, out)
	}
	return timeWorkloads(ctx, o, out)
}

func measureGoals(ctx context.Context, o *options, out io.Writer) error {
	chosen, err := goals.Named(o.names...)
	if err != nil {
		return err
	}
	bench := goals.Bench{Out: out, Size: o.size, Runs: o.runs}
	if bench.Workloads, err = workload.Named(o.only...); err != nil {
		return err
	}
	report.Heading(out, o.args)
	for _, goal := range chosen {
		if err := bench.Measure(ctx, goal); err != nil {
			return err
		}
	}
	if len(bench.Misses) > 0 {
		fmt.Fprintf(out, "\nMissed:\n\n- %s\n", strings.Join(bench.Misses, "\n- "))
	}
	return nil
}
