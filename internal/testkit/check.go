package testkit

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/freshet-db/freshet/internal/engine"
	"github.com/freshet-db/freshet/internal/stream"
	"github.com/freshet-db/freshet/internal/stream/replay"
	"github.com/freshet-db/freshet/internal/value"
	"github.com/freshet-db/freshet/ivm"
	"github.com/freshet-db/freshet/storage"
)

// Setup is a store and a scratch backend.
type Setup struct {
	File   bool  // the SQLite store, not the memory store
	Spill  bool  // scratch storage is in SQLite
	Cache  int   // of that, in rows
	Budget int64 // of memory, in bytes; 0 is the default
	// Shuffle, unless it is 0, seeds a random choice among plans.
	Shuffle uint64
}

// Setups returns both stores, with scratch backends that take turns from seed to seed, and one of them
// again with a budget so small that state moves to disk in the middle of steps. The last two, one on each
// store, choose their plans at random, since tiny tables would seldom lead to most.
func Setups(seed uint64) []Setup {
	return []Setup{
		{File: seed%2 == 0},
		{File: seed%2 == 1, Spill: true, Cache: int(seed / 2 % 2 * 40), Shuffle: 2*seed + 1},
		{File: seed%2 == 0, Budget: 64 << (seed / 2 % 12), Shuffle: 2*seed + 2},
	}
}

// Tally counts what a check has done.
type Tally struct {
	Queries     int   // different texts
	Refused     int   // that SQLite does not accept
	Comparisons int   // of a view's rows with SQLite's
	Updates     int   // of those, the ones after the rows had changed
	Wavering    int   // of those, the ones that agree only with SQLite's optimiser off
	States      int   // sets of operators compared with those of a fresh start
	Moves       int64 // of stores to disk
	Parallel    int64 // pushes that were shared out among goroutines
	TooLarge    int   // cases that ended early, since a tiny budget refused a view
}

// Failure is a difference from SQLite, or another broken promise.
type Failure struct {
	Setup  Setup
	Kind   string
	Detail string
	Steps  []stream.Step // as they were played, up to the failure
}

func (f *Failure) Error() string { return fmt.Sprintf("%s on %+v: %s", f.Kind, f.Setup, f.Detail) }

// subject is an engine under test.
type subject struct {
	Setup
	*replay.Player
	db    *ivm.DB
	seen  map[*replay.View]*engine.Snapshot
	log   strings.Builder
	clock *clock
}

func (s *subject) fail(kind, format string, args ...any) error {
	return &Failure{Setup: s.Setup, Kind: kind, Detail: fmt.Sprintf(format, args...)}
}

func open(ctx context.Context, setup Setup, path string, clock *clock) (*subject, error) {
	s := &subject{Setup: setup, clock: clock, seen: map[*replay.View]*engine.Snapshot{}}
	driver, err := customDriver()
	if err != nil {
		return nil, err
	}
	options := []ivm.Option{
		ivm.NoReruns(), ivm.Synchronous("OFF"), ivm.Clock(clock.now),
		ivm.Logger(slog.New(slog.NewTextHandler(&s.log, &slog.HandlerOptions{Level: slog.LevelDebug}))),
		engine.OptionOf[ivm.Option](func(c *engine.Config) error {
			c.Driver, c.Collations = driver, map[string]*value.Collation{mirror.Name: mirror}
			c.MemoryBudget = setup.Budget
			c.Shuffle = setup.Shuffle
			if setup.Spill {
				c.Scratch = func() (storage.Backend, error) { return storage.OpenSQLite(setup.Cache) }
			}
			return nil
		}),
	}
	if setup.File {
		s.db, err = ivm.Open(ctx, path, options...)
	} else {
		s.db, err = ivm.OpenMemory(ctx, "", options...)
	}
	if err != nil {
		return nil, err
	}
	s.Player = replay.New(engine.Of(s.db))
	return s, nil
}

// plans draws how each open view of a query is kept up.
func (s *subject) plans(query string) (drawn string) {
	for _, view := range s.db.Stats().Views {
		if view.Query == query {
			drawn += view.String()
		}
	}
	return drawn
}

// Check plays steps on each setup, and compares every view with SQLite after each of them. Writes and
// queries that SQLite refuses are left out, so any selection of a case's steps is a case. A view that is
// closed and at once opened with the same query is given the new arguments instead.
func Check(ctx context.Context, steps []stream.Step, setups []Setup, tally *Tally) (err error) {
	dir, err := os.MkdirTemp("", "freshet-generate")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	conn, err := openJudge()
	if err != nil {
		return err
	}
	defer conn.Close()
	c := &checker{judge: judge{conn}, tally: tally, queries: map[string]bool{}}
	conn.UseClock(c.clock.now)
	writesSQL := slices.ContainsFunc(steps, func(s stream.Step) bool {
		return s.Kind == stream.Exec && !strings.HasPrefix(s.SQL, "CREATE") || strings.Contains(s.SQL, " USING fts5")
	})
	for i, setup := range setups {
		setup.File = setup.File || writesSQL
		s, err := open(ctx, setup, filepath.Join(dir, fmt.Sprint(i, ".db")), &c.clock)
		if err != nil {
			return err
		}
		defer s.Engine.Close()
		defer s.Close()
		c.subjects = append(c.subjects, s)
	}
	err = c.play(ctx, steps)
	if failure := (*Failure)(nil); errors.As(err, &failure) {
		failure.Steps = c.played
		if failure.Setup.Budget > 0 && strings.Contains(failure.Detail, storage.ErrTooLarge.Error()) {
			tally.TooLarge++ // a plan taken at random may open lookups by the thousand
			return nil
		}
	}
	return err
}

