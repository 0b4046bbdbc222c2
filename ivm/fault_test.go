package ivm_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"log/slog"
	"maps"
	"os"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/freshet-db/freshet/internal/engine"
	"github.com/freshet-db/freshet/ivm"
	"github.com/freshet-db/freshet/storage"
)

const faultSchema = `
	CREATE TABLE issue (id INTEGER PRIMARY KEY, project INT, score INT);
	CREATE TABLE comment (id INTEGER PRIMARY KEY, issue INT, votes INT);
	CREATE INDEX issue_by_project ON issue (project, score);
	CREATE INDEX comment_by_issue ON comment (issue)`

// faultIndex is for a file alone.
const faultIndex = `
	CREATE VIRTUAL TABLE text USING fts5(body);
	CREATE TRIGGER issue_in AFTER INSERT ON issue BEGIN INSERT INTO text (rowid, body) VALUES (new.id, 'project' || new.project); END;
	CREATE TRIGGER issue_out AFTER DELETE ON issue BEGIN DELETE FROM text WHERE rowid = old.id; END;
	CREATE TRIGGER issue_moves AFTER UPDATE ON issue BEGIN UPDATE text SET body = 'project' || new.project WHERE rowid = old.id; END`

// faultQueries use every operator that has a store. Each is watched for two projects, which share operators.
var faultQueries = []struct{ name, operators, sql string }{
	{"page", "Take", "SELECT id, score FROM issue WHERE project = ? ORDER BY score, id LIMIT 2 OFFSET 1"},
	{"join", "LeftJoin", `SELECT c.id, i.score FROM comment c LEFT JOIN issue i ON i.id = c.issue WHERE c.votes >= ? ORDER BY c.id`},
	{"exists", "Nest Cap", `SELECT id, EXISTS (SELECT 1 FROM comment WHERE issue = i.id) FROM issue i WHERE project = ? ORDER BY id`},
	{"nested", "Nest Aggregate", `SELECT id, (SELECT json_group_array(votes ORDER BY id) FROM comment WHERE issue = i.project)
		FROM issue i WHERE project = ? ORDER BY id`},
	{"groups", "Aggregate Index", `SELECT issue, sum(votes), max(id) FROM comment WHERE votes >= ? GROUP BY issue ORDER BY 2 DESC, 1 LIMIT 2`},
	{"distinct", "Distinct", "SELECT DISTINCT score / 20 FROM issue WHERE project = ? ORDER BY 1"},
	{"items", "Expand", `SELECT i.id, j.value FROM issue i, json_each(json_array(score, 1, 2)) j WHERE project >= ? ORDER BY i.id LIMIT 7`},
	{"time", "Timed", "SELECT id, unixepoch() < 4e9 + score FROM issue WHERE project = ? ORDER BY id"},
	{"window", "Window", "SELECT id, sum(score) OVER (ORDER BY id) FROM issue WHERE project = ? ORDER BY id"},
	{"ranks", "While", "SELECT id FROM (SELECT id, rank() OVER (ORDER BY score) AS n FROM issue WHERE project = ?) WHERE n < 3 ORDER BY id"},
	{"paths", "Recursion", `WITH r(id) AS (SELECT ? UNION ALL SELECT c.id FROM comment c, r WHERE issue >= r.id AND c.id > r.id) SELECT id FROM r ORDER BY 1`},
	{"closure", "Recursion", `WITH r(id) AS (SELECT ? UNION SELECT votes FROM comment c, r WHERE issue = r.id) SELECT id FROM r ORDER BY 1`},
	{"search", "Search", "SELECT rowid, 1 FROM text WHERE text MATCH 'project' || ? ORDER BY rowid"},
}

