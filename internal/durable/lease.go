package durable

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"time"

	"github.com/freshet-db/freshet/storage/sqlitedb"
)

// Errors of leases.
var (
	ErrLeadershipLost = errors.New("leadership lost: another process has taken over the lease")
	ErrRunning        = errors.New("it is running: stop it first")
)

// DefaultLifetime is how long a job waits for a holder that has died, unless its user says otherwise.
const DefaultLifetime = 15 * time.Second

const pollEvery = 100 * time.Millisecond // of those who wait; a poll only reads

// Lease is one process's right to run a job.
//
// Time decides only when a lease may be taken over. What keeps the old holder from committing is the
// fence: its transactions check that the lease still names it, and so does not depend on any clock.
type Lease struct {
	job    Job
	db     *sqlitedb.DB
	holder string
}

func (l *Lease) acquire(ctx context.Context) error {
	o := &observer{job: l.job}
	warned := false
	for {
		err := o.vacant(ctx, l.db.SQL())
		if err == nil {
			err = l.db.Update(ctx, func(ctx context.Context, tx *sql.Tx) error { return l.take(ctx, tx, o) })
		}
		if !errors.Is(err, ErrRunning) && !errors.Is(err, sqlitedb.ErrBusy) {
			return err
		}
		if !warned && o.ahead() {
			warned = true
			l.job.Log.Warn("freshet: a lease's expiry is ahead of this clock; it will be taken over unless it is renewed",
				"lease", l.job.Name, "expires", time.UnixMilli(o.seen.expires), "within", o.lifetime())
		}
		if err := SystemClock.Sleep(ctx, min(pollEvery, l.renewEvery())); err != nil {
			return err
		}
	}
}

func (l *Lease) take(ctx context.Context, tx *sql.Tx, o *observer) error {
	if err := Leases.Ensure(ctx, tx); err != nil {
		return err
	}
	if err := o.vacant(ctx, tx); err != nil {
		return err
	}
	_, err := tx.ExecContext(ctx, `REPLACE INTO main._freshet_lease VALUES (?, ?, ?)`, l.job.Name, l.holder, l.expiry())
	return err
}

func (l *Lease) expiry() int64 { return l.job.Clock.Now().Add(l.job.Lifetime).UnixMilli() }

func (l *Lease) renewEvery() time.Duration { return max(l.job.Lifetime/3, time.Millisecond) }

// renew keeps the lease until ctx ends, or returns why it cannot.
func (l *Lease) renew(ctx context.Context) error {
	for l.job.Clock.Sleep(ctx, l.renewEvery()) == nil {
		err := l.fenced(ctx, l.extend)
		if err != nil { // a long writer or a full disk holds up rivals too, so only a takeover ends the lease
			err = l.Check(ctx, l.db.SQL())
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (l *Lease) extend(ctx context.Context, tx *sql.Tx) error {
	_, err := tx.ExecContext(ctx, `UPDATE main._freshet_lease SET expires = ? WHERE name = ?`, l.expiry(), l.job.Name)
	return err
}

// release gives the lease up. If that fails, it runs out by itself.
func (l *Lease) release(ctx context.Context) {
	const timeout = 5 * time.Second
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), timeout)
	defer cancel()
	_, _ = l.db.SQL().ExecContext(ctx, `DELETE FROM main._freshet_lease WHERE name = ? AND holder = ?`, l.job.Name, l.holder)
}

// Check returns ErrLeadershipLost if the lease has been taken over. In a write transaction, the answer
// holds until that ends.
func (l *Lease) Check(ctx context.Context, q Querier) error {
	var held bool
	err := q.QueryRowContext(ctx, `SELECT count(*) FROM main._freshet_lease WHERE name = ? AND holder = ?`, l.job.Name, l.holder).Scan(&held)
	if err == nil && !held {
		return ErrLeadershipLost
	}
	return err
}

// Update runs fn in a write transaction that commits only while the lease is held, and no newer release
// has upgraded the job's tables. It outwaits other processes' locks, so fn runs at most once.
func (l *Lease) Update(ctx context.Context, fn func(context.Context, *sql.Tx) error) error {
	return l.fenced(ctx, func(ctx context.Context, tx *sql.Tx) error {
		for _, p := range l.job.Parts {
			if _, err := p.Present(ctx, tx); err != nil {
				return err
			}
		}
		return fn(ctx, tx)
	})
}

func (l *Lease) fenced(ctx context.Context, fn func(context.Context, *sql.Tx) error) error {
	for {
		var fenced error
		err := l.db.Update(ctx, func(ctx context.Context, tx *sql.Tx) error {
			fenced = l.Check(ctx, tx)
			if fenced != nil {
				return fenced
			}
			began := l.job.Clock.Now()
			if err := fn(ctx, tx); err != nil || l.job.Clock.Now().Sub(began) < l.renewEvery() {
				return err
			}
			return l.extend(ctx, tx) // fn has kept renewal waiting, and a rival may get the lock next
		})
		if !errors.Is(fenced, sqlitedb.ErrBusy) {
			return cmp.Or(fenced, err)
		}
	}
}
