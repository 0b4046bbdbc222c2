//go:build unix

// Package command tests the built freshet command where it needs a terminal, a NATS server or Chromium.
package command

import (
	"log"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/freshet-db/freshet/e2e/internal/program"
)

const exitFailure, exitInterrupted = 1, 130

var binary string

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "freshet")
	if err != nil {
		log.Panic(err)
	}
	defer os.RemoveAll(dir)
	binary, err = program.Build("cmd/freshet", dir)
	if err != nil {
		log.Panic(err)
	}
	m.Run()
}

func process(t *testing.T, args ...string) *exec.Cmd { return program.Command(t, binary, args...) }

func running(t *testing.T, args ...string) *program.Process {
	return program.Start(t, process(t, args...))
}

// finished runs a command to its end.
func finished(t *testing.T, args ...string) (status int, stderr string) {
	p := running(t, args...)
	status = p.Wait()
	return status, p.Stderr.String()
}

// startServer runs a command until the test ends, and returns the URL that it prints.
func startServer(t *testing.T, cmd *exec.Cmd) string {
	p := program.Start(t, cmd)
	t.Cleanup(func() { assert.Zero(t, p.Wait(), &p.Stderr) })
	p.Stdout.Await(t, "\n")
	line, _, _ := strings.Cut(p.Stdout.String(), "\n")
	return strings.TrimPrefix(line, "Serving on ")
}
