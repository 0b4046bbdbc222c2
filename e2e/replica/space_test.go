package replica_test

import (
	"context"
	"fmt"
	"log/slog"
	"sync/atomic"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/require"

	"github.com/freshet-db/freshet/e2e/internal/natstest"
	"github.com/freshet-db/freshet/ivm"
	"github.com/freshet-db/freshet/ivm/replica"
)

const (
	quota     = 4 << 20
	noteSizes = `SELECT id, length(body), hex(substr(body, 1, 8)) FROM note ORDER BY id`
	objStream = "OBJ_" + replica.DefaultStream
)

// onEachQuota runs a test with each way in which NATS can limit a publisher to quota bytes.
func onEachQuota(t *testing.T, schema string, test func(t *testing.T, r *rig)) {
	t.Parallel()
	for name, config := range map[string]string{
		"server":    fmt.Sprintf("jetstream {max_file_store: %d}", quota),
		"account":   natstest.Account(fmt.Sprintf("max_file: %d", quota)),
		"max_bytes": natstest.Account(fmt.Sprintf("max_file: %d, max_bytes_required: true", quota)),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, newRig(t, schema, natstest.Config(t, config)))
		})
	}
}

// bigNotes adds notes of 100,000 bytes.
func bigNotes(n int) string {
	return `INSERT INTO note (body) SELECT randomblob(100000) FROM ` + numbers(n)
}

// logCounts counts a publisher's log records by level.
type logCounts struct{ infos, warnings atomic.Int64 }

func (l *logCounts) Enabled(context.Context, slog.Level) bool { return true }
func (l *logCounts) WithAttrs([]slog.Attr) slog.Handler       { return l }
func (l *logCounts) WithGroup(string) slog.Handler            { return l }

func (l *logCounts) Handle(_ context.Context, record slog.Record) error {
	switch record.Level {
	case slog.LevelInfo:
		l.infos.Add(1)
	case slog.LevelWarn:
		l.warnings.Add(1)
	}
	return nil
}

// logged opens the primary again, with a log that is counted.
func (r *rig) logged() *logCounts {
	var counts logCounts
	require.NoError(r, r.primary.Close())
	db, err := ivm.Open(r.ctx, r.path, ivm.Logger(slog.New(&counts)), ivm.Synchronous("OFF"))
	require.NoError(r, err)
	r.Cleanup(func() { require.NoError(r, db.Close()) })
	r.primary = db
	return &counts
}

// requests counts the messages that are sent to a subject from now on.
func (r *rig) requests(subject string) *atomic.Int64 {
	var n atomic.Int64
	_, err := r.nc.Subscribe(subject, func(*nats.Msg) { n.Add(1) })
	require.NoError(r, err)
	return &n
}

func TestBatchesThatFillTheQuotaGiveWayToASnapshot(t *testing.T) {
	onEachQuota(t, notes, func(t *testing.T, r *rig) {
		r.publish(replica.PublishOptions{})
		path := filePath(t)
		require.NoError(t, r.follow(path).Close())
		f := r.follow("")
		for range 3 * quota / 200000 {
			r.exec(`UPDATE note SET body = randomblob(100000)`)
			r.agree(f, noteSizes)
		}
		require.Equal(t, int64(1), f.Status().Snapshots, "a follower that keeps up needs no other")
		late := r.follow(path)
		r.agree(late, noteSizes)
		require.Positive(t, late.Status().Snapshots)
	})
}

func TestABatchThatIsLargerThanTheQuotaGivesWayToASnapshot(t *testing.T) {
	const keys = `CREATE TABLE name (key TEXT PRIMARY KEY) WITHOUT ROWID;`
	onEachQuota(t, keys+`INSERT INTO name SELECT hex(randomblob(500)) FROM `+numbers(2500), func(t *testing.T, r *rig) {
		r.publish(replica.PublishOptions{})
		f := r.follow("")
		counts := r.history(f.DB(), `SELECT count(*) AS n FROM name`)
		// The batch has the old keys and the new.
		r.exec(`BEGIN; DELETE FROM name; INSERT INTO name SELECT hex(randomblob(500)) FROM ` + numbers(2500) + `; COMMIT`)
		r.agree(f, `SELECT key FROM name ORDER BY key`)
		require.Equal(t, []int64{2500}, counts())
		require.Equal(t, int64(2), f.Status().Snapshots)
	})
}

