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
	Tags      []any       // of the queries that gave them; reused too
	Version   uint64
}

// Steps yields the views' current results, and then yields again whenever any of them differs from what
// it last yielded, has another tag, or has been synced at a later version.
// It ends when a view or the engine is closed, and after yielding the context's error.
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
			last    Step
			tags    = make([]any, len(views))
			failure error
		)
		for fresh := true; ; fresh = false {
			step, synced, err := readStep(ctx, f, views, fresh, tags)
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
			case failure != nil || synced > last.Version || step.differs(last):
				last = Step{append(last.Snapshots[:0], step.Snapshots...), append(last.Tags[:0], tags...), step.Version}
				if !yield(step, nil) {
					return
				}
			}
			failure = err
			f.Wait(ctx)
		}
	}
}

func (s Step) differs(from Step) bool {
	return !slices.Equal(s.Tags, from.Tags) || !slices.EqualFunc(s.Snapshots, from.Snapshots, func(a, b *Snapshot) bool { return !a.Differs(b) })
}

// readStep also returns the latest version that any of the views was synced at, which the step has reached.
func readStep(ctx context.Context, f *Follower, views []*View, fresh bool, tags []any) (step Step, synced uint64, err error) {
	for again := true; again && err == nil; {
		for i, v := range views {
			tags[i], synced = v.Tag(), max(synced, v.synced.Load())
		}
		step.Snapshots, step.Version, err = f.Read(ctx, fresh)
		again = step.Version < synced // a rerun that was shared began earlier
		for i := 0; i < len(views) && err == nil; i++ {
			err = step.Snapshots[i].Err
			again = again || tags[i] != views[i].Tag()
		}
	}
	step.Tags = tags
	return step, synced, err
}
