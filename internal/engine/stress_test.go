package engine

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/freshet-db/freshet/internal/stream"
	"github.com/freshet-db/freshet/storage/sqlitedb"
)

// Each gives one integer, the same for any one owner. Operators keep up the first two, and SQLite the last.
var totals = []string{
	`SELECT coalesce(sum(n), 0) FROM item WHERE owner = ?1 AND name > '' COLLATE gated`,
	`SELECT coalesce((SELECT sum(n) FROM item WHERE owner = ?1 AND body ->> 'k' IS NOT 7), 0)`,
	`SELECT coalesce(sum(n), 0) FROM item WHERE owner = ?1` + rerunOnly,
}

// stress has every total only ever grow, so that a reader can tell one that is stale.
type stress struct {
	fixture
	app       *sql.DB
	committed [6]atomic.Int64 // by owner
}

func TestWritersMigrationsAndImpatientReadersAtOnce(t *testing.T) {
	seeds, writes := uint64(4), 60
	if os.Getenv("FRESHET_LONG") != "" {
		seeds, writes = 24, 300
	}
	for seed := range seeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) { runStress(t, seed, writes) })
	}
}

func runStress(t *testing.T, seed uint64, writes int) {
	path, closesEarly := filepath.Join(t.TempDir(), "app.db"), seed%2 == 1
	var config Config
	if seed%4 >= 2 {
		config.Record = func(stream.Step) error { return nil }
	}
	s := &stress{fixture: openAt(t, path, config, `CREATE TABLE item (id INTEGER PRIMARY KEY, owner INTEGER, n INTEGER, name TEXT, body TEXT);
		CREATE INDEX item_owner ON item (owner); INSERT INTO item VALUES (1, 0, 0, 'slow', '{}'), (2, 1, 0, 'slow', '{}')`)}
	var err error
	s.app, err = sql.Open("sqlite", path+"?_pragma=busy_timeout(60000)&_pragma=synchronous(off)")
	require.NoError(t, err)
	defer s.app.Close()

	busy, rest := context.WithCancel(t.Context())
	following, stop := context.WithCancel(t.Context())
	var readers, followers sync.WaitGroup
	defer followers.Wait()
	defer stop()
	defer readers.Wait()
	defer rest()
	var seen [len(s.committed)]atomic.Int64
	for owner := range seen {
		views := []*View{s.watch(totals[owner%3], owner), s.watch(totals[owner/2], owner)}
		followers.Go(func() { s.follow(following, views, &seen[owner]) })
	}
	for i := range uint64(4) {
		readers.Go(func() { s.visit(busy, rand.New(rand.NewPCG(seed, i+1))) })
	}
	readers.Go(func() { s.stall(busy, rand.New(rand.NewPCG(seed, 9))) })
	random := rand.New(rand.NewPCG(seed, 0))
	for range writes {
		s.write(random)
	}
	if closesEarly {
		require.NoError(t, s.Close())
		followers.Wait()
		return
	}
	_, err = s.app.Exec(`UPDATE item SET body = '{}'`)
	require.NoError(t, err)
	rest()
	readers.Wait()
	for owner := range seen {
		var want int64
		require.NoError(t, s.app.QueryRow(totals[2], owner).Scan(&want))
		s.eventually(func() bool { return seen[owner].Load() == want })
	}
	stop()
	followers.Wait()
	s.eventually(func() bool {
		s.mu.Lock()
		defer s.mu.Unlock()
		held := s.pipeline.Totals()
		return len(s.results)+len(s.notLive)+len(s.forks)+held.Shapes+held.Stores == 0 && !s.rebuilding
	})
}

func (s *stress) write(random *rand.Rand) {
	owner := random.IntN(len(s.committed))
	others := []string{
		`DROP INDEX IF EXISTS item_owner`,
		`CREATE INDEX IF NOT EXISTS item_owner ON item (owner)`,
		`ALTER TABLE item ADD COLUMN more; ALTER TABLE item DROP COLUMN more`,
		`CREATE TABLE other (a); DROP TABLE other`,
		`UPDATE item SET body = '{' WHERE id = (SELECT max(id) FROM item)`,
		`UPDATE item SET body = '{}'`,
		`UPDATE item SET body = '{}', id = -id WHERE id % 3 = 0`,
		`PRAGMA wal_checkpoint(PASSIVE)`,
		`VACUUM`,
	}
	if random.IntN(40) == 0 && runtime.GOOS != "windows" {
		s.replaceFile(time.Duration(random.IntN(3)) * 5 * time.Millisecond)
	}
	if at := random.IntN(4 * len(others)); at < len(others) {
		_, err := s.app.Exec(others[at])
		if err != nil {
			require.ErrorContains(s.t, err, "UNIQUE")
		}
		return
	}
	_, err := s.app.Exec(`INSERT INTO item (owner, n, name, body) VALUES (?, 1, 'a', '{}')`, owner)
	require.NoError(s.t, err)
	s.committed[owner].Add(1)
	time.Sleep(time.Duration(random.IntN(15)) * time.Millisecond)
}

