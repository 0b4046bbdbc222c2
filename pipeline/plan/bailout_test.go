package plan

import (
	"io"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestNoPanicCrossesTheBoundary(t *testing.T) {
	require.NoError(t, Try(func() { Check(nil) }))
	require.Equal(t, io.EOF, Try(func() { Check(io.EOF) }))
	require.ErrorIs(t, Try(func() { panic("a fault") }), ErrPanic)
}
