package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/freshet-db/freshet/internal/testkit"
)

func needRootAndShell(t *testing.T) {
	if _, err := exec.LookPath("sqlite3"); err != nil || os.Geteuid() != 0 {
		t.Skip("it needs root, and the sqlite3 shell")
	}
}

// sharedFolder returns a folder that every user can reach, with a copy of the command in it.
func sharedFolder(t *testing.T) (dir, command string) {
	dir = t.TempDir()
	require.NoError(t, os.Chmod(filepath.Dir(dir), 0o755))
	require.NoError(t, os.Chmod(dir, 0o755))
	command = filepath.Join(dir, "freshet")
	require.NoError(t, os.WriteFile(command, []byte(testkit.ContentOf(t, os.Args[0])), 0o755))
	return dir, command
}

func started(t *testing.T, cmd *exec.Cmd) *testkit.Transcript {
	output := new(testkit.Transcript)
	cmd.Stdout, cmd.Stderr = output, output
	require.NoError(t, cmd.Start())
	return output
}

func TestAnotherUsersLookLeavesTheApplicationAbleToWrite(t *testing.T) {
	needRootAndShell(t)
	const owner, visitor, group = 2001, 2002, 2100
	root, command := sharedFolder(t)
	for name, c := range map[string]struct {
		file, folder os.FileMode
		ownersGroups []uint32
	}{
		"both in the group":      {0o664, 0o775, []uint32{group}},
		"owner not in the group": {0o660, 0o775, nil},
		"visitor may only read":  {0o644, 0o775, []uint32{group}},
		"sticky folder":          {0o666, 0o777 | os.ModeSticky, nil},
	} {
		t.Run(name, func(t *testing.T) {
			dir, err := os.MkdirTemp(root, "")
			require.NoError(t, err)
			path := filepath.Join(dir, "app.db")
			testkit.Write(t, path, `PRAGMA journal_mode = WAL; CREATE TABLE t (s); INSERT INTO t VALUES ('first')`)
			for file, mode := range map[string]os.FileMode{path: c.file, dir: c.folder} {
				require.NoError(t, os.Chown(file, owner, group))
				require.NoError(t, os.Chmod(file, mode))
			}
			appWrites := func(text string) {
				app := exec.CommandContext(t.Context(), "sqlite3", "-cmd", ".timeout 60000", path, `INSERT INTO t VALUES ('`+text+`')`)
				app.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: owner, Gid: owner, Groups: c.ownersGroups}}
				output, err := app.CombinedOutput()
				require.NoError(t, err, "%s", output)
			}
			look := func(args ...string) *exec.Cmd {
				cmd := process(t, args...)
				cmd.Path, cmd.Dir = command, dir
				cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: visitor, Gid: visitor, Groups: []uint32{group}}}
				return cmd
			}

			require.NoError(t, look("explain", path, "SELECT * FROM t").Run())
			require.NoFileExists(t, path+"-shm")
			watcher := look("watch", "--json", path, "SELECT * FROM t")
			output := started(t, watcher)
			output.Await(t, "first")
			appWrites("second")
			output.Await(t, "second")
			require.NoError(t, watcher.Process.Kill())
			statusOf(watcher)
			appWrites("third")
		})
	}
}

func TestAReadOnlyMountIsFollowed(t *testing.T) {
	needRootAndShell(t)
	if exec.CommandContext(t.Context(), "unshare", "-m", "true").Run() != nil {
		t.Skip("it needs a mount namespace")
	}
	path, mount := testkit.NewDatabase(t), t.TempDir()
	testkit.Write(t, path, `PRAGMA journal_mode = WAL`)
	watcher := process(t)
	watcher.Path = "/bin/sh"
	watcher.Args = []string{"sh", "-c", `exec unshare -m sh -c 'mount --bind -o ro "$1" "$2" && exec "$0" watch --json "$2/app.db" "SELECT s FROM t"' "$@"`,
		"sh", os.Args[0], filepath.Dir(path), mount}
	output := started(t, watcher)
	output.Await(t, "one")
	for _, text := range []string{"second", "third", "fourth"} {
		testkit.Write(t, path, `INSERT INTO t (s) VALUES ('`+text+`')`)
		output.Await(t, text)
	}
	require.NoError(t, watcher.Process.Signal(os.Interrupt))
	require.Zero(t, statusOf(watcher), output.String())
}
