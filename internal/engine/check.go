package engine

import (
	"context"
	"fmt"
)

// Check returns the number of a query's parameters and its columns, or why no view of it could be opened. It runs nothing.
func (e *Engine) Check(ctx context.Context, query string) (params int, columns *Columns, err error) {
	err = e.current(ctx, func() error {
		q, err := e.pipeline.Prepare(query)
		if err != nil {
			return err
		}
		if err := e.unsupportedLocked(q); err != nil && !e.mayRerunLocked() {
			return fmt.Errorf("%w: %w", ErrNotIncremental, err)
		}
		params, columns = len(q.Params), columnsOf(q)
		return nil
	})
	return params, columns, err
}

// CheckArgs returns the error that Watch would give for a query and its arguments before running it.
func (e *Engine) CheckArgs(ctx context.Context, query string, given []any) error {
	args, err := convert(given)
	if err != nil {
		return err
	}
	return e.current(ctx, func() error {
		q, err := e.pipeline.Prepare(query)
		if err == nil {
			_, err = args.arrange(q.Statement)
		}
		return err
	})
}
