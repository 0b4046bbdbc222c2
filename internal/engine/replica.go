package engine

import (
	"context"

	"github.com/freshet-db/freshet/internal/mutation"
	"github.com/freshet-db/freshet/internal/schema"
	"github.com/freshet-db/freshet/storage/memtable"
)

// ReplaceCopies gives the memory store new copies of another database's tables and views, in place of
// the last ones. They are filled aside, while views go on; open views then take one step to them.
// From then on, Apply takes changes to those tables only through the feeds that fill was given.
func (e *Engine) ReplaceCopies(ctx context.Context, definitions []schema.Definition,
	fill func(feeds map[string]*mutation.Feed, apply func([]mutation.Change) error) error,
) error {
	conn, err := openPrivate(e.config.Driver)
	if err != nil {
		return err
	}
	defer conn.Close()
	staged, feeds, err := memtable.Stage(conn, definitions, e.config.Collations)
	if err != nil {
		return err
	}
	err = fill(feeds, func(changes []mutation.Change) error {
		_, err := staged.Apply(changes)
		return err
	})
	if err != nil {
		return err
	}
	return e.current(ctx, func() error {
		e.version++
		for r := range e.loose {
			r.lose()
		}
		e.pipeline.Reset()
		defer e.recording.definedLocked()
		return e.memory.Replace(staged)
	})
}
