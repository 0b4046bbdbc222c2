package replica

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/freshet-db/freshet/internal/sqlite"
	"github.com/freshet-db/freshet/ivm/internal/replication"
	"github.com/freshet-db/freshet/ivm/replica/internal/broker"
	"github.com/freshet-db/freshet/ivm/replica/internal/primary"
	"github.com/freshet-db/freshet/storage/publication"
	"github.com/freshet-db/freshet/storage/upgrade"
)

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
			t.head = broker.Head{}
			return nil
		}
		t.head = last.Head
		if last.Publisher == t.id {
			return nil
		}
		// A source outlasts a term that could store nothing, or each retry would write a claim to the file.
		if t.latest == nil || t.latest.seq != seq || t.latest.head.To != last.To {
			t.closeSource()
		}
		if err := t.file.Read(ctx, t.checkDatabase); err != nil || time.Since(since) >= last.Lease {
			return err
		}
		// Publishers that have no room take turns, so another's turn is no sign of recovery.
		if last := t.loop.Trouble(); last != nil && !isFull(last) {
			t.loop.Recover()
		}
		if err := replication.Sleep(ctx, min(replication.RetryAfter, last.Lease)); err != nil {
			return err
		}
	}
}

var errOtherFile = fmt.Errorf("%w, or to this one before it was unpinned or lost its table _freshet_publisher: "+
	"choose another name, or start over, which replaces the followers' rows", ErrOtherDatabase)

// checkDatabase spares a standby the wait for a stream that it could never take.
func (t *term) checkDatabase(conn *sqlite.Conn) error {
	state, err := upgrade.Pinned(conn)
	if err == nil && len(state.Streams) == 0 {
		state, err = publication.Read(conn)
	}
	// Without the table there is no telling yet: the active publisher makes it again.
	if err == nil && state.Source != 0 && state.Source != t.head.To.Source && !t.options.StartOver {
		return errOtherFile
	}
	return err
}

// claim makes the file ready for a term.
func (t *term) claim(ctx context.Context) error {
	if t.source == nil {
		if err := t.openSource(ctx); err != nil {
			return err
		}
	}
	if s := t.source; s.At == t.head.To && s.At != (primary.Position{}) {
		s.Sent(t.head.Epoch) // only the server's answer was lost
	}
	if t.source.Claimed() {
		return nil
	}
	return t.source.Claim(ctx, t.head.To, t.accept)
}

func (t *term) openSource(ctx context.Context) error {
	err := upgradePinned(ctx, t.file)
	if errors.Is(err, upgrade.ErrInUse) { // the positions that it hands out could not be kept
		return replication.Transient(err)
	}
	if err != nil {
		return err
	}
	t.source, err = primary.Open(t.file, t.engine.Collations(), t.stream, t.options.Tables)
	if err != nil {
		return err
	}
	if err := t.source.Restore(t.head.Epoch, t.head.To); err != nil && !errors.Is(err, fs.ErrNotExist) {
		t.log.Info("freshet: followers will load a snapshot, since the saved copy is of no use", "cause", err)
	}
	return t.source.Verify()
}

// accept refuses a file that cannot be shown to have every commit that the stream has.
func (t *term) accept(file *publication.State) error {
	head := &t.head
	var current bool
	switch stream := file.Find(t.stream); {
	case head.To.Source == 0 || t.options.StartOver:
		return nil
	case file.Source != head.To.Source:
		return errOtherFile
	case head.Seal != "":
		current = stream != nil && stream.Seal == head.Seal
	case head.File == "":
		current = file.Generation >= head.To.Generation && file.LogSeq >= head.To.Commits
	default:
		current = file.Generation >= head.To.Generation && head.File == t.source.FileID
	}
	if current {
		return nil
	}
	return fmt.Errorf("%w: it is a copy or a backup from before the last publisher stopped. "+
		"Publish the original, or start over, which replaces the followers' rows with this file's", ErrBehind)
}

// leave sends what has been read, saves what the next publisher needs, and gives up the lease.
// If that fails, the lease runs out.
func (t *term) leave() {
	if t.source != nil && t.retry(t.flush) {
		t.retry(t.seal)
	}
	if t.source != nil && t.source.Claimed() {
		if err := t.source.Save(); err != nil {
			t.log.Info("freshet: the next publisher will make a snapshot", "cause", err)
		}
	}
	seal := t.head.Seal
	t.retry(func(ctx context.Context) error {
		t.head.Lease, t.head.Seal = 0, seal
		return t.beat(ctx)
	})
}

func (t *term) flush(ctx context.Context) error {
	if t.source.At == (primary.Position{}) {
		return nil
	}
	if t.source.At == t.head.To {
		t.source.Sent(t.head.Epoch)
		return nil
	}
	if t.needsEpoch() {
		return nil // there is no time for its snapshot
	}
	return t.publish(ctx)
}

func (t *term) seal(ctx context.Context) error {
	if seal, err := t.source.Seal(ctx); err == nil { // without one, only this very file may carry on
		t.head.Seal = seal
	}
	return nil
}

// retry repeats a last step for a while, as long as this publisher holds the lease, and reports whether it was done.
// A message that was on its way when the publisher stopped can still get in first.
func (t *term) retry(step func(context.Context) error) bool {
	ctx, cancel := context.WithTimeout(context.Background(), min(t.options.Lease, 10*time.Second))
	defer cancel()
	for t.nc.IsConnected() {
		last, seq, _ := t.to.Last(ctx)
		if last == nil || last.Publisher != t.id || last.Lease == 0 {
			return false
		}
		t.seq, t.head = seq, last.Head
		if step(ctx) == nil {
			return true
		}
		if replication.Sleep(ctx, replication.RetryAfter) != nil {
			return false
		}
	}
	return false
}
