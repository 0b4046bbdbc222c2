package live_test

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"runtime"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/freshet-db/freshet/internal/testkit"
	"github.com/freshet-db/freshet/ivm/live"
)

// changeable is a stream of several views.
type changeable struct {
	*testkit.EventStream
	site  *site
	id    string
	asked int
}

func (s *site) changeable(views []string, headers ...string) *changeable {
	stream := s.get(several(views...), headers...)
	stream.Line()
	id, found := strings.CutPrefix(stream.Line(), ": stream ")
	require.True(s.t, found)
	return &changeable{stream, s, id, len(views)}
}

// change returns the status of a request to change the stream.
func (c *changeable) change(form url.Values, headers ...string) int {
	form.Set("stream", c.id)
	form.Set("first", strconv.Itoa(c.asked))
	answer := c.site.get("?"+form.Encode(), headers...)
	answer.Rest()
	if answer.StatusCode == http.StatusNoContent {
		c.asked += len(form["view"])
	}
	return answer.StatusCode
}

func TestAddingAViewToAHundredSendsOnlyItsRows(t *testing.T) {
	s := newSite(t, trackerQueries, live.Options{})
	var views []string
	for project := 2; len(views) < 100; project++ {
		views = append(views, fmt.Sprint("Board?project=", project))
	}
	stream := s.changeable(views)
	stream.Next()
	require.Equal(t, http.StatusNoContent, stream.change(url.Values{"view": {"Board?project=1"}}))
	assert.Equal(t, `{"100":{"rows":[{"id":1,"title":"one"}]}}`, stream.Next())

	require.Equal(t, http.StatusNoContent, stream.change(url.Values{"close": {"0"}}))
	assert.Len(t, s.db.Stats().Views, 100)
	s.exec(`UPDATE issue SET title = 'both'`)
	assert.Equal(t, `{"100":{"patch":[{"op":"replace","path":"/0/title","value":"both"}]}}`, stream.Next())
	require.NoError(t, stream.Body.Close())
	s.awaitViews(0)
}

func TestAViewPastTheLimitFailsAlone(t *testing.T) {
	const refused = `{"error":"a connection may have 2 views","status":400}`
	s := newSite(t, trackerQueries, live.Options{MaxViews: 2})
	stream := s.changeable([]string{"Total", "Board?project=7", "Total"})
	assert.Equal(t, `{"0":{"rows":[{"n":2}]},"1":{"rows":[]},"2":`+refused+`}`, stream.Next())
	stream.change(url.Values{"view": {"Total"}})
	assert.Equal(t, `{"3":`+refused+`}`, stream.Next())
	stream.change(url.Values{"view": {"Board?project=8"}, "close": {"1"}})
	assert.Equal(t, `{"4":{"rows":[]}}`, stream.Next())
}

var newest = live.Queries{"Total": trackerQueries["Total"], "Newest": {SQL: `SELECT id, title FROM issue ORDER BY id DESC LIMIT ?`, Args: param("n")}}

const manyIssues = `WITH RECURSIVE n(i) AS (SELECT 3 UNION ALL SELECT i + 1 FROM n WHERE i < 600) INSERT INTO issue SELECT i, 1, 'Issue ' || i FROM n`

// newsOf returns one view's part of an event.
func newsOf(t *testing.T, event string, number int) string {
	var parts map[int]json.RawMessage
	require.NoError(t, json.Unmarshal([]byte(event), &parts))
	require.Contains(t, parts, number, event)
	return string(parts[number])
}

func TestOtherParametersSendTheDifference(t *testing.T) {
	s := newSite(t, newest, live.Options{})
	s.exec(manyIssues)
	stream := s.changeable([]string{"Newest?n=500", "Total"})
	rows := fold(t, "", newsOf(t, stream.Next(), 0))

	stream.change(url.Values{"view": {"Newest?n=550"}, "base.0": {"0"}, "close": {"0"}})
	event := stream.Next()
	assert.Equal(t, 50, strings.Count(event, `"op"`))
	assert.JSONEq(t, fold(t, "", s.get("Newest?n=550").Next()), fold(t, rows, newsOf(t, event, 2)))

	stream.change(url.Values{"view": {"Newest?n=550", "Newest?n=1", "Total"}, "base.0": {"2"}, "base.1": {"2"}, "base.2": {"2"}})
	assert.Equal(t, `{"3":{"patch":[]},"4":{"rows":[{"id":600,"title":"Issue 600"}]},"5":{"rows":[{"n":600}]}}`, stream.Next(),
		"the same rows are confirmed, and those with little in common come whole")
}

func digest(canonical string) string {
	sum := sha256.Sum256([]byte(canonical))
	return base64.StdEncoding.EncodeToString(sum[:18])
}

