package pipeline

import (
	"slices"
	"time"
)

// Span is how often something was timed, and how long that took in all.
type Span struct {
	Count int64
	Time  time.Duration
}

func (s *Span) add(took time.Duration) {
	s.Count++
	s.Time += took
}

// Times is where time has gone. Pushes has them all only while the pipeline's TimesPushes is set.
type Times struct {
	Pushes   Span
	Openings Span // of partitions: first results and rebuilds, finished or not
	Runs     Span // by SQLite, also while it stands in for a build
	// Parallel is how many of the pipeline's pushes were shared out among several goroutines.
	Parallel int64
}

// Total returns the sum of the times.
func (t Times) Total() time.Duration { return t.Pushes.Time + t.Openings.Time + t.Runs.Time }

// Times returns those of all queries, open or closed.
func (p *Pipeline) Times() Times { return p.times }

// Times returns those of the queries that can share q's operators. They outlast a rebuild.
func (q *Query) Times() Times { return q.variant.times }

// NoteRun counts a run of a query by SQLite.
func (p *Pipeline) NoteRun(q *Query, took time.Duration) {
	p.times.Runs.add(took)
	q.variant.times.Runs.add(took)
}

var epoch = time.Now()

// Uptime reads the monotonic clock alone, which costs half of what time.Now does. It is above 0.
func Uptime() time.Duration { return time.Since(epoch) + 1 }

// timedEvery keeps the clock, which costs a tenth of a small push, off most pushes that nobody is timing.
const timedEvery = 64

// startPush returns the time, or 0 if this push is not to be timed.
func (s *Shape) startPush() time.Duration {
	if s.pipeline.TimesPushes || s.pushes%timedEvery == 0 {
		return Uptime()
	}
	return 0
}

func (s *Shape) notePush(took time.Duration) {
	s.timed.add(took)
	s.pipeline.times.Pushes.add(took)
	for _, u := range s.users {
		u.times.Pushes.add(took)
	}
}

// user is a variant that has results in a shape. Different texts can come to one plan.
type user struct {
	*variant
	results int
}

func (s *Shape) countUser(v *variant, by int) {
	at := slices.IndexFunc(s.users, func(u user) bool { return u.variant == v })
	if at < 0 {
		at, s.users = len(s.users), append(s.users, user{variant: v})
	}
	s.users[at].results += by
	if s.users[at].results == 0 {
		s.users = slices.Delete(s.users, at, at+1)
	}
}
