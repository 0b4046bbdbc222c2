package replica_test

import (
	"database/sql"
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/gofrs/flock"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/require"

	"github.com/freshet-db/freshet/ivm"
	"github.com/freshet-db/freshet/ivm/replica"
)

// The fixtures were made by commit 1496050, which used triggers. The backup has notes 1 and 2, the follower's
// file 1 to 3, the stream 1 to 4, and the primary 1 to 5.

func (r *rig) oldFile(name string) string {
	script, err := os.ReadFile("testdata/format1_" + name + ".sql")
	require.NoError(r, err)
	path := filepath.Join(r.TempDir(), name+".db")
	db, err := sql.Open("sqlite", path)
	require.NoError(r, err)
	_, err = db.ExecContext(r.ctx, "PRAGMA journal_mode = WAL; "+string(script))
	require.NoError(r, err)
	require.NoError(r, db.Close())
	return path
}

func newRigWithOldStream(t *testing.T) *rig {
	r := newRig(t, `SELECT 1`)
	js := r.jetStream()
	_, err := js.CreateStream(r.ctx, jetstream.StreamConfig{Name: replica.DefaultStream, Subjects: []string{subject}, Discard: jetstream.DiscardNew})
	require.NoError(t, err)
	_, err = js.CreateObjectStore(r.ctx, jetstream.ObjectStoreConfig{Bucket: replica.DefaultStream})
	require.NoError(t, err)
	text, err := os.ReadFile("testdata/format1_stream.json")
	require.NoError(t, err)
	var messages []*nats.Msg
	require.NoError(t, json.Unmarshal(text, &messages))
	for _, m := range messages {
		_, err := js.PublishMsg(r.ctx, m)
		require.NoError(t, err)
	}
	return r
}

// oldPosition is the text that the old PositionOf had at an entry of the primary's log.
func (r *rig) oldPosition(entry string) (position replica.Position) {
	require.NoError(r, position.UnmarshalText([]byte("4335c564a9fc3bc1-8-"+entry)))
	return position
}

func TestAStreamAFollowersFileAndPositionsOfFormat1CarryOn(t *testing.T) {
	t.Parallel()
	r := newRigWithOldStream(t)
	f := r.follow(r.oldFile("follower"))
	require.NoError(t, f.WaitFor(r.ctx, r.oldPosition("4")))
	require.Zero(t, f.Status().Snapshots)
	require.Equal(t, int64(1), f.Status().Rows)
	r.notReached(f, r.oldPosition("5"))

	r.on(r.oldFile("backup")).refused(replica.ErrBehind)

	r = r.on(r.oldFile("primary"))
	require.Equal(t, r.answer(`SELECT '_freshet_publisher'`), r.answer(ownObjects))
	r.notReached(f, r.position())
	r.publish(replica.PublishOptions{})
	require.NoError(t, f.WaitFor(r.ctx, r.oldPosition("5")))
	rows, err := watched(r.ctx, f.DB(), allNotes)
	require.NoError(t, err)
	require.Len(t, rows, 5)
	r.exec(`DELETE FROM note WHERE id = 1`)
	r.agree(f, allNotes)
}

func TestTriggersStayWhileAnOldEngineRuns(t *testing.T) {
	t.Parallel()
	r := newRigWithOldStream(t)
	path := r.oldFile("primary")
	require.NoError(t, os.Mkdir(path+"-freshet", 0o700))
	engine := flock.New(path + "-freshet/ABCDEFGHIJKLMNOPQRSTUVWXYZ")
	require.NoError(t, engine.Lock())
	defer engine.Close()
	require.NoError(t, os.WriteFile(engine.Path()+".0123456789abcdef01234567", nil, 0o600))

	r = r.on(path)
	p := r.publish(replica.PublishOptions{})
	f := r.follow("")
	require.Equal(t, r.oldPosition("5"), r.position())
	r.notReached(f, r.position())
	require.False(t, p.Active())
	require.Len(t, r.answer(ownObjects), 7)

	require.NoError(t, engine.Close())
	r.agree(f, allNotes)
	require.Len(t, r.answer(ownObjects), 1)
	require.NoDirExists(t, path+"-freshet")
}

func TestOpeningUpgradesOnlyWhatItMay(t *testing.T) {
	t.Parallel()
	r := newRig(t, `SELECT 1`)
	path := r.oldFile("primary")
	other, err := sql.Open("sqlite", path)
	require.NoError(t, err)
	defer other.Close()
	other.SetMaxOpenConns(1)
	run := func(script string) {
		_, err := other.ExecContext(r.ctx, script)
		require.NoError(t, err)
	}
	objectsAfter := func(want error, options ...ivm.Option) (n int) {
		db, err := ivm.Open(r.ctx, path, options...)
		require.ErrorIs(t, err, want)
		if err == nil {
			require.NoError(t, db.Close())
		}
		require.NoError(t, other.QueryRow(`SELECT count(*) FROM (`+ownObjects+`)`).Scan(&n))
		return n
	}
	require.Equal(t, 7, objectsAfter(nil, ivm.ReadOnly()))

	run(`UPDATE _freshet_capture SET format = 2`)
	require.Equal(t, 7, objectsAfter(ivm.ErrNewerFormat))
	require.Equal(t, 7, objectsAfter(ivm.ErrNewerFormat, ivm.ReadOnly()))

	// As after a crash and a migration, when no write to the table can succeed.
	run(`UPDATE _freshet_capture SET format = 1; DELETE FROM _freshet_capture_pin; DROP TABLE _freshet_log`)
	require.Zero(t, objectsAfter(nil))
	run(`BEGIN IMMEDIATE; INSERT INTO note VALUES (6, 'six')`)
	require.Zero(t, objectsAfter(nil, ivm.BusyTimeout(1<<60)), "there is nothing to wait for")
}
