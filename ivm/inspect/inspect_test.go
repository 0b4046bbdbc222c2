package inspect_test

import (
	"encoding/json"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/freshet-db/freshet/internal/engine"
	"github.com/freshet-db/freshet/ivm"
	"github.com/freshet-db/freshet/ivm/inspect"
	"github.com/freshet-db/freshet/pipeline"
)

func open(t *testing.T) *ivm.DB {
	db, err := ivm.Open(t.Context(), ":memory:", ivm.Logger(slog.New(slog.DiscardHandler)))
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, db.Close()) })
	exec(t, db, `CREATE TABLE issue (id INTEGER PRIMARY KEY, "<img src=x>" TEXT); INSERT INTO issue VALUES (1, 'a'), (2, 'a')`)
	return db
}

func exec(t *testing.T, db *ivm.DB, statements string) {
	_, err := db.SQL().Exec(statements)
	require.NoError(t, err)
}

func watch(t *testing.T, db *ivm.DB, query string, args ...any) {
	_, err := ivm.Watch[ivm.Row](t.Context(), db, query, args...)
	require.NoError(t, err)
}

func request(db *ivm.DB, method, path string) *httptest.ResponseRecorder {
	response := httptest.NewRecorder()
	inspect.Handler(db).ServeHTTP(response, httptest.NewRequest(method, path, nil))
	return response
}

const byLabel = `SELECT id FROM issue WHERE "<img src=x>" = ?`

func TestFiguresAreThoseOfStats(t *testing.T) {
	db := open(t)
	watch(t, db, byLabel, "a")
	watch(t, db, byLabel, "a")
	for i := range 30 {
		watch(t, db, byLabel, i)
	}
	var report struct {
		Open, Subscribers, Held int
		Queries                 []struct {
			SQL, Mode                      string
			Open, Subscribers, Rows, State int
			Advice                         []string
			Views                          []json.RawMessage
		}
	}
	require.NoError(t, json.Unmarshal(request(db, http.MethodGet, "/any/where/stats.json").Body.Bytes(), &report))
	stats := db.Stats()
	assert.Equal(t, []int{31, 32, stats.Held}, []int{report.Open, report.Subscribers, report.Held})
	require.Len(t, report.Queries, 1)
	q := report.Queries[0]
	assert.Equal(t, []any{byLabel, "incremental", stats.Views[0].Advice}, []any{q.SQL, q.Mode, q.Advice})
	assert.Equal(t, []int{31, 32, 2, stats.Views[0].Root.TotalHeld()}, []int{q.Open, q.Subscribers, q.Rows, q.State})
	assert.Len(t, q.Views, 20)
	assert.JSONEq(t, `{"Args": ["'a'"], "Subscribers": 2, "Rows": 2}`, string(q.Views[0]))
}

func TestEveryPushOpeningAndRerunIsTimed(t *testing.T) {
	const writes, rerun = 70, `WITH RECURSIVE r(i) AS (SELECT id FROM issue UNION SELECT i FROM r LIMIT 9) SELECT i FROM r`
	const respelled = byLabel + " -- which shares its operators"
	db := open(t)
	times := func() map[string]pipeline.Times {
		require.NoError(t, engine.Of(db).Sync(t.Context()))
		var report struct {
			Queries []struct {
				SQL   string
				Times pipeline.Times
			}
		}
		require.NoError(t, json.Unmarshal(request(db, http.MethodGet, "/stats.json").Body.Bytes(), &report))
		times := map[string]pipeline.Times{}
		for _, q := range report.Queries {
			times[q.SQL] = q.Times
		}
		return times
	}
	watch(t, db, byLabel, "a")
	watch(t, db, respelled, "b")
	watch(t, db, rerun)
	exec(t, db, `DELETE FROM issue`) // which has the store follow the table, even if it costs a rebuild
	before := times()
	for range writes {
		exec(t, db, `INSERT INTO issue VALUES (NULL, 'a')`)
		require.NoError(t, engine.Of(db).Sync(t.Context()))
	}
	after := times()
	for _, query := range []string{byLabel, respelled} {
		assert.EqualValues(t, writes, after[query].Pushes.Count-before[query].Pushes.Count)
		assert.Greater(t, after[query].Pushes.Time, before[query].Pushes.Time)
		assert.Positive(t, after[query].Openings.Time)
	}
	assert.EqualValues(t, writes, after[rerun].Runs.Count-before[rerun].Runs.Count)
	assert.Greater(t, after[rerun].Runs.Time, before[rerun].Runs.Time)
}

func TestItOnlyReads(t *testing.T) {
	db := open(t)
	assert.Equal(t, http.StatusMethodNotAllowed, request(db, http.MethodPost, "/stats.json").Code)
	assert.Equal(t, http.StatusNotFound, request(db, http.MethodGet, "/inspect.go").Code)
	assert.Contains(t, request(db, http.MethodGet, "/").Header().Get("Content-Security-Policy"), "default-src 'self'")
}
