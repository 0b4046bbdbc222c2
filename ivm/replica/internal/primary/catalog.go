// Package primary reads what a publisher sends from a SQLite file: definitions, whole tables and changed rows.
package primary

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/freshet-db/freshet/internal/mutation"
	"github.com/freshet-db/freshet/internal/schema"
	"github.com/freshet-db/freshet/internal/sqlite"
	"github.com/freshet-db/freshet/internal/value"
	"github.com/freshet-db/freshet/ivm/replica/internal/record"
	capture "github.com/freshet-db/freshet/storage/capture/triggers"
	"github.com/freshet-db/freshet/storage/filetable"
)

// ErrUnpublishable is the error of a table whose changes cannot be captured.
var ErrUnpublishable = errors.New("cannot be published")

// Catalog is the published tables and views at one schema version. It does not change.
type Catalog struct {
	Definitions []byte // as the first piece of a snapshot
	Digest      string
	Missing     []string // chosen names that the file does not have
	tables      []*published
}

type published struct {
	name     string
	all, one string // SELECT statements
}

// Load describes the chosen tables and views. If none is chosen, it takes all but virtual tables,
// SQLite's own and Freshet's.
func Load(conn *sqlite.Conn, chosen []string) (*Catalog, error) {
	names := make([]string, len(chosen))
	for i, name := range chosen {
		names[i] = value.Lower(name)
	}
	if len(chosen) == 0 {
		rows, err := conn.Rows(`SELECT lower(name) FROM pragma_table_list WHERE schema = 'main' AND type IN ('table', 'view')`)
		if err != nil {
			return nil, err
		}
		for _, row := range rows {
			if name := row[0].Text(); !reserved(name) {
				names = append(names, name)
			}
		}
	}
	slices.Sort(names)
	c := &Catalog{}
	var definitions []schema.Definition
	for _, name := range slices.Compact(names) {
		t, err := describe(conn, name)
		switch {
		case err != nil:
			return nil, err
		case t == nil:
			c.Missing = append(c.Missing, name)
			continue
		case t.Kind == schema.View:
		case t.Kind != schema.Ordinary || reserved(name):
			return nil, fmt.Errorf("table %q %w: it is virtual or internal", t.Name, ErrUnpublishable)
		case len(t.Locator()) == 0:
			return nil, fmt.Errorf("table %q %w: its columns hide the rowid, and it has no NOT NULL primary key", t.Name, ErrUnpublishable)
		default:
			c.tables = append(c.tables, publish(t))
		}
		definitions = append(definitions, t.Copy())
	}
	c.Definitions = record.EncodeDefinitions(definitions)
	digest := sha256.Sum256(c.Definitions)
	c.Digest = hex.EncodeToString(digest[:12])
	return c, nil
}

func reserved(name string) bool {
	return strings.HasPrefix(name, "sqlite_") || strings.HasPrefix(name, "_freshet")
}

// describe does not ask for a view's columns, which fails while a migration has its table away.
func describe(conn *sqlite.Conn, name string) (*schema.Table, error) {
	views, err := conn.Rows(`SELECT name, sql FROM main.sqlite_schema WHERE type = 'view' AND lower(name) = ?`, value.Text(name))
	if err != nil {
		return nil, err
	}
	if len(views) > 0 {
		return &schema.Table{Name: views[0][0].Text(), SQL: views[0][1].Text(), Kind: schema.View}, nil
	}
	return schema.Load(conn, name)
}

func publish(t *schema.Table) *published {
	var columns []string
	for _, name := range mutation.FeedOf(t).Row.Columns {
		columns = append(columns, sqlite.Quote(name))
	}
	all := "SELECT " + strings.Join(columns, ", ") + " FROM main." + sqlite.Quote(t.Name)
	return &published{t.Name, all, all + " WHERE " + filetable.ByLocator(t)}
}

// Uncovered returns a table whose later changes the log would miss, as of its last Read.
func (c *Catalog) Uncovered(log *capture.Reader) (name string, found bool) {
	for _, t := range c.tables {
		if !log.Covers(t.name) {
			return t.name, true
		}
	}
	return "", false
}

// Pin keeps the chosen tables captured under a name, inside a write transaction.
func Pin(conn *sqlite.Conn, pin string, chosen []string) (*Catalog, error) {
	c, err := Load(conn, chosen)
	if err != nil {
		return nil, err
	}
	names := slices.Clone(c.Missing)
	for _, t := range c.tables {
		names = append(names, t.name)
	}
	if len(names) == 0 {
		// A pin of no tables would not keep the log, by which the stream knows its database.
		names = []string{"sqlite_none"} // no table may have this name
	}
	if err := capture.Pin(conn, pin, names); err != nil {
		return nil, err
	}
	log := capture.NewReader()
	if _, err := log.Read(conn, capture.Position{}, 0); err != nil {
		return nil, err
	}
	if name, found := c.Uncovered(log); found {
		return nil, fmt.Errorf("table %q %w: its changes cannot be captured", name, ErrUnpublishable)
	}
	return c, nil
}
