package pgquery

import (
	"cmp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestParse(t *testing.T) {
	for _, c := range []struct{ sql, tables, local string }{
		{`SELECT 1`, ``, ``},
		{`SELECT * FROM Issue JOIN "User" u, issue, json_each(u.tags) WHERE id IN starred`, `"User" "issue" "starred"`, ``},
		{`WITH t AS (SELECT * FROM a) SELECT (SELECT 1 FROM b), * FROM t`, `"a" "b"`, ``},
		{`SELECT * FROM t, (WITH t AS (SELECT 1) SELECT * FROM t), main.u`, `"t" "u"`, ``},
		{`SELECT * FROM "audit.t", "a""b"`, `"a""b" "audit"."t"`, ``},
		{`SELECT t.id FROM Audit.t JOIN public . t p`, `"audit"."t" "public"."t"`, `SELECT t.id FROM "audit.t" AS "t" JOIN "public.t" p`},
		{`SELECT a.t.id, b.t.id FROM a.t, b.t`, `"a"."t" "b"."t"`, `SELECT "a.t".id, "b.t".id FROM "a.t", "b.t"`},
	} {
		q, err := Parse(c.sql)
		require.NoError(t, err)
		require.Equal(t, c.tables, strings.Join(q.Tables, " "))
		require.Equal(t, cmp.Or(c.local, c.sql), q.SQL)
	}
	_, err := Parse(`SELECT id::text FROM t`)
	require.Error(t, err)
}