type checker struct {
	judge    judge
	tally    *Tally
	subjects []*subject
	played   []stream.Step
	clock    clock
	queries  map[string]bool
}

func (c *checker) play(ctx context.Context, steps []stream.Step) error {
	for i := 0; i < len(steps); i++ {
		step, ok := c.judge.accept(steps[i])
		view, err := c.subjects[0].View(step.Name)
		switch isOpen := err == nil; {
		case !ok && step.Kind == stream.Watch:
			c.tally.Refused++
			continue
		case !ok, step.Kind == stream.Watch && isOpen, step.Kind == stream.Unwatch && !isOpen:
			continue
		case step.Kind == stream.Unwatch && i+1 < len(steps) && steps[i+1].Name == step.Name && steps[i+1].SQL == view.Opened.SQL:
			i++
			c.played = append(c.played, step)
			step = steps[i]
		case step.Kind == stream.Watch && !c.queries[step.SQL]:
			c.queries[step.SQL] = true
			c.tally.Queries++
		}
		c.played = append(c.played, step)
		c.clock.set(step)
		for _, s := range c.subjects {
			if err := s.run(ctx, step); err != nil {
				return err
			}
		}
		if err := c.compare(ctx, step); err != nil {
			return err
		}
	}
	for _, s := range c.subjects {
		if err := s.restart(ctx, c.tally); err != nil {
			return err
		}
	}
	return nil
}

func (s *subject) run(ctx context.Context, step stream.Step) error {
	view, err := s.View(step.Name)
	if step.Kind == stream.Phase {
		err = s.Engine.Sync(ctx)
	} else if err == nil && step.Kind == stream.Watch {
		view.Opened = step
		err = view.SetArgs(ctx, mapped(step.Args, func(v value.Value) any { return v }))
	} else {
		err = s.Run(ctx, &step)
	}
	if err != nil {
		return s.fail("an error", "%v\n%s", err, step.SQL)
	}
	return nil
}

// compare has SQLite answer the views that a step may have changed. The others must be as they were.
func (c *checker) compare(ctx context.Context, step stream.Step) error {
	for view := range c.subjects[0].Views() {
		var want []string
		asked := step.Kind == stream.Exec || step.Kind == stream.Tx || step.Kind == stream.Phase || step.Name == view.Opened.Name
		if asked {
			var err error
			want, err = c.judge.answer(view.Opened)
			if err != nil {
				return fmt.Errorf("SQLite fails on %s: %w", view.Opened.SQL, err)
			}
		}
		for _, s := range c.subjects {
			view, _ := s.View(view.Opened.Name) // all have run the same steps
			if err := c.compareView(ctx, s, view, asked, want); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c *checker) compareView(ctx context.Context, s *subject, view *replay.View, asked bool, want []string) error {
	now, err := view.Latest(ctx)
	if err == nil {
		err = now.Err
	}
	if err != nil {
		return s.fail("an error", "%v\n%s", err, view.Opened.SQL)
	}
	before := s.seen[view]
	s.seen[view] = now
	if now != before {
		if err := checkDiffs(before, now); err != nil {
			return s.fail("a wrong diff", "%v\n%s", err, view.Opened.SQL)
		}
	}
	if !asked {
		if now.Differs(before) {
			return s.fail("a change with no write", "%s", view.Opened.SQL)
		}
		return nil
	}
	c.tally.Comparisons++
	if before != nil && now.Differs(before) {
		c.tally.Updates++
	}
	if err := checkNesting(now); err != nil {
		return s.fail("wrong nesting", "%v\n%s", err, view.Opened.SQL)
	}
	got := comparable(view.Opened, rowsOf(now))
	switch {
	case slices.Equal(got, want):
	case c.judge.concedes(view.Opened, got):
		c.tally.Wavering++
	default:
		return s.fail("wrong rows", "%s %v\n got %.300q\nwant %.300q\n%s", view.Opened.SQL, view.Opened.Args, got, want, s.plans(view.Opened.SQL))
	}
	return nil
}

// checkNesting asks that exactly the objects and arrays of the generator's nested columns be nested results.
func checkNesting(snapshot *engine.Snapshot) error {
	if !slices.Contains(snapshot.Columns.SQL, nestedColumn) {
		return nil
	}
	for _, row := range rowsOf(snapshot) {
		for i, v := range row {
			if want := snapshot.Columns.SQL[i] == nestedColumn && strings.IndexAny(v.Text(), "[{") == 0; v.IsJSON() != want {
				return fmt.Errorf("%s is %v, and nested: %v", snapshot.Columns.SQL[i], v, !want)
			}
		}
	}
	return nil
}
