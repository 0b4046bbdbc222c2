package ivm_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/freshet-db/freshet/ivm"
)

const (
	docSchema = `
		CREATE TABLE doc (id INTEGER PRIMARY KEY, owner INTEGER NOT NULL, folder INTEGER NOT NULL, body TEXT, size INTEGER);
		CREATE TABLE folder (id INTEGER PRIMARY KEY, meta TEXT, shown);`
	docIndex = `CREATE INDEX doc_owner ON doc (owner);`
)

func putDoc(id, owner, folder int, body string, size int64) ivm.Mutation {
	return ivm.UpsertRow("doc", ivm.Row{"id": id, "owner": owner, "folder": folder, "body": body, "size": size})
}

func putFolder(id int, meta string, shown any) ivm.Mutation {
	return ivm.UpsertRow("folder", ivm.Row{"id": id, "meta": meta, "shown": shown})
}

// A fault is a row that raises an error, and the same row mended. Each reaches owners 1 to reach.
type fault struct {
	bad, good ivm.Mutation
	says      string
	reach     int
}

var (
	badBody  = fault{putDoc(10, 1, 0, `{`, 1), putDoc(10, 1, 0, `{"n":1}`, 1), "malformed JSON", 1}
	badSize  = fault{putDoc(10, 1, 0, `{"n":1}`, math.MaxInt64), badBody.good, "integer overflow", 1}
	badMeta  = fault{putFolder(0, `{`, 1), putFolder(0, `{"n":1}`, 1), "malformed JSON", 2}
	badLimit = fault{putFolder(0, `{"n":1}`, "many"), badMeta.good, "datatype mismatch", 2}
)

// docQueries each take an owner, and meet their error in another operator.
var docQueries = []struct {
	name, sql string
	fault
}{
	{"project", `SELECT id, body ->> 'n' FROM doc WHERE owner = ? ORDER BY id`, badBody},
	{"selection", `SELECT id FROM doc WHERE owner = ? AND body ->> 'n' > 0 ORDER BY id`, badBody},
	{"bucket", `SELECT id FROM doc WHERE owner = ?1 AND body ->> 'n' = min(?1, 1) ORDER BY id`, badBody},
	{"bucket written first", `SELECT id FROM doc WHERE body ->> 'n' = min(?1, 1) AND owner = ?1 ORDER BY id`, badBody},
	{"selection and bucket", `SELECT id FROM doc WHERE owner = ?1 AND body ->> 'n' < 2 AND body ->> 'n' = min(?1, 1) ORDER BY id`, badBody},
	{"selection and order", `SELECT id FROM doc WHERE owner = ? AND body ->> 'n' > 0 ORDER BY body ->> 'n', id`, badBody},
	{"selection and range", `SELECT id FROM doc WHERE owner = ?1 AND body ->> 'n' < 2 AND body ->> 'n' > -?1 ORDER BY id`, badBody},
	{"order", `SELECT id FROM doc WHERE owner = ? ORDER BY body ->> 'n', id`, badBody},
	{"index", `SELECT id FROM doc WHERE owner = ? ORDER BY body ->> 'n', id LIMIT 2`, badBody},
	{"after take", `SELECT body ->> 'n' FROM (SELECT * FROM doc WHERE owner = ? ORDER BY id LIMIT 2)`, badBody},
	{"aggregate", `SELECT sum(body ->> 'n') FROM doc WHERE owner = ?`, badBody},
	{"group", `SELECT body ->> 'n', count(*) FROM doc WHERE owner = ? GROUP BY 1 ORDER BY 1`, badBody},
	{"overflow", `SELECT sum(size) FROM doc WHERE owner = ?`, badSize},
	{"having", `SELECT count(*) FROM doc WHERE owner = ? HAVING json_valid(json(max(body)))`, fault{
		putDoc(10, 1, 0, `{{`, 1), badBody.good, "malformed JSON", 1,
	}},
	{"union", `SELECT id FROM doc WHERE owner = ?1 UNION ALL SELECT body ->> 'n' FROM doc WHERE owner = ?1 ORDER BY 1`, badBody},
	{"after join", `SELECT d.id, f.meta ->> 'n' FROM doc d JOIN folder f ON f.id = d.folder WHERE owner = ? ORDER BY d.id`, badMeta},
	{"shared join", `SELECT d.id, f.id FROM doc d LEFT JOIN folder f ON f.id = d.folder AND f.meta ->> 'n' > 0 WHERE owner = ? ORDER BY d.id`, badMeta},
	{"shared value", `SELECT id, (SELECT meta ->> 'n' FROM folder f WHERE f.id = folder) FROM doc WHERE owner = ? ORDER BY id`, badMeta},
	{"after nest", `SELECT id, (SELECT meta FROM folder f WHERE f.id = folder) ->> 'n' FROM doc WHERE owner = ? ORDER BY id`, badMeta},
	{"exists", `SELECT id, EXISTS (SELECT 1 FROM folder f WHERE f.id = folder AND meta ->> 'n' > 0) FROM doc WHERE owner = ? ORDER BY id`, badMeta},
	{"two shares deep", `SELECT id, (SELECT sum((SELECT meta ->> 'n' FROM folder f WHERE f.id = e.folder)) FROM doc e WHERE e.owner = d.owner)
		FROM doc d WHERE owner = ? ORDER BY id`, badMeta},
	{"guard", `SELECT id, CASE WHEN body ->> 'n' THEN (SELECT meta ->> 'n' FROM folder f WHERE f.id = folder) END FROM doc WHERE owner = ? ORDER BY id`, badBody},
	{"limit", `SELECT id FROM doc WHERE owner = ?1 ORDER BY id LIMIT (SELECT shown FROM folder WHERE id = (?1 - 1) / 2)`, badLimit},
}

