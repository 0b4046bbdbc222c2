package replica_test

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/freshet-db/freshet/e2e/internal/natstest"
	"github.com/freshet-db/freshet/internal/value"
	"github.com/freshet-db/freshet/ivm"
	"github.com/freshet-db/freshet/ivm/replica"
)

// publishUntil starts a publisher, and returns what ends it. A "crash" leaves no last message, seal or saved copy.
func (r *rig) publishUntil(how string) (end func()) {
	nc := natstest.Connect(r, r.server.ClientURL())
	p, err := replica.Publish(r.ctx, r.primary, nc, replica.PublishOptions{Lease: shortLease})
	require.NoError(r, err)
	r.Cleanup(func() { _ = p.Close() })
	if how != "crash" {
		return func() { require.NoError(r, p.Close()) }
	}
	return func() {
		nc.Close()
		_ = p.Close()
		require.NoError(r, os.RemoveAll(r.savedCopy()))
	}
}

// reopen closes every connection to the primary, which restarts SQLite's count of commits.
func (r *rig) reopen() {
	require.NoError(r, r.primary.Close())
	require.NoFileExists(r, r.path+"-wal")
	r.primary = r.open(r.path)
}

// backup copies the primary, and returns the copy's path.
func (r *rig) backup() string {
	path := filepath.Join(r.TempDir(), "copy.db")
	r.exec(`VACUUM INTO ?`, path)
	return path
}

// on returns a rig for another file and the same server.
func (r *rig) on(path string) *rig {
	other := *r
	other.path, other.primary = path, r.open(path)
	return &other
}

func (r *rig) refused(want error) {
	r.Helper()
	p := r.publish(replica.PublishOptions{})
	r.stopped(p.Done())
	require.ErrorIs(r, p.Close(), want)
}

func (r *rig) notReached(f *replica.Follower, position replica.Position) {
	r.Helper()
	brief, cancel := context.WithTimeout(r.ctx, 50*time.Millisecond)
	defer cancel()
	require.ErrorIs(r, f.WaitFor(brief, position), context.DeadlineExceeded)
}

func TestPositionsHoldWhenTheCountOfCommitsRestarts(t *testing.T) {
	t.Parallel()
	for _, how := range []string{"stop", "crash"} {
		t.Run(how, func(t *testing.T) {
			r := newRig(t, notes)
			end := r.publishUntil(how)
			f := r.follow("")
			for range 20 {
				r.exec(`INSERT INTO note (body) VALUES ('before')`)
			}
			r.agree(f)
			early := r.position()
			end()
			r.reopen()

			var late replica.Position
			for range 10 { // past the count at which the publisher began
				r.exec(`INSERT INTO note (body) VALUES ('after')`)
				late = r.position()
				r.notReached(f, late)
			}
			r.publish(replica.PublishOptions{})
			require.NoError(t, f.WaitFor(r.ctx, late))
			rows, err := watched(r.ctx, f.DB(), allNotes)
			require.NoError(t, err)
			require.Len(t, rows, 32)
			require.NoError(t, f.WaitFor(r.ctx, early))
			require.Equal(t, map[string]int64{"stop": 1, "crash": 2}[how], f.Status().Snapshots)
		})
	}
}

func TestOnePositionServesEveryStreamOfAFile(t *testing.T) {
	t.Parallel()
	r := newRig(t, notes)
	r.publish(replica.PublishOptions{})
	f := r.follow("")
	p := r.publish(replica.PublishOptions{Stream: "second"})
	second, err := replica.Follow(r.ctx, r.nc, replica.FollowOptions{Stream: "second", Options: quiet})
	require.NoError(t, err)
	defer second.Close()
	r.exec(`INSERT INTO note VALUES (3, 'three')`)
	r.agree(f, allNotes)
	r.agree(second, allNotes)

	require.NoError(t, p.Close())
	require.NoError(t, replica.Unpin(r.ctx, r.primary, "second"))
	require.ErrorIs(t, replica.Unpin(r.ctx, r.primary, "second"), replica.ErrNotPinned)
	r.exec(`INSERT INTO note VALUES (4, 'four')`)
	r.agree(f, allNotes)
	r.notReached(second, r.position())
	require.Equal(t, int64(1), f.Status().Snapshots)
}

func TestAPositionCanBeTakenReadOnly(t *testing.T) {
	t.Parallel()
	r := newRig(t, notes)
	r.publish(replica.PublishOptions{})
	r.follow("")
	db, err := ivm.Open(r.ctx, r.path, ivm.ReadOnly())
	require.NoError(t, err)
	defer db.Close()
	position, err := replica.PositionOf(r.ctx, db)
	require.NoError(t, err)
	require.Equal(t, r.position(), position)
}

