package engine

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/freshet-db/freshet/internal/mutation"
	"github.com/freshet-db/freshet/internal/result"
	"github.com/freshet-db/freshet/internal/seq"
	"github.com/freshet-db/freshet/internal/stream"
	"github.com/freshet-db/freshet/internal/value"
	"github.com/freshet-db/freshet/internal/work"
	"github.com/freshet-db/freshet/pipeline"
	"github.com/freshet-db/freshet/storage"
	"github.com/freshet-db/freshet/storage/filetable"
	"github.com/freshet-db/freshet/storage/sqlitedb"
	"github.com/freshet-db/freshet/storage/table"
)

func series(from, to int) string {
	return fmt.Sprintf(`WITH RECURSIVE s(i) AS (SELECT %d UNION ALL SELECT i + 1 FROM s WHERE i < %d) `, from, to)
}

var numbers = `CREATE TABLE n (id INTEGER PRIMARY KEY, v INTEGER); CREATE TABLE knob (k INTEGER); INSERT INTO knob VALUES (0);` +
	series(1, 500) + `INSERT INTO n SELECT i, i FROM s;`

// SQLite stops at the second pair. Operators make 500 for each step of the argument.
const firstPairs = `SELECT DISTINCT -a.v * 1000 - b.v FROM n a, n b WHERE a.id <= ? LIMIT 2`

// slack is what the checks of a limit, and the steps between them, may overshoot by.
const slack = work.Millisecond

func (f fixture) settled() {
	f.t.Helper()
	require.NoError(f.t, f.AwaitBuilds(f.t.Context()))
}

func (f fixture) measure(query string, args ...any) work.Units {
	spent, err := f.Measure(f.t.Context(), query, args)
	require.NoError(f.t, err)
	return spent
}

func (f fixture) snapshotOf(v *View) *Snapshot {
	snapshot, _, err := v.Read(f.t.Context())
	require.NoError(f.t, err)
	return snapshot
}

func (f fixture) locked(do func()) {
	f.mu.Lock()
	defer f.unlock()
	do()
}

func TestAQuickBuildNeedsNoRunBySQLite(t *testing.T) {
	e := openFile(t, numbers)
	view := e.watch(`SELECT v FROM n WHERE id < 10`)
	require.Equal(t, live, e.stateOf(view))
	require.Zero(t, view.Work().Rerun)
	require.Less(t, view.Work().First, headStart)
	require.GreaterOrEqual(t, view.Work().First, view.Work().Build)
}

func TestAHopelessBuildIsGivenUpAndTriedAgainOnceRerunsHaveCostAsMuch(t *testing.T) {
	e := openFile(t, numbers)
	small := e.watch(firstPairs, 1)
	e.settled()
	view := e.watch(firstPairs, 250)
	run := e.measure(firstPairs, 250)
	require.Less(t, view.Work().First, 10*run+2*headStart+slack)
	e.settled()
	require.Equal(t, pipeline.Explanation{Rerun: true, Reason: errCostly.Error()}, view.Explain())
	given := view.Work().Build
	require.InDelta(t, int64(grace+buildRatio*run), int64(given), float64(slack))
	require.Equal(t, live, e.stateOf(small), "the shape that it shared is none the worse")
	require.Less(t, e.Stats().Held, 5000)

	another := e.watch(firstPairs, 251)
	e.settled()
	require.Less(t, another.Work().Build, 2*headStart+buildRatio*run+slack, "the query has had its grace")
	another.Close()

	e.exec(`UPDATE n SET v = 0 WHERE id = 1`)
	require.Equal(t, "[[0] [-2]]", e.read(view))
	e.settled()
	require.Equal(t, given, view.Work().Build)
	require.Equal(t, []int64{0, 1}, []int64{e.Stats().Rebuilds, e.Stats().Reruns})

	e.locked(func() { view.result.ledger.noteRun(given) })
	e.exec(`DELETE FROM n WHERE id > 200`)
	require.Equal(t, "[[0] [-2]]", e.read(view))
	e.settled()
	require.Equal(t, live, e.stateOf(view))
	require.False(t, view.Explain().Rerun)
}

