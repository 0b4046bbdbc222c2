package filetable

import (
	"strings"

	"github.com/freshet-db/freshet/internal/sqlite"
	"github.com/freshet-db/freshet/internal/value"
	"github.com/freshet-db/freshet/storage/table"
)

// catalog is what plans depend on besides the tables' own definitions, which the reader compares.
// Its maps are by name in lower case.
type catalog struct {
	cookie  int64
	names   map[string]string // of tables, as declared
	indexes map[string]string // the definitions of each table's
	views   map[string]string // and virtual tables
}

// redefine takes in a new schema, and adds to the batch what that changes for plans.
func (s *Store) redefine(batch *table.Batch) error {
	now, err := readCatalog(s.conn)
	if err != nil {
		return err
	}
	before := s.catalog
	s.catalog = now
	if s.ignorePlans {
		before = now
	}
	clear(s.described)
	for id, definition := range before.views {
		if now.views[id] != definition { // nothing says which queries go through it
			*batch = table.Reset
		}
	}
	if batch.Reset {
		return s.readTraits()
	}
	for id := range s.watched {
		if now.indexes[id] != before.indexes[id] || now.names[id] != before.names[id] {
			batch.Reload(before.names[id])
		}
	}
	return nil
}

func readCatalog(conn *sqlite.Conn) (catalog, error) {
	cookie, err := conn.Value("PRAGMA schema_version")
	if err != nil {
		return catalog{}, err
	}
	c := catalog{cookie.Int(), map[string]string{}, map[string]string{}, map[string]string{}}
	return c, conn.Each("SELECT type, tbl_name, sql FROM main.sqlite_schema ORDER BY name", nil, func(row *sqlite.Stmt) bool {
		name := row.Column(1).Text()
		switch id := value.Lower(name); row.Column(0).Text() {
		case "table":
			c.names[id] = name
			if sql := row.Column(2).Text(); strings.HasPrefix(sql, "CREATE VIRTUAL") {
				c.views[id] = sql
			}
		case "index":
			c.indexes[id] += row.Column(2).Text()
		case "view":
			c.views[id] = row.Column(2).Text()
		}
		return true
	})
}

func (s *Store) readTraits() error {
	encoding, err := s.conn.Value("PRAGMA encoding")
	s.traits.NoIndexes = ""
	if encoding.Text() != "UTF-8" {
		s.traits.NoIndexes = "the file's text is UTF-16"
	}
	switch {
	case !s.db.InWALMode():
		s.traits.NoRows = "the file is not in WAL mode"
	case !s.following:
		s.traits.NoRows = "the file's WAL cannot be followed without leave to write beside it, while no writer has it open"
	default:
		s.traits.NoRows = ""
	}
	return err
}
