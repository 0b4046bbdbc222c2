package ivm_test

import (
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/freshet-db/freshet/internal/engine"
	"github.com/freshet-db/freshet/internal/stream/replay"
	"github.com/freshet-db/freshet/ivm"
)

// These tests hold views to what the same query gives through db.SQL().

// probe keeps whatever it is given.
type probe struct{ src any }

func (p *probe) Scan(src any) error {
	p.src = src
	return nil
}

// lenientTime ignores all but a time, and hastyTime panics on it.
type (
	lenientTime struct{ At time.Time }
	hastyTime   struct{ At time.Time }
)

func (l *lenientTime) Scan(src any) error {
	l.At, _ = src.(time.Time)
	return nil
}

func (h *hastyTime) Scan(src any) error {
	h.At = src.(time.Time)
	return nil
}

// scansAlike compares each view with the pool on a query of one value, if the pool can scan that into a T.
func scansAlike[T any](t *testing.T, pool *sql.DB, query string, stores ...*fixture) {
	t.Helper()
	var want T
	if pool.QueryRow(query).Scan(&want) != nil {
		return
	}
	for _, db := range stores {
		view := watch[struct{ V T }](db, query)
		require.Equal(t, want, rowsOf(t, view)[0].V, "%s into %T", query, want)
		view.Close()
	}
}

func TestRowsScanAsThroughThePool(t *testing.T) {
	const schema = `CREATE TABLE t (id INTEGER PRIMARY KEY, a DATETIME, b date, c TimeStamp, d TEXT, e DATETIME(6), f);
		CREATE VIEW renamed AS SELECT id, a AS z FROM t`
	file, memory := onFile(t, schema), inMemory(t, schema)
	rerun := openPath(t, file.path, ivm.ReadOnly())
	noon := time.Date(2024, 2, 29, 12, 0, 0, 5000, time.FixedZone("CET", 3600))
	for id, v := range []any{
		nil, 0, 1, 1700000000, 2.5, 3.0, 1e21, []byte{}, []byte("12"), []byte("2024-02-29"), "", "soon", "true", "12:00",
		noon, noon.UTC(), noon.String(), noon.String() + " m=+0.5", "0001-01-01 00:00:00+00:00",
		"2024-02-29", "2024-02-29Z", "2024-02-30", " 2024-02-29", "2024-02-29 12:00", "2024-02-29T12:00Z", "2024-02-29 12:00+01:00",
		"2024-02-29 12:00:01", "2024-02-29T12:00:01.250Z", "2024-02-29t12:00:01z", "2024-02-29T12:00:01-07:30",
	} {
		row := ivm.InsertRow("t", ivm.Row{"id": id, "a": v, "b": v, "c": v, "d": v, "e": v, "f": v})
		file.apply(row)
		memory.apply(row)
		for _, from := range []string{
			"a AS v FROM t", "b AS v FROM t", "c AS v FROM t", "d AS v FROM t", "e AS v FROM t", "f AS v FROM t", "z AS v FROM renamed",
			"max(a) AS v FROM t", "(SELECT a FROM t i WHERE i.id = t.id) AS v FROM t",
		} {
			query := fmt.Sprintf("SELECT %s WHERE id = %d", from, id)
			for _, compare := range []func(*testing.T, *sql.DB, string, ...*fixture){
				scansAlike[probe], scansAlike[*probe], scansAlike[lenientTime], scansAlike[any], scansAlike[time.Time], scansAlike[*time.Time],
				scansAlike[string], scansAlike[*string], scansAlike[[]byte], scansAlike[int64], scansAlike[float64], scansAlike[bool],
				scansAlike[sql.NullTime], scansAlike[sql.NullString], scansAlike[sql.Null[string]], scansAlike[sql.Null[time.Time]],
			} {
				compare(t, file.SQL(), query, file, memory, rerun)
			}
		}
	}
}

func TestUntypedRowsKeepTimesAsTheyAreStored(t *testing.T) {
	onBothStores(t, `CREATE TABLE t (at DATETIME)`, func(t *testing.T, db *fixture) {
		db.apply(ivm.InsertRow("t", ivm.Row{"at": "2024-02-29"}))
		require.Equal(t, []ivm.Row{{"at": "2024-02-29"}}, rowsOf(t, watch[ivm.Row](db, `SELECT at FROM t`)))
		require.Equal(t, [][]any{{"2024-02-29"}}, rowsOf(t, watch[[]any](db, `SELECT at FROM t`)))
	})
}

