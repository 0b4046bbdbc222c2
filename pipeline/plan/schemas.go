package plan

import (
	"fmt"
	"strings"

	"github.com/sqlc-dev/meyer/ast"

	"github.com/freshet-db/freshet/internal/sqlite"
	"github.com/freshet-db/freshet/internal/value"
)

// Only the main database is followed. Another file commits by itself, so no one state covers both, and
// a temporary table belongs to one connection.

// otherSchemas maps each unqualified name that SQLite resolves outside the main database to its schema.
// A connection hook of the driver's is what puts such tables on the engine's connections.
func otherSchemas(conn *sqlite.Conn) map[string]string {
	schemas := map[string]string{"sqlite_temp_schema": "temp", "sqlite_temp_master": "temp"}
	// Of equal names, the last is the one that SQLite finds. Main is asked only about those, since it may have many.
	for _, db := range must(conn.Rows(`SELECT name FROM pragma_database_list WHERE name != 'main' ORDER BY name = 'temp', seq DESC`)) {
		schema := db[0].Text()
		const relations = `.sqlite_schema WHERE type IN ('table', 'view')`
		query := `SELECT name FROM ` + sqlite.Quote(schema) + relations
		if schema != "temp" {
			query += ` AND name COLLATE NOCASE NOT IN (SELECT name FROM main` + relations + `)`
		}
		for _, r := range must(conn.Rows(query)) {
			schemas[value.Lower(r[0].Text())] = schema
		}
	}
	return schemas
}

// checkSchema refuses a table outside the main database.
func checkSchema(ref *ast.QualifiedName, others map[string]string) error {
	schema := others[value.Lower(ref.Name.Name)]
	if ref.Schema != nil {
		schema = ref.Schema.Name
	}
	if schema == "" || sameName(schema, "main") {
		return nil
	}
	where := "in an attached database"
	if sameName(schema, "temp") {
		where = "temporary"
	}
	return fmt.Errorf("%w: %s.%s is %s, and only tables of the main database are followed", ErrUnfollowable, schema, ref.Name.Name, where)
}

// explainMissing gives the reason if SQLite misses a table of another schema. The application may well see
// that table, on the one connection of its pool that has created or attached it.
func explainMissing(sql string, err error) error {
	if !strings.Contains(err.Error(), "no such table") {
		return err
	}
	tree, parseErr := parseSelect(sql)
	if parseErr != nil {
		return err
	}
	var refusal error
	ast.Walk(tree, func(n ast.Node) bool {
		if ref, ok := n.(*ast.QualifiedName); ok && refusal == nil {
			refusal = checkSchema(ref, nil)
		}
		return true
	})
	if refusal == nil {
		return err
	}
	return fmt.Errorf("%w (%w)", refusal, err)
}
