package ivm_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/freshet-db/freshet/internal/engine"
	"github.com/freshet-db/freshet/ivm"
)

func TestRowsKeepTheirKeysWhenOperatorsTakeOverFromSQLite(t *testing.T) {
	db := onFile(t, `CREATE TABLE n (id INTEGER PRIMARY KEY, v INTEGER);
		WITH RECURSIVE s(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM s LIMIT 150) INSERT INTO n SELECT i, i FROM s`)
	// SQLite stops at the third pair, and operators make them all.
	view := watch[int](db, `SELECT DISTINCT a.v * 1000 + b.v FROM n a, n b LIMIT 3`)
	updates := loopOver(t, view.Updates(soon(t)))
	keys := map[string]int{}
	apply := func(update ivm.Update[int]) int {
		for _, c := range update.Changes() {
			require.Equal(t, c.Old, keys[c.Key])
			keys[c.Key] = c.New
		}
		return len(update.Changes())
	}
	require.Equal(t, 3, apply(updates.next()))
	require.NoError(t, engine.Of(db.DB).AwaitBuilds(soon(t)))
	for _, id := range []string{"2", "3", "4"} {
		db.exec(`DELETE FROM n WHERE id = ` + id)
		require.Equal(t, 2, apply(updates.next()))
	}
	require.Len(t, keys, 6)
	require.Equal(t, []int{1001, 1005, 1006}, rowsOf(t, view))
	require.Zero(t, db.Stats().Reruns)
}
