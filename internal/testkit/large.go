package testkit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/freshet-db/freshet/internal/engine"
	"github.com/freshet-db/freshet/internal/sqlite"
	"github.com/freshet-db/freshet/internal/stream"
	"github.com/freshet-db/freshet/internal/value"
	"github.com/freshet-db/freshet/internal/work"
	"github.com/freshet-db/freshet/ivm"
)

const (
	// Allowance is added to SQLite's work before a view's is divided by it. It stands for what any view costs to plan
	// and wire.
	Allowance = work.Millisecond
	// Bound is the most work that SQLite may need for a query that is compared.
	Bound = 30 * work.Millisecond
	// Budget is the memory that operators may hold.
	Budget = 16 << 20
	// patience only keeps a view that never opens from ending the whole run.
	patience = 20 * time.Second
)

var errPastBound = errors.New("SQLite needs more work than the bound")

// Cost is what a query on a large file has cost.
type Cost struct {
	Seed      uint64
	Number    int  // among the seed's queries, from 1
	Realistic bool // it is shaped like an application's, and not by Generate's rules
	View      stream.Step
	SQLite    work.Units
	engine.Work
	Incremental bool   // it still is after the writes
	Bytes       int64  // the most memory that operators have held, for it or for an earlier query of the seed
	Plans       string // the schema, SQLite's plan and the view's, if they were asked for
}

// BuildRatio compares the building of the view's operators with SQLite's run. Planning is counted only in First, which
// also has the run if SQLite stood in.
func (c Cost) BuildRatio() float64 {
	return float64(max(c.Build, c.First-c.Rerun)) / float64(c.SQLite+Allowance)
}

// FirstRatio compares all that was done for the view's first result with SQLite's run.
func (c Cost) FirstRatio() float64 { return float64(c.First) / float64(c.SQLite+Allowance) }

// Trial is some queries on the large file of a seed.
type Trial struct {
	Seed    uint64
	Queries int // how many to compare, besides those that are left out
	Only    int // unless it is 0, the number of the one query to run, whose plans are then drawn

	Costs   []Cost
	LeftOut int     // queries that SQLite cannot run within the Bound
	Refused int     // those that it does not accept
	Faults  []error // differences from SQLite
}

// Run makes the file, and then opens one view after another. It compares the work of each with SQLite's, and its rows
// too, both at first and after some writes. The error is of the trial itself, and not of a view.
func (t *Trial) Run(ctx context.Context) (err error) {
	dir, err := os.MkdirTemp("", "freshet-large")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	path, file := filepath.Join(dir, "large.db"), newLargeFile(t.Seed)
	conn, err := sqlite.Open(path)
	if err != nil {
		return err
	}
	defer conn.Close()
	schema, err := file.create(conn)
	if err != nil {
		return err
	}
	db, err := ivm.Open(ctx, path, ivm.Synchronous("OFF"), ivm.Logger(slog.New(slog.DiscardHandler)), ivm.MemoryBudget(Budget))
	if err != nil {
		return err
	}
	defer db.Close()
	b := bench{judge{conn}, db, engine.Of(db)}
	for number := 1; len(t.Costs)+len(t.Faults) < t.Queries && (t.Only == 0 || number <= t.Only); number++ {
		cost, writes := Cost{Seed: t.Seed, Number: number, Realistic: number%4 != 0}, []string{file.transaction(), file.transaction()}
		if cost.Realistic {
			cost.View = file.watch(file.templateOf(file.applicationQuery))
		} else {
			cost.View = file.watch(file.template())
		}
		if number == t.Only {
			cost.Plans = strings.Join(schema, ";\n") + ";\n"
		}
		if t.Only == 0 || number == t.Only {
			writes = t.try(ctx, b, cost, writes)
		}
		if err := b.write(ctx, writes); err != nil { // so that the file is the same whichever queries are run
			return err
		}
	}
	return nil
}

// try notes what comes of a query, and returns the writes that it has not made.
func (t *Trial) try(ctx context.Context, b bench, cost Cost, writes []string) []string {
	want, spent, err := b.measure(cost.View, Bound)
	switch {
	case errors.Is(err, errPastBound):
		t.LeftOut++
		return writes
	case err != nil:
		t.Refused++
		return writes
	}
	cost.SQLite = spent
	writes, err = b.follow(ctx, &cost, want, writes)
	if err != nil {
		t.Faults = append(t.Faults, fmt.Errorf("%v\n%w\n%s", cost, err, cost.Plans))
	} else {
		t.Costs = append(t.Costs, cost)
	}
	return writes
}

