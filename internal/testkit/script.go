package testkit

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// Command runs one block of a script, and returns its output.
type Command func(words []string, input string) string

// RunScripts runs each file in testdata as a subtest, with a Command of its own from start. A file is blocks
// between blank lines: comments, a command, its input, and after a line of ---- any output that it has.
// With rewrite, it saves the outputs and does not compare them.
func RunScripts(t *testing.T, rewrite bool, start func(*testing.T) Command) {
	paths, _ := filepath.Glob("testdata/*") // the pattern is valid
	if len(paths) == 0 {
		t.Fatal("there are no scripts")
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) { runScript(t, path, rewrite, start(t)) })
	}
}

func runScript(t *testing.T, path string, rewrite bool, run Command) {
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	blocks := strings.Split(strings.TrimSpace(strings.ReplaceAll(string(text), "\r\n", "\n")), "\n\n")
	for i, block := range blocks {
		given, want, _ := strings.Cut(block, "\n----\n")
		lines := slices.DeleteFunc(strings.Split(given, "\n"), func(line string) bool { return strings.HasPrefix(line, "#") })
		got := strings.TrimSpace(run(strings.Fields(lines[0]), strings.Join(lines[1:], "\n")))
		if !rewrite && got != want {
			t.Errorf("%s\n---- got\n%s\n---- want\n%s", given, got, want)
		}
		blocks[i] = strings.TrimSuffix(given+"\n----\n"+got, "\n----\n")
	}
	if rewrite {
		if err := os.WriteFile(path, []byte(strings.Join(blocks, "\n\n")+"\n"), 0o644); err != nil {
			t.Fatal(err)
		}
	}
}
