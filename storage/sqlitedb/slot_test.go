package sqlitedb

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTheSlotIsTakenInOrderOfArrival(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, in := &slot{taken: make(chan struct{}, 1)}, scope{call: t.Context()}
		require.True(t, s.try())
		var order []int
		for i := range 5 {
			go func() {
				assert.NoError(t, s.acquire(in, nil))
				order = append(order, i)
				s.release()
			}()
			synctest.Wait()
		}
		s.release()
		require.NoError(t, s.acquire(in, nil)) // the last holder goes to the back
		require.Equal(t, []int{0, 1, 2, 3, 4}, order)
	})
}

func TestUnbrokenWritingLeavesGapsForOtherProcesses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, gaps := &slot{taken: make(chan struct{}, 1)}, 0
		for range 25 {
			asked := time.Now()
			require.NoError(t, s.acquire(scope{call: t.Context()}, nil))
			if time.Since(asked) > retryInterval {
				gaps++
			}
			time.Sleep(longestStreak / 10)
			s.release()
		}
		require.Equal(t, 2, gaps)
	})
}
