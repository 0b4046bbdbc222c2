//go:build unix

package main

import (
	"bufio"
	"io"
	"os"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/freshet-db/freshet/internal/testkit"
)

const asCommand = "FRESHET_TEST_AS_COMMAND"

// The test binary is the command too, for the tests of signals and pipes.
func TestMain(m *testing.M) {
	if os.Getenv(asCommand) != "" {
		main()
	}
	m.Run()
}

func process(t *testing.T, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), os.Args[0], args...)
	cmd.Env = append(os.Environ(), asCommand+"=1", "GORACE=atexit_sleep_ms=0")
	return cmd
}

func statusOf(cmd *exec.Cmd) int {
	_ = cmd.Wait() // the status says it all
	return cmd.ProcessState.ExitCode()
}

// watching starts `watch --json`, and returns the pipe after its first line.
func watching(t *testing.T, path string) (*exec.Cmd, io.Closer) {
	testkit.Write(t, path, `PRAGMA journal_mode = WAL`)
	cmd := process(t, "watch", "--json", path, "SELECT * FROM t")
	cmd.Stderr = new(testkit.Transcript)
	pipe, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	_, err = bufio.NewReader(pipe).ReadString('\n')
	require.NoError(t, err)
	return cmd, pipe
}

func TestAClosedPipeEndsWatchQuietly(t *testing.T) {
	path := testkit.NewDatabase(t)
	cmd, pipe := watching(t, path)
	require.NoError(t, pipe.Close())
	assert.Equal(t, exitClosedPipe, statusOf(cmd))
	assert.Empty(t, cmd.Stderr.(*testkit.Transcript).String())
	assert.False(t, testkit.Captured(t, path))
}

func TestACrashLeavesNothingInTheFile(t *testing.T) {
	path := testkit.NewDatabase(t)
	cmd, _ := watching(t, path)
	require.NoError(t, cmd.Process.Kill())
	statusOf(cmd)
	assert.False(t, testkit.Captured(t, path))
	assert.NoDirExists(t, path+"-freshet")
}
