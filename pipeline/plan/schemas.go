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
	if !must(conn.Value(`SELECT count(*) > 1 FROM pragma_database_list`)).True() {
		return schemas
	}
	// Of equal names, the last is the one that SQLite finds.
	for _, r := range must(conn.Rows(`SELECT t.name, t.schema FROM pragma_table_list t JOIN pragma_database_list d ON d.name = t.schema
		ORDER BY t.schema = 'temp', d.seq DESC`)) {
		name := value.Lower(r[0].Text())
		schemas[name] = r[1].Text()
		if schemas[name] == "main" {
			delete(schemas, name)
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
