package storage_test

import (
	"fmt"
	"log/slog"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/freshet-db/freshet/internal/engine"
	"github.com/freshet-db/freshet/storage"
	"github.com/freshet-db/freshet/storage/sqlitedb"
)

func TestViewsThatLoseTheirStateToAFullDiskAreRebuilt(t *testing.T) {
	const (
		pushed = `SELECT count(DISTINCT v) FROM small`
		shared = `SELECT count(*) FROM (SELECT 1 FROM small WHERE v % 2 = ? ORDER BY v + 0 LIMIT 1000)`
		greedy = `SELECT count(DISTINCT printf('%.999c', 'x') || v) FROM large`
	)
	ctx, disk := t.Context(), storage.NewSQLite(0)
	e, err := engine.Open(ctx, sqlitedb.Memory, engine.Config{
		Scratch: func() (storage.Backend, error) { return disk, nil }, NoReruns: true, Logger: slog.New(slog.DiscardHandler),
	})
	require.NoError(t, err)
	defer e.Close()
	watch := func(query string, args ...any) *engine.View {
		view, err := e.Watch(ctx, query, args)
		require.NoError(t, err)
		return view
	}
	count := func(view *engine.View) string {
		snapshot, _, err := view.Read(ctx)
		require.NoError(t, err)
		_, row := snapshot.Rows.At(0)
		return fmt.Sprint(row[0])
	}
	const hundred = `WITH RECURSIVE s(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM s LIMIT 100) SELECT i FROM s`
	require.NoError(t, e.Define(ctx, `CREATE TABLE small (v); CREATE TABLE large (v); INSERT INTO small `+hundred))
	distinct, even, filler := watch(pushed), watch(shared, 0), watch(greedy)

	require.NoError(t, disk.FillUp())
	require.NoError(t, e.Define(ctx, `INSERT INTO large `+hundred))
	require.Equal(t, "100", count(filler), "it is built again, in a new database")
	require.EqualValues(t, 1, e.Stats().Rebuilds)

	require.Equal(t, "50", count(watch(shared, 1)), "opening beside lost state")
	require.NoError(t, e.Define(ctx, `DELETE FROM small WHERE v = 2`))
	require.Equal(t, []string{"99", "49"}, []string{count(distinct), count(even)})
	require.EqualValues(t, 3, e.Stats().Rebuilds)
	require.Zero(t, e.Failures())
}
