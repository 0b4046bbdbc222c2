package browser

import (
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/url"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/freshet-db/freshet/e2e/internal/browsertest"
	"github.com/freshet-db/freshet/ivm"
	"github.com/freshet-db/freshet/ivm/live"
)

const tracker = `
CREATE TABLE issue (id INTEGER PRIMARY KEY, project INTEGER, title);
INSERT INTO issue VALUES (1, 1, 'one'), (2, 2, 'two')`

var trackerQueries = live.Queries{
	"Board": {
		SQL:  `SELECT id, title FROM issue WHERE project = ? ORDER BY id`,
		Args: func(_ *http.Request, params url.Values) ([]any, error) { return []any{params.Get("project")}, nil },
	},
	"Total": {SQL: `SELECT count(*) AS n FROM issue`},
}

// site is a handler of a database, mounted at /live/.
type site struct {
	db      *ivm.DB
	handler *live.Handler
	mux     *http.ServeMux
	url     string
}

func newSite(t *testing.T, schema string, queries live.Queries, options live.Options) *site {
	db := open(t, filepath.Join(t.TempDir(), "app.db"), schema)
	handler, err := live.New(t.Context(), db, queries, options)
	require.NoError(t, err)
	mux := http.NewServeMux()
	mux.Handle("GET /live/", handler) // the client needs no other method
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	t.Cleanup(handler.Close)
	return &site{db, handler, mux, server.URL}
}

// page serves a page whose script has a client named live.
func (s *site) page(script string) {
	s.mux.HandleFunc("/{$}", func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, `<!doctype html><script type="module">
			import { connect } from "/live/client.js";
			const live = connect("/live/");`+script+`</script>`)
	})
}

// The client's own rules are tested in web/. Here it meets the real handler in a real browser.
func TestTheClientInChromium(t *testing.T) {
	browser := browsertest.Start(t)
	const nested = `SELECT id, title AS "a/b~c", project AS __proto__,
		(SELECT json_group_array(json_object('id', id, 'body', body))
		   FROM (SELECT * FROM comment WHERE issue = issue.id ORDER BY body, id LIMIT 3)) AS comments
		FROM issue WHERE id < 10 ORDER BY project, id LIMIT 5`
	s := newSite(t, tracker+`; CREATE TABLE comment (id INTEGER PRIMARY KEY, issue INTEGER, body TEXT)`,
		live.Queries{"Nested": {SQL: nested}, "Board": trackerQueries["Board"]}, live.Options{})
	s.page(`window.statuses = new Set();
		(window.nested = live.view("Nested")).subscribe(({ status }) => statuses.add(status));
		window.boards = Array.from({ length: 20 }, (_, project) => live.view("Board", { project }));
		for (const board of boards) board.subscribe(() => {});`)
	tab := browser.Open(s.url, 400, 300)
	tab.Await(`boards.filter((board) => board.getSnapshot().status === "live").length`, `20`) // a browser has six connections

	random := rand.New(rand.NewPCG(3, 4))
	for range 25 {
		for range 1 + random.IntN(4) {
			execute(t, s.db, fmt.Sprintf([]string{
				`REPLACE INTO issue VALUES (%[1]d, %[2]d, '<b>"' || char(10, 8232) || %[3]d)`,
				`UPDATE issue SET project = %[2]d WHERE id = %[1]d`,
				`DELETE FROM issue WHERE id = %[1]d AND %[2]d < %[3]d`,
				`REPLACE INTO comment VALUES (%[1]d, %[2]d %% 3, %[3]d)`,
			}[random.IntN(4)], random.IntN(8), random.IntN(8), random.IntN(8)))
		}
		var want string
		require.NoError(t, s.db.SQL().QueryRow(`SELECT json_group_array(json_object(
			'id', id, 'a/b~c', "a/b~c", '__proto__', __proto__, 'comments', json(comments))) FROM (`+nested+`)`).Scan(&want))
		tab.Await(`nested.getSnapshot().rows`, want)
	}
	tab.Await(`[...statuses]`, `["loading", "live"]`) // no patch failed and was made good by reconnecting

	execute(t, s.db, `INSERT INTO issue VALUES (9223372036854775807, 19, 9e999)`)
	tab.Await(`boards[19].getSnapshot().rows.map((row) => [row.id === 9223372036854775807n, row.title === Infinity])`, `[[true, true]]`)
}

func TestAGoHandlerGetsEachJavaScriptValueAsPlainText(t *testing.T) {
	browser := browsertest.Start(t)
	given := make(chan url.Values, 1)
	s := newSite(t, tracker, live.Queries{"Total": {SQL: trackerQueries["Total"].SQL, Args: func(_ *http.Request, params url.Values) ([]any, error) {
		select {
		case given <- params:
		default:
		}
		return nil, nil
	}}}, live.Options{})
	s.page(`(window.view = live.view("Total", {
		a: "1.10", b: "NULL", c: "'tis'", d: "", e: 1e20, f: NaN, g: 2n ** 64n, h: true, i: null, j: undefined, k: [1, 2], l: "\ud800",
	})).subscribe(() => {})`)
	browser.Open(s.url, 400, 300).Await(`view.getSnapshot().status`, `"live"`)
	assert.Equal(t, url.Values{
		"a": {"1.10"}, "b": {"NULL"}, "c": {"'tis'"}, "d": {""}, "e": {"100000000000000000000"}, "f": {"NaN"},
		"g": {"18446744073709551616"}, "h": {"1"}, "k": {"1", "2"}, "l": {"\ufffd"},
	}, <-given)
}

func TestAPageLosesItsRowsAtLogoutAndKeepsUpWithNewCredentials(t *testing.T) {
	for name, c := range map[string]struct {
		recheck time.Duration
		end     bool
	}{"by a recheck": {10 * time.Millisecond, false}, "by End": {time.Hour, true}} {
		t.Run(name, func(t *testing.T) {
			browser := browsertest.Start(t)
			var session atomic.Value
			s := newSite(t, tracker, live.Queries{"Total": trackerQueries["Total"], "Mine": {
				SQL: trackerQueries["Board"].SQL,
				Args: func(r *http.Request, _ url.Values) ([]any, error) {
					if r.Header.Get("Cookie") != session.Load() {
						return nil, live.Refuse(http.StatusUnauthorized, "sign in")
					}
					return []any{1}, nil
				},
			}}, live.Options{Recheck: c.recheck})
			accept := func(cookie string) {
				session.Store(cookie)
				if c.end {
					s.handler.End(func(*http.Request) bool { return true })
				}
			}
			accept("session=1")
			s.page(`document.cookie = "session=1";
				for (const name of ["Mine", "Total"]) live.view(name).subscribe((snapshot) => (window[name] = snapshot))`)
			tab := browser.Open(s.url, 400, 300)
			tab.Await(`Mine.rows.length`, `1`)

			tab.Await(`(window.before = Mine, document.cookie = "session=2")`, `"session=2"`)
			accept("session=2")
			tab.Await(`[Mine !== before, Mine.status, Mine.rows.length]`, `[true, "live", 1]`)

			accept("none")
			tab.Await(`Mine`, `{"rows": [], "status": "error", "error": {"message": "sign in", "status": 401}}`)
			execute(t, s.db, `DELETE FROM issue`)
			tab.Await(`Total`, `{"rows": [{"n": 0}], "status": "live", "error": null}`)
		})
	}
}
