package replica

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"math"
	"time"

	"github.com/freshet-db/freshet/internal/sqlite"
	"github.com/freshet-db/freshet/ivm/replica/internal/broker"
	"github.com/freshet-db/freshet/ivm/replica/internal/primary"
	"github.com/freshet-db/freshet/ivm/replica/internal/record"
	capture "github.com/freshet-db/freshet/storage/capture/triggers"
)

// pollEvery is how often the file is checked for commits. Those that land in between make one batch.
const pollEvery = 2 * time.Millisecond

// term is a publisher's unbroken hold on the stream. Any failure ends it, and the next term learns from
// the stream what was stored, so nothing is sent twice or left out.
type term struct {
	*Publisher
	to   *broker.Stream
	seq  uint64      // of the stream's last message
	head broker.Head // of that message
	sent time.Time

	conn    *sqlite.Conn
	log     *capture.Reader
	catalog *primary.Catalog // nil until the first batch
	version int64            // conn's data_version at the last batch; 0 if there was none
	records record.Writer

	upkeep
}

// await stands by until the stream is free: its publisher is this one, has left, or has let its lease run out.
// Only this machine's clock is read. A wrong guess is safe, since each Append is fenced.
func (t *term) await(ctx context.Context) error {
	var since time.Time
	for {
		last, seq, err := t.to.Last(ctx)
		if err != nil {
			return network(err)
		}
		if seq != t.seq || since.IsZero() {
			t.seq, since = seq, time.Now()
		}
		if last == nil {
			return nil
		}
		if t.head = last.Head; last.Publisher == t.id {
			return nil
		}
		if err := t.checkSource(); err != nil || time.Since(since) >= last.Lease {
			return err
		}
		// Publishers that have no room take turns, so another's turn is no sign of recovery.
		if last := t.trouble.Load(); last != nil && !isFull(*last) {
			t.trouble.Store(nil)
		}
		if err := sleep(ctx, min(retryAfter, last.Lease)); err != nil {
			return err
		}
	}
}

func (t *term) checkSource() error {
	if err := t.file.Verify(); err != nil {
		return err
	}
	log, err := t.conn.Value(capture.HeadSQL)
	if err == nil && uint64(log.Int()) != t.head.To.Log {
		return fmt.Errorf("%w, or to this one before its capture was removed: choose another name, or delete the stream", ErrOtherDatabase)
	}
	return err
}

func (t *term) run(ctx context.Context) error {
	t.head.Publisher, t.head.Lease = t.id, t.options.Lease
	t.records = record.Writer{Size: t.to.PartSize, Flush: func(run []byte) error { return t.send(ctx, run, nil) }}
	poll := time.NewTicker(pollEvery)
	defer poll.Stop()
	for {
		if err := t.step(ctx); err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-poll.C:
		case done := <-t.finished:
			if err := t.conclude(ctx, done); err != nil {
				return err
			}
		}
	}
}

func (t *term) end() {
	t.active.Store(false)
	t.abandon()
	_ = t.conn.Close() // it has only read
}

// step sends what has been committed since the last batch, or a sign of life if one is due.
func (t *term) step(ctx context.Context) error {
	if t.file.Retired() {
		return t.file.Verify()
	}
	due := time.Since(t.sent) >= t.options.Lease/broker.Beats || t.wantsSnapshot()
	version, err := t.conn.Value("PRAGMA data_version")
	if err != nil || version.Int() == t.version && !due {
		return err
	}
	t.version = version.Int()
	now := time.Now().UTC()
	batch, err := t.read(ctx)
	if err != nil {
		return err
	}
	if due || batch.Reset || batch.To != t.head.To {
		if err := t.publish(ctx, batch, now); err != nil {
			return err
		}
		if t.wantsSnapshot() {
			return t.startSnapshot(ctx)
		}
		t.startSurvey(ctx)
	}
	return t.conn.Exec("COMMIT")
}

// read opens a read transaction in which every published table is captured, and returns what has
// happened since the last batch. Reset means that followers need a snapshot.
func (t *term) read(ctx context.Context) (capture.Batch, error) {
	for pinned, missed := false, false; ; pinned = true {
		if err := t.conn.Exec("BEGIN"); err != nil {
			return capture.Batch{}, err
		}
		batch, err := t.log.Read(t.conn, t.head.To, math.MaxInt)
		if err := cmp.Or(t.file.Verify(), err); err != nil {
			return batch, err
		}
		fresh := batch.Reset || t.catalog == nil
		if fresh || pinned {
			if t.catalog, err = primary.Load(t.conn, t.options.Tables); err != nil {
				return batch, err
			}
		}
		_, uncovered := t.catalog.Uncovered(t.log)
		// A table that a view has had captured still needs the pin.
		if missed = missed || uncovered; !uncovered && batch.To.Log != 0 && (pinned || !fresh) {
			batch.Reset = batch.Reset || missed || t.catalog.Digest != t.head.Schema
			return batch, nil
		}
		if err := t.conn.Exec("COMMIT"); err != nil {
			return batch, err
		}
		err = t.file.Write(ctx, func(conn *sqlite.Conn) error {
			_, err := primary.Pin(conn, pinOf(t.stream), t.options.Tables)
			return err
		})
		if err != nil {
			return batch, err
		}
	}
}

func (t *term) publish(ctx context.Context, batch capture.Batch, now time.Time) error {
	h := &t.head
	h.From, h.Part, h.Begins = h.To, 0, batch.Reset
	if batch.Reset {
		if h.Source == 0 {
			h.Source = batch.To.Log
		}
		h.Epoch, h.Schema = rand.Text(), t.catalog.Digest
	} else if err := t.catalog.WriteChanged(t.conn, batch.Tables, &t.records); err != nil {
		return err
	}
	if err := t.send(ctx, t.records.Rest(), func() { h.To, h.Time = batch.To, now }); err != nil {
		return err
	}
	t.active.Store(true)
	return nil
}

// send appends data in parts that the server takes. If the data ends the batch, finish is not nil, and
// brings the head up to date for the last part.
func (t *term) send(ctx context.Context, data []byte, finish func()) error {
	for {
		part := data[:min(len(data), t.to.PartSize)]
		data = data[len(part):]
		if t.head.More = len(data) > 0 || finish == nil; !t.head.More {
			finish()
		}
		if err := t.to.Append(ctx, t.seq, &t.head, part); err != nil {
			return network(err)
		}
		t.seq, t.sent, t.since = t.seq+1, time.Now(), t.since+int64(len(part))
		if t.head.Part++; len(data) == 0 {
			return nil
		}
	}
}