// faultWrites are transactions. The first puts the tables back as they start.
func faultWrites() [][]ivm.Mutation {
	type issue struct{ ID, Project, Score int }
	type comment struct{ ID, Issue, Votes int }
	return [][]ivm.Mutation{
		{
			ivm.ReplaceTable("issue", []issue{{1, 1, 10}, {2, 1, 20}, {3, 1, 30}, {4, 2, 40}}),
			ivm.ReplaceTable("comment", []comment{{1, 1, 1}, {2, 1, 2}, {3, 4, 2}}),
		},
		{
			ivm.InsertRow("issue", issue{5, 2, 5}), ivm.UpdateRow("comment", comment{1, 2, 4}),
			// Enough users of one lookup that the push needs a page for them.
			ivm.InsertRow("comment", comment{4, 5, 3}), ivm.InsertRow("comment", comment{5, 5, 3}), ivm.InsertRow("comment", comment{6, 5, 2}),
		},
		{ivm.DeleteRow("issue", issue{ID: 1}), ivm.UpdateRow("issue", issue{4, 1, 25}), ivm.DeleteRow("comment", comment{ID: 2})},
	}
}

// TestScratchFaults fails scratch call 1, then call 2, and so on, until a run of opening, writing and
// closing no longer gets that far.
func TestScratchFaults(t *testing.T) {
	committed := faultExpectations(t)
	for _, store := range []string{"memory", "sqlite"} {
		for _, scratch := range []string{"memory", "sqlite"} {
			t.Run(store+" store/"+scratch+" scratch", func(t *testing.T) {
				faults, stride := &faultyBackend{}, faultStride(scratch)
				db := faults.open(t, store, scratch)
				for i, query := range faultQueries {
					if query.name == "search" && store == "memory" {
						continue
					}
					run := faultRun{t: t, db: db, faults: faults, sql: query.sql, committed: committed[i]}
					explanation, err := db.Explain(t.Context(), query.sql, 1)
					require.NoError(t, err)
					for operator := range strings.FieldsSeq(query.operators) {
						require.Contains(t, explanation.String(), operator)
					}
					rebuilds := db.Stats().Rebuilds
					for call, reached := 1+i%stride, true; reached; call += stride {
						for _, lasting := range []bool{false, true} {
							run.name = fmt.Sprintf("%s, failing call %d, lasting: %v", query.name, call, lasting)
							reached = run.do(call, lasting)
						}
					}
					require.Greater(t, db.Stats().Rebuilds, rebuilds, query.name)
				}
			})
		}
	}
}

// faultStride skips calls under the race detector, which makes SQLite many times slower. The memory
// backend gets too few calls to skip any.
func faultStride(scratch string) int {
	build, ok := debug.ReadBuildInfo()
	if ok && scratch == "sqlite" && os.Getenv("FRESHET_LONG") == "" && slices.Contains(build.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		return 7
	}
	return 1
}

// faultExpectations has SQLite give each query's result, for each project, after each transaction.
func faultExpectations(t *testing.T) [][2][]string {
	db, err := ivm.Open(t.Context(), ":memory:")
	require.NoError(t, err)
	defer db.Close()
	_, err = db.SQL().ExecContext(t.Context(), faultSchema+";"+faultIndex)
	require.NoError(t, err)
	committed := make([][2][]string, len(faultQueries))
	for _, write := range faultWrites() {
		_, err := db.Apply(t.Context(), write...)
		require.NoError(t, err)
		for i, query := range faultQueries {
			for project := range 2 {
				committed[i][project] = append(committed[i][project], faultSelect(t, db, query.sql, project+1))
			}
		}
	}
	return committed
}

func faultSelect(t *testing.T, db *ivm.DB, query string, project int) string {
	rows, err := db.SQL().QueryContext(t.Context(), query, project)
	require.NoError(t, err)
	defer rows.Close()
	columns, err := rows.Columns()
	require.NoError(t, err)
	var all [][]any
	for rows.Next() {
		row, into := make([]any, len(columns)), []any{}
		for i := range row {
			into = append(into, &row[i])
		}
		require.NoError(t, rows.Scan(into...))
		for i, cell := range row {
			if nested, ok := cell.(string); ok {
				require.NoError(t, json.Unmarshal([]byte(nested), &row[i]))
			}
		}
		all = append(all, row)
	}
	require.NoError(t, rows.Err())
	return fmt.Sprint(all)
}

