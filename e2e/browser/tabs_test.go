package browser

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/url"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/freshet-db/freshet/e2e/internal/browsertest"
	"github.com/freshet-db/freshet/ivm/live"
)

const (
	totalScript = `window.live = live; live.view("Total").subscribe(({ rows, status }) => (window.total = status + " " + rows[0]?.n));`
	addIssue    = `INSERT INTO issue (project, title) VALUES (1, 'new')`
)

func awaitTotal(n int, tabs ...*browsertest.Tab) {
	for _, tab := range tabs {
		tab.Await(`window.total`, fmt.Sprintf(`"live %d"`, n))
	}
}

func TestTenTabsShareOneConnection(t *testing.T) {
	browser := browsertest.Start(t)
	s := newSite(t, tracker, trackerQueries, live.Options{})
	s.page(totalScript)
	s.mux.HandleFunc("POST /add", func(http.ResponseWriter, *http.Request) { execute(t, s.db, addIssue) })
	p := startProxy(t, s.url)
	var tabs []*browsertest.Tab
	for range 10 {
		tabs = append(tabs, browser.Open(p.URL, 300, 200))
	}
	awaitTotal(2, tabs...)
	p.awaitOpen(1)
	tabs[9].Run(`await fetch("/add", { method: "POST" })`)
	awaitTotal(3, tabs...)

	for len(tabs) > 7 { // the first is the holder, and the last its heir
		tabs[0].Close()
		tabs[len(tabs)-1].Close()
		tabs = tabs[1 : len(tabs)-1]
	}
	execute(t, s.db, addIssue)
	awaitTotal(4, tabs...)
	p.awaitOpen(1)
}

func TestAHolderThatIsHiddenOrFrozen(t *testing.T) {
	browser := browsertest.Start(t)
	s := newSite(t, tracker, trackerQueries, live.Options{})
	s.page(totalScript)
	p := startProxy(t, s.url)
	holder := browser.Open(p.URL, 300, 200)
	awaitTotal(2, holder)
	other := browser.Cover(p.URL)
	holder.Await(`document.visibilityState`, `"hidden"`)
	awaitTotal(2, other)

	// After five minutes, a browser runs a hidden tab's timers once a minute.
	holder.Run(`window.timer = setTimeout; window.setTimeout = () => 0`)
	other.Run(`live.view("Board", { project: 2 }).subscribe(({ rows }) => (window.board = rows))`)
	other.Await(`board`, `[{"id": 2, "title": "two"}]`)
	s.handler.End(func(*http.Request) bool { return true })
	execute(t, s.db, addIssue)
	awaitTotal(3, other, holder)
	holder.Run(`window.setTimeout = timer`)

	holder.Freeze()
	execute(t, s.db, addIssue)
	awaitTotal(4, other)
	p.awaitOpen(1)
	holder.Thaw()
	awaitTotal(4, holder)

	// A tab that shows a dialog, or has crashed, stops without a word.
	other.Run(`window.post = BroadcastChannel.prototype.postMessage; BroadcastChannel.prototype.postMessage = () => {}`)
	execute(t, s.db, addIssue)
	awaitTotal(5, holder)
	other.Run(`BroadcastChannel.prototype.postMessage = post`)
	execute(t, s.db, addIssue)
	awaitTotal(6, holder, other)
	p.awaitOpen(1)
}

func TestTabsNeverShareOtherCredentials(t *testing.T) {
	browser := browsertest.Start(t)
	s := newSite(t, tracker, live.Queries{"Me": {SQL: `SELECT ? AS me`, Args: func(r *http.Request, _ url.Values) ([]any, error) {
		return []any{r.Header.Get("Cookie") + r.Header.Get("X-Key")}, nil
	}}}, live.Options{})
	s.page(`window.watch = (headers) => {
		window.seen = [];
		connect("/live/", { headers }).view("Me").subscribe(({ rows }) => seen.push(...rows.map((row) => row.me)));
	}`)
	p := startProxy(t, s.url)
	open := func(statements, want string) *browsertest.Tab {
		tab := browser.Open(p.URL, 300, 200)
		tab.Run(statements)
		tab.Await(`[...new Set(seen)]`, want)
		return tab
	}
	open(`watch({ "X-Key": "a" })`, `["a"]`)
	open(`watch({ "X-Key": "b" })`, `["b"]`)
	open(`watch({ "x-key": "a" })`, `["a"]`)
	p.awaitOpen(2)
	first := open(`document.cookie = "user=1"; watch()`, `["user=1"]`)
	open(`document.cookie = "user=2"; watch()`, `["user=2"]`)
	first.Await(`seen.at(-1)`, `"user=2"`)
	p.awaitOpen(3)
}

const manyIssues = `CREATE TABLE issue (id INTEGER PRIMARY KEY, project INTEGER, title);
	WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 1010) INSERT INTO issue SELECT i, i % 101, printf('%.60c', 'é') || i FROM n`

var listQueries = live.Queries{"Board": trackerQueries["Board"], "List": {
	SQL:  `SELECT id, title, id / 2.0 AS half FROM issue ORDER BY id LIMIT ?`,
	Args: func(_ *http.Request, params url.Values) ([]any, error) { return []any{params.Get("n")}, nil },
}}

// twin returns the URL of a second server of the site.
func (s *site) twin(t *testing.T, queries live.Queries) string {
	handler, err := live.New(t.Context(), s.db, queries, live.Options{})
	require.NoError(t, err)
	mux := http.NewServeMux()
	mux.Handle("/live/", handler)
	mux.Handle("/", s.mux)
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	t.Cleanup(handler.Close)
	return server.URL
}

