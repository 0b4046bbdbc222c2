package capture

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/freshet-db/freshet/internal/value"
	"github.com/freshet-db/freshet/internal/work"
)

// large has about 300 leaves, and one row with overflow pages.
const large = `CREATE TABLE t (k INTEGER PRIMARY KEY, body, n); CREATE TABLE u (a);
	WITH RECURSIVE s(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM s LIMIT 20000)
	INSERT INTO t SELECT i, zeroblob(iif(i = 7, 20000, 50)), 200 FROM s`

func followed(t testing.TB, want Want) *world {
	w := newWorld(t)
	w.follow("t", want)
	return w
}

// after runs a script, and reports whether t is then reloaded.
func (w *world) after(script string) (reloaded bool) {
	w.exec("%s", script)
	deltas := w.step(1 << 30).Deltas
	return len(deltas) > 0 && deltas[0].Reload
}

func TestAStrayOverflowPageCostsOneReload(t *testing.T) {
	w := followed(t, Want{})
	require.Less(t, w.reader.file.reads, 5, "attaching reads no leaves")
	require.False(t, w.after("INSERT INTO u VALUES (zeroblob(30000))"))
	require.False(t, w.after("DELETE FROM u"))
	require.False(t, w.after("INSERT INTO u VALUES (zeroblob(30000))"))
	require.True(t, w.after("UPDATE t SET n = 201 WHERE k = 7"))
	require.ErrorIs(t, w.reader.Reason("t"), errStrayOverflow)
	require.False(t, w.after("UPDATE t SET n = 202 WHERE k = 7"))
}

func TestACheckpointIsNoCommit(t *testing.T) {
	w := followed(t, Want{})
	w.exec("UPDATE t SET n = 1 WHERE k = 900")
	require.True(t, w.reader.Changed(w.conn))
	w.step(1)
	w.exec("PRAGMA wal_checkpoint(TRUNCATE)")
	require.NoError(t, w.writer.ClearWALIndex())
	require.False(t, w.reader.Changed(w.conn))
	require.Zero(t, w.step(1))
	require.False(t, w.after("UPDATE t SET n = 2 WHERE k = 900"))
	require.False(t, w.after("UPDATE t SET n = 3 WHERE k = 900; PRAGMA wal_checkpoint(RESTART); SELECT 1"))
	require.False(t, w.after("CREATE INDEX i ON t (n); VACUUM"))
}

func TestLostFrames(t *testing.T) {
	for _, whole := range []bool{false, true} {
		w := followed(t, Want{Whole: whole})
		require.Equal(t, !whole, w.after("UPDATE t SET n = 1 WHERE k = 900; PRAGMA wal_checkpoint(TRUNCATE); INSERT INTO u VALUES (1)"))
		w.disconnect() // the count of commits starts again
		w.connect()
		w.step(1 << 30)
		w.exec("UPDATE t SET n = 2 WHERE k = 900")
		w.disconnect()
		w.connect()
		require.Equal(t, !whole, w.after("SELECT 1"))
	}
}

func TestARootThatGrowsDuringLostFrames(t *testing.T) {
	w := newWorld(t)
	w.watch("u", Want{Whole: true})
	w.step(1) // the root is entered as a leaf, and not yet read
	w.exec("INSERT INTO u SELECT k FROM t LIMIT 2000; PRAGMA wal_checkpoint(TRUNCATE)")
	w.step(0)
	w.exec("UPDATE u SET a = -1 WHERE a = 5")
	require.NotEmpty(t, w.step(0).Deltas)
}

func TestCommitsBeforeAResetAreRead(t *testing.T) {
	w := followed(t, Want{})
	w.after("UPDATE t SET n = 1 WHERE k BETWEEN 100 AND 900")
	require.False(t, w.after("UPDATE t SET n = 2 WHERE k = 900; PRAGMA wal_checkpoint(RESTART); INSERT INTO u VALUES (1)"))
}

func TestShortRecordsHaveTheirDefaults(t *testing.T) {
	w := followed(t, Want{Whole: true})
	require.True(t, w.after("ALTER TABLE t ADD r REAL DEFAULT 3; ALTER TABLE t ADD s TEXT DEFAULT -7"))
	w.exec("DELETE FROM t WHERE k = 900")
	old := w.step(1).Deltas[0].Changes[0].Old
	require.True(t, value.SameRow(value.Row{value.Real(3), value.Text("-7")}, old[3:]))
}

func TestARollbackJournalCannotBeFollowed(t *testing.T) {
	w := newWorld(t)
	require.NoError(t, w.conn.Close())
	w.exec("PRAGMA journal_mode = DELETE")
	w.conn = connect(t, w.path, "&mode=ro")
	w.begin()
	defer w.end()
	_, err := w.reader.Read(w.conn, Limit{})
	require.ErrorIs(t, err, ErrCannotFollow)
}

