package engine

import (
	"runtime/debug"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestTheDefaultBudgetIsAQuarterOfTheLeastLimit(t *testing.T) {
	require.Greater(t, systemMemory(), int64(256<<20))
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(256 << 20))
	require.EqualValues(t, 64<<20, defaultBudget())
	debug.SetMemoryLimit(1 << 62)
	require.Equal(t, systemMemory()/4, defaultBudget())
}
