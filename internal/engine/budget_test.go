package engine

import (
	"fmt"
	"runtime/debug"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/freshet-db/freshet/pipeline"
	"github.com/freshet-db/freshet/storage/sqlitedb"
)

func TestTheDefaultBudgetIsAQuarterOfTheLeastLimit(t *testing.T) {
	require.Greater(t, systemMemory(), int64(256<<20))
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(256 << 20))
	require.EqualValues(t, 64<<20, defaultBudget())
	debug.SetMemoryLimit(1 << 62)
	require.Equal(t, systemMemory()/4, defaultBudget())
}

func TestMovingAStoreHoldsUpOnlyItsOwnViews(t *testing.T) {
	e := openAt(t, sqlitedb.Memory, Config{MemoryBudget: 8 << 20, NoReruns: true}, `CREATE TABLE other (x); CREATE TABLE doc (id INTEGER PRIMARY KEY, size INTEGER)`)
	large, other := e.watch(`SELECT count(DISTINCT printf('%.*c', size, 'x') || id) FROM doc`), e.watch(`SELECT count(*) FROM other`)
	var (
		loan *pipeline.Loan
		docs int64
	)
	for ; loan == nil; docs += 20 {
		e.mu.Lock() // throughout, so that the loan is the test's
		require.NoError(t, e.store.Define(t.Context(), series(1, 20)+`INSERT INTO doc (size) SELECT 4000 FROM s`))
		require.NoError(t, e.advanceLocked())
		loan = e.pipeline.LendOverdrawn()
		e.unlock()
	}
	require.Zero(t, e.Spending().Moves, "a push under the mutex moves nothing large")

	e.exec(`INSERT INTO other VALUES (1); DELETE FROM doc WHERE id = 1`)
	require.Equal(t, "[[1]]", e.read(other))
	require.Equal(t, behind, e.stateOf(large))
	loan.Shed()
	e.locked(func() { e.takeBackLocked(loan) })
	require.Equal(t, fmt.Sprintf("[[%d]]", docs-1), e.read(large))
	require.EqualValues(t, 1, e.Spending().Moves)

	// The engine sees to it by itself, too.
	second := e.watch(`SELECT count(DISTINCT printf('%.*c', x, 'x') || rowid) FROM other`)
	for range docs / 20 {
		e.exec(series(1, 20) + `INSERT INTO other SELECT 4100 FROM s`)
	}
	e.eventually(func() bool { return e.Spending().Moves == 2 })
	require.Equal(t, fmt.Sprintf("[[%d]]", docs+1), e.read(second))
	require.Zero(t, e.Stats().Rebuilds)
}
