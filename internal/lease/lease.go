// Package lease lets one process at a time do a named job on a SQLite file.
//
// Time decides only when a lease may be taken over. What keeps the old holder from committing is the
// fence: its transactions check that the lease still names it, and so does not depend on any clock.
package lease

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/freshet-db/freshet/internal/clock"
	"github.com/freshet-db/freshet/internal/format"
	"github.com/freshet-db/freshet/storage/sqlitedb"
)

// Errors of leases.
var (
	ErrLeadershipLost = errors.New("leadership lost: another process has taken over the lease")
	ErrHeld           = errors.New("it is running: stop it first")
)

// DefaultLifetime is how long a job waits for a holder that has died, unless its user says otherwise.
const DefaultLifetime = 15 * time.Second

const pollEvery = 100 * time.Millisecond // of those who wait; a poll only reads

// Terms say which lease to hold, and how.
type Terms struct {
	Name     string        // "kind/name", such as "view/low-stock"
	Lifetime time.Duration // it is renewed three times in each
	Clock    *clock.Clock  // nil is clock.System
	Log      *slog.Logger  // nil is slog.Default()
}

// Check returns an error if no lease can be held on these terms.
func (t Terms) Check() error {
	if t.Lifetime <= 0 {
		return fmt.Errorf("a lease's lifetime must be positive, not %v", t.Lifetime)
	}
	return nil
}

// Lease is one holder's tenure.
type Lease struct {
	terms  Terms
	db     *sqlitedb.DB
	holder string
}

// Run waits for the lease, holds it while work runs, and then releases it. If the lease is taken over,
// work's context ends and Run returns ErrLeadershipLost. If ctx ends, Run returns the cause.
func Run(ctx context.Context, db *sqlitedb.DB, terms Terms, work func(context.Context, *Lease) error) (err error) {
	if err := terms.Check(); err != nil {
		return err
	}
	if db.ReadOnly() {
		return sqlitedb.ErrReadOnly
	}
	terms.Clock = cmp.Or(terms.Clock, clock.System)
	terms.Log = cmp.Or(terms.Log, slog.Default())
	l := &Lease{terms, db, newHolder(terms.Lifetime)}
	if err := l.acquire(ctx); err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	// Renewal outlasts ctx, since work may take a while to stop.
	renewing, stopRenewing := context.WithCancel(context.WithoutCancel(ctx))
	ctx, lose := context.WithCancelCause(ctx)
	var renewer sync.WaitGroup
	renewer.Go(func() { lose(l.renew(renewing)) })
	defer func() {
		stopRenewing()
		renewer.Wait()
		l.release(ctx)
	}()
	if err = work(ctx, l); err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	return nil
}

func (l *Lease) acquire(ctx context.Context) error {
	o := &observer{terms: l.terms}
	warned := false
	for {
		err := o.vacant(ctx, l.db.SQL())
		if err == nil {
			err = l.db.Update(ctx, func(ctx context.Context, tx *sql.Tx) error { return l.take(ctx, tx, o) })
		}
		if !errors.Is(err, ErrHeld) && !errors.Is(err, sqlitedb.ErrBusy) {
			return err
		}
		if !warned && o.ahead() {
			warned = true
			l.terms.Log.Warn("freshet: a lease's expiry is ahead of this clock; it will be taken over unless it is renewed",
				"lease", l.terms.Name, "expires", time.UnixMilli(o.seen.expires), "within", o.lifetime())
		}
		if err := clock.System.Sleep(ctx, min(pollEvery, l.renewEvery())); err != nil {
			return err
		}
	}
}

func (l *Lease) take(ctx context.Context, tx *sql.Tx, o *observer) error {
	if err := format.Leases.Ensure(ctx, tx); err != nil {
		return err
	}
	if err := o.vacant(ctx, tx); err != nil {
		return err
	}
	_, err := tx.ExecContext(ctx, `REPLACE INTO main._freshet_lease VALUES (?, ?, ?)`, l.terms.Name, l.holder, l.expiry())
	return err
}

