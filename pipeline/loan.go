package pipeline

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/freshet-db/freshet/graph"
	"github.com/freshet-db/freshet/internal/sqlite"
	"github.com/freshet-db/freshet/internal/value"
	"github.com/freshet-db/freshet/internal/work"
	"github.com/freshet-db/freshet/storage/table"
)

// Loan is the hold that one goroutine has on a shape while it moves its state to disk, or else opens a partition
// or runs a heavy push, on a fork of the snapshot that the shape is then at. The pipeline goes on meanwhile, and
// queues the shape's changes for its return.
type Loan struct {
	shape *Shape
	err   error // of opening or moving

	// Of a loan to open a partition:
	result *Result
	args   value.Row
	shared bool // the shape has other results
	// Of a loan to push:
	taken  map[string][]table.Delta
	pushed pushed
	took   time.Duration
	round  int // how many such loans came straight before it

	recalled context.Context // ends if the shape is dropped, or with the pipeline's life
	recall   context.CancelFunc
	returned chan struct{}
	since    time.Time

	// What the shape was like when it was lent, since its operators cannot be looked at.
	totals      Totals
	explanation Explanation

	queued  map[string][]table.Delta // by table
	behind  bool                     // the results have been told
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
	l := s.lend()
	s.setTime()
	l.result, l.args, l.shared = &Result{shape: s, variant: q.variant, listener: listener}, q.arguments(args), len(s.results) > 0
	return l, nil
}

func (s *Shape) lend() *Loan {
	l := &Loan{shape: s, returned: make(chan struct{}), since: time.Now(), totals: s.totals(), explanation: s.Explain()}
	l.recalled, l.recall = context.WithCancel(s.pipeline.Life)
	s.loan, s.graph.Unhurried = l, true
	return l
}

// deferPush lends the shape, so that a batch is pushed on a fork. Its sources will be fed anew.
func (s *Shape) deferPush(deltas []table.Delta) {
	l := s.lend()
	s.fed = 0
	for _, source := range s.sources {
		source.unfeed()
	}
	l.fallBehind()
	for i := range deltas {
		d := &deltas[i]
		reads := slices.ContainsFunc(s.sources, func(source wiredSource) bool { return source.want.Table == d.Table })
		if reads && len(d.Changes)+len(d.Ranges) > 0 {
			l.queue(d)
		}
	}
	s.pipeline.Supervisor.PushLater(l)
}

// Recalled reports whether the shape has been dropped or the pipeline's life has ended, so that all there is to do is Abandon.
func (l *Loan) Recalled() bool { return l.recalled.Err() != nil }

// Lent reports whether there is a shape, and it is lent.
func (s *Shape) Lent() bool { return s != nil && s.loan != nil }

// Loan returns a channel that is closed when the shape comes back, and since when it has been lent.
func (s *Shape) Loan() (returned <-chan struct{}, since time.Time) {
	return s.loan.returned, s.loan.since
}

// Open computes the result, in the read transaction on conn. Others may use the pipeline meanwhile.
func (l *Loan) Open(ctx context.Context, conn *sqlite.Conn, limit work.Limit) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(l.recalled, cancel)()
	defer l.shape.readThrough(conn)()
	r, g := l.result, l.shape.graph
	l.err = r.open(ctx, l.args, limit)
	if l.err != nil && l.shared && !g.Damaged() { // closing may take as long as opening has, and is best done here too
		if err := g.Do(context.Background(), r.partition.Close); g.Damaged() {
			l.err = err
		}
		r.partition, r.held = nil, 0
	}
}

func (s *Shape) readThrough(conn *sqlite.Conn) (restore func()) {
	session := s.session
	own := session.Conn
	session.Conn = conn
	return func() { session.Conn = own }
}

// Prepare sets aside for Push all that has been queued up to the open snapshot.
func (l *Loan) Prepare() {
	s := l.shape
	l.taken, l.queued, l.backlog = l.queued, nil, 0
	s.preparePush(true)
	s.alarm = graph.NoAlarm
}

