package replay

import (
	"container/list"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"iter"

	"github.com/freshet-db/freshet/internal/engine"
	"github.com/freshet-db/freshet/internal/stream"
	"github.com/freshet-db/freshet/storage/sqlitedb"
)

// Player is an engine and the views that a stream has opened on it.
type Player struct {
	Engine *engine.Engine

	views    list.List // of *View, in the order of opening
	byName   map[string]*list.Element
	failures int64     // the engine's count, when the views were last looked at
	conn     *sql.Conn // the one connection of exec steps
	open     bool      // it is in a transaction
	began    int       // the line that began that
}

// View is a view that a stream has opened.
type View struct {
	*engine.View
	Opened stream.Step
	shown  *engine.Snapshot // what the printed patches add up to
	failed *engine.Snapshot // the last whose error was reported
}

// ViewError means that a step has run, and has left a view without a result.
type ViewError struct {
	Name string
	Err  error
}

func (e *ViewError) Error() string { return fmt.Sprintf("view %q has failed: %v", e.Name, e.Err) }

func (e *ViewError) Unwrap() error { return e.Err }

// New returns a player on an engine, which the caller closes after the player.
func New(e *engine.Engine) *Player { return &Player{Engine: e, byName: map[string]*list.Element{}} }

// Close gives up the player's connection, which rolls back a transaction that the stream left open.
func (p *Player) Close() error {
	if p.conn == nil {
		return nil
	}
	return p.conn.Close()
}

// Unfinished returns an error if an exec step has left a transaction open.
func (p *Player) Unfinished() error {
	if !p.open {
		return nil
	}
	return fmt.Errorf("the transaction that line %d began is still open", p.began)
}

// View returns the view that has a name.
func (p *Player) View(name string) (*View, error) {
	if at := p.byName[name]; at != nil {
		return at.Value.(*View), nil
	}
	return nil, fmt.Errorf("no view is named %q", name)
}

// Views yields the open views, the oldest first.
func (p *Player) Views() iter.Seq[*View] {
	return func(yield func(*View) bool) {
		for at := p.views.Front(); at != nil && yield(at.Value.(*View)); {
			at = at.Next()
		}
	}
}

// Run runs a step, and leaves every view up to date. Print and phase steps are the caller's to act on.
// A view that the step makes fail is reported once, as a *ViewError.
func (p *Player) Run(ctx context.Context, step *stream.Step) (err error) {
	switch step.Kind {
	case stream.Tx:
		if p.open { // it holds the write lock
			return fmt.Errorf("a tx line cannot run: %w", p.Unfinished())
		}
		if _, err = p.Engine.Apply(ctx, step.Changes); err == nil {
			err = p.Engine.Settle(ctx)
		}
	case stream.Exec:
		if err = p.exec(ctx, step); ctx.Err() == nil {
			err = errors.Join(err, p.Engine.Sync(ctx))
		}
	case stream.Watch:
		err = p.watch(ctx, step)
	case stream.Unwatch:
		err = p.unwatch(step.Name)
	}
	if failures := p.Engine.Failures(); failures != p.failures {
		p.failures = failures
		err = errors.Join(err, p.newFailures(ctx))
	}
	return err
}

func (p *Player) newFailures(ctx context.Context) (all error) {
	for v := range p.Views() {
		if snapshot, err := v.Latest(ctx); err != nil && (snapshot == nil || snapshot != v.failed) {
			v.failed, all = snapshot, errors.Join(all, &ViewError{v.Opened.Name, err})
		}
	}
	return all
}

func (p *Player) exec(ctx context.Context, step *stream.Step) (err error) {
	if p.Engine.File() == nil {
		return p.Engine.Define(ctx, step.SQL)
	}
	if p.conn == nil {
		if p.conn, err = p.Engine.SQL().Conn(ctx); err != nil {
			return err
		}
	}
	if !p.open {
		p.began = step.Line
	}
	p.open, err = sqlitedb.ExecWhole(ctx, p.conn, step.SQL)
	return err
}

func (p *Player) watch(ctx context.Context, step *stream.Step) error {
	if p.byName[step.Name] != nil {
		return fmt.Errorf("a view is already named %q", step.Name)
	}
	args := make([]any, len(step.Args))
	for i, arg := range step.Args {
		args[i] = arg
	}
	view, err := p.Engine.Watch(ctx, step.SQL, args)
	if err != nil {
		return fmt.Errorf("view %q: %w", step.Name, err)
	}
	p.byName[step.Name] = p.views.PushBack(&View{View: view, Opened: *step})
	return nil
}

func (p *Player) unwatch(name string) error {
	v, err := p.View(name)
	if err == nil {
		v.Close()
		p.views.Remove(p.byName[name])
		delete(p.byName, name)
	}
	return err
}
