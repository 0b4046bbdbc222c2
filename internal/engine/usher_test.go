package engine

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// A follower of several crowded results would otherwise come back with more entries than it had used up.
func TestTheUsherQueuesAFollowerOnce(t *testing.T) {
	u := usher{working: true} // so that only the test wakes
	follower := &Follower{wake: make(chan struct{}, 1)}
	places := []*place{{follower: follower}, {follower: follower}}
	for range 2 {
		u.enqueue(places)
		u.enqueue(places)
		require.Len(t, u.queue, 1)
		assert.False(t, u.wakeSome())
		require.Len(t, follower.wake, 1)
		<-follower.wake
		u.working = true
	}
}
