package pipeline_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/freshet-db/freshet/internal/engine"
	"github.com/freshet-db/freshet/internal/mutation"
	"github.com/freshet-db/freshet/internal/value"
	"github.com/freshet-db/freshet/ivm"
)

var long = os.Getenv("FRESHET_LONG") == "1"

// store is an engine that refuses to rerun.
type store struct {
	*engine.Engine
	db *ivm.DB
}

func openMemory(t testing.TB, schema string) store {
	db, err := ivm.OpenMemory(t.Context(), "")
	return defined(t, db, err, schema)
}

func openFile(t testing.TB, schema string) store {
	db, err := ivm.Open(t.Context(), filepath.Join(t.TempDir(), "test.db"), ivm.NoReruns(), ivm.Synchronous("OFF"))
	return defined(t, db, err, schema)
}

func defined(t testing.TB, db *ivm.DB, err error, schema string) store {
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, db.Close()) })
	require.NoError(t, db.Define(t.Context(), schema))
	return store{engine.Of(db), db}
}

func onBothStores(t *testing.T, schema string, test func(*testing.T, store)) {
	t.Run("memory", func(t *testing.T) { test(t, openMemory(t, schema)) })
	t.Run("file", func(t *testing.T) { test(t, openFile(t, schema)) })
}

func (s store) watch(t *testing.T, query string, args ...any) *engine.View {
	view, err := s.Watch(t.Context(), query, args)
	require.NoError(t, err)
	t.Cleanup(view.Close)
	return view
}

func (s store) apply(t testing.TB, changes ...mutation.Change) {
	_, err := s.Apply(t.Context(), changes)
	require.NoError(t, err)
}

func change(op mutation.Op, target *mutation.Target, values ...any) mutation.Change {
	c := mutation.Change{Op: op, Target: target}
	for _, v := range values {
		converted, err := value.Of(v)
		if err != nil {
			panic(err)
		}
		c.Values = append(c.Values, converted)
	}
	return c
}

func rowsOf(t testing.TB, view *engine.View) (rows []value.Row) {
	snapshot, _, err := view.Read(t.Context())
	require.NoError(t, err)
	require.NoError(t, snapshot.Err)
	for _, row := range snapshot.Rows.All() {
		rows = append(rows, row)
	}
	return rows
}
