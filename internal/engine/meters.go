package engine

import (
	"slices"
	"sync/atomic"
	"time"

	"github.com/freshet-db/freshet/graph"
	"github.com/freshet-db/freshet/pipeline"
)

// Meters is the figures that take no look at any view, and so cost the same however many are open.
type Meters struct {
	Views, Subscribers                  int
	Updates, Rebuilds, Reruns, Failures int64
	pipeline.Times
	graph.Spending // as the operators last reported it

	// Lags counts the updates by the first of LagBounds that their lag is within. The last count is of the rest.
	Lags    [len(LagBounds) + 1]uint64
	LagTime time.Duration
}

// LagBounds are in seconds.
var LagBounds = [...]float64{.0001, .00025, .0005, .001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 10}

// lags is a histogram of the time from the first sign of a commit until a follower has read a version with it.
type lags struct {
	counts [len(LagBounds) + 1]atomic.Uint64
	sum    atomic.Int64
}

func (l *lags) add(lag time.Duration) {
	at, _ := slices.BinarySearch(LagBounds[:], lag.Seconds())
	l.counts[at].Add(1)
	l.sum.Add(int64(lag))
}

// StartTiming has every push and every update timed from now on.
func (e *Engine) StartTiming() {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.pipeline.TimesPushes = true
}

// Meters returns the present figures.
func (e *Engine) Meters() Meters {
	e.mu.Lock()
	m := Meters{
		Views: e.watched, Subscribers: e.subscribers, Updates: e.updates, Rebuilds: e.rebuilds, Reruns: e.reruns, Failures: e.failed.Load(),
		Times: e.pipeline.Times(), Spending: e.pipeline.ReportedSpending(),
	}
	e.mu.Unlock()
	for i := range m.Lags {
		m.Lags[i] = e.lags.counts[i].Load()
	}
	m.LagTime = time.Duration(e.lags.sum.Load())
	return m
}

// Times returns where the time of each open query has gone, by its text.
func (e *Engine) Times() map[string]pipeline.Times {
	e.mu.Lock()
	defer e.mu.Unlock()
	times := map[string]pipeline.Times{}
	for id, r := range e.results {
		if r.query != nil && r.query.Times().Total() > times[id.sql].Total() { // one compiled before the others has the longest history
			times[id.sql] = r.query.Times()
		}
	}
	return times
}

// countViewLocked adds a view to r's, or with -1 takes one away.
func (r *Result) countViewLocked(by int) {
	e := r.engine
	if r.views == 0 || r.views+by == 0 {
		e.watched += by
	}
	r.views += by
	e.subscribers += by
}

// commitTimeLocked returns the Uptime of the first sign of the batch that is about to be taken, or 0 if nobody is timing.
func (e *Engine) commitTimeLocked() time.Duration {
	var ago time.Duration
	if e.noticed != nil {
		ago = e.noticed()
	}
	if !e.pipeline.TimesPushes {
		return 0
	}
	return pipeline.Uptime() - ago
}

// noteLagLocked has a read count a commit that came while the follower was awake already, as after its own rerun.
// before is the view's result at the last read.
func (p *place) noteLagLocked(before *Result) {
	r, f := p.view.result, p.follower
	if r == nil {
		return
	}
	if r == before && r.committed != p.seen && f.committed == 0 {
		f.committed = r.committed
	}
	p.seen = r.committed
}
