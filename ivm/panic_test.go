package ivm_test

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"io"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	"modernc.org/sqlite"

	"github.com/freshet-db/freshet/ivm"
)

// fuse panics at one chosen call.
type fuse struct{ left atomic.Int64 }

func (f *fuse) key(text string) string {
	if f.left.Add(-1) == 0 {
		panic("boom")
	}
	return strings.ToLower(text)
}

// eachCall runs try with the fuse set to its first call, then its second, until it no longer blows.
func (f *fuse) eachCall(t *testing.T, try func(disarm func())) {
	for n, blown := int64(1), true; blown; n++ {
		f.left.Store(n)
		try(func() { blown = f.left.Swap(0) <= 0 })
		require.True(t, blown || n > 1, "the collation was never called")
	}
}

const (
	wordSchema = `CREATE TABLE word (id INTEGER PRIMARY KEY, name TEXT COLLATE fragile UNIQUE, tag TEXT COLLATE fragile, n INTEGER);
		CREATE INDEX word_tag ON word (tag)`
	wordState = `SELECT name || tag || n FROM word ORDER BY n`
)

func word(name, tag string, n int) ivm.Row {
	return ivm.Row{"id": strings.ToLower(name)[0], "name": name, "tag": tag, "n": n}
}

var (
	firstWords = ivm.ReplaceTable("word", []ivm.Row{word("a", "x", 1), word("B", "y", 2), word("c", "X", 3)})
	wordsAre   = map[bool]map[string][]string{ // by whether the transaction has been applied
		false: {
			wordState: {"ax1", "By2", "cX3"},
			`SELECT name FROM word ORDER BY name DESC LIMIT 2`:            {"c", "B"},
			`SELECT name FROM word WHERE tag = 'x' ORDER BY name LIMIT 9`: {"a", "c"},
			`SELECT count(*) FROM word GROUP BY tag ORDER BY tag`:         {"2", "1"},
			`SELECT n FROM word WHERE name = 'b'`:                         {"2"},
		},
		true: {
			wordState: {"cX3", "Bx4", "dy5"},
			`SELECT name FROM word ORDER BY name DESC LIMIT 2`:            {"d", "c"},
			`SELECT name FROM word WHERE tag = 'x' ORDER BY name LIMIT 9`: {"B", "c"},
			`SELECT count(*) FROM word GROUP BY tag ORDER BY tag`:         {"2", "1"},
			`SELECT n FROM word WHERE name = 'b'`:                         {"4"},
		},
	}
)

// survives has a collation panic at each of the calls that a transaction and its views make.
func survives(t *testing.T, db *fixture, f *fuse, write func() error) {
	views := map[string]*ivm.View[string]{}
	for query := range wordsAre[false] {
		views[query] = watch[string](db, query)
	}
	db.apply(firstWords)
	f.eachCall(t, func(disarm func()) {
		err := write()
		for _, view := range views {
			if _, err := view.Rows(soon(t)); err != nil {
				require.ErrorContains(t, err, "collation FRAGILE panicked: boom")
			}
		}
		disarm()
		if err != nil {
			require.ErrorContains(t, err, "collation FRAGILE panicked: boom")
		}
		for query, want := range wordsAre[err == nil] {
			require.Equal(t, want, rowsOf(t, views[query]), query)
		}
		if db.path != "" {
			require.Equal(t, [][]any{{"ok"}}, ask(t, db.SQL(), `PRAGMA integrity_check`))
		}
		db.apply(firstWords)
		for query, want := range wordsAre[false] {
			require.Equal(t, want, rowsOf(t, views[query]), query)
		}
	})
}

func TestApplySurvivesAPanicAtEachCallOfACollation(t *testing.T) {
	var f fuse
	onBothStores(t, wordSchema, func(t *testing.T, db *fixture) {
		survives(t, db, &f, func() error {
			_, err := db.Apply(soon(t), ivm.DeleteRow("word", word("a", "", 0)),
				ivm.UpdateRow("word", word("B", "x", 4)), ivm.InsertRow("word", word("d", "y", 5)))
			return err
		})
	}, ivm.Collation("fragile", f.key))
}

func TestAPanicInAKeysCollationUndoesTheTransaction(t *testing.T) {
	var f fuse
	onBothStores(t, `CREATE TABLE t (name TEXT COLLATE fragile PRIMARY KEY) WITHOUT ROWID; `+itemSchema, func(t *testing.T, db *fixture) {
		view := watch[int](db, `SELECT count(*) FROM item`)
		row := func(name string) ivm.Row { return ivm.Row{"name": name} }
		f.eachCall(t, func(disarm func()) {
			left := f.left.Swap(0)
			db.apply(ivm.ReplaceTable("t", []ivm.Row{row("a"), row("b")}), drop(1))
			f.left.Store(left)
			_, err := db.Apply(soon(t), put(1, "", 0), ivm.DeleteRow("t", row("A")), ivm.InsertRow("t", row("c")))
			disarm()
			present, absent, items := "C", "A", 1
			if err != nil {
				require.ErrorContains(t, err, "collation FRAGILE panicked: boom")
				present, absent, items = absent, present, 0
			}
			require.Equal(t, []int{items}, rowsOf(t, view))
			db.apply(ivm.DeleteRow("t", row(present)), ivm.DeleteRow("t", row("B")), ivm.InsertRow("t", row(absent)))
		})
	}, ivm.Collation("fragile", f.key))
}

