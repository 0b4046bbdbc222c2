package engine

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
)

// A replaced leaf of such a table is reported as the keys after its divider, which is a row, and each view that
// has that row remembers it under its key and a number.
func TestHundredsOfViewsKeepTheRowBeforeARewrittenLeaf(t *testing.T) {
	const rows, shown, views = 2000, 60, 300 // a small table's leaves would all be known
	e := openFile(t, fmt.Sprintf(`CREATE TABLE t (k INTEGER PRIMARY KEY, n INTEGER, pad TEXT) WITHOUT ROWID;
		WITH RECURSIVE s(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM s WHERE i < %d) INSERT INTO t SELECT i, 0, printf('%%.400c', 'x') FROM s`, rows))
	var open []*View
	for i := range views {
		open = append(open, e.watch(`SELECT k, n FROM t WHERE n <> ? ORDER BY k LIMIT ?`, -1-i, shown))
	}
	require.NoError(t, e.AwaitBuilds(t.Context()))
	e.exec(fmt.Sprintf(`UPDATE t SET n = 1 WHERE k = %d`, shown/2))
	want := make([][2]int, shown)
	for i := range want {
		want[i][0] = i + 1
	}
	want[shown/2-1][1] = 1
	for i, view := range open {
		require.Equal(t, fmt.Sprint(want), e.read(view), "view %d", i)
	}
}
