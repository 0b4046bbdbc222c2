package replica

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"

	"github.com/nats-io/nats.go"

	"github.com/freshet-db/freshet/internal/engine"
	"github.com/freshet-db/freshet/ivm"
	"github.com/freshet-db/freshet/ivm/internal/replication"
	"github.com/freshet-db/freshet/ivm/replica/internal/broker"
)

// DefaultStream is the stream's name unless an option gives another.
const DefaultStream = "freshet"

// worker is the goroutine of a publisher or a follower.
type worker struct {
	nc     *nats.Conn
	stream string
	engine *engine.Engine
	log    *slog.Logger
	loop   replication.Loop
}

func (w *worker) init(nc *nats.Conn, stream string) error {
	if nc == nil {
		return errors.New("the NATS connection is nil")
	}
	w.nc, w.stream = nc, cmp.Or(stream, DefaultStream)
	w.loop.Subject, w.loop.Costly = fmt.Sprintf("stream %q", w.stream), isFull
	return broker.CheckName(w.stream)
}

// network marks an error of the broker as one that trying again may mend.
func network(err error) error {
	if err == nil || errors.Is(err, broker.ErrForeign) || errors.Is(err, broker.ErrFormat) || errors.Is(err, broker.ErrRefused) {
		return err
	}
	return replication.Transient(err)
}

// start repeats attempt until it is stopped or meets a lasting error, and then calls finish.
func (w *worker) start(db *ivm.DB, attempt func(context.Context) error, finish func(cause error) error) {
	w.engine = engine.Of(db)
	w.log = w.engine.Logger().With("stream", w.stream)
	w.loop.Start(w.engine, w.log, func(ctx context.Context) error {
		err := attempt(ctx)
		if w.nc.IsClosed() && !errors.Is(err, ivm.ErrClosed) {
			return errors.Join(nats.ErrConnectionClosed, w.nc.LastError())
		}
		return err
	}, finish)
}

// isFull tells of an attempt that ran out of room, and so may have sent most of a snapshot.
func isFull(err error) bool { return errors.Is(err, broker.ErrFull) }