func TestASnapshotThatFitsOnlyAloneReplacesTheLast(t *testing.T) {
	onEachQuota(t, notes+bigNotes(25), func(t *testing.T, r *rig) {
		r.publish(replica.PublishOptions{})
		f := r.follow("")
		r.exec(`ALTER TABLE note ADD COLUMN extra DEFAULT 7`)
		r.agree(f, noteSizes, `SELECT sum(extra) FROM note`)
		r.agree(r.follow(""), noteSizes)
	})
}

func TestTheNewestSnapshotStaysIfRemovingTheOlderMakesRoom(t *testing.T) {
	onEachQuota(t, notes+bigNotes(15), func(t *testing.T, r *rig) {
		r.publish(replica.PublishOptions{})
		f := r.follow("")
		r.exec(`ALTER TABLE note ADD COLUMN second`)
		r.agree(f, noteSizes)
		second := r.last().Snapshot.ID
		r.exec(`ALTER TABLE note ADD COLUMN third`)
		r.agree(f, noteSizes)
		objects, err := r.jetStream().ObjectStore(r.ctx, replica.DefaultStream)
		require.NoError(t, err)
		_, err = objects.GetBytes(r.ctx, second+"/1")
		require.NoError(t, err)
	})
}

func TestAPublisherWithNoRoomBacksOffAndLogsOnce(t *testing.T) {
	onEachQuota(t, notes+bigNotes(50), func(t *testing.T, r *rig) {
		log := r.logged()
		// A publisher on another server is the clock.
		clock := newRig(t, notes)
		clock.publish(replica.PublishOptions{})
		r.publish(replica.PublishOptions{})
		r.eventually("the cause is logged", func() bool { return log.warnings.Load() > 0 })
		epoch := r.last().Epoch
		snapshots, beats := r.requests("$JS.API.CONSUMER.CREATE."+objStream+".>"), clock.requests(subject)
		r.eventually("there have been 40 heartbeats", func() bool { return beats.Load() >= 40 })
		// An attempt reads back at most four pieces. At a steady pace there would be some 30 attempts.
		require.LessOrEqual(t, snapshots.Load(), int64(4*7))
		require.Equal(t, epoch, r.last().Epoch)
		require.Equal(t, int64(1), log.warnings.Load())
		require.Zero(t, log.infos.Load())

		r.exec(`DELETE FROM note WHERE id > 10`)
		r.agree(r.follow(""), noteSizes)
		r.eventually("the recovery is logged", func() bool { return log.infos.Load() == 1 })
	})
}

func TestAPublisherRecoversWhenAnotherStreamGivesRoomBack(t *testing.T) {
	t.Parallel()
	r := newRig(t, notes, natstest.Config(t, natstest.Account(fmt.Sprintf("max_file: %d", quota))))
	log := r.logged()
	r.publish(replica.PublishOptions{})
	f := r.follow("")
	js := r.jetStream()
	other, err := js.CreateStream(r.ctx, jetstream.StreamConfig{Name: "other"})
	require.NoError(t, err)
	for err == nil {
		_, err = js.Publish(r.ctx, "other", make([]byte, 50000))
	}
	r.exec(bigNotes(2))
	r.eventually("the publisher has freed all it can", func() bool { return r.stream(objStream).CachedInfo().State.Msgs == 0 })
	require.Zero(t, f.Status().Rows)

	require.NoError(t, other.Purge(r.ctx))
	r.agree(f, noteSizes)
	r.agree(r.follow(""), noteSizes)
	require.Equal(t, int64(1), f.Status().Snapshots)
	require.Equal(t, int64(1), log.warnings.Load())
}

