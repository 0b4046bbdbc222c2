package vfs

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/freshet-db/freshet/internal/sqlite"
)

func connect(t *testing.T, path, script string) *sqlite.Conn {
	conn, err := sqlite.Open(path)
	require.NoError(t, err)
	require.NoError(t, conn.Script(script))
	return conn
}

func guard(t *testing.T, path string) *Guard {
	g, err := NewGuard(path, true)
	require.NoError(t, err)
	t.Cleanup(g.Close)
	return g
}

const create = `PRAGMA journal_mode = WAL; CREATE TABLE t (v);`

// openFiles returns the path of each of this process's descriptors, by its number.
func openFiles(t *testing.T) map[string]string {
	links, err := filepath.Glob("/proc/self/fd/*")
	require.NoError(t, err)
	paths := map[string]string{}
	for _, link := range links {
		paths[filepath.Base(link)], _ = os.Readlink(link) // the listing's own has been closed
	}
	return paths
}

// locksOn returns the kinds of lock that this process has on a file, such as "POSIX READ". It asks of each descriptor,
// since a read of /proc/locks skips and repeats lines while other processes lock files.
func locksOn(t *testing.T, path string) (kinds []string) {
	for number, target := range openFiles(t) {
		if target != path {
			continue
		}
		info, err := os.ReadFile("/proc/self/fdinfo/" + number)
		require.NoError(t, err)
		for line := range strings.Lines(string(info)) {
			if fields := strings.Fields(line); fields[0] == "lock:" {
				kinds = append(kinds, fields[2]+" "+fields[4])
			}
		}
	}
	return kinds
}

func descriptorsOf(t *testing.T, path string) (n int) {
	for _, target := range openFiles(t) {
		if strings.HasPrefix(target, path) {
			n++
		}
	}
	return n
}

func requireGuarded(t *testing.T, path string) {
	t.Helper()
	for _, file := range []string{path, path + "-shm"} {
		require.Equal(t, []string{"OFDLCK READ"}, locksOn(t, file))
		_, err := os.ReadFile(file)
		require.NoError(t, err)
		require.Equal(t, []string{"OFDLCK READ"}, locksOn(t, file), "after another descriptor was closed")
	}
}

func TestOtherFilesAreLeftAlone(t *testing.T) {
	path := filepath.Join(t.TempDir(), "app.db")
	guard(t, path+"2")
	conn := connect(t, path, create)
	require.Equal(t, []string{"POSIX READ"}, locksOn(t, path))
	require.NoError(t, conn.Close())
	require.Zero(t, descriptorsOf(t, path))
}

func TestEarlierConnectionsAreGuardedToo(t *testing.T) {
	for _, open := range []string{`SELECT 1`, `BEGIN; SELECT * FROM t`, `BEGIN; INSERT INTO t VALUES (1)`} {
		path := filepath.Join(t.TempDir(), "app.db")
		earlier := connect(t, path, create+open)
		guard(t, path)
		if earlier.InTransaction() {
			require.NoError(t, earlier.Script(`COMMIT`))
		}
		requireGuarded(t, path)
		require.NoError(t, earlier.Close())
		require.NoFileExists(t, path+"-wal", "the last connection got its exclusive lock")
		require.Zero(t, descriptorsOf(t, path))
	}
}

func TestConnectionsFromBeforeInitialisationAreGuardedToo(t *testing.T) {
	path := filepath.Join(t.TempDir(), "app.db")
	earlier := connect(t, path, create+`BEGIN; SELECT * FROM t`)
	clear(files.inUse)
	clear(files.inodes)
	g := guard(t, path)
	later := connect(t, path, `INSERT INTO t VALUES (1)`)
	g.Joined()
	require.NoError(t, earlier.Script(`COMMIT`))
	requireGuarded(t, path)
	require.NoError(t, later.Close())
	require.NoError(t, earlier.Close())
	require.NoFileExists(t, path+"-wal")
}

func TestDescriptorsAreParkedOnlyWhileOthersHaveLocks(t *testing.T) {
	path := filepath.Join(t.TempDir(), "app.db")
	g := guard(t, path)
	require.NoError(t, connect(t, path, create).Close())
	require.Zero(t, descriptorsOf(t, path))

	otherDriver, err := os.Open(path)
	require.NoError(t, err)
	require.NoError(t, unix.FcntlFlock(otherDriver.Fd(), unix.F_SETLK, regions[sharedRegion].flock(unix.F_RDLCK)))
	for range 20 {
		require.NoError(t, connect(t, path, `INSERT INTO t VALUES (1)`).Close())
	}
	require.Equal(t, []string{"POSIX READ"}, locksOn(t, path))
	require.FileExists(t, path+"-wal", "the other driver is using it")
	require.Equal(t, 2, descriptorsOf(t, path), "the other driver's, and one that was used each time")

	require.NoError(t, otherDriver.Close())
	g.Close()
	require.Zero(t, descriptorsOf(t, path))
}

func TestWithoutOFDLocksAFileThatIsOpenElsewhereIsRefused(t *testing.T) {
	hasOFD = false
	defer func() { hasOFD = true }()
	path := filepath.Join(t.TempDir(), "app.db")
	own := connect(t, path, create)
	guard(t, path)
	require.NoError(t, own.Close())
	require.Zero(t, descriptorsOf(t, path))

	other, err := os.Open(path)
	require.NoError(t, err)
	defer other.Close()
	_, err = NewGuard(path, true)
	require.ErrorIs(t, err, ErrOpenElsewhere)
}
