package live_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/freshet-db/freshet/ivm"
	"github.com/freshet-db/freshet/ivm/internal/chat"
	"github.com/freshet-db/freshet/ivm/live"
)

// newChat returns a site with the queries that are made of sqlc's methods on its database.
func newChat(t *testing.T, queries func(*chat.Queries) live.Queries) *site {
	s := newSite(t, nil, live.Options{})
	s.exec(chat.Schema + `INSERT INTO author (id, name) VALUES (1, 'a'), (2, 'b');
		INSERT INTO message (room, author_id, body) VALUES ('go', 1, 'first'), ('go', 2, 'second'), ('sql', 1, 'elsewhere')`)
	handler, err := live.New(t.Context(), s.db, queries(chat.New(s.db.SQL())), live.Options{})
	require.NoError(t, err)
	t.Cleanup(handler.Close)
	s.server.Config.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		handler.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), userKey{}, r.Header.Get("User"))))
	})
	return s
}

func TestAMethodOfSqlcIsServed(t *testing.T) {
	s := newChat(t, func(q *chat.Queries) live.Queries {
		count := live.Func(ivm.One(ivm.NoArg(q.CountMessages)), nil)
		count.As = live.HTML(func(w io.Writer, rows []int64) error {
			_, err := fmt.Fprintf(w, "<b>%d</b>", rows[0])
			return err
		})
		return live.Queries{"Count": count, "By": live.Func(q.MessagesBy, func(_ *http.Request, params url.Values) (chat.MessagesByParams, error) {
			arg := chat.MessagesByParams{Room: "#go"}
			for _, text := range params["author"] {
				id, err := strconv.ParseInt(text, 10, 64)
				if err != nil {
					return arg, live.Refuse(http.StatusBadRequest, "an author is a number")
				}
				arg.Authors = append(arg.Authors, id)
			}
			return arg, nil
		})}
	})
	assert.Equal(t, http.StatusBadRequest, s.get("By?author=x").StatusCode)
	stream, count := s.changeable([]string{"By?author=1"}), s.get("Count")
	assert.Equal(t, `{"0":{"rows":[{"ID":1,"Body":"first"}]}}`, stream.Next())
	assert.Equal(t, "data: <b>3</b>", event(count))

	s.exec(`UPDATE message SET body = printf('%.60c', 'x') WHERE id = 1`)
	assert.Contains(t, stream.Next(), `{"0":{"patch":[{"op":"replace","path":"/0/Body","value":"xxx`)
	stream.change(url.Values{"view": {"By?author=1&author=2"}, "base.0": {"0"}, "close": {"0"}}) // another SQL text
	assert.Equal(t, `{"1":{"patch":[{"op":"add","path":"/1","value":{"ID":2,"Body":"second"}}]}}`, stream.Next())
	s.exec(`DELETE FROM message`)
	assert.Equal(t, `{"1":{"patch":[{"op":"remove","path":"/0"},{"op":"remove","path":"/0"}]}}`, stream.Next())
	assert.Equal(t, "data: <b>0</b>", event(count))
}

func TestWhatAFunctionMakesForOneClientIsNotSentToAnother(t *testing.T) {
	s := newChat(t, func(q *chat.Queries) live.Queries {
		return live.Queries{"Names": live.Func(func(ctx context.Context, _ any) (names []string, err error) {
			authors, err := q.ListAuthors(ctx)
			for _, author := range authors {
				names = append(names, fmt.Sprint(author.Name, " for ", ctx.Value(userKey{})))
			}
			return names, err
		}, nil)}
	})
	one, two := s.get("Names", "User", "1"), s.get("Names", "User", "2")
	assert.Equal(t, []string{`{"rows":["a for 1","b for 1"]}`, `{"rows":["a for 2","b for 2"]}`}, []string{one.Next(), two.Next()})
	s.exec(`INSERT INTO author (name) VALUES ('c')`)
	assert.Contains(t, one.Next(), "c for 1")
	assert.Contains(t, two.Next(), "c for 2")
}

func TestNewRefusesAFormatOfOtherRowsThanTheFunctions(t *testing.T) {
	s := newSite(t, nil, live.Options{})
	authors := live.Func(ivm.NoArg(chat.New(s.db.SQL()).ListAuthors), nil)
	authors.As = live.JSON[card]()
	_, err := live.New(t.Context(), s.db, live.Queries{"Authors": authors}, live.Options{})
	assert.ErrorContains(t, err, "gives rows of chat.Author")
}
