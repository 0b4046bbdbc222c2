package pipeline

import (
	"context"
	"errors"
	"iter"

	"github.com/freshet-db/freshet/graph"
	"github.com/freshet-db/freshet/internal/work"
	"github.com/freshet-db/freshet/storage"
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

	variant   *variant // of the query that it was wired for
	pushLimit work.Limit

	results      map[*Result]struct{}
	users        []user
	changed      []*Result // by this push
	rejected     []*Result // likewise
	due, dropped bool
	time         int64 // of its last step, if it reads that
	alarm        graph.Alarm
	account
}

// ErrDamaged marks a failure of scratch storage, of a read or of the engine itself, as opposed to an
// error that the query's own expressions raise on the present rows.
var ErrDamaged = errors.New("the view's state was lost")

// admit keeps up a result that has been opened, unless that has failed with err.
func (s *Shape) admit(r *Result, err error) (*Result, error) {
	s.pipeline.times.Openings.add(r.took)
	r.variant.times.Openings.add(r.took)
	if s.graph.Damaged() {
		s.drop(err)
		if errors.Is(err, storage.ErrTooLarge) || errors.Is(err, storage.ErrDisplaced) { // the engine knows when to try again
			return nil, err
		}
		return nil, errors.Join(ErrDamaged, err)
	}
	s.results[r] = struct{}{}
	s.countUser(r.variant, +1)
	s.setAlarm()
	s.opened += r.opened
	s.nextHeld += 2 * r.held
	if err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}

// close frees a result's partition, and with the last one the shape.
func (s *Shape) close(r *Result) {
	s.opened -= r.opened
	s.nextHeld -= 2 * r.held
	if len(s.results) == 0 {
		s.drop(nil)
		return
	}
	if r.partition == nil {
		return
	}
	if err := s.graph.Do(context.Background(), r.partition.Close); s.graph.Damaged() {
		s.drop(err)
	}
	s.setAlarm()
}

// publish gives the results what a push has left for them.
func (s *Shape) publish() {
	for i, r := range s.changed {
		if r.rejection == nil && !r.gone {
			r.publish()
		}
		s.changed[i] = nil
	}
	s.changed = s.changed[:0]
	for _, r := range s.rejected {
		if !r.gone { // or closing another has damaged the shape, and it is lost already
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
	s.graph.TeardownWith(s.pipeline.Supervisor.Later)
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

func (s *Shape) held() int {
	if s.loan != nil {
		return s.loan.totals.Held
	}
	return s.graph.Held()
}

// Plan returns the plan that the shape was wired from.
func (s *Shape) Plan() *Plan { return s.plan }

// Listeners yields those of the shape's results.
func (s *Shape) Listeners() iter.Seq[Listener] {
	return func(yield func(Listener) bool) {
		for r := range s.results {
			if !yield(r.listener) {
				return
			}
		}
	}
}
