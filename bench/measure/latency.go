package measure

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/freshet-db/freshet/bench/workload"
	"github.com/freshet-db/freshet/internal/engine"
	"github.com/freshet-db/freshet/internal/stream"
)

// Latencies gives each view a subscriber on a goroutine of its own, and plays the timed steps until the
// budget is spent. It returns the time from a commit until a subscriber held its changes, for each that did.
// A step waits for the subscribers of the one before, so that none skips a version.
func Latencies(ctx context.Context, setup Setup, script *workload.Script, budget time.Duration) ([]time.Duration, error) {
	s, err := Warmed(ctx, setup, script)
	if err != nil {
		return nil, err
	}
	defer s.Close()
	var subscribers sync.WaitGroup
	defer subscribers.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	arrivals := make(chan time.Time, len(script.Views))
	subscribe := func(view *engine.View) {
		ready := make(chan struct{})
		subscribers.Go(func() { follow(ctx, view, sync.OnceFunc(func() { close(ready) }), arrivals) })
		<-ready
	}
	for view := range s.Views() {
		subscribe(view.View)
	}
	var latencies []time.Duration
	for i, start := 0, time.Now(); i < len(script.Timed) && time.Since(start) < budget; i++ {
		step, before := &script.Timed[i], s.Engine.Updates()
		committed, err := s.Commit(ctx, step)
		if err != nil {
			return nil, err
		}
		if step.Kind == stream.Watch {
			view, _ := s.View(step.Name)
			subscribe(view.View)
			continue
		}
		for range s.Engine.Updates() - before {
			select {
			case arrived := <-arrivals:
				latencies = append(latencies, max(0, arrived.Sub(committed)))
			case <-time.After(time.Minute):
				return nil, errors.New("a view changed, but its subscriber got no update")
			}
		}
	}
	return latencies, nil
}

// follow calls ready once it has the first result, and sends the time at which it holds each later one's changes.
func follow(ctx context.Context, view *engine.View, ready func(), arrivals chan<- time.Time) {
	var last *engine.Snapshot
	for step, err := range engine.Steps(ctx, view) {
		if ready(); err != nil {
			continue
		}
		previous := last
		if last = step.Snapshots[0]; previous == nil {
			continue
		}
		last.Changes(previous)
		select {
		case arrivals <- time.Now():
		case <-ctx.Done():
		}
	}
}
