package main

import (
	"encoding/xml"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/freshet-db/freshet/bench/goals"
	"github.com/freshet-db/freshet/bench/measure"
	"github.com/freshet-db/freshet/bench/peers"
	"github.com/freshet-db/freshet/bench/workload"
)

func TestMain(m *testing.M) {
	measure.ServeIfChild()
	goleak.VerifyTestMain(m)
}

// tiny runs the command at its smallest, and returns what it wrote.
func tiny(t *testing.T, args ...string) string {
	t.Helper()
	var out strings.Builder
	require.NoError(t, run(t.Context(), append(args, "-scale=0.0001", "-runs=1"), &out))
	assert.NotRegexp(t, "NaN|Inf", out.String())
	return out.String()
}

func TestEveryWorkloadMatchesSQLite(t *testing.T) {
	chart := filepath.Join(t.TempDir(), "chart.svg")
	out := tiny(t, "-peers=sqlite", "-chart", chart)
	assert.Contains(t, out, "| Workload | Freshet | Rerunning in SQLite |")

	text, err := os.ReadFile(chart)
	require.NoError(t, err)
	var svg struct {
		Labels []string `xml:"text"`
	}
	require.NoError(t, xml.Unmarshal(text, &svg))
	for _, w := range workload.All {
		assert.Equal(t, 2, strings.Count(out, "\n| "+w.Name+" |"), "%s has a row in both tables", w.Name)
		assert.Contains(t, svg.Labels, w.Name)
	}
}

func TestOnTheSQLiteStore(t *testing.T) {
	out := tiny(t, "nested", "-store=sqlite", "-scratch=sqlite", "-peers=sqlite,rindle")
	assert.Contains(t, out, "on the SQLite store")
	assert.Contains(t, out, "they are set against the other store")
	assert.NotContains(t, out, "| top |")
}

func needPeers(t *testing.T) {
	t.Helper()
	if os.Getenv("FRESHET_LONG") == "" || !peers.Installed() {
		t.Skip("needs FRESHET_LONG=1, Node, and npm ci in bench/peers")
	}
}

func TestNodePeersAreJudged(t *testing.T) {
	needPeers(t)
	out := tiny(t)
	assert.Contains(t, out, "| Rindle (wasm) | TanStack DB |")
	assert.Contains(t, out, "cannot express sums")
	// Once a limited nested list has been emptied, Rindle 0.9.0 misses the next row that enters it.
	assert.Regexp(t, `(?m)^\| nested .*differs from SQLite's \| [^|;]* \|$`, out)
	assert.NotRegexp(t, `(?m)differs from SQLite's \|$|^\| (filter|top|group|exists|news) .*differs`, out)
}

func TestTursoRunsWhatItAcceptsAndSaysWhyNot(t *testing.T) {
	needPeers(t)
	out := tiny(t, "filter", "group", "top", "-store=sqlite")
	assert.Contains(t, out, "| Rerunning in SQLite | Turso |")
	assert.Regexp(t, `(?m)^\| top .*\| refuses: .*"Limit" \|$`, out)
	assert.Regexp(t, `(?m)^\| filter .*\| [^|;]*x\) \|$`, out, "its result is SQLite's")
	for _, row := range []string{"filter | Freshet", "filter | Turso", "group | Freshet", "group | Turso"} {
		assert.Contains(t, out, "\n| "+row+" | ")
	}
	assert.NotContains(t, out, "| top | Turso |")
}

func TestEveryGoal(t *testing.T) {
	for _, goal := range goals.All {
		t.Run(goal.Name, func(t *testing.T) {
			out := tiny(t, "goals", goal.Name, "-only=top")
			assert.Regexp(t, `(?m)^\| .*\d.* \| (holds|\*\*misses\*\*|–) \|$`, out)
		})
	}
}

func TestARecordedStream(t *testing.T) {
	path := filepath.Join(t.TempDir(), "todo.jsonl")
	require.NoError(t, os.WriteFile(path, []byte(`
{"exec": "CREATE TABLE todo (id INTEGER PRIMARY KEY, title TEXT, cost REAL DEFAULT 1.5)"}
{"watch": "all", "query": "SELECT * FROM todo"}
{"tx": [{"insert": "todo", "row": {"id": 1, "title": "milk"}}, {"insert": "todo", "row": {"id": 2, "title": "[]"}}]}
{"watch": "dear", "query": "SELECT title FROM todo WHERE cost > ?", "args": [2]}
{"tx": [{"update": "todo", "row": {"id": 2, "cost": 3}}]}
{"tx": [{"delete": "todo", "key": {"id": 1}}]}
{"print": "all"}
{"unwatch": "all"}
`), 0o600))
	for _, store := range []string{"memory", "sqlite"} {
		assert.Contains(t, tiny(t, "-stream", path, "-store", store), "\n| todo.jsonl | ")
	}
}

func TestBadArguments(t *testing.T) {
	for args, want := range map[string]string{
		"nestd":               `no workload is named "nestd"; there are filter, top`,
		"goals speed":         `no goal is named "speed"`,
		"goals -only nestd":   `no workload is named "nestd"`,
		"-peers zero":         `no peer is named "zero"`,
		"-store disk":         "it must be memory or sqlite",
		"-scale 0":            "-scale above 0",
		"-stream a.jsonl top": "either -stream or workloads",
	} {
		assert.ErrorContains(t, run(t.Context(), strings.Fields(args), &strings.Builder{}), want)
	}
}
