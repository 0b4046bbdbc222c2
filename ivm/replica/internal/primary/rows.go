package primary

import (
	"cmp"
	"slices"

	"github.com/freshet-db/freshet/internal/sqlite"
	"github.com/freshet-db/freshet/internal/value"
	"github.com/freshet-db/freshet/ivm/replica/internal/record"
	capture "github.com/freshet-db/freshet/storage/capture/triggers"
)

// WriteAll writes every row in the snapshot that is open on conn.
func (c *Catalog) WriteAll(conn *sqlite.Conn, to *record.Writer) error {
	for _, t := range c.tables {
		if _, err := t.put(conn, t.all, nil, to); err != nil {
			return err
		}
	}
	return nil
}

// WriteChanged writes what the snapshot that is open on conn has under the changed keys of published tables.
func (c *Catalog) WriteChanged(conn *sqlite.Conn, changes []capture.Changed, to *record.Writer) error {
	for _, changed := range changes {
		if at := slices.IndexFunc(c.tables, func(t *published) bool { return t.name == changed.Name }); at >= 0 {
			if err := c.tables[at].writeChanged(conn, changed, to); err != nil {
				return err
			}
		}
	}
	return nil
}

func (t *published) writeChanged(conn *sqlite.Conn, changed capture.Changed, to *record.Writer) error {
	if changed.All {
		err := to.Clear(t.name)
		if err == nil {
			_, err = t.put(conn, t.all, nil, to)
		}
		return err
	}
	for _, key := range changed.Keys {
		found, err := t.put(conn, t.one, key, to)
		if err == nil && !found {
			err = to.Delete(t.name, key)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// put writes the rows of a statement, and reports whether it had any.
func (t *published) put(conn *sqlite.Conn, sql string, args value.Row, to *record.Writer) (found bool, err error) {
	failed := conn.Each(sql, args, func(stmt *sqlite.Stmt) bool {
		found, err = true, to.Put(t.name, stmt.Row())
		return err == nil
	})
	return found, cmp.Or(err, failed)
}
