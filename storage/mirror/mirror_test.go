package mirror

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/freshet-db/freshet/internal/mutation"
	"github.com/freshet-db/freshet/internal/schema"
	"github.com/freshet-db/freshet/internal/sqlite"
	"github.com/freshet-db/freshet/internal/value"
	"github.com/freshet-db/freshet/storage/memtable"
)

var definitions = []schema.Definition{
	{Name: "note", Statements: []string{`CREATE TABLE note (id INTEGER PRIMARY KEY, title TEXT UNIQUE, body)`}},
	{Name: "Tag", Statements: []string{`CREATE TABLE Tag (name TEXT COLLATE NOCASE PRIMARY KEY, n, m, twice AS (2 * n)) WITHOUT ROWID`}},
	{Name: "titles", View: true, Statements: []string{`CREATE VIEW titles AS SELECT title FROM note`}},
}

func rowOf(cells []any) value.Row {
	row := make(value.Row, len(cells))
	for i, cell := range cells {
		row[i], _ = value.Of(cell)
	}
	return row
}

func put(table string, row ...any) Change { return Change{Op: Put, Table: table, Values: rowOf(row)} }

func remove(table string, key ...any) Change {
	return Change{Op: Delete, Table: table, Values: rowOf(key)}
}

func patch(table string, columns []string, values ...any) Change {
	return Change{Patch, table, columns, rowOf(values)}
}

func list(changes ...Change) Changes {
	return func(each func(Change) error) error {
		for _, c := range changes {
			if err := each(c); err != nil {
				return err
			}
		}
		return nil
	}
}

func notes(n int) (changes []Change) {
	for id := range n {
		changes = append(changes, put("note", id, fmt.Sprint("title ", id), nil))
	}
	return changes
}

func sorted(rows []value.Row) (texts []string) {
	for _, row := range rows {
		texts = append(texts, fmt.Sprint([]value.Value(row)))
	}
	slices.Sort(texts)
	return texts
}

// bareEngine is a memory store with no views.
type bareEngine struct {
	t      *testing.T
	store  *memtable.Store
	chunks []int // the sizes that ReplaceCopies has been given
}

func connect(t *testing.T) *sqlite.Conn {
	conn, err := sqlite.Open(":memory:")
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, conn.Close()) })
	return conn
}

func newEngine(t *testing.T) *bareEngine {
	store, err := memtable.New(connect(t))
	require.NoError(t, err)
	return &bareEngine{t: t, store: store}
}

func (e *bareEngine) ReplaceCopies(_ context.Context, definitions []schema.Definition,
	fill func(map[string]*mutation.Feed, func([]mutation.Change) error) error,
) error {
	staged, feeds, err := memtable.Stage(connect(e.t), definitions, nil)
	require.NoError(e.t, err)
	err = fill(feeds, func(changes []mutation.Change) error {
		e.chunks = append(e.chunks, len(changes))
		return staged.Apply(e.t.Context(), changes)
	})
	if err != nil {
		return err
	}
	return e.store.Replace(staged)
}

func (e *bareEngine) Apply(ctx context.Context, changes []mutation.Change) (uint64, error) {
	defer e.store.Release()
	return 0, e.store.Apply(ctx, changes)
}

// subject is a loaded store, with the means to read it and to write to it as its user would.
type subject struct {
	Store
	rows  func(table string) []string
	write func([]mutation.Change) error
}

func onBothStores(t *testing.T, test func(*testing.T, subject)) {
	run := func(t *testing.T, s subject) {
		require.NoError(t, s.Load(t.Context(), definitions, list(put("note", 1, "a", "long"), put("note", 2, "b", nil), put("Tag", "x", 1, 5)), "1"))
		test(t, s)
	}
	t.Run("memory", func(t *testing.T) {
		e := newEngine(t)
		run(t, subject{
			Store: NewMemory(e),
			rows: func(table string) []string {
				var rows []value.Row
				require.NoError(t, e.store.Scan(e.store.Named(table).Schema, func(row value.Row) { rows = append(rows, row) }))
				return sorted(rows)
			},
			write: func(changes []mutation.Change) error {
				_, err := e.Apply(t.Context(), changes)
				return err
			},
		})
	})
	t.Run("file", func(t *testing.T) {
		db := openDB(t)
		run(t, subject{
			Store: openAt(t, db, ""),
			rows:  func(table string) []string { return rowsOf(t, db, table) },
			write: func(changes []mutation.Change) error { return db.Apply(t.Context(), changes) },
		})
	})
}

