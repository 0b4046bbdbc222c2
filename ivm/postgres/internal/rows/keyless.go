package rows

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"math"
	"slices"

	"github.com/freshet-db/freshet/internal/value"
	"github.com/freshet-db/freshet/ivm/postgres/internal/catalog"
	"github.com/freshet-db/freshet/storage/mirror"
)

// equals finds the rows of a table without a key that equal a given one. The nth of them has a hash of their
// values and n as its rowid. So they need no index, and keep their rowids when the table is copied again.
type equals struct {
	tx      mirror.Tx
	table   *catalog.Table
	row     value.Row
	encoded []byte
}

func equalsOf(tx mirror.Tx, t *catalog.Table, row value.Row) *equals {
	e := &equals{tx: tx, table: t, row: row, encoded: binary.BigEndian.AppendUint64(nil, t.Salt)}
	for at, column := range t.Columns {
		if column.Generated == "" { // an old row comes without the others
			e.encoded = value.Append(e.encoded, row[at])
		}
	}
	return e
}

func (e *equals) rowid(n uint64) value.Value {
	sum := sha256.Sum256(binary.BigEndian.AppendUint64(e.encoded, n))
	return value.Int(int64(binary.BigEndian.Uint64(sum[:])))
}

// ErrCollision means that two different rows would have one rowid. A copy with another salt mends it.
var ErrCollision = fmt.Errorf("%w: two rows have one hash", catalog.ErrChanged)

func (e *equals) has(n uint64) (bool, error) {
	found, err := e.tx.Row(e.table.Name, value.Row{e.rowid(n)})
	if found == nil {
		return false, err
	}
	for at, column := range e.table.Columns {
		if column.Generated == "" && value.Compare(found[at], e.row[at], nil) != 0 {
			return false, ErrCollision
		}
	}
	return true, nil
}

// count doubles its guess until it is too high, and then bisects.
func (e *equals) count() (uint64, error) {
	least, most := uint64(0), uint64(math.MaxUint64)
	for least < most {
		n := least + min(least, (most-least)/2)
		present, err := e.has(n)
		switch {
		case err != nil:
			return 0, err
		case present:
			least = n + 1
		default:
			most = n
		}
	}
	return least, nil
}

// WithRowid appends the rowid under which a row is to be added to a table without a key.
func WithRowid(tx mirror.Tx, t *catalog.Table, row value.Row) (value.Row, error) {
	e := equalsOf(tx, t, row)
	n, err := e.count()
	return slices.Concat(row, value.Row{e.rowid(n)}), err
}

func removeEqual(tx mirror.Tx, t *catalog.Table, row value.Row) error {
	e := equalsOf(tx, t, row)
	n, err := e.count()
	if err != nil {
		return err
	}
	if n == 0 {
		return misfit(t, "the copy lacks a row that has changed")
	}
	return tx.Write(mirror.Change{Op: mirror.Delete, Table: t.Name, Values: value.Row{e.rowid(n - 1)}})
}