func TestViewsComeAndGoAtTheCostOfTheirRows(t *testing.T) {
	browser := browsertest.Start(t)
	s := newSite(t, manyIssues, listQueries, live.Options{})
	s.page(`window.live = live;
		window.loaded = (view) => new Promise((resolve) => view.subscribe(({ status }) => status === "live" && resolve()))`)
	const rowBytes = 200 // with its part of a patch
	for name, c := range map[string]struct {
		servers  []string
		overhead int64 // of a change, in bytes
	}{"one server": {[]string{s.url}, 50}, "a balancer": {[]string{s.url, s.twin(t, listQueries)}, 2200}} {
		t.Run(name, func(t *testing.T) {
			p := newProxy(t, c.servers...)
			p.EnableHTTP2 = true
			p.StartTLS()
			tab := browser.For(t).Open(p.URL, 300, 200)
			tab.Await(`performance.getEntriesByType("navigation")[0].nextHopProtocol`, `"h2"`)
			tab.Run(`for (let project = 0; project < 100; project++) await loaded(live.view("Board", { project }))`)
			assert.Less(t, p.bytes.Swap(0), 100*(10*rowBytes+c.overhead))
			tab.Run(`await loaded(live.view("Board", { project: 100 }))`)
			assert.Less(t, p.bytes.Swap(0), 10*rowBytes+c.overhead)

			tab.Run(`await loaded(window.list = live.movable("List", { n: 500 }))`)
			p.bytes.Store(0)
			tab.Run(`list.setParams({ n: 550 }); await loaded(list)`)
			tab.Await(`[list.getSnapshot().rows.length, list.getSnapshot().rows.at(-1).id, live.health.getSnapshot().status]`, `[550, 550, "live"]`)
			assert.Less(t, p.bytes.Load(), 50*rowBytes+2*c.overhead)
			assert.Equal(t, len(c.servers) == 1, p.streams.Load() == 1)
		})
	}
}

// Tabs open and close views and vote at random, through a balancer that drops streams. Only they vote, so
// each must see its own counter go up by one for each vote, and never back.
func TestRandomTabsBehindABalancerAgreeWithSQLite(t *testing.T) {
	browser := browsertest.Start(t)
	queries := live.Queries{"Board": trackerQueries["Board"], "Votes": {SQL: `SELECT id, n FROM vote ORDER BY id`}}
	s := newSite(t, manyIssues+`; CREATE TABLE vote (id INTEGER PRIMARY KEY, n); INSERT INTO vote VALUES (0, 0), (1, 0), (2, 0)`, queries, live.Options{})
	s.mux.HandleFunc("POST /vote/{id}", func(_ http.ResponseWriter, r *http.Request) {
		_, err := s.db.SQL().Exec(`UPDATE vote SET n = n + 1 WHERE id = ?`, r.PathValue("id"))
		assert.NoError(t, err)
	})
	s.page(`const me = +location.hash.slice(1), stops = new Map();
		window.counts = [];
		live.view("Votes").subscribe(({ rows }) => rows.length === 0 || counts.at(-1) === rows[me].n || counts.push(rows[me].n));
		window.vote = () => void live.write(() => fetch("/vote/" + me, { method: "POST" }), {
			Votes: (rows) => rows.map((row) => (row.id === me ? { ...row, n: row.n + 1 } : row)),
		});
		window.toggle = (project) => {
			if (stops.has(project)) return stops.get(project)(), stops.delete(project);
			stops.set(project, live.view("Board", { project }).subscribe(() => {}));
		};
		window.board = (project) => (stops.has(project) || toggle(project), live.view("Board", { project }).getSnapshot());
		window.votes = () => live.view("Votes").getSnapshot().rows.map((row) => row.n)`)
	p := startProxy(t, s.url, s.url, s.twin(t, queries))
	var (
		tabs  [3]*browsertest.Tab
		votes [3]int
	)
	for i := range tabs {
		tabs[i] = browser.Open(fmt.Sprint(p.URL, "/#", i), 300, 200)
		tabs[i].Await(`counts`, `[0]`)
	}
	random := rand.New(rand.NewPCG(7, 8))
	for step := range 300 {
		switch i, project := random.IntN(3), random.IntN(5); random.IntN(8) {
		case 0, 1:
			votes[i]++
			tabs[i].Run(`vote()`)
		case 2, 3, 4:
			tabs[i].Run(fmt.Sprintf(`toggle(%d)`, project))
		case 5, 6:
			execute(t, s.db, fmt.Sprintf(`UPDATE issue SET project = %d, title = %d WHERE id = %d`, project, step, 1+random.IntN(4)))
		default:
			s.handler.End(func(*http.Request) bool { return step%4 == 0 })
		}
	}
	for i, tab := range tabs {
		tab.Await(`votes()`, fmt.Sprintf(`[%d, %d, %d]`, votes[0], votes[1], votes[2]))
		for project := range 5 {
			var want string
			require.NoError(t, s.db.SQL().QueryRow(`SELECT json_group_array(json_object('id', id, 'title', title) ORDER BY id) FROM issue WHERE project = ?`, project).Scan(&want))
			tab.Await(fmt.Sprintf(`board(%d)`, project), `{"status": "live", "error": null, "rows": `+want+`}`)
		}
		tab.Await(`[counts.length - 1, counts.every((n, i) => n === i)]`, fmt.Sprintf(`[%d, true]`, votes[i]))
	}
	p.awaitOpen(1)
}
