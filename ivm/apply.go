package ivm

import (
	"context"
	"errors"
	"fmt"

	"github.com/freshet-db/freshet/internal/mutation"
	"github.com/freshet-db/freshet/internal/scan"
)

// Mutation is a change to rows, for [DB.Apply].
//
// A row or a key is a map with string keys, or a struct. A field's column is its db tag, else its json
// tag, else its name in snake_case. A row is found by the columns of its table's primary key.
type Mutation struct {
	change mutation.Change
	then   []mutation.Change
	err    error
}

func mutate(op mutation.Op, table string, row any) Mutation {
	target, values, err := scan.Encode(table, row)
	return Mutation{change: mutation.Change{Op: op, Target: target, Values: values}, err: err}
}

// InsertRow adds a row. One with the same key is an error.
func InsertRow(table string, row any) Mutation { return mutate(mutation.Insert, table, row) }

// UpdateRow changes the given columns of a row. A missing row is an error.
func UpdateRow(table string, row any) Mutation { return mutate(mutation.Update, table, row) }

// UpsertRow updates a row, or inserts it if it is missing.
func UpsertRow(table string, row any) Mutation { return mutate(mutation.Upsert, table, row) }

// DeleteRow removes a row. A missing row is an error.
func DeleteRow(table string, key any) Mutation { return mutate(mutation.Delete, table, key) }

// DeleteRowIfPresent removes a row, if it is there.
func DeleteRowIfPresent(table string, key any) Mutation {
	return mutate(mutation.DeleteIfPresent, table, key)
}

// ReplaceTable makes rows the whole content of a table. Views see only what differs.
func ReplaceTable[T any](table string, rows []T) Mutation {
	m := Mutation{change: mutation.Change{Op: mutation.Clear, Target: &mutation.Target{Table: table}}}
	for i := 0; i < len(rows) && m.err == nil; i++ {
		insert := InsertRow(table, rows[i])
		m.then, m.err = append(m.then, insert.change), insert.err
	}
	return m
}

// Apply makes the mutations in order, in one transaction, on either store. When it returns, the views
// reflect them, as does every [Update] with at least the version returned. An error means that nothing has changed.
func (db *DB) Apply(ctx context.Context, mutations ...Mutation) (version uint64, err error) {
	changes := make([]mutation.Change, 0, len(mutations))
	for i, m := range mutations {
		if m.err == nil && m.change.Target == nil {
			m.err = errors.New("it is the zero Mutation")
		}
		if m.err != nil {
			return 0, fmt.Errorf("mutation %d: %w", i+1, m.err)
		}
		changes = append(append(changes, m.change), m.then...)
	}
	return db.engine().Apply(ctx, changes)
}
