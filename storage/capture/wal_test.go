package capture

import (
	"encoding/binary"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/freshet-db/freshet/internal/sqlite"
)

// frames returns the committed frames of the WAL.
func (w *world) frames() (list []frame) {
	live, err := w.conn.LivePosition()
	require.NoError(w.t, err)
	for n := range live.Frames {
		f, ok := w.reader.log.frame(n + 1)
		require.True(w.t, ok)
		list = append(list, f)
	}
	return list
}

func (w *world) requireLost(result Result) {
	w.t.Helper()
	require.Len(w.t, result.Deltas, 1)
	require.True(w.t, result.Deltas[0].Reload)
	require.ErrorIs(w.t, w.reader.Reason("t"), errLost)
}

func TestFramesThatAreOverwrittenUnderASnapshotAreNotTrusted(t *testing.T) {
	w := followed(t, Want{})
	w.after("INSERT INTO u VALUES (1)")
	w.exec("UPDATE t SET n = 1 WHERE k = 900; PRAGMA wal_checkpoint(PASSIVE)")
	w.begin() // it needs nothing from the WAL, and so lets it be reset
	defer w.end()
	w.exec("INSERT INTO u VALUES (2); INSERT INTO u VALUES (3)")
	require.Len(t, w.frames(), 2, "another commit stands where the update stood")
	w.requireLost(w.read(1, nil))
}

func TestPaddingDoesNotHideALostCommit(t *testing.T) {
	w := followed(t, Want{})
	padder := connect(t, w.path, "&psow=0")
	defer padder.Close()
	require.NoError(t, padder.Script("PRAGMA synchronous = FULL"))
	w.exec("UPDATE t SET n = 1 WHERE k = 900; PRAGMA wal_checkpoint(TRUNCATE)")
	require.NoError(t, padder.Script("INSERT INTO u VALUES (1)"))
	frames := w.frames()
	require.Len(t, frames, 2, "there are as many commit frames as there were commits")
	require.Equal(t, frames[0], frames[1])
	w.requireLost(w.step(1 << 30))

	// Nor is padding a cause for doubt, on either side of a reset.
	require.NoError(t, padder.Script(`INSERT INTO u VALUES (2); INSERT INTO u VALUES (3)`))
	w.step(1)
	require.NoError(t, padder.Script(`UPDATE t SET n = 2 WHERE k = 900; PRAGMA wal_checkpoint(RESTART); INSERT INTO u VALUES (4)`))
	require.False(t, w.after("SELECT 1"))
}

// spillAndRollBack makes SQLite before 3.50.2 commit frames with no salt. It overwrites a spilled frame, after
// which it leaves salts and checksums for the commit to fill in. ROLLBACK TO then puts that work out of its reach.
const spillAndRollBack = `PRAGMA cache_size = 5; BEGIN; UPDATE t SET n = n + 1 WHERE k < 4000; SAVEPOINT s;
	UPDATE t SET n = n + 1 WHERE k > 8000; UPDATE t SET n = n + 1 WHERE k > 8000; ROLLBACK TO s;
	UPDATE t SET n = n + 1 WHERE k BETWEEN 4000 AND 6000; COMMIT`

func TestFramesWithNoSaltAreRead(t *testing.T) {
	writers := map[string]func(*world){
		"by C SQLite": func(w *world) {
			sh := startShell(w.t, w.path)
			if sh == nil {
				w.t.Skip("sqlite3 is not installed")
			}
			require.NoError(w.t, sh.Script(spillAndRollBack))
		},
		"by hand": func(w *world) {
			first := uint32(len(w.frames())) + 1
			w.exec(spillAndRollBack)
			log, err := os.OpenFile(w.path+"-wal", os.O_WRONLY, 0)
			require.NoError(w.t, err)
			defer log.Close()
			for n := first + 10; n <= uint32(len(w.frames())); n++ {
				_, err := log.WriteAt(binary.BigEndian.AppendUint64(nil, 0), w.reader.log.offset(n)+8)
				require.NoError(w.t, err)
			}
		},
	}
	for name, write := range writers {
		t.Run(name, func(t *testing.T) {
			w := followed(t, Want{})
			w.after("UPDATE t SET n = 1 WHERE k < 900")
			write(w)
			unsalted := 0
			for _, f := range w.frames() {
				if f.salt == 0 {
					unsalted++
				}
			}
			if unsalted == 0 {
				t.Skip("this version of sqlite3 salts every frame")
			}
			t.Logf("%d frames have no salt", unsalted)
			require.False(t, w.after("SELECT 1"))

			// In what is left of an earlier generation, such a frame cannot be told from rubbish.
			write(w)
			w.exec("PRAGMA wal_checkpoint(RESTART); INSERT INTO u VALUES (1)")
			w.requireLost(w.step(1))
		})
	}
}

func TestASaltThatChangesWithNoCommitLosesNothing(t *testing.T) {
	w := followed(t, Want{})
	w.after("UPDATE t SET n = 1 WHERE k = 900")
	for _, read := range []bool{true, false} {
		before := w.reader.Position()
		w.exec("PRAGMA wal_checkpoint(PASSIVE); PRAGMA cache_size = 5; BEGIN; UPDATE t SET n = 0; ROLLBACK")
		live, err := w.conn.LivePosition()
		require.NoError(t, err)
		require.NotEqual(t, before.Salt, live.Salt)
		require.False(t, w.reader.Changed(w.conn))
		if read {
			require.Zero(t, w.step(1))
		}
		require.False(t, w.after("UPDATE t SET n = n + 1 WHERE k = 900"))
	}
}

func TestAnImmutableFileCannotBeFollowed(t *testing.T) {
	w := newWorld(t)
	w.disconnect()
	w.writer, w.conn = connect(t, filepath.Join(t.TempDir(), "other.db"), ""), connect(t, w.path, "&immutable=1")
	w.watch("t", Want{})
	w.begin()
	defer w.end()
	_, err := w.reader.Read(w.conn, Limit{})
	require.ErrorIs(t, err, ErrCannotFollow)
	_, err = w.reader.Attach(w.conn, 1)
	require.ErrorIs(t, err, sqlite.ErrNoSharedWAL)
	require.True(t, w.reader.Changed(w.conn))
	require.NoFileExists(t, w.path+"-wal")
}
