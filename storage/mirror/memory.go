package mirror

import (
	"context"
	"slices"

	"github.com/freshet-db/freshet/internal/mutation"
	"github.com/freshet-db/freshet/internal/schema"
	"github.com/freshet-db/freshet/internal/value"
	"github.com/freshet-db/freshet/storage/memtable"
)

// Engine owns a memory store, and the views on it.
type Engine interface {
	// ReplaceCopies makes new tables, has fill write to them, and then puts them in place of the last ones.
	ReplaceCopies(ctx context.Context, definitions []schema.Definition, fill func(*memtable.Store, map[string]*mutation.Feed) error) error
	// CopiedRow returns the row of those tables that has a key, or nil.
	CopiedRow(ctx context.Context, feed *mutation.Feed, key value.Row) (value.Row, error)
	// Apply makes all of the changes or none.
	Apply(ctx context.Context, changes []mutation.Change) (version uint64, err error)
}

// Memory is a Store on the memory store. It keeps no Position, since its rows do not outlast the process.
type Memory struct {
	engine   Engine
	resolver *resolver
}

// NewMemory returns a store that follows no table yet.
func NewMemory(engine Engine) *Memory { return &Memory{engine, &resolver{}} }

// Load implements Store.
func (m *Memory) Load(ctx context.Context, definitions []schema.Definition, step Step) error {
	next := &resolver{}
	err := m.engine.ReplaceCopies(ctx, definitions, func(staged *memtable.Store, feeds map[string]*mutation.Feed) error {
		next.feeds = feeds
		write := func(changes []mutation.Change) error { return staged.Apply(ctx, changes) }
		_, err := (&tx{resolver: next, write: write, read: staged.CopiedRow}).run(step)
		return err
	})
	if err == nil {
		m.resolver = next
	}
	return err
}

// Apply implements Store. It gathers the changes first, since the engine takes a step in one call.
func (m *Memory) Apply(ctx context.Context, step Step) error {
	var g gathered
	read := func(feed *mutation.Feed, key value.Row) (value.Row, error) {
		if row, changed := g.row(feed, key); changed {
			return row, nil
		}
		return m.engine.CopiedRow(ctx, feed, key)
	}
	_, err := (&tx{resolver: m.resolver, write: g.add, read: read}).run(step)
	if err != nil || len(g.changes) == 0 {
		return err
	}
	_, err = m.engine.Apply(ctx, g.changes)
	return err
}

// Save implements Store.
func (*Memory) Save(context.Context, Position) error { return nil }

// Reindex implements Store. The memory store builds the indexes that views ask for, declared or not.
func (*Memory) Reindex(context.Context, []schema.Definition) error { return nil }

// gathered is the changes of a step that the engine has yet to see.
type gathered struct {
	changes []mutation.Change
	tables  map[*mutation.Feed]*overlay // only those that have been read
}

// overlay is the net effect of the first changes on one table.
type overlay struct {
	seen    int
	cleared bool
	keyAt   []int                // the key's places in a row
	rows    map[string]value.Row // by encoded key; nil if deleted
}

func (g *gathered) add(chunk []mutation.Change) error {
	g.changes = append(g.changes, chunk...)
	return nil
}

// row returns what the changes have made of a row, and whether they have touched it.
func (g *gathered) row(feed *mutation.Feed, key value.Row) (value.Row, bool) {
	o := g.overlay(feed)
	var encoded []byte
	for _, c := range g.changes[o.seen:] {
		switch {
		case c.Target == &feed.Row:
			encoded = encoded[:0]
			for _, at := range o.keyAt {
				encoded = value.Append(encoded, c.Values[at])
			}
			o.rows[string(encoded)] = c.Values
		case c.Target != &feed.Key:
		case c.Op == mutation.Clear:
			o.cleared = true
			clear(o.rows)
		default:
			o.rows[encode(c.Values)] = nil
		}
	}
	o.seen = len(g.changes)
	row, changed := o.rows[encode(key)]
	return row, changed || o.cleared
}

func (g *gathered) overlay(feed *mutation.Feed) *overlay {
	if o := g.tables[feed]; o != nil {
		return o
	}
	o := &overlay{rows: map[string]value.Row{}}
	for _, column := range feed.Key.Columns {
		o.keyAt = append(o.keyAt, slices.Index(feed.Row.Columns, column))
	}
	if g.tables == nil {
		g.tables = map[*mutation.Feed]*overlay{}
	}
	g.tables[feed] = o
	return o
}

func encode(key value.Row) string {
	var encoded []byte
	for _, v := range key {
		encoded = value.Append(encoded, v)
	}
	return string(encoded)
}