// faultRun opens two views of a query, writes, and closes them.
type faultRun struct {
	t         *testing.T
	db        *ivm.DB
	faults    *faultyBackend
	name, sql string
	committed [2][]string

	views    [2]*faultView // nil while not open
	versions []uint64      // of the transactions so far
}

// faultView is a view, and all that a subscriber to it has been told.
type faultView struct {
	*ivm.View[[]any]
	told chan faultNews
}

type faultNews struct {
	update ivm.Update[[]any]
	err    error
}

// do reports whether the run got as far as the failing call.
func (r *faultRun) do(call int, lasting bool) (reached bool) {
	r.versions = nil
	writes := faultWrites()
	r.write(writes[0])
	r.faults.arm(call, lasting)
	r.open(true)
	for _, write := range writes[1:] {
		r.write(write)
		r.check(lasting)
	}
	if reached = r.faults.reached(); reached {
		r.faults.arm(0, false)
	}
	r.await("recovery", func() bool { // a rebuild that began before the fault ended may yet report it
		r.open(lasting)
		return r.check(lasting) == len(r.views)
	})
	for i := range r.views {
		r.follow(i)
	}
	for i, v := range r.views {
		v.Close()
		for news := range v.told {
			r.judge(i, news)
		}
		r.views[i] = nil
		r.check(lasting)
	}

	reached = r.faults.arm(0, false) || reached
	r.await("all state to be freed", func() bool { // on a file, a rebuild may still be under way
		stats := r.db.Stats()
		if lasting && stats.Stores > 0 { // what could not be cleared goes with the next teardown
			view, err := ivm.Watch[int](r.t.Context(), r.db, "SELECT 1")
			require.NoError(r.t, err, r.name)
			view.Close()
		}
		return stats.Shapes+stats.Stores+stats.Partitions+stats.Held == 0
	})
	require.Empty(r.t, r.faults.takeLeftovers(), r.name)
	return reached
}

func (r *faultRun) await(what string, done func() bool) {
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(time.Millisecond) {
		require.True(r.t, time.Now().Before(deadline), "%s: waiting for %s", r.name, what)
	}
}

func (r *faultRun) write(mutations []ivm.Mutation) {
	version, err := r.db.Apply(r.t.Context(), mutations...)
	require.NoError(r.t, err, r.name)
	r.versions = append(r.versions, version)
}

// open opens the views that are not open.
func (r *faultRun) open(mayFail bool) {
	for i := range r.views {
		if r.views[i] != nil {
			continue
		}
		view, err := ivm.Watch[[]any](r.t.Context(), r.db, r.sql, i+1)
		if mayFail && errors.Is(err, errScratchFault) {
			continue
		}
		require.NoError(r.t, err, r.name)
		told := make(chan faultNews, 64)
		r.views[i] = &faultView{view, told}
		go func() {
			defer close(told)
			for update, err := range view.Updates(r.t.Context()) {
				told <- faultNews{update, err}
			}
		}()
	}
}

// check reads the open views, and returns how many have a result. A fault that came once must not show.
func (r *faultRun) check(mayFail bool) (good int) {
	for i, v := range r.views {
		if v == nil {
			continue
		}
		if rows, err := v.Rows(r.t.Context()); !mayFail || !errors.Is(err, errScratchFault) {
			require.NoError(r.t, err, r.name)
			require.Equal(r.t, r.committed[i][len(r.versions)-1], fmt.Sprint(rows), r.name)
			good++
		}
	}
	return good
}

// follow waits until a subscriber has the last result.
func (r *faultRun) follow(i int) {
	for seen := ""; seen != r.committed[i][len(r.versions)-1]; {
		select {
		case news := <-r.views[i].told:
			seen = r.judge(i, news)
		case <-time.After(time.Minute):
			r.t.Fatalf("%s: the subscriber is left with %q", r.name, seen)
		}
	}
}

