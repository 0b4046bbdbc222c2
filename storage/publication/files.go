package publication

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/gofrs/flock"

	"github.com/freshet-db/freshet/internal/sqlite"
)

// ErrRunning means that a publisher has the file open.
var ErrRunning = errors.New("a publisher is running on the file")

const infix = "-publisher-"

// besideName matches what follows the infix, also in a copy that a crash left half saved.
var besideName = regexp.MustCompile(`^([0-9a-f]{16}\.lock|[^.]+\.saved(-[0-9]+)?)$`)

// SavedPath returns where a stopped publisher keeps its copy of the tables of the database at path.
func SavedPath(path, stream string) string { return path + infix + stream + ".saved" }

func lockPath(path string, claim int64) string {
	return fmt.Sprintf("%s%s%016x.lock", path, infix, claim)
}

// Lock shows every process that the publisher that made a claim still has the database open.
// The operating system releases it in a crash.
type Lock struct {
	Claim int64
	file  *flock.Flock
}

// NewLock takes the lock of a new claim on the database at path.
func NewLock(path string) (*Lock, error) {
	const readable = 0o644 // it is empty, and whoever takes a position has to open it
	claim := randomID()
	l := &Lock{claim, flock.New(lockPath(path, claim), flock.SetPermissions(readable))}
	if err := l.file.Lock(); err != nil {
		return nil, err
	}
	_ = os.Chmod(l.file.Path(), readable) // whatever the umask; some filesystems have no modes
	return l, nil
}

// Visible reports whether the lock's file is still there for others to find.
func (l *Lock) Visible() bool {
	_, err := os.Stat(l.file.Path())
	return err == nil
}

// Release gives the lock up. It does nothing to a nil Lock.
func (l *Lock) Release() {
	if l != nil {
		_ = l.file.Close()
		_ = os.Remove(l.file.Path()) // or else the next claim does
	}
}

// Running reports whether the publisher of any claim still has the database at path open.
func (s *State) Running(path string) (bool, error) {
	for _, stream := range s.Streams {
		if held, err := Held(lockPath(path, stream.Claim)); held || err != nil {
			return held, err
		}
	}
	return false, nil
}

// Held reports whether a file is locked. The probe is a shared lock, so that two probes do not see each other.
func Held(path string) (bool, error) {
	probe := flock.New(path, flock.SetFlag(os.O_RDONLY))
	free, err := probe.TryRLock()
	_ = probe.Close()
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return !free && err == nil, err
}

// Discard removes the files that a stream's last publisher left beside the database at path, and the locks of
// crashed ones that the table does not name. It needs a write transaction, so that no lock is being taken.
func (s *Stream) Discard(path string) error {
	_ = os.Remove(lockPath(path, s.Claim)) // Windows refuses while a replaced publisher holds it, which then removes it
	return removeBeside(path, func(file string) bool {
		if strings.HasSuffix(file, ".lock") {
			held, err := Held(file)
			return !held && err == nil
		}
		return strings.HasPrefix(file, SavedPath(path, s.Name))
	})
}

// Remove ends the publication of the database at path to a stream, inside a write transaction.
// It reports whether there was one.
func Remove(conn *sqlite.Conn, path, name string) (found bool, err error) {
	s, err := Read(conn)
	if err != nil {
		return false, err
	}
	stream := s.Find(name)
	if stream == nil { // its files outlast the loss of the table
		return false, (&Stream{Name: name}).Discard(path)
	}
	if err := stream.Discard(path); err != nil {
		return true, err
	}
	s.Streams = slices.DeleteFunc(s.Streams, func(other Stream) bool { return other.Name == name })
	return true, s.Write(conn)
}

// RemoveAll ends every publication of the database at path, inside a write transaction.
func RemoveAll(conn *sqlite.Conn, path string) error {
	s, err := Read(conn)
	if err != nil {
		return err
	}
	running, err := s.Running(path)
	if err != nil {
		return err
	}
	if running {
		return ErrRunning
	}
	return errors.Join(new(State).Write(conn), removeBeside(path, func(string) bool { return true }))
}

func removeBeside(path string, chosen func(file string) bool) error {
	entries, err := os.ReadDir(filepath.Dir(path))
	for _, entry := range entries {
		file := filepath.Join(filepath.Dir(path), entry.Name())
		rest, ok := strings.CutPrefix(file, path+infix)
		if !ok || !besideName.MatchString(rest) || !chosen(file) {
			continue
		}
		if failed := os.Remove(file); !errors.Is(failed, fs.ErrNotExist) { // a publisher that is leaving may have come first
			err = errors.Join(err, failed)
		}
	}
	return err
}
