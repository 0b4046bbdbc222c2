package testkit

import (
	"runtime"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// TestWorkIsNearSQLites compares FRESHET_WORK queries on large files, from the seed FRESHET_SEED on, and lists the
// FRESHET_WORST worst. With FRESHET_QUERY, it runs only that one of the seed, and draws its plans. FRESHET_GOALS=1
// holds the spread to its goals, which takes more queries than the default to mean much.
func TestWorkIsNearSQLites(t *testing.T) {
	const perFile = 200
	var trials []*Trial
	seed, only := uint64(setting(t, "FRESHET_SEED", 1)), setting(t, "FRESHET_QUERY", 0)
	for left := setting(t, "FRESHET_WORK", 36); left > 0; left -= perFile {
		trials = append(trials, &Trial{Seed: seed + uint64(len(trials)), Queries: min(left, perFile), Only: only})
	}
	var running sync.WaitGroup
	cores := make(chan struct{}, runtime.GOMAXPROCS(0))
	for _, trial := range trials {
		cores <- struct{}{}
		running.Go(func() {
			assert.NoError(t, trial.Run(t.Context()), "seed %d", trial.Seed)
			<-cores
		})
	}
	running.Wait()

	var (
		spread           Spread
		leftOut, refused int
	)
	for _, trial := range trials {
		spread = append(spread, trial.Costs...)
		leftOut += trial.LeftOut
		refused += trial.Refused
		for _, fault := range trial.Faults {
			t.Error(fault)
		}
	}
	require.NotEmpty(t, spread, "%d were left out", leftOut)
	if only != 0 {
		t.Logf("%v\n\n%s", spread[0], spread[0].Plans)
		return
	}
	t.Logf("SQLite refused %d more, and could not run %d within %v\n%s", refused, leftOut, Bound.Duration(), spread.Report(setting(t, "FRESHET_WORST", 5)))
	assert.Less(t, refused, len(spread)/10, "the generator writes invalid SQL")
	assert.Less(t, leftOut, len(spread)/2, "too many queries are out of SQLite's reach")
	// State moves to disk once it is past the budget, and operators report it in steps of up to a sixteenth of that.
	assert.LessOrEqual(t, spread.Worst(bytesOf)[0].Bytes, int64(Budget))
	if setting(t, "FRESHET_GOALS", 0) != 0 {
		assert.GreaterOrEqual(t, spread.Share(Cost.Good), 0.95)
		assert.LessOrEqual(t, spread.Worst(Cost.FirstRatio)[0].FirstRatio(), float64(FirstGoal))
	}
}
