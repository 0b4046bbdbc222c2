package inspect_test

import (
	"encoding/json"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/freshet-db/freshet/ivm"
	"github.com/freshet-db/freshet/ivm/inspect"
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

func TestItOnlyReads(t *testing.T) {
	db := open(t)
	assert.Equal(t, http.StatusMethodNotAllowed, request(db, http.MethodPost, "/stats.json").Code)
	assert.Equal(t, http.StatusNotFound, request(db, http.MethodGet, "/inspect.go").Code)
	assert.Contains(t, request(db, http.MethodGet, "/").Header().Get("Content-Security-Policy"), "default-src 'self'")
}