// judge requires the fault, or the very result of the transaction that the update's version stands for.
func (r *faultRun) judge(i int, news faultNews) (seen string) {
	if news.err != nil {
		require.ErrorIs(r.t, news.err, errScratchFault, r.name)
		return ""
	}
	later, _ := slices.BinarySearch(r.versions, news.update.Version()+1)
	seen = fmt.Sprint(news.update.Rows())
	require.Equal(r.t, r.committed[i][later-1], seen, r.name)
	return seen
}

var errScratchFault = errors.New("injected fault")

// faultyBackend fails one call to its stores, or that one and all after it. Each entry of a scan is a call.
type faultyBackend struct {
	storage.Backend

	mu              sync.Mutex // covers the rest
	calls, failAt   int
	lasting, failed bool
	stores          []storage.Storage
}

func (b *faultyBackend) open(t *testing.T, store, scratch string) (db *ivm.DB) {
	options := []ivm.Option{
		ivm.NoReruns(), ivm.RefreshEvery(time.Hour), ivm.Logger(slog.New(slog.DiscardHandler)),
		engine.OptionOf[ivm.Option](func(c *engine.Config) error {
			c.Scratch = func() (_ storage.Backend, err error) {
				if b.Backend = (storage.Memory{}); scratch == "sqlite" {
					b.Backend, err = storage.OpenSQLite(8)
				}
				return b, err
			}
			return nil
		}),
	}
	var err error
	if store == "memory" {
		db, err = ivm.OpenMemory(t.Context(), "", options...)
	} else {
		db, err = ivm.Open(t.Context(), t.TempDir()+"/test.db", append(options, ivm.Synchronous("OFF"))...)
	}
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, db.Close()) })
	require.NoError(t, db.Define(t.Context(), faultSchema))
	if store != "memory" {
		_, err = db.SQL().ExecContext(t.Context(), faultIndex)
		require.NoError(t, err)
	}
	return db
}

// arm counts calls anew, and reports whether the last fault was reached. With 0, no call fails.
func (b *faultyBackend) arm(failAt int, lasting bool) (reached bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	reached, b.calls, b.failAt, b.lasting, b.failed = b.failed, 0, failAt, lasting, false
	return reached
}

func (b *faultyBackend) reached() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.failed
}

// takeLeftovers returns the keys in the stores made since the last call.
func (b *faultyBackend) takeLeftovers() (keys []string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, s := range b.stores {
		keys = slices.AppendSeq(keys, maps.Keys(maps.Collect(s.Scan(""))))
	}
	b.stores = nil
	return keys
}

func (b *faultyBackend) Store(opID int, fail func(error)) storage.Storage {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.stores = append(b.stores, b.Backend.Store(opID, fail))
	return faultyStore{b, b.stores[len(b.stores)-1], fail}
}

type faultyStore struct {
	backend *faultyBackend
	real    storage.Storage
	fail    func(error)
}

func (s faultyStore) works() bool {
	b := s.backend
	b.mu.Lock()
	defer b.mu.Unlock()
	b.calls++
	fails := b.calls == b.failAt || b.lasting && b.failed
	if fails {
		b.failed = true
		s.fail(errScratchFault)
	}
	return !fails
}

func (s faultyStore) Set(key string, v storage.Value) {
	if s.works() {
		s.real.Set(key, v)
	}
}

func (s faultyStore) Get(key string) (storage.Value, bool) {
	if s.works() {
		return s.real.Get(key)
	}
	return nil, false
}

func (s faultyStore) Del(key string) {
	if s.works() {
		s.real.Del(key)
	}
}

func (s faultyStore) Clear() {
	if s.works() {
		s.real.Clear()
	}
}

func (s faultyStore) Scan(prefix string) iter.Seq2[string, storage.Value] {
	return func(yield func(string, storage.Value) bool) {
		if s.works() {
			s.real.Scan(prefix)(func(key string, v storage.Value) bool { return s.works() && yield(key, v) })
		}
	}
}
