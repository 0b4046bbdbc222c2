package memtable

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/freshet-db/freshet/internal/mutation"
	"github.com/freshet-db/freshet/internal/schema"
	"github.com/freshet-db/freshet/internal/sqlite"
	"github.com/freshet-db/freshet/internal/value"
	"github.com/freshet-db/freshet/storage/table"
)

// copied is the tables and views that a store keeps as copies of another database's. Such a table
// takes changes only through its Feed, and keeps the rowids of its original.
type copied struct {
	definitions []schema.Definition
	feeds       map[string]*mutation.Feed // by table name in lower case
	collations  map[string]*value.Collation
}

// admits refuses a target that names a copied table, unless it is part of that table's feed.
func (c *copied) admits(target *mutation.Target) error {
	if c == nil {
		return nil
	}
	if feed := c.feeds[value.Lower(target.Table)]; feed != nil && !feed.Has(target) {
		return fmt.Errorf("table %q: %w", target.Table, mutation.ErrFollowed)
	}
	return nil
}

// Stage returns a store of empty copies, to be filled through the feeds and then given to Replace.
// It keeps its schema in conn, an empty database. The collations are the user's, by name in upper case.
func Stage(conn *sqlite.Conn, definitions []schema.Definition, collations map[string]*value.Collation) (*Store, map[string]*mutation.Feed, error) {
	s, err := New(conn)
	if err != nil {
		return nil, nil, err
	}
	s.copied = &copied{definitions, map[string]*mutation.Feed{}, collations}
	for _, d := range definitions {
		if err := d.Create(conn); err != nil {
			return nil, nil, err
		}
		if !d.View {
			if err := s.loadCopy(d.Name); err != nil {
				return nil, nil, err
			}
		}
	}
	return s, s.copied.feeds, nil
}

func (s *Store) loadCopy(name string) error {
	described, err := schema.Load(s.conn, name)
	if err != nil {
		return err
	}
	if described == nil {
		return fmt.Errorf("%w %q", mutation.ErrUnknownTable, name)
	}
	t, err := newTable(described, s.copied.collations)
	if err != nil {
		return err
	}
	s.tables[value.Lower(name)], s.copied.feeds[value.Lower(name)] = t, mutation.FeedOf(described)
	return nil
}

// CopiedRow returns the row of a copy that has a key, with the columns of its feed's Row, or nil.
func (s *Store) CopiedRow(feed *mutation.Feed, key value.Row) (_ value.Row, err error) {
	defer sqlite.Recover(&err, "a collation")
	l, err := s.layout(&feed.Key)
	if err != nil {
		return nil, err
	}
	t := l.table
	at, present := t.find(l.spread(l.scratch, key))
	if !present {
		return nil, nil
	}
	row := make(value.Row, 0, len(feed.Row.Columns))
	for i, column := range t.Schema.Columns {
		if !column.Virtual {
			row = append(row, t.row(at)[i])
		}
	}
	return row, nil
}

// Replace takes over the tables and views of a staged store, in place of those that it took last
// time. It does all of that or none. Nothing may be reading the tables that go.
func (s *Store) Replace(staged *Store) error {
	var old copied
	if s.copied != nil {
		old = *s.copied
	}
	err := s.conn.Exec("BEGIN")
	for _, d := range slices.Backward(old.definitions) {
		if err == nil {
			err = d.Drop(s.conn)
		}
	}
	for _, d := range staged.copied.definitions {
		if err == nil {
			err = d.Create(s.conn)
		}
	}
	if err == nil {
		err = s.conn.Exec("COMMIT")
	}
	if err != nil {
		return errors.Join(err, s.conn.Exec("ROLLBACK"))
	}
	for name := range old.feeds {
		delete(s.tables, name)
	}
	maps.Copy(s.tables, staged.tables)
	for _, t := range slices.Concat(s.changed, staged.changed) {
		t.forget()
	}
	clear(s.layouts)
	s.copied, s.changed, s.written = staged.copied, nil, table.Reset
	return nil
}
