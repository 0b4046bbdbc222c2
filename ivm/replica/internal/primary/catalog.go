// Package primary reads what a publisher sends from a SQLite file: definitions, whole tables and changed rows.
package primary

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/freshet-db/freshet/internal/schema"
	"github.com/freshet-db/freshet/internal/sqlite"
	"github.com/freshet-db/freshet/internal/value"
	"github.com/freshet-db/freshet/ivm/replica/internal/record"
)

// ErrUnpublishable is the error of a table whose changes cannot be captured.
var ErrUnpublishable = errors.New("cannot be published")

// Catalog is the published tables and views at one schema version. It does not change.
type Catalog struct {
	Definitions []byte // as the first piece of a snapshot
	Digest      string
	Missing     []string // chosen names that the file does not have
	tables      []*published
	byName      map[string]*published // in lower case
}

type published struct {
	name        string
	all         string // selects the stored columns
	stored, key []int  // places in a row of the table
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
	c := &Catalog{byName: map[string]*published{}}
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
			c.byName[name] = publish(t)
			c.tables = append(c.tables, c.byName[name])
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

// publish lists the columns as mutation.FeedOf does for a follower.
func publish(t *schema.Table) *published {
	p := &published{name: t.Name}
	var names []string
	for at, column := range t.Columns {
		if !column.Virtual {
			p.stored, names = append(p.stored, at), append(names, sqlite.Quote(column.Name))
		}
	}
	for _, term := range t.Locator() {
		p.key = append(p.key, term.Column)
	}
	p.all = "SELECT " + strings.Join(names, ", ") + " FROM main." + sqlite.Quote(t.Name)
	return p
}
