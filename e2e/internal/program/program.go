// Package program builds and runs the root module's programs, as their users do.
//
// go test's cache does not see their source, so run the tests that use it with -count=1.
package program

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/freshet-db/freshet/internal/testkit"
)

// Build compiles a folder of the root module into dir, with the test's own -race, -tags and -gcflags, and returns
// the program's path. The test must be in a folder directly under e2e.
func Build(folder, dir string) (string, error) {
	path := filepath.Join(dir, filepath.Base(folder))
	args := []string{"build", "-C", "../..", "-buildvcs=false", "-o", path}
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, setting := range info.Settings {
			if setting.Key == "-race" || setting.Key == "-tags" || setting.Key == "-gcflags" {
				args = append(args, setting.Key+"="+setting.Value)
			}
		}
	}
	output, err := exec.CommandContext(context.Background(), "go", append(args, "./"+folder)...).CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("building %s: %w\n%s", folder, err, output)
	}
	return path, nil
}

// Command returns a command that is interrupted when the test ends. The developer's own settings for
// NATS and Freshet are kept from it.
func Command(t *testing.T, path string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), path, args...)
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	cmd.WaitDelay = time.Minute
	for _, variable := range os.Environ() {
		if !strings.HasPrefix(variable, "NATS_") && !strings.HasPrefix(variable, "FRESHET_") {
			cmd.Env = append(cmd.Env, variable)
		}
	}
	cmd.Env = append(cmd.Env, "TERM=xterm", "NO_COLOR=", "GORACE=atexit_sleep_ms=0 halt_on_error=1")
	return cmd
}

// Process is a program that has been started.
type Process struct {
	Stdout, Stderr testkit.Transcript

	cmd  *exec.Cmd
	done chan struct{}
}

// Start starts a command. The test does not end before it has.
func Start(t *testing.T, cmd *exec.Cmd) *Process {
	t.Helper()
	p := &Process{cmd: cmd, done: make(chan struct{})}
	cmd.Stdout, cmd.Stderr = &p.Stdout, &p.Stderr
	require.NoError(t, cmd.Start())
	go func() {
		defer close(p.done)
		_ = cmd.Wait() // the status says it all
	}()
	t.Cleanup(func() {
		p.Wait()
		require.NotContains(t, p.Stderr.String(), "DATA RACE")
	})
	return p
}

// Wait returns the exit status.
func (p *Process) Wait() int {
	<-p.done
	return p.cmd.ProcessState.ExitCode()
}

// Interrupt is Ctrl-C, and returns the exit status.
func (p *Process) Interrupt() int {
	_ = p.cmd.Process.Signal(os.Interrupt) // it may have ended
	return p.Wait()
}
