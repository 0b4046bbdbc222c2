//go:build unix

package main

import (
	"bufio"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/creack/pty"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const asCommand = "FRESHET_TEST_AS_COMMAND"

// The test binary is the command too, for the tests of signals, pipes and terminals.
func TestMain(m *testing.M) {
	if os.Getenv(asCommand) != "" {
		main()
	}
	m.Run()
}

func process(t *testing.T, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), os.Args[0], args...)
	cmd.Env = append(os.Environ(), asCommand+"=1", "TERM=xterm", "NO_COLOR=", "GORACE=atexit_sleep_ms=0")
	return cmd
}

func statusOf(cmd *exec.Cmd) int {
	_ = cmd.Wait() // the status says it all
	return cmd.ProcessState.ExitCode()
}

// onTerminal starts a process on a terminal, and returns its keyboard and what it draws.
func onTerminal(t *testing.T, cmd *exec.Cmd) (*os.File, *transcript) {
	keyboard, err := pty.StartWithSize(cmd, &pty.Winsize{Rows: 30, Cols: 80})
	require.NoError(t, err)
	t.Cleanup(func() { keyboard.Close() })
	screen := new(transcript)
	go func() { _, _ = io.Copy(screen, keyboard) }()
	return keyboard, screen
}

func pressCtrlC(t *testing.T, keyboard *os.File) {
	_, err := keyboard.WriteString("\x03")
	require.NoError(t, err)
}

func TestWatchOnATerminal(t *testing.T) {
	for _, noColour := range []string{"", "1"} {
		path := newDatabase(t)
		cmd := process(t, "watch", path, "SELECT * FROM t")
		cmd.Env = append(cmd.Env, "NO_COLOR="+noColour)
		keyboard, screen := onTerminal(t, cmd)
		screen.await(t, "1 row")
		write(t, path, `INSERT INTO t VALUES (2, char(27) || ']0;a title of some length')`)
		screen.await(t, `\x1b]0;a title of some length`)
		require.NoError(t, pty.Setsize(keyboard, &pty.Winsize{Rows: 30, Cols: 20}))
		screen.await(t, `\x1b]0;a titl…`)
		pressCtrlC(t, keyboard)
		assert.Zero(t, statusOf(cmd))
		screen.await(t, "\x1b[?1049l")
		assert.NotContains(t, screen.String(), "\x1b]")
		assert.Equal(t, noColour == "", strings.Contains(screen.String(), "\x1b[0m"))
		assert.False(t, captured(t, path))
	}
}

func TestDemoOnATerminal(t *testing.T) {
	cmd := process(t, "demo")
	keyboard, screen := onTerminal(t, cmd)
	screen.await(t, "\x1b[36m↑")
	pressCtrlC(t, keyboard)
	assert.Zero(t, statusOf(cmd))
}

func TestLongWorkShowsProgressAndCanBeInterrupted(t *testing.T) {
	const endless = `WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT count(*) FROM n, t`
	path := newDatabase(t)
	for label, args := range map[string][]string{
		"first result": {"watch", path, endless},
		"replaying":    {"replay", "-"}, // waits for the keyboard
	} {
		cmd := process(t, args...)
		keyboard, screen := onTerminal(t, cmd)
		screen.await(t, label+" ░")
		pressCtrlC(t, keyboard)
		assert.Equal(t, exitInterrupted, statusOf(cmd), screen.String())
	}
	assert.False(t, captured(t, path))
}

// watching starts `watch --json`, and returns the pipe after its first line.
func watching(t *testing.T, path string) (*exec.Cmd, io.Closer) {
	write(t, path, `PRAGMA journal_mode = WAL`)
	cmd := process(t, "watch", "--json", path, "SELECT * FROM t")
	cmd.Stderr = new(transcript)
	pipe, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	_, err = bufio.NewReader(pipe).ReadString('\n')
	require.NoError(t, err)
	require.True(t, captured(t, path))
	return cmd, pipe
}

func TestAClosedPipeEndsWatchQuietly(t *testing.T) {
	path := newDatabase(t)
	cmd, pipe := watching(t, path)
	require.NoError(t, pipe.Close())
	assert.Equal(t, exitClosedPipe, statusOf(cmd))
	assert.Empty(t, cmd.Stderr.(*transcript).String())
	assert.False(t, captured(t, path))
}

func TestUninstallAfterACrash(t *testing.T) {
	path := newDatabase(t)
	cmd, _ := watching(t, path)
	require.NoError(t, cmd.Process.Kill())
	statusOf(cmd)
	require.True(t, captured(t, path))
	status, _, stderr := finished(t, "", "uninstall", path)
	assert.Zero(t, status, stderr)
	assert.False(t, captured(t, path))
	assert.NoDirExists(t, path+"-freshet")
}
