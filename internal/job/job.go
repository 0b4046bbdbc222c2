// Package job runs the long work of one process at a time on an engine's file: a persisted view, a
// consumer or a schedule.
package job

import (
	"cmp"
	"context"
	"database/sql"
	"errors"

	"github.com/freshet-db/freshet/internal/engine"
	"github.com/freshet-db/freshet/internal/format"
	"github.com/freshet-db/freshet/internal/lease"
	"github.com/freshet-db/freshet/storage/sqlitedb"
)

// Job is work under a lease.
type Job struct {
	*lease.Lease
	parts []format.Part
}

// Run creates the parts that the file lacks, waits for the lease, and runs work until ctx ends, the
// engine closes or the lease is lost. It returns which of those it was, or work's own error.
func Run(ctx context.Context, e *engine.Engine, terms lease.Terms, parts []format.Part, work func(context.Context, Job) error) error {
	file := e.File()
	if file == nil {
		return engine.ErrNoSQL
	}
	if err := terms.Check(); err != nil {
		return err
	}
	terms.Log = e.Logger()
	return e.Attend(ctx, func(ctx context.Context) error {
		err := sqlitedb.ErrBusy
		for errors.Is(err, sqlitedb.ErrBusy) {
			err = format.Install(ctx, file, append([]format.Part{format.Leases}, parts...)...)
		}
		if err != nil {
			return cmp.Or(context.Cause(ctx), err)
		}
		return lease.Run(ctx, file, terms, func(ctx context.Context, l *lease.Lease) error { return work(ctx, Job{l, parts}) })
	})
}

// Update is the lease's Update. It also stops a job whose tables a newer release has taken over.
func (j Job) Update(ctx context.Context, fn func(context.Context, *sql.Tx) error) error {
	return j.Lease.Update(ctx, func(ctx context.Context, tx *sql.Tx) error {
		for _, p := range j.parts {
			if _, err := p.Present(ctx, tx); err != nil {
				return err
			}
		}
		return fn(ctx, tx)
	})
}
