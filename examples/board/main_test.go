package main

import (
	"context"
	"net"
	"net/http"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/freshet-db/freshet/internal/browsertest"
	"github.com/freshet-db/freshet/ivm"
)

// start runs the board until stop is called, and returns its address.
func start(t *testing.T, path, address string) (_ string, stop func()) {
	listener, err := net.Listen("tcp", address)
	require.NoError(t, err)
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { assert.NoError(t, run(ctx, path, listener)) })
	stop = func() { cancel(); running.Wait() }
	t.Cleanup(stop)
	return listener.Addr().String(), stop
}

// execute writes to the file as another program would.
func execute(t *testing.T, path, statements string) {
	db, err := ivm.Open(t.Context(), path)
	require.NoError(t, err)
	defer db.Close()
	_, err = db.SQL().Exec(statements)
	require.NoError(t, err)
}

func TestTwoTabsShareTheBoardAcrossARestart(t *testing.T) {
	browser, texts := browsertest.Start(t), browsertest.Texts
	path := filepath.Join(t.TempDir(), "board.db")
	execute(t, path, schema+`INSERT INTO issue (title, status, votes) VALUES
		('Search drops accents', 'open', 12), ('Export a board as CSV', 'open', 7), ('Keyboard shortcuts for triage', 'open', 4),
		('Uploads time out on slow links', 'active', 15), ('Dark theme for the editor', 'active', 9),
		('Sign-in loops after a password reset', 'done', 21), ('Undo for bulk edits', 'done', 8), ('Show dates in local time', 'done', 3)`)
	address, stop := start(t, path, "127.0.0.1:0")
	one, two := browser.Open("http://"+address, 1000, 420), browser.Open("http://"+address, 1000, 420)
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
	execute(t, path, `DELETE FROM issue WHERE status = 'open'; INSERT INTO issue (title) VALUES ('Filed while the server was down')`)
	start(t, path, address)
	both(texts("#status"), `["live"]`)
	both(texts("#open h3"), `["Filed while the server was down"]`)
	both(`kept.isConnected`, `true`) // the page was not reloaded, and an unchanged row kept its card

	two.Click("#open li .delete")
	both(texts("h2 span"), `["0", "3", "3"]`)
}

func TestOtherSitesCannotUseTheBoard(t *testing.T) {
	address, _ := start(t, filepath.Join(t.TempDir(), "board.db"), "127.0.0.1:0")
	add := func(host, origin, title string) int {
		request, err := http.NewRequest(http.MethodPost, "http://"+address+"/add", strings.NewReader("title="+title))
		require.NoError(t, err)
		request.Host = host
		request.Header = http.Header{"Origin": {origin}, "Content-Type": {"application/x-www-form-urlencoded"}}
		response, err := http.DefaultClient.Do(request)
		require.NoError(t, err)
		defer response.Body.Close()
		return response.StatusCode
	}
	assert.Equal(t, http.StatusOK, add(address, "http://"+address, "Fine"))
	assert.Equal(t, http.StatusUnprocessableEntity, add(address, "http://"+address, "+"))
	assert.Equal(t, http.StatusForbidden, add(address, "http://other.example", "Forged"))
	assert.Equal(t, http.StatusNotFound, add("other.example", "http://other.example", "Rebound"))
}
