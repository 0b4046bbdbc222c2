package plan_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/freshet-db/freshet/pipeline/plan"
)

// Each full join uses all that comes before it twice, so a walk of a long chain would never end.
func TestAVastPlanStaysAsItWasBound(t *testing.T) {
	conn, catalog := newCatalog(t)
	require.NoError(t, conn.Script("CREATE TABLE t (id INTEGER PRIMARY KEY, a INTEGER)"))
	for joins, branches := range map[int]int{3: 1, 40: 2} {
		sql := "SELECT 1 FROM t t0"
		for i := range joins {
			sql += fmt.Sprintf(" FULL JOIN t t%[2]d ON t%[2]d.a = t%[1]d.id", i, i+1)
		}
		statement, err := plan.Parse(conn, catalog, sql+" WHERE t0.a = 1")
		require.NoError(t, err)
		bound, err := statement.Bind(catalog, nil, []bool{false})
		require.NoError(t, err)
		assert.Len(t, bound.Rel.(*plan.Join).Items[0].Rel.(*plan.Union).Inputs, branches, "%d joins", joins)
	}
}
