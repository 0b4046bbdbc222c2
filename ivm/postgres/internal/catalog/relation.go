package catalog

import (
	"context"
	"slices"

	"github.com/jackc/pgx/v5"
)

// Relation is a table, or one of its partitions, as Postgres describes it.
type Relation struct {
	OID     uint32
	SQL     string // its qualified name
	Kind    string // relkind
	Columns []Attribute

	// The rest matters only to this package.
	Logged, Partition     bool
	Identity              string // relreplident
	RowSecurity, Filtered bool   // it has row-level security, and that applies to this role
	File                  uint32 // relfilenode, which changes when the rows are written anew
	Links                 string // changes when it gets another parent or schema
	Indexes               []index
	Listed                bool   // the publication names it, and not just its schema or its parent
	Listing               string // changes when it leaves the publication and comes back
	Published             *published
}

// Attribute is a column of a Relation.
type Attribute struct {
	Name     string
	Number   int
	Type     uint32
	Spelt    string // the type in SQL, with its modifiers
	NotNull  bool
	Readable bool
	Version  string // changes with any ALTER COLUMN
	// Cast and Collate are SQL that makes a text into a value of the column.
	Cast, Collate string
	// Generated is attgenerated. Expression then gives the value, from the columns named by Inputs.
	Generated  string
	Expression string
	Inputs     []string
}

type index struct {
	Name              string
	Origin            uint32 // the OID of its constraint, which outlasts REINDEX, or else its own
	Terms             []term // up to the first expression
	Primary, Identity bool
	Unique            bool // at every moment, and by Terms alone
}

type term struct {
	Column string
	Desc   bool
}

// published is what a publication sends of a relation.
type published struct {
	Columns []string
	Filter  string
}

const (
	ordinary    = "r"
	partitioned = "p"
)

// Attribute returns the named column, or nil.
func (r *Relation) Attribute(name string) *Attribute {
	if at := slices.IndexFunc(r.Columns, func(a Attribute) bool { return a.Name == name }); at >= 0 {
		return &r.Columns[at]
	}
	return nil
}

// Leaf reports whether the relation holds rows itself.
func (r *Relation) Leaf() bool { return r.Kind != partitioned }

func (r *Relation) full() bool { return r.Identity == "f" }

// identity returns the columns by which Postgres names a row that has changed. It is empty if there are none.
func (r *Relation) identity() (columns []string) {
	if r.full() {
		for _, a := range r.Columns {
			columns = append(columns, a.Name)
		}
	}
	for _, i := range r.Indexes {
		if i.Unique && (r.Identity == "d" && i.Primary || r.Identity == "i" && i.Identity) {
			columns = i.columns()
		}
	}
	return columns
}

func (i index) columns() (names []string) {
	for _, t := range i.Terms {
		names = append(names, t.Column)
	}
	return names
}

// found is what a name stands for: a relation and then its descendants, or nothing.
type found struct {
	Name      string
	Relations []*Relation
}

