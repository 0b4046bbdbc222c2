package sqlitedb

import (
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

func TestANetworkFilesystemIsRefused(t *testing.T) {
	// Mounting needs privileges, so the filesystem of the test's folder stands in for a remote one.
	path := tempPath(t)
	var stat unix.Statfs_t
	require.NoError(t, unix.Statfs(filepath.Dir(path), &stat))
	if uint32(stat.Type) == unix.FUSE_SUPER_MAGIC {
		t.Skip("the temporary folder is on FUSE")
	}
	remoteMagic[uint32(stat.Type)] = "testfs"
	defer delete(remoteMagic, uint32(stat.Type))

	link := filepath.Join(t.TempDir(), "link")
	require.NoError(t, os.Symlink(path, link))
	for _, name := range []string{path, link} {
		_, err := Open(t.Context(), name, Options{})
		require.ErrorIs(t, err, ErrNetworkFilesystem)
		require.ErrorContains(t, err, filepath.Dir(path)+`" is on testfs`)
		require.NoFileExists(t, path)
	}
}

func TestRemoteFUSEIsToldFromLocal(t *testing.T) {
	const mounts = `36 35 0:40 / /mnt/host rw,relatime shared:1 - virtiofs share rw
37 35 0:41 / /mnt/my\040server rw - fuse.sshfs me@server:/ rw,user_id=0
38 35 0:42 / / rw - fuse.fuse-overlayfs fuse-overlayfs rw
39 35 0:43 / /mnt/bucket rw - fuse mountpoint-s3 rw
`
	for device, want := range map[string]string{"0:40": "virtiofs", "0:41": "sshfs", "0:42": "", "0:43": "mountpoint-s3", "0:4": ""} {
		require.Equal(t, want, remoteFUSE(mounts, device))
	}
}

// heedPermissions makes file permissions apply to the test's goroutine even if it runs as root.
func heedPermissions(t *testing.T, dir string) {
	if os.Geteuid() != 0 {
		return
	}
	require.NoError(t, os.Chmod(filepath.Dir(dir), 0o755))
	const nobody = 65534
	runtime.LockOSThread()
	require.NoError(t, unix.Setfsuid(nobody))
	t.Cleanup(func() {
		require.NoError(t, unix.Setfsuid(0))
		runtime.UnlockOSThread()
	})
	if os.WriteFile(filepath.Join(filepath.Dir(dir), "probe"), nil, 0o600) == nil {
		t.Skip("permissions do not apply here")
	}
}

func TestAFileThatCannotBeWrittenOpensReadOnly(t *testing.T) {
	for name, c := range map[string]struct {
		mode      string
		file, dir os.FileMode
	}{
		"file":             {"delete", 0o444, 0o777},
		"folder":           {"delete", 0o666, 0o555},
		"file in WAL mode": {"wal", 0o444, 0o777},
		"both in WAL mode": {"wal", 0o444, 0o555},
	} {
		t.Run(name, func(t *testing.T) {
			path := fileIn(t, c.mode)
			dir := filepath.Dir(path)
			require.NoError(t, os.Chmod(path, c.file))
			require.NoError(t, os.Chmod(dir, c.dir))
			t.Cleanup(func() { require.NoError(t, os.Chmod(dir, 0o755)) })
			heedPermissions(t, dir)
			requireReadOnly(t, path, Options{})
		})
	}
}
