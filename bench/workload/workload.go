// Package workload makes the seeded mutation streams that the benchmarks play.
package workload

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/freshet-db/freshet/internal/mutation"
	"github.com/freshet-db/freshet/internal/stream"
	"github.com/freshet-db/freshet/internal/value"
)

// Workload is an application's tables, views and traffic.
type Workload struct {
	Name, About string
	steps       int // that are timed
	start       func(*rand.Rand, Size) app
}

// All is every workload, in the order of the reports.
var All = slices.Concat(trackerWorkloads, []Workload{news, rankedNews, orders, chat, hotKey})

// Writes reports whether the workload's steps are transactions.
func (w Workload) Writes() bool { return w.Name != openClose.Name }

// Named returns the workloads with the given names, or all if there are no names.
func Named(names ...string) ([]Workload, error) {
	return Choose("workload", All, func(w Workload) string { return w.Name }, names)
}

// Choose returns the things of some kind that have the given names, or all if there are no names.
func Choose[T any](kind string, all []T, nameOf func(T) string, names []string) ([]T, error) {
	if len(names) == 0 {
		return all, nil
	}
	var known []string
	for _, thing := range all {
		known = append(known, nameOf(thing))
	}
	chosen := make([]T, len(names))
	for i, name := range names {
		at := slices.Index(known, name)
		if at < 0 {
			return nil, fmt.Errorf("no %s is named %q; there are %s", kind, name, strings.Join(known, ", "))
		}
		chosen[i] = all[at]
	}
	return chosen, nil
}

// Size picks one of a workload's scripts.
type Size struct {
	Seed      uint64
	Scale     float64 // multiplies the rows; below 1, the steps too
	MostSteps int     // 0 is no limit
}

// Of scales a number of rows.
func (s Size) Of(rows int) int { return max(10, int(float64(rows)*s.Scale)) }

// Fewer scales a number of steps or views, which shrinks for a quick check but never grows.
func (s Size) Fewer(n int) int { return min(n, s.Of(n)) }

// OnFile returns the size for the SQLite store, whose steps take a hundred times as long.
func (s Size) OnFile() Size {
	s.MostSteps = cmp.Or(s.MostSteps, s.Fewer(2000))
	return s
}

// Budget is how long a peer's steps are timed: half a second, or less in a quick check.
func (s Size) Budget() time.Duration { return time.Duration(s.Fewer(500)) * time.Millisecond }

// app is a running workload.
type app struct {
	tables []*Table
	rows   []mutation.Change
	views  []stream.Step
	next   func() []stream.Step // a transaction, or a view opened and another closed
}

// Script generates the workload's steps. Equal sizes give equal scripts.
func (w Workload) Script(size Size) *Script {
	const rowsPerLoad = 5000
	a := w.start(rand.New(rand.NewPCG(size.Seed, 0)), size)
	s := &Script{Tables: a.tables, Views: a.views, Ordered: true}
	for _, t := range a.tables {
		s.Load = append(s.Load, stream.Step{Kind: stream.Exec, SQL: t.DDL()})
	}
	for rows := range slices.Chunk(a.rows, rowsPerLoad) {
		s.Load = append(s.Load, tx(rows...)...)
	}
	steps := size.Fewer(w.steps)
	if size.MostSteps > 0 {
		steps = min(steps, size.MostSteps)
	}
	for range steps / 4 {
		s.Warm = append(s.Warm, a.next()...)
	}
	for range steps {
		s.Timed = append(s.Timed, a.next()...)
	}
	return s
}

func tx(changes ...mutation.Change) []stream.Step {
	return []stream.Step{{Kind: stream.Tx, Changes: changes}}
}

// Query is a view's SQL, and the name under which the peers have their own form of it.
type Query struct{ Name, SQL string }

// watch opens the nth view of a script, and names it "query/n".
func (q Query) watch(n int, args ...value.Value) stream.Step {
	return stream.Step{Kind: stream.Watch, Name: fmt.Sprintf("%s/%d", q.Name, n), SQL: q.SQL, Args: args}
}

func integer(n int) value.Value { return value.Int(int64(n)) }

func textf(format string, args ...any) value.Value { return value.Text(fmt.Sprintf(format, args...)) }

func oneOf[T any](r *rand.Rand, list []T) T { return list[r.IntN(len(list))] }

// takeOne removes an element at random.
func takeOne[T any](r *rand.Rand, list *[]T) T {
	at, last := r.IntN(len(*list)), len(*list)-1
	taken := (*list)[at]
	(*list)[at], *list = (*list)[last], (*list)[:last]
	return taken
}
