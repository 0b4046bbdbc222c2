package engine

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strconv"

	"github.com/freshet-db/freshet/internal/value"
)

// View is one caller's hold on a result. Its methods may be called from any goroutine.
type View struct {
	engine *Engine
	sql    string

	// The engine's mutex covers the rest.
	result     *result  // nil once closed
	asked, set uint64   // numbers of the latest call of SetArgs, and of the latest that took effect
	places     []*place // in the followers that have it
}

// Watch opens a view and computes its result. The context bounds only that.
func (e *Engine) Watch(ctx context.Context, query string, args []any) (*View, error) {
	v := &View{engine: e, sql: query}
	r, err := e.acquire(ctx, query, args)
	if err != nil {
		return nil, err
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	v.result = r
	r.views++
	e.recording.movedLocked(v, nil)
	return v, nil
}

// acquire returns a result, computed and with one more user.
func (e *Engine) acquire(ctx context.Context, query string, given []any) (*result, error) {
	args, names, err := convert(given)
	if err != nil {
		return nil, err
	}
	var (
		r     *result
		ready bool
	)
	err = e.current(ctx, func() error {
		q, err := e.pipeline.Prepare(query)
		if err != nil {
			return err
		}
		if args, err = arrange(q.Params, args, names); err != nil {
			return err
		}
		id := resultID{query, string(value.AppendRow(nil, args))}
		if r = e.results[id]; r == nil {
			e.serial++
			r = &result{engine: e, id: id, args: args, serial: e.serial, running: make(chan struct{}, 1)}
			e.results[id] = r
		}
		if r.users++; r.users == 1 {
			r.running <- struct{}{} // nobody else knows of it yet
			defer r.unhold()
			if err := r.startLocked(ctx); err != nil {
				return err
			}
		}
		ready = r.live != nil
		return nil
	})
	if err == nil && !ready {
		err = e.await(ctx, r)
	}
	if err != nil && r != nil {
		e.mu.Lock()
		defer e.mu.Unlock()
		r.releaseLocked()
	}
	return r, err
}

// await sees that a result that was not live has been computed, and returns its error.
func (e *Engine) await(ctx context.Context, r *result) error {
	if err := r.hold(ctx); err != nil {
		return err
	}
	err := e.current(ctx, func() error {
		if r.started {
			return nil
		}
		return r.startLocked(ctx) // whoever began to has given up
	})
	if r.unhold(); err != nil {
		return err
	}
	var snapshot [1]*Snapshot
	if _, err := e.refresh(ctx, []*result{r}, snapshot[:]); err != nil {
		return err
	}
	return snapshot[0].Err
}

func convert(given []any) (args value.Row, names []string, err error) {
	args = make(value.Row, len(given))
	for i, arg := range given {
		if named, ok := arg.(sql.NamedArg); ok {
			if names == nil {
				names = make([]string, len(given))
			}
			names[i], arg = named.Name, named.Value
		}
		if args[i], err = value.Of(arg); err != nil {
			return nil, nil, fmt.Errorf("%w: argument %d: %w", ErrArguments, i+1, err)
		}
		args[i] = args[i].Plain()
	}
	return args, names, nil
}

// arrange returns a value for each parameter. A named argument serves the parameters of that name. The
// others serve the rest in order, except that $2 means the second, as it does to the SQLite driver.
func arrange(params []string, args value.Row, names []string) (value.Row, error) {
	if names == nil && !slices.ContainsFunc(params, func(p string) bool { return dollarNumber(p) > 0 }) {
		if len(args) != len(params) {
			return nil, fmt.Errorf("%w: the query takes %d, and got %d", ErrArguments, len(params), len(args))
		}
		return args, nil
	}
	var positional []int
	for i := range args {
		if names == nil || names[i] == "" {
			positional = append(positional, i)
		}
	}
	arranged, used, next := make(value.Row, len(params)), make([]bool, len(args)), 0
	for i, param := range params {
		at := -1
		if param != "" {
			at = slices.Index(names, param[1:])
		}
		if at < 0 {
			n := dollarNumber(param)
			if n == 0 {
				next++
				n = next
			}
			if n > len(positional) {
				return nil, fmt.Errorf("%w: parameter %d %s has none", ErrArguments, i+1, param)
			}
			at = positional[n-1]
		}
		arranged[i], used[at] = args[at], true
	}
	if at := slices.Index(used, false); at >= 0 {
		return nil, fmt.Errorf("%w: the query has no parameter for argument %d", ErrArguments, at+1)
	}
	return arranged, nil
}

func dollarNumber(param string) int {
	if param == "" || param[0] != '$' {
		return 0
	}
	n, _ := strconv.Atoi(param[1:])
	return max(n, 0)
}

// SetArgs moves the view to other arguments. Of calls that overlap, the one that began last wins.
func (v *View) SetArgs(ctx context.Context, args []any) error {
	e := v.engine
	e.mu.Lock()
	v.asked++
	call, closed := v.asked, v.result == nil
	e.mu.Unlock()
	if closed {
		return ErrViewClosed
	}
	r, err := e.acquire(ctx, v.sql, args)
	if err != nil {
		return err
	}
	e.mu.Lock()
	defer e.mu.Unlock()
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
