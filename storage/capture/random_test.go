package capture

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"modernc.org/libc"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/freshet-db/freshet/internal/sqlite"
)

// fileKind is a way to set up a file.
type fileKind struct {
	pageSize, reserved int
	autoVacuum         string
	encoding           string
}

var fileKinds = []fileKind{
	{512, 0, "NONE", "UTF-8"},
	{512, 32, "FULL", "UTF-8"},
	{1024, 7, "INCREMENTAL", "UTF-8"},
	{512, 0, "NONE", "UTF-16le"},
	{4096, 0, "NONE", "UTF-8"},
	{1024, 0, "FULL", "UTF-16be"},
	{65536, 200, "NONE", "UTF-8"},
}

func setting(t *testing.T, name string, otherwise int) int {
	text := os.Getenv(name)
	if text == "" {
		return otherwise
	}
	n, err := strconv.Atoi(text)
	require.NoError(t, err)
	return n
}

// TestBatchesEqualSelect follows random transactions, from the seed FRESHET_SEED on. With FRESHET_SOAK set
// there are 200,000 of them. The first half of each trial takes turns with the writers, and so is the same
// on each run. The second half races them.
func TestBatchesEqualSelect(t *testing.T) {
	trials, transactions := len(fileKinds), 200
	if os.Getenv("FRESHET_SOAK") != "" {
		trials, transactions = 200, 1000
	}
	defer debug.SetGCPercent(debug.SetGCPercent(800)) // the heap is small, and the models are rebuilt all the time
	first := setting(t, "FRESHET_SEED", 0)
	seen := map[string]int{}
	for seed := first; seed < first+trials; seed++ {
		if !t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) { newTrial(t, seed, seen).run(transactions) }) {
			return
		}
	}
	t.Log(seen)
	if seen["trials"] == trials {
		for _, event := range []string{"ranges", "old rows", "known leaves", "compared", "across a reset", "opaque"} {
			require.Positive(t, seen[event], event)
		}
		require.Less(t, seen["reloads"], seen["ranges"]+seen["old rows"]+seen["known leaves"])
	}
}

type trial struct {
	*world
	*rand.Rand
	load  *workload
	names []string
	other *sqlite.Conn // a second connection for the reader
	seen  map[string]int

	racing bool
}

func newTrial(t *testing.T, seed int, seen map[string]int) *trial {
	kind, dir := fileKinds[seed%len(fileKinds)], t.TempDir()
	g := &workload{
		Rand: rand.New(rand.NewPCG(uint64(seed), 1)), shapes: shapes, keys: 500, pageSize: min(kind.pageSize, 16384+kind.pageSize/4),
		backup: filepath.Join(dir, "backup.db"), touched: map[string]bool{},
	}
	if seed%2 == 1 {
		g.shapes = shapesOfShell
	}
	path := filepath.Join(dir, "test.db")
	conn := connect(t, path, "")
	require.NoError(t, conn.Script(fmt.Sprintf("PRAGMA page_size = %d; PRAGMA encoding = '%s'", kind.pageSize, kind.encoding)))
	withHandle(conn, func(tls *libc.TLS, db uintptr, _ func(string) uintptr) {
		arg := tls.Alloc(4)
		defer tls.Free(4)
		*sqlite.At[int32](arg) = int32(kind.reserved)
		sqlite3.Xsqlite3_file_control(tls, db, 0, sqlite3.SQLITE_FCNTL_RESERVE_BYTES, arg)
	})
	require.NoError(t, conn.Script("PRAGMA auto_vacuum = "+kind.autoVacuum+"; CREATE VIRTUAL TABLE search USING fts5(words); PRAGMA journal_mode = WAL"))
	tr := &trial{Rand: rand.New(rand.NewPCG(uint64(seed), 2)), load: g, names: []string{"search", "passing"}, seen: seen}
	for _, s := range g.shapes {
		require.NoError(t, conn.Script(s.create()+"; "+g.insert(s, g.keys)))
		if s.name != "unwatched" {
			tr.names = append(tr.names, s.name)
		}
	}
	require.NoError(t, conn.Close())

	tr.world = openWorld(t, path)
	tr.other = connect(t, path, "")
	t.Cleanup(func() { require.NoError(t, tr.other.Close()) })
	g.conn, g.shell = tr.writer, startShell(t, path)
	if g.shell == nil {
		t.Log("sqlite3 is not installed, so all writes are by this process")
	}
	tr.exec("PRAGMA wal_autocheckpoint = %d", pick(tr.Rand, 50, 300))
	for _, name := range tr.names {
		tr.rewatch(name)
	}
	tr.step(1 << 30)
	require.Equal(t, format{uint32(kind.pageSize), uint32(kind.pageSize - kind.reserved), tr.reader.file.Encoding}, tr.reader.file.format)
	require.Equal(t, kind.encoding, encodingNames[tr.reader.file.Encoding])
	require.Equal(t, kind.autoVacuum != "NONE", tr.reader.file.autoVacuum)
	return tr
}

