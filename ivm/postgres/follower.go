package postgres

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/freshet-db/freshet/internal/engine"
	"github.com/freshet-db/freshet/internal/sqlite"
	"github.com/freshet-db/freshet/ivm"
	"github.com/freshet-db/freshet/ivm/internal/replication"
	"github.com/freshet-db/freshet/ivm/postgres/internal/catalog"
	"github.com/freshet-db/freshet/ivm/postgres/internal/rows"
	"github.com/freshet-db/freshet/ivm/postgres/internal/server"
	"github.com/freshet-db/freshet/storage/mirror"
)

// Follower keeps copies of tables of a Postgres database. It is safe for concurrent use.
type Follower struct {
	options Options
	config  *pgx.ConnConfig
	copy    *replication.Copy
	log     *slog.Logger
	loop    replication.Loop

	// These are the loop's.
	stored  checkpoint
	stale   bool     // the copies must be made again, whatever the slot says
	started bool     // a table that cannot be followed is now left out, and is no longer an error
	yields  int      // how many copies in a row have given way to a migration
	first   *session // opened by Follow, for the first attempt

	// Each Sync takes the next number, and waits until that has been answered.
	asked, answered atomic.Uint64
	asking          chan struct{}

	mu     sync.Mutex // covers status; only the loop writes
	status Status
}

// Status is how a follower is doing.
type Status struct {
	// Position is the place in Postgres's WAL before which every commit shows, such as 0/16B3748.
	Position string
	// Lag is how long the last transaction took from its commit to here. It compares two machines' clocks.
	Lag time.Duration
	// Rows counts the changes applied since Follow, and Copies the times that the tables were copied.
	Rows, Copies int64
	// Slot is the replication slot's name, and Held the bytes of WAL that it kept on the server a moment ago.
	Slot string
	Held int64
	// Err is why the follower has stopped, is held up, or has left a table out.
	Err error
}

// Follow starts a follower of the database at a URL, and returns once it shows every commit that came before the
// call. The context bounds only that. What the URL leaves out comes from the PG variables and the password file.
//
// From then on it outlasts restarts, migrations and a lost slot, and copies the tables again where it must. A
// table that can no longer be followed is left out, and its views fail, until it can.
func Follow(ctx context.Context, url string, options Options) (_ *Follower, err error) {
	f := &Follower{asking: make(chan struct{}, 1)}
	f.options, err = options.checked()
	if err != nil {
		return nil, err
	}
	f.config, err = server.ParseConfig(url)
	if err != nil {
		return nil, err
	}
	zoneless := engine.OptionOf[ivm.Option](func(c *engine.Config) error {
		c.ZonelessTimes = true
		return nil
	})
	f.copy, err = replication.OpenCopy(ctx, options.Path, append(slices.Clone(f.options.Options), zoneless), f.stored.decode)
	if err != nil {
		return nil, err
	}
	e := engine.Of(f.copy.DB)
	f.log = e.Logger()
	if err := f.openFirst(ctx); err != nil {
		return nil, errors.Join(err, f.copy.Finish(err), f.copy.DB.Close())
	}
	f.loop.Subject, f.loop.Costly = "following Postgres", isCostly
	f.loop.Start(e, f.log, f.attempt, f.copy.Finish)
	if err := f.Sync(ctx); err != nil {
		_ = f.Close() // it would repeat err
		return nil, err
	}
	return f, nil
}

// openFirst returns every error that the user has to mend, where the loop would wait for that.
func (f *Follower) openFirst(ctx context.Context) (err error) {
	for {
		f.first, err = f.open(ctx)
		code := server.Code(err)
		if !errors.Is(err, catalog.ErrChanged) && !errors.Is(err, errYielded) && code != server.LockNotAvailable && code != server.ObjectInUse {
			f.started = true
			return err
		}
		f.noteMisfit(err)
		if stopped := replication.Sleep(ctx, replication.RetryAfter); stopped != nil {
			return errors.Join(stopped, err)
		}
	}
}

// attempt follows for as long as one session lasts. A nil result asks for another at once.
func (f *Follower) attempt(ctx context.Context) (err error) {
	s := f.first
	f.first = nil
	if s == nil {
		s, err = f.open(ctx)
	}
	if err != nil {
		f.noteMisfit(err)
		return classify(err)
	}
	defer s.close()
	err = s.tail(ctx)
	if !f.noteMisfit(err) {
		return classify(err)
	}
	f.log.Info("freshet: copying the tables again", "cause", err)
	return nil
}

// noteMisfit reports whether an error means that the copies must be made again. A numeric that does not fit
// may be gone by now, and would otherwise be sent at every start.
func (f *Follower) noteMisfit(err error) bool {
	if errors.Is(err, rows.ErrCollision) {
		f.stored.Salt++
	}
	misfit := errors.Is(err, catalog.ErrChanged) || errors.Is(err, errGap) || errors.Is(err, mirror.ErrAltered) || errors.Is(err, ErrInexact)
	f.stale = f.stale || misfit
	return misfit
}

// classify has the loop try again after anything that Postgres, or whoever runs it, may mend.
func classify(err error) error {
	if _, local := errors.AsType[*sqlite.Error](err); local || errors.Is(err, mirror.ErrShared) || errors.Is(err, ErrInexact) {
		return err
	}
	return replication.Transient(err)
}

// DB returns the follower's database, to watch and to serve. It refuses writes to followed tables, and may have
// local tables besides.
func (f *Follower) DB() *ivm.DB { return f.copy.DB }

// Sync returns once the follower shows every commit that finished before the call, whichever connection made it.
// Calls at the same time share their round trips.
func (f *Follower) Sync(ctx context.Context) error {
	number := f.asked.Add(1)
	select {
	case f.asking <- struct{}{}:
	default:
	}
	return f.loop.Await(ctx, func() (bool, error) { return f.answered.Load() >= number, nil })
}

// Status reports the follower's position, and what its slot holds.
func (f *Follower) Status() Status {
	f.mu.Lock()
	defer f.mu.Unlock()
	status := f.status
	status.Err = cmp.Or(f.loop.Err(), status.Err)
	return status
}

func (f *Follower) report(change func(*Status)) {
	f.mu.Lock()
	defer f.mu.Unlock()
	change(&f.status)
}

// Done is closed when the follower has stopped. Close then tells why. Until then, its views keep their last state.
func (f *Follower) Done() <-chan struct{} { return f.loop.Done() }

// Close stops the follower and closes its database. Without a named slot it leaves nothing on the server. It
// returns the error that had stopped the follower, if any, and may be called twice.
func (f *Follower) Close() error { return errors.Join(f.loop.Halt(), f.copy.DB.Close()) }

// costly is a failure in the course of a copy.
type costly struct{ error }

func (c costly) Unwrap() error { return c.error }

func isCostly(err error) bool { return errors.As(err, &costly{}) }
