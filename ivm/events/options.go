package events

import (
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/freshet-db/freshet/internal/durable"
)

// Option changes a default of a consumer or a schedule.
type Option struct{ apply func(*config) }

type config struct {
	lifetime time.Duration
	attempts int
	base     time.Duration
	clock    *durable.Clock
	random   func(n int64) int64 // in [0, n)
}

// Lifetime sets how long the lease lasts unless renewed, which is how long others wait for a holder that
// has died. The default is 15 seconds.
func Lifetime(d time.Duration) Option { return Option{func(c *config) { c.lifetime = d }} }

// Attempts sets how often a consumer tries an event before that becomes a dead letter. The default is 20.
func Attempts(n int) Option { return Option{func(c *config) { c.attempts = n }} }

// Backoff sets the base of a consumer's delays. After its nth failed attempt, it waits between half and
// all of base × 2^(n-1), or of an hour if that is less. The default is a second.
func Backoff(base time.Duration) Option { return Option{func(c *config) { c.base = base }} }

func configure(options []Option) (config, error) {
	c := config{durable.DefaultLifetime, 20, time.Second, durable.SystemClock, rand.Int64N}
	for _, option := range options {
		if option.apply != nil {
			option.apply(&c)
		}
	}
	if c.attempts < 1 || c.base <= 0 {
		return c, fmt.Errorf("attempts and backoff must be positive, not %d and %v", c.attempts, c.base)
	}
	return c, nil
}

func (c config) job(name string) durable.Job {
	return durable.Job{Name: name, Parts: []durable.Part{durable.Streams}, Lifetime: c.lifetime, Clock: c.clock}
}

const maxDelay = time.Hour

// longestDelay returns the most that a consumer waits after so many failed attempts.
func (c config) longestDelay(attempts int) time.Duration {
	switch {
	case attempts < 1:
		return 0
	case c.base > maxDelay>>(attempts-1):
		return maxDelay
	}
	return c.base << (attempts - 1)
}

// delay returns the wait after a failed attempt.
func (c config) delay(attempt int) time.Duration {
	full := c.longestDelay(attempt)
	return full - time.Duration(c.random(int64(full/2)+1))
}
