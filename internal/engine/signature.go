package engine

import (
	"context"

	"github.com/freshet-db/freshet/pipeline/plan"
)

// Signature returns the types of a query's parameters and columns. The optional parameters may be NULL. It runs nothing.
func (e *Engine) Signature(ctx context.Context, query string, optional []string) (signature plan.Signature, err error) {
	err = e.current(ctx, func() error {
		signature, err = e.pipeline.Signature(query, optional)
		return err
	})
	return signature, err
}
