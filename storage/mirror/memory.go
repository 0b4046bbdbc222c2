package mirror

import (
	"context"
	"math"

	"github.com/freshet-db/freshet/internal/mutation"
	"github.com/freshet-db/freshet/internal/schema"
)

// Engine owns a memory store, and the views on it.
type Engine interface {
	// ReplaceCopies makes new tables, has fill write to them, and then puts them in place of the last ones.
	ReplaceCopies(ctx context.Context, definitions []schema.Definition,
		fill func(feeds map[string]*mutation.Feed, apply func([]mutation.Change) error) error) error
	// Apply makes all of the changes or none.
	Apply(ctx context.Context, changes []mutation.Change) (version uint64, err error)
}

// Memory is a Store on the memory store. It keeps no Position, since its rows do not outlast the process.
type Memory struct {
	engine   Engine
	resolver *resolver
}

// NewMemory returns a store that follows no table yet.
func NewMemory(engine Engine) *Memory { return &Memory{engine, newResolver(nil)} }

// Load implements Store.
func (m *Memory) Load(ctx context.Context, definitions []schema.Definition, rows Changes, _ Position) error {
	var staged *resolver
	err := m.engine.ReplaceCopies(ctx, definitions, func(feeds map[string]*mutation.Feed, apply func([]mutation.Change) error) error {
		staged = newResolver(feeds)
		return staged.chunks(rows, chunkSize, apply)
	})
	if err == nil {
		m.resolver = staged
	}
	return err
}

// Apply implements Store. It gathers the changes first, since the engine takes a step in one call.
func (m *Memory) Apply(ctx context.Context, changes Changes, _ Position) error {
	return m.resolver.chunks(changes, math.MaxInt, func(all []mutation.Change) error {
		_, err := m.engine.Apply(ctx, all)
		return err
	})
}
