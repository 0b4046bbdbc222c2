package primary

import (
	"cmp"

	"github.com/freshet-db/freshet/internal/sqlite"
	"github.com/freshet-db/freshet/internal/value"
	"github.com/freshet-db/freshet/ivm/replica/internal/record"
	"github.com/freshet-db/freshet/storage/table"
)

// WriteAll writes every row in the snapshot that is open on conn.
func (c *Catalog) WriteAll(conn *sqlite.Conn, to *record.Writer) error {
	for _, t := range c.tables {
		if err := t.writeAll(conn, to); err != nil {
			return err
		}
	}
	return nil
}

func (t *published) writeAll(conn *sqlite.Conn, to *record.Writer) (err error) {
	failed := conn.Each(t.all, nil, func(stmt *sqlite.Stmt) bool {
		err = to.Put(t.name, stmt.Row())
		return err == nil
	})
	return cmp.Or(err, failed)
}

// writeDelta writes a table's changes, which lead to the snapshot that is open on conn.
func (t *published) writeDelta(conn *sqlite.Conn, delta table.Delta, to *record.Writer) error {
	if delta.Reload || !delta.OldRows { // only an old row tells the key of one that has gone
		if err := to.Clear(t.name); err != nil {
			return err
		}
		return t.writeAll(conn, to)
	}
	// Deletes come first, since a new row's key may equal an old one's under its collation.
	var row value.Row
	for _, c := range delta.Changes {
		if c.Old == nil || c.New != nil {
			continue
		}
		row = pick(row, c.Old, t.key)
		if err := to.Delete(t.name, row); err != nil {
			return err
		}
	}
	for _, c := range delta.Changes {
		if c.New == nil {
			continue
		}
		row = pick(row, c.New, t.stored)
		if err := to.Put(t.name, row); err != nil {
			return err
		}
	}
	return nil
}

func pick(into, row value.Row, columns []int) value.Row {
	into = into[:0]
	for _, at := range columns {
		into = append(into, row[at])
	}
	return into
}
