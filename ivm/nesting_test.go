package ivm_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/freshet-db/freshet/ivm"
)

func TestAColumnIsNestedAlikeInBothModesAndStores(t *testing.T) {
	const schema = `
		CREATE TABLE note (id INTEGER PRIMARY KEY, doc TEXT, title TEXT, made AS (json_array(id)));
		CREATE VIEW card (id, body) AS SELECT id, json(doc) FROM note;`
	type note struct {
		ID         int
		Doc, Title string
	}
	array, text := []any{int64(1)}, "[1]"
	object := map[string]any{"k": array}
	cases := []struct {
		query string
		want  any
	}{
		{`SELECT doc -> '$.k' AS v FROM note`, array},
		{`SELECT doc ->> '$.k' AS v FROM note`, text},
		{`SELECT doc -> '$.k[0]' AS v FROM note`, "1"},
		{`SELECT doc AS v FROM note`, `{"k":[1]}`},
		{`SELECT made AS v FROM note`, array},
		{`SELECT json_extract(doc, '$.k') AS v FROM note`, array},
		{`SELECT json_set('{}', '$.k', json_array(id)) AS v FROM note`, object},
		{`SELECT json_array(id) || '' AS v FROM note`, text},
		{`SELECT CASE WHEN id THEN json(doc) ELSE title END AS v FROM note`, object},
		{`SELECT CASE WHEN NOT id THEN json(doc) ELSE title END AS v FROM note`, "[draft] one"},
		{`SELECT iif(json_array(id), NULL, '[1]') AS v FROM note`, text},
		{`SELECT coalesce((SELECT json(doc) FROM note WHERE id = 7), '[1]') AS v`, array},
		{`SELECT max(json_array(id)) AS v FROM note`, array},
		{`SELECT j AS v FROM (SELECT json(doc) AS j FROM note ORDER BY title LIMIT 1)`, object},
		{`SELECT NULL AS v WHERE 0 UNION SELECT json(doc) FROM note`, object},
		{`SELECT '[1]' AS v EXCEPT SELECT json(doc) FROM note`, text},
		{`WITH w(a, b) AS (SELECT id, json(doc) FROM note) SELECT (SELECT b) AS v FROM w`, object},
		{`SELECT column1 AS v FROM (VALUES (json_array(1)))`, array},
		{`SELECT body AS v FROM (SELECT * FROM note JOIN card USING (id))`, object},
		{`SELECT c.body AS v FROM note LEFT JOIN (card AS c JOIN note AS n USING (id)) ON 1`, object},
	}
	file, memory := onFile(t, schema), inMemory(t, schema)
	for _, db := range []*fixture{file, memory} {
		db.apply(ivm.InsertRow("note", note{1, `{"k":[1]}`, "[draft] one"}))
	}
	check := func(db *fixture, query, mode string, want any) {
		view := watch[[]any](db, query)
		require.Contains(t, view.Explain().String(), "mode: "+mode, query)
		assert.Equal(t, [][]any{{want}}, rowsOf(t, view), query)
	}
	for _, c := range cases {
		check(file, c.query, "incremental", c.want)
		check(memory, c.query, "incremental", c.want)
		check(file, `SELECT * FROM (`+c.query+`) ORDER BY v`+rerunOnly, "rerun", c.want)
		check(file, `SELECT * FROM (`+c.query+`) ORDER BY rank() OVER (), v`, "incremental", c.want)
	}
	check(file, `SELECT value FROM note, json_each(doc) ORDER BY key`, "incremental", array)
	check(file, `WITH RECURSIVE w(n, j) AS (SELECT 0, NULL UNION ALL SELECT 1, json_array(1) FROM w WHERE n = 0)
		SELECT j FROM w WHERE n ORDER BY j`, "incremental", array)
}
