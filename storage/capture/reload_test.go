package capture

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/freshet-db/freshet/internal/sqlite"
	"github.com/freshet-db/freshet/internal/value"
)

// worldOf makes a file of small pages by a script.
func worldOf(t testing.TB, script string) *world {
	path := filepath.Join(t.TempDir(), "test.db")
	conn := connect(t, path, "")
	require.NoError(t, conn.Script("PRAGMA page_size = 512; "+script+"; PRAGMA journal_mode = WAL"))
	require.NoError(t, conn.Close())
	return openWorld(t, path)
}

// fillT gives t some rows, of which the seventh has overflow pages.
func fillT(rows int) string {
	return fmt.Sprintf(`WITH RECURSIVE s(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM s LIMIT %d)
		INSERT INTO t (k, body, n) SELECT i, zeroblob(iif(i = 7, 5000, 80)), 200 FROM s`, rows)
}

func TestATableWithNoLocatorsIsReloadedOnlyWhenWritten(t *testing.T) {
	for reason, create := range map[string]string{
		"UTF-16":             "PRAGMA encoding = 'UTF-16le'; CREATE TABLE t (k PRIMARY KEY, body, n) WITHOUT ROWID",
		"collation OPAQUE":   "CREATE TABLE t (k TEXT COLLATE opaque PRIMARY KEY, body, n) WITHOUT ROWID",
		"names of its rowid": "CREATE TABLE t (rowid, _rowid_, oid, k, body, n)",
	} {
		for _, rows := range []int{10, 2000} {
			t.Run(fmt.Sprint(reason, rows), func(t *testing.T) {
				w := worldOf(t, create+"; CREATE TABLE u (a); "+fillT(rows))
				w.follow("t", Want{Whole: true})
				covered, whole := w.reader.Covers("t")
				require.False(t, covered || whole)
				for _, other := range []string{"INSERT INTO u VALUES (1)", "INSERT INTO u VALUES (zeroblob(9000))", "CREATE INDEX i ON t (k)"} {
					w.exec("%s", other)
					require.Empty(t, w.step(1<<30).Deltas, other)
				}
				for _, own := range []string{"UPDATE t SET n = n + 1 WHERE k = 7", "UPDATE t SET n = n + 1 WHERE k = 7", "DELETE FROM t WHERE k = 3", "DELETE FROM t"} {
					require.True(t, w.after(own), own)
					require.False(t, w.after("INSERT INTO u VALUES (1)"), own)
				}
				require.ErrorContains(t, w.reader.Reason("t"), reason)
			})
		}
	}
}

func TestAVirtualTableIsReloadedAtEveryCommit(t *testing.T) {
	w := worldOf(t, "CREATE VIRTUAL TABLE t USING fts5(words); CREATE TABLE u (a)")
	w.follow("t", Want{})
	require.True(t, w.after("INSERT INTO t VALUES ('word')"))
	require.True(t, w.after("INSERT INTO u VALUES (1)"))
}

func TestACounterAfterALargeValueCostsFewReloads(t *testing.T) {
	for _, c := range []struct {
		table         string
		rows, reloads int
	}{{"u", 4000, 0}, {"t", 4000, 1}, {"u", 40000, 2}, {"t", 40000, 1}} {
		w := worldOf(t, `CREATE TABLE t (k INTEGER PRIMARY KEY, body, n); CREATE TABLE u (k, body, n);
			INSERT INTO u VALUES (7, zeroblob(5000), 200); `+fillT(c.rows))
		w.follow("t", Want{})
		reloads := 0
		for range 50 {
			w.exec("UPDATE %s SET n = n + 1 WHERE k = 7", c.table)
			w.begin()
			if deltas := w.read(1, map[string]bool{}).Deltas; len(deltas) > 0 && deltas[0].Reload {
				reloads++
			}
			w.end()
		}
		w.step(1)
		require.Equal(t, c.reloads, reloads, "%+v", c)
	}
}

func TestABacklogIsCutOffInLittleMemory(t *testing.T) {
	w := worldOf(t, "CREATE TABLE t (k PRIMARY KEY, body, n) WITHOUT ROWID; "+fillT(20000))
	w.follow("t", Want{})
	w.exec("UPDATE t SET n = 201")
	w.begin()
	defer w.end()
	r := w.reader
	now, err := w.conn.SnapshotPosition()
	require.NoError(t, err)
	require.NoError(t, r.log.list(r.position, now, 1<<20, r.written))
	for number := range r.written {
		if e := r.pages.find(number); e != nil {
			r.markWritten(e)
		}
	}
	r.file.conn, r.framesKnown = w.conn, true
	d := diff{Reader: r, tree: r.byName["t"], exact: true, limit: 8}
	delta, err := d.run()
	require.NoError(t, err)
	require.True(t, delta.Reload)
	require.Greater(t, len(r.edits.added)-d.newLeaves, 500, "interior pages")
	require.Less(t, len(r.file.buffers), 20)
}

func TestUnwatchFreesThePageMap(t *testing.T) {
	w := followed(t, Want{})
	w.reader.Unwatch("t")
	require.Empty(t, slices.DeleteFunc(w.reader.pages.chunks, func(chunk *[chunkSize]entry) bool { return chunk == nil }))
}

