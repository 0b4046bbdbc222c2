package ivm

import (
	"context"
	"errors"
	"iter"

	"github.com/freshet-db/freshet/internal/engine"
)

// AnyView is a *View of any row type.
type AnyView interface {
	inner() *engine.View
	// advance returns the Update that follows last, which is nil or an earlier result of its own.
	advance(ctx context.Context, last any, step engine.Step, at int) (any, error)
}

func (v *View[T]) inner() *engine.View { return v.view }

func (v *View[T]) advance(ctx context.Context, last any, step engine.Step, at int) (any, error) {
	previous, _ := last.(Update[T])
	return previous.next(ctx, step, at)
}

// Step is several views at one version of the database. [View.In] gives each one's part.
type Step struct{ updates map[AnyView]any }

// In returns the view's update in a step. It has no changes if only other views have. It is the zero
// Update if the view is not among those followed.
func (v *View[T]) In(step Step) Update[T] {
	update, _ := step.updates[v].(Update[T])
	return update
}

// Together follows views of one database as [View.Updates] follows one. Each step shows all of them at
// one version, so a total always agrees with the list beside it. Closing any of them ends the loop.
func Together(ctx context.Context, views ...AnyView) iter.Seq2[Step, error] {
	return func(yield func(Step, error) bool) {
		inner := make([]*engine.View, len(views))
		for i, v := range views {
			inner[i] = v.inner()
		}
		var last Step
		for read, err := range engine.Steps(ctx, inner...) {
			step := Step{map[AnyView]any{}}
			for i := 0; i < len(views) && err == nil; i++ {
				step.updates[views[i]], err = views[i].advance(ctx, last.updates[views[i]], read, i)
				if errors.Is(inner[i].Engine().OrClosed(err), ErrClosed) {
					return
				}
			}
			if err == nil {
				last = step
			} else {
				step = Step{}
			}
			if !yield(step, err) || err != nil && errors.Is(err, ctx.Err()) {
				return
			}
		}
	}
}
