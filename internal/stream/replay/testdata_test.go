package replay

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sqlc-dev/meyer/ast"
	"github.com/sqlc-dev/meyer/parser"
	"github.com/stretchr/testify/require"

	"github.com/freshet-db/freshet/internal/stream"
)

// TestTestdata runs each file of the project's testdata on both stores and both scratch backends, and
// compares every view with SQLite after every step.
//
// The memory store runs no SQL but CREATE, so for any other file it gets the recording of a run on SQLite.
func TestTestdata(t *testing.T) {
	paths, err := filepath.Glob("../../../testdata/*")
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			t.Parallel()
			text, err := os.ReadFile(path)
			require.NoError(t, err)
			input, mayRerun := string(text), bytes.Contains(text, []byte("may rerun"))
			if filepath.Ext(path) == ".sql" {
				input = fromScript(t, input)
			}

			var recording strings.Builder
			verified(t, setup{noReruns: !mayRerun, record: &recording}, input)
			verified(t, setup{noReruns: !mayRerun, spill: true}, input)
			if !onlyCreates(t, input) {
				input = recording.String()
			}
			if mayRerun || !onlyCreates(t, input) {
				verified(t, setup{}, input)
				t.Log("not run on the memory store, which neither reruns queries nor drops tables")
				return
			}
			verified(t, setup{memory: true}, input)
			verified(t, setup{memory: true, spill: true}, input)
		})
	}
}

func verified(t *testing.T, s setup, input string) {
	t.Helper()
	s.Verifier = new(Verifier)
	_, err := s.play(t, input)
	require.NoError(t, err, "on the memory store: %v; with scratch in SQLite: %v", s.memory, s.spill)
	require.Positive(t, s.Verifier.Checked, "the file opens no view")
}

// fromScript returns a stream that runs SQL a statement at a time, and watches the SELECT of each CREATE VIEW.
func fromScript(t *testing.T, script string) string {
	statements, err := parser.ParseString(script)
	require.NoError(t, err)
	var out strings.Builder
	encoder := stream.NewEncoder(&out)
	for _, statement := range statements {
		require.NoError(t, encoder.Encode(stream.Step{Kind: stream.Exec, SQL: script[statement.Pos():statement.End()]}))
		if view, ok := statement.(*ast.CreateViewStmt); ok {
			watch := stream.Step{Kind: stream.Watch, Name: view.Name.Name.Name, SQL: script[view.Select.Pos():view.Select.End()]}
			require.NoError(t, encoder.Encode(watch))
		}
	}
	return out.String()
}

func onlyCreates(t *testing.T, input string) bool {
	for decoder := stream.NewDecoder(strings.NewReader(input)); ; {
		step, err := decoder.Next()
		if err != nil {
			return true
		}
		if step.Kind != stream.Exec {
			continue
		}
		statements, err := parser.ParseString(step.SQL)
		require.NoError(t, err)
		if slices.ContainsFunc(statements, func(s ast.Stmt) bool {
			switch s.(type) {
			case *ast.CreateTableStmt, *ast.CreateIndexStmt, *ast.CreateViewStmt:
				return false
			}
			return true
		}) {
			return false
		}
	}
}
