// Package replay runs the steps of a mutation stream on an engine.
package replay

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"

	"github.com/freshet-db/freshet/internal/engine"
	"github.com/freshet-db/freshet/internal/stream"
)

// Player is an engine and the views that a stream has opened on it.
type Player struct {
	Engine *engine.Engine
	Views  []*View // in the order of opening
	byName map[string]*View
	conn   *sql.Conn // the one connection of exec steps
}

// View is a view that a stream has opened.
type View struct {
	*engine.View
	Opened stream.Step
}

// New returns a player on an engine, which the caller closes after the player.
func New(e *engine.Engine) *Player { return &Player{Engine: e, byName: map[string]*View{}} }

// Close gives up the player's connection, which rolls back a transaction that the stream left open.
func (p *Player) Close() error {
	if p.conn == nil {
		return nil
	}
	return p.conn.Close()
}

// View returns the view that has a name.
func (p *Player) View(name string) (*View, error) {
	if v := p.byName[name]; v != nil {
		return v, nil
	}
	return nil, fmt.Errorf("no view is named %q", name)
}

// Run runs a step, and leaves every view up to date. Print and phase steps are the caller's to act on.
func (p *Player) Run(ctx context.Context, step *stream.Step) error {
	switch step.Kind {
	case stream.Exec:
		return errors.Join(p.exec(ctx, step.SQL), p.Engine.Sync(ctx))
	case stream.Tx:
		if _, err := p.Engine.Apply(ctx, step.Changes); err != nil {
			return err
		}
		return p.Engine.Settle(ctx)
	case stream.Watch:
		return p.watch(ctx, step)
	case stream.Unwatch:
		v, err := p.View(step.Name)
		if err == nil {
			v.Close()
			delete(p.byName, step.Name)
			p.Views = slices.DeleteFunc(p.Views, func(other *View) bool { return other == v })
		}
		return err
	default:
		return nil
	}
}

func (p *Player) exec(ctx context.Context, statements string) (err error) {
	if p.Engine.File() == nil {
		return p.Engine.Define(ctx, statements)
	}
	if p.conn == nil {
		if p.conn, err = p.Engine.SQL().Conn(ctx); err != nil {
			return err
		}
	}
	_, err = p.conn.ExecContext(ctx, statements)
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
	v := &View{view, *step}
	p.byName[step.Name], p.Views = v, append(p.Views, v)
	return nil
}
