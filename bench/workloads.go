package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/freshet-db/freshet/bench/measure"
	"github.com/freshet-db/freshet/bench/peers"
	"github.com/freshet-db/freshet/bench/report"
	"github.com/freshet-db/freshet/bench/workload"
)

// rerunPeer is the peer that needs no Node.
const rerunPeer = "sqlite"

var peerNames = []string{rerunPeer, peers.All[0].Name, peers.All[1].Name, peers.All[2].Name}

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

// field is the peers of one run.
type field struct {
	rerun    bool
	node     []peers.Peer
	versions []string
	absent   string // why peers that were asked for do not run
}

func assemble(ctx context.Context, o *options) (f field, err error) {
	if _, err := workload.Choose("peer", peerNames, func(name string) string { return name }, o.peers); err != nil {
		return f, err
	}
	f.rerun = slices.Contains(o.peers, rerunPeer)
	asked := slices.DeleteFunc(slices.Clone(peers.All), func(p peers.Peer) bool { return !slices.Contains(o.peers, p.Name) })
	f.node = slices.DeleteFunc(slices.Clone(asked), func(p peers.Peer) bool { return p.OnFile != o.setup.File })
	switch {
	case len(asked) == 0:
	case o.stream != "":
		f.absent = "they play no recorded stream"
	case len(f.node) == 0:
		f.absent = "they are set against the other store"
	default:
		if f.versions, err = peers.Install(ctx, f.node); errors.Is(err, peers.ErrNoNode) {
			f.absent, err = err.Error(), nil
		}
	}
	if f.absent != "" {
		f.node = nil
	}
	return f, err
}

// titles names the engines, Freshet first.
func (f field) titles() []string {
	titles := []string{"Freshet"}
	if f.rerun {
		titles = append(titles, "Rerunning in SQLite")
	}
	for _, p := range f.node {
		titles = append(titles, p.Title)
	}
	return titles
}

// result is how every engine did on a job.
type result struct {
	measure.Run
	name      string
	latencies []time.Duration
	peers     []peers.Outcome // in the order of the titles
	writes    []writeCost     // of Freshet and of each peer on a file that opened the views
	wrong     []string        // the peers whose results were not SQLite's
}

// writeCost sets an engine's time for a transaction beside its own time without views.
type writeCost struct {
	engine                string
	viewed, bare, opening time.Duration
}

// median returns Freshet's middle run, and the answers of all its runs.
func median(ctx context.Context, o *options, source measure.Source) (_ measure.Run, answers []measure.Answer, err error) {
	runs := make([]measure.Run, o.runs)
	for i := range runs {
		runs[i], err = measure.Freshet(ctx, o.setup, source)
		if err != nil {
			return measure.Run{}, nil, err
		}
		answers = append(answers, runs[i].Answer)
	}
	slices.SortFunc(runs, func(a, b measure.Run) int { return cmp.Compare(a.Time, b.Time) })
	return runs[(len(runs)-1)/2], answers, nil
}

// timeBare plays a script without its views on Freshet and on a peer. On a file, that is most of a transaction's time.
func (r *result) timeBare(ctx context.Context, o *options, script *workload.Script, p peers.Peer, viewed peers.Outcome) error {
	script = script.WithoutViews()
	ours, _, err := median(ctx, o, func() (*workload.Script, error) { return script, nil })
	if err != nil {
		return err
	}
	theirs, err := p.Play(ctx, script, o.size.Budget())
	r.writes = append(r.writes, writeCost{"Freshet", r.Time, ours.Time, r.Opening}, writeCost{p.Title, viewed.Time, theirs.Time, viewed.Opening})
	return err
}

func (j job) time(ctx context.Context, o *options, f field) (r result, err error) {
	run, answers, err := median(ctx, o, j.source)
	if err != nil {
		return r, err
	}
	r = result{name: j.name, Run: run}
	script, err := j.source()
	if err != nil {
		return r, err
	}
	budget := o.size.Budget()
	if r.latencies, err = measure.Latencies(ctx, o.setup, script, budget); err != nil {
		return r, err
	}
	for _, p := range f.node {
		outcome, err := p.Play(ctx, script, budget)
		if err != nil {
			return r, err
		}
		outcome.Wrong = func(err error) {
			r.wrong = append(r.wrong, p.Title)
			fmt.Fprintf(os.Stderr, "bench: %s: %v\n", j.name, err)
		}
		r.peers = append(r.peers, outcome)
		if outcome.Refusal != "" {
			continue
		}
		if outcome.Unreadable == "" {
			answers = append(answers, outcome.Answer)
		}
		if p.OnFile {
			if err := r.timeBare(ctx, o, script, p, outcome); err != nil {
				return r, err
			}
		}
	}
	if !f.rerun {
		_, err = measure.SQLite(ctx, o.setup, script, 0, answers...)
		return r, err
	}
	rerun, err := measure.SQLite(ctx, o.setup, script, budget, answers...)
	r.peers = slices.Insert(r.peers, 0, peers.Outcome{Time: rerun})
	return r, err
}

func timeWorkloads(ctx context.Context, o *options, out io.Writer) error {
	all, err := jobs(o)
	if err != nil {
		return err
	}
	f, err := assemble(ctx, o)
	if err != nil {
		return err
	}
	report.Heading(out, o.args, f.versions...)
	beginTimes(out, o.setup, f)
	var results []result
	for _, j := range all {
		r, err := j.time(ctx, o, f)
		if err != nil {
			return fmt.Errorf("%s: %w", j.name, err)
		}
		writeTimes(out, r)
		results = append(results, r)
	}
	writeCosts(out, results)
	writeDetails(out, o.setup, results)
	if o.chart == "" {
		return nil
	}
	return os.WriteFile(o.chart, chart(f, results).SVG(), 0o666)
}
