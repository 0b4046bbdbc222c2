package triggers

import (
	"github.com/freshet-db/freshet/internal/sqlite"
	"github.com/freshet-db/freshet/internal/value"
)

// Pin captures the tables from now on, even while no engine runs, until Unpin. It replaces any pin
// of the same name, and must run inside a write transaction.
func Pin(conn *sqlite.Conn, name string, tables []string) error {
	return edit(conn, &planner{}, func(f *file) error {
		if err := f.makeLog(); err != nil {
			return err
		}
		if err := f.unpin(name); err != nil {
			return err
		}
		for _, table := range tables {
			if err := conn.Exec(`INSERT INTO main.`+pinTable+` VALUES (?, ?)`, value.Text(name), value.Text(table)); err != nil {
				return err
			}
		}
		keep := tableSet{} // which of these a running engine still wants is not known here
		for table := range f.triggers {
			keep[idOf(table)] = true
		}
		return f.capture(keep, nil)
	})
}

// Unpin drops the named pin, if there is one, inside a write transaction. Its tables lose their
// triggers at a later Mend or Close.
func Unpin(conn *sqlite.Conn, name string) error {
	return edit(conn, &planner{}, func(f *file) error { return f.unpin(name) })
}

// Pinned reports whether the named pin holds any table.
func Pinned(conn *sqlite.Conn, name string) (bool, error) {
	found, err := conn.Value(`SELECT 1 FROM main.sqlite_schema WHERE name = ?`, value.Text(pinTable))
	if found.True() {
		found, err = conn.Value(`SELECT 1 FROM main.`+pinTable+` WHERE name = ?`, value.Text(name))
	}
	return found.True(), err
}

func (f *file) unpin(name string) error {
	if !f.has(pinTable) {
		return nil
	}
	return f.conn.Exec(`DELETE FROM main.`+pinTable+` WHERE name = ?`, value.Text(name))
}

func (f *file) pinned() (tableSet, error) {
	tables := tableSet{}
	if !f.has(pinTable) {
		return tables, nil
	}
	return tables, f.conn.Each(`SELECT tbl FROM main.`+pinTable, nil, func(row *sqlite.Stmt) bool {
		tables[idOf(row.Column(0).Text())] = true
		return true
	})
}