func TestASavedCopyIsPrivateAndIsUsedOnceAtItsOwnPlace(t *testing.T) {
	t.Parallel()
	r := newRig(t, notes)
	p := r.publish(replica.PublishOptions{})
	f := r.follow("")
	require.NoError(t, p.Close())
	require.Equal(t, []string{r.savedCopy()}, r.beside())
	info, err := os.Stat(r.savedCopy())
	require.NoError(t, err)
	if runtime.GOOS != "windows" {
		require.Equal(t, os.FileMode(0o600), info.Mode())
	}
	stale, err := os.ReadFile(r.savedCopy())
	require.NoError(t, err)

	r.exec(`INSERT INTO note VALUES (3, 'three')`)
	p = r.publish(replica.PublishOptions{})
	r.agree(f, allNotes)
	require.NoFileExists(t, r.savedCopy())
	require.Equal(t, int64(1), f.Status().Snapshots)

	for i, content := range [][]byte{stale, stale[:len(stale)/2]} {
		require.NoError(t, p.Close())
		r.exec(`DELETE FROM note WHERE id = 3`) // the stale copy would show no change
		require.NoError(t, os.WriteFile(r.savedCopy(), content, 0o600))
		p = r.publish(replica.PublishOptions{})
		r.agree(f, allNotes)
		require.Equal(t, int64(2+i), f.Status().Snapshots)
		require.NoFileExists(t, r.savedCopy())
	}
}

func TestAFileThatIsBehindItsStreamIsRefused(t *testing.T) {
	t.Parallel()
	for _, how := range []string{"stop", "crash", "restore"} {
		t.Run(how, func(t *testing.T) {
			r := newRig(t, notes)
			end := r.publishUntil(how)
			f := r.follow("")
			older := r.backup()
			r.exec(`INSERT INTO note VALUES (3, 'three')`)
			r.agree(f, allNotes)
			want := r.answer(allNotes)
			end()
			if how == "restore" { // over the very file
				require.NoError(t, r.primary.Close())
				content, err := os.ReadFile(older)
				require.NoError(t, err)
				require.NoError(t, os.WriteFile(r.path, content, 0o600))
				older = r.path
			}

			standby, head := r.on(older), r.last().To
			standby.refused(replica.ErrBehind)
			require.Equal(t, head, r.last().To)
			rows, err := watched(r.ctx, f.DB(), allNotes)
			require.NoError(t, err)
			require.Equal(t, want, rows)

			p := standby.publish(replica.PublishOptions{StartOver: true})
			r.eventually("it has taken over", p.Active)
			standby.agree(f, allNotes)
		})
	}
}

func TestAFileThatIsMovedAfterACleanStopCarriesOn(t *testing.T) {
	t.Parallel()
	r := newRig(t, notes)
	p := r.publish(replica.PublishOptions{})
	f := r.follow("")
	require.NoError(t, p.Close())
	moved := r.on(r.backup())
	moved.exec(`INSERT INTO note VALUES (3, 'three')`)
	p = moved.publish(replica.PublishOptions{})
	moved.agree(f, allNotes)
	require.NoError(t, p.Close())
	r.refused(replica.ErrBehind)
}

func TestAFileThatIsReplacedUnderItsPublisher(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("an open file cannot be replaced")
	}
	t.Parallel()
	for _, startOver := range []bool{false, true} {
		t.Run(fmt.Sprint("start over ", startOver), func(t *testing.T) {
			r := newRig(t, notes)
			p := r.publish(replica.PublishOptions{StartOver: startOver})
			f := r.follow("")
			older := r.backup()
			r.exec(`INSERT INTO note VALUES (3, 'three')`)
			r.agree(f, allNotes)
			require.NoError(t, os.Rename(older, r.path))
			if !startOver {
				r.stopped(p.Done())
				require.ErrorIs(t, p.Close(), replica.ErrBehind)
				return
			}
			r.eventually("the follower has the new file's rows", func() bool { return f.Status().Snapshots == 2 })
			r.exec(`INSERT INTO note VALUES (4, 'four')`)
			r.agree(f, allNotes)
		})
	}
}

