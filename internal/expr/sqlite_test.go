package expr_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/freshet-db/freshet/internal/expr"
	"github.com/freshet-db/freshet/internal/schema"
	"github.com/freshet-db/freshet/internal/sqlite"
	"github.com/freshet-db/freshet/internal/value"
	"github.com/freshet-db/freshet/pipeline/plan"
)

var literals = strings.Split(`NULL;NULL;0;1;-1;2;3;7;63;64;-64;255;2147483648;3037000500;9007199254740993;9223372036854775807;-9223372036854775807;`+
	`-9223372036854775808;9223372036854775808;0x10;1_000;0.0;-0.0;1.0;0.5;-2.5;0.1;1e15;1e16;123456789.123456789;2251799813685248.0;`+
	`9007199254740992.0;9223372036854775807.0;-9223372036854775808.0;1e308;4.9e-324;9e999;-9e999;`+
	`'';' ';'0';'1';'1.0';' 1 ';'+1';'-1';'1e2';'1e';'1e+';'.5';'5.';'.';'-';'-0';'-0.0';'0x10';'12abc';'1.5abc';'1 2';'007';'1e400';'1e-400';'Inf';`+
	`'9223372036854775807';'9223372036854775808';'-9223372036854775808';'-9223372036854775809';'9007199254740993';'9007199254740993.0';'1e18';`+
	`'9223372036854775807x';'99999999999999999999x';'0.1234567890123456789012345';'123456789012345678901234567890';`+
	`'a';'A';'a ';'ab';'aB';'b';'é';'É';'%';'_';'a%';'%B';'_b';'%é_';'[';'{';'"';'\';char(9,49,10);char(0);char(49,0,50);char(97,0,98);char(97,0,99);char(65535);`+
	`CAST(x'ff61' AS TEXT);x'';x'00';x'31';x'312e35';x'61';x'ff';'[1,2.0,"a"]';'{"a":{"b":null},"c":"[1]"}';'"a"';'null';'$';'$.a';'$[1]';'c';TRUE;FALSE`, ";")

// forms have a # for each operand.
var forms = strings.Split(`# = #;# <> #;# < #;# <= #;# > #;# >= #;# IS #;# IS NOT #;# IS DISTINCT FROM #;# AND #;# OR #;NOT #;# ISNULL;# NOT NULL;`+
	`# IS TRUE;# IS NOT FALSE;# + #;# - #;# * #;# / #;# % #;# & #;# | #;# << #;# >> #;~ #;- #;+ #;# || #;`+
	`# COLLATE NOCASE;# COLLATE RTRIM;# COLLATE BINARY;CAST(# AS INTEGER);CAST(# AS REAL);CAST(# AS NUMERIC);CAST(# AS TEXT);CAST(# AS BLOB);`+
	`# BETWEEN # AND #;# NOT BETWEEN # AND #;# IN ();# IN (#);# IN (#, #);# NOT IN (#, #, #);(#, #) < (#, #);(#, #) = (#, #);(#, #) IS NOT (#, #);`+
	`# LIKE #;# NOT LIKE #;# LIKE # ESCAPE 'a';# GLOB #;CASE WHEN # THEN # END;CASE # WHEN # THEN # WHEN # THEN # ELSE # END;`+
	`coalesce(#, #, #);ifnull(#, #);nullif(#, #);iif(#, #, #);min(#, #);max(#, #, #);likely(#);abs(#);length(#);lower(#);upper(#);typeof(#);quote(#);`+
	`substr(#, #);round(#);trim(#);instr(#, #);json(#);json_array(#, #);json_object('a', #, 'b', #);json_object('a', #);json_quote(#);`+
	`json_extract(#, '$.a');# -> 'a';# -> '$';# ->> 'a';# ->> 1;# ->> '$'`, ";")

var columns = []string{"i", "r", "n", "t", "b", "nocase", "rtrim"}

func pick(r *rand.Rand, list []string) string { return list[r.IntN(len(list))] }

