package ivm_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/freshet-db/freshet/ivm"
)

const numbersFromTo = `WITH RECURSIVE s(i) AS (SELECT %d UNION ALL SELECT i + 1 FROM s WHERE i < %d) `

func TestDeepPagesByRowidNeedNoCopy(t *testing.T) {
	for _, direction := range []string{"ASC", "DESC"} {
		db := onFile(t, "CREATE TABLE line (id INTEGER PRIMARY KEY, body TEXT);"+
			fmt.Sprintf(numbersFromTo, -3000, 3000)+"INSERT INTO line SELECT 3 * i, printf('%200d', i) FROM s", ivm.NoReruns())
		query, offsets := "SELECT id FROM line ORDER BY id "+direction+" LIMIT 5 OFFSET ?", []int{4200, 4201, 5000, 5990}
		var views []*ivm.View[int64]
		for _, offset := range offsets {
			views = append(views, watch[int64](db, query, offset))
		}
		require.Contains(t, views[0].Explain().String(), "counted in blocks")
		assert.Less(t, db.Stats().RowsRead, int64(4*600))
		random := rand.New(rand.NewPCG(1, 1))
		for round := range 300 {
			from := random.IntN(19_000) - 9500
			to := from + random.IntN(1<<random.IntN(13))
			db.exec(fmt.Sprintf([]string{
				"DELETE FROM line WHERE id BETWEEN %d AND %d",
				numbersFromTo + "INSERT OR IGNORE INTO line SELECT i, 'new' FROM s WHERE i %% 5 < 3",
				"UPDATE line SET body = printf('%%400d', id) WHERE id BETWEEN %d AND %d",
				"UPDATE OR REPLACE line SET id = -id WHERE id BETWEEN %d AND %d",
			}[random.IntN(4)], from, to))
			if at := round % len(views); round%7 == 0 {
				views[at].Close()
				views[at] = watch[int64](db, query, offsets[at])
			}
			for i, view := range views {
				var want []int64
				for _, row := range ask(t, db.SQL(), query, offsets[i]) {
					want = append(want, row[0].(int64))
				}
				require.Equal(t, want, append([]int64(nil), rowsOf(t, view)...), "round %d, offset %d", round, offsets[i])
			}
		}
	}
}
