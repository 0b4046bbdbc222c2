package main

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/freshet-db/freshet/ivm"
)

func TestTheMemoryFlagSetsTheBudget(t *testing.T) {
	var memory budget
	require.Empty(t, memory.options())
	require.NoError(t, memory.Set("48MiB"))
	db, err := ivm.OpenMemory(t.Context(), "", memory.options()...)
	require.NoError(t, err)
	defer db.Close()
	assert.EqualValues(t, 48<<20, db.Stats().MemoryBudget)

	for _, command := range []string{"watch", "record", "serve", "replay"} {
		for _, size := range []string{"0", "-1", "much", "9EiB"} {
			status, _, message := finished(t, "", command, "--memory="+size)
			assert.Equal(t, 2, status)
			assert.Contains(t, message, "it must be a positive size")
		}
	}
}
