package sqlitedb

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/freshet-db/freshet/internal/mutation"
	"github.com/freshet-db/freshet/internal/value"
)

// change takes a table and its columns as "table column column".
func change(op mutation.Op, target string, values ...any) mutation.Change {
	names := strings.Fields(target)
	c := mutation.Change{Op: op, Target: &mutation.Target{Table: names[0], Columns: names[1:]}}
	for _, x := range values {
		v, err := value.Of(x)
		if err != nil {
			panic(err)
		}
		c.Values = append(c.Values, v)
	}
	return c
}

func apply(t *testing.T, db *DB, changes ...mutation.Change) {
	t.Helper()
	require.NoError(t, db.Apply(t.Context(), changes))
}

func dump(t *testing.T, db *DB, columns, table string) string {
	t.Helper()
	return get[string](t, db.SQL(), `SELECT coalesce(group_concat(json_array(`+columns+`), ''), '') FROM `+table)
}

func TestApply(t *testing.T) {
	db := open(t, Options{})
	exec(t, db.SQL(), `CREATE TABLE item (id INTEGER PRIMARY KEY, name TEXT NOT NULL, n INTEGER DEFAULT 5)`)
	apply(t, db,
		change(mutation.Insert, "item id name", 1, 10),
		change(mutation.Insert, "ITEM Name n", "b", "7"),
		change(mutation.Insert, "item name", "c"),
		change(mutation.Update, "item n id", 6, 1),
		change(mutation.Update, "item id", 1),
		change(mutation.Upsert, "item id n", 2, 8),
		change(mutation.Upsert, "item id name", 4, "d"),
		change(mutation.Delete, "item name id", "ignored", 3),
		change(mutation.DeleteIfPresent, "item id", 3),
		change(mutation.Insert, "t"),
	)
	require.Equal(t, `[1,"10",6][2,"b",8][4,"d",5]`, dump(t, db, "id, name, n", "item"))
	apply(t, db, change(mutation.Clear, "item"), change(mutation.Insert, "item id name", 2, "z"))
	require.Equal(t, `[2,"z",5]`, dump(t, db, "id, name, n", "item"))
}

func TestApplyFindsRowsByAnyKindOfKey(t *testing.T) {
	db := open(t, Options{})
	exec(t, db.SQL(), `CREATE TABLE pair (a, b, "100%d""", PRIMARY KEY (b COLLATE NOCASE, a)) WITHOUT ROWID;
		CREATE TABLE bare (v); CREATE VIRTUAL TABLE search USING fts5(v)`)
	apply(t, db, change(mutation.Insert, "pair a b", 1, "x"), change(mutation.Upsert, `pair 100%d" a b`, 9, 1, "X"))
	require.Equal(t, `[1,"x",9]`, dump(t, db, `a, b, "100%d"""`, "pair"))
	for _, table := range []string{"bare", "search"} {
		apply(t, db, change(mutation.Insert, table+" v", "a"), change(mutation.Insert, table+" v", "a"),
			change(mutation.Update, table+" rowid v", 2, "b"), change(mutation.Delete, table+" oid", 1))
		require.Equal(t, `[2,"b"]`, dump(t, db, "rowid, v", table))
	}
}

