package mirror

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/freshet-db/freshet/internal/schema"
	"github.com/freshet-db/freshet/internal/sqlite"
	"github.com/freshet-db/freshet/internal/value"
	"github.com/freshet-db/freshet/storage/sqlitedb"
)

// format numbers the layout of these tables. Every later one must keep the format column.
const (
	format = 1
	layout = `CREATE TABLE IF NOT EXISTS main._freshet_follower (format INTEGER, mark TEXT, outline TEXT, applying INTEGER);
		CREATE TABLE IF NOT EXISTS main._freshet_followed (name TEXT COLLATE NOCASE, view INTEGER)`
)

// Errors of a file.
var (
	ErrAltered = errors.New("another program has altered the followed tables")
	ErrShared  = errors.New("another follower is writing to the same file")
)

// File is a Store on a SQLite file. It commits the Mark with the rows.
type File struct {
	db      *sqlitedb.DB
	mark    string // as last read or written
	version int64  // the schema version at which tables was made
	tables  *tables
}

// OpenFile returns the store in a file, and the place that it has reached.
func OpenFile(ctx context.Context, db *sqlitedb.DB) (f *File, at Mark, err error) {
	f = &File{db: db}
	err = db.Write(ctx, func(conn *sqlite.Conn) error {
		if f.mark, err = storedMark(conn); err != nil || f.mark == "" {
			return err
		}
		return json.Unmarshal([]byte(f.mark), &at)
	})
	return f, at, err
}

func following(conn *sqlite.Conn) (bool, error) {
	found, err := conn.Value(`SELECT 1 FROM main.sqlite_schema WHERE name = '_freshet_follower'`)
	return found.True(), err
}

func storedMark(conn *sqlite.Conn) (string, error) {
	if ok, err := following(conn); !ok {
		return "", err
	}
	found, err := conn.Value(`SELECT format FROM main._freshet_follower`)
	if err != nil {
		return "", err
	}
	if found.Int() > format {
		return "", fmt.Errorf("%w: its follower format is %d, and this one knows %d", schema.ErrNewerFormat, found.Int(), format)
	}
	mark, err := conn.Value(`SELECT mark FROM main._freshet_follower`)
	return mark.Text(), err
}

// step runs work in a transaction that ends at a new mark.
func (f *File) step(ctx context.Context, to Mark, work func(*sqlite.Conn) error) error {
	mark, err := json.Marshal(to)
	if err != nil {
		return err
	}
	err = f.db.Write(ctx, func(conn *sqlite.Conn) error {
		if err := work(conn); err != nil {
			return err
		}
		return conn.Exec(`UPDATE main._freshet_follower SET mark = ?, applying = 0`, value.Text(string(mark)))
	})
	if err != nil {
		f.tables = nil
		return err
	}
	f.mark = string(mark)
	return nil
}

// Load implements Store.
func (f *File) Load(ctx context.Context, snapshot Snapshot, to Mark) error {
	return f.step(ctx, to, func(conn *sqlite.Conn) error {
		if mark, err := storedMark(conn); err != nil {
			return err
		} else if mark != f.mark && mark != "" {
			return ErrShared
		}
		if err := redefine(conn, snapshot.Definitions); err != nil {
			return err
		}
		t, err := loadTables(conn)
		if err != nil {
			return err
		}
		err = snapshot.Pieces(func(piece []byte) error {
			_, err := t.apply(conn, piece)
			return err
		})
		if err != nil {
			return err
		}
		f.tables = nil
		return guard(conn, t)
	})
}

// redefine replaces the followed tables with empty ones. A local table of the same name is an error.
func redefine(conn *sqlite.Conn, definitions []schema.Definition) error {
	if err := conn.Script(layout); err != nil {
		return err
	}
	if err := refuseReferences(conn); err != nil { // dropping a parent would delete its children
		return err
	}
	old, err := conn.Rows(`DELETE FROM main._freshet_followed RETURNING name, view`)
	if err != nil {
		return err
	}
	for _, row := range old {
		if err := (schema.Definition{Name: row[0].Text(), View: row[1].True()}).Drop(conn); err != nil {
			return err
		}
	}
	for _, d := range definitions {
		if err := d.Create(conn); err != nil {
			return err
		}
		if err := conn.Exec(`INSERT INTO main._freshet_followed VALUES (?, ?)`, value.Text(d.Name), value.Bool(d.View)); err != nil {
			return err
		}
	}
	if err := refuseReferences(conn); err != nil {
		return err
	}
	return conn.Script(fmt.Sprintf(`DELETE FROM main._freshet_follower; INSERT INTO main._freshet_follower (format) VALUES (%d)`, format))
}

// Apply implements Store.
func (f *File) Apply(ctx context.Context, records []byte, to Mark) (n int, err error) {
	err = f.step(ctx, to, func(conn *sqlite.Conn) error {
		if err := f.refresh(conn); err != nil {
			return err
		}
		if err := conn.Exec(`UPDATE main._freshet_follower SET applying = 1 WHERE mark = ?`, value.Text(f.mark)); err != nil {
			return err
		}
		if conn.Counters().Changes == 0 {
			return ErrShared
		}
		n, err = f.tables.apply(conn, records)
		return err
	})
	return n, err
}

// refresh checks, whenever the schema has changed, that the followed tables are as Load left them.
func (f *File) refresh(conn *sqlite.Conn) error {
	version, err := conn.Value(`PRAGMA main.schema_version`)
	if err != nil || f.tables != nil && version.Int() == f.version {
		return err
	}
	if same, err := unaltered(conn); err != nil {
		return err
	} else if !same {
		return ErrAltered
	}
	f.version = version.Int()
	f.tables, err = loadTables(conn)
	return err
}
