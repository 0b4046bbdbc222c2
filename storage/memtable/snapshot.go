package memtable

import (
	"context"
	"errors"
	"time"

	"github.com/freshet-db/freshet/internal/schema"
	"github.com/freshet-db/freshet/internal/sqlite"
	"github.com/freshet-db/freshet/internal/value"
	"github.com/freshet-db/freshet/storage/table"
)

// The store has one state, which a write changes in place. So its snapshot is simply itself, and each
// write leaves the batch for the next Advance.

// Traits implements table.Store.
func (*Store) Traits() table.Traits { return table.Traits{} }

// Conn implements table.Store.
func (s *Store) Conn() *sqlite.Conn { return s.conn }

// Scan implements table.Store.
func (s *Store) Scan(t *schema.Table, visit func(value.Row)) error {
	for _, row := range s.Named(t.Name).rows {
		visit(row)
	}
	return nil
}

// Advance implements table.Store.
func (s *Store) Advance(func() time.Duration) (table.Batch, error) {
	batch := s.written
	s.written = table.Batch{}
	return batch, nil
}

// Release implements table.Store. It lets go of the last transaction's changes, and the rows that they replaced.
func (s *Store) Release() {
	for _, t := range s.changed {
		t.forget()
	}
	clear(s.deltas)
	s.changed, s.deltas = s.changed[:0], s.deltas[:0]
}

// Fork implements table.Store.
func (*Store) Fork() (table.Fork, error) { return nil, errors.ErrUnsupported }

// Twin implements table.Store. Any number of goroutines may read the tables while nobody writes them.
func (s *Store) Twin() (table.Fork, error) { return twin{s}, nil }

type twin struct{ *Store }

func (twin) Close() error { return nil }

// Position implements table.Store. No state of this store outlasts it, so none has a name.
func (*Store) Position() string { return "" }

// Every change passes through Apply, which reports all of it. So table.Changes has nothing to do.

func (*Store) Watch(string, table.Want)  {}
func (*Store) Unwatch(string)            {}
func (*Store) Prepare(string) bool       { return true }
func (*Store) Wait(context.Context) bool { return false }
func (*Store) Changed() bool             { return false }

// Close closes the schema's connection.
func (s *Store) Close() error { return s.conn.Close() }
