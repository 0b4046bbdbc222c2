package rows

import (
	"bytes"
	"context"
	"encoding/binary"
	"math"

	"github.com/freshet-db/freshet/internal/key"
	"github.com/freshet-db/freshet/internal/value"
	"github.com/freshet-db/freshet/ivm/postgres/internal/catalog"
	"github.com/freshet-db/freshet/ivm/postgres/internal/sorter"
	"github.com/freshet-db/freshet/storage/mirror"
)

// Scan gives each row of a table to add, in any order, and returns the first error.
type Scan func(add func(value.Row) error) error

// runBytes is how much of a table a file's follower sorts in memory.
const runBytes = 8 << 20

// Load fills an empty copy. A file gets its rows in order, since each random key, such as a uuid, would cost it a
// page. They are sorted here, which spares the server the work and the disk.
func Load(ctx context.Context, tx mirror.Tx, t *catalog.Table, onFile bool, scan Scan) error {
	l := loader{tx: tx, table: t}
	defer l.sorter.Close()
	if onFile {
		l.sorter.RunBytes = runBytes
	}
	switch {
	case len(t.Key) == 0:
		return l.loadKeyless(ctx, scan)
	case onFile:
		return l.loadInOrder(ctx, scan)
	}
	return scan(l.put)
}

type loader struct {
	tx     mirror.Tx
	table  *catalog.Table
	sorter sorter.Sorter
}

func (l *loader) put(row value.Row) error {
	return l.tx.Write(mirror.Change{Op: mirror.Put, Table: l.table.Name, Values: row})
}

// loadInOrder sorts only the rows that come out of order, of which a table with serial keys has few.
func (l *loader) loadInOrder(ctx context.Context, scan Scan) error {
	var greatest, k []byte
	err := scan(func(row value.Row) error {
		k = k[:0]
		for _, at := range l.table.Key {
			k = key.Term{}.Append(k, row[at])
		}
		if bytes.Compare(k, greatest) < 0 {
			return l.sorter.Add(k, row)
		}
		greatest, k = k, greatest
		return l.put(row)
	})
	if err != nil {
		return err
	}
	return l.sorter.Drain(ctx, func(_ []byte, row value.Row) error { return l.put(row) })
}

// loadKeyless sorts rows by their first rowid, which also brings equal ones together to be numbered.
func (l *loader) loadKeyless(ctx context.Context, scan Scan) error {
	var k []byte
	err := scan(func(row value.Row) error {
		k = binary.BigEndian.AppendUint64(k[:0], uint64(firstRowid(l.table, row)^math.MinInt64))
		return l.sorter.Add(k, row)
	})
	if err != nil {
		return err
	}
	var previous value.Row
	next := int64(math.MinInt64)
	return l.sorter.Drain(ctx, func(k []byte, row value.Row) error {
		first := int64(binary.BigEndian.Uint64(k)) ^ math.MinInt64
		if first < next && !equal(l.table, previous, row) {
			return ErrCollision
		}
		rowid := max(first, next)
		previous, next = row, rowid+1
		return l.put(append(row, value.Int(rowid)))
	})
}
