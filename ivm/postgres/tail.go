package postgres

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pglogrepl"

	"github.com/freshet-db/freshet/ivm/postgres/internal/catalog"
	"github.com/freshet-db/freshet/ivm/postgres/internal/rows"
	"github.com/freshet-db/freshet/ivm/postgres/internal/server"
	"github.com/freshet-db/freshet/ivm/postgres/internal/wal"
	"github.com/freshet-db/freshet/storage/mirror"
)

const (
	saveEvery  = 2 * time.Second // for a named slot, which follows only what has reached the disk
	flushAfter = 2 * time.Millisecond
)

// tail applies the stream. Transactions that are already waiting make one step, and share its look at the catalog.
type tail struct {
	*session
	stream *wal.Stream
	writer *rows.Writer
	events []wal.Event // received, and not yet handled

	open    *pglogrepl.BeginMessage // of the transaction that is being sent
	xids    []uint32                // of those in this step
	changes int64                   // in this step
	urged   bool                    // the server wants a reply
	indexed *catalog.Catalog        // whose indexes the copies have
	seen    catalog.Stamp           // by the last look
	saved   checkpoint              // that no power cut can undo

	goals []goal // in order
	noted uint64 // the last call of Sync that has a goal
	flush *time.Timer
}

// goal is the position that answers the calls of Sync up to a number.
type goal struct {
	number uint64
	at     pglogrepl.LSN
}

// tail returns only with an error.
func (s *session) tail(ctx context.Context) error {
	stream, err := wal.Start(ctx, s.replication, s.slot, s.request.Publication, max(s.at.Reached, s.awaited.At), s.pace())
	if err != nil {
		return streamError(err)
	}
	defer stream.Close()
	t := &tail{session: s, stream: stream, writer: rows.NewWriter(s.conn, s.catalog), saved: s.at, flush: time.NewTimer(pollEvery)}
	poll, save := time.NewTicker(pollEvery), time.NewTicker(saveEvery)
	defer poll.Stop()
	defer save.Stop()
	defer t.flush.Stop()
	defer t.saveIfStopped(ctx)
	err = errors.Join(t.look(ctx), t.measureSlot(ctx))
	for err == nil {
		if err := t.settle(ctx); err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case events, ok := <-stream.Events:
			err = t.receive(events, ok)
			if err == nil {
				err = t.drain(ctx)
			}
		case <-s.asking:
			if s.asked.Load() > t.noted {
				err = t.look(ctx)
			}
		case <-poll.C:
			err = t.look(ctx)
		case <-t.flush.C:
			err = t.flushWAL(ctx)
		case <-save.C:
			err = errors.Join(t.save(ctx), t.measureSlot(ctx))
		}
	}
	return err
}

// pace is the least time between steps under load. Each step has a look at the catalog, which costs the server a
// little for each table and partition. With hundreds of those, the looks would otherwise take a whole core.
func (s *session) pace() time.Duration {
	const perRelation = 10 * time.Microsecond
	return min(perRelation*time.Duration(len(s.catalog.Leaves())), pollEvery)
}

// streamError takes a refusal for a gap, such as WAL that is gone, unless it is of a kind that passes: of the
// connection, of resources, of an operator, or of a slot that its last user still has.
func streamError(err error) error {
	code := server.Code(err)
	if code == "" || code == server.ObjectInUse || strings.HasPrefix(code, "08") || strings.HasPrefix(code, "53") || strings.HasPrefix(code, "57") {
		return err
	}
	return fmt.Errorf("%w: %w", errGap, err)
}

func (t *tail) receive(events []wal.Event, ok bool) error {
	if !ok {
		return streamError(t.stream.Err())
	}
	t.events = events
	return nil
}

// drain handles what has been received. The first change to a copy begins a step.
func (t *tail) drain(ctx context.Context) error {
	for len(t.events) > 0 {
		if t.changesCopy(t.events[0]) {
			if err := t.step(ctx); err != nil {
				return err
			}
		} else if err := t.handle(ctx, nil); err != nil {
			return err
		}
	}
	return nil
}

func (t *tail) changesCopy(e wal.Event) bool {
	return t.awaited == commit{} && t.writer.Changes(e.Message)
}

// await returns once an event is at hand, or at the timeout, which may be nil.
func (t *tail) await(ctx context.Context, timeout <-chan time.Time) error {
	if len(t.events) > 0 {
		return nil
	}
	select {
	case <-ctx.Done():
		return ctx.Err()
	case events, ok := <-t.stream.Events:
		return t.receive(events, ok)
	case <-timeout:
		return nil
	}
}

