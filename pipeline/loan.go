package pipeline

import (
	"context"
	"slices"
	"time"

	"github.com/freshet-db/freshet/internal/sqlite"
	"github.com/freshet-db/freshet/internal/value"
	"github.com/freshet-db/freshet/storage/table"
)

// Loan is the hold that one goroutine has on a shape while it opens a partition, on a fork of the snapshot
// that the shape is at. The pipeline goes on meanwhile, and queues the shape's changes for its return.
type Loan struct {
	shape  *Shape
	result *Result
	args   value.Row
	err    error // of Open

	recalled context.Context // ends if the shape is dropped
	recall   context.CancelFunc
	returned chan struct{}
	since    time.Time

	// What the shape was like when it was lent, since its operators cannot be looked at.
	totals      Totals
	explanation Explanation

	queued  map[string][]table.Delta // by table
	backlog int                      // changes in queued
	closing []*Result
}

// Lend starts to open a query's result. The plan's shape must not be lent already. The caller must call
// Open, and then Return or Abandon.
func (p *Pipeline) Lend(chosen *Plan, q *Query, args value.Row, listener Listener) (*Loan, error) {
	s, err := p.shapeFor(chosen, q)
	if err != nil {
		return nil, err
	}
	l := &Loan{
		shape: s, result: &Result{shape: s, listener: listener}, args: q.arguments(args),
		returned: make(chan struct{}), since: time.Now(), totals: s.totals(), explanation: s.Explain(),
	}
	l.recalled, l.recall = context.WithCancel(context.Background())
	s.loan = l
	return l, nil
}

// Lent reports whether there is a shape, and it is lent.
func (s *Shape) Lent() bool { return s != nil && s.loan != nil }

// Loan returns a channel that is closed when the shape comes back, and since when it has been lent.
func (s *Shape) Loan() (returned <-chan struct{}, since time.Time) {
	return s.loan.returned, s.loan.since
}

// Open computes the result, in the read transaction on conn. Others may use the pipeline meanwhile.
func (l *Loan) Open(ctx context.Context, conn *sqlite.Conn) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(l.recalled, cancel)()
	own := l.shape.session.Conn
	l.shape.session.Conn = conn
	l.err = l.result.open(ctx, l.args)
	l.shape.session.Conn = own
}

// mostQueued bounds the memory that a long loan takes. Past it, the shape is dropped.
const mostQueued = 1 << 20

func (l *Loan) queue(d *table.Delta) {
	if l.queued == nil {
		l.queued = map[string][]table.Delta{}
		for r := range l.shape.results {
			r.listener.Behind()
		}
	}
	l.backlog += len(d.Changes) + 1
	kept := *d
	kept.Changes, kept.Ranges = slices.Clone(d.Changes), slices.Clone(d.Ranges)
	l.queued[d.Table] = append(l.queued[d.Table], kept)
}

// end gives the shape back to the pipeline.
func (l *Loan) end() {
	l.shape.loan = nil
	l.recall()
	close(l.returned)
}

// Abandon gives up the result, and drops the shape. It reads nothing.
func (l *Loan) Abandon() {
	l.end()
	if l.shape.dropped {
		l.shape.free()
	} else {
		l.shape.drop(nil)
	}
}

// Return catches the shape up, and returns the result or the error of opening it. It returns neither if
// commits have overtaken it.
func (l *Loan) Return() (*Result, error) {
	s := l.shape
	if s.dropped {
		l.Abandon()
		return nil, nil
	}
	l.end()
	listener := l.result.listener
	l.result.listener = unheard{} // its owner has yet to learn of it
	opened, err := s.admit(l.result, l.err)
	for _, r := range l.closing {
		if !s.dropped {
			s.close(r)
		}
	}
	if !s.dropped && l.queued != nil {
		l.catchUp()
	}
	if opened == nil || opened.shape == nil {
		return nil, err
	}
	opened.listener = listener
	return opened, nil
}

func (l *Loan) catchUp() {
	s := l.shape
	for name, deltas := range l.queued {
		net := table.Net(deltas)
		for _, source := range s.sources {
			if source.want.Table == name {
				source.Feed(net.Changes, net.Ranges)
			}
		}
	}
	s.push()
	for r := range s.results {
		if r.shape != nil {
			r.listener.CaughtUp()
		}
	}
}

type unheard struct{}

func (unheard) Changed(bool) {}
func (unheard) Behind()      {}
func (unheard) CaughtUp()    {}
func (unheard) Lost(error)   {}
