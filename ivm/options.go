package ivm

import (
	"database/sql/driver"
	"fmt"
	"log/slog"
	"strings"
	"time"

	modernc "modernc.org/sqlite"

	"github.com/freshet-db/freshet/internal/engine"
	"github.com/freshet-db/freshet/internal/sqlite"
	"github.com/freshet-db/freshet/internal/value"
	"github.com/freshet-db/freshet/storage"
	"github.com/freshet-db/freshet/storage/sqlitedb"
)

// Option changes a default of Open or OpenMemory.
type Option struct{ setting }

type setting = engine.Setting

func configure(options []Option) (config engine.Config, err error) {
	for _, option := range options {
		if err := config.Apply(option.setting); err != nil {
			return config, err
		}
	}
	if config.Driver != nil {
		err = sqlite.Inherit(config.Driver)
	}
	return config, err
}

func set(change func(*engine.Config)) Option {
	return engine.OptionOf[Option](func(c *engine.Config) error {
		change(c)
		return nil
	})
}

// ReadOnly leaves the file untouched. If it is not in WAL mode, its views are rerun after each commit.
func ReadOnly() Option { return set(func(c *engine.Config) { c.ReadOnly = true }) }

// MustExist makes a missing file an error, which wraps fs.ErrNotExist.
func MustExist() Option { return set(func(c *engine.Config) { c.MustExist = true }) }

// Synchronous sets durability: "OFF", "NORMAL", "FULL" (the default) or "EXTRA".
func Synchronous(level string) Option { return set(func(c *engine.Config) { c.Synchronous = level }) }

// BusyTimeout bounds the wait for another process's lock. The default is 5 seconds.
func BusyTimeout(d time.Duration) Option { return set(func(c *engine.Config) { c.BusyTimeout = d }) }

// Pragma applies a pragma, such as "cache_size = -64000", to every connection. One that would make views
// disagree with SQLite, such as case_sensitive_like, is refused, and the error says what to use instead.
func Pragma(assignment string) Option {
	return engine.OptionOf[Option](func(c *engine.Config) error {
		c.Pragmas = append(c.Pragmas, assignment)
		return sqlitedb.CheckPragma(assignment)
	})
}

// MemoryBudget sets the bytes that the operators of all views may hold together. The default is a quarter
// of what the process may use: the least of GOMEMLIMIT, its cgroup's limit and the RAM. Past the budget,
// the largest state moves to a temporary SQLite database. A view that still does not fit is rerun, or
// fails alone. The rows of results and of the memory store's tables are not counted.
func MemoryBudget(bytes int64) Option {
	return engine.OptionOf[Option](func(c *engine.Config) error {
		if bytes <= 0 {
			return fmt.Errorf("the memory budget must be positive, not %d", bytes)
		}
		c.MemoryBudget = bytes
		return nil
	})
}

// ScratchOnDisk keeps the operators' state in a temporary SQLite database from the start, and not only
// once it exceeds the [MemoryBudget].
func ScratchOnDisk() Option {
	return set(func(c *engine.Config) {
		c.Scratch = func() (storage.Backend, error) { return storage.OpenSQLite(storage.CachedRows) }
	})
}

// NoReruns makes a query that cannot be maintained incrementally fail with [ErrNotIncremental]. SQLite then
// never stands in for operators: readers wait for a build or a push however long it takes, and a view whose
// state fits nowhere fails.
func NoReruns() Option { return set(func(c *engine.Config) { c.NoReruns = true }) }

// Clock gives views, and the date functions of [DB.SQL], their time in place of [time.Now]. It is for tests. A view
// takes in a new time with the next commit or call of Rows. The function must be safe for concurrent use.
func Clock(now func() time.Time) Option { return set(func(c *engine.Config) { c.Clock = now }) }

// RefreshEvery sets how often subscribers get a value that changes with every millisecond, and how often a view that
// is rerun and reads the clock runs. The default is a second.
func RefreshEvery(d time.Duration) Option {
	return engine.OptionOf[Option](func(c *engine.Config) error {
		if d <= 0 {
			return fmt.Errorf("the refresh interval must be positive, not %v", d)
		}
		c.Refresh = d
		return nil
	})
}

// Logger sets where failures in the background are logged. The default is slog.Default.
func Logger(logger *slog.Logger) Option { return set(func(c *engine.Config) { c.Logger = logger }) }

// Function adds a scalar SQL function to this database's views and connections. It takes args arguments,
// or any number if that is negative. It must be deterministic, safe for concurrent use, and must not use the DB.
// A panic in it fails the statement that called it.
//
// Functions and collations that are registered globally with modernc.org/sqlite before Open work too.
func Function(name string, args int, fn func(args []driver.Value) (driver.Value, error)) Option {
	return engine.OptionOf[Option](func(c *engine.Config) error {
		what := name + "()"
		return ownDriver(c).RegisterDeterministicScalarFunction(name, int32(args),
			func(_ *modernc.FunctionContext, args []driver.Value) (_ driver.Value, err error) {
				defer sqlite.Recover(&err, what)
				return fn(args)
			})
	})
}

// Collation adds a collation to this database's views and connections. Texts compare as the bytes of
// their keys do, so strings.ToLower gives one that ignores case, and golang.org/x/text/collate has
// keys for each language. The function must be safe for concurrent use. A panic in it fails the query or
// view that called it, or rolls back the transaction.
func Collation(name string, key func(string) string) Option {
	return engine.OptionOf[Option](func(c *engine.Config) error {
		name := strings.ToUpper(name)
		if _, builtIn := value.Collations(nil)[name]; builtIn {
			return fmt.Errorf("collation %s is SQLite's own, and cannot be replaced", name)
		}
		if c.Collations == nil {
			c.Collations = map[string]*value.Collation{}
		}
		c.Collations[name] = &value.Collation{Name: name, Key: sqlite.NamePanics("collation "+name, key)}
		return ownDriver(c).RegisterCollationUtf8(name, func(a, b string) int { return strings.Compare(key(a), key(b)) })
	})
}

func ownDriver(c *engine.Config) *modernc.Driver {
	if c.Driver == nil {
		c.Driver = &modernc.Driver{}
	}
	return c.Driver
}