// clusterRig is a rig on three servers with the same configuration.
func clusterRig(t *testing.T, schema, config string) *rig {
	ports := freePorts(t, 3)
	var last *server.Server
	for i, port := range ports {
		last = natstest.Start(t, natstest.Config(t, config+fmt.Sprintf(`
			server_name: s%d
			cluster {name: app, listen: "127.0.0.1:%d", routes: ["nats://127.0.0.1:%d", "nats://127.0.0.1:%d"]}`,
			i, port, ports[(i+1)%3], ports[(i+2)%3])))
	}
	return rigOn(t, last, natstest.Connect(t, last.ClientURL()), schema)
}

func TestAFullClusterRecovers(t *testing.T) {
	t.Parallel()
	for name, config := range map[string]string{
		"server":    fmt.Sprintf("jetstream {max_file_store: %d}", quota),
		"account":   natstest.Account(fmt.Sprintf("max_file: %d", 3*quota)),
		"max_bytes": natstest.Account(fmt.Sprintf("max_file: %d, max_bytes_required: true", 3*quota)),
	} {
		t.Run(name, func(t *testing.T) {
			r := clusterRig(t, notes+bigNotes(25), config)
			r.publish(replica.PublishOptions{})
			f := r.follow("")
			require.Equal(t, 3, r.stream(objStream).CachedInfo().Config.Replicas)
			r.exec(`ALTER TABLE note ADD COLUMN extra`)
			for range quota / 200000 {
				r.agree(f, noteSizes)
				r.exec(`UPDATE note SET body = randomblob(100000) WHERE id IN (3, 4)`)
			}
			r.agree(r.follow(""), noteSizes)
		})
	}
}

func TestRequiredMaxBytesReservesLittleMoreThanIsUsed(t *testing.T) {
	t.Parallel()
	r := newRig(t, notes+bigNotes(30), natstest.Config(t, natstest.Account("max_bytes_required: true")))
	log := r.logged()
	r.publish(replica.PublishOptions{})
	f := r.follow("")
	r.exec(bigNotes(20))
	r.agree(f, noteSizes)
	require.Equal(t, int64(1), f.Status().Snapshots)
	require.Zero(t, log.warnings.Load())
	for _, name := range []string{replica.DefaultStream, objStream} {
		info := r.stream(name).CachedInfo()
		require.Less(t, info.Config.MaxBytes, int64(info.State.Bytes)*3/2, name)
	}
}

func TestAnOperatorsMaxBytesIsKept(t *testing.T) {
	t.Parallel()
	const limit = 1 << 20
	r := newRig(t, notes, natstest.Config(t, natstest.Account("max_bytes_required: true")))
	_, err := r.jetStream().CreateStream(r.ctx, jetstream.StreamConfig{
		Name: replica.DefaultStream, Subjects: []string{subject}, MaxBytes: limit, Discard: jetstream.DiscardNew,
	})
	require.NoError(t, err)
	r.publish(replica.PublishOptions{})
	f := r.follow("")
	for range 12 {
		r.exec(`UPDATE note SET body = randomblob(100000)`)
		r.agree(f, noteSizes)
	}
	require.Equal(t, int64(limit), r.stream(replica.DefaultStream).CachedInfo().Config.MaxBytes)
}

func TestASingleLeafNodeGetsOneReplica(t *testing.T) {
	t.Parallel()
	for _, limits := range []string{"max_file: 1G", "max_bytes_required: true"} {
		leaf := natstest.StartLeaf(t, natstest.Account(limits))
		r := rigOn(t, leaf, natstest.Connect(t, leaf.ClientURL()), notes)
		require.NotEmpty(t, r.nc.ConnectedClusterName())
		r.publish(replica.PublishOptions{})
		r.agree(r.follow(""), allNotes)
		for _, name := range []string{replica.DefaultStream, objStream} {
			require.Equal(t, 1, r.stream(name).CachedInfo().Config.Replicas)
		}
	}
}
