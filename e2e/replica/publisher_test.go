package replica_test

import (
	"context"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/stretchr/testify/require"

	"github.com/freshet-db/freshet/e2e/internal/natstest"
	"github.com/freshet-db/freshet/internal/value"
	"github.com/freshet-db/freshet/ivm"
	"github.com/freshet-db/freshet/ivm/replica"
)

func TestAPublisherResumesAndKeepsItsTableUntilUnpinned(t *testing.T) {
	t.Parallel()
	r := newRig(t, notes)
	p := r.publish(replica.PublishOptions{Lease: time.Hour})
	f := r.follow("")
	require.NoError(t, p.Close())
	require.NoError(t, r.primary.Close())

	r.primary = r.open(r.path)
	r.exec(`INSERT INTO note VALUES (3, 'written while nobody published')`)
	p = r.publish(replica.PublishOptions{}) // the lease was given up, so there is no hour to wait
	r.agree(f, allNotes)
	require.Equal(t, int64(1), f.Status().Snapshots)
	require.Equal(t, int64(1), f.Status().Rows)

	require.NoError(t, p.Close())
	require.NoError(t, replica.Unpin(r.ctx, r.primary, ""))
	require.NoError(t, r.primary.Close())
	r.primary = r.open(r.path)
	require.Empty(t, r.answer(ownObjects))
	require.Empty(t, r.beside())
}

func TestADatabaseThatWasPublishedWithoutTablesKeepsItsStream(t *testing.T) {
	t.Parallel()
	r := newRig(t, `SELECT 1`)
	p := r.publish(replica.PublishOptions{})
	f := r.follow("")
	require.NoError(t, p.Close())
	require.NoError(t, r.primary.Close())

	r.primary = r.open(r.path)
	r.exec(notes)
	r.publish(replica.PublishOptions{})
	r.agree(f, allNotes)
}

func TestOnlyOnePublisherIsActive(t *testing.T) {
	t.Parallel()
	r := newRig(t, notes)
	first := r.publish(replica.PublishOptions{Lease: time.Minute})
	f := r.follow("")
	second := r.publish(replica.PublishOptions{})
	r.exec(`INSERT INTO note VALUES (3, 'three')`)
	r.agree(f, allNotes)
	require.False(t, second.Active())

	require.NoError(t, first.Close())
	r.exec(`INSERT INTO note VALUES (4, 'four')`)
	r.agree(f, allNotes)
	r.eventually("the second is active", second.Active)
	require.False(t, first.Active())
	require.Equal(t, int64(2), f.Status().Rows)
}

func TestAReplacedPublisherIsFencedOff(t *testing.T) {
	t.Parallel()
	r := newRig(t, notes)
	p := r.publish(replica.PublishOptions{})
	r.follow("")
	var claimed uint64
	r.eventually("another publisher has taken over", func() bool {
		last := r.last()
		claimed = last.Seq + 1
		return r.forge(last, map[string]any{"publisher": "another", "lease": time.Hour}, nil) == nil
	})
	r.exec(`DELETE FROM note`)
	r.eventually("the first stands by", func() bool { return !p.Active() })
	last := r.last()
	require.Equal(t, claimed, last.Seq)
}

func TestABatchThatItsPublisherLeftUnfinishedIsNeverApplied(t *testing.T) {
	onBothStores(t, func(t *testing.T, path string) {
		r := newRig(t, notes)
		p := r.publish(replica.PublishOptions{})
		f := r.follow(path)
		require.NoError(t, p.Close())
		counts := r.history(f.DB(), `SELECT count(*) AS n FROM note`)

		half := put("note", value.Row{value.Int(9), value.Text("half a batch")})
		require.NoError(t, r.forge(r.last(), map[string]any{"publisher": "dead", "lease": shortLease, "more": true}, half))

		r.exec(`UPDATE note SET body = 'after'`)
		r.publish(replica.PublishOptions{})
		r.agree(f, allNotes)
		require.Equal(t, []int64{2}, counts())
		require.Equal(t, int64(1), f.Status().Snapshots)
	})
}

func TestWritesGoOnWhileNATSIsDown(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	r := newRig(t, notes, func(o *server.Options) { o.StoreDir = dir })
	p := r.publish(replica.PublishOptions{})
	path := filePath(t)
	require.NoError(t, r.follow(path).Close())
	port := portOf(r.server)
	r.server.Shutdown()
	r.server.WaitForShutdown()

	for range 20 {
		r.exec(`INSERT INTO note (body) VALUES ('offline')`)
	}
	f := r.follow(path) // a file serves what it has
	rows, err := watched(r.ctx, f.DB(), allNotes)
	require.NoError(t, err)
	require.Len(t, rows, 2)
	brief, cancel := context.WithTimeout(r.ctx, 50*time.Millisecond)
	defer cancel()
	_, err = replica.Follow(brief, r.nc, replica.FollowOptions{Options: quiet})
	require.ErrorIs(t, err, context.DeadlineExceeded)

	natstest.Start(t, func(o *server.Options) { o.StoreDir, o.Port = dir, port })
	r.agree(f, allNotes)
	require.Zero(t, f.Status().Snapshots)
	require.NoError(t, p.Close())
}

func TestPublishRefusesWhatItCannotDo(t *testing.T) {
	t.Parallel()
	r := newRig(t, notes+`CREATE VIRTUAL TABLE search USING fts5(body)`)
	try := func(db *ivm.DB, options replica.PublishOptions) error {
		_, err := replica.Publish(r.ctx, db, r.nc, options)
		return err
	}
	require.ErrorIs(t, try(r.primary, replica.PublishOptions{Tables: []string{"note", "nope"}}), ivm.ErrUnknownTable)
	require.ErrorIs(t, try(r.primary, replica.PublishOptions{Tables: []string{"search"}}), replica.ErrUnpublishable)
	require.ErrorContains(t, try(r.primary, replica.PublishOptions{Stream: "a.b"}), "stream name")
	require.ErrorContains(t, try(r.primary, replica.PublishOptions{Lease: time.Nanosecond}), "too short")
	require.Empty(t, r.answer(ownObjects))
	memory, err := ivm.OpenMemory(r.ctx, "")
	require.NoError(t, err)
	defer memory.Close()
	require.ErrorContains(t, try(memory, replica.PublishOptions{}), "memory store")

	p := r.publish(replica.PublishOptions{Replicas: 3})
	r.stopped(p.Done())
	require.ErrorContains(t, p.Close(), "replicas")

	r.publish(replica.PublishOptions{}) // passes over the virtual table
	r.agree(r.follow(""), allNotes)
}
