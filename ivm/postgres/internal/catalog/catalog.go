// Package catalog reads what Postgres knows of the followed tables, decides whether and how each can be
// followed, and tells when that has changed.
package catalog

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/freshet-db/freshet/internal/schema"
	"github.com/freshet-db/freshet/internal/value"
	"github.com/freshet-db/freshet/ivm/postgres/internal/mapping"
)

// Request is what the user wants followed.
type Request struct {
	Tables []string // as Postgres's SQL names them
	// Publication is the follower's own if Own is set. It is then made to fit the tables, and not checked against them.
	Publication string
	Own         bool

	AllRows       bool
	RoundNumerics bool
	TextNumerics  []string // "table.column"
	Salt          uint64   // for each Table
}

// Catalog is the followed tables at one moment.
type Catalog struct {
	Tables      []*Table
	LeftOut     []LeftOut
	Fingerprint Fingerprint
	Seen        Stamp // at which the tables were as described

	stampSQL string
}

// LeftOut is a requested table that cannot be followed.
type LeftOut struct {
	Table string
	Err   error
}

// Read describes the requested tables.
func Read(ctx context.Context, conn *pgx.Conn, request Request) (*Catalog, error) {
	// No snapshot covers the functions that look up names. So a description counts only if it lies between two
	// equal stamps of all that it describes.
	var last *Catalog
	for {
		c, err := describe(ctx, conn, request)
		if err != nil {
			return nil, err
		}
		c.Seen, err = c.Stamp(ctx, conn)
		if err != nil {
			return nil, err
		}
		if last != nil && last.stampSQL == c.stampSQL && last.Untouched(c.Seen) {
			return c, nil
		}
		last = c
	}
}

func describe(ctx context.Context, conn *pgx.Conn, request Request) (*Catalog, error) {
	source, err := findSource(ctx, conn, request)
	if err != nil {
		return nil, err
	}
	named, err := findRelations(ctx, conn, request.Tables, request.Publication)
	if err != nil {
		return nil, err
	}
	used, err := findTypes(ctx, conn, named)
	if err != nil {
		return nil, err
	}
	c := &Catalog{stampSQL: stampSQL(request, named, used)}
	for i, f := range named {
		t, err := planner{request, source, used}.plan(f)
		earlier := slices.IndexFunc(c.Tables, func(t *Table) bool { return value.Lower(t.Name) == value.Lower(f.Name) })
		switch {
		case err != nil:
			c.LeftOut = append(c.LeftOut, LeftOut{request.Tables[i], err})
		case earlier < 0:
			c.Tables = append(c.Tables, t)
		case c.Tables[earlier].Relations[0].OID != t.Relations[0].OID:
			err = refuse("SQLite would take it for %q: give one of the two with its schema", c.Tables[earlier].Name)
			c.LeftOut = append(c.LeftOut, LeftOut{request.Tables[i], err})
		}
	}
	c.Fingerprint = fingerprint(c, source, used)
	return c, nil
}

// Definitions returns what makes the tables' copies.
func (c *Catalog) Definitions() (definitions []schema.Definition) {
	for _, t := range c.Tables {
		definitions = append(definitions, t.definition())
	}
	return definitions
}

// Leaves returns the SQL names of the relations that hold the tables' rows, by OID.
func (c *Catalog) Leaves() map[uint32]string {
	leaves := map[uint32]string{}
	for _, t := range c.Tables {
		for _, r := range t.leaves() {
			leaves[r.OID] = r.SQL
		}
	}
	return leaves
}

// Partitioned reports whether any table is.
func (c *Catalog) Partitioned() bool {
	return slices.ContainsFunc(c.Tables, func(t *Table) bool { return !t.Relations[0].Leaf() })
}

// HasNumeric reports whether "table.column" names a numeric column.
func (c *Catalog) HasNumeric(name string) bool {
	return slices.ContainsFunc(c.Tables, func(t *Table) bool {
		return slices.ContainsFunc(t.Columns, func(column Column) bool {
			return column.Numerics == mapping.AsText && strings.EqualFold(name, t.Name+"."+column.Name)
		})
	})
}

// source is the server and the publication.
type source struct {
	Version     int
	Synchronous bool   // the server would take the follower for a synchronous standby
	Publication string // changes when it is altered; empty if there is none
	Complete    bool   // it publishes every kind of change
	ViaRoot     bool   // it sends the changes of partitions as their table's
}

const sourceSQL = `
SELECT current_setting('server_version_num')::int,
	regexp_split_to_array(lower(current_setting('synchronous_standby_names')), '[\s,()"]+')
		&& ARRAY['*', nullif(lower(current_setting('application_name')), '')],
	CASE WHEN p.oid IS NULL THEN '' ELSE
		concat(p.oid, ' ', p.xmin, ARRAY(SELECT oid FROM pg_publication_namespace WHERE pnpubid = p.oid ORDER BY oid)) END,
	coalesce(pubinsert AND pubupdate AND pubdelete AND pubtruncate, false), coalesce(pubviaroot, false)
FROM (SELECT) one LEFT JOIN pg_publication p ON pubname = $1`

func findSource(ctx context.Context, conn *pgx.Conn, request Request) (source, error) {
	rows, _ := conn.Query(ctx, sourceSQL, request.Publication) // the rows have the error
	s, err := pgx.CollectOneRow(rows, pgx.RowToStructByPos[source])
	switch {
	case err != nil:
		return s, err
	case s.Synchronous:
		return s, errors.New("synchronous_standby_names would make this follower a synchronous standby, for which every commit waits: " +
			"list the real standbys there by name")
	case request.Own:
	case s.Publication == "":
		return s, fmt.Errorf("there is no publication %q: have the tables' owner run CREATE PUBLICATION", request.Publication)
	case !s.Complete:
		return s, fmt.Errorf("the publication leaves out some kinds of change: ALTER PUBLICATION %s SET (publish = 'insert, update, delete, truncate')",
			Quote(request.Publication))
	}
	return s, nil
}

// Quote returns a name as an identifier of Postgres's.
func Quote(name string) string { return pgx.Identifier{name}.Sanitize() }
