package main

import (
	"net"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/freshet-db/freshet/internal/testkit"
)

// start runs the board until the test ends, and returns its URL.
func start(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	path := filepath.Join(t.TempDir(), "board.db")
	var running sync.WaitGroup
	running.Go(func() { assert.NoError(t, run(t.Context(), path, listener)) })
	t.Cleanup(running.Wait)
	return "http://" + listener.Addr().String()
}

func post(t *testing.T, client *http.Client, target, form string, headers ...string) int {
	request, err := http.NewRequest(http.MethodPost, target, strings.NewReader(form))
	require.NoError(t, err)
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	request.Host = request.Header.Get("Host")
	response, err := client.Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	return response.StatusCode
}

func signIn(t *testing.T, site, user string) *http.Client {
	jar, err := cookiejar.New(nil)
	require.NoError(t, err)
	client := &http.Client{Jar: jar}
	require.Equal(t, http.StatusOK, post(t, client, site+"/sign-in", url.Values{"user": {user}}.Encode()))
	return client
}

func TestEachUserHasABoard(t *testing.T) {
	site := start(t)
	one, two := signIn(t, site, "one"), signIn(t, site, "two")
	column := site + "/live/Column?status=open&limit=5&owner=one"
	assert.Equal(t, http.StatusOK, post(t, one, site+"/cards/a/add", "title=Mine&status=open"))
	assert.Equal(t, http.StatusNotFound, post(t, two, site+"/cards/a/delete", "status=open"))
	assert.Equal(t, http.StatusUnauthorized, post(t, http.DefaultClient, site+"/cards/a/delete", "status=open"))
	assert.Contains(t, testkit.Get(t, one, column).Next(), "Mine")
	assert.Equal(t, `{"rows":[]}`, testkit.Get(t, two, column).Next())
	assert.Equal(t, http.StatusUnauthorized, testkit.Get(t, http.DefaultClient, column).StatusCode)
}

func TestOtherSitesCannotUseTheBoard(t *testing.T) {
	site := start(t)
	client, add := signIn(t, site, "one"), site+"/cards/a/add"
	assert.Equal(t, http.StatusForbidden, post(t, client, add, "title=Forged&status=open", "Origin", "http://other.example"))
	assert.Equal(t, http.StatusNotFound, post(t, client, add, "title=Rebound&status=open", "Origin", "http://other.example", "Host", "other.example"))
}
