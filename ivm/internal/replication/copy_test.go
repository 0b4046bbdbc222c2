//go:build unix

package replication

import (
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/freshet-db/freshet/storage/mirror"
)

func TestOnlyItsOwnerCanReadANewCopy(t *testing.T) {
	path := filepath.Join(t.TempDir(), "copy.db")
	expect := func(mode fs.FileMode) {
		c, err := OpenCopy(t.Context(), path, nil, func(mirror.Position) error { return nil })
		require.NoError(t, err)
		for _, name := range []string{path, path + "-wal"} {
			info, err := os.Stat(name)
			require.NoError(t, err)
			require.Equal(t, mode, info.Mode().Perm(), name)
		}
		require.NoError(t, c.Finish(nil))
		require.NoError(t, c.DB.Close())
	}
	expect(0o600)

	require.NoError(t, os.Chmod(path, 0o640))
	expect(0o640)
}
