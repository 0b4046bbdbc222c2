package measure

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/freshet-db/freshet/bench/workload"
	"github.com/freshet-db/freshet/internal/sqlite"
)

func TestCheck(t *testing.T) {
	conn, err := sqlite.Open(":memory:")
	require.NoError(t, err)
	defer conn.Close()
	check := func(result string, ordered bool) error {
		return Check(conn, `SELECT 9007199254740993 AS id, '[{"a":1}]' AS kids UNION ALL SELECT 2, NULL`, nil, []byte(result), ordered)
	}
	assert.NoError(t, check(`[{"kids":[{"a":1}],"id":9007199254740993},{"id":2,"kids":null}]`, true))

	swapped := `[{"id":2,"kids":null},{"id":9007199254740993,"kids":[{"a":1}]}]`
	assert.NoError(t, check(swapped, false))
	for _, wrong := range []string{
		swapped,
		`[{"id":9007199254740992,"kids":[{"a":1}]},{"id":2,"kids":null}]`,
		`[{"id":9007199254740993,"kids":[{"a":2}]},{"id":2,"kids":null}]`,
		`[{"id":9007199254740993,"kids":[{"a":1}]}]`,
	} {
		assert.ErrorIs(t, check(wrong, true), ErrMismatch, wrong)
	}
}

func TestAnAnswerIsJudgedAtItsOwnStep(t *testing.T) {
	script := workload.Nested.Script(workload.Size{Seed: 1, Scale: 0.0001})
	run, err := Freshet(t.Context(), Setup{}, func() (*workload.Script, error) { return script, nil })
	require.NoError(t, err)
	judge := func(answer Answer) error {
		_, err := SQLite(t.Context(), Setup{}, script, 0, answer)
		return err
	}
	assert.NoError(t, judge(run.Answer))

	early, empty := run.Answer, run.Answer
	early.Played, empty.Views = 0, map[string]json.RawMessage{}
	assert.ErrorIs(t, judge(early), ErrMismatch)
	var told error
	early.Wrong = func(err error) { told = err }
	assert.NoError(t, judge(early))
	assert.ErrorIs(t, told, ErrMismatch)
	assert.ErrorContains(t, judge(empty), "has 0 views open, and should have 1")
}
