package testkit

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/freshet-db/freshet/internal/stream"
)

func setting(t *testing.T, name string, otherwise int) int {
	text := os.Getenv(name)
	if text == "" {
		return otherwise
	}
	n, err := strconv.Atoi(text)
	require.NoError(t, err, name)
	return n
}

// TestViewsEqualSQLite checks FRESHET_SOAK queries, from the seed FRESHET_SEED on.
func TestViewsEqualSQLite(t *testing.T) {
	const mostFailures = 8
	var (
		tally    Tally
		failures int
	)
	queries, first := setting(t, "FRESHET_SOAK", 100), uint64(setting(t, "FRESHET_SEED", 1))
	seed := first
	for ; tally.Queries < queries && failures < mostFailures; seed++ {
		err := Check(t.Context(), Generate(seed), Setups(seed), &tally)
		if failure := (*Failure)(nil); errors.As(err, &failure) {
			failure = Shrink(t.Context(), failure)
			err = fmt.Errorf("%w\nreplay: %s", failure, save(t, seed, failure.Steps))
		}
		if err != nil {
			t.Errorf("seed %d: %v", seed, err)
			failures++
		}
		if seed%100 == 0 {
			t.Logf("up to seed %d: %+v", seed, tally)
		}
	}
	t.Logf("seeds %d to %d: %+v", first, seed-1, tally)
	assert.Less(t, tally.Refused, tally.Queries/10, "the generator writes invalid SQL")
	assert.Less(t, tally.Wavering, tally.Comparisons/100, "the generator writes queries that have no one answer")
	assert.LessOrEqual(t, tally.TooLarge, tally.Queries/500, "state does not move to disk")
	assert.Positive(t, tally.States)
	assert.Positive(t, tally.Moves)
}

func save(t *testing.T, seed uint64, steps []stream.Step) string {
	file, err := os.Create(filepath.Join(os.TempDir(), fmt.Sprintf("freshet-seed-%d.jsonl", seed)))
	require.NoError(t, err)
	encoder := stream.NewEncoder(file)
	for _, step := range steps {
		require.NoError(t, encoder.Encode(step))
	}
	require.NoError(t, file.Close())
	return file.Name()
}

// TestFailureShrinks takes a query that only a rerun can keep up for a fault.
func TestFailureShrinks(t *testing.T) {
	const query = "SELECT hex(jsonb_group_array(1)) FROM r"
	steps := append(Generate(1)[:20], stream.Step{Kind: stream.Watch, Name: "faulty", SQL: query})
	var failure *Failure
	require.ErrorAs(t, Check(t.Context(), steps, []Setup{{}}, &Tally{}), &failure)

	shrunk := Shrink(t.Context(), failure).Steps
	require.Len(t, shrunk, 3)
	assert.Contains(t, shrunk[0].SQL, "CREATE TABLE r ")
	assert.Equal(t, query, shrunk[1].SQL)
	assert.Equal(t, stream.Print, shrunk[2].Kind)
}
