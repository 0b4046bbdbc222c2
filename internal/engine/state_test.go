package engine

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
)

const (
	items = `CREATE TABLE item (id INTEGER PRIMARY KEY, owner INTEGER, name TEXT); CREATE INDEX item_owner ON item (owner);
		CREATE TABLE other (a); INSERT INTO item VALUES (1, 1, 'a'), (2, 2, 'slow'), (3, 3, 'c');`
	// Opening it for owner 2 passes the gate.
	gated = `SELECT name FROM item WHERE owner = ?1 AND name > ?2 COLLATE gated ORDER BY id`
)

func TestEveryStateCanBeReachedAndLeft(t *testing.T) {
	reached := []state{unbuilt}
	for i := 0; i < len(reached); i++ {
		for _, to := range moves[reached[i]] {
			if !slices.Contains(reached, to) {
				reached = append(reached, to)
			}
		}
		require.Equal(t, reached[i] != closed, slices.Contains(moves[reached[i]], closed), reached[i])
	}
	require.Len(t, reached, len(stateNames))
}

// Each step runs a script, and gives the state after it, what a reader then gets, and the state after that.
func TestStateTransitions(t *testing.T) {
	type step struct {
		script string
		before state
		read   string
		after  state
	}
	for name, c := range map[string]struct {
		query string
		steps []step
	}{
		"operators keep it up": {`SELECT count(*) FROM item`, []step{
			{`DELETE FROM item WHERE id = 1`, live, "[[2]]", live},
		}},
		"a rerun waits for its tables and a reader": {`SELECT count(*) FROM item` + rerunOnly, []step{
			{`INSERT INTO other VALUES (1)`, ran, "[[3]]", ran},
			{`DELETE FROM item WHERE id = 1`, due, "[[2]]", ran},
		}},
		"it stops compiling": {`SELECT count(name) FROM item`, []step{
			{`ALTER TABLE item RENAME name TO title`, failed, "no such column: name", failed},
			{`DELETE FROM item WHERE id = 1`, failed, "no such column: name", failed},
			{`ALTER TABLE item RENAME title TO name`, live, "[[2]]", live},
		}},
		"SQLite meets the same error": {`SELECT a ->> 'k' FROM other`, []step{
			{`INSERT INTO other VALUES ('{')`, due, "malformed JSON", ran},
			{`UPDATE other SET a = '{"k": 1}'`, unbuilt, "[[1]]", live},
		}},
	} {
		t.Run(name, func(t *testing.T) {
			e := openFile(t, items)
			view := e.watch(c.query)
			for _, s := range c.steps {
				e.exec(s.script)
				e.eventually(func() bool { return e.stateOf(view) == s.before }) // a busy machine builds in the background
				require.Equal(t, s.read, e.read(view), s.script)
				require.Equal(t, s.after, e.stateOf(view), s.script)
			}
			r := view.result
			view.Close()
			e.eventually(func() bool { return len(e.Stats().Views)+e.Stats().Shapes == 0 })
			require.NoError(t, e.current(t.Context(), func() error {
				require.Equal(t, closed, r.state)
				require.Empty(t, e.notLive)
				return nil
			}))
		})
	}
}

// lend has a job open a second partition of a shape, and stay at the gate.
func (f fixture) lend(ctx context.Context) (quick *View, open func(), outcome func() (*View, error)) {
	quick = f.watch(gated, 1, "")
	require.NoError(f.t, f.current(ctx, func() error {
		args, _ := convert([]any{2, ""})
		r, err := f.resultLocked(gated, args)
		r.buildTime = slow // or the first attempt would wait at the gate with the mutex held
		return err
	}))
	open = f.gate.close(f.t)
	return quick, open, f.startWatch(ctx, gated, 2, "")
}

func TestViewsOfALentShapeGoOnAndThenShareIt(t *testing.T) {
	e := openFile(t, items)
	quick, open, outcome := e.lend(t.Context())
	e.exec(`INSERT INTO other VALUES (1)`)
	require.Equal(t, live, e.stateOf(quick))

	e.exec(`INSERT INTO item VALUES (4, 1, 'd'), (5, 2, 'e')`)
	e.exec(`UPDATE item SET name = 'f' WHERE id = 5`)
	require.Equal(t, behind, e.stateOf(quick))
	require.Equal(t, "[['a'] ['d']]", e.read(quick))
	require.Equal(t, ran, e.stateOf(quick))
	late := e.watch(gated, 3, "")
	require.Equal(t, "[['c']]", e.read(late))
	require.False(t, late.Explain().Rerun)

	open()
	slow, err := outcome()
	require.NoError(t, err)
	require.Equal(t, live, e.stateOf(quick))
	e.eventually(func() bool { return e.stateOf(late) == live })
	e.exec(`DELETE FROM item WHERE id IN (1, 3)`)
	require.Equal(t, []string{"[['d']]", "[['slow'] ['f']]", "[]"}, []string{e.read(quick), e.read(slow), e.read(late)})
	stats := e.Stats()
	require.Equal(t, []int64{1, 0, 0}, []int64{int64(stats.Shapes), stats.Rebuilds, stats.Reruns})
}

