package replica

import (
	"context"
	"time"

	"github.com/freshet-db/freshet/internal/sqlite"
	"github.com/freshet-db/freshet/ivm/replica/internal/broker"
	"github.com/freshet-db/freshet/ivm/replica/internal/primary"
	"github.com/freshet-db/freshet/ivm/replica/internal/record"
)

// upkeep sees to it that a new follower can always start, and that what none needs is removed. Its
// chores run in the background, one at a time, so that batches and signs of life go on.
type upkeep struct {
	finished chan outcome // nil unless a chore is running
	cancel   context.CancelFunc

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
	ctx, t.cancel = context.WithCancel(ctx)
	t.finished = finished
	go func() { finished <- chore(ctx) }()
}

// abandon ends the running chore, if there is one.
func (t *term) abandon() {
	if t.finished != nil {
		t.cancel()
		<-t.finished
	}
}

// startSnapshot hands the connection to a chore, with the read transaction of the last batch still open.
func (t *term) startSnapshot(ctx context.Context) error {
	next, err := t.file.Connect()
	if err != nil {
		return err
	}
	conn, catalog, seq, head := t.conn, t.catalog, t.seq, t.head
	t.conn, t.version, t.since, t.unusable = next, 0, 0, false
	t.startChore(ctx, func(ctx context.Context) outcome {
		defer conn.Close()
		made, err := upload(ctx, t.to, conn, catalog, seq, &head)
		return outcome{made: &made, err: err}
	})
	return nil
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
	t.cancel()
	if t.finished = nil; done.err != nil {
		return done.err
	}
	if done.made == nil {
		t.unusable, t.since = done.unusable, max(t.since, done.since)
		return nil
	}
	previous := t.head.Snapshot
	t.head.Snapshot = *done.made
	t.head.From, t.head.Part, t.head.Begins = t.head.To, 0, false
	if err := t.send(ctx, nil, func() {}); err != nil || previous.ID == "" {
		return err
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
