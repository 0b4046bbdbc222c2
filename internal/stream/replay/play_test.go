package replay

import (
	"io"
	"log/slog"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/freshet-db/freshet/internal/engine"
	"github.com/freshet-db/freshet/internal/stream"
	"github.com/freshet-db/freshet/storage"
	"github.com/freshet-db/freshet/storage/sqlitedb"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type setup struct {
	Options
	memory, spill, noReruns bool
	record                  io.Writer
}

// play returns what a stream prints.
func (s setup) play(t *testing.T, input string) (output string, err error) {
	t.Helper()
	config := engine.Config{NoReruns: s.noReruns, Logger: slog.New(slog.DiscardHandler)}
	if s.spill {
		config.Scratch = func() (storage.Backend, error) { return storage.OpenSQLite(0) }
	}
	if s.record != nil {
		config.Record = stream.NewEncoder(s.record).Encode
	}
	if s.Verifier != nil && s.memory {
		config.Record = s.Verifier.Mirror
		defer func() { require.NoError(t, s.Verifier.Close()) }()
	}
	var e *engine.Engine
	if s.memory {
		e, err = engine.OpenMemory(config)
	} else {
		e, err = engine.Open(t.Context(), sqlitedb.Memory, config)
	}
	require.NoError(t, err)
	defer func() { require.NoError(t, e.Close()) }()
	var out strings.Builder
	err = Play(t.Context(), e, strings.NewReader(input), &out, s.Options)
	return out.String(), err
}

const start = `{"exec": "CREATE TABLE t (id INTEGER PRIMARY KEY, n)"}
{"watch": "all", "query": "SELECT id FROM t ORDER BY id"}
`

func TestPatchesAndPhases(t *testing.T) {
	const input = start + `{"phase": "first"}
{"watch": "big", "query": "SELECT n FROM t WHERE n > ?", "args": [5]}
{"tx": [{"insert": "t", "row": {"id": 1, "n": 8.0}}]}
{"tx": [{"update": "t", "row": {"id": 1, "n": 8.0}}]}
{"phase": "last"}
{"print": "big"}
{"unwatch": "big"}
{"tx": [{"delete": "t", "key": {"id": 1}}]}`
	for _, s := range []setup{{}, {memory: true}, {memory: true, Options: Options{Timed: true}}} {
		s.Patches = true
		out, err := s.play(t, input)
		require.NoError(t, err)
		assert.Equal(t, `{"view":"all","patch":[{"op":"add","path":"/0","value":{"id":1}}]}
{"view":"big","patch":[{"op":"add","path":"/0","value":{"n":8.0}}]}
{"phase":"first","steps":3,"updates":2}
{"view":"big","mode":"incremental","rows":[{"n":8.0}]}
{"view":"all","patch":[{"op":"remove","path":"/0"}]}
{"phase":"last","steps":1,"updates":1}
`, regexp.MustCompile(`,"seconds":[\d.]+`).ReplaceAllString(out, ""))
	}
}

func TestABadLineStopsTheRunUnlessItIsToKeepGoing(t *testing.T) {
	const input = start + `{"tx": [{"insert": "t", "row": {"id": 1}}, {"insert": "t", "row": {"id": 1}}]}
not JSON
{"print": "nothing"}
{"watch": "all", "query": "SELECT 1"}
{"print": "all"}`
	for _, timed := range []bool{false, true} {
		out, err := setup{memory: true, Options: Options{Timed: timed}}.play(t, input)
		assert.ErrorContains(t, err, `line 3: table "t": duplicate key`)
		assert.Empty(t, out)

		out, err = setup{memory: true, Options: Options{Timed: timed, KeepGoing: true}}.play(t, input)
		assert.EqualError(t, err, "4 of the stream's lines failed")
		assert.Regexp(t, `^{"line":3,.*\n{"line":4,.*\n{"line":5,"error":"no view.*\n{"line":6,"error":"a view is already.*\n.*"rows":\[\]}\n$`, out)
	}
}

func TestAFailedExecLeavesNothingHalfDone(t *testing.T) {
	for name, c := range map[string]struct{ lines, rows string }{
		"several statements": {`{"exec": "INSERT INTO t VALUES (1, 0); INSERT INTO t VALUES (1, 0)"}`, ``},
		"OR FAIL":            {`{"exec": "INSERT OR FAIL INTO t VALUES (1, 0), (1, 0)"}`, ``},
		"DDL":                {`{"exec": "DROP TABLE t; nonsense"}`, ``},
		"its own BEGIN":      {`{"exec": "BEGIN; INSERT INTO t VALUES (1, 0); INSERT INTO t VALUES (1, 0); COMMIT"}`, ``},
		"a deferred key": {`{"exec": "CREATE TABLE c (p REFERENCES t DEFERRABLE INITIALLY DEFERRED)"}
			{"exec": "INSERT INTO t VALUES (1, 0); INSERT INTO c VALUES (2)"}`, ``},
		"within an earlier line's transaction": {`{"exec": "BEGIN; INSERT INTO t VALUES (1, 0)"}
			{"exec": "INSERT INTO t VALUES (2, 0); INSERT INTO t VALUES (1, 0)"}
			{"exec": "COMMIT"}`, `{"id":1},`},
		"OR ROLLBACK": {`{"exec": "BEGIN; INSERT INTO t VALUES (1, 0)"}
			{"exec": "INSERT OR ROLLBACK INTO t VALUES (1, 0)"}`, ``},
		"a tx line in a transaction": {`{"exec": "BEGIN; INSERT INTO t VALUES (1, 0)"}
			{"tx": [{"insert": "t", "row": {"id": 2}}]}
			{"exec": "COMMIT"}`, `{"id":1},`},
	} {
		t.Run(name, func(t *testing.T) {
			out, err := setup{Options: Options{KeepGoing: true}}.play(t, start+c.lines+`
				{"exec": "INSERT INTO t VALUES (8, 0)"}
				{"tx": [{"insert": "t", "row": {"id": 9}}]}
				{"print": "all"}`)
			assert.EqualError(t, err, "1 of the stream's lines failed", out)
			assert.Contains(t, out, `"rows":[`+c.rows+`{"id":8},{"id":9}]`)
		})
	}
}

func TestStatementsThatNeedToBeOutsideATransaction(t *testing.T) {
	out, err := setup{}.play(t, start+`{"exec": "CREATE TABLE c (p REFERENCES t); PRAGMA foreign_keys = OFF; INSERT INTO c VALUES (7); VACUUM"}
		{"exec": "INSERT INTO t SELECT p, 0 FROM c RETURNING id"}
		{"print": "all"}`)
	require.NoError(t, err)
	assert.Contains(t, out, `[{"id":7}]`)
}

func TestAStreamMayNotEndInATransaction(t *testing.T) {
	_, err := setup{}.play(t, start+`{"exec": "BEGIN"}
		{"exec": "INSERT INTO t VALUES (1, 0)"}`)
	assert.ErrorContains(t, err, "the transaction that line 3 began is still open")
}

func TestAViewThatFailsIsReportedOnceAtItsLine(t *testing.T) {
	const input = start + `{"watch": "parsed", "query": "SELECT n ->> 'a' AS a FROM t"}
{"tx": [{"insert": "t", "row": {"id": 1, "n": "{"}}]}
{"tx": [{"insert": "t", "row": {"id": 2, "n": "{}"}}]}
{"tx": [{"delete": "t", "key": {"id": 1}}]}
{"print": "parsed"}`
	for _, memory := range []bool{false, true} {
		out, err := setup{memory: memory, Options: Options{KeepGoing: true, Verifier: new(Verifier)}}.play(t, input)
		assert.EqualError(t, err, "1 of the stream's lines failed")
		assert.Regexp(t, `^{"line":4,"error":"view \\"parsed\\" has failed: .*malformed JSON.*\n.*"rows":\[{"a":null}\]}\n$`, out)
	}
}
