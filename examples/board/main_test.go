package main

import (
	"net"
	"net/http"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// start runs the board until the test ends, and returns its address.
func start(t *testing.T, path string) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	var running sync.WaitGroup
	running.Go(func() { assert.NoError(t, run(t.Context(), path, listener)) })
	t.Cleanup(running.Wait)
	return listener.Addr().String()
}

func TestOtherSitesCannotUseTheBoard(t *testing.T) {
	address := start(t, filepath.Join(t.TempDir(), "board.db"))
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
