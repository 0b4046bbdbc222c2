package live_test

import (
	"bufio"
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync"

	"github.com/freshet-db/freshet/ivm"
	"github.com/freshet-db/freshet/ivm/live"
)

// mayRead stands for the application's own check. It would look up the session whose ID its middleware has
// put in the context, and so notice a logout.
func mayRead(_ context.Context, project string) bool { return project == "7" }

func Example() {
	ctx := context.Background()
	db, err := ivm.OpenMemory(ctx, `CREATE TABLE issue (id INTEGER PRIMARY KEY, project INTEGER, title TEXT)`)
	if err != nil {
		log.Fatal(err)
	}
	defer db.Close()

	views, err := live.New(ctx, db, live.Queries{
		"Board": {
			SQL: `SELECT id, title FROM issue WHERE project = ? ORDER BY id DESC LIMIT 50`,
			Args: func(r *http.Request, params url.Values) ([]any, error) {
				project := params.Get("project")
				if !mayRead(r.Context(), project) {
					return nil, live.Refuse(http.StatusForbidden, "that is not your project")
				}
				return []any{project}, nil
			},
		},
	}, live.Options{})
	if err != nil {
		log.Fatal(err)
	}
	mux := http.NewServeMux()
	mux.Handle("/live/", views)

	server := httptest.NewServer(mux)
	defer server.Close()
	defer views.Close()
	response, err := http.Get(server.URL + "/live/Board?project=7")
	if err != nil {
		log.Fatal(err)
	}
	defer response.Body.Close()
	lines := bufio.NewScanner(response.Body)
	printEvent := func() {
		for lines.Scan() && !strings.HasPrefix(lines.Text(), "data:") {
		}
		fmt.Println(lines.Text())
	}

	printEvent()
	if _, err := db.Apply(ctx, ivm.InsertRow("issue", map[string]any{"id": 1, "project": 7, "title": "Search is slow"})); err != nil {
		log.Fatal(err)
	}
	printEvent()
	// Output:
	// data: {"rows":[]}
	// data: {"patch":[{"op":"add","path":"/0","value":{"id":1,"title":"Search is slow"}}]}
}

func ExampleHandler_End() {
	var (
		views    *live.Handler // from live.New
		sessions sync.Map      // by ID, where each Args looks them up
	)
	sessionID := func(r *http.Request) string { return r.Header.Get("Authorization") }

	http.HandleFunc("POST /logout", func(_ http.ResponseWriter, logout *http.Request) {
		id := sessionID(logout)
		sessions.Delete(id)
		views.End(func(r *http.Request) bool { return sessionID(r) == id })
	})
}
