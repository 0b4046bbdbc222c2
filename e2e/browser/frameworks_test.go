package browser

import (
	"html/template"
	"io"
	"net/http"
	"os"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/freshet-db/freshet/e2e/internal/browsertest"
	"github.com/freshet-db/freshet/ivm/live"
)

const webDir = "../../web/"

func needPackages(t *testing.T) {
	if _, err := os.Stat(webDir + "node_modules"); err != nil {
		require.Empty(t, os.Getenv("FRESHET_NEED_BROWSER"), err)
		t.Skip("this test needs the packages that `make test-web` installs")
	}
}

func runInWeb(t *testing.T, program string, args ...string) string {
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Dir, cmd.Stderr = webDir, os.Stderr
	output, err := cmd.Output()
	require.NoError(t, err)
	return string(output)
}

func (s *site) serve(pattern, mediaType, text string) {
	s.mux.HandleFunc(pattern, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", mediaType)
		_, _ = io.WriteString(w, text)
	})
}

func TestReactRendersOnTheServerAndGoesLiveInTheBrowser(t *testing.T) {
	needPackages(t)
	browser := browsertest.Start(t)
	rendered := runInWeb(t, "node", "react/server.js")
	assert.Equal(t, `<ul class="loading"></ul>`, rendered)
	s := newSite(t, tracker, trackerQueries, live.Options{})
	s.serve("/app.js", "text/javascript", runInWeb(t, "node_modules/.bin/esbuild", "react/browser.js", "--bundle", "--format=esm"))
	s.serve("/{$}", "text/html", `<!doctype html><main>`+rendered+`</main>
		<script>window.first = document.querySelector("ul")</script><script type="module" src="app.js"></script>`)
	tab := browser.Open(s.url, 300, 200)
	tab.Await(browsertest.Texts(".live li"), `["one"]`)
	execute(t, s.db, addIssue)
	tab.Await(browsertest.Texts(".live li"), `["one", "new"]`)
	tab.Await(`[first.isConnected, problems]`, `[true, []]`)
}

func TestHtmxShowsHTMLFromTheServer(t *testing.T) {
	needPackages(t)
	browser := browsertest.Start(t)
	list := template.Must(template.New("").Parse(`{{range .}}<li>{{.}}</li>{{end}}`))
	titles := live.Query{
		SQL: `SELECT title FROM issue ORDER BY id`,
		As:  live.HTML(func(w io.Writer, titles []string) error { return list.Execute(w, titles) }),
	}
	s := newSite(t, tracker, live.Queries{"Titles": titles}, live.Options{})
	s.mux.Handle("/dist/", http.FileServer(http.Dir(webDir+"node_modules/htmx.org")))
	s.serve("/{$}", "text/html", `<!doctype html><script src="dist/htmx.js"></script><script src="dist/ext/hx-sse.js"></script>
		<ul hx-sse:connect="/live/Titles"></ul>`)
	tab := browser.Open(s.url, 300, 200)
	tab.Await(browsertest.Texts("li"), `["one", "two"]`)
	execute(t, s.db, `UPDATE issue SET title = '<b>' || char(10, 10) || 'data: x' WHERE id = 2`)
	tab.Await(browsertest.Texts("li"), `["one", "<b>\n\ndata: x"]`)
	execute(t, s.db, `DELETE FROM issue`)
	tab.Await(browsertest.Texts("li"), `[]`)
}
