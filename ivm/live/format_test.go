package live_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"html/template"
	"io"
	"math/rand/v2"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/freshet-db/freshet/ivm"
	"github.com/freshet-db/freshet/ivm/live"
)

type card struct {
	ID      int64     `json:"id,string"`
	Open    bool      `json:"open"`
	Project int       `json:"-"`
	Title   string    `json:"title,omitempty"`
	Due     time.Time `json:"due"`
}

const cardSQL = `SELECT id, id % 2 AS open, project, title, '2030-01-02 03:04:05' AS due FROM issue ORDER BY project, id`

var cards = live.Queries{"Cards": {SQL: cardSQL, As: live.JSON[card]()}}

func TestTypedRowsAreAsTheirJSONSays(t *testing.T) {
	s := newSite(t, cards, live.Options{})
	stream := s.get("Cards")
	assert.Equal(t, `{"rows":[{"id":"1","open":true,"title":"one","due":"2030-01-02T03:04:05Z"},{"id":"2","open":false,"title":"two","due":"2030-01-02T03:04:05Z"}]}`, stream.Next())
	s.exec(`UPDATE issue SET project = 3 WHERE id = 2`) // a hidden field gives no event
	s.exec(`UPDATE issue SET title = '' WHERE id = 1`)
	assert.Equal(t, `{"patch":[{"op":"remove","path":"/0/title"}]}`, stream.Next())

	s.exec(`UPDATE issue SET title = NULL WHERE id = 1`)
	assert.Equal(t, failed, stream.Next())
	s.exec(`DELETE FROM issue`)
	assert.Equal(t, `{"rows":[]}`, stream.Next())
	assert.Contains(t, s.log.String(), "title")
}

func TestTypedPatchesFollowRandomWrites(t *testing.T) {
	s := newSite(t, cards, live.Options{})
	view, err := ivm.Watch[card](t.Context(), s.db, cardSQL)
	require.NoError(t, err)
	stream, random := s.get("Cards"), rand.New(rand.NewPCG(5, 6))
	rows := fold(t, "", stream.Next())
	for step := range 200 {
		s.exec(fmt.Sprintf(`UPDATE issue SET project = %d WHERE id %% 3 = %d; DELETE FROM issue WHERE id = %d`, random.IntN(4), random.IntN(3), random.IntN(9)))
		mark := fmt.Sprint("step ", step, ".")
		s.exec(`REPLACE INTO issue VALUES (?, ?, ?)`, random.IntN(9), random.IntN(4), mark)
		for !strings.Contains(rows, mark) {
			rows = fold(t, rows, stream.Next())
		}
		typed, err := view.Rows(t.Context())
		require.NoError(t, err)
		want, err := json.Marshal(typed)
		require.NoError(t, err)
		require.JSONEq(t, string(want), rows)
	}
}

// counted counts the rows that are encoded.
type counted struct{ ID int }

var encoded atomic.Int64

func (c counted) MarshalJSON() ([]byte, error) {
	encoded.Add(1)
	return json.Marshal(c.ID)
}

func TestATypedChangeIsEncodedOnceAndCostsItsRows(t *testing.T) {
	s := newSite(t, live.Queries{"IDs": {SQL: `SELECT id FROM issue ORDER BY id`, As: live.JSON[counted]()}}, live.Options{})
	s.exec(manyIssues)
	encoded.Store(0)
	one, two := s.get("IDs"), s.get("IDs")
	assert.Equal(t, one.Next(), two.Next())
	assert.EqualValues(t, 600, encoded.Swap(0))
	s.exec(`INSERT INTO issue (id) VALUES (601)`)
	assert.Equal(t, one.Next(), two.Next())
	assert.EqualValues(t, 1, encoded.Load())
}