// onEachDocStore runs a test where the partitions read the table, and where they share an index of Freshet's.
func onEachDocStore(t *testing.T, test func(*testing.T, *fixture)) {
	onBothStores(t, docSchema, test)
	t.Run("indexed", func(t *testing.T) { test(t, onFile(t, docSchema+docIndex)) })
}

// fillDocs gives each owner two documents, in a folder that it shares with one other.
func fillDocs(owners int) (rows []ivm.Mutation) {
	for owner := 1; owner <= owners; owner++ {
		folder := (owner - 1) / 2
		rows = append(rows, putFolder(folder, `{"n":1}`, 1), putDoc(owner*10, owner, folder, `{"n":1}`, 1), putDoc(owner*10+1, owner, folder, `{"n":2}`, 2))
	}
	return rows
}

func TestAnErrorInTheDataFailsOnlyTheViewsThatItReaches(t *testing.T) {
	const owners = 40
	for _, q := range docQueries {
		t.Run(q.name, func(t *testing.T) {
			oracle := onFile(t, docSchema+docIndex)
			onEachDocStore(t, func(t *testing.T, db *fixture) {
				apply := func(rows ...ivm.Mutation) {
					db.apply(rows...)
					oracle.apply(rows...)
				}
				apply(fillDocs(owners + 1)...)
				views := map[int]*ivm.View[[]any]{}
				for range 2 { // the first few views of a query get other plans than they would beside the rest
					for owner := 1; owner <= owners; owner++ {
						if views[owner] != nil {
							views[owner].Close()
						}
						views[owner] = watch[[]any](db, q.sql, owner)
						require.False(t, views[owner].Explain().Rerun)
					}
				}
				check := func(failing int) {
					for owner, view := range views {
						if owner <= failing {
							_, err := view.Rows(soon(t))
							require.ErrorContains(t, err, q.says, "owner %d", owner)
						} else {
							require.Equal(t, ask(t, oracle.SQL(), q.sql, owner), rowsOf(t, view), "owner %d", owner)
						}
					}
				}

				before := db.Stats()
				apply(q.bad, putDoc(51, 5, 2, `{"n":0}`, 7)) // the same push has news for another view
				check(q.reach)
				after := db.Stats()
				require.EqualValues(t, q.reach, after.Rebuilds-before.Rebuilds)
				require.GreaterOrEqual(t, after.RowsRead, before.RowsRead, "the shape has been wired again")
				require.LessOrEqual(t, after.RowsRead-before.RowsRead, int64(12))

				views[owners+1] = watch[[]any](db, q.sql, owners+1)
				check(q.reach)
				views[owners+1].Close()
				delete(views, owners+1)

				apply(q.good, putDoc(51, 5, 2, `{"n":2}`, 2))
				check(0)
				after = db.Stats()
				require.EqualValues(t, 2*q.reach, after.Rebuilds-before.Rebuilds)
				require.Equal(t, []int{before.Shapes, before.Partitions, before.Held}, []int{after.Shapes, after.Partitions, after.Held})
				for _, view := range views {
					view.Close()
				}
				requireNoOperators(t, db)
			})
		})
	}
}

