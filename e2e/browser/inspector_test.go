package browser

import (
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/freshet-db/freshet/e2e/internal/browsertest"
	"github.com/freshet-db/freshet/internal/web"
	"github.com/freshet-db/freshet/ivm"
	"github.com/freshet-db/freshet/ivm/inspect"
)

const (
	labelled = `CREATE TABLE issue (id INTEGER PRIMARY KEY, "<img src=x>" TEXT); INSERT INTO issue VALUES (1, 'a'), (2, 'a')`
	byLabel  = `SELECT id FROM issue WHERE "<img src=x>" = ?`
)

func watch(t *testing.T, db *ivm.DB, query string, args ...any) {
	_, err := ivm.Watch[ivm.Row](t.Context(), db, query, args...)
	require.NoError(t, err)
}

func TestThePageInChromium(t *testing.T) {
	browser, texts, db := browsertest.Start(t), browsertest.Texts, open(t, ":memory:", labelled)
	server := httptest.NewServer(inspect.Handler(db))
	defer server.Close()
	tab := browser.Open(server.URL+"/debug/freshet/", 1000, 700)
	tab.Await(texts("#note"), `["No views are open."]`)

	watch(t, db, byLabel, "<script>alert(1)</script>")
	watch(t, db, `WITH RECURSIVE r(i) AS (SELECT id FROM issue UNION SELECT i FROM r LIMIT 9) SELECT i FROM r`)
	tab.Await(texts(".badge"), `["incremental", "index", "rerun"]`)
	tab.Await(texts("#views .sql"), `["'<script>alert(1)</script>'"]`)
	tab.Await(texts(".advice")+`.map((advice) => advice.startsWith("CREATE INDEX") && advice.includes("<img src=x>"))`, `[true]`)
	tab.Await(texts("#graph .name")+`.includes("Source")`, `true`)
	tab.Await(texts("body img, body script"), `[]`)

	execute(t, db, `UPDATE issue SET "<img src=x>" = '<script>alert(1)</script>'`)
	tab.Await(texts("#views td:last-child"), `["2"]`)
	tab.Await(texts(".box.busy")+`.length > 0`, `true`)

	tab.Click("#queries tr:nth-child(2) td:last-child")
	tab.Await(texts("#graph")+`[0].startsWith("SQLite runs this query again")`, `true`)
	const focused = `document.activeElement.closest("tr")?.sectionRowIndex`
	tab.Await(focused, `1`)
	tab.Type("#queries button", "\r")
	tab.Await(`[`+focused+`, document.querySelector("#queries tr").ariaCurrent]`, `[0, "true"]`)

	execute(t, db, `ALTER TABLE issue RENAME COLUMN id TO number`)
	tab.Await(texts(".badge")+`[0]`, `"failed"`)
	server.Close()
	tab.Await(texts("#status"), `["reconnecting"]`)
}

func TestLargeFiguresFit(t *testing.T) {
	const n, size = 88_888, 888 << 20
	span := map[string]any{"Count": n, "Time": 888e9}
	report := map[string]any{"Memory": size, "MemoryBudget": size, "Disk": size, "Queries": []any{map[string]any{
		"SQL": byLabel, "Error": "", "Mode": "incremental", "Open": n, "Subscribers": n, "Rows": n, "State": n, "Read": n, "Memory": size, "Disk": size,
		"Views": []any{}, "Times": map[string]any{"Pushes": span, "Openings": span, "Runs": span},
		"Root": ivm.Operator{Name: "EquiJoin", Held: n, Read: n, Changes: n, Memory: size, Disk: size},
	}}}
	for _, total := range []string{"Open", "Subscribers", "Held", "Rebuilds", "Reruns", "Version", "Updates"} {
		report[total] = n
	}
	browser, mux := browsertest.Start(t), http.NewServeMux()
	mux.Handle("/", inspect.Handler(open(t, ":memory:", labelled)))
	mux.HandleFunc("/stats.json", func(w http.ResponseWriter, _ *http.Request) { web.ServeJSON(w, report) })
	server := httptest.NewServer(mux)
	defer server.Close()
	tab := browser.Open(server.URL, 1000, 700)
	tab.Await(browsertest.Texts("#queries td:last-child, .figures"), `["2,664 s", "88,888 changes", "88,888 read", "88,888 held", "888 MiB + 888 MiB disk"]`)
	tab.Await(`new Set([...document.querySelectorAll("dd")].map((tile) => tile.offsetTop)).size`, `1`)
	tab.Await(`[...document.querySelectorAll("html, .panel")].filter((e) => e.scrollWidth > e.clientWidth).length`, `0`)
	tab.Await(`[...document.querySelectorAll(".figures.end")].map((e) => e.getBBox().x - e.previousSibling.getBBox().width > 10)`, `[true, true]`)
}

func TestThePageIsClearedOnceItsUserIsRefused(t *testing.T) {
	browser, db := browsertest.Start(t), open(t, ":memory:", labelled)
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
