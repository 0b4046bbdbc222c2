// Package records keeps JSON values in a SQLite file, each under an owner, a collection and a key.
//
// They are the rows of an ordinary table, _freshet_record (owner, collection, key, value), which can be
// queried and watched like any other.
//
// If a write's context ends, its result is still certain: nil means that it was committed, and the
// context's error means that nothing was. Inside the caller's transaction, the commit decides.
//
// A value has at most 16 MiB of JSON, nested at most 1,000 deep.
package records

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/freshet-db/freshet/internal/durable"
	"github.com/freshet-db/freshet/storage/sqlitedb"
)

// Errors of records. Match them with errors.Is.
var (
	ErrNotFound      = errors.New("no such record")
	ErrAlreadyExists = errors.New("the record already exists")
	ErrInvalidName   = durable.ErrInvalidName // of an owner, a collection or a key
	ErrInvalidJSON   = durable.ErrInvalidJSON
)

// ViewOwner owns the rows of persisted views, a collection for each view. They can be read but not written.
const ViewOwner = durable.ViewOwner

// ID names a record. Each part is UTF-8, not blank, and without control characters. An owner or a
// collection has at most 255 bytes and does not begin with "_freshet". A key has at most 1,024.
type ID struct{ Owner, Collection, Key string }

// String returns the ID as errors spell it.
func (id ID) String() string { return fmt.Sprintf("%q/%q/%q", id.Owner, id.Collection, id.Key) }

// Database is an *ivm.DB.
type Database interface {
	SQL() *sql.DB
	Update(ctx context.Context, fn func(ctx context.Context, tx *sql.Tx) error) error
}

// Store is the records of one database. It is safe for concurrent use.
type Store struct {
	db Database
	tx *sql.Tx // the caller's, if any
}

// Open returns a database's store. It creates the table, unless that is there or the file is read-only.
func Open(ctx context.Context, db Database) (*Store, error) {
	if err := durable.Install(ctx, db, durable.Records); err != nil && !errors.Is(err, sqlitedb.ErrReadOnly) {
		return nil, err
	}
	return &Store{db: db}, nil
}

// In returns the store as seen from a transaction, in which it then reads and writes. A write that
// fails changes nothing, and leaves the transaction usable.
func (s *Store) In(tx *sql.Tx) *Store { return &Store{s.db, tx} }

func (s *Store) reader() durable.Querier {
	if s.tx != nil {
		return s.tx
	}
	return s.db.SQL()
}

// locate checks a collection that is to be read, and returns where it is kept.
func locate(owner, collection string) (part durable.Part, table string, err error) {
	err = durable.CheckName("collection", collection)
	if owner == ViewOwner {
		return durable.Views, "main._freshet_view_record", err
	}
	return durable.Records, "main._freshet_record", errors.Join(durable.CheckName("owner", owner), err)
}

// Get returns a record's value, byte for byte, or ErrNotFound.
func (s *Store) Get(ctx context.Context, id ID) (json.RawMessage, error) {
	part, table, err := locate(id.Owner, id.Collection)
	if err := errors.Join(err, durable.CheckKey(id.Key)); err != nil {
		return nil, err
	}
	found, err := durable.Select(ctx, s.reader(), part, scanRecord,
		`SELECT key, value FROM `+table+` WHERE owner = ? AND collection = ? AND key = ?`, id.Owner, id.Collection, id.Key)
	if err != nil {
		return nil, err
	}
	if len(found) == 0 {
		return nil, fmt.Errorf("%w: %v", ErrNotFound, id)
	}
	return found[0].Value, nil
}

// Create adds a record, or returns ErrAlreadyExists.
func (s *Store) Create(ctx context.Context, id ID, value json.RawMessage) error {
	return s.Apply(ctx, Create(id, value))
}

// Replace changes a record's value, or returns ErrNotFound. It never inserts.
func (s *Store) Replace(ctx context.Context, id ID, value json.RawMessage) error {
	return s.Apply(ctx, Replace(id, value))
}

// Delete removes a record, or returns ErrNotFound.
func (s *Store) Delete(ctx context.Context, id ID) error { return s.Apply(ctx, Delete(id)) }
