package engine

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/freshet-db/freshet/pipeline"
)

// Follower reads some views of one engine together, and waits for them to change. One goroutine may use it
// at a time. It holds no queue: whatever happens between two reads is seen as one step.
type Follower struct {
	engine    *Engine
	places    []place
	results   []*Result
	snapshots []*Snapshot
	wake      chan struct{}
	committed time.Duration // the Uptime of the oldest commit that has woken it since its last read, or 0; the engine's mutex covers it
	queued    bool          // by the usher, whose mutex covers it
}

// place is a view's place in a follower.
type place struct {
	follower *Follower
	view     *View
	on       *Result       // that it waits for; nil once woken
	at       int           // its index among that result's waiting
	seen     time.Duration // the result's committed, at the last read
}

// ErrMixedViews means that views of different databases were to be followed together.
var ErrMixedViews = errors.New("views that are followed together must be of one database, and there must be one")

// Follow returns a follower of views. The caller must Stop it.
func Follow(views ...*View) (*Follower, error) {
	if len(views) == 0 || slices.ContainsFunc(views, func(v *View) bool { return v.engine != views[0].engine }) {
		return nil, ErrMixedViews
	}
	n := len(views)
	f := &Follower{views[0].engine, make([]place, n), make([]*Result, n), make([]*Snapshot, n), make(chan struct{}, 1), 0, false}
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

// wakeLocked signals each waiting follower once. One that does not read again is never signalled again.
func (r *Result) wakeLocked() {
	r.committed = cmp.Or(r.engine.committed, r.committed)
	crowded := r.engine.usher.isNeeded(len(r.waiting))
	if crowded {
		r.engine.usher.enqueue(r.waiting)
	}
	for i, p := range r.waiting {
		p.on, r.waiting[i] = nil, nil
		p.follower.committed = cmp.Or(p.follower.committed, r.engine.committed)
		if !crowded {
			signal(p.follower.wake)
		}
	}
	r.waiting = r.waiting[:0]
	for dependent := range r.dependents {
		dependent.wakeLocked()
	}
}

func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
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
	e := f.engine
	defer f.wakeIfEnded(ctx)
	if !fresh { // a crowd of followers wakes at once, and the plain wait is the cheaper one
		e.mu.Lock()
	} else if err := e.mu.lock(ctx); err != nil {
		return nil, 0, err
	}
	err = e.readyLocked(ctx, fresh)
	for i := range f.places {
		p := &f.places[i]
		r := p.view.result
		p.noteLagLocked(f.results[i])
		f.results[i] = r
		if r == nil {
			err = ErrViewClosed
		} else if p.on == nil {
			p.on, p.at, r.waiting = r, len(r.waiting), append(r.waiting, p)
		}
	}
	if err != nil {
		e.unlock()
		return f.snapshots, 0, err
	}
	version, rd := e.snapshotsLocked(f.results, f.snapshots, fresh)
	committed := f.committed
	f.committed = 0
	e.unlock()
	if rd != nil {
		err = rd.finish(ctx)
		version = rd.version
	}
	if committed != 0 && err == nil {
		e.lags.add(pipeline.Uptime() - committed)
	}
	return f.snapshots, version, err
}

// wakeIfEnded gives back the signal that a read which was cut short may have used up.
func (f *Follower) wakeIfEnded(ctx context.Context) {
	if ctx.Err() != nil {
		signal(f.wake)
	}
}

// readyLocked returns why views cannot be read. It advances if fresh, or if that has failed before.
func (e *Engine) readyLocked(ctx context.Context, fresh bool) error {
	if err := e.stopped(ctx); err != nil || !fresh && e.failure == nil {
		return err
	}
	return e.advanceLocked()
}

// snapshotsLocked fills in a snapshot of each result if all are current, and otherwise returns a reading that will.
func (e *Engine) snapshotsLocked(results []*Result, into []*Snapshot, fresh bool) (version uint64, rd *reading) {
	current := true
	for _, r := range results {
		current = r.currentLocked(fresh) && current
	}
	if !current {
		return 0, e.newReadingLocked(results, into)
	}
	for i, r := range results {
		into[i] = checked(r.snapshotLocked(), r.checks, (*Result).snapshotLocked)
	}
	return e.version, nil
}

// Read returns the view's result as of every commit that has finished, or its error.
func (v *View) Read(ctx context.Context) (*Snapshot, uint64, error) { return v.read(ctx, true) }

// Latest returns the view's result as of the commits that the engine has seen, or its error.
func (v *View) Latest(ctx context.Context) (*Snapshot, error) {
	snapshot, _, err := v.read(ctx, false)
	return snapshot, err
}

func (v *View) read(ctx context.Context, fresh bool) (*Snapshot, uint64, error) {
	e := v.engine
	if err := e.mu.lock(ctx); err != nil {
		return nil, 0, err
	}
	err := ErrViewClosed
	if v.result != nil {
		err = e.readyLocked(ctx, fresh)
	}
	if err != nil {
		e.unlock()
		return nil, 0, err
	}
	snapshot := make([]*Snapshot, 1)
	version, rd := e.snapshotsLocked([]*Result{v.result}, snapshot, fresh)
	e.unlock()
	if rd != nil {
		if err := rd.finish(ctx); err != nil {
			return nil, 0, err
		}
		version = rd.version
	}
	return snapshot[0], version, snapshot[0].Err
}
