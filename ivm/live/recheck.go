package live

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"runtime/debug"
	"time"
)

// recheckTimeout is how long the Args of a stream's views may take together when they run again. With the
// default interval, it keeps a stream from outliving its permission by more than a minute.
const recheckTimeout = 30 * time.Second

// recheckClock says when a stream's Args are to run again.
type recheckClock struct {
	interval time.Duration
	due      *time.Timer
	checked  time.Time // every view has been allowed by a run of Args that began no earlier
	running  time.Time // what checked will be after the recheck under way; zero if there is none
}

func newRecheckClock(interval time.Duration, checked time.Time) recheckClock {
	return recheckClock{interval: interval, due: time.NewTimer(interval - time.Since(checked)), checked: checked}
}

func (c *recheckClock) overdue() bool { return time.Since(c.checked)-recheckTimeout >= c.interval }

func (c *recheckClock) finish() {
	c.checked, c.running = c.running, time.Time{}
	c.schedule()
}

func (c *recheckClock) schedule() {
	if c.running.IsZero() {
		c.due.Reset(c.interval - time.Since(c.checked))
	}
}

// backdate takes in views that were allowed a while ago, and have since waited to open or for a slow client.
func (c *recheckClock) backdate(checked time.Time) {
	if checked.Before(c.running) {
		c.running = checked
	}
	if checked.Before(c.checked) {
		c.checked = checked
		c.schedule()
	}
}

// verdict is what Args said of one feed.
type verdict struct {
	feed      *feed
	statement statement
	err       error
}

// startRecheck runs Args on a goroutine of its own, so that a slow one holds up neither events nor the end
// of the stream. The channel receives the outcome, or a failure of every view if that is late.
func (s *stream) startRecheck(ctx context.Context) <-chan []verdict {
	s.clock.running = time.Now()
	outcome := make(chan []verdict, 1)
	var late []verdict
	for _, f := range s.feeds {
		if f.view != nil {
			late = append(late, verdict{feed: f, err: fmt.Errorf("the stream's Args took over %v", recheckTimeout)})
		}
	}
	ctx, cancel := context.WithTimeout(ctx, recheckTimeout)
	inTime := context.AfterFunc(ctx, func() { outcome <- late })
	go func() {
		defer cancel()
		var verdicts []verdict
		for _, v := range late {
			verdicts = append(verdicts, s.reauthorize(ctx, v.feed))
			if ctx.Err() != nil {
				return
			}
		}
		if inTime() {
			outcome <- verdicts
		}
	}()
	return outcome
}

// reauthorize turns a panic into a failure, since no HTTP server is above this goroutine to recover it.
func (s *stream) reauthorize(ctx context.Context, f *feed) (v verdict) {
	v.feed = f
	defer func() {
		if cause := recover(); cause != nil {
			v.err = fmt.Errorf("panic in Args: %v\n%s", cause, debug.Stack())
		}
	}()
	v.statement, v.err = s.handler.authorize(ctx, s.request, f.target)
	return v
}

// enforce ends the views that Args did not allow, and moves those whose arguments have changed.
func (s *stream) enforce(ctx context.Context, verdicts []verdict) (changed bool) {
	for _, v := range verdicts {
		switch f := v.feed; {
		case f.view == nil: // the client has closed it meanwhile
			continue
		case v.err != nil:
			f.refuse(s.handler.conceal(ctx, f.name, v.err))
		case !v.statement.equal(f.statement):
			s.move(ctx, v)
		default:
			continue
		}
		changed = true
	}
	return changed
}

func (s *stream) move(ctx context.Context, v verdict) {
	if s.handler.open(ctx, v.feed, v.statement) != nil {
		v.feed.refuse(errMoved) // after a mere failure, a client would keep the old arguments' rows
	}
}

// endOf returns the time after which a recheck ends a stream with credentials, since only a new request passes through
// middleware again. The times are spread, so that clients do not all come back together. Other streams get none.
func endOf(r *http.Request) time.Time {
	const leastAge = 10 * time.Minute
	if r.Header.Get("Cookie") == "" && r.Header.Get("Authorization") == "" {
		return time.Time{}
	}
	return time.Now().Add(leastAge + rand.N(leastAge/2))
}
