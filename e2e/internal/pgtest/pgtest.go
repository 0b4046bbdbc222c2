//go:build linux

// Package pgtest runs Postgres servers for tests, each in a temporary folder and on a free loopback port.
package pgtest

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

// Bin returns the folder of Postgres's programs, or "" if there is none. $FRESHET_POSTGRES_BIN chooses one.
func Bin() string {
	if bin := os.Getenv("FRESHET_POSTGRES_BIN"); bin != "" {
		return bin
	}
	if debian, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb"); len(debian) > 0 {
		return filepath.Dir(debian[len(debian)-1])
	}
	if initdb, err := exec.LookPath("initdb"); err == nil {
		return filepath.Dir(initdb)
	}
	return ""
}

// Isolate keeps the developer's own settings for Postgres from this process and its children.
func Isolate() error {
	var err error
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "PG") {
			err = errors.Join(err, os.Unsetenv(name))
		}
	}
	return errors.Join(err, os.Setenv("PGPASSFILE", os.DevNull))
}

// Server is a database cluster. Its superuser is postgres, who needs no password.
type Server struct {
	Dir  string // has the folder data, and the file log
	Port int

	owner   *syscall.Credential // nil unless the tests run as root, which Postgres refuses
	process *exec.Cmd
	exited  chan error
}

// New makes a cluster, and does not start it. The caller must Remove it.
func New() (*Server, error) {
	s := &Server{}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	s.Port = listener.Addr().(*net.TCPAddr).Port
	if err := errors.Join(listener.Close(), s.chooseOwner()); err != nil {
		return nil, err
	}
	s.Dir, err = os.MkdirTemp("", "freshet-postgres")
	if err != nil {
		return nil, err
	}
	err = s.own(s.Dir)
	if err == nil {
		err = s.Run(filepath.Join(Bin(), "initdb"), "-D", "data", "-U", "postgres", "-A", "trust", "-E", "UTF8", "--locale=C", "--no-sync")
	}
	if err != nil {
		return nil, errors.Join(err, s.Remove())
	}
	return s, nil
}

func (s *Server) chooseOwner() error {
	if os.Geteuid() != 0 {
		return nil
	}
	nobody, err := user.Lookup("nobody")
	if err != nil {
		return err
	}
	uid, uidErr := strconv.Atoi(nobody.Uid)
	gid, gidErr := strconv.Atoi(nobody.Gid)
	s.owner = &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
	return errors.Join(uidErr, gidErr)
}

func (s *Server) own(path string) error {
	if s.owner == nil {
		return nil
	}
	return os.Chown(path, int(s.owner.Uid), int(s.owner.Gid))
}

// WriteFile gives the server a file in its folder.
func (s *Server) WriteFile(name string, content []byte) error {
	path := filepath.Join(s.Dir, name)
	return errors.Join(os.WriteFile(path, content, fs.FileMode(0o600)), s.own(path))
}

// Command returns a command of the server's user in its folder, which does not outlive the tests.
func (s *Server) Command(program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(context.Background(), program, args...)
	cmd.Dir, cmd.SysProcAttr = s.Dir, &syscall.SysProcAttr{Credential: s.owner, Pdeathsig: syscall.SIGQUIT}
	return cmd
}

// Run runs such a command to its end.
func (s *Server) Run(program string, args ...string) error {
	if output, err := s.Command(program, args...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", program, err, output)
	}
	return nil
}

// URL returns a role's way to a database.
func (s *Server) URL(role, database string) string {
	return fmt.Sprintf("postgres://%s@127.0.0.1:%d/%s?sslmode=disable", role, s.Port, database)
}

// Start returns once the server takes connections. Each setting is name=value.
func (s *Server) Start(settings ...string) error {
	args := []string{"-D", "data", "-p", strconv.Itoa(s.Port), "-h", "127.0.0.1", "-k", ""}
	for _, setting := range append([]string{"wal_level=logical", "fsync=off", "max_wal_senders=40", "max_replication_slots=40"}, settings...) {
		args = append(args, "-c", setting)
	}
	log, err := os.OpenFile(filepath.Join(s.Dir, "log"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	process := s.Command(filepath.Join(Bin(), "postgres"), args...)
	process.Stdout, process.Stderr = log, log
	if err := process.Start(); err != nil {
		return err
	}
	exited := make(chan error, 1)
	s.process, s.exited = process, exited
	go func() { exited <- process.Wait() }()
	for {
		conn, err := pgconn.Connect(context.Background(), s.URL("postgres", "postgres"))
		if err == nil {
			return conn.Close(context.Background())
		}
		select {
		case err := <-exited:
			s.process = nil
			return fmt.Errorf("postgres has exited: %w\n%s", err, s.Log())
		case <-time.After(20 * time.Millisecond):
		}
	}
}

// Log returns what the server has logged.
func (s *Server) Log() string {
	text, _ := os.ReadFile(filepath.Join(s.Dir, "log")) // there is none before the first start
	return string(text)
}

// Stop is a fast shutdown, which is clean.
func (s *Server) Stop() { s.signal(syscall.SIGINT) }

// Crash is an immediate shutdown, after which the server recovers from its WAL.
func (s *Server) Crash() { s.signal(syscall.SIGQUIT) }

func (s *Server) signal(signal syscall.Signal) {
	if s.process != nil {
		_ = s.process.Process.Signal(signal) // it may have ended
		<-s.exited
		s.process = nil
	}
}

// Remove ends the server and deletes its folder.
func (s *Server) Remove() error {
	s.Crash()
	return os.RemoveAll(s.Dir)
}