// relationsSQL takes the names and the publication. JSON would have an oid as a string, hence the casts.
// Since Postgres 18, attnotnull is also set by a constraint that old rows have not been checked against.
const relationsSQL = `
WITH RECURSIVE wanted AS (SELECT name, place, to_regclass(name)::oid AS root FROM unnest($1::text[]) WITH ORDINALITY u (name, place)),
tree AS (
	SELECT place, root AS member FROM wanted
	UNION SELECT place, inhrelid FROM tree JOIN pg_inherits ON inhparent = member AND NOT inhdetachpending),
publication AS (SELECT oid FROM pg_publication WHERE pubname = $2),
sent AS MATERIALIZED (SELECT schemaname, tablename, attnames, rowfilter FROM pg_publication_tables WHERE pubname = $2)
SELECT json_build_object('Name', array_to_string(parse_ident(name), '.'), 'Relations', (
	SELECT json_agg(json_build_object(
		'OID', c.oid::int8, 'SQL', format('%I.%I', nspname, relname), 'Kind', relkind, 'Logged', relpersistence = 'p',
		'Partition', relispartition, 'Identity', relreplident, 'File', relfilenode::int8,
		'RowSecurity', relrowsecurity, 'Filtered', row_security_active(c.oid),
		'Links', concat(
			ARRAY(SELECT xmin FROM pg_inherits WHERE inhrelid = c.oid),
			ARRAY(SELECT xmin FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = c.oid AND refclassid = 'pg_namespace'::regclass)),
		'Listed', EXISTS (SELECT FROM pg_publication_rel WHERE prrelid = c.oid AND prpubid IN (TABLE publication)),
		'Listing', ARRAY(
			SELECT r.oid FROM pg_publication_rel r WHERE prpubid IN (TABLE publication)
				AND prrelid = ANY (c.oid || ARRAY(SELECT relid::oid FROM pg_partition_ancestors(c.oid)))
			ORDER BY 1)::text,
		'Published', (
			SELECT json_build_object('Columns', attnames, 'Filter', rowfilter) FROM sent WHERE schemaname = nspname AND tablename = relname LIMIT 1),
		'Columns', (
			SELECT json_agg(json_build_object(
				'Name', attname, 'Number', attnum, 'Type', atttypid::int8, 'Version', a.xmin::text, 'Generated', attgenerated,
				'Spelt', format_type(atttypid, atttypmod), 'Readable', has_column_privilege(c.oid, attnum, 'SELECT'),
				'NotNull', attnotnull AND NOT EXISTS (
					SELECT FROM pg_constraint WHERE conrelid = c.oid AND contype = 'n' AND NOT convalidated AND attnum = ANY (conkey)),
				'Cast', '::' || format_type(atttypid, -1),
				'Collate', ' COLLATE ' || nullif(attcollation, 0)::regcollation,
				'Expression', '(' || pg_get_expr(adbin, adrelid) || ')::' || format_type(atttypid, atttypmod),
				'Inputs', (
					SELECT json_agg(i.attname ORDER BY i.attnum) FROM pg_depend JOIN pg_attribute i ON (i.attrelid, i.attnum) = (refobjid, refobjsubid)
					WHERE classid = 'pg_attrdef'::regclass AND objid = d.oid AND refclassid = 'pg_class'::regclass AND i.attnum <> a.attnum)
			) ORDER BY attnum)
			FROM pg_attribute a LEFT JOIN pg_attrdef d ON (adrelid, adnum) = (attrelid, attnum) AND attgenerated <> ''
			WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped),
		'Indexes', (
			SELECT json_agg(json_build_object(
				'Name', x.relname, 'Primary', indisprimary, 'Identity', indisreplident,
				'Origin', coalesce(
					(SELECT oid FROM pg_constraint WHERE conrelid = c.oid AND conindid = indexrelid AND contype IN ('p', 'u')), indexrelid)::int8,
				'Unique', indisunique AND indimmediate AND indpred IS NULL AND indexprs IS NULL,
				'Terms', (
					SELECT json_agg(json_build_object('Column', attname, 'Desc', indoption[k] & 1 = 1) ORDER BY k)
					FROM generate_series(0, indnkeyatts - 1) k JOIN pg_attribute ON (attrelid, attnum) = (c.oid, indkey[k])
					WHERE 0 <> ALL ((indkey::int2[])[0:k]))
			) ORDER BY indisprimary DESC, indisreplident DESC, indexrelid)
			FROM pg_index JOIN pg_class x ON x.oid = indexrelid JOIN pg_am ON pg_am.oid = x.relam
			WHERE indrelid = c.oid AND indisvalid AND amname IN ('btree', 'hash'))
	) ORDER BY c.oid <> root, c.oid)
	FROM tree JOIN pg_class c ON c.oid = member JOIN pg_namespace n ON n.oid = relnamespace WHERE tree.place = wanted.place))
FROM wanted ORDER BY place`

func findRelations(ctx context.Context, conn *pgx.Conn, names []string, publication string) ([]found, error) {
	rows, _ := conn.Query(ctx, relationsSQL, names, publication) // the rows have the error
	return pgx.CollectRows(rows, pgx.RowTo[found])
}
