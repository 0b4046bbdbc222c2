package pipeline

import (
	"context"
	"slices"
	"time"

	"github.com/freshet-db/freshet/graph"
	"github.com/freshet-db/freshet/internal/seq"
	"github.com/freshet-db/freshet/internal/value"
	"github.com/freshet-db/freshet/internal/work"
)

// Listener hears what becomes of a Result. It must not call the pipeline back.
type Listener interface {
	// Changed follows a push that changed Rows. If not visible, only their keys differ.
	Changed(visible bool)
	// Behind means that Rows are out of date until CaughtUp, since their shape is lent.
	Behind()
	CaughtUp()
	// Lost means that the result is no longer kept up. The cause is nil if nothing failed.
	Lost(cause error)
	// Spared returns the work of the reruns that the last few pushes have spared. Guess is the work of one,
	// for a listener that knows no better.
	Spared(pushes int64, guess work.Units) work.Units
}

// Result is one partition of a shape, and its rows.
type Result struct {
	// Rows only ever holds the outcome of a whole push that had no error.
	Rows seq.Tree[value.Row]

	shape     *Shape
	variant   *variant // of its query
	gone      bool     // it is closed or lost
	partition graph.Partition
	listener  Listener
	pending   []graph.Change
	rejection error // the error in the data that has reached it
	opened    work.Units
	took      time.Duration // to open
	held      int           // what opening it added to the shape's rows
}

// Shape returns the result's operators.
func (r *Result) Shape() *Shape { return r.shape }

// open reads the result's partition to its end. It touches nothing of the shape but its graph.
func (r *Result) open(ctx context.Context, args value.Row, limit work.Limit) error {
	s := r.shape
	before, start := s.graph.Held(), Uptime()
	s.startWork(func(spent work.Units) error {
		if limit == nil || ctx.Err() != nil { // SQLite asks too, in the middle of a step
			return ctx.Err()
		}
		return limit(spent)
	})
	err := s.graph.Do(ctx, func() {
		s.graph.Enter(r)
		r.partition = s.root.Open(args, r)
		r.partition.Read()
	})
	r.opened, r.took = s.endWork(), Uptime()-start
	r.held = s.graph.Held() - before
	return err
}

// Rejected implements graph.Owner.
func (r *Result) Rejected(err error) {
	r.rejection = err
	r.shape.rejected = append(r.shape.rejected, r)
}

func (r *Result) lose(cause error) {
	r.gone = true
	r.listener.Lost(cause)
}

// Row implements graph.Consumer.
func (r *Result) Row(key string, row value.Row) bool {
	r.shape.graph.Meter().Add(work.Hold)
	r.Rows.Set(key, row)
	return true
}

// Push implements graph.Consumer.
func (r *Result) Push(c graph.Change) {
	r.shape.graph.Meter().Add(work.Hold)
	r.shape.graph.Pass()
	if len(r.pending) == 0 {
		r.shape.changed = append(r.shape.changed, r)
	}
	r.pending = append(r.pending, c)
}

func (r *Result) publish() {
	var before seq.Tree[value.Row]
	visible := r.plainlyVisible()
	if !visible {
		before = r.Rows.Freeze()
	}
	for _, c := range r.pending {
		if c.New == nil {
			r.Rows.Delete(c.Key)
		} else {
			r.Rows.Set(c.Key, c.New)
		}
	}
	visible = visible || r.differsFrom(&before)
	const kept = 64
	clear(r.pending)
	r.pending = r.pending[:0]
	if cap(r.pending) > kept {
		r.pending = nil
	}
	r.listener.Changed(visible)
}

// plainlyVisible spots nearly every push that changes what a reader sees: the number of rows
// changes, or the first new row is like none of the old ones.
func (r *Result) plainlyVisible() bool {
	var (
		first  value.Row
		growth int
	)
	for _, c := range r.pending {
		if c.Old == nil {
			growth++
		} else if c.New == nil {
			growth--
		}
		if first == nil {
			first = c.New
		}
	}
	return growth != 0 || !slices.ContainsFunc(r.pending, func(c graph.Change) bool { return value.SameRow(c.Old, first) })
}

// differsFrom compares the rows between the first and last changed keys, place by place.
func (r *Result) differsFrom(before *seq.Tree[value.Row]) bool {
	first, last := r.pending[0].Key, r.pending[0].Key
	for _, c := range r.pending {
		first, last = min(first, c.Key), max(last, c.Key)
	}
	for i, end := before.Rank(first), min(before.Rank(last)+1, before.Len()); i < end; i++ {
		_, old := before.At(i)
		if _, row := r.Rows.At(i); !value.SameRow(old, row) {
			return true
		}
	}
	return false
}

// Close frees the partition, and with the last one its shape. It reads no table.
func (r *Result) Close() {
	s := r.shape
	if r.gone {
		return
	}
	r.gone = true
	delete(s.results, r)
	s.countUser(r.variant, -1)
	if s.loan != nil {
		s.loan.closing = append(s.loan.closing, r)
	} else {
		s.close(r)
	}
}
