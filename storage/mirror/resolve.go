package mirror

import (
	"fmt"
	"slices"
	"strings"

	"github.com/freshet-db/freshet/internal/mutation"
	"github.com/freshet-db/freshet/internal/value"
)

// chunkSize is how many changes are held at a time, where they need not all be.
const chunkSize = 1024

// resolver checks changes against the followed tables, and turns them into a store's mutations.
type resolver struct {
	feeds   map[string]*mutation.Feed // by table name in lower case
	partial map[partialKey]*mutation.Target

	table string // of the last change, since the next is seldom to another
	feed  *mutation.Feed
}

type partialKey struct {
	feed    *mutation.Feed
	columns string
}

func newResolver(feeds map[string]*mutation.Feed) *resolver {
	return &resolver{feeds: feeds, partial: map[partialKey]*mutation.Target{}}
}

// chunks passes the changes to apply, at most size at a time. Their values may be kept, but not the slice.
func (r *resolver) chunks(changes Changes, size int, apply func([]mutation.Change) error) error {
	var chunk []mutation.Change
	err := changes(func(c Change) error {
		resolved, err := r.resolve(c)
		if err != nil {
			return fmt.Errorf("table %q: %w", c.Table, err)
		}
		chunk = append(chunk, resolved)
		if len(chunk) < size {
			return nil
		}
		err = apply(chunk)
		chunk = chunk[:0]
		return err
	})
	if err != nil || len(chunk) == 0 {
		return err
	}
	return apply(chunk)
}

func (r *resolver) resolve(c Change) (m mutation.Change, err error) {
	if r.feed == nil || c.Table != r.table {
		r.table, r.feed = c.Table, r.feeds[value.Lower(c.Table)]
	}
	if r.feed == nil {
		return m, mutation.ErrUnknownTable
	}
	m.Values = c.Values
	switch c.Op {
	case Put:
		m.Op, m.Target = mutation.Upsert, &r.feed.Row
	case Patch:
		m.Op = mutation.Update
		m.Target, err = r.partialTarget(c.Columns)
	case Delete:
		m.Op, m.Target = mutation.DeleteIfPresent, &r.feed.Key
	case Clear:
		return mutation.Change{Op: mutation.Clear, Target: &r.feed.Key}, nil
	default:
		err = fmt.Errorf("unknown operation %d", c.Op)
	}
	if err == nil && len(m.Values) != len(m.Target.Columns) {
		err = fmt.Errorf("%d values for %d columns", len(m.Values), len(m.Target.Columns))
	}
	return m, err
}

// partialTarget returns one target for each list of columns, so that a store prepares for it once.
func (r *resolver) partialTarget(columns []string) (*mutation.Target, error) {
	key := partialKey{r.feed, strings.Join(columns, "\x00")}
	if target := r.partial[key]; target != nil {
		return target, nil
	}
	declared := make([]string, len(columns))
	for i, name := range columns {
		at := slices.IndexFunc(r.feed.Row.Columns, func(c string) bool { return value.Lower(c) == value.Lower(name) })
		if at < 0 {
			return nil, fmt.Errorf("%w %q", mutation.ErrUnknownColumn, name)
		}
		if slices.Contains(declared[:i], r.feed.Row.Columns[at]) {
			return nil, fmt.Errorf("column %q is given twice", name)
		}
		declared[i] = r.feed.Row.Columns[at]
	}
	if slices.ContainsFunc(r.feed.Key.Columns, func(c string) bool { return !slices.Contains(declared, c) }) {
		return nil, mutation.ErrMissingKey
	}
	r.partial[key] = r.feed.Target(declared)
	return r.partial[key], nil
}
