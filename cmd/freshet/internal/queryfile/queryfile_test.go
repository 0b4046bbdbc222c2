package queryfile_test

import (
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
	assert.Equal(t, []queryfile.Query{{
		Name: "Board", Line: 3, Params: []queryfile.Param{{Name: "project"}, {Name: "owner", Optional: true}},
		SQL: "SELECT '\n-- name: Quoted ?\n' /* :no */ FROM issue WHERE project = :project AND (:owner IS NULL OR owner = :owner)",
	}, {
		Name: "Page", Line: 9, Params: []queryfile.Param{{Name: "1"}, {Name: "kind", List: queryfile.Items}, {Name: "2"}},
		SQL: "SELECT issue.*, replace(title, 'a', 'b') FROM issue WHERE id > :1 AND :kind IN (:kind, :1) LIMIT :2",
	}, {Name: "Close", Line: 11, Writes: true}, {Name: "Add", Line: 13, Writes: true}}, queries)
}

func TestErrorsNameTheLine(t *testing.T) {
	for text, want := range map[string]string{
		"":                                  "there are no queries",
		"SELECT 1":                          "there are no queries",
		"\nSELECT 1;\n-- name: A\nSELECT 2": `line 2: a statement has no "-- name:" line`,
		"-- name: A\nSELECT 1;\n-- name: A\nSELECT 2": `line 3: query "A" is also on line 1`,
		"-- name: A\n;\n-- name: B\nSELECT 2":         `line 1: query "A" is empty`,
		"-- name: A":                                  `line 1: query "A" is empty`,
		"-- name: Two words\nSELECT 1":                "line 1: a name is one word",
		"-- name:\nSELECT 1":                          "line 1: a name is one word",
		"-- name: A\nSELECT 1 IN (sqlc.other(ids))":   `line 1: query "A": sqlc.other is not supported`,
	} {
		_, err := queryfile.Parse(text)
		assert.ErrorContains(t, err, want, text)
	}
}