func TestWholeRows(t *testing.T) {
	onBothStores(t, func(t *testing.T, s subject) {
		// The two rows swap a unique value.
		require.NoError(t, s.Apply(t.Context(), list(put("note", 1, "b", 1), put("note", 2, "a", 2), put("TAG", "X", 2, 6), remove("note", 9)), "2"))
		require.Equal(t, []string{"[1 'b' 1]", "[2 'a' 2]"}, s.rows("note"))
		require.Equal(t, []string{"['X' 2 6 4]"}, s.rows("Tag"))

		require.NoError(t, s.Apply(t.Context(), list(remove("Tag", "x"), Change{Op: Clear, Table: "note"}, put("note", 3, "c", nil)), "3"))
		require.Equal(t, []string{"[3 'c' NULL]"}, s.rows("note"))
		require.Empty(t, s.rows("Tag"))
	})
}

func TestPartialRows(t *testing.T) {
	onBothStores(t, func(t *testing.T, s subject) {
		require.NoError(t, s.Apply(t.Context(), list(
			patch("note", []string{"title", "ID"}, "new", 1),
			put("note", 3, "c", 3),
			patch("note", []string{"id", "body"}, 3, 4),
			patch("note", []string{"id"}, 2),
			patch("Tag", []string{"n", "name"}, 7, "X"),
		), "2"))
		require.Equal(t, []string{"[1 'new' 'long']", "[2 'b' NULL]", "[3 'c' 4]"}, s.rows("note"))
		require.Equal(t, []string{"['X' 7 5 14]"}, s.rows("Tag"))
	})
}

func TestAFailedCallChangesNothing(t *testing.T) {
	onBothStores(t, func(t *testing.T, s subject) {
		before, first := s.rows("note"), notes(chunkSize+1)
		for want, bad := range map[string]Change{
			"unknown table":              put("titles", "a"),
			"2 values for 3 columns":     put("note", 1, "a"),
			"2 values for 1 columns":     remove("note", 1, 2),
			"no such row":                patch("note", []string{"id", "body"}, -1, 0),
			"the primary key is missing": patch("note", []string{"body"}, 0),
			`unknown column "twice"`:     patch("Tag", []string{"name", "twice"}, "x", 0),
			`"ID" is given twice`:        patch("note", []string{"id", "ID"}, 1, 1),
			"unknown operation":          {Op: Clear + 1, Table: "note"},
		} {
			require.ErrorContains(t, s.Apply(t.Context(), list(append(first, bad)...), "2"), want)
			require.Equal(t, before, s.rows("note"), want)
		}
		lost := errors.New("the source is gone")
		cutShort := func(each func(Change) error) error { return errors.Join(list(first...)(each), lost) }
		require.ErrorIs(t, s.Apply(t.Context(), cutShort, "2"), lost)
		require.ErrorIs(t, s.Load(t.Context(), definitions[:1], cutShort, "2"), lost)
		require.Equal(t, before, s.rows("note"))
		require.NoError(t, s.Apply(t.Context(), list(remove("Tag", "x")), "2"))
		require.Empty(t, s.rows("Tag"))
	})
}

func TestLoadReplacesTheTables(t *testing.T) {
	onBothStores(t, func(t *testing.T, s subject) {
		require.NoError(t, s.Load(t.Context(), definitions[:1], list(notes(2*groupSize+1)...), "2"))
		require.Len(t, s.rows("note"), 2*groupSize+1)
		require.Contains(t, s.rows("note"), "[1 'title 1' NULL]")
		require.ErrorIs(t, s.Apply(t.Context(), list(remove("Tag", "x")), "3"), mutation.ErrUnknownTable)
	})
}

func TestOtherWritesAreRefused(t *testing.T) {
	onBothStores(t, func(t *testing.T, s subject) {
		err := s.write([]mutation.Change{{Op: mutation.Delete, Target: &mutation.Target{Table: "note", Columns: []string{"id"}}, Values: rowOf([]any{1})}})
		require.ErrorContains(t, err, mutation.ErrFollowed.Error())
		require.Len(t, s.rows("note"), 2)
	})
}

func TestMemoryLoadsInChunks(t *testing.T) {
	e := newEngine(t)
	require.NoError(t, NewMemory(e).Load(t.Context(), definitions, list(notes(2*chunkSize+1)...), "1"))
	require.Equal(t, []int{chunkSize, chunkSize, 1}, e.chunks)
}