func (tr *trial) rewatch(name string) {
	want := Want{Whole: tr.IntN(2) == 0, Stored: tr.IntN(6) == 0}
	if tr.IntN(2) == 0 {
		want.Columns = tr.Perm(8)[:tr.IntN(6)]
	}
	if tr.IntN(3) == 0 {
		tr.reader.Unwatch(name)
	}
	tr.watch(name, want)
}

func (tr *trial) run(transactions int) {
	for left := transactions / 2; left > 0; {
		for n := min(left, pick(tr.Rand, 1, 1, 1, 3, 12)); n > 0; n-- {
			require.NoError(tr.t, tr.load.transaction())
			left--
		}
		tr.turn(tr.load.touched)
		clear(tr.load.touched)
	}

	finished := make(chan struct{})
	var err error
	go func() {
		defer close(finished)
		for left := transactions / 2; left > 0 && err == nil; left-- {
			err = tr.load.transaction()
		}
	}()
	defer func() { <-finished }()
	for tr.racing = true; tr.racing; {
		select {
		case <-finished:
			tr.racing = false
		case <-time.After(time.Duration(tr.IntN(3000)) * time.Microsecond):
		}
		tr.turn(map[string]bool{pick(tr.Rand, tr.names...): true})
	}
	require.NoError(tr.t, err)
	tr.step(1)
	tr.seen["trials"]++
}

// turn disturbs the reader now and then, and takes one step.
func (tr *trial) turn(check map[string]bool) {
	name := pick(tr.Rand, tr.names...)
	switch t := tr.reader.byName[name]; tr.IntN(12) {
	case 1:
		tr.conn, tr.other = tr.other, tr.conn
	case 2, 3, 4:
		if !t.keepsLeaves() {
			tr.reader.evictLeaves(t) // as a larger table would
		}
	}
	tr.limit = Limit{Pages: pick(tr.Rand, 0, 0, 0, 0, 0, 0, 0, 0, 0, 400, 8)}
	before := tr.reader.Position()
	tr.begin()
	defer tr.end()
	if tr.racing && tr.IntN(4) == 0 {
		time.Sleep(time.Millisecond) // the writers go on under the snapshot, even on one core
	}
	result := tr.read(pick(tr.Rand, 0, 3, 40, 1<<30), check)
	if tr.IntN(12) == 0 { // a consumer starts from this snapshot, so the very next delta must suit it
		tr.rewatch(name)
		_, err := tr.reader.Attach(tr.conn, pick(tr.Rand, 1, 1<<30))
		require.NoError(tr.t, err)
		for name, m := range tr.models {
			if m.rows == nil {
				tr.world.load(name, m)
			}
		}
	}
	tr.checkShadow()

	for _, delta := range result.Deltas {
		switch {
		case delta.Reload && tr.reader.byName[delta.Table].opaque():
			tr.seen["opaque"]++
		case delta.Reload && tr.reader.byName[delta.Table].layout != nil:
			tr.seen["reloads"]++
		case delta.Reload:
		case delta.OldRows:
			tr.seen["old rows"]++
		case len(delta.Ranges) > 0:
			tr.seen["ranges"]++
		default:
			tr.seen["known leaves"]++
		}
	}
	if result.Pause > 0 {
		tr.seen["compared"]++
	} else if result.Committed && before.Salt != tr.reader.Position().Salt {
		tr.seen["across a reset"]++
	}
	// A sound file gives no cause for doubt, so a reload must not be covering for a mistake.
	expected := []error{nil, errLost, errBacklog, errRedefined, errWidened, errStrayOverflow}
	for t := range tr.reader.watched {
		if t.layout != nil && !slices.ContainsFunc(expected, func(e error) bool { return errors.Is(t.reason, e) }) {
			tr.t.Fatalf("%s: %v", t.name, t.reason)
		}
	}
}
