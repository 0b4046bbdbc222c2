//go:build unix

package command

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/freshet-db/freshet/e2e/internal/browsertest"
	"github.com/freshet-db/freshet/internal/testkit"
)

const pageQueries = `-- name: Board :many
SELECT id, title, code FROM issue
WHERE project = ? AND (sqlc.narg(code) IS NULL OR code = @code)
ORDER BY code, id;
-- name: Some :many
SELECT id FROM issue WHERE id IN (sqlc.slice(ids)) ORDER BY id;
-- name: Totals :many
SELECT project, count(*) AS issues FROM issue GROUP BY project ORDER BY project;
-- name: Pick :one
SELECT '<img src=x>' FROM issue ORDER BY random() LIMIT 1;
-- name: Remove :exec
DELETE FROM issue WHERE id = ?;`

func TestThePageOfServe(t *testing.T) {
	browser, texts := browsertest.Start(t), browsertest.Texts
	database, file, db := testkit.ServedFiles(t, pageQueries)
	_, err := db.SQL().Exec(`ALTER TABLE issue ADD title TEXT; UPDATE issue SET title = iif(id = 1, 'Sync drops accents', 'Export is slow')`)
	require.NoError(t, err)
	address := startServer(t, process(t, "serve", "--listen", "127.0.0.1:0", "--token", "secret", "--inspect", database, file))
	tab := browser.Open(strings.Replace(address, "://", "://:secret@", 1), 1000, 740)
	tab.Await(texts("#left small")+`.map((reason) => /random\(\)|it writes/.exec(reason)[0])`, `["random()", "it writes"]`)
	tab.Await(texts("#note"), `["Fill in project to see the rows."]`)

	tab.Type("[name=project]", "7")
	tab.Await(texts("#rows td:first-child"), `["1", "2"]`)
	tab.Screenshot("serve.png")
	tab.Await(`void (window.first = document.querySelector("#rows tr"))`, `null`)
	_, err = db.SQL().Exec(`UPDATE issue SET code = 'A' WHERE id = 1; INSERT INTO issue VALUES (9007199254740993, 7, '<img src=x>', NULL)`)
	require.NoError(t, err)
	tab.Await(texts("#rows td:first-child"), `["2", "9007199254740993", "1"]`)
	tab.Await(`[first.sectionRowIndex, document.activeElement.name, location.hash]`, `[2, "project", "#Board?project=7"]`)
	tab.Await(`getComputedStyle(document.body).display`, `"grid"`)

	// Both lines to paste give what the page shows.
	tab.Type("[name=code]", "'7'")
	tab.Await(texts("#rows td:first-child"), `["2"]`)
	const target = "Board?project=7&code=%277%27"
	tab.Await(texts("#curl"), fmt.Sprintf("[%q]", `curl -N -H "Authorization: Bearer $FRESHET_TOKEN" '`+address+target+`'`))
	require.Equal(t, `{"rows":[{"id":2,"title":"Export is slow","code":"7"}]}`, testkit.Get(t, http.DefaultClient, address+target, "Authorization", "Bearer secret").Next())
	tab.Await(`void (window.token = "secret", console.log = (rows) => (window.logged = rows), eval(
		document.querySelector("#script").textContent.replace(/import (.*) from (.*);([^]*)/, "import($2).then(($1) => { $3 })")))`, `null`)
	tab.Await(`logged`, `[{"id": 2, "title": "Export is slow", "code": "7"}]`)

	tab.Click(`[href="#Some"]`)
	tab.Type("[name=ids]", "[3,9007199254740993]")
	tab.Await(texts("#rows td"), `["3", "9007199254740993"]`)
	tab.Click(`[href="#Pick"]`)
	tab.Await(texts("#reason")+`[0].includes("random()")`, `true`)
	tab.Await(texts("body img"), `[]`)

	phone := browser.Open(address+"#Board?project=7", 360, 900)
	phone.Await(texts("#count"), `["3"]`)
	phone.Await(`document.documentElement.scrollWidth <= innerWidth`, `true`)
}

func TestAPageOfAnotherOrigin(t *testing.T) {
	browser := browsertest.Start(t)
	blank := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<!doctype html>") })
	friend, stranger := httptest.NewServer(blank), httptest.NewServer(blank)
	defer friend.Close()
	defer stranger.Close()
	database, file, _ := testkit.ServedFiles(t, pageQueries)
	address := startServer(t, process(t, "serve", "--listen", "127.0.0.1:0", "--allow-origin", friend.URL, database, file))

	tab := browser.Open(friend.URL, 400, 300)
	tab.Await(fmt.Sprintf(`void import("%[1]sclient.js").then(({ connect }) => {
		window.views = [{}, { credentials: "include" }, { headers: { "X-Trace": "1" } }, { credentials: "include", headers: { "X-A": "1", "X-B": "2" } }]
			.map((options) => connect("%[1]s", options).view("Totals"));
		for (const view of views) view.subscribe(() => {});
	})`, address), `null`)
	tab.Await(`views.map((view) => view.getSnapshot().rows.length)`, `[2, 2, 2, 2]`)

	tab = browser.Open(stranger.URL, 400, 300)
	tab.Await(fmt.Sprintf(`void Promise.allSettled([import("%[1]sclient.js"), fetch("%[1]sTotals"), fetch("%[1]squeries.json")])
		.then((all) => (window.outcomes = all.map(({ status }) => status)))`, address), `null`)
	tab.Await(`outcomes`, `["rejected", "rejected", "rejected"]`)
}

func TestBehindAProxyThatRewritesHost(t *testing.T) {
	browser := browsertest.Start(t)
	database, file, _ := testkit.ServedFiles(t, pageQueries)
	server, err := url.Parse(startServer(t, process(t, "serve", "--listen", "127.0.0.1:0", database, file)))
	require.NoError(t, err)
	for _, secure := range []bool{true, false} {
		proxy := httptest.NewServer(http.StripPrefix("/live", &httputil.ReverseProxy{ErrorLog: log.New(io.Discard, "", 0), Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(server)
			for name := range r.Out.Header {
				if !secure && strings.HasPrefix(name, "Sec-Fetch-") { // a browser sends these only to loopback and over TLS
					r.Out.Header.Del(name)
				}
			}
		}}))
		tab := browser.Open(proxy.URL+"/live/#Totals", 800, 600)
		tab.Await(browsertest.Texts("#rows td"), `["7", "2", "8", "1"]`)
		t.Cleanup(func() {
			_ = proxy.Config.Close() // or Close would wait for the stream
			proxy.Close()
		})
	}
}
