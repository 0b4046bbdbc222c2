package durable

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/jonboulle/clockwork"
	"github.com/stretchr/testify/assert"
)

func TestNeverStepsBack(t *testing.T) {
	source := clockwork.NewFakeClock()
	c := NewClock(source)
	start := c.Now()
	for _, step := range []struct{ by, want time.Duration }{
		{time.Minute, time.Minute},
		{-time.Hour, time.Minute},
		{time.Second, time.Minute + time.Second}, // it does not stand still until the source is back
	} {
		source.Advance(step.by)
		assert.Equal(t, step.want, c.Now().Sub(start))
	}
}

func TestSleepEndsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancelCause(t.Context())
	cause := errors.New("stop")
	cancel(cause)
	assert.Equal(t, cause, SystemClock.Sleep(ctx, time.Hour))
}
