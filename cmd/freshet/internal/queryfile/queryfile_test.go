package queryfile_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/freshet-db/freshet/cmd/freshet/internal/queryfile"
)

func TestParse(t *testing.T) {
	queries, err := queryfile.Parse(`-- The tracker's queries.

-- name: Board :many
-- Who's next; newest first.
SELECT '
-- name: Quoted ?
' /* :no */ FROM issue WHERE project = sqlc.arg(project) AND (@owner IS NULL OR owner = sqlc.narg('owner'));;

/* name: Page :many */
SELECT sqlc.embed(issue), replace(title, 'a', 'b') FROM issue WHERE id > ? AND $kind IN (:kind, ?1) LIMIT ? -- no semicolon
--name:Close :exec
UPDATE issue SET open = 0 WHERE id IN (sqlc.slice(ids));
-- name: Add :one
WITH new AS (SELECT 1) REPLACE INTO issue SELECT * FROM new RETURNING *`)
	require.NoError(t, err)
	require.Len(t, queries, 4)
	assert.Equal(t, "SELECT '\n-- name: Quoted ?\n' /* :no */ FROM issue WHERE project = :project AND (:owner IS NULL OR owner = :owner)", queries[0].SQL)
	assert.Equal(t, []queryfile.Param{{Name: "project", Key: "project"}, {Name: "owner", Key: "owner", Optional: true}}, queries[0].Params)
	assert.Equal(t, "SELECT issue.*, replace(title, 'a', 'b') FROM issue WHERE id > :1 AND :kind IN (:kind, :1) LIMIT :2", queries[1].SQL)
	assert.Equal(t, []queryfile.Param{{Name: "id", Key: "1"}, {Name: "kind", Key: "kind", List: queryfile.Items}, {Name: "limit", Key: "2"}}, queries[1].Params)
	assert.Equal(t, "3 Board(project owner), 9 Page(id kind limit), 11 Close: it writes, 13 Add: it writes", outline(queries))
}

// outline gives each query's line and name, and its parameters or why it is left out.
func outline(queries []queryfile.Query) string {
	var parts []string
	for _, q := range queries {
		part := fmt.Sprintf("%d %s(%s)", q.Line, q.Name, names(q))
		if q.LeftOut != nil {
			part = fmt.Sprintf("%d %s: %v", q.Line, q.Name, q.LeftOut)
		}
		parts = append(parts, part)
	}
	return strings.Join(parts, ", ")
}

func names(q queryfile.Query) string {
	var names []string
	for _, p := range q.Params {
		names = append(names, p.Name)
	}
	return strings.Join(names, " ")
}