func TestBuildsInVainCostNoMoreThanTwiceTheReruns(t *testing.T) {
	const run = work.Millisecond
	var (
		l          ledger
		rent, vain work.Units
		tries      int
	)
	for range 10_000 {
		if funds := l.fund(); funds > 0 {
			tries++
			vain += funds
			l.noteGivenUp(funds)
		}
		l.noteRun(run)
		rent += run
		require.LessOrEqual(t, vain, 2*rent+grace)
	}
	require.Equal(t, 7, tries)
}

func TestPushesAreTakenUpAgainWhenRerunsCostMoreAndLaterEachTime(t *testing.T) {
	rerunsUntilPaid := func(l *ledger, push, run work.Units) (reruns uint64) {
		l.noteDear(&pipeline.DearError{Push: push, Overpaid: 100 * work.Millisecond})
		for !l.paid() {
			reruns++
			l.noteCommit(reruns)
			l.noteRun(run)
		}
		l.noteRepaid()
		return reruns
	}
	var l ledger
	require.EqualValues(t, 11, rerunsUntilPaid(&l, work.Millisecond, 10*work.Millisecond))
	require.EqualValues(t, 23, rerunsUntilPaid(&l, work.Millisecond, 10*work.Millisecond))
	require.EqualValues(t, 100*probeRatio, rerunsUntilPaid(&ledger{}, 10*work.Millisecond, work.Millisecond))
}

func TestFurtherViewsOfAQueryThatOperatorsServeWellNeedNoRunBySQLite(t *testing.T) {
	const query = `SELECT sum(a.v * b.v % 7) FROM n a, n b WHERE a.id % 10 = ?`
	e := openFile(t, numbers)
	first := e.watch(query, 0)
	e.settled()
	e.locked(func() { first.result.ledger.noteRun(first.result.work.Build) })
	second := e.watch(query, 1)
	require.Equal(t, live, e.stateOf(second))
	require.Greater(t, second.Work().Build, headStart)
	require.Less(t, second.Work().First, second.Work().Build+headStart)
	require.Zero(t, second.Work().Rerun)
}

func TestNoRerunsWaitsForOperators(t *testing.T) {
	e := openAt(t, sqlitedb.Memory, Config{NoReruns: true}, numbers)
	view := e.watch(firstPairs, 20)
	require.Equal(t, live, e.stateOf(view))
	require.Greater(t, view.Work().Build, 2*headStart)
	require.Zero(t, view.Work().Rerun)
}

func TestAReaderWaitsForABuildOnlyWhileItMayBeAboutToFinish(t *testing.T) {
	a := &attempt{life: t.Context()}
	require.False(t, a.worthAwaitingLocked(), "the first result is never waited for")
	a.finishRival(work.Millisecond)
	for range futileWaits {
		require.True(t, a.worthAwaitingLocked())
		wait := a.awaitBrieflyLocked()
		a.spent.Add(int64(waitRatio * work.Millisecond))
		wait(t.Context())
	}
	require.False(t, a.worthAwaitingLocked())
}

func TestABuildGoesOnInTheBackgroundWithNoWrite(t *testing.T) {
	e := openFile(t, numbers)
	view := e.watch(firstPairs, 20)
	require.Less(t, view.Work().First, 10*e.measure(firstPairs, 20)+headStart+slack)
	require.NotNil(t, view.Explain().Root)
	e.eventually(func() bool { return e.stateOf(view) == live })
	require.Greater(t, view.Work().Build, 2*view.Work().First)
	require.Equal(t, []int64{0, 0}, []int64{e.Stats().Rebuilds, e.Stats().Reruns})
}

// switched returns a view that operators have taken over from SQLite, whichever is quicker, and SQLite's result.
func (f fixture) switched(query string) (*View, *Snapshot) {
	view := f.watch(query)
	f.settled()
	f.locked(func() {
		r := view.result
		r.partition.Close()
		r.partition, r.rows = nil, seq.Tree[value.Row]{}
		r.moveLocked(unbuilt)
		r.demoteLocked(errCostly)
	})
	first := f.snapshotOf(view)
	require.True(f.t, first.guessedKeys)
	f.settled()
	require.Equal(f.t, live, f.stateOf(view))
	return view, first
}

