package ivm_test

import (
	"bufio"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
)

// The test binary doubles as the other processes on a file.

const roleEnv = "FRESHET_TEST_ROLE"

var roles = map[string]func(path string) error{"shell": runShell, "victim": runVictim}

type process struct {
	t   testing.TB
	cmd *exec.Cmd
	in  io.WriteCloser
	out *bufio.Scanner
}

func startProcess(t testing.TB, role, path string) *process {
	binary, err := os.Executable()
	require.NoError(t, err)
	p := &process{t: t, cmd: exec.Command(binary, path)}
	p.cmd.Env, p.cmd.Stderr = append(os.Environ(), roleEnv+"="+role, "GORACE=atexit_sleep_ms=0 halt_on_error=1"), os.Stderr
	p.in, err = p.cmd.StdinPipe()
	require.NoError(t, err)
	out, err := p.cmd.StdoutPipe()
	require.NoError(t, err)
	p.out = bufio.NewScanner(out)
	require.NoError(t, p.cmd.Start())
	return p
}

// otherProcess returns a program that knows nothing of Freshet, and runs SQL on the file.
func otherProcess(t testing.TB, path string) *process {
	p := startProcess(t, "shell", path)
	t.Cleanup(func() { require.NoError(t, errors.Join(p.in.Close(), p.cmd.Wait())) })
	return p
}

func (p *process) try(script string) error {
	if _, err := fmt.Fprintf(p.in, "%q\n", script); err != nil {
		return err
	}
	if !p.out.Scan() {
		return io.ErrUnexpectedEOF
	}
	if p.out.Text() != "<nil>" {
		return errors.New(p.out.Text())
	}
	return nil
}

func (p *process) exec(script string) {
	p.t.Helper()
	require.NoError(p.t, p.try(script))
}

func plainPool(path string) (*sql.DB, error) {
	return sql.Open("sqlite", path+"?_pragma=busy_timeout(60000)&_pragma=synchronous(OFF)")
}

// plain opens a file with the driver alone.
func plain(t testing.TB, path string) *sql.DB {
	pool, err := plainPool(path)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, pool.Close()) })
	return pool
}

func runShell(path string) error {
	ctx := context.Background()
	pool, err := plainPool(path)
	if err != nil {
		return err
	}
	conn, err := pool.Conn(ctx)
	if err != nil {
		return err
	}
	for in := bufio.NewScanner(os.Stdin); in.Scan(); {
		script, err := strconv.Unquote(in.Text())
		if err == nil {
			_, err = conn.ExecContext(ctx, script)
		}
		fmt.Println(err)
	}
	return errors.Join(conn.Close(), pool.Close())
}