func TestWhichCommentsAreNames(t *testing.T) {
	const unnamed = `: it has no "-- name:" line before it`
	for text, want := range map[string]string{
		"-- name: Find :many\n-- Parameters:\n--   name: the author's name\nSELECT id FROM author WHERE name = ?;": "1 Find(name)",
		"-- name: Find :many\nSELECT id FROM author\nWHERE id > 0 -- Name: exact\n  AND name = ?;":                 "1 Find(name)",

		"-- name: A :many\n-- name: exact\nSELECT 1":                                   "1 A()",
		"-- name: A\n--   name: exact\nSELECT 1":                                       "1 A()",
		"-- Name: authors\n-- name: A\n-- name: of an author\nSELECT 1":                "2 A()",
		"-- name: A :many\nSELECT 1\n-- name: exact\nWHERE :x":                         "1 A(x)",
		"-- name: A :many\nSELECT 1 UNION ALL\n-- name: exact\nSELECT :x":              "1 A(x)",
		"-- name: A :many\nWITH a AS (\n-- name: x\nSELECT 1)\n-- name: y\nSELECT :x":  "1 A(x)",
		"-- name: A :many\nSELECT 1; -- name: exact\n-- name: B\nSELECT 2; -- name: x": "1 A(), 3 B()",
		"-- name: A :many\nSELECT 1; -- name: B :one\nSELECT 2":                        "1 A(), 2 B()",
		"-- name: A\nSELECT 1\n  --NAME:B\nSELECT 2\n-- name: C :one\nVALUES (3)":      "1 A(), 3 B(), 5 C()",
		"/*\n-- name: Old :one\nSELECT 1;\n*/\n/* name: A :batchone */ SELECT 2":       "5 A()",

		"-- name: Old :one\n-- SELECT 1;\n-- name: A :one\nSELECT 2":     "1 Old: it is empty, 3 A()",
		"-- name: A\n;\n-- name: B":                                      "1 A: it is empty, 3 B: it is empty",
		"CREATE TABLE a (x);\nCREATE TABLE b (x);\n-- name: A\nSELECT 1": "1 " + unnamed + ", 3 A()",
		"-- name: A\nSELECT 1;\nSELECT :x":                               "1 A(), 3 " + unnamed,
		"-- name: A :manny\nSELECT 1":                                    "1 A: sqlc has no command :manny",
		"-- name: A :exec\nSELECT 1":                                     "1 A: the command :exec returns no rows",
		"-- name: A\nSELECT 1 IN (sqlc.other(ids))":                      "1 A: sqlc.other is not supported",
		"-- name: A\nSELECT sqlc.arg('a-b')":                             "1 A: the name in sqlc.arg('a-b') is not one word",
	} {
		queries, err := queryfile.Parse(text)
		require.NoError(t, err, text)
		assert.Equal(t, want, outline(queries), text)
	}
}

// The names are those that sqlc 1.31 generates, in lower case and with positions for its column_1 and so on.
// It mistakes LIMIT ?, ? for one parameter.
func TestQuestionMarksHaveSqlcsNames(t *testing.T) {
	for clauses, want := range map[string]string{
		"WHERE name = ? AND ? < author.ID":                           "name id",
		"WHERE id > ? AND id < ? AND id != ?":                        "id id_2 id_3",
		"WHERE id BETWEEN ? AND ?":                                   "from_id to_id",
		"WHERE id IN (?, ?)":                                         "id id_2",
		"WHERE name LIKE ? LIMIT ? OFFSET ?":                         "name limit offset",
		"LIMIT ?, ?":                                                 "offset limit",
		"WHERE lower(name) = ? AND name = upper(?)":                  "name upper",
		"WHERE name = coalesce(?, name) AND id = ?":                  "name id",
		"WHERE name LIKE '%' || ? AND id = CAST(? AS INTEGER)":       "1 2",
		"WHERE id = ?2 AND name = ?1 AND id >= ?2":                   "id name",
		"WHERE id IN (SELECT id FROM author WHERE name = ? LIMIT ?)": "name limit",
	} {
		queries, err := queryfile.Parse("-- name: Find :many\nSELECT id FROM author " + clauses)
		require.NoError(t, err)
		assert.Equal(t, want, names(queries[0]), clauses)
	}
}

func TestAQuestionMarkTakesNoOtherParametersName(t *testing.T) {
	queries, err := queryfile.Parse(`-- name: Find
SELECT id FROM author WHERE id > ? AND id < :id AND "1" = ?`)
	require.NoError(t, err)
	assert.Equal(t, "id_2 id 1_2", names(queries[0]))
}

func TestErrorsNameTheLine(t *testing.T) {
	for text, want := range map[string]string{
		"":         "there are no queries",
		"SELECT 1": "there are no queries",
		"-- name: A\nSELECT 1;\n-- name: A\nSELECT 2": `line 3: query "A" is also on line 1`,
		"-- name: Two words\nSELECT 1":                "line 1: a name is one word",
		"-- name:\nSELECT 1":                          "line 1: a name is one word",
	} {
		_, err := queryfile.Parse(text)
		assert.ErrorContains(t, err, want, text)
	}
}
