package replica_test

import (
	"context"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/stretchr/testify/require"

	"github.com/freshet-db/freshet/internal/natstest"
	"github.com/freshet-db/freshet/internal/value"
	"github.com/freshet-db/freshet/ivm"
	"github.com/freshet-db/freshet/ivm/replica"
	"github.com/freshet-db/freshet/ivm/replica/internal/broker"
	"github.com/freshet-db/freshet/ivm/replica/internal/record"
)

func (r *rig) last() (*broker.Stream, *broker.Message) {
	var (
		stream *broker.Stream
		last   *broker.Message
		err    error
	)
	r.eventually("the stream has a message", func() bool {
		if stream, err = broker.Open(r.ctx, r.nc, replica.DefaultStream); err == nil {
			last, _, _ = stream.Last(r.ctx)
		}
		return last != nil
	})
	return stream, last
}

func TestAPublisherResumesAndKeepsCaptureUntilUnpinned(t *testing.T) {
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
	require.Empty(t, r.answer(`SELECT name FROM sqlite_schema WHERE name GLOB '_freshet*'`))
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
		stream, last := r.last()
		last.Publisher, last.Lease, last.From, claimed = "another", time.Hour, last.To, last.Seq+1
		return stream.Append(r.ctx, last.Seq, &last.Head, nil) == nil
	})
	r.exec(`DELETE FROM note`)
	r.eventually("the first stands by", func() bool { return !p.Active() })
	_, last := r.last()
	require.Equal(t, claimed, last.Seq)
}

func TestABatchThatItsPublisherLeftUnfinishedIsNeverApplied(t *testing.T) {
	onBothStores(t, func(t *testing.T, path string) {
		r := newRig(t, notes)
		p := r.publish(replica.PublishOptions{})
		f := r.follow(path)
		require.NoError(t, p.Close())
		counts := r.history(f.DB(), `SELECT count(*) AS n FROM note`)

		stream, last := r.last()
		rows := record.Writer{Size: 1000}
		require.NoError(t, rows.Put("note", value.Row{value.Int(9), value.Text("half a batch")}))
		last.Publisher, last.Lease, last.From, last.More = "dead", shortLease, last.To, true
		require.NoError(t, stream.Append(r.ctx, last.Seq, &last.Head, rows.Rest()))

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
	require.Empty(t, r.answer(`SELECT name FROM sqlite_schema WHERE name GLOB '_freshet*'`))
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

func TestOnlyThisPackageLinksNATS(t *testing.T) {
	t.Parallel()
	const module = "github.com/freshet-db/freshet/"
	out, err := exec.CommandContext(t.Context(), "go", "list", "-f", `{{.ImportPath}} {{.Deps}}`, module+"ivm/...").Output()
	require.NoError(t, err)
	linking := 0
	for line := range strings.Lines(string(out)) {
		if strings.Contains(line, "github.com/nats-io/") {
			require.True(t, strings.HasPrefix(line, module+"ivm/replica"), strings.Fields(line)[0])
			require.NotContains(t, line, "nats-server")
			linking++
		}
	}
	require.Positive(t, linking)
}
