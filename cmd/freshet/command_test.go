package main

import (
	"context"
	"database/sql"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/freshet-db/freshet/internal/testkit"
)

// finished runs a command to its end.
func finished(t *testing.T, stdin string, args ...string) (status int, stdout, stderr string) {
	var out, errs testkit.Transcript
	status = run(t.Context(), args, strings.NewReader(stdin), &out, &errs)
	return status, out.String(), errs.String()
}

// running starts a command. interrupt is Ctrl-C, and returns the exit status.
func running(t *testing.T, args ...string) (stdout, stderr *testkit.Transcript, interrupt func() int) {
	ctx, cancel := context.WithCancel(t.Context())
	stdout, stderr = new(testkit.Transcript), new(testkit.Transcript)
	status := make(chan int)
	go func() { status <- run(ctx, args, strings.NewReader(""), stdout, stderr) }()
	interrupt = sync.OnceValue(func() int {
		cancel()
		return <-status
	})
	t.Cleanup(func() { interrupt() })
	return stdout, stderr, interrupt
}

func TestParseArgs(t *testing.T) {
	for text, want := range map[string]any{
		"42": int64(42), "-7": int64(-7), "1.5": 1.5, "-.5": -0.5, "1e3": 1000.0, "NULL": nil, "x'00fF'": []byte{0, 255},
		"007": "007", "+1": "+1", "01.5": "01.5", "1_000": "1_000", "0x10": "0x10", "inf": "inf", "12e4567": "12e4567",
		"99999999999999999999": "99999999999999999999", "": "", "null": "null", "it's": "it's", "a=b": "a=b",
		"'42'": "42", "'NULL'": "NULL", "'it''s'": "it's", "':a=1'": ":a=1",
		":id=7": sql.Named("id", int64(7)), "@q='7'": sql.Named("q", "7"), "$q=a=b": sql.Named("q", "a=b"),
	} {
		assert.Equal(t, []any{want}, parseArgs([]string{text}), text)
	}
}

func TestBadInputIsNamedAndChangesNothing(t *testing.T) {
	path, text := testkit.NewDatabase(t), testkit.Saved(t, "notes.txt", strings.Repeat("not a database\n", 20))
	missing := filepath.Join(t.TempDir(), "missing.db")
	before := testkit.ContentOf(t, path)
	for _, c := range []struct {
		status  int
		message string
		args    []string
	}{
		{1, "syntax error", []string{"watch", path, "SELECT FROM"}},
		{1, "no such table: nope", []string{"watch", path, "SELECT * FROM nope"}},
		{1, `no such column: \x1b[2J`, []string{"watch", path, "SELECT `\x1b[2J` FROM t"}},
		{1, "not one SELECT", []string{"watch", path, "DELETE FROM t"}},
		{1, "not one SELECT", []string{"watch", path, "SELECT 1; DROP TABLE t"}},
		{1, "takes 1, and got 2", []string{"watch", path, "SELECT ?", "1", "2"}},
		{1, "takes 1, and got 0", []string{"watch", path, "SELECT ?"}},
		{1, "takes 0, and got 2", []string{"watch", path, "SELECT 1", "--json", "-1", "--read-only=false", "-2.5"}},
		{2, `"-1" for "-n`, []string{"tail", path, "s", "-n", "-1"}},
		{1, `query "A" is left out: no such column`, []string{"serve", "--listen", "127.0.0.1:0", path, testkit.Saved(t, "q.sql", "-- name: A\nSELECT nope FROM t")}},
		{1, "random() is not deterministic", []string{"watch", path, "SELECT random()"}},
		{0, "", []string{"uninstall", path}},
		{1, "not a SQLite database", []string{"uninstall", text}},
		{1, "not a SQLite database", []string{"watch", text, "SELECT 1"}},
		{1, "missing.db", []string{"watch", missing, "SELECT 1"}},
		{1, "missing.db", []string{"explain", missing, "SELECT 1"}},
		{1, "missing.db", []string{"uninstall", missing}},
		{1, "missing.db", []string{"replay", missing}},
		{1, "no such table", []string{"record", "-o", missing, path, "SELECT * FROM nope"}},
		{1, "cannot be recorded", []string{"record", "-o", missing, testkit.NewDatabase(t), "SELECT name FROM sqlite_schema"}},
		{1, "exists", []string{"record", "-o", text, path, "SELECT 1"}},
		{1, "open board.sql", []string{"watch", path, "board.sql"}},
		{1, "not UTF-8", []string{"watch", path, testkit.Saved(t, "q.sql", "SELECT '\xe9'")}},
		{1, "line 1", []string{"replay", text}},
		{2, "missing QUERY", []string{"watch", path}},
		{2, "unknown flag", []string{"watch", "--jsno", path, "SELECT 1"}},
		{2, "Did you mean", []string{"wacth"}},
		{2, "must be sqlite or memory", []string{"replay", "--store", "disk", "-"}},
		{2, "--db", []string{"replay", "--store", "memory", "--db", path, "-"}},
	} {
		status, stdout, stderr := finished(t, "", c.args...)
		assert.Equal(t, c.status, status, "%q", c.args)
		assert.Contains(t, stderr, c.message)
		assert.Empty(t, stdout)
	}
	assert.NoFileExists(t, missing)
	assert.Equal(t, strings.Repeat("not a database\n", 20), testkit.ContentOf(t, text))
	assert.Equal(t, before, testkit.ContentOf(t, path))
}

