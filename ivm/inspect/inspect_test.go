package inspect_test

import (
	"encoding/json"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/freshet-db/freshet/internal/browsertest"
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

func TestThePageInChromium(t *testing.T) {
	browser, texts, db := browsertest.Start(t), browsertest.Texts, open(t)
	server := httptest.NewServer(inspect.Handler(db))
	defer server.Close()
	tab := browser.Open(server.URL+"/debug/freshet/", 1000, 700)
	tab.Await(texts("#note"), `["No views are open."]`)

	watch(t, db, byLabel, "<script>alert(1)</script>")
	watch(t, db, `WITH RECURSIVE r(i) AS (SELECT id FROM issue UNION SELECT i FROM r) SELECT i FROM r`)
	tab.Await(texts(".badge"), `["incremental", "index", "rerun"]`)
	tab.Await(texts("#views .sql"), `["'<script>alert(1)</script>'"]`)
	tab.Await(texts(".advice")+`.map((advice) => advice.startsWith("CREATE INDEX") && advice.includes("<img src=x>"))`, `[true]`)
	tab.Await(texts("svg .name")+`.includes("Source")`, `true`)
	tab.Await(texts("body img, body script"), `[]`)

	exec(t, db, `UPDATE issue SET "<img src=x>" = '<script>alert(1)</script>'`)
	tab.Await(texts("#views td:last-child"), `["2"]`)
	tab.Await(texts(".box.busy")+`.length > 0`, `true`)

	tab.Click("#queries tr:nth-child(2) td:last-child")
	tab.Await(texts("#graph")+`[0].startsWith("SQLite runs this query again")`, `true`)

	exec(t, db, `ALTER TABLE issue RENAME COLUMN id TO number`)
	tab.Await(texts(".badge")+`[0]`, `"failed"`)
	server.Close()
	tab.Await(texts("#status"), `["reconnecting"]`)
}

func TestThePageIsClearedOnceItsUserIsRefused(t *testing.T) {
	browser, db := browsertest.Start(t), open(t)
	watch(t, db, byLabel, "secret")
	var refusal atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if status := refusal.Load(); status != 0 {
			http.Error(w, "sign in", int(status))
			return
		}
		inspect.Handler(db).ServeHTTP(w, r)
	}))
	defer server.Close()
	tab := browser.Open(server.URL, 1000, 700)
	const shown = `[document.querySelector("#status").textContent, /secret|issue/.test(document.body.textContent)]`
	for _, status := range []int64{http.StatusForbidden, http.StatusOK} { // the second is a login page's
		refusal.Store(0)
		tab.Await(shown, `["live", true]`)
		refusal.Store(status)
		tab.Await(shown, `["refused", false]`)
	}
}
