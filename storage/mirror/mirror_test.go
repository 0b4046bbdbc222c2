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

// to returns a step that makes changes and ends at a position.
func to(position Position, changes ...Change) Step {
	return func(tx Tx) (Position, error) {
		for _, c := range changes {
			if err := tx.Write(c); err != nil {
				return "", err
			}
		}
		return position, nil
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
	staged *memtable.Store // by the last ReplaceCopies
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
	fill func(*memtable.Store, map[string]*mutation.Feed) error,
) error {
	staged, feeds, err := memtable.Stage(connect(e.t), definitions, nil)
	require.NoError(e.t, err)
	e.staged = staged
	if err := fill(staged, feeds); err != nil {
		return err
	}
	return e.store.Replace(staged)
}

func (e *bareEngine) CopiedRow(_ context.Context, feed *mutation.Feed, key value.Row) (value.Row, error) {
	return e.store.CopiedRow(feed, key)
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
		require.NoError(t, s.Load(t.Context(), definitions, to("1", put("note", 1, "a", "long"), put("note", 2, "b", nil), put("Tag", "x", 1, 5))))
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
		require.NoError(t, s.Apply(t.Context(), to("2", put("note", 1, "b", 1), put("note", 2, "a", 2), put("TAG", "X", 2, 6), remove("note", 9))))
		require.Equal(t, []string{"[1 'b' 1]", "[2 'a' 2]"}, s.rows("note"))
		require.Equal(t, []string{"['X' 2 6 4]"}, s.rows("Tag"))

		require.NoError(t, s.Apply(t.Context(), to("3", remove("Tag", "x"), Change{Op: Clear, Table: "note"}, put("note", 3, "c", nil))))
		require.Equal(t, []string{"[3 'c' NULL]"}, s.rows("note"))
		require.Empty(t, s.rows("Tag"))
	})
}

func TestAStepReadsWhatItHasWritten(t *testing.T) {
	onBothStores(t, func(t *testing.T, s subject) {
		step := Step(func(tx Tx) (Position, error) {
			after := func(c Change, id int, want string) {
				require.NoError(t, tx.Write(c))
				row, err := tx.Row("note", rowOf([]any{id}))
				require.NoError(t, err)
				require.Equal(t, want, fmt.Sprint([]value.Value(row)))
			}
			after(put("note", 3, "c", 3), 3, "[3 'c' 3]")
			after(put("note", 3, "d", 4), 3, "[3 'd' 4]")
			after(remove("note", 3), 3, "[]")
			after(put("note", 3, "e", 5), 9, "[]")
			after(Change{Op: Clear, Table: "Tag"}, 3, "[3 'e' 5]")
			after(Change{Op: Clear, Table: "note"}, 3, "[]")
			after(put("note", 4, "f", 6), 1, "[]")
			after(put("note", 1, "g", 7), 4, "[4 'f' 6]")
			return "2", nil
		})
		require.NoError(t, s.Apply(t.Context(), func(tx Tx) (Position, error) {
			row, err := tx.Row("tag", rowOf([]any{"x"}))
			require.NoError(t, err)
			require.Equal(t, "['x' 1 5]", fmt.Sprint([]value.Value(row)))
			return step(tx)
		}))
		require.NoError(t, s.Load(t.Context(), definitions, step))
		require.Equal(t, []string{"[1 'g' 7]", "[4 'f' 6]"}, s.rows("note"))
	})
}

func TestAFailedCallChangesNothing(t *testing.T) {
	onBothStores(t, func(t *testing.T, s subject) {
		before, first := s.rows("note"), notes(chunkSize+1)
		for want, bad := range map[string]Change{
			"unknown table":          put("titles", "a"),
			"2 values for 3 columns": put("note", 1, "a"),
			"2 values for 1 columns": remove("note", 1, 2),
			"unknown operation":      {Op: Clear + 1, Table: "note"},
		} {
			require.ErrorContains(t, s.Apply(t.Context(), to("2", append(first, bad)...)), want)
			require.Equal(t, before, s.rows("note"), want)
		}
		lost := errors.New("the source is gone")
		cutShort := func(tx Tx) (Position, error) {
			position, err := to("2", first...)(tx)
			return position, errors.Join(err, lost)
		}
		require.ErrorIs(t, s.Apply(t.Context(), cutShort), lost)
		require.ErrorIs(t, s.Load(t.Context(), definitions[:1], cutShort), lost)
		require.Equal(t, before, s.rows("note"))
		require.NoError(t, s.Apply(t.Context(), to("2", remove("Tag", "x"))))
		require.Empty(t, s.rows("Tag"))
	})
}

func TestLoadReplacesTheTables(t *testing.T) {
	onBothStores(t, func(t *testing.T, s subject) {
		require.NoError(t, s.Load(t.Context(), definitions[:1], to("2", notes(2*groupSize+1)...)))
		require.Len(t, s.rows("note"), 2*groupSize+1)
		require.Contains(t, s.rows("note"), "[1 'title 1' NULL]")
		require.ErrorIs(t, s.Apply(t.Context(), to("3", remove("Tag", "x"))), mutation.ErrUnknownTable)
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
	require.NoError(t, NewMemory(e).Load(t.Context(), definitions, func(tx Tx) (Position, error) {
		position, err := to("1", notes(2*chunkSize+1)...)(tx)
		require.Equal(t, 2*chunkSize, e.staged.Named("note").Len())
		return position, err
	}))
	require.Equal(t, 2*chunkSize+1, e.store.Named("note").Len())
}