func TestOperatorsTakeOverUnnoticed(t *testing.T) {
	e := openFile(t, numbers)
	// Its first column is no key, so nothing but a row's identity says which has changed.
	view, first := e.switched(`SELECT id % 2, v FROM n ORDER BY id`)
	require.False(t, e.snapshotOf(view).Differs(first))

	e.exec(`UPDATE n SET v = -1 WHERE id = 7`)
	changes := e.snapshotOf(view).Changes(first)
	require.Len(t, changes, 1)
	require.Equal(t, result.Changed, changes[0].Kind)
	require.JSONEq(t, `[{"op": "replace", "path": "/6/v", "value": -1}]`, string(e.snapshotOf(view).Patch(first)))

	for i := range 2 * bridgeEditions { // a reader this far behind has its rows matched by content
		e.exec(fmt.Sprintf(`UPDATE n SET v = %d WHERE id = 7`, -i))
	}
	require.LessOrEqual(t, len(e.snapshotOf(view).Changes(first)), 2)
}

func TestRowsThatSQLiteGaveStayUntilAChange(t *testing.T) {
	for name, c := range map[string]struct {
		query      string
		untilTouch bool
	}{
		"another order": {query: `SELECT DISTINCT -a.v * 1000 - b.v FROM n a, n b WHERE a.id <= 2 AND b.id <= 499`},
		"other rows":    {`SELECT DISTINCT -a.v * 1000 - b.v FROM n a, n b WHERE a.id <= 2 AND b.id <= 499 LIMIT 2`, true},
	} {
		t.Run(name, func(t *testing.T) {
			e := openFile(t, numbers)
			view, first := e.switched(c.query)
			e.exec(`UPDATE knob SET k = 1`)
			require.Equal(t, live, e.stateOf(view))
			require.False(t, e.snapshotOf(view).Differs(first))
			e.exec(`UPDATE n SET v = 0 WHERE id = 500`)
			require.Equal(t, c.untilTouch, e.snapshotOf(view).Differs(first))
			e.exec(`UPDATE n SET v = 1000 WHERE id = 2`)
			require.Contains(t, e.read(view), "[[-1001000] [-1000499]")
		})
	}
}

// Each turn of the knob changes every row that operators hold.
const knobbed = `SELECT max((a.v + b.v + k) % 100000) FROM n a, n b, knob WHERE b.id <= 10`

func TestDearPushesGiveWayToRerunsOnlyWhereThoseAreCheaper(t *testing.T) {
	for name, c := range map[string]struct {
		config Config
		rerun  work.Units
		read   bool
		dear   bool
	}{
		"nobody reads":       {rerun: work.Millisecond * 50, dear: true},
		"reruns are cheap":   {rerun: work.Microsecond, read: true, dear: true},
		"reruns are dearer":  {rerun: work.Millisecond * 50, read: true},
		"reruns are refused": {config: Config{NoReruns: true}},
	} {
		t.Run(name, func(t *testing.T) {
			e := openAt(t, sqlitedb.Memory, c.config, numbers)
			view := e.watch(knobbed)
			e.settled()
			e.locked(func() { view.result.work.Rerun = c.rerun })
			pushes := 0
			for ; !view.Explain().Rerun && view.Work().Pushes < 3*grace/2; pushes++ {
				e.exec(`UPDATE knob SET k = k + 1`)
				if c.read {
					e.read(view)
				}
			}
			require.Equal(t, c.dear, view.Explain().Rerun)
			require.GreaterOrEqual(t, pushes, 8)
			require.Equal(t, fmt.Sprintf("[[%d]]", 510+pushes), e.read(view))
			if c.dear {
				require.Contains(t, view.Explain().Reason, "cost more than running it again")
				require.Zero(t, e.Stats().Shapes)
			}
		})
	}
}

func TestAHeavyPushHoldsUpOnlyItsOwnViews(t *testing.T) {
	e := openFile(t, items+numbers)
	heavy, other := e.watch(`SELECT count(DISTINCT item.id * 1000 + n.id) FROM item, n WHERE name >= 'a' COLLATE gated`), e.watch(`SELECT count(*) FROM other`)
	e.settled()
	e.exec(`INSERT INTO item VALUES (4, 4, 'd')`) // which tells what a change takes
	open := e.gate.close(t)
	e.exec(series(11, 90) + `INSERT INTO item SELECT i, i, 'slow' FROM s`)
	e.eventually(func() bool { return e.gate.waiting.Load() > 0 })
	require.Equal(t, behind, e.stateOf(heavy))
	e.exec(`INSERT INTO other VALUES (1); DELETE FROM item WHERE id = 1`)
	require.Equal(t, "[[1]]", e.read(other))
	open()
	e.settled()
	require.Equal(t, "[[41500]]", e.read(heavy))
	require.Equal(t, live, e.stateOf(heavy))
	require.Zero(t, e.Stats().Rebuilds, "one large transaction is no reason to give up")
}