func TestScannersGetTimesInNestedResults(t *testing.T) {
	type times struct {
		Lenient lenientTime
		Hasty   hastyTime
		Text    sql.NullString
	}
	onBothStores(t, `CREATE TABLE t (at DATETIME)`, func(t *testing.T, db *fixture) {
		db.apply(ivm.InsertRow("t", ivm.Row{"at": "2024-02-29"}))
		view := watch[struct{ List []times }](db, `SELECT json_group_array(json_object('lenient', at, 'hasty', at, 'text', at)) AS list FROM t`)
		day := time.Date(2024, 2, 29, 0, 0, 0, 0, time.UTC)
		require.Equal(t, []times{{lenientTime{day}, hastyTime{day}, sql.NullString{String: "2024-02-29", Valid: true}}}, rowsOf(t, view)[0].List)
	})
}

func TestAMigrationOfTheDeclaredTypeReachesLoops(t *testing.T) {
	db := onFile(t, `CREATE TABLE t (id INTEGER PRIMARY KEY, at TEXT); INSERT INTO t VALUES (1, 'soon'), (2, '2024-02-29')`)
	var loops []loop[ivm.Update[probe]]
	for _, store := range []*fixture{db, openPath(t, db.path, ivm.ReadOnly())} {
		loops = append(loops, follow(t, watch[probe](store, `SELECT at FROM t ORDER BY id`)))
	}
	db.exec(`BEGIN; CREATE TABLE next (id INTEGER PRIMARY KEY, at DATE); INSERT INTO next SELECT * FROM t;
		DROP TABLE t; ALTER TABLE next RENAME TO t; COMMIT`)
	day := probe{time.Date(2024, 2, 29, 0, 0, 0, 0, time.UTC)}
	for _, l := range loops {
		update := l.next()
		require.Equal(t, []probe{{"soon"}, day}, update.Rows())
		changes := update.Changes()
		require.Len(t, changes, 1)
		require.Equal(t, ivm.Change[probe]{Kind: ivm.Changed, Key: changes[0].Key, Old: probe{"2024-02-29"}, New: day, From: 1, To: 1}, changes[0])
	}
}

// small refuses a large integer, and ignores all other types.
type small int64

func (s *small) Scan(src any) error {
	n, _ := src.(int64)
	if n > 9 {
		return errors.New("too large")
	}
	*s = small(n)
	return nil
}

func TestAScannersFailureIsTheViewsError(t *testing.T) {
	onBothStores(t, `CREATE TABLE t (id INTEGER PRIMARY KEY, at DATETIME)`, func(t *testing.T, db *fixture) {
		_, err := ivm.Watch[small](soon(t), db.DB, `SELECT 10`)
		require.ErrorContains(t, err, "too large")
		_, err = ivm.Watch[hastyTime](soon(t), db.DB, `SELECT 'soon' AS at`)
		require.ErrorContains(t, err, `column "at": its Scan method panicked`)
		requireNothingHeld(t, db)

		l := follow(t, watch[hastyTime](db, `SELECT at FROM t`))
		db.apply(ivm.InsertRow("t", ivm.Row{"id": 1, "at": "soon"}))
		require.ErrorContains(t, l.failure(), "panicked")
		db.apply(ivm.UpdateRow("t", ivm.Row{"id": 1, "at": "2024-02-29"}))
		require.Equal(t, 2024, l.next().Rows()[0].At.Year())
	})
}