func TestLosingThePublishersTableBreaksNoWrite(t *testing.T) {
	t.Parallel()
	r := newRig(t, notes)
	p := r.publish(replica.PublishOptions{})
	f := r.follow("")
	r.exec(`DROP TABLE _freshet_publisher; INSERT INTO note VALUES (3, 'three')`)
	r.eventually("the table is back", func() bool { return len(r.answer(ownObjects)) == 1 })
	r.agree(f, allNotes)
	require.Equal(t, int64(1), f.Status().Snapshots)

	require.NoError(t, p.Close())
	r.exec(`DROP TABLE _freshet_publisher; INSERT INTO note VALUES (4, 'four')`)
	r.refused(replica.ErrOtherDatabase)
	p = r.publish(replica.PublishOptions{StartOver: true})
	r.eventually("the follower has started over", func() bool { return f.Status().Snapshots == 2 })
	r.agree(f, allNotes)
	require.NoError(t, p.Close())

	r.exec(`UPDATE _freshet_publisher SET format = 2`)
	_, err := replica.Publish(r.ctx, r.primary, r.nc, replica.PublishOptions{})
	require.ErrorIs(t, err, ivm.ErrNewerFormat)
}

func TestAPublisherThatStopsJustAfterLosingItsTableLeavesItWhole(t *testing.T) {
	t.Parallel()
	r := newRig(t, notes)
	second := r.publish(replica.PublishOptions{Stream: "second"})
	r.eventually("the second stream is published", second.Active)
	require.NoError(t, second.Close())
	p := r.publish(replica.PublishOptions{})
	f := r.follow("")
	r.exec(`DROP TABLE _freshet_publisher; INSERT INTO note VALUES (3, 'three')`)
	require.NoError(t, p.Close())
	require.Len(t, r.answer(`SELECT stream FROM _freshet_publisher WHERE seal != ''`), 2)

	r.publish(replica.PublishOptions{})
	r.agree(f, allNotes)
	second = r.publish(replica.PublishOptions{Stream: "second"})
	r.eventually("the second stream carries on", second.Active)
}

func TestNoFileOutlastsALostTable(t *testing.T) {
	t.Parallel()
	r := newRig(t, notes)
	crashed := r.path + "-publisher-00000000000000ab.lock"
	require.NoError(t, os.WriteFile(crashed, nil, 0o600))
	p := r.publish(replica.PublishOptions{})
	r.follow("")
	require.NoError(t, p.Close())
	require.Equal(t, []string{r.savedCopy()}, r.beside())

	r.exec(`DROP TABLE _freshet_publisher`)
	require.ErrorIs(t, replica.Unpin(r.ctx, r.primary, ""), replica.ErrNotPinned)
	require.Empty(t, r.beside())
}

// refuseMessages has the stream store nothing more until lift is called.
func (r *rig) refuseMessages() (lift func()) {
	info := r.stream(replica.DefaultStream).CachedInfo()
	limit := func(messages int64) {
		info.Config.MaxMsgs = messages
		_, err := r.jetStream().UpdateStream(r.ctx, info.Config)
		require.NoError(r, err)
	}
	limit(int64(info.State.Msgs))
	return func() { limit(-1) }
}

func TestAPublisherThatCanStoreNothingClaimsOnceAndReusesNoGeneration(t *testing.T) {
	t.Parallel()
	r := newRig(t, notes)
	p := r.publish(replica.PublishOptions{})
	f := r.follow("")
	require.NoError(t, p.Close())
	lift, attempts := r.refuseMessages(), r.requests(subject)

	r.publish(replica.PublishOptions{})
	r.eventually("it has tried three times", func() bool { return attempts.Load() >= 3 })
	require.Equal(t, r.answer(`SELECT 2`), r.answer(`SELECT generation FROM _freshet_publisher`))

	for range 5 {
		r.exec(`INSERT INTO note (body) VALUES ('held up')`)
	}
	unsent := r.position()
	r.exec(`DROP TABLE _freshet_publisher`)
	r.eventually("the table is back", func() bool { return len(r.answer(ownObjects)) == 1 })
	lift()
	require.NoError(t, f.WaitFor(r.ctx, unsent))
	r.agree(f, allNotes)
	require.Equal(t, r.answer(`SELECT 3`), r.answer(`SELECT generation FROM _freshet_publisher`))
	require.Equal(t, int64(5), f.Status().Rows)
}

