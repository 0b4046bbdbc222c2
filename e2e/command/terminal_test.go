//go:build unix

package command

import (
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/creack/pty"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/freshet-db/freshet/internal/testkit"
)

func statusOf(cmd *exec.Cmd) int {
	_ = cmd.Wait() // the status says it all
	return cmd.ProcessState.ExitCode()
}

// onTerminal starts a process on a terminal, and returns its keyboard and what it draws.
func onTerminal(t *testing.T, cmd *exec.Cmd) (*os.File, *testkit.Transcript) {
	keyboard, err := pty.StartWithSize(cmd, &pty.Winsize{Rows: 30, Cols: 80})
	require.NoError(t, err)
	t.Cleanup(func() { keyboard.Close() })
	screen := new(testkit.Transcript)
	go func() { _, _ = io.Copy(screen, keyboard) }()
	return keyboard, screen
}

func pressCtrlC(t *testing.T, keyboard *os.File) {
	_, err := keyboard.WriteString("\x03")
	require.NoError(t, err)
}

func TestWatchOnATerminal(t *testing.T) {
	for _, noColour := range []string{"", "1"} {
		path := testkit.NewDatabase(t)
		cmd := process(t, "watch", path, "SELECT * FROM t")
		cmd.Env = append(cmd.Env, "NO_COLOR="+noColour)
		keyboard, screen := onTerminal(t, cmd)
		screen.Await(t, "1 row")
		testkit.Write(t, path, `INSERT INTO t VALUES (2, char(27) || ']0;a title of some length')`)
		screen.Await(t, `\x1b]0;a title of some length`)
		require.NoError(t, pty.Setsize(keyboard, &pty.Winsize{Rows: 30, Cols: 20}))
		screen.Await(t, `\x1b]0;a titl…`)
		pressCtrlC(t, keyboard)
		assert.Zero(t, statusOf(cmd))
		screen.Await(t, "\x1b[?1049l")
		assert.NotContains(t, screen.String(), "\x1b]")
		assert.Equal(t, noColour == "", strings.Contains(screen.String(), "\x1b[0m"))
		assert.False(t, testkit.Captured(t, path))
	}
}

func TestDemoOnATerminal(t *testing.T) {
	cmd := process(t, "demo")
	keyboard, screen := onTerminal(t, cmd)
	screen.Await(t, "\x1b[36m↑")
	pressCtrlC(t, keyboard)
	assert.Zero(t, statusOf(cmd))
}

func TestLongWorkShowsProgressAndCanBeInterrupted(t *testing.T) {
	const endless = `WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT count(*) FROM n, t`
	path := testkit.NewDatabase(t)
	for label, args := range map[string][]string{
		"first result": {"watch", path, endless},
		"replaying":    {"replay", "-"}, // waits for the keyboard
	} {
		cmd := process(t, args...)
		keyboard, screen := onTerminal(t, cmd)
		screen.Await(t, label+" ░")
		pressCtrlC(t, keyboard)
		assert.Equal(t, exitInterrupted, statusOf(cmd), screen.String())
	}
	assert.False(t, testkit.Captured(t, path))
}