// The knob says how many rows of n are paired with all of n.
const fanned = `SELECT count(DISTINCT a.id * 1000 + b.id) FROM knob, n a, n b WHERE a.id <= k`

func TestAPushThatStallsOthersIsAbandonedAndTheNextRunsOnAFork(t *testing.T) {
	e := openAt(t, sqlitedb.Memory, Config{NoReruns: true}, numbers)
	view := e.watch(fanned)
	shape := view.result.partition.Shape()
	e.exec(`UPDATE knob SET k = 100`)
	require.Equal(t, "[[50000]]", e.read(view))
	require.Less(t, shape.PushWork(), 50*work.Millisecond+slack)
	require.EqualValues(t, 1, e.Stats().Rebuilds)

	e.exec(`UPDATE knob SET k = 1`)
	require.Equal(t, "[[500]]", e.read(view))
	require.Greater(t, view.Work().Pushes, 10*work.Millisecond)
	require.EqualValues(t, 1, e.Stats().Rebuilds)
}

func openMemory(t *testing.T, config Config, script string) fixture {
	config.Logger = slog.New(slog.DiscardHandler)
	e, err := OpenMemory(config)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, e.Close()) })
	f := fixture{Engine: e, t: t}
	f.exec(script)
	return f
}

// insert adds rows whose first column counts up, and whose others are given.
func (f fixture) insert(table, columns string, from, to int64, others ...value.Value) {
	var changes []mutation.Change
	target := &mutation.Target{Table: table, Columns: strings.Fields(columns)}
	for i := from; i <= to; i++ {
		changes = append(changes, mutation.Change{Target: target, Values: append(value.Row{value.Int(i)}, others...)})
	}
	_, err := f.Apply(f.t.Context(), changes)
	require.NoError(f.t, err)
}

func TestAPushEndsWithClose(t *testing.T) {
	e := openMemory(t, Config{}, `CREATE TABLE n (id INTEGER PRIMARY KEY, v INTEGER); CREATE TABLE knob (k INTEGER)`)
	e.insert("n", "id", 1, 2000)
	shape := e.watch(fanned).result.partition.Shape()
	turn := mutation.Change{Target: &mutation.Target{Table: "knob", Columns: []string{"k"}}, Values: value.Row{value.Int(2000)}}
	var closing sync.WaitGroup
	e.locked(func() {
		require.NoError(t, e.store.Apply(t.Context(), []mutation.Change{turn}))
		closing.Go(func() { _ = e.Close() })
		<-e.Done()
		require.NoError(t, e.takeBatchLocked(e.version+1, false))
	})
	closing.Wait()
	require.Less(t, shape.PushWork(), slack)
}

func TestAViewOpenedOnEmptyTablesIsPlannedAgain(t *testing.T) {
	const (
		schema = `CREATE TABLE t (id INTEGER PRIMARY KEY); CREATE TABLE tag (t_id INTEGER, name TEXT, PRIMARY KEY (t_id, name));
			CREATE INDEX tag_name ON tag (name)`
		query = `SELECT id FROM t WHERE id IN (SELECT t_id FROM tag WHERE name = 'bug') ORDER BY id DESC LIMIT 2`
	)
	for name, e := range map[string]fixture{"file": openFile(t, schema), "memory": openMemory(t, Config{}, schema)} {
		view := e.watch(query)
		for from := int64(1); from < 4000; from += 500 {
			before := e.snapshotOf(view)
			e.insert("t", "id", from, from+499)
			e.insert("tag", "t_id name", from, from+499, value.Text("bug"))
			pushed := e.snapshotOf(view)
			e.settled()
			require.False(t, e.snapshotOf(view).Differs(pushed), name)
			require.Equal(t, fmt.Sprintf("[[%d] [%d]]", from+499, from+498), e.read(view), name)
			require.LessOrEqual(t, len(e.snapshotOf(view).Changes(before)), 4, name)
			require.True(t, e.snapshotOf(view).SameKeying(before), "a reader who is behind needs no guess")
		}
		stats := e.Stats()
		require.Less(t, stats.Held, 100, name)
		require.EqualValues(t, 1, stats.Replans, name)
		require.Equal(t, []int64{1, 0, 0}, []int64{int64(stats.Shapes), stats.Rebuilds, stats.Reruns}, name)
	}
}