// Push runs what Prepare has set aside, in a read transaction of that snapshot. Others may use the pipeline meanwhile.
func (l *Loan) Push(conn *sqlite.Conn) {
	s := l.shape
	defer l.shape.readThrough(conn)()
	defer s.graph.Until(l.recalled)()
	start := Uptime()
	s.feedNet(l.taken)
	l.pushed = s.runPush(func(spent work.Units) error { return cmp.Or(l.recalled.Err(), s.limitPush(spent)) })
	l.took = Uptime() - start
}

func (s *Shape) feedNet(queued map[string][]table.Delta) {
	for name, deltas := range queued {
		net := deltas[0]
		if len(deltas) > 1 {
			net = table.Net(deltas)
		}
		for i := range s.sources {
			if s.sources[i].want.Table == name {
				s.feed(&s.sources[i], &net)
			}
		}
	}
}

// mostQueued bounds the memory that a long loan takes. Past it, the shape is dropped.
const mostQueued = 1 << 20

// fallBehind has the shape pushed when it comes back.
func (l *Loan) fallBehind() {
	if l.queued == nil {
		l.queued = map[string][]table.Delta{}
	}
	if !l.behind {
		l.behind = true
		for r := range l.shape.results {
			r.listener.Behind()
		}
	}
}

func (l *Loan) queue(d *table.Delta) {
	l.fallBehind()
	l.backlog += len(d.Changes) + 1
	kept := *d
	kept.Changes, kept.Ranges = slices.Clone(d.Changes), slices.Clone(d.Ranges)
	l.queued[d.Table] = append(l.queued[d.Table], kept)
}

// end gives the shape back to the pipeline.
func (l *Loan) end() {
	l.shape.loan, l.shape.graph.Unhurried = nil, false
	l.recall()
	close(l.returned)
}

// Abandon drops the shape. It reads nothing.
func (l *Loan) Abandon() {
	l.end()
	if l.shape.dropped {
		l.shape.free()
	} else {
		l.shape.drop(nil)
	}
}

// Return catches the shape up, and returns the result or the error of opening it. It returns neither if
// commits have overtaken it, or if the loan was for another task. If there is much to catch up on, the shape is lent again.
func (l *Loan) Return() (*Result, error) {
	s := l.shape
	if s.dropped {
		l.Abandon()
		return nil, nil
	}
	l.end()
	switch {
	case l.result != nil:
		return l.admit()
	case l.taken != nil:
		s.noteForkedPush(l.pushed.spent)
		s.finishTimedPush(l.pushed, l.took)
	case l.err != nil:
		s.drop(l.err)
	}
	l.catchUp(l.round + 1)
	return nil, nil
}

func (l *Loan) admit() (*Result, error) {
	listener := l.result.listener
	l.result.listener = unheard{} // its owner has yet to learn of it
	opened, err := l.shape.admit(l.result, l.err)
	l.catchUp(0)
	if opened == nil || opened.gone {
		return nil, err
	}
	opened.listener = listener
	return opened, nil
}

func (l *Loan) catchUp(round int) {
	s := l.shape
	for _, r := range l.closing {
		if !s.dropped {
			s.close(r)
		}
	}
	if !s.dropped && s.alarm.Due <= s.pipeline.now {
		l.fallBehind()
	}
	// Readers can wait for a shape that never catches up only if SQLite can stand in.
	overtaken, mayLag := round >= mostRounds, s.pipeline.Supervisor.MayRerun()
	switch {
	case s.dropped || !l.behind:
		return
	case l.queued == nil:
	case s.promisesHeavyPush(l.backlog) && (!overtaken || mayLag && l.pushed.spent > briefPush):
		next := s.lend()
		next.queued, next.backlog, next.behind, next.round = l.queued, l.backlog, true, round
		s.pipeline.Supervisor.PushLater(next)
		return
	default:
		s.feedNet(l.queued)
		s.push(overtaken && !mayLag)
	}
	for r := range s.results {
		if !r.gone {
			r.listener.CaughtUp()
		}
	}
}

type unheard struct{}

func (unheard) Changed(bool) {}
func (unheard) Behind()      {}
func (unheard) CaughtUp()    {}
func (unheard) Lost(error)   {}

func (unheard) Spared(int64, work.Units) work.Units { return 0 }
