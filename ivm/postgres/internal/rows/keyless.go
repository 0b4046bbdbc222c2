package rows

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"math"

	"github.com/jackc/pglogrepl"

	"github.com/freshet-db/freshet/internal/value"
	"github.com/freshet-db/freshet/ivm/postgres/internal/catalog"
	"github.com/freshet-db/freshet/storage/mirror"
)

// firstRowid is a hash of a row of a table without a key. Equal rows have the rowids from there on. So they need no
// index, and keep their rowids when the table is copied again.
func firstRowid(t *catalog.Table, row value.Row) int64 {
	encoded := binary.BigEndian.AppendUint64(nil, t.Salt)
	for at, column := range t.Columns {
		if column.Generated == "" { // an old row comes without the others
			encoded = value.Append(encoded, row[at])
		}
	}
	sum := sha256.Sum256(encoded)
	return int64(binary.BigEndian.Uint64(sum[:])) >> 1 // which leaves room to count
}

// ErrCollision means that two different rows would have one rowid. A copy with another salt mends it.
var ErrCollision = fmt.Errorf("%w: two rows have one hash", catalog.ErrChanged)

func equal(t *catalog.Table, a, b value.Row) bool {
	for at, column := range t.Columns {
		if column.Generated == "" && value.Compare(a[at], b[at], nil) != 0 {
			return false
		}
	}
	return true
}

// rowids returns the range that the copy's rows equal to a given one have. It doubles its guess at their number
// until that is too high, and then bisects.
func rowids(tx mirror.Tx, t *catalog.Table, row value.Row) (first, end int64, err error) {
	first = firstRowid(t, row)
	least, most := int64(0), int64(math.MaxInt64)
	for least < most {
		n := least + min(least, (most-least)/2)
		found, err := tx.Row(t.Name, value.Row{value.Int(first + n)})
		switch {
		case err != nil:
			return 0, 0, err
		case found == nil:
			most = n
		case equal(t, found, row):
			least = n + 1
		default:
			return 0, 0, ErrCollision
		}
	}
	return first, first + least, nil
}

func (w *Writer) addEqual(ctx context.Context, tx mirror.Tx, l *layout, tuple *pglogrepl.TupleData, row value.Row) error {
	_, end, err := rowids(tx, l.table, row)
	if err != nil {
		return err
	}
	return w.put(ctx, tx, l, tuple, append(row, value.Int(end)), nil)
}

func removeEqual(tx mirror.Tx, t *catalog.Table, row value.Row) error {
	first, end, err := rowids(tx, t, row)
	if err != nil {
		return err
	}
	if first == end {
		return misfit(t, "the copy lacks a row that has changed")
	}
	return tx.Write(mirror.Change{Op: mirror.Delete, Table: t.Name, Values: value.Row{value.Int(end - 1)}})
}