// bench is an engine and a judge on one file.
type bench struct {
	judge  judge
	db     *ivm.DB
	engine *engine.Engine
}

// measure has SQLite answer from a cold cache, as a view's first result is read, and counts as the engine's reruns do.
func (b bench) measure(view stream.Step, bound work.Units) (answer []string, spent work.Units, err error) {
	if err := b.judge.Exec("PRAGMA shrink_memory"); err != nil {
		return nil, 0, err
	}
	meter, stop := b.judge.limit(bound)
	defer stop()
	var rows []value.Row
	err = b.judge.Each(view.SQL, view.Args, func(stmt *sqlite.Stmt) bool {
		rows = append(rows, stmt.Row())
		meter.Add(work.Row + work.Hold)
		return true
	})
	if err != nil {
		return nil, 0, cmp.Or(meter.Err(), err)
	}
	return comparable(view, rows), meter.Spent(), nil
}

// limit has the judge count its work, and fail past a bound.
func (j judge) limit(bound work.Units) (meter *work.Meter, stop func()) {
	meter = &work.Meter{}
	meter.Start(func(spent work.Units) error {
		if spent > bound {
			return errPastBound
		}
		return nil
	})
	j.CountOn(meter)
	return meter, func() { j.CountOn(nil) }
}

// follow opens a view and writes, fills in the cost, and returns the writes that it has not come to.
func (b bench) follow(ctx context.Context, cost *Cost, want, writes []string) ([]string, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	view, err := b.engine.Watch(ctx, cost.View.SQL, mapped(cost.View.Args, func(v value.Value) any { return v }))
	if err != nil {
		return writes, err
	}
	defer view.Close()
	if err := b.settle(ctx, cost); err != nil {
		return writes, err
	}
	cost.Work = view.Work()
	if cost.Plans != "" {
		cost.Plans += b.plans(cost.View)
	}
	if err := b.compare(ctx, cost.View, view, want); err != nil {
		return writes, fmt.Errorf("at first: %w", err)
	}
	if err := errors.Join(b.write(ctx, writes), b.settle(ctx, cost)); err != nil {
		return nil, err
	}
	cost.Incremental = !view.Explain().Rerun
	if want, _, err = b.measure(cost.View, 10*Bound); err == nil { // or else the writes have put it out of reach
		err = b.compare(ctx, cost.View, view, want)
		if err != nil {
			return nil, fmt.Errorf("after writes: %w", err)
		}
	}
	return nil, nil
}

// settle waits for the operators, and notes their memory.
func (b bench) settle(ctx context.Context, cost *Cost) error {
	err := b.engine.AwaitBuilds(ctx)
	cost.Bytes = b.engine.Spending().Peak
	return err
}

func (b bench) write(ctx context.Context, transactions []string) error {
	for _, sql := range transactions {
		if _, err := b.engine.SQL().ExecContext(ctx, sql); err != nil {
			return err
		}
		if err := b.engine.Sync(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (b bench) compare(ctx context.Context, opened stream.Step, view *engine.View, want []string) error {
	now, _, err := view.Read(ctx)
	if err == nil {
		err = now.Err
	}
	if err != nil {
		return err
	}
	got := comparable(opened, rowsOf(now))
	if slices.Equal(got, want) {
		return nil
	}
	_, stop := b.judge.limit(100 * Bound)
	defer stop()
	if b.judge.concedes(opened, got) {
		return nil
	}
	same := 0
	for same < min(len(got), len(want)) && got[same] == want[same] {
		same++
	}
	return fmt.Errorf("%d rows for SQLite's %d, and after %d alike\n got %.200q\nwant %.200q",
		len(got), len(want), same, got[same:min(same+3, len(got))], want[same:min(same+3, len(want))])
}

// plans draws those of the one view that is open.
func (b bench) plans(opened stream.Step) string {
	rows, err := b.judge.Rows("EXPLAIN QUERY PLAN "+opened.SQL, opened.Args...)
	if err != nil {
		return err.Error()
	}
	text, depths := "\nSQLite:\n", map[int64]int{}
	for _, row := range rows {
		id, parent := row[0].Int(), row[1].Int()
		depths[id] = depths[parent] + 1
		text += strings.Repeat("  ", depths[id]) + row[3].Text() + "\n"
	}
	return text + "\nFreshet:\n" + b.db.Stats().Views[0].String()
}
