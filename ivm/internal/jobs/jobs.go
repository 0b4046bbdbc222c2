// Package jobs ties a durable job to the life of an engine.
package jobs

import (
	"context"

	"github.com/freshet-db/freshet/internal/durable"
	"github.com/freshet-db/freshet/internal/engine"
)

// Run runs a job on an engine's file until ctx ends, the engine closes or the lease is lost. It returns
// which of those it was, or work's own error.
func Run(ctx context.Context, e *engine.Engine, job durable.Job, work func(context.Context, *durable.Lease) error) error {
	file := e.File()
	if file == nil {
		return engine.ErrNoSQL
	}
	job.Log = e.Logger()
	return e.RunUntilClosed(ctx, func(ctx context.Context) error { return job.Run(ctx, file, work) })
}
