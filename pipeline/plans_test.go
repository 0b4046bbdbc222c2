package pipeline_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/freshet-db/freshet/internal/mutation"
	"github.com/freshet-db/freshet/internal/stream"
	"github.com/freshet-db/freshet/internal/testkit"
	"github.com/freshet-db/freshet/internal/value"
)

// TestEveryPlanEqualsSQLite has queries for each of the planner's rules, and takes their alternatives at random.
func TestEveryPlanEqualsSQLite(t *testing.T) {
	text, err := os.ReadFile("testdata/plans.sql")
	require.NoError(t, err)
	schema, queries, _ := strings.Cut(string(text), "\n\n")
	seeds := uint64(4)
	if long {
		seeds = 100
	}
	for seed := range seeds {
		dice := rand.New(rand.NewPCG(seed, 0))
		w := &writer{Rand: dice, present: map[string]bool{}}
		steps := []stream.Step{{Kind: stream.Exec, SQL: schema}, w.write(30)}
		for i, query := range strings.Split(strings.TrimSuffix(strings.TrimSpace(queries), ";"), ";\n") {
			for copies := 0; copies == 0 || copies < 2 && strings.Contains(query, "?1"); copies++ {
				args := value.Row{value.Int(dice.Int64N(4)), value.Int(dice.Int64N(4))}
				args = args[:min(strings.Count(query, "?1"), 1)+min(strings.Count(query, "?2"), 1)]
				steps = append(steps, stream.Step{Kind: stream.Watch, Name: fmt.Sprint(testkit.Ordered, i, "_", copies), SQL: query, Args: args})
			}
		}
		for range 25 {
			steps = append(steps, w.write(1+dice.IntN(6)))
		}
		var tally testkit.Tally
		setups := []testkit.Setup{{File: true, Shuffle: seed + 1}, {Shuffle: seed + 1000}}
		require.NoError(t, testkit.Check(t.Context(), steps, setups, &tally), "seed %d", seed)
		require.Zero(t, tally.Refused+tally.Wavering)
	}
}

type writer struct {
	*rand.Rand
	present map[string]bool
}

// write returns a transaction. Its values are few, so that they tie and join.
func (w *writer) write(changes int) stream.Step {
	step := stream.Step{Kind: stream.Tx}
	for range changes {
		name, id := "abc"[w.IntN(3):][:1], w.IntN(12)
		row := fmt.Sprint(name, id)
		op := mutation.Insert
		if w.present[row] {
			op = []mutation.Op{mutation.Update, mutation.Update, mutation.Delete}[w.IntN(3)]
		}
		w.present[row] = op != mutation.Delete
		target := &mutation.Target{Table: name, Columns: []string{"id", "g", "n", "x", "s"}}
		texts := []any{nil, "a", "ab", "aB", "Ab", "a_b", "b", "@", "B", "é"}
		values := []any{id, []any{nil, 0, 1, 2, 3}[w.IntN(5)], w.IntN(5), []any{nil, 0.0, 0.5, 1.0, 2.25, 3.0}[w.IntN(6)], texts[w.IntN(len(texts))]}
		if op == mutation.Delete {
			target.Columns, values = target.Columns[:1], values[:1]
		}
		step.Changes = append(step.Changes, change(op, target, values...))
	}
	return step
}
