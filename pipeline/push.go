package pipeline

import (
	"errors"
	"time"

	"github.com/freshet-db/freshet/internal/work"
	"github.com/freshet-db/freshet/storage/table"
)

// This file pushes a shape, and holds the policy for pushes: where one runs, when it is abandoned, when
// pushing is no longer worth it, and when the plan deserves another look.

const (
	// A push is not blamed for a little work, nor for work in step with the rows written, which cost the writer as much.
	freePush   = 250 * work.Microsecond
	freeChange = 10 * work.Microsecond
	// usualChange is what a change is expected to take, in a shape that has seen none.
	usualChange = work.Microsecond
	// perHeld is what building takes for each row that it leaves in the operators.
	perHeld = work.Microsecond

	// A push that promises to take longer than briefPush runs on a fork. One that did not, and has kept other
	// views waiting for longestStall, is abandoned.
	briefPush    = 20 * work.Millisecond
	longestStall = 50 * work.Millisecond
	// forkedPush is what running on a fork adds. After a stall, a query's pushes all do, until that has cost
	// as much as the stall did.
	forkedPush = 100 * work.Microsecond
	// mostRounds of pushing on a fork may be overtaken by commits, before the rest is pushed in place
	// if it is light, or if readers have nothing else to turn to.
	mostRounds = 4

	// A push is abandoned at rebuildsPerPush times the work of a rebuild, which is only an estimate.
	rebuildsPerPush = 4
	// trifle is too little work to give up operators for.
	trifle = 100 * work.Millisecond
	// lastingPushes is the fewest that can send a shape to reruns, however large each is.
	lastingPushes = 8

	// A plan is looked at again when the rows held or the work of pushes have doubled, and passed these.
	fewHeld    = 1000
	littleWork = 20 * work.Millisecond
)

// Why a shape is dropped in the middle of a push.
var (
	errStalled = errors.New("a push was holding up other views")
	errOverrun = errors.New("a push was taking far longer than a rebuild")
)

// Abandoned reports whether a result was lost because a push took too long.
func Abandoned(cause error) bool { return errors.Is(cause, errStalled) || errors.Is(cause, errOverrun) }

// DearError is why a shape is dropped whose pushes have lastingly cost more than reruns would.
type DearError struct {
	Push     work.Units // the mean of late
	Overpaid work.Units
}

func (*DearError) Error() string { return "keeping it up cost more than running it again" }

// account is what a shape's work has been.
type account struct {
	pushes   int64
	pushWork work.Units
	changes  int64      // that those were fed
	timed    Span       // of the pushes
	opened   work.Units // the work of opening the results that it has

	// Of the push under way:
	fed      int
	ceiling  work.Units
	stalling bool // other views are waiting for it

	overpaid  work.Units // what pushes have lately cost beyond reruns
	lastHeavy int64      // the last push that was not free
	// pushes and pushWork when overpaid was last 0
	evenPushes int64
	evenWork   work.Units

	// Since the plan was last looked at:
	excess   work.Units // of pushes, beyond what is free
	nextHeld int
	nextWork work.Units
}

// rebuildWork goes by the state held too, since results that opened on small tables may have grown.
func (s *Shape) rebuildWork() work.Units {
	return max(s.opened, work.Units(s.held())*perHeld)
}

// promisesHeavyPush reports whether some changes are better pushed on a fork.
func (s *Shape) promisesHeavyPush(changes int) bool {
	return s.pipeline.forks && (s.variant.wary > 0 || s.expectedWork(changes) > briefPush)
}

func (s *Shape) expectedWork(changes int) work.Units {
	return work.Units(changes) * ((s.pushWork + usualChange) / work.Units(s.changes+1))
}

func (s *Shape) feed(source *wiredSource, d *table.Delta) {
	source.feed(d)
	s.fed += len(d.Changes) + len(d.Ranges)
}

// push runs the changes that the sources have been fed, and publishes the outcome.
func (s *Shape) push(mayStall bool) {
	s.preparePush(mayStall)
	start := s.startPush()
	s.finishPush(s.runPush(s.pushLimit))
	if start > 0 {
		s.notePush(Uptime() - start)
	}
}

