package sqlitedb

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	modernc "modernc.org/sqlite"

	"github.com/freshet-db/freshet/internal/sqlite"
	"github.com/freshet-db/freshet/internal/value"
)

// Options are the settings of Open. The zero value is the safe default.
type Options struct {
	ReadOnly bool // never change the file, not even its journal mode
	// KeepJournalMode has a file that is not in WAL mode opened read-only, and not switched.
	KeepJournalMode bool
	MustExist       bool          // a missing file is an error that wraps fs.ErrNotExist, and is not created
	Synchronous     string        // OFF, NORMAL, FULL or EXTRA; "" is FULL
	BusyTimeout     time.Duration // the wait for another process's lock; 0 is 5 s
	// Accept, if set, may refuse the file, or one that takes its place, before anything is done to it.
	Accept func(*sqlite.Conn) error
	// CheckDDL, if set, runs after each CREATE, ALTER or DROP in the main schema that is sent through SQL(), in one
	// savepoint with it. It only reads. Its error undoes the statement.
	CheckDDL func(*sqlite.Conn) error
	// Pragmas have the form "name = value" and are applied to every connection. Those that set a
	// file's format (page_size, auto_vacuum) are applied once.
	Pragmas []string
	// Driver opens the connections, and so gives them its functions and collations. Nil is the one
	// registered as "sqlite".
	Driver *modernc.Driver
	// Clock gives the date functions of every connection their time. Nil is the system's.
	Clock func() time.Time
	// ZonelessTimes has a time.Time argument written by value.Zoneless, for a database whose stored times are.
	ZonelessTimes bool
}

const (
	defaultBusyTimeout = 5 * time.Second
	walLimit           = 32 << 20
	syncNormal         = 1 // in WAL mode, only a checkpoint waits for the disk
)

// settings are Options, checked and with their defaults filled in.
type settings struct {
	driver      *modernc.Driver
	busyTimeout time.Duration
	synchronous int      // as SQLite numbers its levels
	defaults    []pragma // each value is as SQLite reports it
	pragmas     []pragma
	format      []pragma
}

func (o Options) settings() (settings, error) {
	s := settings{driver: o.Driver, busyTimeout: cmp.Or(o.BusyTimeout, defaultBusyTimeout)}
	if s.busyTimeout < 0 {
		return s, fmt.Errorf("BusyTimeout %v is negative", o.BusyTimeout)
	}
	s.synchronous = slices.Index([]string{"OFF", "NORMAL", "FULL", "EXTRA"}, strings.ToUpper(cmp.Or(o.Synchronous, "FULL")))
	if s.synchronous < 0 {
		return s, fmt.Errorf("unknown Synchronous %q: use OFF, NORMAL, FULL or EXTRA", o.Synchronous)
	}
	s.defaults = []pragma{
		{"foreign_keys", "1"},
		{"synchronous", fmt.Sprint(s.synchronous)},
		{"fullfsync", "1"}, // only macOS heeds it; there, a plain fsync leaves data in the drive's cache
		{"journal_size_limit", fmt.Sprint(walLimit)},
	}
	for _, text := range o.Pragmas {
		p, ok := parsePragma(text)
		switch {
		case !ok:
			return s, fmt.Errorf(`pragma %q is not of the form "name = value"`, text)
		case p.name == "journal_mode" && is(p.word(), "wal"):
		case p.changesAnswers() != nil:
			return s, p.changesAnswers()
		case refusal(p.name) != "":
			return s, fmt.Errorf("pragma %q is refused: %s", text, refusal(p.name))
		case p.name == "page_size" || p.name == "auto_vacuum":
			s.format = append(s.format, p)
		default:
			s.pragmas = append(s.pragmas, p)
		}
	}
	// Setting auto_vacuum writes the first page, which fixes the page size.
	slices.SortStableFunc(s.format, func(a, b pragma) int { return cmp.Compare(b.name, a.name) })
	if s.driver == nil {
		registered, err := modernc.NewConnector("")
		if err != nil {
			return s, err
		}
		s.driver = registered.Driver().(*modernc.Driver)
	}
	return s, s.checkNames()
}

// checkNames finds a misspelt pragma, which SQLite would ignore.
func (s settings) checkNames() error {
	if len(s.pragmas) == 0 {
		return nil
	}
	conn, err := sqlite.Open(Memory)
	if err != nil {
		return err
	}
	defer conn.Close()
	for _, p := range s.pragmas {
		known, err := conn.Value(`SELECT 1 FROM pragma_pragma_list WHERE name = ?`, value.Text(p.name))
		if err != nil || known.IsNull() {
			return cmp.Or(err, fmt.Errorf("unknown pragma %q", p.name))
		}
	}
	return nil
}

func set(conn *sqlite.Conn, pragmas ...pragma) error {
	for _, p := range pragmas {
		if err := conn.Script("PRAGMA " + p.name + " = " + p.value); err != nil {
			return fmt.Errorf("pragma %s: %w", p.name, err)
		}
	}
	return nil
}

// insist sets pragmas and reads them back, since SQLite passes over one that it cannot apply.
func insist(conn *sqlite.Conn, pragmas ...pragma) error {
	if err := set(conn, pragmas...); err != nil {
		return err
	}
	for _, p := range pragmas {
		got, err := conn.Value("PRAGMA " + p.name)
		if err != nil || got.Text() != p.value {
			return cmp.Or(err, fmt.Errorf("pragma %s is %v and cannot be set to %s", p.name, got, p.value))
		}
	}
	return nil
}