func TestAPrivateIndexCannotBeFollowed(t *testing.T) {
	w := newWorld(t)
	w.writer.KeepWAL()
	w.disconnect()
	w.writer, w.conn = connect(t, filepath.Join(t.TempDir(), "other.db"), ""), connect(t, w.path, "&mode=ro&readonly_shm=1")
	w.begin()
	defer w.end()
	_, err := w.reader.Read(w.conn, Limit{})
	require.ErrorIs(t, err, ErrCannotFollow)
	require.ErrorContains(t, err, "private")
}

func TestAFullDiskLeavesATablePartial(t *testing.T) {
	w := newWorld(t)
	w.reader.images.create = func() (scratchFile, error) { return nil, syscall.ENOSPC }
	w.follow("t", Want{Whole: true})
	w.step(1 << 30)
	covered, whole := w.reader.Covers("t")
	require.True(t, covered && !whole)
	require.False(t, w.after("DELETE FROM t WHERE k = 900"))
}

func TestASmallCommitIsReadWithNoStatement(t *testing.T) {
	w := followed(t, Want{Whole: true})
	read := func(script string) (changes int, inSQLite work.Units) {
		w.exec("%s", script)
		w.begin()
		defer w.end()
		var meter work.Meter
		w.conn.CountOn(&meter)
		defer w.conn.CountOn(nil)
		result, err := w.reader.Read(w.conn, Limit{})
		require.NoError(t, err)
		return len(result.Deltas[0].Changes), meter.Spent()
	}
	changes, inSQLite := read("UPDATE t SET n = 1 WHERE k = 7; UPDATE t SET n = 2 WHERE k = 8")
	require.Equal(t, 2, changes)
	require.Zero(t, inSQLite)
	changes, inSQLite = read("UPDATE t SET n = 3 WHERE k <= 2000")
	require.Equal(t, 2000, changes)
	require.Positive(t, inSQLite)
}

func TestACorruptPageMeansAReload(t *testing.T) {
	w := followed(t, Want{Whole: true})
	w.exec("UPDATE sqlite_dbpage SET data = zeroblob(4096) WHERE pgno = 100")
	w.begin()
	defer w.end()
	result, err := w.reader.Read(w.conn, Limit{})
	require.NoError(t, err)
	require.True(t, result.Deltas[0].Reload)
	require.ErrorIs(t, w.reader.Reason("t"), errMalformed)
	w.checkShadow()
}

func TestASavedShadowGivesOneNetBatch(t *testing.T) {
	w, saved := followed(t, Want{Whole: true}), filepath.Join(t.TempDir(), "saved")
	require.NoError(t, w.reader.Save(saved, "label"))
	w.exec("UPDATE t SET n = 201 WHERE k IN (7, 900); DELETE FROM t WHERE k = 5000; VACUUM")
	w.newReader()
	label, err := w.reader.Restore(saved)
	require.NoError(t, err)
	require.Equal(t, "label", label)
	require.Len(t, w.step(1).Deltas[0].Changes, 3)

	data, err := os.ReadFile(saved)
	require.NoError(t, err)
	data[len(data)/2]++
	require.NoError(t, os.WriteFile(saved, data, 0o600))
	w.newReader()
	_, err = w.reader.Restore(saved)
	require.ErrorIs(t, err, errSaved)
}

func FuzzPage(f *testing.F) {
	for _, kind := range []byte{tableLeaf, tableInterior, indexLeaf, indexInterior} {
		f.Add([]byte{kind, 0, 0, 0, 1, 0, 0, 0, 0, 14, 0, 0, 0, 14, 0x84, 1, 3, 0x84, 1, 0x84, 1, 3})
	}
	f.Fuzz(func(t *testing.T, start []byte) {
		data := make([]byte, 512)
		for i := 0; len(start) > 0 && i < len(data); i += len(start) {
			copy(data[i:], start)
		}
		p, err := parsePage(data, 2)
		for i := 0; err == nil && i < p.cells(); i++ {
			var c cell
			p.child(i)
			if p.cell(i, &c) == nil && c.overflow != 0 && c.size < 1<<14 {
				record, _ := gather(nil, &c, 3, func(uint32) ([]byte, error) { return data, nil })
				require.LessOrEqual(t, len(record), c.size)
			}
		}
	})
}

func FuzzRecord(f *testing.F) {
	f.Add([]byte{5, 1, 7, 17, 14, 9, 1, 2, 3, 4, 5, 6, 7, 8, 'a', 0, 1}, uint8(1))
	f.Fuzz(func(t *testing.T, record []byte, text uint8) {
		fields, err := openRecord(record)
		for err == nil && fields.more() && fields.next() == nil {
			var v value.Value
			v, err = fields.value(record, encoding(text%3+1))
			if v.Kind() == value.KindBlob {
				require.Equal(t, string(record[fields.from:fields.to]), v.Text())
			}
		}
	})
}

func TestFramesAreReadAfterARest(t *testing.T) {
	w := followed(t, Want{})
	w.reader.Rest()
	require.Nil(t, w.reader.log.file)
	require.False(t, w.after("UPDATE t SET n = 1 WHERE k = 900"))
}
