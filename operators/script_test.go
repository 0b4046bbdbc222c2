package operators_test

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/freshet-db/freshet/internal/mutation"
	"github.com/freshet-db/freshet/internal/value"
	"github.com/freshet-db/freshet/storage"
)

var rewrite = flag.Bool("rewrite", false, "rewrite the expected output of the scripts in testdata")

// TestScripts runs the files in testdata. A file is blocks between blank lines: comments, a command, its
// input, and after a line of ---- its output.
//
//	table NAME COLUMN...      makes a table of the input's rows; after a wire, it starts anew
//	wire                      replaces the operators with the input's (see wiring_test.go)
//	open VIEW ARG... [read=N] opens a partition of the root, and reads it
//	read VIEW N               reads up to N more rows
//	trim VIEW N               trims the view to its first N rows
//	close VIEW
//	push                      applies lines of "set TABLE VALUE..." and "delete TABLE KEY" together
//	state                     gives each operator's state, and the rows read since the last time
//
// Each wiring is then put through random pushes, and compared with a fresh start after each.
func TestScripts(t *testing.T) {
	paths, err := filepath.Glob("testdata/*")
	require.NoError(t, err)
	for _, path := range slices.DeleteFunc(paths, func(path string) bool { return filepath.Base(path) == "rapid" }) {
		for i, setup := range setups {
			t.Run(filepath.Base(path)+"/"+setup.name, func(t *testing.T) {
				s := &script{t: t, backend: setup.backend(t), recall: setup.recall, random: rand.New(rand.NewPCG(uint64(i), 0))}
				s.runFile(path, *rewrite && i == 0)
			})
		}
	}
}

type script struct {
	t       *testing.T
	backend storage.Backend
	recall  bool
	random  *rand.Rand

	tables tables
	seen   map[string][]value.Row // by table: the rows that random ones are made from
	wiring string
	rig    *rig
}

func (s *script) runFile(path string, rewrite bool) {
	text, err := os.ReadFile(path)
	require.NoError(s.t, err)
	blocks := strings.Split(strings.TrimSpace(string(text)), "\n\n")
	for i, block := range blocks {
		given, want, _ := strings.Cut(block, "\n----")
		lines := slices.DeleteFunc(strings.Split(given, "\n"), func(line string) bool { return strings.HasPrefix(line, "#") })
		output := s.run(strings.Fields(lines[0]), lines[1:])
		if blocks[i] = given; lines[0] != "wire" && !strings.HasPrefix(lines[0], "table") {
			blocks[i] = strings.Join(append([]string{given, "----"}, output...), "\n")
		}
		if !s.recall {
			want = recalled.ReplaceAllString(want, "")
		}
		if !rewrite {
			require.Equal(s.t, strings.TrimSpace(want), strings.Join(output, "\n"), "%s:\n%s", path, given)
		}
	}
	s.unwire()
	if rewrite {
		require.NoError(s.t, os.WriteFile(path, []byte(strings.Join(blocks, "\n\n")+"\n"), 0o644))
	}
}

var recalled = regexp.MustCompile(`, \d+ recalled`)

func literals(fields []string) (row value.Row) {
	for _, field := range fields {
		row = append(row, literal(field))
	}
	return row
}

func (s *script) run(command, input []string) []string {
	var err error
	switch last := command[len(command)-1]; command[0] {
	case "table":
		s.table(command[1], command[2:], input)
		return nil
	case "wire":
		s.unwire()
		s.wiring = strings.Join(input, "\n")
		s.rig = newRig(s.t, s.tables, s.backend, s.recall, s.wiring)
	case "open":
		if n, lazy := strings.CutPrefix(last, "read="); lazy {
			err = s.rig.open(command[1], literals(command[2:len(command)-1]), int(literal(n).Int()))
		} else if err = s.rig.open(command[1], literals(command[2:]), -1); err != nil {
			require.NoError(s.t, s.rig.close(command[1]))
		}
	case "read":
		err = s.rig.graph.Do(s.t.Context(), func() { s.rig.views[command[1]].read(int(literal(last).Int())) })
	case "trim":
		err = s.rig.graph.Do(s.t.Context(), func() { s.rig.views[command[1]].trim(int(literal(last).Int())) })
	case "close":
		err = s.rig.close(command[1])
	case "push":
		err = s.rig.push(s.changes(input))
	case "state":
		return s.state()
	default:
		s.t.Fatalf("unknown command %q", command)
	}
	if err != nil {
		return []string{"error: " + err.Error()}
	}
	changes := s.rig.takeChanges()
	s.rig.checkAgainstAFreshStart(s.wiring, fmt.Sprint(command, input))
	return changes
}

