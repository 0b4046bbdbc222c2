package engine

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	modernc "modernc.org/sqlite"

	"github.com/freshet-db/freshet/internal/stream"
	"github.com/freshet-db/freshet/internal/value"
	"github.com/freshet-db/freshet/storage/sqlitedb"
)

// Most of the engine is tested through package ivm. These tests need to see inside.

// gate is a collation that holds up whoever compares the text "slow" while it is shut.
type gate struct {
	shut    atomic.Pointer[chan struct{}]
	waiting atomic.Int64
}

func (g *gate) key(text string) string {
	if shut := g.shut.Load(); shut != nil && text == "slow" {
		g.waiting.Add(1)
		<-*shut
	}
	return text
}

func (g *gate) configure(t *testing.T, config Config) Config {
	driver := new(modernc.Driver)
	require.NoError(t, driver.RegisterCollationUtf8("gated", func(a, b string) int { return strings.Compare(g.key(a), g.key(b)) }))
	config.Logger, config.Collations = slog.New(slog.DiscardHandler), map[string]*value.Collation{"GATED": {Name: "GATED", Key: g.key}}
	config.Driver = driver
	return config
}

func (g *gate) close(t *testing.T) (open func()) {
	shut := make(chan struct{})
	g.shut.Store(&shut)
	open = sync.OnceFunc(func() { close(shut) })
	t.Cleanup(open)
	return open
}

type fixture struct {
	*Engine
	t    *testing.T
	gate *gate
}

func openFile(t *testing.T, script string) fixture {
	return openAt(t, sqlitedb.Memory, Config{}, script)
}

func openAt(t *testing.T, path string, config Config, script string) fixture {
	g := new(gate)
	e, err := Open(t.Context(), path, g.configure(t, config))
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, e.Close()) })
	f := fixture{e, t, g}
	f.exec(script)
	return f
}

// exec returns once the engine has seen the script's commits.
func (f fixture) exec(script string) {
	f.t.Helper()
	require.NoError(f.t, f.Define(f.t.Context(), script))
	require.NoError(f.t, f.current(f.t.Context(), nothing))
}

func (f fixture) watch(query string, args ...any) *View {
	f.t.Helper()
	view, err := f.Watch(f.t.Context(), query, args)
	require.NoError(f.t, err)
	return view
}

// startWatch returns once the view's opening is held up at the gate.
func (f fixture) startWatch(ctx context.Context, query string, args ...any) (outcome func() (*View, error)) {
	var (
		view    *View
		err     error
		opening sync.WaitGroup
	)
	before := f.gate.waiting.Load()
	opening.Go(func() { view, err = f.Watch(ctx, query, args) })
	f.eventually(func() bool { return f.gate.waiting.Load() > before })
	return func() (*View, error) {
		opening.Wait()
		return view, err
	}
}

func (f fixture) eventually(condition func() bool) {
	f.t.Helper()
	require.Eventually(f.t, condition, time.Minute, time.Millisecond)
}

func (f fixture) stateOf(v *View) state {
	f.mu.Lock()
	defer f.mu.Unlock()
	return v.result.state
}

// read returns a view's rows, or its error, as text.
func (f fixture) read(v *View) string {
	snapshot, _, err := v.Read(f.t.Context())
	if err != nil {
		return err.Error()
	}
	var rows []value.Row
	for _, row := range snapshot.Rows.All() {
		rows = append(rows, row)
	}
	return fmt.Sprint(rows)
}

func TestStatisticsDoNotMakeReadsCompileAgain(t *testing.T) {
	e := openFile(t, `CREATE TABLE t (id INTEGER PRIMARY KEY, owner INTEGER); CREATE INDEX t_owner ON t (owner);
		WITH RECURSIVE c(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM c LIMIT 500) INSERT INTO t SELECT i, i % 50 FROM c; ANALYZE`)
	const views = 50
	for owner := range views {
		e.watch(`SELECT id FROM t WHERE owner = ? ORDER BY id LIMIT 2`, owner)
	}
	require.NoError(t, e.current(t.Context(), func() error {
		samples, err := e.store.Conn().Value(`SELECT count(*) FROM sqlite_stat4`)
		require.NotZero(t, samples.Int())
		require.Less(t, e.store.Conn().Recompiles(), views/2)
		return err
	}))
}

