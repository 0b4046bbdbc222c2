package engine

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAPromisedVersionComesAndNoEarlierSnapshotGetsIt(t *testing.T) {
	var p promises
	promise := func() uint64 {
		version := p.unreserved()
		p.promise(version)
		return version
	}
	p.settle(4)
	require.EqualValues(t, 5, promise())
	next, owed := p.reserve(4)
	require.Equal(t, []any{uint64(5), true}, []any{next, owed})

	require.EqualValues(t, 6, promise(), "the snapshot under way may be older than the commit")
	p.settle(5)
	next, owed = p.reserve(5)
	require.Equal(t, []any{uint64(6), true}, []any{next, owed})
	p.settle(6)

	_, owed = p.reserve(6)
	require.False(t, owed)
	require.EqualValues(t, 8, promise())
	p.settle(6) // that snapshot found nothing new
	next, owed = p.reserve(6)
	require.Equal(t, []any{uint64(8), true}, []any{next, owed})
}
