package storage

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/freshet-db/freshet/internal/value"
)

func TestAMovedStoreKeepsItsValuesAndFreesItsMemory(t *testing.T) {
	disk, s, values := NewSQLite(0), NewMovable(Memory{}, 0, mustNotFail(t)), everyValue()
	defer disk.Close()
	for name, v := range values {
		s.Set(name, v)
	}
	s.Set("large", pageOf(value.Row{value.Blob(strings.Repeat("x", 1<<20))}))
	require.InDelta(t, 1<<20, s.Usage().Memory, 16<<10)
	require.Nil(t, disk.db)

	require.NoError(t, s.Move(t.Context(), disk))
	require.Zero(t, s.Usage().Memory)
	require.InDelta(t, 1<<20, s.Usage().Disk, 64<<10)
	require.Equal(t, &Page{}, values["page"])
	require.False(t, values["group"].(*Group).Resident())
	for name, want := range everyValue() {
		require.Equal(t, describe(want), describe(get(t, s, name)), name)
	}
	s.Clear()
	require.Zero(t, s.Usage())
}

func TestAStoreThatCannotMoveStaysAsItWas(t *testing.T) {
	disk, s, page := NewSQLite(0), NewMovable(Memory{}, 0, mustNotFail(t)), pageOf(value.Row{value.Int(1)})
	require.NoError(t, disk.Close())
	s.Set("k", page)
	require.ErrorIs(t, s.Move(t.Context(), disk), errClosed)
	require.Same(t, page, get(t, s, "k"))
	require.True(t, page.Resident())
	require.Equal(t, 1, page.Len())
}

func TestOnlyTheStoreThatFillsTheDiskIsTooLarge(t *testing.T) {
	disk := openSQLite(t, 0)
	var greedySink, bystanderSink sink
	greedy, bystander := NewMovable(Memory{}, 0, greedySink.fail), NewMovable(Memory{}, 1, bystanderSink.fail)
	bystander.Set("k", Member(""))
	require.NoError(t, bystander.Move(t.Context(), disk))
	require.NoError(t, greedy.Move(t.Context(), disk))
	require.NoError(t, disk.db.conn.Script("PRAGMA max_page_count = 10"))
	for i := 0; greedySink.err == nil; i++ {
		greedy.Set(fmt.Sprint(i), Member(strings.Repeat(".", 2000)))
	}
	require.ErrorIs(t, greedySink.err, ErrTooLarge)
	bystander.Get("k")
	require.ErrorIs(t, bystanderSink.err, ErrDisplaced)
	require.NotErrorIs(t, bystanderSink.err, ErrTooLarge)
}
