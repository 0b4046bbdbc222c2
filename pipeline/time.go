package pipeline

import (
	"time"

	"github.com/freshet-db/freshet/graph"
)

// Shapes that read the time all take it from one reading of the clock, which is made with each batch, or by Tick. A
// shape is pushed for the time's sake only when its alarm rings.

// Tick reads the clock, pushes the shapes that have fallen due, and reports whether there were any.
func (p *Pipeline) Tick() bool {
	ticked := p.readClock()
	p.pushDue(nil)
	return ticked
}

// readClock marks the shapes that are due.
func (p *Pipeline) readClock() (rang bool) {
	if len(p.timed) == 0 {
		return false
	}
	p.now = p.clockTime()
	for s := range p.timed {
		switch {
		case p.now < s.time: // rows that were never to change again have been forgotten
			s.drop(nil)
		case !s.alarm.Rings(p.now):
			continue
		case s.loan != nil:
			s.loan.fallBehind()
			s.alarm = graph.NoAlarm
		default:
			p.markDue(s)
		}
		rang = true
	}
	return rang
}

func (p *Pipeline) clockTime() int64 { return max(p.Clock().UnixMilli(), 0) }

// follow has a new shape's alarm looked at from now on.
func (p *Pipeline) follow(s *Shape) {
	if len(p.timed) == 0 {
		p.now = p.clockTime()
	}
	p.timed[s] = struct{}{}
}

// setTime comes before each step that opens or pushes.
func (s *Shape) setTime() {
	if s.plan.Timed {
		s.time = s.pipeline.now
		s.graph.SetTime(s.time)
	}
}

// setAlarm follows each step.
func (s *Shape) setAlarm() {
	if s.plan.Timed {
		s.alarm = s.graph.Alarm()
	}
}

// NextTick returns when Tick should next be called, if ever. Values that change all the time may wait for an interval.
func (p *Pipeline) NextTick(interval time.Duration) (_ time.Time, ever bool) {
	if len(p.timed) == 0 {
		return time.Time{}, false
	}
	next := int64(graph.Never)
	for s := range p.timed {
		next = min(next, s.alarm.Due)
		if s.alarm.Restless != graph.Never {
			next = min(next, max(s.alarm.Restless, s.time+interval.Milliseconds()))
		}
	}
	return time.UnixMilli(next), true
}