func TestSQLSurvivesAPanicAtEachCallOfACollation(t *testing.T) {
	var f fuse
	db := onFile(t, wordSchema, ivm.Collation("fragile", f.key))
	survives(t, db, &f, func() error {
		tx, err := db.SQL().BeginTx(soon(t), nil)
		require.NoError(t, err)
		// A careless caller ignores errors, and must still not commit a part.
		_, _ = tx.Exec(`DELETE FROM word WHERE name = 'A'`)
		_ = tx.QueryRow(`UPDATE word SET tag = 'x', n = 4 WHERE name = 'b' RETURNING n`).Scan(new(int))
		_, _ = tx.Exec(`REINDEX word_tag; CREATE INDEX again ON word (tag, n); DROP INDEX again; INSERT INTO word VALUES (100, 'd', 'y', 5)`)
		return tx.Commit()
	})
}

func TestALoneStatementCommitsNothingAfterACollationPanics(t *testing.T) {
	var f fuse
	db := onFile(t, wordSchema, ivm.Collation("fragile", f.key))
	const insert = `INSERT INTO word VALUES (100, 'D', 'Y', 4)`
	for _, write := range []func() error{
		func() error { _, err := db.SQL().Exec(insert); return err },
		func() error { return db.SQL().QueryRow(insert + ` RETURNING n`).Scan(new(int)) },
	} {
		db.apply(firstWords)
		f.eachCall(t, func(disarm func()) {
			err := write()
			disarm()
			rows := 4
			if err != nil {
				require.ErrorContains(t, err, "panicked: boom")
				rows = 3
			}
			require.Len(t, ask(t, db.SQL(), wordState), rows)
		})
	}
}

func TestOpeningAViewSurvivesAPanicAtEachCallOfACollation(t *testing.T) {
	var f fuse
	collation := ivm.Collation("fragile", f.key)
	file, memory := onFile(t, wordSchema, collation), inMemory(t, wordSchema, collation)
	file.apply(firstWords)
	memory.apply(firstWords)
	for _, db := range []*fixture{file, memory, openPath(t, file.path, collation, ivm.ReadOnly()), openPath(t, file.path, collation, ivm.Record(io.Discard))} {
		f.eachCall(t, func(disarm func()) {
			defer disarm()
			for _, query := range slices.Sorted(maps.Keys(wordsAre[false])) {
				view, err := ivm.Watch[string](soon(t), db.DB, query)
				if err != nil {
					require.ErrorContains(t, err, "collation FRAGILE panicked: boom")
					continue
				}
				require.Equal(t, wordsAre[false][query], rowsOf(t, view), query)
				view.Close()
			}
		})
		requireNothingHeld(t, db)
		_ = db.Close() // a recording has been cut short
	}
}

func explode(text string) string {
	if text == "bomb" {
		panic("boom")
	}
	return text
}

func init() {
	sqlite.MustRegisterCollationUtf8("explosive", func(a, b string) int { return strings.Compare(explode(a), explode(b)) })
	sqlite.MustRegisterDeterministicScalarFunction("explode", 1, func(_ *sqlite.FunctionContext, args []driver.Value) (driver.Value, error) {
		return explode(args[0].(string)), nil
	})
}

func TestAViewFailsWhileARowMakesItsCallbackPanic(t *testing.T) {
	onBothStores(t, itemSchema, func(t *testing.T, db *fixture) {
		_, err := ivm.Watch[int](soon(t), db.DB, `SELECT 'bomb' < 'a' COLLATE own`) // the planner evaluates constants
		require.ErrorContains(t, err, "collation OWN panicked: boom")

		queries := []string{`SELECT name FROM item ORDER BY name COLLATE own LIMIT 5`, `SELECT explode(name) FROM item ORDER BY id`}
		if db.path != "" {
			queries = append(queries, `SELECT name FROM item ORDER BY name COLLATE explosive`)
		}
		for _, query := range queries {
			db.apply(ivm.ReplaceTable("item", []item{{1, "a", 0}}))
			l := follow(t, watch[string](db, query))
			db.apply(put(2, "bomb", 0), put(3, "c", 0))
			require.ErrorContains(t, l.failure(), "panicked: boom", query)
			db.apply(put(2, "b", 0))
			require.Equal(t, []string{"a", "b", "c"}, l.next().Rows(), query)
		}
	}, ivm.Collation("own", explode))
}

type explosiveValue struct{}

func (explosiveValue) Value() (driver.Value, error) { panic("boom") }

func TestAWriteWhoseFunctionOrValuerPanicsChangesNothing(t *testing.T) {
	onBothStores(t, `CREATE TABLE t (name TEXT, copy AS (explode(name)) STORED)`, func(t *testing.T, db *fixture) {
		view := watch[string](db, `SELECT copy FROM t`)
		insert := func(name any) ivm.Mutation { return ivm.InsertRow("t", ivm.Row{"name": name}) }
		for _, bad := range []any{"bomb", explosiveValue{}} {
			_, err := db.Apply(soon(t), insert("a"), insert(bad))
			require.ErrorContains(t, err, "panicked: boom")
		}
		_, err := ivm.Watch[string](soon(t), db.DB, `SELECT ?`, explosiveValue{})
		require.ErrorContains(t, err, "panicked: boom")
		if db.path != "" {
			require.ErrorContains(t, db.Update(soon(t), func(_ context.Context, tx *sql.Tx) error {
				return tx.QueryRow(`INSERT INTO t VALUES ('a'), (?) RETURNING 1`, explosiveValue{}).Err()
			}), "panicked: boom")
		}
		db.apply(insert("b"))
		require.Equal(t, []string{"b"}, rowsOf(t, view))
	})
}
