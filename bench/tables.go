package main

import (
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/freshet-db/freshet/bench/measure"
	"github.com/freshet-db/freshet/bench/report"
)

func beginTimes(out io.Writer, setup measure.Setup, f field) {
	fmt.Fprintf(out, "\nTime for a transaction, or to open and close a view, on the %s. Every result was checked against SQLite.\n", setup.Store())
	if f.rerun {
		fmt.Fprintln(out, "The time of rerunning leaves out the write; the others include it.")
	}
	if f.absent != "" {
		fmt.Fprintf(out, "The peers from npm did not run: %s.\n", f.absent)
	}
	report.Table(out, append([]string{"Workload"}, f.titles()...)...)
}

func writeTimes(out io.Writer, r result) {
	cells := []string{r.name, report.Time(r.Time)}
	for _, peer := range r.peers {
		cell := fmt.Sprintf("%s (%s)", report.Time(peer.Time), report.Times(peer.Time, r.Time))
		if peer.Refusal != "" {
			cell = peer.Refusal
		} else if peer.Unopened > 0 {
			cell += fmt.Sprintf(", with only %s of %s views: the rest would take too long to open", report.Count(peer.Opened), report.Count(peer.Opened+peer.Unopened))
		}
		if slices.Contains(r.wrong, peer.Who) {
			cell += "; its result differs from SQLite's"
		}
		if peer.Unreadable != "" {
			cell += "; its result cannot be read: " + peer.Unreadable
		}
		cells = append(cells, cell)
	}
	report.Row(out, cells...)
}

func writeCosts(out io.Writer, results []result) {
	if !slices.ContainsFunc(results, func(r result) bool { return len(r.writes) > 0 }) {
		return
	}
	fmt.Fprintln(out, "\nWhat the views add to each engine's own durable writes.")
	report.Table(out, "Workload", "Engine", "Without views", "With them", "Opening the views")
	for _, r := range results {
		for _, w := range r.writes {
			viewed := fmt.Sprintf("%s (%s)", report.Time(w.viewed), report.Times(w.viewed, w.bare))
			report.Row(out, r.name, w.engine, report.Time(w.bare), viewed, report.Time(w.opening))
		}
	}
}

func writeDetails(out io.Writer, setup measure.Setup, results []result) {
	from, heap := "the start of a commit", "includes the tables"
	if setup.File {
		from, heap = "the end of a commit", "leaves out SQLite's own memory"
	}
	fmt.Fprintf(out, "\nFreshet in detail. The percentiles run from %s until a subscriber, on its own goroutine, holds the changes.\n", from)
	fmt.Fprintf(out, "Allocations are for a transaction. The heap is what is live at the end, and %s.\n", heap)
	report.Table(out, "Workload", "p50", "p99", "Allocations", "Allocated", "Heap", "Opening the views")
	for _, r := range results {
		report.Row(out, r.name, report.Time(measure.Percentile(r.latencies, 50)), report.Time(measure.Percentile(r.latencies, 99)),
			report.Number(r.Allocs), report.Bytes(int64(r.Bytes)), report.Bytes(r.Heap), report.Time(r.Opening))
	}
}

// chart leaves out a peer that did not do all of a workload's work.
func chart(f field, results []result) report.Chart {
	c := report.Chart{Title: "Time for a transaction (log scale; left is faster)", Engines: f.titles()}
	for _, r := range results {
		times := []time.Duration{r.Time}
		for _, peer := range r.peers {
			if peer.Unopened > 0 {
				peer.Time = 0
			}
			times = append(times, peer.Time)
		}
		c.Rows = append(c.Rows, report.ChartRow{Name: r.name, Times: times})
	}
	return c
}
