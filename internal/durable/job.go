package durable

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/freshet-db/freshet/storage/sqlitedb"
)

// Job is long work that one process at a time does on a file: a persisted view, a consumer or a schedule.
type Job struct {
	Name     string        // of its lease: "kind/name", such as "view/low-stock"
	Parts    []Part        // that it writes to
	Lifetime time.Duration // of its lease, which is renewed three times in each
	Clock    *Clock        // nil is SystemClock
	Log      *slog.Logger  // nil is slog.Default()
}

// Run creates the parts that the file lacks, waits for the lease, holds it while work runs, and then
// releases it. If the lease is taken over, work's context ends and Run returns ErrLeadershipLost. If ctx
// ends, Run returns the cause.
func (j Job) Run(ctx context.Context, db *sqlitedb.DB, work func(context.Context, *Lease) error) error {
	if j.Lifetime <= 0 {
		return fmt.Errorf("a lease's lifetime must be positive, not %v", j.Lifetime)
	}
	j.Clock = cmp.Or(j.Clock, SystemClock)
	j.Log = cmp.Or(j.Log, slog.Default())
	if err := j.install(ctx, db); err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	if db.ReadOnly() {
		return sqlitedb.ErrReadOnly
	}
	l := &Lease{j, db, newHolder(j.Lifetime)}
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
	if err := work(ctx, l); err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	return nil
}

// install outwaits other processes' locks.
func (j Job) install(ctx context.Context, db *sqlitedb.DB) error {
	for {
		err := Install(ctx, db, append([]Part{Leases}, j.Parts...)...)
		if !errors.Is(err, sqlitedb.ErrBusy) {
			return err
		}
	}
}

// WhileStopped runs fn in a write transaction that also removes the lease, so that its last holder cannot
// commit even if it wakes up. It returns ErrRunning if the lease is live. If the expiry lies too far ahead to
// tell, it waits a lifetime at most for a renewal.
func WhileStopped(ctx context.Context, db Database, name string, c *Clock, fn func(context.Context, *sql.Tx) error) error {
	o := &observer{job: Job{Name: name, Lifetime: DefaultLifetime, Clock: c}}
	err := o.vacant(ctx, db.SQL())
	for first := o.seen; errors.Is(err, ErrRunning) && o.ahead() && o.seen == first; {
		if err := SystemClock.Sleep(ctx, pollEvery); err != nil {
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
		if o.seen != (leaseRow{}) { // otherwise the file may lack the table
			if _, err := tx.ExecContext(ctx, `DELETE FROM main._freshet_lease WHERE name = ?`, name); err != nil {
				return err
			}
		}
		return fn(ctx, tx)
	})
}