func expression(r *rand.Rand, depth int) string {
	if depth == 0 && r.IntN(2) == 0 {
		return pick(r, columns)
	} else if depth == 0 {
		return pick(r, literals)
	}
	parts := strings.Split(pick(r, forms), "#")
	for i := range len(parts) - 1 {
		parts[i] += expression(r, r.IntN(depth))
	}
	return "(" + strings.Join(parts, "") + ")"
}

func expressions() int {
	if os.Getenv("FRESHET_LONG") == "1" {
		return 50_000
	}
	return 1500
}

// oddTable has rows that hold each odd value under each affinity.
type oddTable struct {
	t       *testing.T
	conn    *sqlite.Conn
	catalog *plan.Catalog
	rows    []value.Row
}

func newOddTable(t *testing.T, r *rand.Rand) oddTable {
	conn, err := sqlite.Open(":memory:")
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, conn.Close()) })
	require.NoError(t, conn.Exec("CREATE TABLE v (i INTEGER, r REAL, n NUMERIC, t TEXT, b, nocase TEXT COLLATE NOCASE, rtrim COLLATE RTRIM)"))
	for _, literal := range literals {
		require.NoError(t, conn.Exec("INSERT INTO v VALUES ("+strings.Repeat(literal+", ", len(columns)-1)+literal+")"))
		require.NoError(t, conn.Exec("INSERT INTO v VALUES ("+strings.Join(mapped(columns, func(string) string { return pick(r, literals) }), ", ")+")"))
	}
	rows, err := conn.Rows("SELECT *, rowid FROM v")
	require.NoError(t, err)
	catalog, err := plan.NewCatalog(conn, nil)
	require.NoError(t, err)
	table, err := schema.Load(conn, "v")
	require.NoError(t, err)
	catalog.Table = func(string) (*schema.Table, error) { return table, nil }
	return oddTable{t, conn, catalog, rows}
}

// bind returns the table and the first column of a query.
func (v oddTable) bind(sql string) (*plan.Scan, *expr.Expr) {
	statement, err := plan.Parse(v.conn, v.catalog, sql)
	require.NoError(v.t, err, sql)
	reads, err := statement.Reads(v.catalog)
	require.NoError(v.t, err, sql)
	p, err := statement.Bind(v.catalog, nil, reads.Nested)
	require.NoError(v.t, err, sql)
	return p.Rel.(*plan.Join).Items[0].Rel.(*plan.Scan), p.Outputs[0]
}

func TestExpressionsEqualSQLite(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	v := newOddTable(t, r)
	for count, failures := expressions(), 0; count > 0 && failures < 25; count-- {
		sql := "SELECT " + expression(r, 1+r.IntN(4)) + " FROM v WHERE rowid = ?"
		scan, e := v.bind(sql)
		var failed error
		compiler := expr.Compiler{Row: scan.IDs(), SQLite: v.catalog.Evaluate, Fail: func(err error) { failed = err }}
		eval, test := compiler.Eval(e), compiler.Test([]*expr.Expr{e})
		for range 12 {
			row := v.rows[r.IntN(len(v.rows))]
			want, err := v.conn.Value(sql, row[len(columns)])
			if failed = nil; err != nil {
				continue // which operands are evaluated, and so may fail, is up to each evaluator
			}
			got := eval.Of(row, nil)
			if failed == nil && !assert.Equal(t, show(want, want.True()), show(got, test(row, nil)), "%s on %v", sql, row) {
				failures++
				break
			}
		}
	}
}

func show(v value.Value, passes bool) string {
	if v.Kind() == value.KindReal && v.Real() == 0 {
		v = value.Real(0)
	}
	return fmt.Sprintf("%q, nested %v, true %v", v, v.Outward().IsJSON(), passes)
}

func mapped(list []string, f func(string) string) (out []string) {
	for _, item := range list {
		out = append(out, f(item))
	}
	return out
}