func TestApplyIsAllOrNothingAndNamesTheCause(t *testing.T) {
	db := open(t, Options{})
	exec(t, db.SQL(), `CREATE TABLE item (id INTEGER PRIMARY KEY ON CONFLICT IGNORE, name NOT NULL); INSERT INTO item VALUES (1, 'a');
		CREATE TABLE bare (v); CREATE VIEW seen AS SELECT 1`)
	for _, c := range []struct {
		change mutation.Change
		is     error
		names  string
	}{
		{change(mutation.Insert, "nope id", 1), mutation.ErrUnknownTable, `"nope"`},
		{change(mutation.Clear, "seen"), mutation.ErrUnknownTable, "view"},
		{change(mutation.Delete, "item id nope", 1, 1), mutation.ErrUnknownColumn, `"nope"`},
		{change(mutation.Insert, "item id name", 1, "b"), mutation.ErrDuplicateKey, `"item": row id = 1`},
		{change(mutation.Update, "item id name", 2, "b"), mutation.ErrMissingRow, "id = 2"},
		{change(mutation.Update, "item id", 2), mutation.ErrMissingRow, "id = 2"},
		{change(mutation.Delete, "item id", "k"), mutation.ErrMissingRow, "id = 'k'"},
		{change(mutation.Upsert, "item name", "b"), mutation.ErrMissingKey, `"id"`},
		{change(mutation.Delete, "bare v", 1), mutation.ErrMissingKey, `"rowid"`},
		{change(mutation.Insert, "item id", 2), mutation.ErrNotNull, "item.name"},
		{change(mutation.Update, "item id name", 1, nil), mutation.ErrNotNull, "item.name"},
		{change(mutation.Insert, "item id name", 2), nil, "1 values for 2 columns"},
		{change(mutation.Insert, "item id rowid", 2, 3), nil, "twice"},
	} {
		err := db.Apply(t.Context(), []mutation.Change{change(mutation.Insert, "t id", 1), c.change})
		require.ErrorContains(t, err, c.names)
		if c.is != nil {
			require.ErrorIs(t, err, c.is)
		}
		require.Empty(t, ids(t, db.SQL()))
	}
}

func TestApplyFindsAKeyWithNullUnlessItRepeats(t *testing.T) {
	db := open(t, Options{})
	exec(t, db.SQL(), `CREATE TABLE loose (a, b, v, PRIMARY KEY (a, b)); INSERT INTO loose VALUES (1, NULL, 0), (2, NULL, 0), (2, NULL, 0)`)
	apply(t, db, change(mutation.Upsert, "loose a b v", 1, nil, 5))
	require.ErrorIs(t, db.Apply(t.Context(), []mutation.Change{change(mutation.Delete, "loose a b", 2, nil)}), mutation.ErrDuplicateKey)
	require.Equal(t, `[1,5][2,0][2,0]`, dump(t, db, "a, v", "loose"))
}

func TestApplyFollowsTheSchema(t *testing.T) {
	db := open(t, Options{})
	apply(t, db, change(mutation.Upsert, "t id v", 1, "a"))
	require.NoError(t, outsider(t, db.Path()).Script(`DROP TABLE t; CREATE TABLE t (id, v PRIMARY KEY)`))
	apply(t, db, change(mutation.Upsert, "t id v", 1, "a"), change(mutation.Upsert, "t id v", 2, "a"))
	require.Equal(t, `[2,"a"]`, dump(t, db, "id, v", "t"))
}

func TestReplacingATableKeepsWhatRefersToItsRemainingRows(t *testing.T) {
	db := open(t, Options{})
	exec(t, db.SQL(), `CREATE TABLE note (parent REFERENCES t ON DELETE CASCADE); CREATE TABLE tag (parent REFERENCES t);
		INSERT INTO t VALUES (1, 'old'), (2, 'old'); INSERT INTO note VALUES (1), (2); INSERT INTO tag VALUES (2)`)
	wipe, one := change(mutation.Clear, "t"), change(mutation.Insert, "t id", 1)
	require.ErrorContains(t, db.Apply(t.Context(), []mutation.Change{wipe, one}), "FOREIGN KEY")
	require.ErrorIs(t, db.Apply(t.Context(), []mutation.Change{wipe, one, one}), mutation.ErrDuplicateKey)
	apply(t, db, wipe, one, change(mutation.Insert, "t id v", 3, "new"), change(mutation.Clear, "tag"))
	require.Equal(t, `[1,null][3,"new"]`, dump(t, db, "id, v", "t"))
	require.Equal(t, `[1]`, dump(t, db, "parent", "note"))
}