func TestHelpVersionAndCompletion(t *testing.T) {
	for _, cmd := range newRoot().Commands() {
		status, stdout, _ := finished(t, "", cmd.Name(), "--help")
		assert.Zero(t, status)
		assert.Contains(t, stdout, "Examples:\n  ", cmd.Name())
	}
	for want, args := range map[string][]string{
		"freshet version ": {"--version"},
		"bash completion":  {"completion", "bash"},
		"sqlite\nmemory\n": {"__complete", "replay", "--store", ""},
	} {
		status, stdout, _ := finished(t, "", args...)
		assert.Zero(t, status)
		assert.Contains(t, stdout, want)
	}
}

func TestWatchFollowsAnotherProgramThroughAMigration(t *testing.T) {
	path := testkit.NewDatabase(t)
	stdout, stderr, interrupt := running(t, "watch", "--json", "--wal", path, "-- a comment\nSELECT s FROM t WHERE id > ? ORDER BY id", "-5")
	stdout.Await(t, "rows")
	testkit.Write(t, path, `INSERT INTO t VALUES (2, 'two')`)
	stdout.Await(t, "two")
	testkit.Write(t, path, `ALTER TABLE t RENAME TO old`)
	stderr.Await(t, "no such table: t")
	testkit.Write(t, path, `DELETE FROM old WHERE id = 1; ALTER TABLE old RENAME TO t`)
	stdout.Await(t, "remove")

	assert.False(t, testkit.Captured(t, path))
	assert.Zero(t, interrupt())
	assert.Equal(t, `{"rows":[{"s":"one"}]}
{"patch":[{"op":"add","path":"/1","value":{"s":"two"}}]}
{"patch":[{"op":"remove","path":"/0"}]}
`, stdout.String())
}

func TestExplainAndReadOnlyLeaveTheFileUntouched(t *testing.T) {
	path := testkit.NewDatabase(t)
	before := testkit.ContentOf(t, path)
	status, text, _ := finished(t, "SELECT id FROM t WHERE s = ? ORDER BY id LIMIT 3", "explain", path, "-")
	assert.Zero(t, status)
	assert.Regexp(t, `(?s)^mode: incremental\n.*Take 3.*would help: CREATE INDEX`, text)
	_, text, _ = finished(t, "", "explain", "--mermaid", path, "SELECT id FROM t")
	assert.Contains(t, text, "flowchart")

	stdout, _, interrupt := running(t, "watch", "--read-only", path, "SELECT * FROM t")
	stdout.Await(t, "1 row")
	assert.Equal(t, before, testkit.ContentOf(t, path))
	testkit.Write(t, path, `INSERT INTO t VALUES (2, 'two')`)
	stdout.Await(t, "+  2  two\n2 rows, 1 entered\n")
	assert.Zero(t, interrupt())
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	forms := func(clean string) []string {
		utf16 := "\xff\xfe" + strings.Join(strings.Split(clean, ""), "\x00") + "\x00"
		return []string{clean, "\ufeff" + clean, strings.ReplaceAll(clean, "\n", "\r\n"), "\n-- a comment\n\n" + clean + "\n\n", utf16}
	}
	path := testkit.NewDatabase(t)
	for _, query := range forms("SELECT 'a\nb' AS s; -- done\n") {
		stdout, _, interrupt := running(t, "watch", "--json", path, testkit.Saved(t, "query.sql", query))
		stdout.Await(t, `{"rows":[{"s":"a\nb"}]}`)
		interrupt()
	}
	for _, input := range forms(`{"watch": "v", "query": "SELECT 1 AS n;"}` + "\n" + `{"print": "v"}`) {
		_, stdout, stderr := finished(t, input, "replay", "--store", "memory", "-")
		assert.Equal(t, `{"view":"v","mode":"incremental","rows":[{"n":1}]}`+"\n", stdout, stderr)
	}
}

func TestARecordingVerifiesOnBothStores(t *testing.T) {
	path, file := testkit.NewDatabase(t), filepath.Join(t.TempDir(), "bug.jsonl")
	_, stderr, interrupt := running(t, "record", "-o", file, path, "SELECT count(*) AS n FROM t WHERE s > :s", ":s=a")
	stderr.Await(t, "Recording")
	testkit.Write(t, path, `INSERT INTO t VALUES (2, 'two')`)
	require.Zero(t, interrupt())
	for _, flags := range [][]string{{"--store", "memory", "--scratch", "sqlite"}, {"--db", filepath.Join(t.TempDir(), "copy.db")}} {
		status, stdout, stderr := finished(t, "", append([]string{"replay", "--verify", file}, flags...)...)
		assert.Zero(t, status)
		assert.Equal(t, `{"view":"view-1","mode":"incremental","rows":[{"n":2}]}`+"\n", stdout)
		assert.Equal(t, "No difference from SQLite. Results compared: 2.\n", stderr)
	}
}

func TestDemoEndsByItselfOffATerminal(t *testing.T) {
	status, stdout, stderr := finished(t, "", "demo")
	assert.Zero(t, status, stderr)
	assert.Equal(t, 5, strings.Count(stdout, "Totals by status"))
	assert.Contains(t, stdout, "\n↑ ")
	assert.NotContains(t, stdout, "\x1b")
}