// handle takes the next event, and waits for one if need be. Outside a step tx is nil.
func (t *tail) handle(ctx context.Context, tx mirror.Tx) error {
	if err := t.await(ctx, nil); err != nil {
		return err
	}
	e := t.events[0]
	t.events = t.events[1:]
	switch m := e.Message.(type) {
	case nil:
		return t.keepalive(e.Keepalive)
	case *pglogrepl.RelationMessage:
		return t.writer.Describe(m)
	case *pglogrepl.BeginMessage:
		t.open = m
	case *pglogrepl.CommitMessage:
		return t.commit(m, tx != nil)
	default:
		if t.changesCopy(e) {
			t.changes++
			return t.writer.Write(ctx, tx, m)
		}
	}
	return nil
}

var errDiverged = fmt.Errorf("%w: the server has another history", errGap)

func (t *tail) commit(m *pglogrepl.CommitMessage, inStep bool) error {
	this := commit{m.CommitLSN, m.CommitTime.UnixMicro()}
	if t.awaited != (commit{}) && t.awaited != this {
		return errDiverged
	}
	if inStep {
		t.xids = append(t.xids, t.open.Xid)
	}
	t.at.Last, t.at.Reached = this, m.TransactionEndLSN
	t.open, t.awaited = nil, commit{}
	return nil
}

// keepalive says that every commit before its position has been sent.
func (t *tail) keepalive(k pglogrepl.PrimaryKeepaliveMessage) error {
	t.urged = t.urged || k.ReplyRequested
	switch {
	case t.open != nil:
	case t.awaited == commit{}:
		t.at.Reached = max(t.at.Reached, k.ServerWALEnd)
	case k.ServerWALEnd > t.awaited.At:
		return errDiverged
	}
	return nil
}

// look checks the catalog, and gives the calls of Sync so far their goal.
func (t *tail) look(ctx context.Context) (err error) {
	asked := t.asked.Load()
	t.seen, err = t.check(ctx, t.xids)
	if err != nil || asked == t.noted {
		return err
	}
	if len(t.goals) == 0 {
		t.flush.Reset(flushAfter)
	}
	t.goals, t.noted = append(t.goals, goal{asked, t.seen.End}), asked
	return nil
}

// flushWAL serves a goal that is slow to come.
func (t *tail) flushWAL(ctx context.Context) error {
	if len(t.goals) == 0 {
		return nil
	}
	defer t.flush.Reset(10 * flushAfter)
	return t.flushTo(ctx, t.goals[len(t.goals)-1].at)
}

// save puts the position on disk, with the steps that led to it, so that a named slot may follow it.
func (t *tail) save(ctx context.Context) error {
	if t.options.Slot == "" || t.at == t.saved || t.awaited != (commit{}) {
		return nil
	}
	position, err := t.at.encode()
	if err != nil {
		return err
	}
	if err := t.copy.Store.Save(ctx, position); err != nil {
		return err
	}
	t.stored, t.saved = t.at, t.at
	return nil
}

// saveIfStopped lets the slot of a follower that is being closed hold no more than it must.
func (t *tail) saveIfStopped(ctx context.Context) {
	if ctx.Err() == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), closeTimeout)
	defer cancel()
	_ = t.save(ctx) // the slot then stays where it is
	t.confirm()
}

func (t *tail) confirm() {
	if t.options.Slot == "" {
		t.stream.Confirm(t.at.Reached)
	} else {
		t.stream.Confirm(t.saved.Reached)
	}
}

func (t *tail) measureSlot(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	slots, err := server.Slots(ctx, t.conn, t.slot)
	for _, slot := range slots {
		t.report(func(status *Status) { status.Slot, status.Held = slot.Name, slot.Held })
	}
	return err
}

// settle passes on, between steps, how far the copies are: to the server, to Status and to the calls of Sync.
func (t *tail) settle(ctx context.Context) error {
	if t.indexed != t.catalog {
		if err := t.copy.Store.Reindex(ctx, t.catalog.Definitions()); err != nil {
			return err
		}
		t.indexed = t.catalog
		t.report(func(status *Status) { status.Err = errors.Join(leftOut(t.catalog)...) })
	}
	if t.urged { // a server that is shutting down waits until all is confirmed
		if err := t.save(ctx); err != nil {
			return err
		}
		defer t.stream.Reply()
		t.urged = false
	}
	t.confirm()
	t.loop.Recover()
	t.report(func(status *Status) { status.Position = t.at.Reached.String() })
	for len(t.goals) > 0 && t.goals[0].at <= t.at.Reached {
		t.answered.Store(t.goals[0].number)
		t.goals = t.goals[1:]
		t.loop.Notify()
	}
	return nil
}
