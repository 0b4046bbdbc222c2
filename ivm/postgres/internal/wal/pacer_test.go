package wal

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

func TestTurnsInASimulatedSecond(t *testing.T) {
	for apart, want := range map[time.Duration]int{0: 100 + burst, 20 * time.Millisecond: 50} {
		synctest.Test(t, func(t *testing.T) {
			p, turns := pacer{every: 10 * time.Millisecond}, 0
			for began := time.Now(); time.Since(began) < time.Second; turns++ {
				time.Sleep(apart)
				p.wait()
			}
			require.Equal(t, want, turns)
		})
	}
}
