// Package metrics reports a database's figures to Prometheus.
package metrics

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/freshet-db/freshet/internal/engine"
	"github.com/freshet-db/freshet/ivm"
)

// Collector returns the metrics of a database, whose pushes and updates are all timed from then on. They have
// no labels: to register several databases, tell them apart with [prometheus.WrapRegistererWith].
// A scrape costs the same however many views are open.
func Collector(db *ivm.DB) prometheus.Collector {
	e := engine.Of(db)
	e.StartTiming()
	return prometheus.CollectorFunc(func(metrics chan<- prometheus.Metric) { collect(e.Meters(), metrics) })
}

func collect(m engine.Meters, metrics chan<- prometheus.Metric) {
	describe := func(name, help string) *prometheus.Desc { return prometheus.NewDesc("freshet_"+name, help, nil, nil) }
	gauge := func(name string, value int64, help string) {
		metrics <- prometheus.MustNewConstMetric(describe(name, help), prometheus.GaugeValue, float64(value))
	}
	counter := func(name string, value float64, help string) {
		metrics <- prometheus.MustNewConstMetric(describe(name+"_total", help), prometheus.CounterValue, value)
	}
	gauge("views", int64(m.Views), "Open views that differ in their query or arguments.")
	gauge("subscribers", int64(m.Subscribers), "Open views, equal ones included.")
	gauge("memory_bytes", m.Memory, "State that operators hold in memory.")
	gauge("memory_budget_bytes", m.Limit, "The most state that operators may hold in memory.")
	gauge("disk_bytes", m.Disk, "State that operators hold on disk.")
	counter("spills", float64(m.Moves), "Times that an operator's state has moved to disk.")
	counter("updates", float64(m.Updates), "Times that a subscriber's result has changed.")
	counter("failures", float64(m.Failures), "Times that an open view has failed.")
	counter("rebuilds", float64(m.Rebuilds), "Times that a result was computed again from its tables.")
	counter("reruns", float64(m.Reruns), "Times that SQLite ran the query of a view that operators do not keep up.")
	counter("rerun_seconds", m.Runs.Time.Seconds(), "Time that SQLite spent on views' queries, also while operators were being built.")
	counter("pushes", float64(m.Pushes.Count), "Times that a transaction went through a query's operators.")
	counter("push_seconds", m.Pushes.Time.Seconds(), "Time that transactions spent in operators.")
	counter("openings", float64(m.Openings.Count), "Times that operators computed a result from its tables, rebuilds included.")
	counter("opening_seconds", m.Openings.Time.Seconds(), "Time that operators spent computing results from their tables.")

	var count uint64
	buckets := map[float64]uint64{}
	for i, bound := range engine.LagBounds {
		count += m.Lags[i]
		buckets[bound] = count
	}
	lag := describe("update_lag_seconds", "Time from the first sign of a commit until a subscriber has the rows that follow from it.")
	metrics <- prometheus.MustNewConstHistogram(lag, count+m.Lags[len(buckets)], m.LagTime.Seconds(), buckets)
}
