package replica

import (
	"context"
	"errors"
	"time"

	"github.com/freshet-db/freshet/ivm/internal/replication"
	"github.com/freshet-db/freshet/ivm/replica/internal/broker"
	"github.com/freshet-db/freshet/ivm/replica/internal/record"
	"github.com/freshet-db/freshet/storage/mirror"
)

// Batches that are already waiting are applied as one step, up to these limits.
const (
	stepBytes   = 256 << 10
	stepBatches = 64
)

// errGap ends a tail at a message that does not follow from the one before.
var errGap = errors.New("a gap in the stream")

// tail gathers parts into batches, and batches into steps.
type tail struct {
	*Follower
	next uint64 // the number of the message expected
	part int    // of that message, if its batch goes on

	records []byte     // whole batches, then the parts of an unfinished one
	whole   int        // bytes of records
	batches int        // in those
	to      checkpoint // after those
	last    *broker.Head
}

// tail applies batches for as long as each follows from the last.
func (f *Follower) tail(ctx context.Context, in *broker.Stream, lease time.Duration) error {
	t := &tail{Follower: f, next: f.at.Seq + 1, to: f.at}
	var failed error
	ended := in.Tail(ctx, t.next, lease, func(m *broker.Message, waiting bool) error {
		if err := t.take(m); err != nil {
			return err
		}
		if !waiting || len(t.records) >= stepBytes || t.batches >= stepBatches {
			failed = t.apply(ctx)
		}
		return failed
	})
	if failed == nil {
		failed = t.apply(ctx)
	}
	switch {
	case errors.Is(failed, mirror.ErrAltered):
		f.reload = true
		return replication.Transient(failed)
	case failed != nil:
		return failed
	case errors.Is(ended, errGap):
		return nil
	}
	return network(ended)
}

func (t *tail) take(m *broker.Message) error {
	if m.Seq < t.next { // a server that is behind starts earlier than asked
		return nil
	}
	if m.Seq > t.next || !t.to.precedes(m) || m.Part > 0 && m.Part != t.part {
		return errGap
	}
	if m.Part == 0 {
		t.records = t.records[:t.whole] // drop what a publisher left unfinished
	}
	t.records = append(t.records, m.Data...)
	t.next++
	t.part = m.Part + 1
	if !m.More {
		t.to.Seq, t.to.Position, t.to.Time = m.Seq, m.To, m.Time
		t.whole, t.part, t.last = len(t.records), 0, &m.Head
		t.batches++
	}
	return nil
}

// apply gives the store the whole batches that have been gathered.
func (t *tail) apply(ctx context.Context) error {
	if t.batches == 0 {
		return nil
	}
	// Heartbeats can be read again after a restart, so they cost no write. The stream is trimmed only
	// up to the snapshot before its newest, so one write for each snapshot keeps the stored checkpoint within it.
	var rows int
	if t.whole > 0 || t.last.Snapshot.ID != t.snapshotID {
		position, err := t.to.encode()
		if err != nil {
			return err
		}
		if err := t.copy.Store.Apply(ctx, counted(t.records[:t.whole], position, &rows)); err != nil {
			return err
		}
	}
	t.snapshotID = t.last.Snapshot.ID
	t.advance(t.to, t.last.Lease/broker.Beats, rows, 0)
	unfinished, room := t.records[t.whole:], t.records[:0]
	if cap(room) > 4*stepBytes {
		room = nil
	}
	t.records = append(room, unfinished...)
	t.whole, t.batches = 0, 0
	return nil
}

// counted returns a step that decodes records, and adds their number to n.
func counted(records []byte, to mirror.Position, n *int) mirror.Step {
	return func(tx mirror.Tx) (mirror.Position, error) {
		return to, record.Decode(records, func(c mirror.Change) error {
			*n++
			return tx.Write(c)
		})
	}
}
