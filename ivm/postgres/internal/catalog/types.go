package catalog

import (
	"context"
	"fmt"
	"regexp"

	"github.com/jackc/pgx/v5"

	"github.com/freshet-db/freshet/ivm/postgres/internal/mapping"
)

// pgType is a row of pg_type.
type pgType struct {
	OID       uint32
	Name      string
	Kind      string // typtype
	Array     bool
	Delimiter string
	Labels    []string
	Parts     []uint32 // the types that it is made of
	Relation  uint32   // that has the fields of a composite
	Base      string   // of a domain, as SQL spells it
	Version   string   // changes when the text of a stored value may have
}

// types has the types of some columns, and all that those are made of.
type types map[uint32]pgType

const typesSQL = `
WITH RECURSIVE used (id, whole) AS (
	SELECT unnest($1::oid[]), 0::oid
	UNION SELECT part, id FROM used JOIN pg_type t ON t.oid = id, LATERAL (
		SELECT typbasetype
		UNION SELECT typelem WHERE typoutput = 'array_out'::regproc AND typtype = 'b'
		UNION SELECT atttypid FROM pg_attribute WHERE attrelid = typrelid AND attnum > 0
		UNION SELECT rngsubtype FROM pg_range WHERE id IN (rngtypid, rngmultitypid)) p (part)
	WHERE part <> 0)
SELECT t.oid, typname, typtype::text, typoutput = 'array_out'::regproc, typdelim::text,
	ARRAY(SELECT enumlabel::text FROM pg_enum WHERE enumtypid = t.oid ORDER BY enumsortorder),
	ARRAY(SELECT id FROM used WHERE whole = t.oid ORDER BY id), typrelid, format_type(typbasetype, typtypmod),
	concat(
		ARRAY(SELECT xmin FROM pg_enum WHERE enumtypid = t.oid ORDER BY oid),
		ARRAY(SELECT xmin FROM pg_attribute WHERE attrelid = typrelid AND attnum > 0 ORDER BY attnum),
		CASE WHEN t.oid = 'money'::regtype THEN current_setting('lc_monetary') END)
FROM pg_type t WHERE t.oid = ANY (ARRAY(SELECT id FROM used))`

func findTypes(ctx context.Context, conn *pgx.Conn, tables []found) (types, error) {
	var used []uint32
	for _, table := range tables {
		for _, r := range table.Relations[:min(1, len(table.Relations))] { // partitions have the same
			for _, a := range r.Columns {
				used = append(used, a.Type)
			}
		}
	}
	rows, _ := conn.Query(ctx, typesSQL, used) // the rows have the error
	list, err := pgx.CollectRows(rows, pgx.RowToStructByPos[pgType])
	all := types{}
	for _, t := range list {
		all[t.OID] = t
	}
	return all, err
}

var fractional = regexp.MustCompile(`^numeric\(\d+,[1-9]`)

// resolve takes a type, and its SQL with any modifiers.
func (all types) resolve(oid uint32, spelt string) *mapping.Type {
	t := all[oid]
	if t.Kind == "d" {
		return all.resolve(t.Parts[0], t.Base)
	}
	resolved := &mapping.Type{
		OID: oid, Name: t.Name, Enum: t.Kind == "e", Labels: t.Labels, Delimiter: t.Delimiter, Fractional: fractional.MatchString(spelt),
	}
	if t.Array {
		resolved.Element = all.resolve(t.Parts[0], "")
	}
	return resolved
}

// version changes when a stored value of a type may have another text, as when an enum's label is renamed.
func (all types) version(oid uint32) string {
	version := fmt.Sprint(oid, all[oid].Version)
	for _, part := range all[oid].Parts {
		version += all.version(part)
	}
	return version
}