func TestALentShapeSurvivesWhateverHappensMeanwhile(t *testing.T) {
	for name, meanwhile := range map[string]func(e fixture, quick *View, cancel func()){
		"the job is given up": func(_ fixture, _ *View, cancel func()) { cancel() },
		"a migration":         func(e fixture, _ *View, _ func()) { e.exec(`ALTER TABLE item ADD COLUMN more`) },
		"its other view moves": func(e fixture, quick *View, _ func()) {
			require.NoError(e.t, quick.SetArgs(e.t.Context(), []any{1, " "}))
		},
	} {
		t.Run(name, func(t *testing.T) {
			e := openFile(t, items)
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			quick, open, outcome := e.lend(ctx)
			e.exec(`INSERT INTO item VALUES (4, 1, 'd')`)
			meanwhile(e, quick, cancel)
			open()
			if slow, err := outcome(); ctx.Err() == nil || err == nil {
				require.NoError(t, err)
				require.Equal(t, "[['slow']]", e.read(slow))
				slow.Close()
			}
			require.Equal(t, "[['a'] ['d']]", e.read(quick))
			e.eventually(func() bool { return e.stateOf(quick) == live })
			quick.Close()
			e.eventually(func() bool { return e.Stats().Shapes+e.Stats().Stores == 0 })
		})
	}
}

func TestSlowPartitionsShareOneShape(t *testing.T) {
	const owners, rows = 4, 40_000
	e := openFile(t, fmt.Sprintf(`CREATE TABLE t (owner INTEGER, x INTEGER);
		WITH RECURSIVE c(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM c LIMIT %d) INSERT INTO t SELECT i %% %d, i FROM c`, rows, 2*owners))
	views := make([]*View, 2*owners)
	const query = `SELECT count(DISTINCT x) FROM t WHERE owner = ?`
	// The first few views of a query get other plans than the rest, so these are not the first.
	require.NoError(t, e.current(t.Context(), func() error {
		args, _ := convert([]any{-1})
		r, err := e.resultLocked(query, args)
		r.compileLocked()
		r.ledger.results += 100
		return err
	}))
	open := func(owner int) { views[owner] = e.watch(query, owner) }
	var together sync.WaitGroup
	for owner := range owners {
		together.Go(func() { open(owner) })
	}
	together.Wait()
	for owner := range owners {
		open(owners + owner)
	}
	for _, view := range views {
		require.Equal(t, fmt.Sprintf("[[%d]]", rows/len(views)), e.read(view))
		e.eventually(func() bool { return e.stateOf(view) == live })
	}
	require.Equal(t, 1, e.Stats().Shapes)
	require.LessOrEqual(t, e.Stats().Held, 2*rows+len(views), "each row is held once by its source and once by its count")
}

func TestAViewClosedWithTheEngineStaysClosedWhenItsShapeComesBack(t *testing.T) {
	e := openFile(t, items)
	quick, open, outcome := e.lend(t.Context())
	r := quick.result
	var closing sync.WaitGroup
	closing.Go(func() { _ = e.Close() })
	<-e.Done()
	quick.Close()
	open()
	_, err := outcome()
	require.ErrorIs(t, err, ErrClosed)
	closing.Wait()
	require.Equal(t, closed, r.state)
}

func TestAFollowerWhoseReadWasCutShortIsWokenToReadAgain(t *testing.T) {
	e := openFile(t, items)
	view := e.watch(`SELECT count(*) FROM item` + rerunOnly)
	follower, err := Follow(view)
	require.NoError(t, err)
	defer follower.Stop()
	e.exec(`DELETE FROM item WHERE id = 1`)
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	_, _, err = follower.Read(ended, false)
	require.ErrorIs(t, err, context.Canceled)
	require.Len(t, follower.Changed(), 1)
}