func (s *Shape) preparePush(mayStall bool) {
	s.ceiling, s.stalling = rebuildsPerPush*s.rebuildWork(), !mayStall && s.pipeline.forks
	s.setTime()
}

// finishTimedPush is finishPush after a run on another goroutine, which took some time.
func (s *Shape) finishTimedPush(p pushed, took time.Duration) {
	start := Uptime()
	s.finishPush(p)
	s.notePush(took + Uptime() - start)
}

// pushed is how a push went.
type pushed struct {
	spent work.Units
	err   error
}

// runPush touches nothing of the shape but its graph and its results' pending changes.
func (s *Shape) runPush(limit work.Limit) (p pushed) {
	s.startWork(limit)
	p.err = s.graph.Push()
	p.spent = s.endWork()
	return p
}

func (s *Shape) limitPush(spent work.Units) error {
	switch {
	case s.stalling && spent > longestStall:
		return errStalled
	case spent > max(s.ceiling, trifle)+work.Units(s.fed)*freeChange:
		return errOverrun
	}
	return s.pipeline.Life.Err()
}

func (s *Shape) finishPush(p pushed) {
	fed := s.fed
	s.fed = 0
	s.pushes++
	s.changes += int64(fed)
	s.pushWork += p.spent
	if p.err != nil {
		if errors.Is(p.err, errStalled) {
			s.variant.wary = p.spent + s.ceiling/rebuildsPerPush
		}
		s.drop(p.err)
		return
	}
	s.setAlarm()
	s.publish()
	if blamed := p.spent - work.Units(fed)*freeChange; blamed > freePush && !s.dropped {
		s.weigh(blamed)
	}
	if (s.graph.Held() > s.nextHeld+fewHeld || s.pushWork > s.nextWork+littleWork) && !s.dropped {
		s.reconsider()
	}
}

// noteForkedPush wears off the wariness that a stall has left, or renews it.
func (s *Shape) noteForkedPush(spent work.Units) {
	v := s.variant
	if v.wary > 0 && spent > briefPush {
		v.wary = max(v.wary, spent+s.rebuildWork())
	} else {
		v.wary = max(v.wary-forkedPush, 0)
	}
}

// weigh sets a heavy push against the reruns that pushes have spared since the last one, and drops the shape
// once it has overpaid by more than it would take to come back.
func (s *Shape) weigh(blamed work.Units) {
	since := s.pushes - s.lastHeavy
	s.lastHeavy = s.pushes
	s.excess += blamed
	if !s.pipeline.Supervisor.MayRerun() {
		return
	}
	if s.overpaid == 0 {
		s.evenPushes, s.evenWork = s.pushes-1, s.pushWork-blamed
	}
	rebuild := s.rebuildWork()
	balance := blamed - work.Units(since)*freePush
	for r := range s.results {
		if s.overpaid+balance <= 0 {
			break
		}
		balance -= r.listener.Spared(since, rebuild/work.Units(len(s.results)))
	}
	enough := max(2*rebuild, trifle)
	s.overpaid = max(s.overpaid+min(balance, enough/lastingPushes+1), 0)
	if s.overpaid >= enough {
		s.drop(&DearError{Push: (s.pushWork - s.evenWork) / work.Units(s.pushes-s.evenPushes), Overpaid: s.overpaid})
	}
}

// reconsider has the plan looked at again. Another is taken only if it builds with clearly less work than this one
// would, so near equals never take turns. Heavy pushes add to what a better one is worth.
func (s *Shape) reconsider() {
	s.nextHeld = max(s.nextHeld, 2*s.held())
	worth := s.rebuildWork()*2/3 + s.excess
	s.nextWork, s.excess = 2*s.pushWork, 0
	if s.pipeline.Shuffle == 0 && len(s.results) > 0 {
		s.pipeline.samples.Forget()
		s.pipeline.Supervisor.Reconsider(s, worth/work.Units(len(s.results)))
	}
}
