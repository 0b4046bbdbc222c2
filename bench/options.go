package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"strings"

	"github.com/freshet-db/freshet/bench/goals"
	"github.com/freshet-db/freshet/bench/measure"
	"github.com/freshet-db/freshet/bench/workload"
)

type options struct {
	args    []string // as given
	goals   bool
	names   []string // of workloads or goals
	size    workload.Size
	runs    int
	profile string

	only []string

	setup         measure.Setup
	stream, chart string
	peers         []string
}

func parse(args []string, out io.Writer) (*options, error) {
	o := &options{args: args, goals: len(args) > 0 && args[0] == "goals", peers: peerNames}
	flags := flag.NewFlagSet("bench", flag.ContinueOnError)
	flags.Uint64Var(&o.size.Seed, "seed", 1, "of the rows and the traffic")
	flags.Float64Var(&o.size.Scale, "scale", 1, "multiplies the rows; below 1, the steps and views too")
	flags.IntVar(&o.size.MostSteps, "steps", 0, "time at most this many steps (default all, or 2000 on the SQLite store)")
	flags.IntVar(&o.runs, "runs", 3, "report the median of this many runs")
	flags.StringVar(&o.profile, "cpuprofile", "", "write a CPU profile to `file`; pprof's -tagfocus phase=timed leaves out loading")
	if o.goals {
		args = args[1:]
		flags.Func("only", "the `workloads`, with commas between, for the goals that cover each (default all)", list(&o.only))
	} else {
		flags.Func("store", "`memory` (default) or sqlite", backend(&o.setup.File))
		flags.Func("scratch", "`memory` (default) or sqlite", backend(&o.setup.DiskScratch))
		flags.Func("peers", "`names` with commas between, or none (default "+strings.Join(peerNames, ",")+")", list(&o.peers))
		flags.StringVar(&o.stream, "stream", "", "time the recorded stream in `file`, from its phase \"run\" or else after its first views")
		flags.StringVar(&o.chart, "chart", "", "draw the times as SVG in `file`")
	}
	flags.SetOutput(io.Discard)
	for len(args) > 0 { // names and flags may come in any order
		if err := flags.Parse(args); err != nil {
			if errors.Is(err, flag.ErrHelp) {
				usage(out, flags)
			}
			return nil, err
		}
		if args = flags.Args(); len(args) > 0 {
			o.names, args = append(o.names, args[0]), args[1:]
		}
	}
	if !(o.size.Scale > 0 && o.size.Scale <= 1000) || o.runs < 1 || o.size.MostSteps < 0 {
		return nil, errors.New("-runs and -steps must be positive, and -scale above 0 and at most 1000")
	}
	if o.stream != "" && len(o.names) > 0 {
		return nil, errors.New("give either -stream or workloads")
	}
	return o, nil
}

func list(into *[]string) func(string) error {
	return func(text string) error {
		if *into = strings.Split(text, ","); text == "none" {
			*into = nil
		}
		return nil
	}
}

func backend(isSQLite *bool) func(string) error {
	return func(name string) error {
		if *isSQLite = name == "sqlite"; !*isSQLite && name != "memory" {
			return errors.New("it must be memory or sqlite")
		}
		return nil
	}
}

func usage(out io.Writer, flags *flag.FlagSet) {
	fmt.Fprint(out, "Usage:\n  go run ./bench [flags] [workload ...]\n  go run ./bench goals [flags] [goal ...]\n\nWorkloads:\n")
	for _, w := range workload.All {
		fmt.Fprintf(out, "  %-12s %s\n", w.Name, w.About)
	}
	fmt.Fprint(out, "\nGoals:\n")
	for _, g := range goals.All {
		fmt.Fprintf(out, "  %-12s %s\n", g.Name, g.About)
	}
	fmt.Fprint(out, "\nFlags:\n")
	flags.SetOutput(out)
	flags.PrintDefaults()
}
