package replica

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"time"

	"github.com/freshet-db/freshet/ivm/internal/replication"
	"github.com/freshet-db/freshet/ivm/replica/internal/broker"
	"github.com/freshet-db/freshet/storage/table"
)

// emptyEvery is the least time before a batch that only moves the position, as after a write to an unpublished table.
const emptyEvery = 20 * time.Millisecond

// errUnclaimed ends a term whose claim has been dropped or overwritten. The next makes another, if it may.
var errUnclaimed = errors.New("the claim on the file is lost")

// term is a publisher's unbroken hold on the stream. Any failure ends it, and the next term learns from
// the stream what was stored, so nothing is sent twice or left out.
type term struct {
	*Publisher
	to   *broker.Stream
	seq  uint64      // of the stream's last message
	head broker.Head // of that message
	sent time.Time

	upkeep
}

func (t *term) run(ctx context.Context) error {
	t.head.Publisher, t.head.Lease, t.head.File, t.head.Seal = t.id, t.options.Lease, t.source.FileID, ""
	for {
		err := t.step(ctx)
		if errors.Is(err, errUnclaimed) {
			return replication.Sleep(ctx, replication.RetryAfter)
		}
		if err != nil {
			return err
		}
		if err := t.wait(ctx); err != nil {
			return err
		}
	}
}

func (t *term) end() {
	t.active.Store(false)
	t.abandon()
}

// due returns when the next message must go, even if nothing more is committed.
func (t *term) due() time.Time {
	if t.source.At != t.head.To {
		return t.sent.Add(emptyEvery)
	}
	return t.sent.Add(t.options.Lease / broker.Beats)
}

// wait returns when there may be something to do.
func (t *term) wait(ctx context.Context) error {
	until, deadline := ctx, t.due()
	if t.finished != nil {
		until = t.running
	} else if t.wantsSnapshot() {
		deadline = time.Now().Add(emptyEvery)
	}
	until, cancel := context.WithDeadline(until, deadline)
	defer cancel()
	t.source.Store.Wait(until)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	select {
	case done := <-t.finished:
		return t.conclude(ctx, done)
	default:
		return nil
	}
}

// step sends what has been committed since the last batch, or a sign of life if one is due.
func (t *term) step(ctx context.Context) error {
	store := t.source.Store
	defer store.Release()
	due := !time.Now().Before(t.due())
	if due && !t.source.Claimed() {
		return errUnclaimed
	}
	changed := store.Changed()
	var fork table.Fork
	if t.wantsSnapshot() {
		var err error
		fork, err = store.Fork()
		if err != nil && !errors.Is(err, table.ErrLater) && !errors.Is(err, table.ErrOvertaken) {
			return err
		}
	}
	if fork == nil && !changed && !due {
		return nil
	}
	err := t.forward(ctx, due || fork != nil)
	switch {
	case fork != nil && err == nil:
		t.startSnapshot(ctx, fork)
	case fork != nil:
		_ = fork.Close() // nothing was read
	case err == nil && !t.wantsSnapshot():
		t.startSurvey(ctx)
	}
	return err
}

// forward reads the file, and publishes what followers need, or in any case if a message is due.
func (t *term) forward(ctx context.Context, due bool) error {
	s := t.source
	claimed, err := s.Read()
	if err != nil || !claimed {
		return cmp.Or(err, errUnclaimed)
	}
	for !s.Prepare() {
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if !t.sent.IsZero() && time.Since(t.sent) >= t.options.Lease/broker.Beats {
			if err := t.beat(ctx); err != nil {
				return err
			}
		}
	}
	if !due && !t.needsEpoch() && s.Unsent.Records.Len() == 0 && time.Now().Before(t.due()) {
		return nil
	}
	if err := t.publish(ctx); err != nil {
		return err
	}
	t.active.Store(true)
	return nil
}

// needsEpoch reports whether the unsent batch cannot lead followers on from the stream's last.
func (t *term) needsEpoch() bool {
	unsent := &t.source.Unsent
	return unsent.Lost || unsent.Epoch != t.head.Epoch || unsent.From != t.head.To || t.source.Catalog.Digest != t.head.Schema
}

func (t *term) publish(ctx context.Context) error {
	s, next := t.source, t.head
	data := s.Unsent.Records.Bytes()
	next.From, next.To, next.Time, next.Begins = t.head.To, s.At, s.ReadAt, t.needsEpoch()
	if next.Begins {
		next.Source, next.Epoch, next.Schema = cmp.Or(next.Source, s.At.Source), rand.Text(), s.Catalog.Digest
		data = nil
	}
	if err := t.send(ctx, next, data); err != nil {
		return err
	}
	s.Sent(next.Epoch)
	return nil
}

// beat appends a message that has the head and moves nothing.
func (t *term) beat(ctx context.Context) error {
	next := t.head
	next.From, next.Begins = next.To, false
	return t.send(ctx, next, nil)
}

// send appends a batch in parts that the server takes. Only the last part moves the position.
func (t *term) send(ctx context.Context, next broker.Head, data []byte) error {
	for i := 0; i == 0 || len(data) > 0; i++ {
		part := data[:min(len(data), t.to.PartSize)]
		data = data[len(part):]
		head := next
		head.Part, head.More = i, len(data) > 0
		if head.More {
			head.To, head.Time = t.head.To, t.head.Time
		}
		if err := t.to.Append(ctx, t.seq, &head, part); err != nil {
			return network(err)
		}
		t.seq, t.head, t.sent, t.since = t.seq+1, head, time.Now(), t.since+int64(len(part))
	}
	return nil
}