// copyingStore counts the times that it is asked to get ready with old rows.
type copyingStore struct {
	table.Store
	whole  map[string]bool
	copies int
}

func (s *copyingStore) Watch(name string, want table.Want) {
	s.whole[name] = want.OldRows
	s.Store.Watch(name, want)
}

func (s *copyingStore) Prepare(name string) bool {
	if s.whole[name] {
		s.copies++
	}
	return s.Store.Prepare(name)
}

func TestNoTableIsCopiedForAPlanThatIsNotWorthIt(t *testing.T) {
	store := &copyingStore{whole: map[string]bool{}}
	e := openThrough(t, func(file table.Store) table.Store {
		store.Store = file
		return store
	})
	e.exec(`CREATE TABLE post (id INTEGER PRIMARY KEY, owner INTEGER); CREATE INDEX post_owner ON post (owner);
		CREATE TABLE reply (id INTEGER PRIMARY KEY, post INTEGER); CREATE INDEX reply_post ON reply (post);` +
		series(1, 5000) + `INSERT INTO post SELECT i, i % 500 FROM s;` + series(1, 20_000) + `INSERT INTO reply SELECT i, i % 5000 FROM s`)
	var view *View
	for owner := range 500 {
		view = e.watch(`SELECT id, (SELECT count(*) FROM reply WHERE post = post.id) FROM post WHERE owner = ? ORDER BY id LIMIT 5`, owner)
	}
	reconsider := func(worth work.Units) (copies int, replans int64) {
		e.settled()
		e.locked(func() { supervisor{e.Engine}.Reconsider(view.result.partition.Shape(), worth) })
		e.settled()
		e.locked(func() { copies = store.copies })
		return copies, e.Stats().Replans
	}
	copies, replans := reconsider(work.Microsecond)
	require.Zero(t, copies)
	require.Zero(t, replans)
	copies, replans = reconsider(headStart)
	require.Positive(t, copies)
	require.EqualValues(t, 500, replans)
	e.exec(`INSERT INTO reply (post) VALUES (499)`)
	require.Equal(t, "[[499 5] [999 4] [1499 4] [1999 4] [2499 4]]", e.read(view))
}

func TestNewStatisticsHavePlansLookedAtAgain(t *testing.T) {
	e := openFile(t, items+`ANALYZE`)
	view := e.watch(`SELECT name FROM item WHERE owner = 1`)
	e.exec(`INSERT INTO item VALUES (4, 1, 'd')`)
	e.settled()
	doubts := func(script string) (doubts int) {
		e.locked(func() { e.replanning = true }) // so that they are left to be seen
		e.exec(script)
		e.locked(func() {
			doubts = len(e.doubted)
			e.goLocked(e.replanAll)
		})
		e.settled()
		return doubts
	}
	require.Zero(t, doubts(`INSERT INTO item VALUES (5, 1, 'e')`))
	require.Equal(t, 1, doubts(`ANALYZE`))
	require.Equal(t, "[['a'] ['d'] ['e']]", e.read(view))
	require.Equal(t, []int64{0, 0}, []int64{e.Stats().Replans, e.Stats().Rebuilds}, "the same plan costs nothing")
}

// Each row of a opens a lookup of its own, and lookups cannot move to disk.
const manyLookups = `SELECT count(*) FROM n a, n b WHERE a.id <= ? AND (SELECT v FROM n c WHERE c.id = a.v * 1000 + b.v) IS NULL`