func TestAConditionGuardsTheKeysThatWouldFailWithoutIt(t *testing.T) {
	for name, from := range map[string]string{
		"bucket":      `doc WHERE owner = ?1 AND json_valid(body) AND body ->> 'n' = ?1 ORDER BY id`,
		"null bucket": `doc WHERE owner = ?1 AND json_valid(body) AND body ->> 'm' IS nullif(?1, 1) ORDER BY id`,
		"only bucket": `doc WHERE json_valid(body) AND body ->> 'n' = ?1 ORDER BY id`,
		"order":       `doc WHERE owner = ?1 AND json_valid(body) ORDER BY body ->> 'n', id LIMIT 2`,
		"range":       `doc WHERE json_valid(body) AND body ->> 'n' >= ?1 ORDER BY id`,
		"subquery":    `(SELECT * FROM doc ORDER BY id LIMIT 9) WHERE json_valid(body) AND body ->> 'n' = ?1 ORDER BY id`,
	} {
		t.Run(name, func(t *testing.T) {
			onEachDocStore(t, func(t *testing.T, db *fixture) {
				query := `SELECT id FROM ` + from
				db.apply(putDoc(1, 1, 0, `{`, 0), putDoc(2, 1, 0, `{"n":1}`, 0), putDoc(3, 1, 0, `{"n":1}`, 0))
				view := watch[int](db, query, 1)
				require.Equal(t, []int{2, 3}, rowsOf(t, view))
				db.apply(putDoc(1, 1, 0, `{"n":1}`, 0), putDoc(2, 1, 0, `{`, 0))
				require.Equal(t, []int{1, 3}, rowsOf(t, view))
				require.False(t, view.Explain().Rerun)
				require.Zero(t, db.Stats().Rebuilds)
			})
		})
	}
}

func TestASpoiltSubqueryFailsThoseWhoUseItAfterThePush(t *testing.T) {
	const query = `SELECT (SELECT meta ->> 'n' FROM folder f WHERE f.id = folder) FROM doc WHERE owner = ? ORDER BY id`
	onEachDocStore(t, func(t *testing.T, db *fixture) {
		db.apply(fillDocs(4)...)
		leaves, stays, comes, apart := watch[int](db, query, 1), watch[int](db, query, 2), watch[int](db, query, 3), watch[int](db, query, 4)
		db.apply(badMeta.bad, putDoc(10, 1, 1, ``, 0), putDoc(11, 1, 1, ``, 0), putDoc(30, 3, 0, ``, 0))
		for _, view := range []*ivm.View[int]{stays, comes} {
			_, err := view.Rows(soon(t))
			require.ErrorContains(t, err, badMeta.says)
		}
		require.Equal(t, [][]int{{1, 1}, {1, 1}}, [][]int{rowsOf(t, leaves), rowsOf(t, apart)})
		require.EqualValues(t, 2, db.Stats().Rebuilds)
	})
}

