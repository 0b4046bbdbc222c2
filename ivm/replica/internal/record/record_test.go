package record

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/freshet-db/freshet/internal/value"
	"github.com/freshet-db/freshet/storage/mirror"
)

func TestDecode(t *testing.T) {
	row := value.Row{value.Int(1), value.Text("one")}
	w := &Writer{Size: 1 << 10}
	require.NoError(t, w.Clear("a"))
	require.NoError(t, w.Delete("a", row[:1]))
	require.NoError(t, w.Put("b", row))
	data := w.Rest()

	var got []mirror.Change
	collect := func(c mirror.Change) error {
		got = append(got, c)
		return nil
	}
	require.NoError(t, Decode(data, collect))
	want := []mirror.Change{
		{Op: mirror.Clear, Table: "a"},
		{Op: mirror.Delete, Table: "a", Values: row[:1]},
		{Op: mirror.Put, Table: "b", Values: row},
	}
	require.Equal(t, fmt.Sprint(want), fmt.Sprint(got))

	got = nil
	require.ErrorIs(t, Decode(data[:len(data)-1], collect), value.ErrCorrupt)
	require.Len(t, got, 2, "a row that is cut short is not passed on")
	require.ErrorIs(t, Decode([]byte("?"), collect), value.ErrCorrupt)
}
