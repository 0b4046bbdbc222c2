package pipeline

import (
	"context"
	"errors"
	"time"

	"github.com/freshet-db/freshet/graph"
	"github.com/freshet-db/freshet/internal/sqlite"
	"github.com/freshet-db/freshet/internal/value"
	"github.com/freshet-db/freshet/operators"
	"github.com/freshet-db/freshet/pipeline/plan"
	"github.com/freshet-db/freshet/storage/table"
)

// shape is the operators of one query.
type shape struct {
	pipeline *Pipeline
	key      string
	graph    *graph.Graph
	root     graph.Operator
	session  *table.Session
	sources  []wiredSource
	readers  []table.ReadCloser
	advice   []string

	choices   string // the join orders chosen
	sensitive bool   // other arguments may lead to other choices

	results         map[*Result]struct{}
	changed         []*Result
	rejected        []*Result // by this push
	registered, due bool
	pushes          int64
	pushTime        time.Duration // of the pushes that were timed
}

type wiredSource struct {
	*operators.Source
	scan    *plan.Scan
	columns []int
}

// ErrDamaged marks a failure of scratch storage, of a read or of the engine itself, as opposed to an
// error that the query's own expressions raise on the present rows.
var ErrDamaged = errors.New("the view's state was lost")

func (p *Pipeline) newShape(ctx context.Context, q *Query, args value.Row, conn *sqlite.Conn) (*shape, error) {
	s := &shape{
		pipeline: p, key: q.shapeKey, graph: graph.New(p.slots), session: &table.Session{Conn: conn}, results: map[*Result]struct{}{},
	}
	if err := s.wire(q.plan, args); err != nil {
		s.teardown()
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		return nil, err
	}
	return s, nil
}

func (s *shape) open(ctx context.Context, args value.Row, listener Listener) (*Result, error) {
	r, start := &Result{shape: s, listener: listener}, time.Now()
	err := s.graph.Do(ctx, func() {
		s.graph.Enter(r)
		r.partition = s.root.Open(args, r)
		r.partition.Read()
	})
	if s.graph.Damaged() {
		s.drop(err)
		return nil, errors.Join(ErrDamaged, err)
	}
	s.results[r], r.openTime = struct{}{}, time.Since(start)
	if err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}

// timedEvery keeps the clock, which costs as much as a small push, off most pushes.
const timedEvery = 64

func (s *shape) push() {
	var start time.Time
	timed := s.pushes%timedEvery == 0
	if s.pushes++; timed {
		start = time.Now()
	}
	if err := s.graph.Push(); err != nil {
		s.drop(err)
		return
	}
	for i, r := range s.changed {
		if r.rejection == nil {
			r.publish()
		}
		s.changed[i] = nil
	}
	if s.changed = s.changed[:0]; timed {
		s.pushTime += time.Since(start)
	}
	s.loseRejected()
}

// loseRejected closes the results that an error in the data has reached. They keep their last good rows.
func (s *shape) loseRejected() {
	for _, r := range s.rejected {
		if r.shape != nil { // or closing another has damaged the shape, and it is lost already
			r.Close()
			r.partition, r.pending = nil, nil
			r.listener.Lost(r.rejection)
		}
	}
	s.rejected = nil
}

// drop tears the shape down under its results, which keep their last good rows.
func (s *shape) drop(cause error) {
	s.teardown()
	for r := range s.results {
		r.shape, r.partition, r.pending = nil, nil, nil
		r.listener.Lost(cause)
	}
}

func (s *shape) teardown() {
	if s.registered {
		s.pipeline.unregister(s)
	}
	s.graph.Teardown()
	for _, r := range s.readers {
		r.Close()
	}
}

// rebuildCost goes by the state held too, since results that opened on small tables may have grown.
func (s *shape) rebuildCost() time.Duration {
	var opened, held time.Duration
	for r := range s.results {
		opened += r.openTime
	}
	for _, n := range s.graph.Nodes() {
		held += time.Duration(n.Held) * time.Microsecond
	}
	return max(opened, held)
}
