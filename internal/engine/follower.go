package engine

import (
	"context"
	"errors"
	"slices"
)

// Follower reads some views of one engine together, and waits for them to change. One goroutine may use it
// at a time. It holds no queue: whatever happens between two reads is seen as one step.
type Follower struct {
	engine    *Engine
	places    []place
	results   []*result
	snapshots []*Snapshot
	wake      chan struct{}
}

// place is a view's place in a follower.
type place struct {
	follower *Follower
	view     *View
	on       *result // that it waits for; nil once woken
	at       int     // its index among that result's waiting
}

// ErrMixedViews means that views of different databases were to be followed together.
var ErrMixedViews = errors.New("views that are followed together must be of one database, and there must be one")

// Follow returns a follower of views. The caller must Stop it.
func Follow(views ...*View) (*Follower, error) {
	if len(views) == 0 || slices.ContainsFunc(views, func(v *View) bool { return v.engine != views[0].engine }) {
		return nil, ErrMixedViews
	}
	n := len(views)
	f := &Follower{views[0].engine, make([]place, n), make([]*result, n), make([]*Snapshot, n), make(chan struct{}, 1)}
	f.engine.mu.Lock()
	defer f.engine.mu.Unlock()
	for i, v := range views {
		f.places[i] = place{follower: f, view: v}
		v.places = append(v.places, &f.places[i])
	}
	return f, nil
}

// Stop frees the follower.
func (f *Follower) Stop() {
	f.engine.mu.Lock()
	defer f.engine.mu.Unlock()
	for i := range f.places {
		p := &f.places[i]
		p.leaveLocked()
		p.view.places = slices.DeleteFunc(p.view.places, func(other *place) bool { return other == p })
	}
}

func (p *place) leaveLocked() {
	if r := p.on; r != nil {
		last := len(r.waiting) - 1
		r.waiting[p.at], r.waiting[last].at = r.waiting[last], p.at
		r.waiting[last] = nil
		r.waiting, p.on = r.waiting[:last], nil
	}
}

// wake signals each waiting follower once. One that does not read again is never signalled again.
func (r *result) wake() {
	for i, p := range r.waiting {
		p.on, r.waiting[i] = nil, nil
		signal(p.follower.wake)
	}
	r.waiting = r.waiting[:0]
}

// Changed receives once a view may have changed since the last Read, or has been closed.
func (f *Follower) Changed() <-chan struct{} { return f.wake }

// Wait blocks until Changed receives or the context ends.
func (f *Follower) Wait(ctx context.Context) {
	select {
	case <-f.wake:
	case <-ctx.Done():
	}
}

// Read returns a snapshot of each view, all at one version, in a slice that the next Read reuses. If fresh,
// they reflect every commit that has finished; otherwise every one that the engine has seen. A view that
// has failed says so in its snapshot. After an error other than ErrClosed and ErrViewClosed, the follower
// may wait and read again.
func (f *Follower) Read(ctx context.Context, fresh bool) (snapshots []*Snapshot, version uint64, err error) {
	e, current := f.engine, true
	take := func() error {
		version = e.version
		for i := range f.places {
			p := &f.places[i]
			r := p.view.result
			if r == nil {
				return ErrViewClosed
			}
			r.stale = r.stale || fresh && r.damaged()
			f.results[i], f.snapshots[i], current = r, r.snapshotLocked(), current && !r.stale && !r.inFlight
		}
		for i := 0; !current && i < len(f.results); i++ {
			f.results[i].users++ // so that a view that moves on meanwhile leaves it whole
		}
		return nil
	}
	e.mu.Lock()
	if fresh || e.behind {
		err = e.currentLocked(ctx, take)
	} else if err = e.usableLocked(ctx); err == nil {
		err = take()
	}
	for i := range f.places {
		if p, r := &f.places[i], f.places[i].view.result; p.on == nil && r != nil {
			p.on, p.at, r.waiting = r, len(r.waiting), append(r.waiting, p)
		}
	}
	if e.mu.Unlock(); err != nil || current {
		return f.snapshots, version, err
	}
	version, err = e.refresh(ctx, f.results, f.snapshots)
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, r := range f.results {
		r.releaseLocked()
	}
	return f.snapshots, version, err
}

// Read returns the view's result as of every commit that has finished, or its error.
func (v *View) Read(ctx context.Context) (*Snapshot, uint64, error) { return v.read(ctx, true) }

// Latest returns the view's result as of the commits that the engine has seen, or its error.
func (v *View) Latest(ctx context.Context) (*Snapshot, error) {
	snapshot, _, err := v.read(ctx, false)
	return snapshot, err
}

func (v *View) read(ctx context.Context, fresh bool) (*Snapshot, uint64, error) {
	f, err := Follow(v)
	if err != nil {
		return nil, 0, err
	}
	defer f.Stop()
	snapshots, version, err := f.Read(ctx, fresh)
	if err != nil {
		return nil, 0, err
	}
	return snapshots[0], version, snapshots[0].Err
}
