package durable

import (
	"context"
	"sync"
	"time"
)

// TimeSource is where a Clock gets its time and its timers.
type TimeSource interface {
	Now() time.Time
	After(time.Duration) <-chan time.Time
}

// Clock tells a time that never steps back. When its source is set back, it carries on from where it was.
type Clock struct {
	source TimeSource

	mu         sync.Mutex
	read, told time.Time // the source's last reading, and what Now made of it
}

type system struct{}

func (system) Now() time.Time                         { return time.Now() }
func (system) After(d time.Duration) <-chan time.Time { return time.After(d) }

// SystemClock is the process's clock.
var SystemClock = NewClock(system{})

// NewClock returns a clock on a source.
func NewClock(source TimeSource) *Clock {
	now := source.Now()
	return &Clock{source: source, read: now, told: now.Round(0)}
}

// Now returns the time.
func (c *Clock) Now() time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	read := c.source.Now()
	c.told = c.told.Add(max(read.Sub(c.read), 0)) // Sub uses the monotonic reading, which Round strips
	c.read = read
	if read.Round(0).After(c.told) {
		c.told = read.Round(0)
	}
	return c.told
}

// Sleep waits for d, or returns the cause of the context's end.
func (c *Clock) Sleep(ctx context.Context, d time.Duration) error {
	if d > 0 {
		select {
		case <-c.source.After(d):
		case <-ctx.Done():
		}
	}
	return context.Cause(ctx)
}
