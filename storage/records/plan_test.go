package records

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/freshet-db/freshet/storage/sqlitedb"
)

func TestADeepPageSeeksToItsKey(t *testing.T) {
	db, err := sqlitedb.Open(t.Context(), sqlitedb.Memory, sqlitedb.Options{})
	require.NoError(t, err)
	defer db.Close()
	_, err = Open(t.Context(), db)
	require.NoError(t, err)
	for descending, seek := range map[bool]string{false: "key>?", true: "key<?"} {
		var id, parent, unused int
		var plan string
		query := Query{Descending: descending, Cursor: "any"}.sql("_freshet_record")
		require.NoError(t, db.SQL().QueryRow(`EXPLAIN QUERY PLAN `+query, "o", "c", 1, "k").Scan(&id, &parent, &unused, &plan))
		assert.Contains(t, plan, "USING PRIMARY KEY (owner=? AND collection=? AND "+seek+")")
	}
}
