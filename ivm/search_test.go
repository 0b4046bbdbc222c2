package ivm_test

import (
	"math/rand/v2"
	"testing"

	"github.com/freshet-db/freshet/ivm"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// notesWithIndex makes 2,000 notes, of which each hundredth is about roses, and an FTS5 table of them.
func notesWithIndex(options, remove string) string {
	return `CREATE TABLE note (id INTEGER PRIMARY KEY, body TEXT, likes INT); CREATE TABLE other (x);
		CREATE VIRTUAL TABLE text USING fts5(body` + options + `);
		CREATE TRIGGER note_in AFTER INSERT ON note BEGIN INSERT INTO text (rowid, body) VALUES (new.id, new.body); END;
		CREATE TRIGGER note_out AFTER DELETE ON note BEGIN ` + remove + `; END;
		CREATE TRIGGER note_edit AFTER UPDATE OF body ON note BEGIN ` + remove + `; INSERT INTO text (rowid, body) VALUES (new.id, new.body); END;
		WITH n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 2000)
		INSERT INTO note SELECT i, iif(i % 100, 'about taxes', 'about roses'), 0 FROM n`
}

const (
	byDelete  = "DELETE FROM text WHERE rowid = old.id"
	byCommand = "INSERT INTO text (text, rowid, body) VALUES ('delete', old.id, old.body)"
	external  = ", content = note, content_rowid = id"
)

func TestChangedDocumentIsTestedAndNotSearchedFor(t *testing.T) {
	for options, remove := range map[string]string{
		"": byDelete, ", detail = none, columnsize = 0": byDelete, external: byCommand, ", content = ''": byCommand,
		", content = '', contentless_delete = 1": byDelete,
	} {
		db := onFile(t, notesWithIndex(options, remove), ivm.NoReruns())
		taxes, roses := db.judge("SELECT count(*) FROM text('taxes')"), db.judge("SELECT rowid FROM text WHERE text MATCH 'ros*' ORDER BY rowid DESC LIMIT 3")
		write := func(statement string) {
			db.exec(statement)
			taxes.check()
			roses.check()
		}
		before := db.Stats()
		write("INSERT INTO other VALUES (1)")
		assert.Equal(t, before.Views[0].Pushes, db.Stats().Views[0].Pushes)
		write("UPDATE note SET body = 'about roses' WHERE id = 1999")
		write("INSERT INTO note VALUES (2001, 'roses and taxes', 0)")
		write("UPDATE note SET body = 'about tennis' WHERE id = 2000")
		write("DELETE FROM note WHERE id = 1999")
		write("UPDATE note SET body = '' WHERE id = 2001")
		assert.Less(t, db.Stats().RowsRead-before.RowsRead, int64(20), options)
		write("INSERT INTO text (text) VALUES ('optimize')")
		assert.Zero(t, db.Stats().Rebuilds)
	}
}

func TestSearchFollowsTheIndexAndNotItsContent(t *testing.T) {
	db := onFile(t, `CREATE TABLE note (id INTEGER PRIMARY KEY, body TEXT); INSERT INTO note VALUES (1, 'roses'), (200, 'taxes');
		CREATE VIRTUAL TABLE text USING fts5(body`+external+`); INSERT INTO text (text) VALUES ('rebuild')`, ivm.NoReruns())
	view := db.judge("SELECT rowid, body FROM text WHERE text MATCH 'roses'")
	for _, statement := range []string{
		"INSERT INTO text (text, rowid, body) VALUES ('delete', 1, 'roses'); INSERT INTO text (rowid, body) VALUES (1, 'lilies')",
		"INSERT INTO text (text) VALUES ('rebuild')", // which writes the first leaf as it was
		"UPDATE note SET body = 'tulips' WHERE id = 1",
		"INSERT INTO text (text) VALUES ('rebuild')",
		"BEGIN; DROP TABLE text; CREATE VIRTUAL TABLE text USING fts5(title, body); INSERT INTO text VALUES ('a', 'roses'); COMMIT",
	} {
		db.exec(statement)
		view.check()
	}
}

func TestVirtualTableIsRerunOnlyWhenItHasChanged(t *testing.T) {
	db := onFile(t, notesWithIndex(external, byCommand)+"; CREATE VIRTUAL TABLE place USING rtree(id, west, east)")
	ranked := db.judge("SELECT rowid FROM text WHERE text MATCH 'roses' ORDER BY rank, rowid LIMIT 3")
	near := db.judge("SELECT id FROM place WHERE west < 5")
	rerunsAfter := func(statement string) int64 {
		before := db.Stats().Reruns
		db.exec(statement)
		ranked.check()
		near.check()
		return db.Stats().Reruns - before
	}
	assert.EqualValues(t, 1, rerunsAfter("INSERT INTO note VALUES (2001, 'roses', 0)"))
	assert.EqualValues(t, 1, rerunsAfter("INSERT INTO place VALUES (1, 2, 3)"))
	assert.Zero(t, rerunsAfter("INSERT INTO other VALUES (1); UPDATE note SET likes = 1 WHERE id = 100"))
}

func TestBadSearchFailsAlone(t *testing.T) {
	db := onFile(t, notesWithIndex("", byDelete))
	const query = "SELECT count(*) FROM text WHERE text MATCH ?"
	good := watch[int](db, query, "roses")
	_, err := ivm.Watch[int](t.Context(), db.DB, query, "roses AND")
	require.ErrorContains(t, err, "fts5: syntax error")
	assert.False(t, watch[int](db, "SELECT rowid FROM text WHERE ?1 <> '' AND text MATCH ?1", "").Explain().Rerun)
	db.exec("DELETE FROM note WHERE id = 100")
	assert.Equal(t, []int{19}, rowsOf(t, good))
}

// A table of many pages brings replaced ranges, merges of leaves that the view has not seen, and reloads.
func TestSearchesEqualSQLiteThroughMerges(t *testing.T) {
	for options, remove := range map[string]string{
		", prefix = 2": byDelete, external + ", detail = none": byCommand, ", content = '', contentless_delete = 1": byDelete,
	} {
		db := onFile(t, notesWithIndex(options, remove)+"; INSERT INTO text (text, rank) VALUES ('pgsz', 200), ('crisismerge', 4)", ivm.NoReruns())
		views := []judged{
			db.judge("SELECT rowid, body FROM text('ros*') ORDER BY rowid"),
			db.judge("SELECT count(*), sum(rowid) FROM text('about NOT taxes')"),
			db.judge("SELECT id FROM note JOIN text ON text.rowid = id WHERE text MATCH 'taxes' ORDER BY id DESC LIMIT 9"),
		}
		random := rand.New(rand.NewPCG(1, uint64(len(options))))
		for range 120 {
			body := []string{"about roses", "about taxes", "roses and taxes", "about", ""}[random.IntN(5)]
			db.exec([]string{
				"INSERT INTO note (body) SELECT ?1 WHERE ?2",
				"UPDATE note SET body = ?1 WHERE id = ?2",
				"DELETE FROM note WHERE id BETWEEN ?2 AND ?2 + length(?1)",
			}[random.IntN(3)], body, 1+random.IntN(21)*100)
			for _, view := range views {
				view.check()
			}
		}
	}
}
