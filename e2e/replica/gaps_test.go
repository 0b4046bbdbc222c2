package replica_test

import (
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/require"

	"github.com/freshet-db/freshet/ivm/replica"
)

func TestOldSnapshotsAndBatchesAreRemovedAndALateFollowerStartsOver(t *testing.T) {
	t.Parallel()
	r, path := newRig(t, notes), filePath(t)
	r.publish(replica.PublishOptions{Retain: 2000})
	require.NoError(t, r.follow(path).Close())
	left := r.last()
	made := map[string]bool{}
	r.eventually("there have been five snapshots", func() bool {
		r.exec(`UPDATE note SET body = randomblob(500)`)
		last := r.last()
		made[last.Snapshot.ID] = true
		return len(made) >= 5
	})
	objects, err := r.jetStream().ObjectStore(r.ctx, replica.DefaultStream)
	require.NoError(t, err)
	r.eventually("two are left", func() bool {
		list, _ := objects.List(r.ctx)
		kept := map[string]bool{}
		for _, object := range list {
			id, _, _ := strings.Cut(object.Name, "/")
			kept[id] = true
		}
		return len(kept) == 2
	})
	require.Greater(t, r.stream(replica.DefaultStream).CachedInfo().State.FirstSeq, left.Seq+1)

	late := r.follow(path)
	r.agree(late, allNotes)
	require.Positive(t, late.Status().Snapshots)
	r.agree(r.follow(""), allNotes)
}

func TestASnapshotOfSeveralPieces(t *testing.T) {
	onBothStores(t, func(t *testing.T, path string) {
		r := newRig(t, notes+`INSERT INTO note (body) SELECT zeroblob(100000 + i) FROM `+numbers(25))
		r.publish(replica.PublishOptions{})
		r.agree(r.follow(path), `SELECT id, length(body) FROM note ORDER BY id`)
		last := r.last()
		require.Equal(t, 4, last.Snapshot.Pieces)
	})
}

func TestFollowersRecoverFromWhatAnOperatorRemoves(t *testing.T) {
	t.Parallel()
	const name = replica.DefaultStream
	for what, remove := range map[string]func(r *rig, next uint64) error{
		"every message": func(r *rig, _ uint64) error { return r.stream(name).Purge(r.ctx) },
		"one message":   func(r *rig, next uint64) error { return r.stream(name).DeleteMsg(r.ctx, next) },
		"the stream":    func(r *rig, _ uint64) error { return r.jetStream().DeleteStream(r.ctx, name) },
		"the snapshots": func(r *rig, _ uint64) error { return r.jetStream().DeleteObjectStore(r.ctx, name) },
	} {
		t.Run(what, func(t *testing.T) {
			r, path := newRig(t, notes), filePath(t)
			r.publish(replica.PublishOptions{})
			require.NoError(t, r.follow(path).Close())
			running := r.follow("")
			r.exec(`INSERT INTO note VALUES (3, 'three')`)
			r.agree(running)
			last := r.last()
			require.NoError(t, remove(r, last.Seq))
			r.exec(`INSERT INTO note VALUES (4, 'four')`)
			for _, f := range []*replica.Follower{running, r.follow(path), r.follow("")} {
				r.agree(f, allNotes)
			}
		})
	}
}

func TestAnotherDatabasesStreamIsRefused(t *testing.T) {
	t.Parallel()
	r, path := newRig(t, notes), filePath(t)
	r.publish(replica.PublishOptions{})
	require.NoError(t, r.follow(path).Close())

	other := rigOn(t, r.server, r.nc, notes+`DELETE FROM note`)
	p := other.publish(replica.PublishOptions{})
	r.stopped(p.Done())
	require.ErrorIs(t, p.Close(), replica.ErrOtherDatabase)

	other.publish(replica.PublishOptions{Stream: "other"})
	f, err := replica.Follow(r.ctx, r.nc, replica.FollowOptions{Stream: "other", Path: path, Options: quiet})
	require.NoError(t, err)
	r.stopped(f.Done())
	require.ErrorIs(t, f.Close(), replica.ErrOtherDatabase)
	r.agree(r.follow(path), allNotes)

	_, err = r.jetStream().CreateStream(r.ctx, jetstream.StreamConfig{Name: "orders", Subjects: []string{"orders.>"}})
	require.NoError(t, err)
	p = r.publish(replica.PublishOptions{Stream: "orders"})
	r.stopped(p.Done())
	require.ErrorIs(t, p.Close(), replica.ErrOtherDatabase)
}

func TestARefusedPublisherRemovesOnlyATableThatItMade(t *testing.T) {
	t.Parallel()
	r, elsewhere := newRig(t, notes), newRig(t, notes)
	elsewhere.publish(replica.PublishOptions{})
	elsewhere.follow("")
	tablesAfterRefusal := func() int {
		p, err := replica.Publish(r.ctx, r.primary, elsewhere.nc, replica.PublishOptions{})
		require.NoError(t, err)
		r.stopped(p.Done())
		require.ErrorIs(t, p.Close(), replica.ErrOtherDatabase)
		return len(r.answer(ownObjects))
	}
	require.Zero(t, tablesAfterRefusal())
	require.NoError(t, r.publish(replica.PublishOptions{}).Close())
	require.Equal(t, 1, tablesAfterRefusal())
}

func TestANewerFormatStopsBoth(t *testing.T) {
	t.Parallel()
	r := newRig(t, notes)
	p := r.publish(replica.PublishOptions{})
	f := r.follow("")
	_, err := r.jetStream().PublishMsg(r.ctx, &nats.Msg{Subject: "freshet.freshet", Header: nats.Header{"Freshet-Format": {"2"}}})
	require.NoError(t, err)
	r.stopped(p.Done())
	r.stopped(f.Done())
	require.ErrorIs(t, p.Close(), replica.ErrFormat)
	require.ErrorIs(t, f.Close(), replica.ErrFormat)
}