func TestViewsAgreeWithSQLiteWhileFailingRowsComeAndGo(t *testing.T) {
	const owners = 6
	steps := 40
	if long {
		steps = 1500
	}
	for seed, q := range docQueries {
		t.Run(q.name, func(t *testing.T) {
			onEachDocStore(t, func(t *testing.T, db *fixture) {
				oracle, random := onFile(t, docSchema+docIndex), rand.New(rand.NewPCG(uint64(seed), 0))
				db.apply(fillDocs(owners)...)
				oracle.apply(fillDocs(owners)...)
				views := map[int]*ivm.View[[]any]{}
				for step := range steps {
					rows := randomDocs(random, owners)
					db.apply(rows...)
					oracle.apply(rows...)
					for owner := 1; owner <= owners; owner++ {
						var (
							got   [][]any
							err   error
							fails = failure(oracle, q.sql, owner)
							where = fmt.Sprintf("step %d, owner %d", step, owner)
						)
						if views[owner] == nil {
							views[owner], err = ivm.Watch[[]any](soon(t), db.DB, q.sql, owner)
						}
						if err == nil {
							got, err = views[owner].Rows(soon(t))
						}
						if fails != nil {
							require.ErrorContains(t, err, q.says, where)
						} else {
							require.NoError(t, err, where)
							require.Equal(t, ask(t, oracle.SQL(), q.sql, owner), got, where)
						}
						if views[owner] != nil && random.IntN(8) == 0 {
							views[owner].Close()
							views[owner] = nil
						}
					}
				}
				for _, view := range views {
					if view != nil {
						view.Close()
					}
				}
				requireNoOperators(t, db)
			})
		})
	}
}

func randomDocs(random *rand.Rand, owners int) (rows []ivm.Mutation) {
	for range 1 + random.IntN(4) {
		id, folder := (1+random.IntN(owners))*10+random.IntN(2), random.IntN(owners/2)
		json, size, shown := fmt.Sprintf(`{"n":%d}`, random.IntN(3)), int64(1), any(random.IntN(3))
		if random.IntN(6) == 0 {
			json, size, shown = `{{`, math.MaxInt64, "many"
		}
		switch random.IntN(6) {
		case 0:
			rows = append(rows, ivm.DeleteRowIfPresent("doc", ivm.Row{"id": id}))
		case 1, 2:
			rows = append(rows, putFolder(folder, json, shown))
		default:
			rows = append(rows, putDoc(id, 1+random.IntN(owners), folder, json, size))
		}
	}
	return rows
}

// failure returns the error that SQLite meets in a query, if any.
func failure(db *fixture, query string, args ...any) error {
	rows, err := db.SQL().Query(query, args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		continue
	}
	return rows.Err()
}

// requireNoOperators leaves out the memory store's indexes, which outlive their views if the table declares their order.
func requireNoOperators(t *testing.T, db *fixture) {
	t.Helper()
	s := db.Stats()
	require.Equal(t, []int{0, 0, 0, 0}, []int{s.Shapes, s.Stores, s.Partitions, s.Held})
}

func TestOpeningAViewPassesOverAnotherOwnersBadRow(t *testing.T) {
	db := onFile(t, docSchema+`CREATE INDEX doc_folder ON doc (folder);`)
	db.apply(append(fillDocs(2), badBody.bad)...)
	view := watch[int](db, `SELECT id FROM doc WHERE folder = ? AND owner = ? AND body ->> 'n' = ? ORDER BY id`, 0, 2, 1)
	require.Equal(t, []int{20}, rowsOf(t, view))
	require.False(t, view.Explain().Rerun)
	require.ErrorContains(t, view.SetArgs(soon(t), 0, 1, 1), badBody.says)
}
