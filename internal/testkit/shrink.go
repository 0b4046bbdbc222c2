package testkit

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/freshet-db/freshet/internal/mutation"
	"github.com/freshet-db/freshet/internal/stream"
)

// Shrink returns a failure of the same kind from which no step and no row change can be dropped. Its
// steps end by printing the views that are open.
func Shrink(ctx context.Context, f *Failure) *Failure {
	fails := func(steps []stream.Step) bool {
		var smaller *Failure
		if !errors.As(Check(ctx, steps, []Setup{f.Setup}, &Tally{}), &smaller) || smaller.Kind != f.Kind {
			return false
		}
		f = smaller
		return true
	}
	// Most failures need only one view, and finding that out first saves many slow runs.
	for _, view := range slices.Backward(f.Steps) {
		other := func(s stream.Step) bool { return s.Name != "" && s.Kind != stream.Phase && s.Name != view.Name }
		if view.Kind == stream.Watch && strings.Contains(f.Detail, view.SQL) && fails(slices.DeleteFunc(slices.Clone(f.Steps), other)) {
			break
		}
	}
	steps := reduce(f.Steps, fails)
	for i := range steps {
		steps[i].Changes = reduce(steps[i].Changes, func(changes []mutation.Change) bool {
			trial := slices.Clone(steps)
			trial[i].Changes = changes
			return fails(trial)
		})
	}
	reduce(steps, fails)
	for i, step := range f.Steps {
		if step.Kind == stream.Watch && !slices.ContainsFunc(f.Steps[i+1:], func(s stream.Step) bool { return s.Name == step.Name }) {
			f.Steps = append(f.Steps, stream.Step{Kind: stream.Print, Name: step.Name})
		}
	}
	return f
}

// reduce drops ever shorter runs from a list, for as long as what is left still fails.
func reduce[T any](list []T, fails func([]T) bool) []T {
	for run := len(list); run > 0; run /= 2 {
		for end := len(list); end > 0; end -= run {
			if shorter := slices.Concat(list[:max(end-run, 0)], list[end:]); fails(shorter) {
				list = shorter
			}
		}
	}
	return list
}
