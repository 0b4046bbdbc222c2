package mirror

import (
	"fmt"

	"github.com/freshet-db/freshet/internal/mutation"
	"github.com/freshet-db/freshet/internal/value"
)

// These bound the changes that are held at a time, where they need not all be.
const (
	chunkSize  = 1024
	chunkBytes = 1 << 20
)

// resolver checks changes against the followed tables, and turns them into a store's mutations.
type resolver struct {
	feeds map[string]*mutation.Feed // by table name in lower case

	table string // of the last change, since the next is seldom to another
	feed  *mutation.Feed
}

// resolve leaves the table's feed in r.feed.
func (r *resolver) resolve(c Change) (m mutation.Change, err error) {
	if r.feed == nil || c.Table != r.table {
		r.table, r.feed = c.Table, r.feeds[value.Lower(c.Table)]
	}
	switch {
	case r.feed == nil:
		return m, fmt.Errorf("table %q: %w", c.Table, mutation.ErrUnknownTable)
	case c.Op == Put:
		m = mutation.Change{Op: mutation.Upsert, Target: &r.feed.Row, Values: c.Values}
	case c.Op == Delete:
		m = mutation.Change{Op: mutation.DeleteIfPresent, Target: &r.feed.Key, Values: c.Values}
	case c.Op == Clear:
		return mutation.Change{Op: mutation.Clear, Target: &r.feed.Key}, nil
	default:
		return m, fmt.Errorf("table %q: unknown operation %d", c.Table, c.Op)
	}
	if len(m.Values) != len(m.Target.Columns) {
		return m, fmt.Errorf("table %q: %d values for %d columns", c.Table, len(m.Values), len(m.Target.Columns))
	}
	return m, nil
}

// tx is a Tx that passes its changes on in chunks.
type tx struct {
	*resolver
	write func([]mutation.Change) error // may keep their values, but not the slice
	read  func(feed *mutation.Feed, key value.Row) (value.Row, error)
	chunk []mutation.Change
	bytes int // of chunk
}

func (t *tx) run(step Step) (Position, error) {
	to, err := step(t)
	if err != nil {
		return "", err
	}
	return to, t.flush()
}

func (t *tx) Write(c Change) error {
	resolved, err := t.resolve(c)
	if err != nil {
		return err
	}
	bytes, _ := c.Values.Size()
	t.chunk, t.bytes = append(t.chunk, resolved), t.bytes+bytes
	if len(t.chunk) < chunkSize && t.bytes < chunkBytes {
		return nil
	}
	return t.flush()
}

func (t *tx) Row(table string, key value.Row) (value.Row, error) {
	if _, err := t.resolve(Change{Delete, table, key}); err != nil {
		return nil, err
	}
	if err := t.flush(); err != nil {
		return nil, err
	}
	return t.read(t.feed, key)
}

func (t *tx) flush() error {
	chunk := t.chunk
	if len(chunk) == 0 {
		return nil
	}
	t.chunk, t.bytes = chunk[:0], 0
	defer clear(chunk)
	return t.write(chunk)
}
