package mirror

import (
	"context"
	"math"

	"github.com/freshet-db/freshet/internal/engine"
	"github.com/freshet-db/freshet/internal/mutation"
	"github.com/freshet-db/freshet/ivm/replica/internal/record"
)

// Memory is a Store on an engine's memory store. It keeps no Mark, since its rows do not outlast the process.
type Memory struct {
	Engine *engine.Engine
	feeds  map[string]*mutation.Feed
}

// Load implements Store.
func (m *Memory) Load(ctx context.Context, snapshot Snapshot, _ Mark) error {
	var staged map[string]*mutation.Feed
	err := m.Engine.ReplaceCopies(ctx, snapshot.Definitions, func(feeds map[string]*mutation.Feed, apply func([]mutation.Change) error) error {
		staged = feeds
		return snapshot.Pieces(func(piece []byte) error { return record.Decode(piece, feeds, atOnce, apply) })
	})
	if err == nil {
		m.feeds = staged
	}
	return err
}

// Apply implements Store.
func (m *Memory) Apply(ctx context.Context, records []byte, _ Mark) (n int, err error) {
	err = record.Decode(records, m.feeds, math.MaxInt, func(changes []mutation.Change) error {
		n = len(changes)
		_, err := m.Engine.Apply(ctx, changes)
		return err
	})
	return n, err
}