func TestParametersAreBoundAsByTheDriver(t *testing.T) {
	var recording strings.Builder
	file, memory := onFile(t, ""), inMemory(t, "", ivm.Record(&recording))
	rerun := openPath(t, file.path, ivm.ReadOnly())
	spellings := []string{"?", "?", "?1", "?2", "?3", "$1", "$2", "$3", ":a", "@a", "$a", ":b"}
	random := rand.New(rand.NewPCG(1, 2))
	var answers []any
	for range 600 {
		params := make([]string, 1+random.IntN(4))
		for i := range params {
			params[i] = spellings[random.IntN(len(spellings))]
		}
		args := make([]any, 1+random.IntN(4))
		for i := range args {
			args[i] = []any{i, i, i, sql.Named("a", i), sql.Named("b", i)}[random.IntN(5)]
		}
		query := "SELECT '' || " + strings.Join(params, " || ")
		var want string
		if file.SQL().QueryRow(query, args...).Scan(&want) != nil {
			continue
		}
		for _, db := range []*fixture{file, rerun, memory} {
			view, err := ivm.Watch[string](soon(t), db.DB, query, args...)
			if err != nil { // only arguments past the last parameter are refused, which the driver ignores
				require.ErrorContains(t, err, fmt.Sprint("and got ", len(args)))
				var takes int
				_, _ = fmt.Sscanf(err.Error(), "wrong arguments: the query takes %d", &takes)
				require.Less(t, takes, len(args), "%s with %v", query, args)
				break
			}
			require.Equal(t, []string{want}, rowsOf(t, view), "%s with %v", query, args)
			view.Close()
			if db == memory {
				answers = append(answers, want)
			}
		}
	}
	require.Greater(t, len(answers), 100)
	require.Equal(t, answers, replayedResults(t, recording.String()))
}

func TestPragmasThatChangeAnswersAreRefused(t *testing.T) {
	db := onFile(t, `CREATE TABLE t (name TEXT); INSERT INTO t VALUES ('Ann'), ('amy')`)
	const query = `SELECT t.name FROM t WHERE name LIKE 'a%'`
	view := db.judge(query)
	for script, way := range map[string]string{
		`PRAGMA case_sensitive_like = ON`:                               "GLOB",
		`pragma /* */ main . "CASE_SENSITIVE_LIKE"('yes')`:              "GLOB",
		`PRAGMA [case_sensitive_like] == +1`:                            "GLOB",
		`EXPLAIN PRAGMA case_sensitive_like = 1`:                        "GLOB",
		`DELETE FROM t; PRAGMA case_sensitive_like = 0x1; SELECT 1`:     "GLOB",
		`EXPLAIN QUERY PLAN PRAGMA temp.reverse_unordered_selects=true`: "ORDER BY",
		`PRAGMA full_column_names = 1`:                                  "ivm.Pragma",
		`PRAGMA short_column_names = ''`:                                "ivm.Pragma",
	} {
		_, err := db.SQL().ExecContext(soon(t), script)
		require.ErrorContains(t, err, way, script)
		require.ErrorContains(t, db.SQL().QueryRowContext(soon(t), script).Err(), way, script)
		_, err = db.SQL().PrepareContext(soon(t), script) //nolint:sqlclosecheck // it fails
		require.ErrorContains(t, err, way, script)
	}
	db.exec(`PRAGMA case_sensitive_like = OFF; PRAGMA reverse_unordered_selects; PRAGMA short_column_names = 1`)
	view.check()
	require.Len(t, rowsOf(t, view.View), 2)

	for assignment, way := range map[string]string{"case_sensitive_like = 1": "GLOB", "Reverse_Unordered_Selects='on'": "ORDER BY"} {
		_, err := ivm.Open(soon(t), db.path, ivm.Pragma(assignment))
		require.ErrorContains(t, err, way)
		_, err = ivm.OpenMemory(soon(t), "", ivm.Pragma(assignment))
		require.ErrorContains(t, err, way)
	}

	long := openPath(t, db.path, ivm.Pragma("full_column_names = 1"))
	require.Equal(t, []ivm.Row{{"t.name": "Ann"}, {"t.name": "amy"}}, rowsOf(t, watch[ivm.Row](long, query)))
}

// replayedResults returns the values that a recording prints, on the memory store.
func replayedResults(t *testing.T, recording string) (results []any) {
	var out strings.Builder
	require.NoError(t, replay.Play(soon(t), engine.Of(inMemory(t, "").DB), strings.NewReader(recording), &out, replay.Options{}))
	for line := range strings.Lines(out.String()) {
		var printed struct{ Rows []map[string]any }
		require.NoError(t, json.Unmarshal([]byte(line), &printed))
		results = slices.AppendSeq(results, maps.Values(printed.Rows[0]))
	}
	return results
}
