package pipeline

import (
	"context"
	"errors"
	"time"

	"github.com/freshet-db/freshet/graph"
	"github.com/freshet-db/freshet/internal/work"
	"github.com/freshet-db/freshet/storage/table"
)

// Shape is the operators of one physical plan.
type Shape struct {
	wiring
	pipeline *Pipeline
	plan     *Plan
	graph    *graph.Graph
	session  *table.Session
	loan     *Loan // the shape's lock: while it is set, only its holder touches the graph

	results      map[*Result]struct{}
	changed      []*Result // by this push
	rejected     []*Result // likewise
	due, dropped bool
	pushes       int64
	pushWork     work.Units
	pushTime     time.Duration // of the pushes that were timed
}

// ErrDamaged marks a failure of scratch storage, of a read or of the engine itself, as opposed to an
// error that the query's own expressions raise on the present rows.
var ErrDamaged = errors.New("the view's state was lost")

// admit keeps up a result that has been opened, unless that has failed with err.
func (s *Shape) admit(r *Result, err error) (*Result, error) {
	if s.graph.Damaged() {
		s.drop(err)
		return nil, errors.Join(ErrDamaged, err)
	}
	s.results[r] = struct{}{}
	if err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}

// close frees a result's partition, and with the last one the shape.
func (s *Shape) close(r *Result) {
	if len(s.results) == 0 {
		s.drop(nil)
	} else if err := s.graph.Do(context.Background(), r.partition.Close); s.graph.Damaged() {
		s.drop(err)
	}
}

// timedEvery keeps the clock, which costs as much as a small push, off most pushes.
const timedEvery = 64

func (s *Shape) push() {
	var start time.Time
	timed := s.pushes%timedEvery == 0
	s.pushes++
	if timed {
		start = time.Now()
	}
	s.startWork(nil)
	err := s.graph.Push()
	s.pushWork += s.endWork()
	if err != nil {
		s.drop(err)
		return
	}
	for i, r := range s.changed {
		if r.rejection == nil {
			r.publish()
		}
		s.changed[i] = nil
	}
	s.changed = s.changed[:0]
	if timed {
		s.pushTime += time.Since(start)
	}
	for _, r := range s.rejected {
		if r.shape != nil { // or closing another has damaged the shape, and it is lost already
			r.Close()
			r.lose(r.rejection)
		}
	}
	s.rejected = nil
}

// drop tears the shape down under its results, which keep their last good rows. The cause is nil if
// nothing has failed.
func (s *Shape) drop(cause error) {
	s.dropped = true
	s.pipeline.unregister(s)
	if s.loan != nil {
		s.loan.recall()
	} else {
		s.free()
	}
	for r := range s.results {
		r.lose(cause)
	}
}

func (s *Shape) free() {
	s.graph.Teardown()
	s.release()
}

func (s *Shape) totals() (totals Totals) {
	if s.loan != nil {
		return s.loan.totals
	}
	for _, n := range s.graph.Nodes() {
		totals.Partitions += n.Partitions
		totals.Held += n.Held
		totals.Read += n.Read
	}
	return totals
}

// rebuildCost goes by the state held too, since results that opened on small tables may have grown.
func (s *Shape) rebuildCost() time.Duration {
	var opened time.Duration
	for r := range s.results {
		opened += r.openTime
	}
	if s.loan != nil {
		opened += time.Since(s.loan.since)
	}
	return max(opened, time.Duration(s.totals().Held)*time.Microsecond)
}
