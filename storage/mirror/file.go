package mirror

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/freshet-db/freshet/internal/schema"
	"github.com/freshet-db/freshet/internal/sqlite"
	"github.com/freshet-db/freshet/internal/value"
	"github.com/freshet-db/freshet/storage/sqlitedb"
)

// format numbers the layout of these tables. Every later one must keep the format column.
// The column "mark" holds the Position.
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

// File is a Store on a SQLite file. It commits the Position with the rows, and holds few changes in
// memory however many a call has.
type File struct {
	db       *sqlitedb.DB
	position Position // as last read or written
	writer   *writer  // nil until it is needed
	version  int64    // the schema version at which writer was made
}

// OpenFile returns the store in a file, and the position that it has reached.
func OpenFile(ctx context.Context, db *sqlitedb.DB) (*File, Position, error) {
	f := &File{db: db}
	err := db.Write(ctx, func(conn *sqlite.Conn) (err error) {
		f.position, err = storedPosition(conn)
		return err
	})
	return f, f.position, err
}

// following reports whether a file has followed tables. A newer format is an error.
func following(conn *sqlite.Conn) (bool, error) {
	return schema.CheckFormatColumn(conn, "follower", "_freshet_follower", format)
}

func storedPosition(conn *sqlite.Conn) (Position, error) {
	if ok, err := following(conn); !ok || err != nil {
		return "", err
	}
	stored, err := conn.Value(`SELECT mark FROM main._freshet_follower`)
	return Position(stored.Text()), err
}

// transact is a DB's Write or WriteUnsynced.
type transact func(context.Context, func(*sqlite.Conn) error) error

// step runs work in a transaction that ends at a new position.
func (f *File) step(ctx context.Context, write transact, work func(*sqlite.Conn) (Position, error)) error {
	var to Position
	err := write(ctx, func(conn *sqlite.Conn) (err error) {
		to, err = work(conn)
		if err != nil {
			return err
		}
		if to == "" {
			return errors.New("the position is empty")
		}
		return conn.Exec(`UPDATE main._freshet_follower SET mark = ?, applying = 0`, value.Text(string(to)))
	})
	if err != nil {
		f.writer = nil
		return err
	}
	f.position = to
	return nil
}

// Load implements Store.
func (f *File) Load(ctx context.Context, definitions []schema.Definition, step Step) error {
	f.writer = nil
	return f.step(ctx, f.db.Write, func(conn *sqlite.Conn) (Position, error) {
		stored, err := storedPosition(conn)
		if err != nil {
			return "", err
		}
		if stored != f.position && stored != "" {
			return "", ErrShared
		}
		if err := redefine(conn, definitions); err != nil {
			return "", err
		}
		w, err := newWriter(conn)
		if err != nil {
			return "", err
		}
		to, err := w.apply(conn, step)
		if err != nil {
			return "", err
		}
		if err := addIndexes(conn, definitions); err != nil {
			return "", err
		}
		return to, guard(conn, slices.Sorted(maps.Keys(w.tables)))
	})
}

// redefine replaces the followed tables with empty ones, which have no indexes yet. A local table of the same name is an error.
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
		d.Statements = d.Statements[:min(1, len(d.Statements))]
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
func (f *File) Apply(ctx context.Context, step Step) error {
	return f.step(ctx, f.db.WriteUnsynced, func(conn *sqlite.Conn) (Position, error) {
		if err := f.begin(conn); err != nil {
			return "", err
		}
		return f.writer.apply(conn, step)
	})
}

// Save implements Store.
func (f *File) Save(ctx context.Context, position Position) error {
	return f.step(ctx, f.db.Write, func(conn *sqlite.Conn) (Position, error) { return position, f.begin(conn) })
}

// Reindex implements Store.
func (f *File) Reindex(ctx context.Context, definitions []schema.Definition) error {
	return f.step(ctx, f.db.Write, func(conn *sqlite.Conn) (Position, error) {
		if err := f.begin(conn); err != nil {
			return "", err
		}
		if err := reindex(conn, definitions); err != nil {
			return "", err
		}
		return f.position, noteOutline(conn)
	})
}

// begin lets this transaction write to the followed tables, if they are as this follower left them.
func (f *File) begin(conn *sqlite.Conn) error {
	if err := f.refresh(conn); err != nil {
		return err
	}
	if err := conn.Exec(`UPDATE main._freshet_follower SET applying = 1 WHERE mark = ?`, value.Text(string(f.position))); err != nil {
		return err
	}
	if conn.Counters().Changes == 0 {
		return ErrShared
	}
	return nil
}

// refresh checks, whenever the schema has changed, that the followed tables are as Load left them.
func (f *File) refresh(conn *sqlite.Conn) error {
	version, err := conn.Value(`PRAGMA main.schema_version`)
	if err != nil || f.writer != nil && version.Int() == f.version {
		return err
	}
	if same, err := unaltered(conn); !same {
		return cmp.Or(err, ErrAltered)
	}
	f.version = version.Int()
	f.writer, err = newWriter(conn)
	return err
}