func (s *script) table(name string, columns, lines []string) {
	if s.rig != nil || s.seen == nil {
		s.unwire()
		s.tables, s.seen = newTables(s.t), map[string][]value.Row{}
	}
	for _, line := range lines {
		s.seen[name] = append(s.seen[name], literals(strings.Fields(line)))
	}
	s.tables.create(s.t, name, columns, s.seen[name])
}

func (s *script) changes(lines []string) (changes []mutation.Change) {
	for _, line := range lines {
		fields := strings.Fields(line)
		if name, row := fields[1], literals(fields[2:]); fields[0] == "delete" {
			changes = append(changes, s.tables.delete(name, row[0]))
		} else {
			changes, s.seen[name] = append(changes, s.tables.set(name, row)), append(s.seen[name], row)
		}
	}
	return changes
}

func (s *script) state() (lines []string) {
	for _, n := range s.rig.graph.Nodes() {
		line := fmt.Sprintf("%s: %d open", n.Detail, n.Partitions)
		switch {
		case n.Name != "Source" && n.Partitions+n.Held > 0:
			lines = append(lines, fmt.Sprintf("%s, %d held", line, n.Held))
		case n.Name == "Source" && s.recall:
			lines = append(lines, fmt.Sprintf("%s, %d read, %d recalled", line, n.Read, n.Held))
		case n.Name == "Source":
			lines = append(lines, fmt.Sprintf("%s, %d read", line, n.Read))
		}
		n.Read = 0
	}
	return lines
}

// unwire churns the operators and closes them. It leaves the tables as they were.
func (s *script) unwire() {
	if s.rig == nil {
		return
	}
	var restore []mutation.Change
	for name, target := range s.tables.rows {
		restore = append(restore, mutation.Change{Op: mutation.Clear, Target: target})
		require.NoError(s.t, s.tables.Scan(s.tables.Named(name).Schema, func(row value.Row) {
			restore = append(restore, s.tables.set(name, row))
		}))
	}
	steps := 40
	if os.Getenv("FRESHET_LONG") != "" {
		steps = 5000
	}
	for step := 0; step < steps && !s.rig.graph.Damaged(); step++ {
		s.churn(step)
	}
	s.rig.finish()
	s.rig = nil
	err := s.tables.Apply(s.t.Context(), restore)
	require.NoError(s.t, err)
}

// churn pushes rows that mix the values of those in the script, so that ties and shared parents are common.
func (s *script) churn(step int) {
	var changes []mutation.Change
	names := slices.Sorted(maps.Keys(s.seen))
	for range 1 + s.random.IntN(4) {
		name := names[s.random.IntN(len(names))]
		seen := s.seen[name]
		row := make(value.Row, len(seen[0]))
		for i := range row {
			if i == 0 || s.random.IntN(10) > 0 {
				row[i] = seen[s.random.IntN(len(seen))][i]
			}
		}
		if s.random.IntN(3) == 0 {
			changes = append(changes, s.tables.delete(name, row[0]))
		} else {
			changes = append(changes, s.tables.set(name, row))
		}
	}
	require.NoError(s.t, s.rig.push(changes), "random push %d on\n%s", step, s.wiring)
	s.rig.takeChanges()
	for _, name := range slices.Sorted(maps.Keys(s.rig.views)) {
		if v := s.rig.views[name]; v.lazy {
			require.NoError(s.t, s.rig.graph.Do(s.t.Context(), func() {
				if n := 1 + s.random.IntN(4); n < len(v.rows) {
					v.trim(n)
				} else {
					v.read(1 + s.random.IntN(2))
				}
			}))
		}
	}
	s.rig.takeChanges()
	s.rig.checkAgainstAFreshStart(s.wiring, fmt.Sprintf("random push %d on\n%s", step, s.wiring))
}
