package sqlite

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/freshet-db/freshet/internal/work"
)

func TestStatementsCountTheirWorkAndStopAtALimit(t *testing.T) {
	conn, err := Open(":memory:")
	require.NoError(t, err)
	defer conn.Close()
	require.NoError(t, conn.Script(`CREATE TABLE t (id INTEGER PRIMARY KEY, a);
		WITH RECURSIVE c(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM c LIMIT 10000) INSERT INTO t SELECT i, i * 7919 % 10000 FROM c`))
	var meter work.Meter
	conn.CountOn(&meter)
	measure := func(sql string) work.Units {
		meter.Start(nil)
		require.NoError(t, conn.Exec(sql))
		return meter.Spent()
	}
	scan := measure(`SELECT sum(a) FROM t`)
	require.InEpsilon(t, int64(scan), int64(measure(`SELECT sum(a) FROM t`)), 0.01)
	require.Less(t, measure(`SELECT a FROM t WHERE id = 5`), scan/100)
	require.Greater(t, measure(`SELECT sum((SELECT a FROM t u WHERE u.id = t.a)) FROM t`), 5*scan, "seeks")
	require.Greater(t, measure(`SELECT 1 FROM t GROUP BY a HAVING count(*) > 1`), 5*scan, "a sort")

	enough := errors.New("enough")
	meter.Start(func(spent work.Units) error {
		if spent > work.Millisecond {
			return enough
		}
		return nil
	})
	require.Error(t, conn.Exec(`SELECT sum(t.a * u.a) FROM t, t u`))
	require.ErrorIs(t, meter.Err(), enough)
	require.Less(t, meter.Spent(), 2*work.Millisecond)

	conn.CountOn(nil)
	require.NoError(t, conn.Exec(`SELECT sum(a) FROM t`))
}