func TestNewRefusesARowTypeThatDoesNotFit(t *testing.T) {
	s := newSite(t, nil, live.Options{})
	_, err := live.New(t.Context(), s.db, live.Queries{"IDs": {SQL: `SELECT id, title FROM issue`, As: live.JSON[counted]()}}, live.Options{})
	assert.ErrorIs(t, err, ivm.ErrUnmatchedColumn)
}

// event returns the lines of the next event that has data, without its version.
func event(stream interface{ Line() string }) string {
	var lines []string
	for {
		line := stream.Line()
		if strings.HasPrefix(line, "data") || strings.HasPrefix(line, "event") {
			lines = append(lines, line)
		}
		if line == "" && len(lines) > 0 {
			return strings.Join(lines, "|")
		}
	}
}

func TestHTMLForHtmxAndDatastar(t *testing.T) {
	var renders atomic.Int64
	list := template.Must(template.New("").Parse(`{{range .}}<p>{{.Title}}</p>{{end}}`))
	s := newSite(t, live.Queries{"Cards": {SQL: cardSQL, As: live.HTML(func(w io.Writer, rows []card) error {
		renders.Add(1)
		switch {
		case len(rows) == 3:
			return errors.New("three is too many")
		case len(rows) == 4:
			panic("four is far too many")
		}
		return list.Execute(w, rows)
	})}}, live.Options{})
	htmx, same := s.get("Cards"), s.get("Cards")
	assert.Equal(t, "data: <p>one</p><p>two</p>", event(htmx))
	event(same)
	assert.EqualValues(t, 1, renders.Load())
	datastar := s.get("Cards?datastar=%7B%7D", "Datastar-Request", "true")
	const fine = `event: datastar-patch-signals|data: signals {"_liveError":""}`
	assert.Equal(t, fine, event(datastar))
	assert.Equal(t, "event: datastar-patch-elements|data: elements <p>one</p><p>two</p>", event(datastar))

	s.exec(`UPDATE issue SET project = 3 WHERE id = 2`) // the same HTML gives no event
	s.exec(`UPDATE issue SET title = ? WHERE id = 1`, "<b>\r\revent: x\r\n")
	assert.Equal(t, "data: <p>&lt;b&gt;|data: |data: event: x|data: </p><p>two</p>", event(htmx))
	assert.Contains(t, event(datastar), "|data: elements event: x|")

	s.exec(`INSERT INTO issue VALUES (3, 1, '')`)
	assert.Equal(t, "event: live-error|data: the view has failed; the server&#39;s log says why", event(htmx))
	assert.Contains(t, event(datastar), `{"_liveError":"the view has failed`)
	s.exec(`INSERT INTO issue VALUES (4, 1, '')`)
	assert.Contains(t, event(s.get("Cards")), "live-error")
	assert.Contains(t, s.log.String(), "four is far too many")
	s.exec(`DELETE FROM issue`)
	assert.Equal(t, "data: <template></template>", event(htmx))
	assert.Equal(t, fine, event(datastar))

	assert.Contains(t, s.get(several("Cards")).Next(), fmt.Sprint(`needs a stream of its own","status":`, http.StatusBadRequest))
}

func TestAPageLosesItsHTMLWithItsPermission(t *testing.T) {
	for status, want := range map[int]string{http.StatusForbidden: "data: <p>0 cards</p>", http.StatusServiceUnavailable: "event: live-error|data: no"} {
		var refused atomic.Bool
		s := newSite(t, live.Queries{"Cards": {
			SQL: cardSQL,
			Args: func(*http.Request, url.Values) ([]any, error) {
				if refused.Load() {
					return nil, live.Refuse(status, "no")
				}
				return nil, nil
			},
			As: live.HTML(func(w io.Writer, rows []card) error {
				_, err := fmt.Fprintf(w, "<p>%d cards</p>", len(rows))
				return err
			}),
		}}, live.Options{Recheck: time.Millisecond})
		page := s.get("Cards")
		require.Equal(t, "data: <p>2 cards</p>", event(page))
		refused.Store(true)
		require.Equal(t, want, event(page))
	}
}