func (l *Lease) expiry() int64 { return l.terms.Clock.Now().Add(l.terms.Lifetime).UnixMilli() }

func (l *Lease) renewEvery() time.Duration { return max(l.terms.Lifetime/3, time.Millisecond) }

// renew keeps the lease until ctx ends, or returns why it cannot.
func (l *Lease) renew(ctx context.Context) error {
	for l.terms.Clock.Sleep(ctx, l.renewEvery()) == nil {
		err := l.Update(ctx, l.extend)
		if err != nil { // a long writer or a full disk holds up rivals too, so only a takeover ends the tenure
			err = l.Check(ctx, l.db.SQL())
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (l *Lease) extend(ctx context.Context, tx *sql.Tx) error {
	_, err := tx.ExecContext(ctx, `UPDATE main._freshet_lease SET expires = ? WHERE name = ?`, l.expiry(), l.terms.Name)
	return err
}

// release gives the lease up. If that fails, it runs out by itself.
func (l *Lease) release(ctx context.Context) {
	const patience = 5 * time.Second
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), patience)
	defer cancel()
	_, _ = l.db.SQL().ExecContext(ctx, `DELETE FROM main._freshet_lease WHERE name = ? AND holder = ?`, l.terms.Name, l.holder)
}

// Check returns ErrLeadershipLost if the lease has been taken over. In a write transaction, the answer
// holds until that ends.
func (l *Lease) Check(ctx context.Context, q format.Querier) error {
	var held bool
	err := q.QueryRowContext(ctx, `SELECT count(*) FROM main._freshet_lease WHERE name = ? AND holder = ?`, l.terms.Name, l.holder).Scan(&held)
	if err == nil && !held {
		return ErrLeadershipLost
	}
	return err
}

// Update runs fn in a write transaction that commits only while the lease is held. It outwaits other
// processes' locks, so fn runs at most once.
func (l *Lease) Update(ctx context.Context, fn func(context.Context, *sql.Tx) error) error {
	for {
		var fenced error
		err := l.db.Update(ctx, func(ctx context.Context, tx *sql.Tx) error {
			if fenced = l.Check(ctx, tx); fenced != nil {
				return fenced
			}
			began := l.terms.Clock.Now()
			if err := fn(ctx, tx); err != nil || l.terms.Clock.Now().Sub(began) < l.renewEvery() {
				return err
			}
			return l.extend(ctx, tx) // fn has kept renewal waiting, and a rival may get the lock next
		})
		if !errors.Is(fenced, sqlitedb.ErrBusy) {
			return cmp.Or(fenced, err)
		}
	}
}

// WhileVacant runs fn in a write transaction that also removes the lease, so that its last holder cannot
// commit even if it wakes up. It returns ErrHeld if the lease is live. If the expiry lies too far ahead to
// tell, it waits a lifetime at most for a renewal.
func WhileVacant(ctx context.Context, db format.Database, name string, c *clock.Clock, fn func(context.Context, *sql.Tx) error) error {
	o := &observer{terms: Terms{Name: name, Lifetime: DefaultLifetime, Clock: c}}
	err := o.vacant(ctx, db.SQL())
	for first := o.seen; errors.Is(err, ErrHeld) && o.ahead() && o.seen == first; {
		if err := clock.System.Sleep(ctx, pollEvery); err != nil {
			return err
		}
		err = o.vacant(ctx, db.SQL())
	}
	if err != nil {
		return err
	}
	return db.Update(ctx, func(ctx context.Context, tx *sql.Tx) error {
		if err := o.vacant(ctx, tx); err != nil {
			return err
		}
		if o.seen != (tenure{}) { // otherwise the file may lack the table
			if _, err := tx.ExecContext(ctx, `DELETE FROM main._freshet_lease WHERE name = ?`, name); err != nil {
				return err
			}
		}
		return fn(ctx, tx)
	})
}
