package replica

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/freshet-db/freshet/internal/engine"
	"github.com/freshet-db/freshet/ivm"
	"github.com/freshet-db/freshet/ivm/replica/internal/broker"
)

// DefaultStream is the stream's name unless an option gives another.
const DefaultStream = "freshet"

// The pause before looking at the stream again starts at retryAfter, and doubles while attempts fail.
const (
	retryAfter   = 100 * time.Millisecond
	maxPause     = time.Second
	maxFullPause = 30 * time.Second // an attempt that runs out of room may have sent most of a snapshot
)

// worker is the goroutine of a publisher or a follower.
type worker struct {
	nc     *nats.Conn
	stream string
	engine *engine.Engine
	log    *slog.Logger

	stop    context.CancelFunc
	done    chan struct{}
	err     error                 // set before done is closed
	trouble atomic.Pointer[error] // why the last attempt failed, until one makes progress
}

func (w *worker) init(nc *nats.Conn, stream string) error {
	if nc == nil {
		return errors.New("the NATS connection is nil")
	}
	w.nc, w.stream, w.done = nc, cmp.Or(stream, DefaultStream), make(chan struct{})
	return broker.CheckName(w.stream)
}

// remote marks a failure to reach NATS, or to find there what is needed. Trying again may mend it.
type remote struct{ error }

func (r remote) Unwrap() error { return r.error }

// network marks an error of the broker as remote.
func network(err error) error {
	if err == nil || errors.Is(err, broker.ErrForeign) || errors.Is(err, broker.ErrFormat) || errors.Is(err, broker.ErrRefused) {
		return err
	}
	return remote{err}
}

// start repeats attempt until it is stopped or meets a lasting error, and then calls finish.
func (w *worker) start(db *ivm.DB, attempt func(context.Context) error, finish func()) {
	w.engine = engine.Of(db)
	w.log = w.engine.Logger().With("stream", w.stream)
	ctx, stop := context.WithCancel(context.Background())
	w.stop = stop
	go func() {
		select {
		case <-w.engine.Done():
			stop()
		case <-ctx.Done():
		}
	}()
	go func() {
		defer close(w.done)
		defer stop()
		defer finish()
		if err := w.repeat(ctx, attempt); err != nil {
			w.err = fmt.Errorf("stream %q: %w", w.stream, err)
			w.log.Error("freshet: replication has stopped", "error", err)
		}
	}()
}

func (w *worker) repeat(ctx context.Context, attempt func(context.Context) error) error {
	for pause := retryAfter; ; {
		err := attempt(ctx)
		_, transient := errors.AsType[remote](err)
		switch {
		case ctx.Err() != nil || errors.Is(err, ivm.ErrClosed):
			return nil
		case w.nc.IsClosed():
			return errors.Join(nats.ErrConnectionClosed, w.nc.LastError())
		case err == nil:
			pause = retryAfter
			continue
		case !transient && !errors.Is(err, ivm.ErrBusy) && !errors.Is(err, ivm.ErrReplaced):
			return err
		}
		last := w.trouble.Swap(&err)
		switch {
		case last == nil:
			pause = retryAfter
		case isFull(err):
			pause = min(2*pause, maxFullPause)
		default:
			pause = min(2*pause, maxPause)
		}
		if last == nil || !sameCause(*last, err) {
			w.log.Warn("freshet: replication is held up, and will go on when it can", "cause", err)
		}
		if sleep(ctx, pause) != nil {
			return nil
		}
	}
}

func isFull(err error) bool { return errors.Is(err, broker.ErrFull) }

// sameCause takes every lack of room as one, since the server's words depend on which write it refused.
func sameCause(a, b error) bool { return a.Error() == b.Error() || isFull(a) && isFull(b) }

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}

// halt stops the goroutine, and returns the error that had stopped it before, if any.
func (w *worker) halt() error {
	w.stop()
	<-w.done
	return w.err
}
