package catalog

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5"
)

// A migration can change every row of a table and send none. The stream does not even say that there was
// one, so a follower looks at the catalog before it shows anything. A Stamp is the cheap look, which says that
// nothing has been touched. If something has, Fingerprints say whether the copy still holds.

// ErrChanged means that the copy no longer fits the tables, and must be made again.
var ErrChanged = errors.New("the tables have changed in a way that sends no rows")

// Fingerprint sums up all that a copy's rows depend on, beside the changes that are sent.
type Fingerprint struct {
	Shape string `json:"shape"`
	// A change of type rewrites a table, even to the same type. Most other changes of a column do not, and
	// TRUNCATE and VACUUM FULL rewrite it but touch no column.
	Columns string `json:"columns"`
	Files   string `json:"files"`
}

// Admits reports whether a copy made under f still holds under a later fingerprint.
func (f Fingerprint) Admits(later Fingerprint) bool {
	return f.Shape == later.Shape && (f.Columns == later.Columns || f.Files == later.Files)
}

func fingerprint(c *Catalog, s source, used types) Fingerprint {
	shape, columns, files := sha256.New(), sha256.New(), sha256.New()
	fmt.Fprintln(shape, s.Publication)
	for _, t := range c.Tables {
		fmt.Fprintln(shape, t.definition().Statements[0], t.keyOrigin, t.filter, t.Salt)
		for _, column := range t.Columns {
			fmt.Fprintln(shape, used.version(column.Type), column.Numerics)
		}
		for _, r := range t.Relations {
			fmt.Fprintln(shape, r.OID, r.Links, r.Listing, r.identity())
			fmt.Fprintln(files, r.File)
			// Otherwise a partition's TRUNCATE may not be sent, nor the writes of a time when it was unlogged.
			if !r.Listed || r.Partition && s.ViaRoot {
				fmt.Fprintln(shape, r.File)
			}
			for _, a := range r.Columns {
				fmt.Fprintln(shape, a.Number, a.Name, a.Expression)
				fmt.Fprintln(columns, a.Version)
			}
		}
	}
	short := func(h hash.Hash) string { return fmt.Sprintf("%.12x", h.Sum(nil)) }
	return Fingerprint{short(shape), short(columns), short(files)}
}

// Stamp is a look at the server.
type Stamp struct {
	// End is past every commit that the look has seen.
	End      pglogrepl.LSN
	digest   string
	snapshot string // xmin:xmax:xip,...
}

// stampSQL selects the xmin of each catalog row that a description rests on. It has no parameters, so it is planned once.
func stampSQL(request Request, named []found, used types) string {
	var names []string
	for _, name := range request.Tables {
		names = append(names, "to_regclass("+literal(name)+")::oid")
	}
	var relations, fields, enums []uint32
	for _, f := range named {
		for i, r := range f.Relations {
			relations = append(relations, r.OID)
			// A partition's columns change only with its table's, but for the expressions of generated ones.
			if i == 0 || slices.ContainsFunc(r.Columns, func(a Attribute) bool { return a.Generated != "" }) {
				fields = append(fields, r.OID)
			}
		}
	}
	for _, oid := range slices.Sorted(maps.Keys(used)) {
		switch t := used[oid]; {
		case t.Kind == "e":
			enums = append(enums, oid)
		case t.Relation != 0:
			fields = append(fields, t.Relation)
		}
	}
	publication := "pg_publication WHERE pubname = " + literal(request.Publication)
	parts := []string{"ARRAY[" + strings.Join(names, ", ") + "]", "current_setting('synchronous_standby_names')"}
	for _, rows := range []string{
		"pg_class WHERE oid" + among(relations),
		"pg_attribute WHERE attnum > 0 AND attrelid" + among(fields),
		"pg_index WHERE indrelid" + among(relations),
		"pg_inherits WHERE inhparent" + among(relations),
		"pg_enum WHERE enumtypid" + among(enums),
		publication,
		"pg_publication_rel WHERE prrelid" + among(relations),
	} {
		parts = append(parts, "ARRAY(SELECT xmin FROM "+rows+")")
	}
	if !request.Own { // which may have a table through its schema or its parent
		parts = append(parts,
			"ARRAY(SELECT xmin FROM pg_publication_namespace)",
			"ARRAY(SELECT xmin FROM pg_publication_rel WHERE prpubid = (SELECT oid FROM "+publication+"))",
			"ARRAY(SELECT xmin FROM pg_inherits WHERE inhrelid"+among(relations)+")")
	}
	return "SELECT pg_current_snapshot()::text, pg_current_wal_insert_lsn()::text, concat(" + strings.Join(parts, ", ") + ")"
}

func literal(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }

func among(oids []uint32) string {
	if len(oids) == 0 {
		return " = 0 AND false"
	}
	return " = ANY ('{" + strings.ReplaceAll(strings.Trim(fmt.Sprint(oids), "[]"), " ", ",") + "}'::oid[])"
}

// Stamp looks at the server.
func (c *Catalog) Stamp(ctx context.Context, conn *pgx.Conn) (s Stamp, err error) {
	err = conn.QueryRow(ctx, c.stampSQL).Scan(&s.snapshot, &s.End, &s.digest)
	return s, err
}

// Untouched reports whether nothing that the catalog describes had changed by the time of a stamp.
func (c *Catalog) Untouched(s Stamp) bool { return s.digest == c.Seen.digest }

// Sees reports whether the stamp has the effects of some committed transactions. The stream can be ahead of
// it: a commit is sent once it is in the WAL, and seen only after any synchronous standby has it.
func (s Stamp) Sees(xids []uint32) bool {
	const xmax = 1 // the first that has not ended; those after it in the list are running
	for i, field := range strings.FieldsFunc(s.snapshot, func(r rune) bool { return r == ':' || r == ',' }) {
		full, _ := strconv.ParseUint(field, 10, 64)
		xid := uint32(full)
		if i == xmax && slices.ContainsFunc(xids, func(x uint32) bool { return int32(x-xid) >= 0 }) || i > xmax && slices.Contains(xids, xid) {
			return false
		}
	}
	return true
}
