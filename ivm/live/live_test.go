package live_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"sync/atomic"
	"testing"
	"time"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/freshet-db/freshet/ivm"
	"github.com/freshet-db/freshet/ivm/live"
)

const failed = `{"error":"the view has failed; the server's log says why","status":500}`

func TestRowsThenPatches(t *testing.T) {
	s := newSite(t, trackerQueries, live.Options{})
	stream := s.get("Board?project=1")
	assert.Equal(t, "text/event-stream", stream.Header.Get("Content-Type"))
	assert.Equal(t, `{"rows":[{"id":1,"title":"one"}]}`, stream.Next())

	s.exec(`UPDATE issue SET title = 'unseen' WHERE id = 2`)
	s.exec(`UPDATE issue SET title = 'first' WHERE id = 1`)
	assert.Equal(t, `{"patch":[{"op":"replace","path":"/0/title","value":"first"}]}`, stream.Next())
}

func TestAReconnectGetsTheWholeResult(t *testing.T) {
	s := newSite(t, trackerQueries, live.Options{})
	stream := s.get("Total")
	stream.Next()
	require.NoError(t, stream.Body.Close())
	s.exec(`DELETE FROM issue`)
	assert.Equal(t, `{"rows":[{"n":0}]}`, s.get("Total", "Last-Event-ID", "1").Next())
}

func TestViewsOfOneConnectionShowOneVersion(t *testing.T) {
	s := newSite(t, trackerQueries, live.Options{})
	stream := s.get(several("Board?project=1", "Total", "Board?project=9"))
	assert.Equal(t, `{"0":{"rows":[{"id":1,"title":"one"}]},"1":{"rows":[{"n":2}]},"2":{"rows":[]}}`, stream.Next())

	const writes = 50
	for range writes {
		s.exec(`INSERT INTO issue (project) VALUES (1)`)
	}
	for added := 0; added < writes; {
		var event map[string]struct{ Patch []struct{ Value any } }
		require.NoError(t, json.Unmarshal([]byte(stream.Next()), &event))
		require.Len(t, event, 2)
		added += len(event["0"].Patch)
		require.EqualValues(t, 2+added, event["1"].Patch[0].Value)
	}
}

func TestMiddlewareDecidesWhoSeesWhat(t *testing.T) {
	type projectKey struct{}
	s := newSite(t, live.Queries{"Total": trackerQueries["Total"], "Mine": {
		SQL: trackerQueries["Board"].SQL,
		Args: func(r *http.Request, _ url.Values) ([]any, error) {
			if project := r.Context().Value(projectKey{}); project != "" {
				return []any{project}, nil
			}
			return nil, live.Refuse(http.StatusForbidden, "sign in first")
		},
	}}, live.Options{})
	s.server.Config.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.mux.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), projectKey{}, r.Header.Get("Project"))))
	})
	assert.Equal(t, `{"rows":[{"id":2,"title":"two"}]}`, s.get("Mine?project=1", "Project", "2").Next())
	assert.Equal(t, http.StatusForbidden, s.get("Mine").StatusCode)
	assert.Equal(t, `{"0":{"error":"sign in first","status":403},"1":{"rows":[{"n":2}]}}`, s.get(several("Mine", "Total")).Next())
	assert.Equal(t, `{"0":{"error":"sign in first","status":403}}`, s.get(several("Mine")).Next())
}

func TestBadRequests(t *testing.T) {
	s := newSite(t, trackerQueries, live.Options{})
	for target, want := range map[string]string{
		"Nothing":                  `{"error":"no query is named \"Nothing\"","status":404}`,
		"SELECT%201":               `{"error":"no query is named \"SELECT 1\"","status":404}`,
		"":                         `{"error":"name a view in the path, or several in view parameters","status":400}`,
		"Board?project=%zz":        `{"error":"invalid URL escape \"%zz\"","status":400}`,
		"?view=%zz":                `{"error":"invalid URL escape \"%zz\"","status":400}`,
		"?view=Total&base.0=first": `{"error":"base.0 is \"first\", and not the number of a view","status":400}`,
	} {
		assert.JSONEq(t, want, s.get(target).Rest(), target)
	}
	for method, want := range map[string]int{http.MethodPost: http.StatusMethodNotAllowed, http.MethodHead: http.StatusOK} {
		response := httptest.NewRecorder()
		s.handler.ServeHTTP(response, httptest.NewRequest(method, "/Total", nil))
		assert.Equal(t, want, response.Code)
	}
	assert.Empty(t, s.db.Stats().Views)
}

func TestNewNamesAQueryThatCannotBeServed(t *testing.T) {
	db, err := ivm.OpenMemory(t.Context(), `CREATE TABLE issue (id INTEGER PRIMARY KEY)`)
	require.NoError(t, err)
	defer db.Close()
	for name, c := range map[string]struct{ sql, want string }{
		"Typo":      {`SELECT nothing_here FROM issue`, "no such column"},
		"Write":     {`DELETE FROM issue`, "not one SELECT"},
		"NoArgs":    {`SELECT id FROM issue WHERE id = ?`, "has no Args"},
		"Rerun":     {`WITH RECURSIVE r(i) AS (SELECT id FROM issue UNION SELECT i FROM r LIMIT 9) SELECT i FROM r`, "incrementally"},
		"client.js": {`SELECT id FROM issue`, "only letters"},
	} {
		_, err := live.New(t.Context(), db, live.Queries{name: {SQL: c.sql}}, live.Options{})
		assert.ErrorContains(t, err, `query "`+name+`"`)
		assert.ErrorContains(t, err, c.want)
	}
	_, err = live.New(t.Context(), db, nil, live.Options{Heartbeat: -1})
	assert.ErrorContains(t, err, "negative")
}

