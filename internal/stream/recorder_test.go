package stream_test

import (
	"context"
	"database/sql"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"pgregory.net/rapid"

	"github.com/freshet-db/freshet/internal/engine"
	"github.com/freshet-db/freshet/internal/sqlite"
	"github.com/freshet-db/freshet/internal/stream/replay"
	"github.com/freshet-db/freshet/ivm"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var quiet = ivm.Logger(slog.New(slog.DiscardHandler))

type testingT interface {
	require.TestingT
	Context() context.Context
}

// replayed returns the rows of each result that a recording prints.
func replayed(t testingT, recording string, memory bool) (results []string) {
	e, err := engine.OpenMemory(engine.Config{})
	if !memory {
		require.NoError(t, e.Close())
		e, err = engine.Open(t.Context(), ":memory:", engine.Config{})
	}
	require.NoError(t, err)
	defer e.Close()
	var out strings.Builder
	require.NoError(t, replay.Play(t.Context(), e, strings.NewReader(recording), &out, replay.Options{}), recording)
	for _, match := range regexp.MustCompile(`(?m)"rows":(.*)}$`).FindAllStringSubmatch(out.String(), -1) {
		results = append(results, match[1])
	}
	return results
}

func watch(t testingT, db *ivm.DB, query string, args ...any) *engine.View {
	view, err := engine.Of(db).Watch(t.Context(), query, args)
	require.NoError(t, err)
	return view
}

func rows(t testingT, view *engine.View) string {
	snapshot, _, err := view.Read(t.Context())
	require.NoError(t, err)
	return string(snapshot.AppendJSON(nil))
}

func exec(t testingT, db *ivm.DB, statements string) {
	_, err := db.SQL().ExecContext(t.Context(), statements)
	require.NoError(t, err)
}

func TestARecordingOfAFile(t *testing.T) {
	var out strings.Builder
	path := filepath.Join(t.TempDir(), "app.db")
	db, err := ivm.Open(t.Context(), path, ivm.Record(&out))
	require.NoError(t, err)
	exec(t, db, `CREATE TABLE secret (password); INSERT INTO secret VALUES ('never watched');
		CREATE TABLE note (body TEXT DEFAULT 'empty' CHECK (body <> '')); INSERT INTO note DEFAULT VALUES`)
	view := watch(t, db, `SELECT body FROM note WHERE body > :after`, sql.Named("after", "a"))
	_, err = db.Apply(t.Context(), ivm.InsertRow("note", ivm.Row{"body": "applied"}))
	require.NoError(t, err)
	require.NoError(t, view.SetArgs(t.Context(), []any{"b"}))
	other, err := sqlite.Open(path)
	require.NoError(t, err)
	require.NoError(t, errors.Join(other.Script(`PRAGMA busy_timeout = 60000; UPDATE note SET body = 'edited' WHERE rowid = 1`), other.Close()))
	require.NoError(t, db.Close())

	assert.Equal(t, `{"exec":"CREATE TABLE \"note\" (\"body\" TEXT)"}
{"tx":[{"insert":"note","row":{"body":"empty","rowid":1}}]}
{"watch":"view-1","query":"SELECT body FROM note WHERE body > :after","args":["a"]}
{"tx":[{"insert":"note","row":{"body":"applied","rowid":2}}]}
{"print":"view-1"}
{"unwatch":"view-1"}
{"watch":"view-2","query":"SELECT body FROM note WHERE body > :after","args":["b"]}
{"tx":[{"update":"note","row":{"body":"edited","rowid":1}}]}
{"print":"view-2"}
`, out.String())
}

func TestARecordingOfTheMemoryStoreReplaysOnBoth(t *testing.T) {
	var out strings.Builder
	db, err := ivm.OpenMemory(t.Context(), `CREATE TABLE item (
		code TEXT PRIMARY KEY, n INTEGER UNIQUE CHECK (n < 0) REFERENCES nowhere, twice AS (2 * n), luck DEFAULT (random()), v ANY)`, ivm.Record(&out))
	require.NoError(t, err)
	require.NoError(t, db.Define(t.Context(), `CREATE UNIQUE INDEX by_n ON item (n DESC); CREATE TABLE loose (n INTEGER, v ANY) STRICT`))
	view := watch(t, db, `SELECT code, twice, luck, loose.v FROM item JOIN loose USING (n) WHERE n < $2 AND n > $1`, 0, 9)
	for _, mutations := range [][]ivm.Mutation{
		{ivm.InsertRow("item", ivm.Row{"code": "a", "n": 1}), ivm.InsertRow("loose", ivm.Row{"n": "text"})},
		{ivm.UpsertRow("item", ivm.Row{"code": "b", "n": 1}), ivm.DeleteRowIfPresent("item", ivm.Row{"code": "c"})},
		{ivm.ReplaceTable("loose", []ivm.Row{{"n": 1, "v": "007"}, {"n": 2}})},
	} {
		_, err := db.Apply(t.Context(), mutations...)
		require.NoError(t, err)
	}
	want := rows(t, view)
	require.Contains(t, want, `"v":"007"`)
	require.NoError(t, db.Close())
	assert.Equal(t, []string{want}, replayed(t, out.String(), true))
	assert.Equal(t, []string{want}, replayed(t, out.String(), false))
}

func TestAReadOnlyFileIsRecordedWithoutALog(t *testing.T) {
	var out strings.Builder
	path := filepath.Join(t.TempDir(), "app.db")
	writer, err := ivm.Open(t.Context(), path)
	require.NoError(t, err)
	defer writer.Close()
	exec(t, writer, `CREATE TABLE t (n); INSERT INTO t VALUES (1), (2)`)
	db, err := ivm.Open(t.Context(), path, ivm.ReadOnly(), ivm.Record(&out))
	require.NoError(t, err)
	watch(t, db, `SELECT n FROM t`)
	exec(t, writer, `DELETE FROM t WHERE n = 1; UPDATE t SET n = 3`)
	require.NoError(t, db.Close())
	assert.Equal(t, []string{`[{"n":3}]`}, replayed(t, out.String(), true))
}

func TestWhatCannotBeRecordedLeavesViewsAlone(t *testing.T) {
	var out strings.Builder
	db, err := ivm.Open(t.Context(), ":memory:", ivm.Record(&out), quiet)
	require.NoError(t, err)
	exec(t, db, `CREATE VIRTUAL TABLE search USING fts5 (body); CREATE TABLE t (s)`)
	watch(t, db, `SELECT body FROM search`).Close()
	assert.Empty(t, out.String())

	view := watch(t, db, `SELECT hex(s) AS s FROM t`)
	exec(t, db, `INSERT INTO t VALUES (CAST(x'ff' AS TEXT))`)
	assert.Equal(t, `[{"s":"FF"}]`, rows(t, view))
	assert.ErrorContains(t, db.Close(), `the recording is cut short: a stream cannot hold this step: the text "\xff" is not UTF-8`)
}

// Triggers and cascades have fired once already, and a migration may come at any time.
func TestAnyHistoryReplaysToTheSameResults(t *testing.T) {
	const schema = `
		CREATE TABLE parent (name TEXT COLLATE NOCASE PRIMARY KEY, n INTEGER UNIQUE) WITHOUT ROWID;
		CREATE TABLE child (code TEXT PRIMARY KEY, name REFERENCES parent ON DELETE CASCADE ON UPDATE CASCADE);
		CREATE TABLE audit (what);
		CREATE TRIGGER audited AFTER DELETE ON child BEGIN INSERT INTO audit VALUES (old.code); END;
		CREATE VIEW pairs AS SELECT code, n FROM child JOIN parent USING (name);
		INSERT INTO parent VALUES ('a1', 1), ('a2', 2); INSERT INTO child VALUES ('c1', 'a1'), ('c2', 'a2')`
	queries := []string{`SELECT * FROM parent ORDER BY name`, `SELECT * FROM pairs ORDER BY code`, `SELECT rowid AS r, * FROM audit ORDER BY 1`}
	writes := []string{
		`REPLACE INTO parent VALUES ('a#', #)`, `UPDATE parent SET name = upper(name) WHERE n = #`, `DELETE FROM parent WHERE n = #`,
		`REPLACE INTO child VALUES ('c#', 'a#')`, `UPDATE OR REPLACE child SET code = 'c#'`, `DELETE FROM audit WHERE rowid = #`,
		`UPDATE parent SET n = -n; UPDATE parent SET n = 4 + n`, `VACUUM`,
		`ALTER TABLE audit ADD COLUMN extra# DEFAULT #`, `ALTER TABLE audit DROP COLUMN extra#`,
		`CREATE UNIQUE INDEX one ON child (name)`, `DROP INDEX one`,
		`DROP VIEW pairs; CREATE VIEW pairs AS SELECT code, # AS n FROM child`,
	}
	check := func(t *rapid.T) {
		var out strings.Builder
		db, err := ivm.Open(t.Context(), ":memory:", ivm.Record(&out), quiet)
		require.NoError(t, err)
		defer db.Close()
		exec(t, db, schema)
		var want []string
		for range 3 {
			view := watch(t, db, rapid.SampledFrom(queries).Draw(t, "query"))
			for _, write := range rapid.SliceOfN(rapid.SampledFrom(writes), 1, 6).Draw(t, "writes") {
				// A write that a constraint or the schema refuses is part of the history too.
				_, _ = db.SQL().ExecContext(t.Context(), strings.ReplaceAll(write, "#", fmt.Sprint(rapid.IntRange(1, 3).Draw(t, "n"))))
			}
			want = append(want, rows(t, view))
			view.Close()
		}
		require.NoError(t, db.Close())
		require.Equal(t, want, replayed(t, out.String(), false), out.String())
	}
	if os.Getenv("FRESHET_LONG") == "" {
		require.NoError(t, flag.Set("rapid.checks", "15"))
	}
	rapid.Check(t, check)
}
