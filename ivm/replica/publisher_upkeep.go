package replica

import (
	"cmp"
	"context"
	"time"

	"github.com/freshet-db/freshet/internal/sqlite"
	"github.com/freshet-db/freshet/ivm/replica/internal/broker"
	"github.com/freshet-db/freshet/ivm/replica/internal/primary"
	"github.com/freshet-db/freshet/ivm/replica/internal/record"
	"github.com/freshet-db/freshet/storage/table"
)

// upkeep sees to it that a new follower can always start, and that what none needs is removed. Its
// chores run in the background, one at a time, so that batches and signs of life go on.
type upkeep struct {
	finished chan outcome    // nil unless a chore is running
	running  context.Context // ends with the chore
	cancel   context.CancelFunc

	healthy  bool // a new follower has been able to start in this term
	surveyed time.Time
	unusable bool  // something that the newest snapshot needs is gone
	since    int64 // bytes in the stream after the newest snapshot
}

// outcome is the result of a chore. If it made no snapshot, it was a survey.
type outcome struct {
	made     *broker.Snapshot
	unusable bool
	since    int64
	err      error
}

func (t *term) wantsSnapshot() bool {
	newest := &t.head.Snapshot
	return t.finished == nil && (t.unusable || newest.Epoch != t.head.Epoch || t.since > max(t.options.Retain, newest.Bytes))
}

func (t *term) startChore(ctx context.Context, chore func(context.Context) outcome) {
	finished := make(chan outcome, 1)
	ctx, cancel := context.WithCancel(ctx)
	t.finished, t.running, t.cancel = finished, ctx, cancel
	go func() {
		defer cancel()
		finished <- chore(ctx)
	}()
}

// abandon ends the running chore, if there is one.
func (t *term) abandon() {
	if t.finished != nil {
		t.cancel()
		<-t.finished
		t.finished = nil
	}
}

// startSnapshot hands a chore a fork that is at the last batch.
func (t *term) startSnapshot(ctx context.Context, fork table.Fork) {
	catalog, seq, head := t.source.Catalog, t.seq, t.head
	t.since, t.unusable = 0, false
	t.startChore(ctx, func(ctx context.Context) outcome {
		made, err := upload(ctx, t.to, fork.Conn(), catalog, seq, &head)
		return outcome{made: &made, err: cmp.Or(fork.Close(), err)}
	})
}

func upload(ctx context.Context, out *broker.Stream, conn *sqlite.Conn, catalog *primary.Catalog, seq uint64, head *broker.Head) (s broker.Snapshot, err error) {
	shelf, err := out.Shelf(ctx)
	if err == nil {
		s, err = shelf.Begin(ctx, seq, head)
	}
	if err != nil {
		return s, network(err)
	}
	add := func(piece []byte) error { return network(shelf.Add(ctx, &s, piece)) }
	rows := record.Writer{Size: broker.PieceSize, Flush: add}
	if err = add(catalog.Definitions); err == nil {
		err = catalog.WriteAll(conn, &rows)
	}
	if rest := rows.Rest(); err == nil && len(rest) > 0 {
		err = add(rest)
	}
	return s, err
}

// startSurvey checks now and then that no operator or limit has removed what the newest snapshot needs.
func (t *term) startSurvey(ctx context.Context) {
	if t.finished != nil || time.Since(t.surveyed) < t.options.Lease {
		return
	}
	t.surveyed = time.Now()
	newest := t.head.Snapshot
	t.startChore(ctx, func(ctx context.Context) outcome {
		shelf, err := t.to.Shelf(ctx)
		if err != nil {
			return outcome{err: network(err)}
		}
		usable, since, err := shelf.Survey(ctx, &newest)
		return outcome{unusable: !usable, since: since, err: network(err)}
	})
}

// conclude acts on a chore's outcome. A new snapshot is announced before anything is removed, and the
// one before it stays, for followers that are loading it or are a little behind.
func (t *term) conclude(ctx context.Context, done outcome) error {
	t.finished = nil
	if done.err != nil {
		return done.err
	}
	if done.made == nil {
		t.unusable, t.since = done.unusable, max(t.since, done.since)
		if !t.wantsSnapshot() {
			t.markHealthy()
		}
		return nil
	}
	previous := t.head.Snapshot
	t.head.Snapshot = *done.made
	if err := t.beat(ctx); err != nil {
		return err
	}
	t.markHealthy()
	if previous.ID == "" {
		return nil
	}
	t.startChore(ctx, func(ctx context.Context) outcome {
		shelf, err := t.to.Shelf(ctx)
		if err == nil {
			err = shelf.Trim(ctx, &previous)
		}
		return outcome{err: network(err)}
	})
	return nil
}

// markHealthy ends the backoff. A stored batch does not, since the snapshot after it may fail every time.
func (t *term) markHealthy() {
	if !t.healthy {
		t.healthy = true
		t.loop.Recover()
		t.log.Info("freshet: publishing")
	}
}

// shortage is where a publisher last ran out of room.
type shortage struct {
	seq      uint64 // of the stream's last message
	snapshot string // the ID of the newest
	again    bool   // it had run out before with the same snapshot, so nothing older is left to remove
}

// noteShortage follows a term that ran out of room, and frees what a new follower does not need.
func (t *term) noteShortage(ctx context.Context) {
	t.abandon()
	// The term's own head may name a snapshot that it failed to announce.
	last, _, err := t.to.Last(ctx)
	if err != nil {
		return // the next term meets the same failure, and reports it
	}
	_ = t.to.Reclaim(ctx, t.seq, false) // if it fails, makeRoom comes to try, and reports why
	var newest string
	if last != nil {
		newest = last.Snapshot.ID
	}
	t.shortage = shortage{seq: t.seq, snapshot: newest, again: newest == "" || newest == t.shortage.snapshot}
}

// makeRoom gives up the newest snapshot and its batches for a new snapshot, if freeing less did not help.
// It comes at the start of a term, so that followers have had the pause in which to read those batches.
func (t *term) makeRoom(ctx context.Context) error {
	if !t.shortage.again || t.shortage.seq != t.seq {
		return nil
	}
	t.head.Snapshot = broker.Snapshot{}
	if t.head.More {
		t.head.Schema = "" // the unfinished batch may never fit, so begin an epoch in its place
	}
	return network(t.to.Reclaim(ctx, t.seq, true))
}