func TestAViewThatFitsNowhereIsRerunOrFailsAloneAndRests(t *testing.T) {
	e := openAt(t, sqlitedb.Memory, Config{MemoryBudget: 1 << 20}, numbers)
	view := e.watch(manyLookups, 100)
	e.settled()
	require.True(t, view.Explain().Rerun)
	require.Contains(t, view.Explain().Reason, storage.ErrTooLarge.Error())
	require.Equal(t, "[[50000]]", e.read(view))

	e = openAt(t, sqlitedb.Memory, Config{MemoryBudget: 1 << 20, NoReruns: true, Refresh: time.Hour}, numbers)
	small, growing := e.watch(manyLookups, 1), e.watch(`SELECT count(*) FROM knob, n a, n b WHERE a.id <= k AND (SELECT v FROM n c WHERE c.id = a.v * 1000 + b.v) IS NULL`)
	_, err := e.Watch(t.Context(), manyLookups, []any{100})
	require.ErrorIs(t, err, storage.ErrTooLarge)
	require.Equal(t, "[[500]]", e.read(small))
	e.exec(`UPDATE knob SET k = 100`)
	require.Contains(t, e.read(growing), storage.ErrTooLarge.Error())
	rebuilds := e.Stats().Rebuilds
	e.exec(`UPDATE knob SET k = 2`)
	require.Contains(t, e.read(growing), storage.ErrTooLarge.Error())
	require.Equal(t, rebuilds, e.Stats().Rebuilds)

	e.locked(func() { growing.result.noRoom.until = time.Time{} })
	e.exec(`UPDATE knob SET k = 1`)
	require.Equal(t, "[[500]]", e.read(growing))
}

func TestSQLiteStandingInBeforeThereIsAPlanHearsOfCommits(t *testing.T) {
	e := openFile(t, numbers)
	e.mu.Lock()
	require.NoError(t, e.advanceLocked())
	r, err := e.resultLocked(`SELECT count(*) FROM n`, arguments{})
	require.NoError(t, err)
	require.True(t, r.compileLocked())
	a := r.newAttemptLocked() // as if it were still choosing
	r.users++
	view := &View{engine: e.Engine}
	view.moveLocked(r)
	e.unlock()

	a.standIn()
	require.Equal(t, "[[500]]", e.read(view))
	e.exec(`DELETE FROM n WHERE id = 1`)
	e.locked(func() { a.waits = futileWaits })
	require.Equal(t, "[[499]]", e.read(view))
	e.exec(`DELETE FROM n WHERE id = 2`)
	a.run()
	require.Equal(t, live, e.stateOf(view))
	require.Equal(t, "[[498]]", e.read(view))
}

// slowStore takes its time over Prepare, and ends a context first.
type slowStore struct {
	table.Store
	cancel func()
	err    error
}

func (s *slowStore) Prepare(name string) bool {
	s.cancel()
	_, s.err = s.Conn().Value(series(1, 50_000) + `SELECT count(*) FROM s`)
	return s.Store.Prepare(name)
}

// openThrough returns an engine on an empty database, whose store has been wrapped.
func openThrough(t *testing.T, wrap func(table.Store) table.Store) fixture {
	file, err := filetable.Open(t.Context(), sqlitedb.Memory, sqlitedb.Options{}, nil)
	require.NoError(t, err)
	e := fixture{Engine: newEngine(Config{}), t: t}
	e.file, e.pool = file.DB(), file.DB().SQL()
	_, err = e.start(wrap(file), stream.Scope{})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, e.Close()) })
	return e
}

func TestABuildThatRunsOutOfTimeDoesNotInterruptTheStore(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	store := &slowStore{cancel: cancel}
	e := openThrough(t, func(file table.Store) table.Store {
		store.Store = file
		return store
	})
	e.exec(numbers)
	e.locked(func() {
		require.NoError(t, e.advanceLocked())
		r, err := e.resultLocked(`SELECT v FROM n`, arguments{})
		require.NoError(t, err)
		require.True(t, r.compileLocked())
		require.NoError(t, ctx.Err())
		r.buildInlineLocked(ctx, nil)
		require.Equal(t, unbuilt, r.state)
	})
	require.Error(t, ctx.Err())
	require.NoError(t, store.err)
}

func TestAPositionedReadTakesNoGuessFromSQLiteWhileOperatorsAreOnTheirWay(t *testing.T) {
	e := openFile(t, numbers)
	view := e.watch(firstPairs, 20)
	e.settled()
	f, err := Follow(view)
	require.NoError(t, err)
	defer f.Stop()
	e.locked(func() {
		r := view.result
		r.partition.Close()
		r.partition, r.buildTime, r.ledger.build = nil, slow, 0
		r.moveLocked(unbuilt)
	})
	reading, err := f.ReadPositioned(t.Context(), true)
	require.NoError(t, err)
	require.False(t, reading.Rerun)
	require.Equal(t, live, e.stateOf(view))
}
