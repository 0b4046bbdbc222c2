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
	result *result  // nil once closed
	set    uint64   // the number of the latest that took effect
	places []*place // in the followers that have it
}

// Watch opens a view and computes its result. The context bounds only that.
func (e *Engine) Watch(ctx context.Context, query string, given []any) (*View, error) {
	args, err := convert(given)
	if err != nil {
		return nil, err
	}
	if err := e.mu.lock(ctx); err != nil {
		return nil, err
	}
	defer e.mu.Unlock()
	r, err := e.acquireLocked(ctx, query, args)
	if err != nil {
		return nil, err
	}
	r.views++
	v := &View{engine: e, sql: query, result: r}
	e.recording.movedLocked(v, nil)
	return v, nil
}

// acquireLocked returns a result, computed and with one more user. It may release the mutex meanwhile.
func (e *Engine) acquireLocked(ctx context.Context, query string, args arguments) (r *result, err error) {
	err = e.currentLocked(ctx, func() error {
		if r, err = e.resultLocked(query, args); err != nil {
			return err
		}
		if r.users++; r.users > 1 {
			r.stale = r.stale || r.damaged()
			return nil
		}
		r.turn <- struct{}{} // nobody else knows of it yet
		defer r.unhold()
		return r.buildLocked(ctx, true)
	})
	if err == nil && r.live == nil {
		var snapshot [1]*Snapshot
		if _, err = e.refreshLocked(ctx, []*result{r}, snapshot[:]); err == nil {
			err = snapshot[0].Err
		}
	}
	if err != nil && r != nil {
		r.releaseLocked()
	}
	return r, err
}

// resultLocked returns the result that equal views have, or a new one with no user.
func (e *Engine) resultLocked(query string, given arguments) (*result, error) {
	q, err := e.pipeline.Prepare(query)
	if err != nil {
		return nil, err
	}
	args, err := given.arrange(q.Params)
	if err != nil {
		return nil, err
	}
	id := resultID{query, string(value.AppendRow(nil, args))}
	r := e.results[id]
	if r == nil {
		e.serial++
		r = &result{engine: e, id: id, args: args, serial: e.serial, stale: true, turn: make(chan struct{}, 1)}
		e.results[id], e.loose[r] = r, struct{}{}
	}
	return r, nil
}

// SetArgs moves the view to other arguments. Of calls that overlap, the one that began last wins.
func (v *View) SetArgs(ctx context.Context, given []any) error {
	e, call := v.engine, v.asked.Add(1)
	args, err := convert(given)
	if err != nil {
		return err
	}
	if err := e.mu.lock(ctx); err != nil {
		return err
	}
	defer e.mu.Unlock()
	if v.result == nil {
		return ErrViewClosed
	}
	r, err := e.acquireLocked(ctx, v.sql, args)
	if err != nil {
		return err
	}
	if v.result == nil || call < v.set {
		r.releaseLocked()
		return nil
	}
	v.set = call
	r.views++
	v.moveLocked(r)
	return nil
}

func (v *View) moveLocked(to *result) {
	from := v.result
	v.result = to
	for _, p := range v.places {
		p.leaveLocked()
		signal(p.follower.wake)
	}
	from.views--
	from.releaseLocked()
	v.engine.recording.movedLocked(v, from)
}

// Close frees the view and ends every loop on it. Later calls do nothing.
func (v *View) Close() {
	v.engine.mu.Lock()
	defer v.engine.mu.Unlock()
	if v.result != nil {
		v.moveLocked(nil)
	}
}
