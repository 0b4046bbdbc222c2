package key

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestMapTellsKeysApartAroundThePackedLength(t *testing.T) {
	keys := []string{"", "\x00", "\x00\x00", "\x01", "\x01\x00", "1234567", "1234567\x00", "\x011234567", "12345678"}
	var m Map[int]
	for i, k := range keys {
		m.Set(k, i+1)
	}
	for i, k := range keys {
		require.Equal(t, len(keys)-i, m.Len())
		require.Equal(t, i+1, m.Get(k), "%q", k)
		m.Delete(k)
		require.Zero(t, m.Get(k))
	}
}