func TestALimitThatIsNoIntegerIsTheClientsFault(t *testing.T) {
	db, err := ivm.OpenMemory(t.Context(), `CREATE TABLE issue (id INTEGER PRIMARY KEY)`)
	require.NoError(t, err)
	defer db.Close()
	queries := live.Queries{
		"Page": {SQL: `SELECT id FROM issue ORDER BY id LIMIT ?`, Args: param("n")},
		"Path": {SQL: `SELECT json_extract('{}', ?)`, Args: param("p")},
	}
	inMemory, err := live.New(t.Context(), db, queries, live.Options{})
	require.NoError(t, err)
	for _, handler := range []http.Handler{inMemory, newSite(t, queries, live.Options{}).handler} {
		assert.HTTPStatusCode(t, handler.ServeHTTP, http.MethodGet, "/Page", url.Values{"n": {"ten"}}, http.StatusBadRequest)
		// Another failure that happens to quote the same words.
		assert.HTTPStatusCode(t, handler.ServeHTTP, http.MethodGet, "/Path", url.Values{"p": {"datatype mismatch"}}, http.StatusInternalServerError)
	}
}

func TestAFailedViewHidesWhyAndRecovers(t *testing.T) {
	s := newSite(t, trackerQueries, live.Options{})
	stream := s.get(several("Board?project=1", "Total"))
	stream.Next()

	s.exec(`ALTER TABLE issue RENAME COLUMN title TO secret`)
	assert.Equal(t, `{"0":`+failed+`}`, stream.Next())
	assert.JSONEq(t, failed, s.get("Board?project=2").Rest())
	assert.Contains(t, s.log.String(), "no such column: title")
	s.exec(`DELETE FROM issue WHERE id = 2`)
	assert.Equal(t, `{"1":{"patch":[{"op":"replace","path":"/0/n","value":1}]}}`, stream.Next())

	s.exec(`ALTER TABLE issue RENAME COLUMN secret TO title`)
	assert.Equal(t, `{"0":{"rows":[{"id":1,"title":"one"}]}}`, stream.Next())
}

func TestAViewThatCouldNotBeOpenedGetsAnotherChance(t *testing.T) {
	var tried atomic.Bool
	s := newSite(t, live.Queries{"Total": {SQL: trackerQueries["Total"].SQL, Args: func(*http.Request, url.Values) ([]any, error) {
		if !tried.Swap(true) {
			return nil, errors.New("the session store is down")
		}
		return nil, nil
	}}}, live.Options{Heartbeat: time.Millisecond})
	stream := s.get(several("Total"))
	assert.Equal(t, `{"0":`+failed+`}`, stream.Next())
	assert.NotContains(t, stream.Rest(), "data")
	assert.Contains(t, s.log.String(), "the session store is down")
	assert.Equal(t, `{"0":{"rows":[{"n":2}]}}`, s.get(several("Total")).Next())
}

func TestRowTextStaysTextInAStream(t *testing.T) {
	const text = "</script>\n\ndata: {}\r\nevent: x\x1b[2J\u009b\u2028"
	s := newSite(t, live.Queries{"Odd": {SQL: `SELECT title AS "` + text + `" FROM issue WHERE id = 1`}}, live.Options{})
	stream := s.get("Odd")
	assert.Equal(t, "nosniff", stream.Header.Get("X-Content-Type-Options"))
	first := stream.Next()
	s.exec(`UPDATE issue SET title = ?`, text)
	second := stream.Next()
	assert.Regexp(t, `^[ -~]+$`, first+second)

	var rows []map[string]string
	require.NoError(t, json.Unmarshal([]byte(fold(t, fold(t, "", first), second)), &rows))
	assert.Equal(t, []map[string]string{{text: text}}, rows)
}

// fold returns the rows after an event, by another's implementation of JSON Patch.
func fold(t testing.TB, rows, event string) string {
	var news struct {
		Rows  json.RawMessage
		Patch jsonpatch.Patch
	}
	require.NoError(t, json.Unmarshal([]byte(event), &news))
	if news.Rows != nil {
		return string(news.Rows)
	}
	require.NotEmpty(t, news.Patch, event)
	patched, err := news.Patch.Apply([]byte(rows))
	require.NoError(t, err)
	return string(patched)
}

func TestTheClientIsServed(t *testing.T) {
	s := newSite(t, nil, live.Options{})
	module := s.get("client.js")
	assert.Equal(t, "text/javascript; charset=utf-8", module.Header.Get("Content-Type"))
	assert.Contains(t, module.Rest(), "export function connect(")
	assert.Equal(t, http.StatusNotModified, s.get("client.js", "If-None-Match", module.Header.Get("ETag")).StatusCode)
	assert.Contains(t, s.get("client.d.ts").Rest(), "export function connect(")
}

func TestEventsCarryTheirVersion(t *testing.T) {
	s := newSite(t, trackerQueries, live.Options{})
	stream := s.get("Total")
	stream.Next()
	s.exec(`DELETE FROM issue`)
	version, err := s.db.Version(t.Context())
	require.NoError(t, err)
	assert.Equal(t, fmt.Sprint("id: ", version), stream.Line())
}

// htmx 4 puts the body of any response in the page, whatever its status and type.
func TestARefusalHasNoMarkup(t *testing.T) {
	const markup = `<img src=x onerror=alert(1)>`
	s := newSite(t, live.Queries{"Board": {SQL: `SELECT 1`, Args: func(_ *http.Request, params url.Values) ([]any, error) {
		return nil, live.Refuse(http.StatusNotFound, params.Get("project"))
	}}}, live.Options{})
	body := s.get("Board?project=" + url.QueryEscape(markup)).Rest()
	assert.NotContains(t, body, "<")
	assert.JSONEq(t, `{"error":"`+markup+`","status":404}`, body)
}