func TestFollowersOfAFileThatStartedOverOutlastTheStream(t *testing.T) {
	t.Parallel()
	r := newRig(t, notes)
	other := r.on(r.backup()) // it will get an identity of its own
	p := r.publish(replica.PublishOptions{})
	f := r.follow("")
	require.NoError(t, p.Close())
	p = other.publish(replica.PublishOptions{StartOver: true})
	r.eventually("the follower has started over", func() bool { return f.Status().Snapshots == 2 })
	require.NoError(t, p.Close())

	require.NoError(t, r.stream(replica.DefaultStream).Purge(r.ctx))
	other.exec(`INSERT INTO note VALUES (3, 'three')`)
	other.publish(replica.PublishOptions{})
	other.agree(f, allNotes)
	require.Equal(t, int64(3), f.Status().Snapshots)
}

func TestAFollowerWaitsAsLongAsTheNewestPublishersLeaseAllows(t *testing.T) {
	t.Parallel()
	r := newRig(t, notes)
	p := r.publish(replica.PublishOptions{})
	r.follow("")
	require.NoError(t, p.Close())
	var log logCounts
	f, err := replica.Follow(r.ctx, r.nc, replica.FollowOptions{Options: []ivm.Option{ivm.Logger(slog.New(&log))}})
	require.NoError(t, err)
	defer f.Close()

	row := put("note", value.Row{value.Int(3), value.Text("three")})
	require.NoError(t, r.forge(r.last(), map[string]any{"publisher": "slow", "lease": time.Hour}, row))
	r.eventually("the follower has heard from it", func() bool { return f.Status().Rows == 1 })
	before := log.warnings.Load()
	time.Sleep(1300 * time.Millisecond) // past the wait for a publisher that has left
	require.Equal(t, before, log.warnings.Load())
}

func TestDDLOnAnUnpublishedTableCostsFollowersNothing(t *testing.T) {
	t.Parallel()
	r := newRig(t, notes+`CREATE INDEX by_body ON note (body)`)
	options := replica.PublishOptions{Tables: []string{"note"}}
	p := r.publish(options)
	f := r.follow("")
	for _, ddl := range []string{
		`CREATE TABLE private (x)`, `CREATE INDEX by_x ON private (x)`, `CREATE VIEW hidden AS SELECT x FROM private`,
		`ALTER TABLE private ADD COLUMN y`, `ALTER TABLE private RENAME TO secret`, `DROP VIEW hidden`, `ANALYZE`, `VACUUM`,
	} {
		r.exec(ddl)
		r.agree(f, allNotes)
	}
	require.NoError(t, p.Close())
	r.exec(`DROP TABLE secret`)
	r.publish(options)
	r.agree(f, allNotes)
	require.Equal(t, int64(1), f.Status().Snapshots)
	require.Zero(t, f.Status().Rows)
}

func TestATableThatIsMadeAnewIsSentWhole(t *testing.T) {
	t.Parallel()
	r := newRig(t, notes)
	r.publish(replica.PublishOptions{})
	f := r.follow("")
	r.exec(`BEGIN; DROP TABLE note; CREATE TABLE note (id INTEGER PRIMARY KEY, body CHECK (1)); INSERT INTO note VALUES (7, 'seven'); COMMIT`)
	r.agree(f, allNotes)
	require.Equal(t, int64(1), f.Status().Snapshots)
	require.Equal(t, int64(2), f.Status().Rows, "one change clears the table, and one fills it")
}

func TestATableThatHidesItsRowidIsSentWhole(t *testing.T) {
	onBothStores(t, func(t *testing.T, path string) {
		r := newRig(t, `CREATE TABLE t (rowid, _rowid_, oid, k TEXT NOT NULL PRIMARY KEY); INSERT INTO t (k) VALUES ('a'), ('b')`)
		r.publish(replica.PublishOptions{})
		f := r.follow(path)
		r.exec(`UPDATE t SET k = 'z' WHERE k = 'a'`)
		r.agree(f, `SELECT k FROM t ORDER BY k`)
		require.Equal(t, int64(3), f.Status().Rows)
	})
}

func TestChangesToALargeTableAndBesideAVirtualColumnComeAsRows(t *testing.T) {
	onBothStores(t, func(t *testing.T, path string) {
		r := newRig(t, notes+`INSERT INTO note (body) SELECT zeroblob(2000) FROM `+numbers(2000)+`;
			CREATE TABLE computed (a, b AS (a + 1), c); INSERT INTO computed (a) VALUES (1), (2), (3)`)
		r.publish(replica.PublishOptions{})
		f := r.follow(path)
		r.exec(`DELETE FROM note WHERE id = 1500; UPDATE computed SET c = 5 WHERE a = 2`)
		r.agree(f, `SELECT count(*) FROM note`, `SELECT * FROM computed ORDER BY a`)
		require.Equal(t, int64(2), f.Status().Rows)
	})
}
