package graph_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/freshet-db/freshet/graph"
	"github.com/freshet-db/freshet/internal/value"
	"github.com/freshet-db/freshet/storage"
)

var errFirst, errSecond = errors.New("first"), errors.New("second")

// chain is a graph of operators that only note their turns.
type chain struct {
	*graph.Graph
	turns []string
}

type stub struct{ node *graph.Node }

func (s stub) Node() *graph.Node                              { return s.node }
func (s stub) Open(value.Row, graph.Consumer) graph.Partition { return nil }

func newChain() (c *chain, source, join, take *graph.Node) {
	c = &chain{Graph: graph.New(graph.NewSlots(storage.Memory{}))}
	source = c.add("source")
	join = c.add("join", stub{source})
	return c, source, join, c.add("take", stub{join})
}

func (c *chain) add(name string, inputs ...graph.Operator) *graph.Node {
	n := c.Add(name, inputs...)
	n.Run = func() { c.turns = append(c.turns, name) }
	n.Sweep = func() { c.turns = append(c.turns, "sweep "+name) }
	return n
}

func then(step *func(), more ...func()) {
	first := *step
	*step = func() {
		first()
		for _, f := range more {
			f()
		}
	}
}

func TestAPushRunsScheduledOperatorsOnceInputsFirst(t *testing.T) {
	c, source, join, take := newChain()
	require.Equal(t, []*graph.Node{source, join, take}, c.Nodes())
	require.Equal(t, []*graph.Node{join}, take.Inputs)
	then(&source.Run, take.Schedule, join.Schedule)
	then(&join.Run, take.Schedule)

	source.Schedule()
	source.Schedule()
	require.NoError(t, c.Push())
	require.Equal(t, []string{"source", "join", "take"}, c.turns)

	c.turns = nil
	require.NoError(t, c.Push())
	require.Empty(t, c.turns)

	take.Schedule()
	require.NoError(t, c.Push())
	require.Equal(t, []string{"take"}, c.turns)
}

func TestSweepsFollowAStepAndCascadeToInputs(t *testing.T) {
	c, source, join, take := newChain()
	then(&source.Run, take.ScheduleSweep, take.Schedule)
	then(&take.Sweep, join.ScheduleSweep)
	source.Schedule()
	require.NoError(t, c.Push())
	require.Equal(t, []string{"source", "take", "sweep take", "sweep join"}, c.turns)

	c.turns = nil
	source.Schedule() // opening and closing run no operator's turn
	require.NoError(t, c.Do(t.Context(), join.ScheduleSweep))
	require.Equal(t, []string{"sweep join"}, c.turns)
}

func TestAnErrorWithoutAnOwnerEndsAPushAndDamagesTheGraph(t *testing.T) {
	for name, park := range map[string]func(*graph.Graph, error){"Fail": (*graph.Graph).Fail, "Reject": (*graph.Graph).Reject} {
		t.Run(name, func(t *testing.T) {
			c, source, join, _ := newChain()
			then(&source.Run, join.Schedule, join.ScheduleSweep, func() {
				park(c.Graph, errFirst)
				park(c.Graph, errSecond)
			})
			source.Schedule()
			require.Same(t, errFirst, c.Push())
			require.Equal(t, []string{"source"}, c.turns)
			require.True(t, c.Damaged())
		})
	}
}

func TestARejectedOpenIsDrainedAndDoesNoDamage(t *testing.T) {
	c, source, join, _ := newChain()
	err := c.Do(t.Context(), func() {
		require.False(t, c.Stopped())
		c.Reject(errFirst)
		require.True(t, c.Stopped())
		join.ScheduleSweep()
	})
	require.Same(t, errFirst, err)
	require.False(t, c.Damaged())

	source.Schedule()
	require.NoError(t, c.Push())
	require.Equal(t, []string{"sweep join", "source"}, c.turns)
}

func TestAFailureOutranksARejection(t *testing.T) {
	c, _, _, _ := newChain()
	require.Same(t, errSecond, c.Do(t.Context(), func() {
		c.Reject(errFirst)
		c.Fail(errSecond)
		c.Reject(errFirst)
	}))
	require.True(t, c.Damaged())
}

func TestAFailedSweepIsDrainedByItsStep(t *testing.T) {
	c, source, join, _ := newChain()
	then(&join.Sweep, source.ScheduleSweep, func() { c.Fail(errFirst) })
	require.Same(t, errFirst, c.Do(t.Context(), join.ScheduleSweep))
	require.Equal(t, []string{"sweep join"}, c.turns)
}

