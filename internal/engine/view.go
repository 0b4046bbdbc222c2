package engine

import (
	"context"
	"sync/atomic"

	"github.com/freshet-db/freshet/internal/value"
)

// View is one caller's hold on a result. Its methods may be called from any goroutine.
type View struct {
	engine *Engine
	sql    string
	asked  atomic.Uint64 // the number of the latest call of SetArgs

	// The engine's mutex covers the rest.
	result *Result  // nil once closed
	set    uint64   // the number of the latest that took effect
	places []*place // in the followers that have it
}

// Watch opens a view and computes its result. The context bounds only that.
func (e *Engine) Watch(ctx context.Context, query string, given []any) (*View, error) {
	r, err := e.acquire(ctx, query, given)
	if err != nil {
		return nil, err
	}
	e.mu.Lock()
	defer e.unlock()
	v := &View{engine: e, sql: query}
	v.moveLocked(r)
	return v, nil
}

// acquire returns a result that has rows, with one more user.
func (e *Engine) acquire(ctx context.Context, query string, given []any) (r *Result, err error) {
	args, err := convert(given)
	if err != nil {
		return nil, err
	}
	var rd *reading
	err = e.current(ctx, func() error {
		if r, err = e.resultLocked(query, args); err != nil {
			return err
		}
		r.users++
		if r.damaged() {
			r.expireLocked()
		}
		if r.state != live {
			rd = e.newReadingLocked([]*Result{r}, make([]*Snapshot, 1))
		}
		return nil
	})
	if rd == nil {
		return r, err
	}
	if err = rd.finish(ctx); err == nil {
		err = rd.snapshots[0].Err
	}
	if err != nil {
		e.giveUp(r)
	}
	return r, err
}

// giveUp drops a user. If it was the last, nothing is left of a build under way when giveUp returns.
func (e *Engine) giveUp(r *Result) {
	e.mu.Lock()
	a := r.attempt
	r.releaseLocked()
	stopped := a != nil && r.attempt == nil
	e.unlock()
	if stopped {
		<-a.over
	}
}

// SetArgs moves the view to other arguments. Of calls that overlap, the one that began last wins.
func (v *View) SetArgs(ctx context.Context, given []any) error {
	e, call := v.engine, v.asked.Add(1)
	if err := e.lock(ctx); err != nil {
		return err
	}
	closed := v.result == nil
	e.unlock()
	if closed {
		return ErrViewClosed
	}
	r, err := e.acquire(ctx, v.sql, given)
	if err != nil {
		return err
	}
	e.mu.Lock()
	defer e.unlock()
	if v.result == nil || call < v.set {
		r.releaseLocked()
		return nil
	}
	v.set = call
	v.moveLocked(r)
	return nil
}

// moveLocked gives the view a result, with one of its users, or none.
func (v *View) moveLocked(to *Result) {
	from := v.result
	v.result = to
	if to != nil {
		to.views++
	}
	for _, p := range v.places {
		p.leaveLocked()
		signal(p.follower.wake)
	}
	if from != nil {
		from.views--
		from.releaseLocked()
	}
	v.engine.recording.movedLocked(v, from)
}

// Args returns the value of each of the view's parameters, or nil once it is closed.
func (v *View) Args() value.Row {
	v.engine.mu.Lock()
	defer v.engine.unlock()
	if v.result == nil {
		return nil
	}
	return v.result.args
}

// Close frees the view and ends every loop on it. Later calls do nothing.
func (v *View) Close() {
	v.engine.mu.Lock()
	defer v.engine.unlock()
	if v.result != nil {
		v.moveLocked(nil)
	}
}
