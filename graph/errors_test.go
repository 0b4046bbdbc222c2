package graph_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/freshet-db/freshet/graph"
)

// owner notes its errors, and passes them on to its users as a shared partition does.
type owner struct {
	*chain
	users []*owner
	errs  []error
}

func (o *owner) Rejected(err error) {
	o.errs = append(o.errs, err)
	for _, user := range o.users {
		o.RejectFor(user, err)
	}
}

func TestARejectionGoesToItsOwnerAndThePushGoesOn(t *testing.T) {
	c, source, join, _ := newChain()
	share, early, late := &owner{chain: c}, &owner{chain: c}, &owner{chain: c}
	share.users = []*owner{early}
	then(&source.Run, join.Schedule, func() {
		c.Enter(share)
		c.Reject(errFirst)
		c.Reject(errSecond)
		require.False(t, c.Stopped())
	})
	then(&join.Run, join.ScheduleSweep, func() {
		require.Nil(t, c.Owner())
		share.users = []*owner{late}
	})
	then(&join.Sweep, func() { c.Reject(errSecond) })
	source.Schedule()
	require.NoError(t, c.Push())
	require.False(t, c.Damaged())
	require.Equal(t, []string{"source", "join", "sweep join"}, c.turns)
	require.Equal(t, [][]error{{errFirst}, nil, {errFirst}}, [][]error{share.errs, early.errs, late.errs})

	require.NoError(t, c.Push())
	require.Len(t, late.errs, 1)
}

func TestACaughtRejectionIsNotParked(t *testing.T) {
	c, _, _, _ := newChain()
	require.NoError(t, c.Do(t.Context(), func() {
		require.Same(t, errFirst, c.Catch(func() {
			c.Reject(errFirst)
			c.Reject(errSecond)
		}))
		require.NoError(t, c.Catch(func() {}))
	}))
}

func TestABrokenInvariantIsNotRecovered(t *testing.T) {
	c, source, _, _ := newChain()
	require.Panics(t, func() { _ = c.Do(t.Context(), func() { source.Assert(false, "it is so") }) })
	if graph.Invariants {
		source.Held = 1
		require.Panics(t, func() { _ = c.Push() })
	}
}