func TestAContextStopsOnlyItsOwnStep(t *testing.T) {
	c, source, _, _ := newChain()
	ctx, cancel := context.WithCancel(t.Context())
	require.ErrorIs(t, c.Do(ctx, func() {
		cancel()
		require.True(t, c.Stopped())
	}), context.Canceled)
	require.False(t, c.Damaged())

	then(&source.Run, func() { require.False(t, c.Stopped()) })
	source.Schedule()
	require.NoError(t, c.Push())
}

func TestAPanicBecomesAnError(t *testing.T) {
	bug := func() { panic("a bug") }
	for name, step := range map[string]func(*chain, *graph.Node) error{
		"push":  func(c *chain, n *graph.Node) error { n.Run = bug; n.Schedule(); return c.Push() },
		"open":  func(c *chain, _ *graph.Node) error { return c.Do(t.Context(), bug) },
		"sweep": func(c *chain, n *graph.Node) error { n.Sweep = bug; return c.Do(t.Context(), n.ScheduleSweep) },
	} {
		t.Run(name, func(t *testing.T) {
			c, source, _, _ := newChain()
			err := step(c, source)
			require.ErrorIs(t, err, graph.ErrPanic)
			require.ErrorContains(t, err, "a bug")
			require.True(t, c.Damaged())
		})
	}
}

// An operator may trip over the safe value of a store that has failed.
func TestAPanicAfterAFailureReportsTheFailure(t *testing.T) {
	c, _, _, _ := newChain()
	require.Same(t, errFirst, c.Do(t.Context(), func() {
		c.Fail(errFirst)
		panic("nil")
	}))
}

// brittle is a backend whose stores keep their keys under their IDs, and fail to Clear on request.
type brittle struct {
	storage.Memory
	stores     map[int]storage.Storage
	handedOut  []int
	failClears int
}

type brittleStore struct {
	storage.Storage
	backend *brittle
	fail    func(error)
}

func newBrittle() *brittle { return &brittle{stores: map[int]storage.Storage{}} }

func (b *brittle) Store(opID int, fail func(error)) storage.Storage {
	if b.stores[opID] == nil {
		b.stores[opID] = b.Memory.Store(opID, fail)
	}
	b.handedOut = append(b.handedOut, opID)
	return brittleStore{b.stores[opID], b, fail}
}

func (s brittleStore) Clear() {
	if s.backend.failClears > 0 {
		s.backend.failClears--
		s.fail(errFirst)
		return
	}
	s.Storage.Clear()
}

// occupy returns a graph with n stores, which it finds empty and then fills.
func occupy(t *testing.T, slots *graph.Slots, n int) *graph.Graph {
	g := graph.New(slots)
	for range n {
		s := g.Store()
		require.Empty(t, maps.Collect(s.Scan("")))
		s.Set("key", storage.Member(""))
	}
	return g
}

func TestAStoreParksErrorsOnItsOwnGraph(t *testing.T) {
	backend := newBrittle()
	slots := graph.NewSlots(backend)
	g, other := graph.New(slots), occupy(t, slots, 1)
	backend.failClears = 1
	require.Same(t, errFirst, g.Do(t.Context(), g.Store().Clear))
	require.True(t, g.Damaged())
	require.NoError(t, other.Push())

	g.Teardown()
	require.Equal(t, 1, slots.InUse())
}

func TestTeardownClearsStoresAndRecyclesTheirSlots(t *testing.T) {
	backend := newBrittle()
	slots := graph.NewSlots(backend)
	first := occupy(t, slots, 2)
	occupy(t, slots, 1)
	require.Equal(t, 3, slots.InUse())

	first.Teardown()
	first.Teardown()
	require.Equal(t, 1, slots.InUse())
	require.Empty(t, first.Nodes())

	occupy(t, slots, 3)
	require.ElementsMatch(t, []int{0, 1, 3}, backend.handedOut[3:])
	require.Len(t, maps.Collect(backend.stores[2].Scan("")), 1)
}

func TestASlotIsReusedOnlyOnceItHasBeenCleared(t *testing.T) {
	for failures, left := range map[int]int{1: 0, 2: 0, 100: 2} {
		t.Run(fmt.Sprint(failures, " failures"), func(t *testing.T) {
			backend := newBrittle()
			slots := graph.NewSlots(backend)
			backend.failClears = failures
			occupy(t, slots, 2).Teardown()
			require.Equal(t, left, slots.InUse())

			backend.failClears = 0
			occupy(t, slots, 2).Teardown()
			require.Zero(t, slots.InUse())
		})
	}
}