func TestRerunsWaitForASpareConnection(t *testing.T) {
	e := openFile(t, `CREATE TABLE t (a)`)
	for range mostForks {
		e.forks <- struct{}{}
	}
	const query = `SELECT 1 FROM t` + rerunOnly
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	_, err := e.Watch(ctx, query, nil)
	require.ErrorIs(t, err, context.DeadlineExceeded)

	time.AfterFunc(10*time.Millisecond, func() { <-e.forks })
	e.watch(query)
	require.Len(t, e.forks, mostForks-1)
}

func TestViewsGoOnWhenNoMoreConnectionsCanBeOpened(t *testing.T) {
	e := openFile(t, items)
	var refused atomic.Int64
	e.config.Driver.RegisterConnectionHook(func(modernc.ExecQuerierContext, string) error {
		refused.Add(1)
		return errors.New("too many open files")
	})
	rerun, kept := e.watch(`SELECT count(*) FROM item`+rerunOnly), e.watch(`SELECT count(*) FROM item`)
	e.exec(`DELETE FROM item WHERE id = 1`)
	require.Equal(t, []string{"[[2]]", "[[2]]"}, []string{e.read(rerun), e.read(kept)})
	require.NotZero(t, refused.Load())
	require.Empty(t, e.forks)
}

func TestAViewThatOpensAsTheFileGoesMissingIsRecordedOnceItIsBack(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("an open file cannot be moved")
	}
	var watched []string
	record := func(step stream.Step) error {
		if step.Kind == stream.Watch {
			watched = append(watched, step.SQL)
		}
		return nil
	}
	const query = `SELECT count(*) FROM item`
	path := filepath.Join(t.TempDir(), "app.db")
	e := openAt(t, path, Config{Record: record}, items)
	r, err := e.acquire(t.Context(), query, nil)
	require.NoError(t, err)
	require.NoError(t, os.Rename(path, path+".away"))
	view := &View{engine: e.Engine}
	e.mu.Lock()
	view.moveLocked(r)
	e.unlock()
	require.NoError(t, os.Rename(path+".away", path))
	require.Equal(t, "[[3]]", e.read(view))
	require.NoError(t, e.Close())
	require.Equal(t, []string{query}, watched)
}

func TestAPromisedVersionComesAndNoEarlierSnapshotGetsIt(t *testing.T) {
	var p promises
	promise := func() uint64 {
		version := p.unreserved()
		p.promise(version)
		return version
	}
	p.settle(4)
	require.EqualValues(t, 5, promise())
	require.Equal(t, "5 true", fmt.Sprint(p.reserve(4)))

	require.EqualValues(t, 6, promise(), "the snapshot under way may be older than the commit")
	p.settle(5)
	require.Equal(t, "6 true", fmt.Sprint(p.reserve(5)))
	p.settle(6)

	require.Equal(t, "7 false", fmt.Sprint(p.reserve(6)))
	require.EqualValues(t, 8, promise())
	p.settle(6) // that snapshot found nothing new
	require.Equal(t, "8 true", fmt.Sprint(p.reserve(6)))
}

func TestWaitersThatGiveUpLeaveTheMutexFree(t *testing.T) {
	var (
		m       mutex
		holders int
		group   sync.WaitGroup
	)
	for i := range 200 {
		group.Go(func() {
			ctx, cancel := context.WithTimeout(t.Context(), time.Duration(i)*20*time.Microsecond)
			defer cancel()
			if m.lock(ctx) == nil {
				holders++
				time.Sleep(100 * time.Microsecond)
				holders--
				m.Unlock()
			}
		})
	}
	group.Wait()
	require.NoError(t, m.lock(t.Context()))
	require.Zero(t, holders)
}

// rerunOnly ends a query, and changes nothing of its rows. Operators lack its aggregate, so SQLite has to rerun it.
const rerunOnly = " LIMIT (SELECT -length(jsonb_group_array(1)))"
