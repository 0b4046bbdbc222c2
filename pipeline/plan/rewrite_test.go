package plan_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/freshet-db/freshet/pipeline/plan"
)

// Each subquery doubles the size of the expression that a stands for.
func TestAVastPlanStaysAsItWasBound(t *testing.T) {
	conn, catalog := newCatalog(t)
	require.NoError(t, conn.Script("CREATE TABLE t (id INTEGER PRIMARY KEY, a INTEGER)"))
	for depth, items := range map[int]int{2: 1, 15: 2} {
		doubled := strings.Repeat("(SELECT a + a AS a FROM ", depth) + "t" + strings.Repeat(" LIMIT 9)", depth)
		statement, err := plan.Parse(conn, catalog, "SELECT x.a"+strings.Repeat(", x.a", 19)+" FROM "+doubled+" x LEFT JOIN t ON t.id = 1")
		require.NoError(t, err)
		bound, err := statement.Bind(catalog, nil, make([]bool, 20))
		require.NoError(t, err)
		assert.Len(t, bound.Rel.(*plan.Join).Items, items, "at depth %d", depth)
	}
}
