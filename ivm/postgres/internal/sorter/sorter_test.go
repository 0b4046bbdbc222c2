package sorter

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/freshet-db/freshet/internal/value"
)

func TestRowsComeBackInOrder(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("TMPDIR", dir)
	for _, runBytes := range []int{0, 1, 1000, 1 << 20} {
		s, random := Sorter{RunBytes: runBytes}, rand.New(rand.NewPCG(1, 2))
		var want, got []string
		for i := range 500 {
			key := strings.Repeat("\x00", random.IntN(10)) + fmt.Sprint(random.IntN(50)) // some are equal, and more begin alike
			padding := 0
			if i%100 == 0 {
				padding = 2 * bufferBytes
			}
			want = append(want, key)
			require.NoError(t, s.Add([]byte(key), value.Row{value.Text(key), value.Blob(strings.Repeat("x", padding)), value.Null}))
			if runBytes > 0 {
				require.Less(t, len(s.records), runBytes)
			}
		}
		require.NoError(t, s.Drain(t.Context(), func(key []byte, row value.Row) error {
			require.Equal(t, string(key), row[0].Text())
			require.Len(t, row, 3)
			got = append(got, string(key))
			return nil
		}))
		s.Close()
		slices.Sort(want)
		require.Equal(t, want, got)
	}
	left, err := os.ReadDir(dir)
	require.NoError(t, err)
	require.Empty(t, left)
}

func TestFailuresAreReturned(t *testing.T) {
	stop := errors.New("enough")
	for _, runBytes := range []int{0, 1} {
		s := Sorter{RunBytes: runBytes}
		require.NoError(t, s.Add(nil, nil))
		require.ErrorIs(t, s.Drain(t.Context(), func([]byte, value.Row) error { return stop }), stop)
		s.Close()
	}
	t.Setenv("TMPDIR", t.TempDir()+"/missing")
	require.ErrorIs(t, (&Sorter{RunBytes: 1}).Add(nil, nil), os.ErrNotExist)
}
