package ivm_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"modernc.org/sqlite"

	"github.com/freshet-db/freshet/ivm"
)

const otherSchemas = `
	ATTACH ':memory:' AS archive;
	CREATE TABLE archive.issue (id INTEGER PRIMARY KEY);
	CREATE TABLE archive.old (id INTEGER PRIMARY KEY);
	CREATE VIEW archive.older AS SELECT id FROM old;
	CREATE TEMP TABLE draft (id INTEGER PRIMARY KEY);
	CREATE TEMP TABLE label (id INTEGER PRIMARY KEY);`

const mainSchema = `
	CREATE TABLE main.issue (id INTEGER PRIMARY KEY);
	CREATE TABLE main.label (id INTEGER PRIMARY KEY);
	CREATE VIEW main.labels AS SELECT id FROM label;`

func assertUnfollowable(t *testing.T, db *fixture, table, reason string) {
	for _, query := range []string{"SELECT id FROM ", "SELECT rank() OVER () FROM ", "SELECT 1 IN "} {
		_, err := ivm.Watch[[]any](t.Context(), db.DB, query+table)
		assert.ErrorIs(t, err, ivm.ErrUnfollowable, query+table)
		assert.ErrorContains(t, err, reason, query+table)
	}
}

func TestOnlyTheMainDatabaseIsFollowed(t *testing.T) {
	// The hook outlives the test, so it goes by the file's name.
	sqlite.RegisterConnectionHook(func(conn sqlite.ExecQuerierContext, dsn string) error {
		if !strings.Contains(dsn, t.Name()) || t.Context().Err() != nil {
			return nil
		}
		_, err := conn.ExecContext(t.Context(), otherSchemas, nil)
		return err
	})
	db := onFile(t, mainSchema)
	assertUnfollowable(t, db, "archive.issue", "archive.issue is in an attached database")
	assertUnfollowable(t, db, "old", "archive.old is in an attached database")
	assertUnfollowable(t, db, "older", "archive.older is in an attached database")
	assertUnfollowable(t, db, "temp.draft", "temp.draft is temporary")
	assertUnfollowable(t, db, "draft", "temp.draft is temporary")
	assertUnfollowable(t, db, "label", "temp.label is temporary")

	var views []judged
	for _, from := range []string{"issue", "main.issue", "MAIN.label", "labels", "(WITH old AS (SELECT * FROM issue) SELECT * FROM old)"} {
		views = append(views, db.judge("SELECT id FROM "+from), db.judge("SELECT id FROM "+from+rerunOnly))
	}
	db.exec(`INSERT INTO main.issue VALUES (1); INSERT INTO main.label VALUES (2)`)
	for _, view := range views {
		view.check()
		require.Len(t, rowsOf(t, view.View), 1, view.query)
	}
}

func TestSchemasOfOneConnectionAreRefusedWithTheReason(t *testing.T) {
	file := onFile(t, mainSchema)
	conn, err := file.SQL().Conn(t.Context())
	require.NoError(t, err)
	defer conn.Close()
	for statement := range strings.SplitSeq(strings.TrimSuffix(otherSchemas, ";"), ";") {
		_, err := conn.ExecContext(t.Context(), statement)
		require.NoError(t, err)
	}
	for _, db := range []*fixture{file, inMemory(t, mainSchema)} {
		assertUnfollowable(t, db, "archive.issue", "attached")
		assertUnfollowable(t, db, "temp.draft", "temporary")
	}
}

func TestAViewRedefinedWithADiscardedBranchIsFollowed(t *testing.T) {
	db := onFile(t, `CREATE TABLE t (a, b); CREATE VIEW v AS SELECT a FROM t; INSERT INTO t VALUES (1, 2)`)
	view := db.judge(`SELECT * FROM v`)
	for _, condition := range []string{
		`0 AND (a, b) IN (SELECT 1)`,
		`1 OR (a, b) IN (SELECT 1)`,
		`(1 IS NULL AND (SELECT 1, 2 UNION SELECT 1)) OR b`, // only a rerun keeps this up
	} {
		db.exec(`DROP VIEW v; CREATE VIEW v AS SELECT a FROM t WHERE ` + condition + `; INSERT INTO t VALUES (3, 4)`)
		view.check()
	}
}
