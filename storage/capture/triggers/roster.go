package triggers

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"sync"

	"github.com/gofrs/flock"

	"github.com/freshet-db/freshet/internal/value"
)

// tableID stands for a table's name, in a form that fits in a file name.
type tableID [12]byte

type tableSet map[tableID]bool

func idOf(table string) tableID {
	sum := sha256.Sum256([]byte(value.Lower(table)))
	return tableID(sum[:])
}

// roster is a folder beside the database that lists the running engines and the tables that they want.
// Each engine holds an operating system lock on an empty file, which a crash releases, and has another
// empty file, ENGINE.TABLE, for each table. The folder exists only while it has entries.
type roster struct {
	dir      string
	database fs.FileInfo
}

var rosterEntry = regexp.MustCompile(`^([A-Z2-7]{26,})(?:\.([0-9a-f]{24}))?$`)

func rosterOf(path string) (roster, error) {
	path, err := filepath.EvalSymlinks(path)
	if err == nil && !filepath.IsAbs(path) {
		var cwd string // it may have been reached through a link, which a leading ".." must not undo
		if cwd, err = os.Getwd(); err == nil {
			cwd, err = filepath.EvalSymlinks(cwd)
			path = filepath.Join(cwd, path)
		}
	}
	if err != nil {
		return roster{}, err
	}
	info, err := os.Stat(path)
	return roster{path + "-freshet", info}, err
}

// join adds an engine to the roster.
func (r roster) join() (s *seat, err error) {
	s = &seat{roster: r}
	// Until the lock is held, another engine may sweep away the file, or the empty folder.
	for range 100 {
		if s.lock, err = r.tryJoin(); !errors.Is(err, fs.ErrNotExist) {
			break
		}
	}
	return s, err
}

func (r roster) tryJoin() (*flock.Flock, error) {
	if err := os.Mkdir(r.dir, 0o700); err == nil {
		share(r.dir, r.database)
	} else if !errors.Is(err, fs.ErrExist) {
		return nil, err
	}
	lock := flock.New(filepath.Join(r.dir, rand.Text()))
	if err := lock.Lock(); err != nil {
		return nil, err
	}
	share(lock.Path(), r.database)
	if _, err := os.Stat(lock.Path()); err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	return lock, nil
}

// attendance counts the running engines and returns the tables that they want. It sweeps away what
// the others left behind.
func (r roster) attendance() (engines int, wanted tableSet, err error) {
	wanted = tableSet{}
	entries, err := os.ReadDir(r.dir)
	if errors.Is(err, fs.ErrNotExist) {
		return 0, wanted, nil
	}
	running := map[string]bool{}
	for _, entry := range entries { // sorted, so an engine comes before its tables
		path, parts := filepath.Join(r.dir, entry.Name()), rosterEntry.FindStringSubmatch(entry.Name())
		switch {
		case parts == nil:
		case parts[2] == "":
			if running[parts[1]] = isHeld(path); running[parts[1]] {
				engines++
			}
		case running[parts[1]]:
			id, _ := hex.DecodeString(parts[2])
			wanted[tableID(id)] = true
		default:
			// A listing can miss an engine that joined while it was being made.
			if !isHeld(filepath.Join(r.dir, parts[1])) {
				_ = os.Remove(path)
			}
		}
	}
	if engines == 0 {
		_ = os.Remove(r.dir) // fails, as it should, if an engine has joined since
	}
	return engines, wanted, err
}

// isHeld reports whether an engine may be holding its lock file, and removes the file if not.
// The probe is a shared lock, so that two probes do not take each other for the engine.
func isHeld(path string) bool {
	probe := flock.New(path, flock.SetFlag(os.O_RDONLY))
	if free, err := probe.TryRLock(); !free {
		return !errors.Is(err, fs.ErrNotExist)
	}
	// Removing it under the lock lets an engine that was about to take it notice. Windows removes
	// only a file that nobody has open, which serves as well.
	err := os.Remove(path)
	_ = probe.Close()
	if err != nil {
		_ = os.Remove(path)
	}
	return false
}

// seat is one engine's entry in the roster.
type seat struct {
	roster roster

	mu     sync.Mutex
	lock   *flock.Flock
	tables tableSet
	left   bool
}

// announce lists the tables that wanted returns, and passes on its other result. It calls wanted
// itself so that an older list never overwrites a newer one.
func (s *seat) announce(wanted func() (tableSet, int)) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.left {
		return 0, ErrClosed
	}
	tables, edits := wanted()
	if _, err := os.Stat(s.lock.Path()); errors.Is(err, fs.ErrNotExist) { // someone cleaned up around the database
		again, err := s.roster.join()
		if err != nil {
			return 0, err
		}
		_ = s.lock.Close()
		s.lock, s.tables = again.lock, nil
	}
	path := func(id tableID) string { return s.lock.Path() + "." + hex.EncodeToString(id[:]) }
	for id := range tables {
		if !s.tables[id] {
			if err := os.WriteFile(path(id), nil, 0o600); err != nil {
				return 0, err
			}
		}
	}
	for id := range s.tables {
		if !tables[id] {
			_ = os.Remove(path(id))
		}
	}
	s.tables = tables
	return edits, nil
}

// wanted returns the tables that this engine and the others have announced.
func (s *seat) wanted() (tableSet, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.left {
		return nil, ErrClosed
	}
	_, wanted, err := s.roster.attendance()
	return wanted, err
}

// leave releases the lock and sweeps the engine's files away.
func (s *seat) leave() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.left {
		return ErrClosed
	}
	s.left = true
	err := s.lock.Close()
	_, _, sweeping := s.roster.attendance()
	return errors.Join(err, sweeping)
}