// replaceFile puts a copy in the file's place, which is empty for a while.
func (s *stress) replaceFile(missing time.Duration) {
	path := s.file.Path()
	_, err := s.app.Exec(`VACUUM INTO ?`, path+".new")
	require.NoError(s.t, err)
	s.app.SetMaxIdleConns(0)
	defer s.app.SetMaxIdleConns(1)
	if missing > 0 {
		require.NoError(s.t, os.Remove(path))
		time.Sleep(missing)
	}
	require.NoError(s.t, os.Rename(path+".new", path))
	s.eventually(func() bool { return s.current(s.t.Context(), nothing) == nil })
}

// stall makes some openings slow, and a few slower than the patience for a loan.
func (s *stress) stall(ctx context.Context, random *rand.Rand) {
	for ctx.Err() == nil {
		open := s.gate.close(s.t)
		time.Sleep([]time.Duration{0, inlineBudget, 2 * inlineBudget, loanPatience + inlineBudget}[random.IntN(4)])
		open()
		time.Sleep(inlineBudget)
	}
}

func total(snapshot *Snapshot) int64 {
	_, row := snapshot.Rows.At(0)
	return row[0].Int()
}

// succeeded fails the test on an error that the mix does not explain.
func (s *stress) succeeded(err error) bool {
	expected := []error{nil, context.DeadlineExceeded, context.Canceled, ErrClosed, sqlitedb.ErrReplaced}
	if !slices.ContainsFunc(expected, func(e error) bool { return errors.Is(err, e) }) {
		assert.ErrorContains(s.t, err, "malformed JSON")
	}
	return err == nil
}

// follow reads only when it is woken.
func (s *stress) follow(ctx context.Context, views []*View, seen *atomic.Int64) {
	for step, err := range Steps(ctx, views...) {
		if s.succeeded(err) {
			now := total(step.Snapshots[0])
			assert.Equal(s.t, now, total(step.Snapshots[1]), "views that are read together")
			assert.GreaterOrEqual(s.t, now, seen.Swap(now), "a step back")
		}
	}
	for _, view := range views {
		view.Close()
	}
}

func (s *stress) visit(ctx context.Context, random *rand.Rand) {
	briefly := func(call func(context.Context) error) bool {
		ctx, cancel := context.WithTimeout(ctx, 50*time.Microsecond<<random.IntN(15))
		defer cancel()
		return s.succeeded(call(ctx))
	}
	for ctx.Err() == nil && !s.closed.Load() {
		var view *View
		owner, query := random.IntN(len(s.committed)), totals[random.IntN(len(totals))]
		query += fmt.Sprintf(" -- %d", random.IntN(3)) // another result, of the same shape
		opened := briefly(func(ctx context.Context) (err error) {
			view, err = s.Watch(ctx, query, []any{owner})
			return err
		})
		if !opened {
			continue
		}
		for range random.IntN(4) {
			next := random.IntN(len(s.committed))
			if briefly(func(ctx context.Context) error { return view.SetArgs(ctx, []any{next}) }) {
				owner = next
			}
			briefly(func(ctx context.Context) error { return s.readFresh(ctx, view, owner) })
			s.Stats()
			time.Sleep(time.Millisecond)
		}
		view.Close()
	}
}

func (s *stress) readFresh(ctx context.Context, view *View, owner int) error {
	follower, err := Follow(view)
	if err != nil {
		return err
	}
	defer follower.Stop()
	least := s.committed[owner].Load()
	reading, err := follower.ReadPositioned(ctx, true)
	if err == nil {
		assert.GreaterOrEqual(s.t, total(reading.Snapshot), least, "stale")
		assert.LessOrEqual(s.t, total(reading.Snapshot), s.committed[owner].Load()+1)
	}
	return err
}
