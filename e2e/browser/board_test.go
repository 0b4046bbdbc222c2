//go:build unix

package browser

import (
	"net/http"
	"net/url"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/freshet-db/freshet/e2e/internal/browsertest"
	"github.com/freshet-db/freshet/e2e/internal/program"
	"github.com/freshet-db/freshet/internal/testkit"
)

// startBoard runs the example until stop is called, and returns its URL.
func startBoard(t *testing.T, binary, path, port string) (_ *url.URL, stop func()) {
	p := program.Start(t, program.Command(t, binary, "-db", path, "-port", port))
	stop = func() { assert.Zero(t, p.Interrupt(), &p.Stderr) }
	t.Cleanup(func() { assert.Zero(t, p.Wait(), &p.Stderr) })
	p.Stdout.Await(t, "in two tabs")
	address, err := url.Parse(strings.Fields(p.Stdout.String())[1])
	require.NoError(t, err)
	testkit.Get(t, http.DefaultClient, address.String(), "Connection", "close").Rest() // it answers once it has made its table
	return address, stop
}

func TestTwoTabsShareTheBoardAcrossARestart(t *testing.T) {
	browser, texts := browsertest.Start(t), browsertest.Texts
	path := filepath.Join(t.TempDir(), "board.db")
	binary, err := program.Build("examples/board", t.TempDir())
	require.NoError(t, err)
	address, stop := startBoard(t, binary, path, "0")
	testkit.Write(t, path, `INSERT INTO issue (title, status, votes) VALUES
		('Search drops accents', 'open', 12), ('Export a board as CSV', 'open', 7), ('Keyboard shortcuts for triage', 'open', 4),
		('Uploads time out on slow links', 'active', 15), ('Dark theme for the editor', 'active', 9),
		('Sign-in loops after a password reset', 'done', 21), ('Undo for bulk edits', 'done', 8), ('Show dates in local time', 'done', 3)`)
	one, two := browser.Open(address.String(), 1000, 420), browser.Open(address.String(), 1000, 420)
	both := func(expression, want string) {
		t.Helper()
		one.Await(expression, want)
		two.Await(expression, want)
	}
	both(texts("h2 span"), `["3", "2", "3"]`)
	one.Screenshot("board.png")

	one.Click("#open li .on")
	two.Await(texts("#active h3"), `["Uploads time out on slow links", "Search drops accents", "Dark theme for the editor"]`)
	two.Click("#done li .vote")
	one.Await(texts("#done .vote"), `["▲ 22", "▲ 8", "▲ 3"]`)

	one.Type("input", "<img src=x onerror=alert(1)><script>alert(2)</script>\r")
	both(texts("#open li:last-child h3"), `["<img src=x onerror=alert(1)><script>alert(2)</script>"]`)
	both(texts("main img, main script"), `[]`)

	both(`(window.kept = document.querySelector("#done li")).tagName`, `"LI"`)
	stop()
	both(texts("#status"), `["reconnecting"]`)
	both(texts("h2 span"), `["3", "3", "3"]`)
	testkit.Write(t, path, `DELETE FROM issue WHERE status = 'open'; INSERT INTO issue (title) VALUES ('Filed while the server was down')`)
	startBoard(t, binary, path, address.Port())
	both(texts("#status"), `["live"]`)
	both(texts("#open h3"), `["Filed while the server was down"]`)
	both(`kept.isConnected`, `true`) // the page was not reloaded, and an unchanged row kept its card

	two.Click("#open li .delete")
	both(texts("h2 span"), `["0", "3", "3"]`)
}
