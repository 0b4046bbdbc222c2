package schema

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/freshet-db/freshet/internal/sqlite"
	"github.com/freshet-db/freshet/internal/value"
)

func load(t *testing.T, sql, name string) *Table {
	conn, err := sqlite.Open(":memory:")
	require.NoError(t, err)
	defer conn.Close()
	require.NoError(t, conn.Script(sql))
	table, err := Load(conn, name)
	require.NoError(t, err)
	return table
}

func TestColumns(t *testing.T) {
	table := load(t, `CREATE TABLE "My table" (
		a VARCHAR(9) COLLATE nocase NOT NULL DEFAULT abc, b DEFAULT true CHECK (b > 0), c REAL AS (b + 1), CHECK (a <> b));
		ALTER TABLE "My table" ADD COLUMN d INT DEFAULT -1`, "MY TABLE")
	require.Equal(t, "My table", table.Name)
	require.Equal(t, []Column{
		{Name: "a", Type: "VARCHAR(9)", Affinity: value.TextAffinity, Collation: "NOCASE", NotNull: true, Default: "'abc'"},
		{Name: "b", Affinity: value.BlobAffinity, Collation: "BINARY", Default: "true"},
		{Name: "c", Type: "REAL", Affinity: value.RealAffinity, Collation: "BINARY", Generated: "b + 1", Virtual: true},
		{Name: "d", Type: "INT", Affinity: value.IntegerAffinity, Collation: "BINARY", Default: "-1"},
		{Name: "rowid", Affinity: value.IntegerAffinity, Collation: "BINARY", NotNull: true, Hidden: true},
	}, table.Columns)
	require.Equal(t, []string{"b > 0", "a <> b"}, table.Checks)
	require.Equal(t, []int{1, 4, -1}, []int{table.Column("B"), table.Column("OID"), table.Column("e")})
}

func TestLocator(t *testing.T) {
	for definition, expected := range map[string]string{
		`(a)`:                          `"rowid" BINARY;`,
		`(a INTEGER PRIMARY KEY)`:      `"a" BINARY;`,
		`(a INTEGER PRIMARY KEY DESC)`: `"rowid" BINARY;`,
		`(ROWID TEXT PRIMARY KEY)`:     `"_rowid_" BINARY;`,
		`(a, b, PRIMARY KEY (b COLLATE NOCASE, a)) WITHOUT ROWID`: `"b" NOCASE;"a" BINARY;`,
		`(a INTEGER PRIMARY KEY) WITHOUT ROWID`:                   `"a" BINARY;`,
		`(rowid NOT NULL PRIMARY KEY, oid, _rowid_)`:              `"rowid" BINARY;`,
		`(rowid PRIMARY KEY, oid, _rowid_)`:                       ``,
	} {
		locator := ""
		for _, term := range load(t, "CREATE TABLE t "+definition, "t").Locator() {
			locator += term.SQL + " " + term.Collation + ";"
		}
		require.Equal(t, expected, locator, definition)
	}
}

func TestIndexes(t *testing.T) {
	table := load(t, `CREATE TABLE t (a COLLATE RTRIM, b);
		CREATE UNIQUE INDEX i ON t (a DESC, lower(b) COLLATE nocase, (b)) WHERE b > 0 -- why`, "t")
	require.Equal(t, []*Index{{Name: "i", Unique: true, Where: "b > 0", Terms: []Term{
		{Column: 0, SQL: `"a"`, Collation: "RTRIM", Desc: true},
		{Column: -1, SQL: "(lower(b))", Collation: "NOCASE"},
		{Column: 1, SQL: `"b"`, Collation: "BINARY"},
	}}}, table.Indexes)
}

func TestKinds(t *testing.T) {
	const sql = `CREATE TABLE t (id INTEGER PRIMARY KEY AUTOINCREMENT); CREATE VIEW v AS SELECT * FROM t;
		CREATE VIRTUAL TABLE f USING fts5 (body); CREATE TEMP TABLE scratch (a)`
	for name, kind := range map[string]Kind{"t": Ordinary, "v": View, "f": Virtual, "f_data": Shadow, "sqlite_sequence": Internal} {
		require.Equal(t, kind, load(t, sql, name).Kind, name)
	}
	require.Nil(t, load(t, sql, "scratch"))
}
