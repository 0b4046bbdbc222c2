package engine

import (
	"context"
	"errors"
	"iter"
	"slices"
)

// Step is some views' results at one version.
type Step struct {
	Snapshots []*Snapshot // reused by the next step
	Version   uint64
}

// Steps yields the views' current results, and then yields again whenever any of them differs from what
// it last yielded. It ends when a view or the engine is closed, and after yielding the context's error.
// It yields any other error once, and goes on: after that comes another error or the next good step.
func Steps(ctx context.Context, views ...*View) iter.Seq2[Step, error] {
	return func(yield func(Step, error) bool) {
		f, err := Follow(views...)
		if err != nil {
			yield(Step{}, err)
			return
		}
		defer f.Stop()
		var (
			last    []*Snapshot
			failure error
		)
		for fresh := true; ; fresh = false {
			snapshots, version, err := f.Read(ctx, fresh)
			for i := 0; i < len(snapshots) && err == nil; i++ {
				err = snapshots[i].Err
			}
			switch {
			case errors.Is(err, ErrClosed) || errors.Is(err, ErrViewClosed):
				return
			case err != nil && ctx.Err() != nil:
				yield(Step{}, ctx.Err())
				return
			case err != nil:
				if (failure == nil || failure.Error() != err.Error()) && !yield(Step{}, err) {
					return
				}
			case failure != nil || !slices.EqualFunc(snapshots, last, func(a, b *Snapshot) bool { return !a.Differs(b) }):
				if last = append(last[:0], snapshots...); !yield(Step{snapshots, version}, nil) {
					return
				}
			}
			failure = err
			f.Wait(ctx)
		}
	}
}
