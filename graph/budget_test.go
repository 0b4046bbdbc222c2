package graph_test

import (
	"context"
	"fmt"
	"maps"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/freshet-db/freshet/graph"
	"github.com/freshet-db/freshet/storage"
)

const mebibyte = 1 << 20

func budgeted(t *testing.T, limit int64) (*graph.Slots, *graph.Budget) {
	slots, budget := graph.NewSlots(storage.Memory{}), graph.NewBudget(limit)
	t.Cleanup(func() { require.NoError(t, budget.Close()) })
	slots.SetBudget(budget)
	return slots, budget
}

// hoarder is the one node of a graph.
type hoarder struct {
	*graph.Node
	keys int
}

func newHoarder(slots *graph.Slots) *hoarder { return &hoarder{Node: graph.New(slots).Add("Hoarder")} }

func (h *hoarder) store(t *testing.T, bytes int) error {
	const each = 4000
	return h.Graph().Do(t.Context(), func() {
		for range bytes / each {
			h.keys++
			h.Store().Set(fmt.Sprint(h.keys), storage.Member(strings.Repeat("x", each)))
			h.Grew(each)
		}
	})
}

func (h *hoarder) pin(t *testing.T, bytes int) error {
	return h.Graph().Do(t.Context(), func() { h.Pin(bytes) })
}

func TestTheLargestStoreMovesEvenIfItsGraphIsIdle(t *testing.T) {
	slots, budget := budgeted(t, mebibyte)
	idle, busy := newHoarder(slots), newHoarder(slots)
	require.NoError(t, idle.store(t, mebibyte*3/4))
	require.Zero(t, budget.Spending().Disk)

	require.NoError(t, busy.store(t, mebibyte/2))
	require.Zero(t, idle.Usage().Memory)
	require.Greater(t, idle.Usage().Disk, int64(mebibyte/2))
	require.False(t, busy.Store().OnDisk())

	require.NoError(t, busy.store(t, 3*mebibyte))
	require.Less(t, budget.Spending().Peak, int64(mebibyte*9/8))
	require.Len(t, maps.Collect(idle.Store().Scan("")), idle.keys)
	require.Len(t, maps.Collect(busy.Store().Scan("")), busy.keys)

	idle.Graph().Teardown()
	busy.Graph().Teardown()
	require.Zero(t, budget.Spending().Usage)
}

func TestGraphsMoveEachOthersStoresWhileTheyWork(t *testing.T) {
	slots, budget := budgeted(t, mebibyte/4)
	var workers sync.WaitGroup
	for range 4 {
		workers.Go(func() {
			h := newHoarder(slots)
			defer h.Graph().Teardown()
			for range 40 {
				assert.NoError(t, h.store(t, 8000))
			}
			assert.NoError(t, h.Graph().Do(t.Context(), func() { assert.Len(t, maps.Collect(h.Store().Scan("")), h.keys) }))
		})
	}
	workers.Wait()
	require.Positive(t, budget.Spending().Moves)
	require.Zero(t, budget.Spending().Usage)
}

func TestOnlyALargeGraphThatPinsMoreIsRefused(t *testing.T) {
	slots, _ := budgeted(t, 80*mebibyte)
	large, small := newHoarder(slots), newHoarder(slots)
	require.NoError(t, large.pin(t, 60*mebibyte)) // three quarters
	require.NoError(t, small.pin(t, mebibyte))
	require.NoError(t, large.pin(t, -1))

	err := large.pin(t, 2)
	require.ErrorIs(t, err, storage.ErrTooLarge)
	require.ErrorContains(t, err, "a budget of 80 MiB, which ivm.MemoryBudget or --memory raises")
	require.True(t, large.Graph().Damaged())
	require.NoError(t, small.pin(t, mebibyte))
}

func TestWithNoDiskAStoreCountsAsPinned(t *testing.T) {
	slots, budget := budgeted(t, mebibyte)
	require.NoError(t, budget.Close())
	h := newHoarder(slots)
	require.NoError(t, h.store(t, 2*mebibyte))
	err := h.store(t, 3*mebibyte)
	require.ErrorIs(t, err, storage.ErrTooLarge)
	require.ErrorContains(t, err, "could not move to disk")
}

func TestADelegatedMoveIsLeftToItsOwnGraphAndEndsWithItsContext(t *testing.T) {
	slots, budget := budgeted(t, 8*mebibyte)
	overdrawn := budget.Delegate()
	large, small := newHoarder(slots), newHoarder(slots)
	require.NoError(t, large.store(t, 6*mebibyte))
	require.Nil(t, budget.Overdrawn())
	require.NoError(t, small.store(t, mebibyte))
	require.NoError(t, large.store(t, mebibyte/4))
	require.Len(t, overdrawn, 1)
	require.Same(t, large.Graph(), budget.Overdrawn())

	large.Graph().Unhurried = true
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	require.NoError(t, large.Graph().Shed(ended))
	require.Zero(t, budget.Spending().Moves)
	require.NoError(t, large.Graph().Shed(t.Context()))
	require.True(t, large.Store().OnDisk())
	require.False(t, small.Store().OnDisk())
	require.Nil(t, budget.Overdrawn())

	require.NoError(t, small.store(t, 9*mebibyte))
	require.Less(t, budget.Spending().Peak, int64(9*mebibyte), "a request that nobody serves does not lift the limit")
}

func TestMuchStateOnDiskIsDeletedLater(t *testing.T) {
	slots, budget := budgeted(t, mebibyte)
	var left []func()
	for _, bytes := range []int{2 * mebibyte, 10 * mebibyte} {
		h := newHoarder(slots)
		require.NoError(t, h.store(t, bytes))
		h.Graph().TeardownWith(func(clearStores func()) { left = append(left, clearStores) })
	}
	require.Len(t, left, 1)
	require.Zero(t, budget.Spending().Usage)
	require.Equal(t, 1, slots.InUse())
	left[0]()
	require.Zero(t, slots.InUse())

	next := newHoarder(slots)
	require.NoError(t, next.store(t, 2*mebibyte))
	require.Len(t, maps.Collect(next.Store().Scan("")), next.keys, "nothing is left under the slot's number")
}
