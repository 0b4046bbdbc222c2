package workload

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTheSeedDecidesTheScript(t *testing.T) {
	for _, w := range All {
		text := func(seed uint64) string {
			s := w.Script(Size{Seed: seed, Scale: 0.001})
			var b strings.Builder
			require.NoError(t, Write(&b, slices.Concat(s.Load, s.Views, s.Warm, s.Timed)))
			return b.String()
		}
		first := text(1)
		assert.Equal(t, first, text(1), w.Name)
		assert.NotEqual(t, first, text(2), w.Name)
	}
}

func TestWhatIsTimedOfARecordedStream(t *testing.T) {
	const exec, watch, tx, run = `{"exec":"x"}`, `{"watch":"v","query":"x"}`, `{"tx":[]}`, `{"phase":"run"}`
	read := func(lines ...string) (*Script, error) { return Read(strings.NewReader(strings.Join(lines, "\n"))) }
	parts := func(lines ...string) []int {
		s, err := read(lines...)
		require.NoError(t, err)
		return []int{len(s.Load), len(s.Views), len(s.Warm), len(s.Timed)}
	}
	assert.Equal(t, []int{2, 1, 0, 2}, parts(exec, tx, watch, tx, tx))
	assert.Equal(t, []int{2, 1, 1, 1}, parts(exec, tx, watch, tx, run, tx))
	assert.Equal(t, []int{1, 0, 0, 2}, parts(exec, run, watch, tx))

	_, err := read(exec, tx)
	assert.ErrorContains(t, err, "opens no view")
	_, err = read(exec, watch)
	assert.ErrorContains(t, err, "no step to time")
}