func TestANewStreamDoesNotSendWhatTheClientHas(t *testing.T) {
	s := newSite(t, newest, live.Options{})
	s.exec(`UPDATE issue SET title = iif(id = 1, 3.0, printf('%.99c', 'é') || char(127))`)
	form := url.Values{
		"view":     {"Total", "Total", "Newest?n=1", "Newest?n=2"},
		"digest.0": {digest(`[{"n":2}]`)},
		"digest.1": {digest(`[{"n":3}]`)},
		"digest.2": {digest(`[{"id":2,"title":"` + strings.Repeat("é", 99) + "\x7f" + `"}]`)},
		"base.3":   {"2"},
		"close":    {"2"},
	}
	const want = `{"0":{"patch":[]},"1":{"rows":[{"n":2}]},"3":{"patch":[{"op":"add","path":"/1","value":{"id":1,"title":3.0}}]}}`
	assert.Equal(t, want, s.get("?"+form.Encode()).Next())

	posted, err := s.server.Client().PostForm(s.url()+"/live/", form)
	require.NoError(t, err)
	defer posted.Body.Close()
	assert.Equal(t, "text/event-stream", posted.Header.Get("Content-Type"))
	assert.Len(t, s.db.Stats().Views, 2)
}

func TestAChangeIsAuthorisedLikeTheFirstRequest(t *testing.T) {
	type projectKey struct{}
	s := newSite(t, live.Queries{"Total": trackerQueries["Total"], "Mine": {
		SQL: trackerQueries["Board"].SQL,
		Args: func(r *http.Request, _ url.Values) ([]any, error) {
			if project := r.Context().Value(projectKey{}); project != "" {
				return []any{project}, nil
			}
			return nil, errSignedOut
		},
	}}, live.Options{})
	s.server.Config.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.mux.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), projectKey{}, r.Header.Get("Project"))))
	})
	mine := func() url.Values { return url.Values{"view": {"Mine"}} }
	stream := s.changeable([]string{"Total"}, "Project", "1")
	stream.Next()
	for _, headers := range [][]string{{"Project", "2"}, {}, {"Project", "1", "Cookie", "a=b"}, {"Project", "1", "Authorization", "b"}} {
		assert.Equal(t, http.StatusConflict, stream.change(mine(), headers...), headers)
	}
	assert.Len(t, s.db.Stats().Views, 1)
	assert.Equal(t, http.StatusNoContent, stream.change(mine(), "Project", "1"))
	assert.Equal(t, `{"1":{"rows":[{"id":1,"title":"one"}]}}`, stream.Next())

	anonymous := s.changeable([]string{"Total"})
	anonymous.Next()
	assert.Equal(t, http.StatusConflict, anonymous.change(mine(), "Project", "1"))
	assert.Equal(t, http.StatusNoContent, anonymous.change(mine()))
	assert.Equal(t, `{"1":`+signedOut+`}`, anonymous.Next())
}

func TestAChangeToAStreamThatIsNotAsTheClientKnowsItIsRefused(t *testing.T) {
	s := newSite(t, trackerQueries, live.Options{})
	stream := s.changeable([]string{"Total"})
	stream.asked = 0 // as when a request is repeated
	assert.Equal(t, http.StatusConflict, stream.change(url.Values{"view": {"Board?project=1"}}))
	stream.asked, stream.id = 1, "elsewhere"
	assert.Equal(t, http.StatusConflict, stream.change(url.Values{"view": {"Board?project=1"}}))
	assert.Len(t, s.db.Stats().Views, 1)
}

func TestAStreamsViewsTogetherFitInOneRequest(t *testing.T) {
	s := newSite(t, trackerQueries, live.Options{})
	stream := s.changeable([]string{"Total"})
	stream.Next()
	long := "Board?project=" + strings.Repeat("7", 400<<10)
	for _, want := range []string{
		`{"1":{"rows":[]}}`, `{"2":{"rows":[]}}`,
		`{"3":{"error":"the parameters of a connection's views may take 1024 KB together","status":400}}`,
	} {
		stream.change(url.Values{"view": {long}})
		assert.Equal(t, want, stream.Next())
	}
	stream.change(url.Values{"view": {long}, "close": {"1"}})
	assert.Equal(t, `{"4":{"rows":[]}}`, stream.Next())
}

func TestAViewKeepsNothingElseOfItsRequest(t *testing.T) {
	const views, padding = 50, 512 << 10
	s := newSite(t, trackerQueries, live.Options{})
	stream := s.changeable([]string{"Total"})
	heap := func() int {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int(stats.HeapAlloc)
	}
	before := heap()
	for i := range views {
		body := fmt.Sprintf("stream=%s&first=%d&view=Total&other=%s", stream.id, i+1, strings.Repeat("x", padding))
		answer, err := s.server.Client().Post(s.url()+"/live/", "application/x-www-form-urlencoded", strings.NewReader(body))
		require.NoError(t, err)
		require.NoError(t, answer.Body.Close())
		require.Equal(t, http.StatusNoContent, answer.StatusCode)
	}
	assert.Less(t, heap()-before, views*padding/4)
}
