package engine

import (
	"context"
	"sync/atomic"

	"github.com/freshet-db/freshet/internal/value"
)

// View is one caller's hold on a result. Its methods may be called from any goroutine.
type View struct {
	engine *Engine
	asked  atomic.Uint64         // the number of the latest call of SetArgs
	synced atomic.Uint64         // the version of the latest call of Sync
	query  atomic.Pointer[Query] // changes along with result

	// The engine's mutex covers the rest.
	result *Result  // nil once closed
	set    uint64   // the number of the latest that took effect
	places []*place // in the followers that have it
}

// Query is what a view shows.
type Query struct {
	SQL  string
	Args []any
	Tag  any // nil, or a pointer of the caller's that readers get along with this query's rows
}

// Watch opens a view and computes its result. The context bounds only that.
func (e *Engine) Watch(ctx context.Context, query string, given []any) (*View, error) {
	return e.WatchQuery(ctx, Query{SQL: query, Args: given})
}

// WatchQuery is Watch with a tag.
func (e *Engine) WatchQuery(ctx context.Context, q Query) (*View, error) {
	r, err := e.acquire(ctx, q.SQL, q.Args)
	if err != nil {
		return nil, err
	}
	e.mu.Lock()
	defer e.unlock()
	v := &View{engine: e}
	v.query.Store(&Query{SQL: q.SQL, Tag: q.Tag})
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
		if !r.currentLocked(true) || r.state != live || r.checks != nil {
			rd = e.newReadingLocked([]*Result{r}, make([]*Snapshot, 1))
		}
		return nil
	})
	if rd == nil {
		return r, err
	}
	if err = rd.finish(ctx); err == nil {
		err = rd.into[0].Err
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
	return v.SetQuery(ctx, func() (Query, error) {
		q := *v.query.Load()
		q.Args = given
		return q, nil
	})
}

// SetQuery is SetArgs for a query whose text may differ too. The time that next takes counts as part of the call.
func (v *View) SetQuery(ctx context.Context, next func() (Query, error)) error {
	e, call := v.engine, v.asked.Add(1)
	if err := e.lock(ctx); err != nil {
		return err
	}
	closed := v.result == nil
	e.unlock()
	if closed {
		return ErrViewClosed
	}
	q, err := next()
	if err != nil {
		return err
	}
	r, err := e.acquire(ctx, q.SQL, q.Args)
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
	v.query.Store(&Query{SQL: q.SQL, Tag: q.Tag})
	v.moveLocked(r)
	return nil
}

// moveLocked gives the view a result, with one of its users, or none.
func (v *View) moveLocked(to *Result) {
	from := v.result
	v.result = to
	if to != nil {
		to.countViewLocked(+1)
	}
	for _, p := range v.places {
		p.leaveLocked()
		signal(p.follower.wake)
	}
	if from != nil {
		from.countViewLocked(-1)
		from.releaseLocked()
	}
	v.engine.recording.movedLocked(v, from)
}

// Tag returns that of the view's query. Rows are that query's if it was the same before and after they were read.
func (v *View) Tag() any { return v.query.Load().Tag }

// ReadTagged is Read, with the tag of the query that gave the rows.
func (v *View) ReadTagged(ctx context.Context) (*Snapshot, any, error) {
	for {
		tag := v.Tag()
		snapshot, _, err := v.Read(ctx)
		if err != nil || tag == v.Tag() {
			return snapshot, tag, err
		}
	}
}

// OrClosed returns ErrClosed in place of an error that closing the engine may have caused.
func (e *Engine) OrClosed(err error) error {
	if err != nil && e.closed.Load() {
		return ErrClosed
	}
	return err
}

// Engine returns the one that the view is of.
func (v *View) Engine() *Engine { return v.engine }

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