// TestCorruptPagesLeaveTheShadowSound damages pages at random and mends them again. The rows in between mean
// nothing, but nothing may panic, and the reader must find its way back.
func TestCorruptPagesLeaveTheShadowSound(t *testing.T) {
	reasons := map[error]int{}
	for seed := range uint64(8) {
		random := rand.New(rand.NewPCG(seed, 3))
		w := worldOf(t, "CREATE TABLE t (k INTEGER PRIMARY KEY, body, n); "+fillT(800)+
			"; CREATE TABLE v (k PRIMARY KEY, body) WITHOUT ROWID; INSERT INTO v SELECT k, zeroblob(k % 9 * 20) FROM t LIMIT 200")
		pages := w.pages()
		for range 60 {
			w.reader.Unwatch("t") // which ends any back-off
			w.reader.Unwatch("v")
			w.reader.Watch("t", Want{Whole: random.IntN(2) == 0})
			w.reader.Watch("v", Want{Whole: random.IntN(2) == 0})
			w.readAnything(1 << 30)
			var damaged []int
			for range 1 + random.IntN(3) {
				number, data := damage(random, pages)
				damaged = append(damaged, number)
				w.setPage(number, data)
				w.readAnything(pick(random, 1, 1<<30))
			}
			for _, number := range damaged {
				w.setPage(number, pages[number])
				w.readAnything(pick(random, 1, 1<<30))
			}
			reasons[w.reader.Reason("t")]++
			reasons[w.reader.Reason("v")]++
		}
		w.watch("t", Want{})
		w.follow("v", Want{Whole: true})
		for range 8 { // any back-off ends
			w.after("UPDATE t SET n = n + 1 WHERE k = 100")
		}
		require.False(t, w.after("DELETE FROM t WHERE k % 50 = 0; DELETE FROM v WHERE k % 50 = 0"))
	}
	for _, reason := range []error{errMalformed, errShared, errOrder} {
		require.Positive(t, reasons[reason], reason)
	}
}

func TestAPageWithTwoParentsMeansAReload(t *testing.T) {
	w := worldOf(t, "CREATE TABLE t (k INTEGER PRIMARY KEY, body, n); "+fillT(2000))
	w.follow("t", Want{})
	pages := w.pages()
	root, err := parsePage(pages[2], 2)
	require.NoError(t, err)
	first, last := pages[root.child(0)], pages[root.right]
	require.EqualValues(t, tableInterior, first[0])
	copy(first[8:12], last[8:12]) // their last children
	w.setPage(int(root.child(0)), first)
	require.True(t, w.readAnything(0).Deltas[0].Reload)
	require.ErrorIs(t, w.reader.Reason("t"), errShared)
}

// damage returns a changed copy of one of the pages.
func damage(random *rand.Rand, pages [][]byte) (number int, data []byte) {
	anyPage := func() int { return 2 + random.IntN(len(pages)-2) }
	number = anyPage()
	for interior := random.IntN(2) == 0; interior && pages[number][0] != tableInterior && pages[number][0] != indexInterior; {
		number = anyPage()
	}
	data = slices.Clone(pages[number])
	switch random.IntN(4) {
	case 0:
		copy(data, pages[anyPage()])
	case 1: // the next overflow page, the last child, or a child in a cell
		at := pick(random, 0, 8, min(int(binary.BigEndian.Uint16(data[12:])), len(data)-4))
		binary.BigEndian.PutUint32(data[at:], uint32(pick(random, anyPage(), anyPage(), number, 0, 1, 1<<30)))
	case 2:
		data[random.IntN(24)] = byte(random.Uint32())
	default:
		for range 20 {
			data[random.IntN(len(data))] = byte(random.Uint32())
		}
	}
	return number, data
}

// pages returns the file's pages by number.
func (w *world) pages() [][]byte {
	pages := [][]byte{nil}
	require.NoError(w.t, w.writer.Each("SELECT data FROM sqlite_dbpage ORDER BY pgno", nil, func(s *sqlite.Stmt) bool {
		pages = append(pages, []byte(s.Column(0).Text()))
		return true
	}))
	return pages
}

func (w *world) setPage(number int, data []byte) {
	args := value.Row{value.Blob(string(data)), value.Int(int64(number))}
	require.NoError(w.t, w.writer.Each("UPDATE sqlite_dbpage SET data = ? WHERE pgno = ?", args, nil))
}

// readAnything is a step that does not look at rows.
func (w *world) readAnything(budget int) Result {
	w.begin()
	defer w.end()
	result, err := w.reader.Read(w.conn, Limit{})
	require.NoError(w.t, err)
	if budget > 0 {
		_, err = w.reader.Attach(w.conn, budget)
		require.NoError(w.t, err)
	}
	w.checkShadow()
	for t := range w.reader.watched {
		require.False(w.t, sqlite.Panicked(t.reason), t.reason)
	}
	return result
}

func TestTooManyChangesAreCutOffEarly(t *testing.T) {
	w := worldOf(t, "CREATE TABLE t (k INTEGER PRIMARY KEY, body, n); "+fillT(20000))
	w.follow("t", Want{Whole: true})
	read := func(script string) (reloaded bool, pages int) {
		w.exec("%s", script)
		w.begin()
		defer w.end()
		before := w.reader.file.reads
		result, err := w.reader.Read(w.conn, Limit{Changes: 2000})
		require.NoError(t, err)
		return result.Deltas[0].Reload, w.reader.file.reads - before
	}
	reloaded, allPages := read("UPDATE t SET n = 201 WHERE k % 20 = 0")
	require.False(t, reloaded)
	reloaded, pages := read("UPDATE t SET n = 202")
	require.True(t, reloaded)
	require.Less(t, pages, allPages/10)
	require.Zero(t, w.reader.byName["t"].attachIn, "it is attached again at once")
}
