//go:build unix

package browser

import (
	"fmt"
	"net/http"
	"net/http/httptest"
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

var texts = browsertest.Texts

// startBoard runs the example until stop is called, and returns its URL.
func startBoard(t *testing.T, binary, path, port string) (_ *url.URL, stop func()) {
	p := program.Start(t, program.Command(t, binary, "-db", path, "-port", port))
	stop = func() { assert.Zero(t, p.Interrupt(), &p.Stderr) }
	t.Cleanup(func() { assert.Zero(t, p.Wait(), &p.Stderr) })
	p.Stdout.Await(t, "in two tabs")
	address, err := url.Parse(strings.Fields(p.Stdout.String())[1])
	require.NoError(t, err)
	testkit.Get(t, http.DefaultClient, address.String(), "Connection", "close").Rest() // it answers once it has made its tables
	return address, stop
}

// board is the example behind a proxy of its own, with a tab that is signed in to three open issues.
type board struct {
	*browsertest.Tab
	t       *testing.T
	browser *browsertest.Browser
	proxy   *proxy
	path    string
	restart func(meanwhile func())
}

func (b *board) write(statements string) { testkit.Write(b.t, b.path, statements) }

// holdWrites keeps each write waiting until release is called: before the server has seen it, or after.
func (b *board) holdWrites(saved bool) (release func()) {
	released := make(chan struct{})
	b.proxy.intercept(func(w http.ResponseWriter, r *http.Request, pass http.Handler) {
		if r.Method == http.MethodPost && saved {
			pass.ServeHTTP(httptest.NewRecorder(), r)
		}
		if r.Method == http.MethodPost {
			select {
			case <-released:
			case <-b.t.Context().Done():
			}
		}
		if r.Method != http.MethodPost || !saved {
			pass.ServeHTTP(w, r)
		}
	})
	return func() { close(released) }
}

// awaitSaved waits until another tab, which has no overlays, shows the open issues.
func (b *board) awaitSaved(titles string) {
	b.t.Helper()
	b.browser.Open(b.proxy.URL, 1000, 500).Await(texts("#open h3"), titles)
	b.Await(texts("#open h3"), titles)
}

func TestTheBoard(t *testing.T) {
	browser := browsertest.Start(t)
	binary, err := program.Build("examples/board", t.TempDir())
	require.NoError(t, err)
	for name, test := range boardTests {
		t.Run(name, func(t *testing.T) {
			b := &board{t: t, browser: browser.For(t), path: filepath.Join(t.TempDir(), "board.db")}
			address, stop := startBoard(t, binary, b.path, "0")
			b.restart = func(meanwhile func()) {
				stop()
				meanwhile()
				startBoard(t, binary, b.path, address.Port())
			}
			b.write(`INSERT INTO card (owner, id, title, votes) VALUES ('me', '1', 'a', 3), ('me', '2', 'b', 2), ('me', '3', 'c', 1), ('other', '4', 'hidden', 9)`)
			b.proxy = startProxy(t, address.String())
			b.Tab = b.browser.Open(b.proxy.URL, 1000, 500)
			b.Type("#sign-in input", "me\r")
			b.Await(texts("#open h3"), `["a", "b", "c"]`)
			test(b)
		})
	}
}

var boardTests = map[string]func(*board){
	"two tabs outlast a restart": func(b *board) {
		b.write(`DELETE FROM card; INSERT INTO card (owner, id, title, status, votes) VALUES
			('me', 1, 'Search drops accents', 'open', 12), ('me', 2, 'Export a board as CSV', 'open', 7), ('me', 3, 'هل يمكن تصدير اللوحة؟', 'open', 4),
			('me', 4, 'Uploads time out on slow links', 'active', 15), ('me', 5, 'Dark theme for the editor', 'active', 9),
			('me', 6, 'Sign-in loops after a password reset', 'done', 21), ('me', 7, 'Undo for bulk edits', 'done', 8), ('me', 8, 'Show dates in local time', 'done', 3)`)
		two := b.browser.Open(b.proxy.URL, 1000, 500)
		both := func(expression, want string) {
			b.Await(expression, want)
			two.Await(expression, want)
		}
		both(texts("h2 span"), `["3", "2", "3"]`)
		b.Click("#open li .on")
		both(texts("#active h3"), `["Uploads time out on slow links", "Search drops accents", "Dark theme for the editor"]`)
		b.Screenshot("board.png")
		b.Type("#add input", "<img src=x onerror=alert(1)>\r")
		both(texts("#open li:last-child h3, main img"), `["<img src=x onerror=alert(1)>"]`)

		both(`(window.kept = document.querySelector("#done li")).tagName`, `"LI"`)
		b.restart(func() {
			both(texts("#status"), `["reconnecting"]`)
			b.write(`UPDATE card SET title = 'Edited while the server was down' WHERE status = 'open'`)
		})
		both(texts("#status, #open li:first-child h3"), `["live", "Edited while the server was down"]`)
		both(`kept.isConnected`, `true`)
	},
	"signing out empties every tab": func(b *board) {
		two := b.browser.Open(b.proxy.URL, 1000, 500)
		two.Await(texts("h3"), `["a", "b", "c"]`)
		two.Click("#sign-out button")
		b.Await(`[document.body.className, ...`+texts("h3")+`]`, `["signed-out"]`)
		two.Type("#sign-in input", "other\r")
		two.Await(texts("h3"), `["hidden"]`)
	},
	"a double click deletes one issue, and undo brings it back": func(b *board) {
		mouse := b.Point("#open li .delete")
		mouse.Press(1)
		mouse.Release(1)
		b.Await(texts("h3"), `["b", "c"]`)
		mouse.Press(2)
		mouse.Release(2)
		b.Click("aside .act")
		b.awaitSaved(`["a", "b", "c"]`)
	},
	"an update swallows neither a click nor the focus": func(b *board) {
		mouse := b.Point("#open li .vote")
		mouse.Press(1)
		b.write(`UPDATE card SET votes = 9, title = 'C' WHERE id = '3'; UPDATE card SET title = 'A' WHERE id = '1'; UPDATE card SET status = 'done' WHERE id = '2'`)
		b.Await(texts("#done h3"), `["b"]`)
		mouse.Release(1)
		b.Await(texts("#open h3, #open .vote"), `["C", "▲ 9", "A", "▲ 4"]`)
		b.awaitSaved(`["C", "A"]`)
		b.write(`UPDATE card SET votes = 0 WHERE id = '3'`)
		b.Await(texts("#open h3"), `["A", "C"]`)
		b.Await(`document.activeElement.textContent`, `"▲ 4"`)
	},
	"a long title is refused with the reason on screen, and kept": func(b *board) {
		b.Run(`document.querySelector("#add input").value = "x".repeat(200)`)
		b.Type("#add input", "y\r")
		b.Await(texts("aside span"), `["A title has 1 to 200 characters."]`)
		b.Await(`[document.querySelector("#add input").value.length, ...`+texts("h3")+`]`, `[201, "a", "b", "c"]`)
		b.Await(`[document.querySelector("aside span").getBoundingClientRect()].map((box) => box.top > 0 && box.bottom < innerHeight && box.width > 100)`, `[true]`)
	},
	"a slow save shows at once and adds one issue": func(b *board) {
		release := b.holdWrites(false)
		b.Type("#add input", "d\r\r")
		b.Await(texts("#open h2 span, #open h3"), `["4", "a", "b", "c", "d"]`)
		release()
		b.awaitSaved(`["a", "b", "c", "d"]`)
	},
	"a slow answer never counts twice": func(b *board) {
		release := b.holdWrites(true)
		b.Run(`const total = document.querySelector("#open span");
			window.seen = new Set();
			new MutationObserver(() => seen.add(total.textContent)).observe(total, { childList: true })`)
		b.Type("#add input", "d\r")
		b.awaitSaved(`["a", "b", "c", "d"]`)
		release()
		b.write(`INSERT INTO card (owner, id, title, status) VALUES ('me', '5', 'e', 'done')`)
		b.Await(texts("h2 span"), `["4", "0", "1"]`)
		b.Await(`[...seen]`, `["4"]`)
	},
	"a save whose answer is lost adds one issue": func(b *board) {
		b.proxy.intercept(func(w http.ResponseWriter, r *http.Request, pass http.Handler) {
			if r.Method == http.MethodPost {
				pass.ServeHTTP(httptest.NewRecorder(), r)
				http.Error(w, "The gateway has timed out.", http.StatusGatewayTimeout)
				return
			}
			pass.ServeHTTP(w, r)
		})
		b.Type("#add input", "d\r")
		b.Await(texts("aside span"), `["The gateway has timed out."]`)
		b.proxy.hook.Store(nil)
		b.Type("#add input", "\r")
		b.Click("aside .act")
		b.Type("#add input", "e\r")
		b.awaitSaved(`["a", "b", "c", "e", "d"]`)
	},
	"a stale tab cannot delete a newer issue": func(b *board) {
		two := b.browser.Open(b.proxy.URL, 1000, 500)
		two.Type("#add input", "d\r")
		b.Await(texts("h3"), `["a", "b", "c", "d"]`)
		b.Run(`window.stale = document.querySelector("#open li:last-child .delete").onclick`)
		two.Click("#open li:last-child .delete")
		two.Type("#add input", "e\r")
		b.Await(texts("h3"), `["a", "b", "c", "e"]`)
		b.Run(`stale()`)
		b.Type("#add input", "f\r")
		b.awaitSaved(`["a", "b", "c", "f", "e"]`)
	},
	"scrolling and searching reach every issue": func(b *board) {
		b.write(`WITH RECURSIVE n(i) AS (SELECT 100 UNION ALL SELECT i + 1 FROM n WHERE i < 220) INSERT INTO card (owner, id, title) SELECT 'me', i, 'Ёж ' || i FROM n`)
		b.Await(texts("h3")+`.length`, `50`)
		b.Await(`(document.querySelector("#open div").scrollTop = 1e6, `+texts("h3")+`.length)`, `124`)
		b.Type("#search", "ёж 10")
		b.Await(texts("#open span, #open li:last-child h3"), `["10", "Ёж 100"]`)
	},
	"a column that has failed is not live": func(b *board) {
		b.write(`UPDATE card SET votes = 'many' WHERE id = '1'`)
		b.Await(texts("#status"), `["the view has failed; the server's log says why"]`)
		b.write(`UPDATE card SET votes = 5 WHERE id = '1'`)
		b.Await(texts("#status"), `["live"]`)
	},
	"it fits a phone, in any script": func(b *board) {
		b.write(fmt.Sprintf(`UPDATE card SET title = iif(id = '1', 'שלום, עולם!', '%s') WHERE id < '3'`, strings.Repeat("w", 200)))
		phone := b.browser.Open(b.proxy.URL, 360, 640)
		phone.Await(`[...document.querySelectorAll("h3")].map((title) => getComputedStyle(title).direction)`, `["rtl", "ltr", "ltr"]`)
		phone.Click("#open li:nth-child(2) .on")
		phone.Await(`["html", "#open div", "aside"].map((part) => document.querySelector(part)).map((part) => part.scrollWidth <= part.clientWidth)`, `[true, true, true]`)
	},
}
