package events

import (
	"context"

	"github.com/freshet-db/freshet/internal/engine"
	"github.com/freshet-db/freshet/ivm"
)

type query struct {
	sql  string
	args []any
}

// headOf is a query that changes once for each append, however many events that has.
func headOf(stream string) query {
	return query{`SELECT head FROM _freshet_stream WHERE name = ?`, []any{stream}}
}

// onChange calls work until it has no more to do, and again each time that a query's result changes. The
// queries are live views, so a commit in this process wakes it at once, and the engine's polling finds the others.
func onChange(ctx context.Context, db *ivm.DB, queries []query, work func() (more bool, err error)) error {
	var views []*engine.View
	for _, q := range queries {
		view, err := engine.Of(db).Watch(ctx, q.sql, q.args)
		if err != nil {
			return err
		}
		defer view.Close()
		views = append(views, view)
	}
	follower, err := engine.Follow(views...)
	if err != nil {
		return err
	}
	defer follower.Stop()
	for {
		// The views are brought up to date first, so whatever work does not see is a change to them.
		if _, _, err := follower.Read(ctx, true); err != nil {
			return err
		}
		more, err := work()
		if err != nil {
			return err
		}
		if !more {
			follower.Wait(ctx)
		}
	}
}
