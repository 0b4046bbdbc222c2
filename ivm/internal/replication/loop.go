// Package replication is what publishers and followers share, whatever they talk to: a goroutine that
// tries again, the wait for its progress, and the database that a follower writes to.
package replication

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/freshet-db/freshet/internal/engine"
	"github.com/freshet-db/freshet/ivm"
)

// ErrStopped is the error of waiting for a loop that has been halted.
var ErrStopped = errors.New("the follower has been closed")

// The pause between attempts starts at RetryAfter, and doubles while they fail.
const (
	RetryAfter     = 100 * time.Millisecond
	maxPause       = time.Second
	maxCostlyPause = 30 * time.Second
)

// Loop repeats an attempt on a goroutine of its own. Set its fields, then call Start.
type Loop struct {
	// Subject names the other side in errors.
	Subject string
	// Costly reports whether an attempt that failed so has done much work in vain. All such failures count as one cause.
	Costly func(error) bool

	log     *slog.Logger
	stop    context.CancelFunc
	done    chan struct{}
	err     error                         // set before done is closed
	trouble atomic.Pointer[error]         // why the last attempt failed, until one makes progress
	moved   atomic.Pointer[chan struct{}] // closed by Notify; nil while nobody waits
}

type transient struct{ error }

func (t transient) Unwrap() error { return t.error }

// Transient marks a failure that trying again may mend.
func Transient(err error) error { return transient{err} }

// Start repeats attempt until Halt, the engine's end or an error that is not Transient. Then it calls finish
// with that error, if any.
func (l *Loop) Start(e *engine.Engine, log *slog.Logger, attempt func(context.Context) error, finish func(cause error) error) {
	ctx, stop := context.WithCancel(context.Background())
	l.log, l.stop, l.done = log, stop, make(chan struct{})
	go func() {
		select {
		case <-e.Done():
			stop()
		case <-ctx.Done():
		}
	}()
	go func() {
		defer close(l.done)
		defer stop()
		if err := l.repeat(ctx, attempt); err != nil {
			l.err = fmt.Errorf("%s: %w", l.Subject, err)
			l.log.Error("freshet: replication has stopped", "error", err)
		}
		if err := finish(l.err); err != nil {
			l.err = errors.Join(l.err, err)
		}
	}()
}

func (l *Loop) repeat(ctx context.Context, attempt func(context.Context) error) error {
	for pause := RetryAfter; ; {
		err := attempt(ctx)
		_, passing := errors.AsType[transient](err)
		switch {
		case ctx.Err() != nil || errors.Is(err, ivm.ErrClosed):
			return nil
		case err == nil:
			pause = RetryAfter
			continue
		case !passing && !errors.Is(err, ivm.ErrBusy) && !errors.Is(err, ivm.ErrReplaced):
			return err
		}
		last := l.trouble.Swap(&err)
		switch {
		case last == nil:
			pause = RetryAfter
		case l.Costly(err):
			pause = min(2*pause, maxCostlyPause)
		default:
			pause = min(2*pause, maxPause)
		}
		if last == nil || !l.sameCause(*last, err) {
			l.log.Warn("freshet: replication is held up, and will go on when it can", "cause", err)
		}
		if Sleep(ctx, pause) != nil {
			return nil
		}
	}
}

func (l *Loop) sameCause(a, b error) bool {
	return a.Error() == b.Error() || l.Costly(a) && l.Costly(b)
}

// Sleep waits for a time, or returns the context's error.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}

// Trouble returns why the last attempt failed, or nil after Recover.
func (l *Loop) Trouble() error {
	if trouble := l.trouble.Load(); trouble != nil {
		return *trouble
	}
	return nil
}

// Recover notes that an attempt is making progress.
func (l *Loop) Recover() { l.trouble.Store(nil) }

// Err returns why the loop has stopped or is held up, if it has or is.
func (l *Loop) Err() error {
	select {
	case <-l.done:
		return cmp.Or(l.err, ErrStopped)
	default:
		return l.Trouble()
	}
}

// Notify has every Await look again.
func (l *Loop) Notify() {
	if moved := l.moved.Swap(nil); moved != nil {
		close(*moved)
	}
}

// Await calls reached now and after each Notify, until it says yes or fails.
func (l *Loop) Await(ctx context.Context, reached func() (bool, error)) error {
	for {
		moved := l.nextMove()
		if ok, err := reached(); ok || err != nil {
			return err
		}
		select {
		case <-moved:
		case <-l.done:
			return l.Err()
		case <-ctx.Done():
			if trouble := l.Trouble(); trouble != nil {
				return fmt.Errorf("%w: %s: %s", ctx.Err(), l.Subject, trouble.Error())
			}
			return ctx.Err()
		}
	}
}

func (l *Loop) nextMove() <-chan struct{} {
	for {
		if moved := l.moved.Load(); moved != nil {
			return *moved
		}
		l.moved.CompareAndSwap(nil, new(make(chan struct{})))
	}
}

// Done is closed when the loop has stopped.
func (l *Loop) Done() <-chan struct{} { return l.done }

// Halt stops the loop, and returns the error that had stopped it before, if any.
func (l *Loop) Halt() error {
	l.stop()
	<-l.done
	return l.err
}
