package replica

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/freshet-db/freshet/storage/mirror"
)

func TestACheckpointKeepsItsStoredText(t *testing.T) {
	const stored = mirror.Position(`{"source":"2175392155939152711","epoch":"QOJOYB4ND5HANKHTAQ3EJGVYRN","seq":4,"position":"1:1e308ba3ddeca347:3:-1814221b1b466a75:11","time":"2027-01-02T14:52:13.946812969Z"}`)
	var c checkpoint
	require.NoError(t, c.decode(stored))
	again, err := c.encode()
	require.NoError(t, err)
	require.Equal(t, stored, again)
}
