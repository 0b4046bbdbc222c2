package live_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/freshet-db/freshet/ivm/live"
)

func TestAQuietStreamHasHeartbeatsAndOutlivesDeadlines(t *testing.T) {
	for name, http2 := range map[string]bool{"HTTP 1.1": false, "HTTP 2": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t, trackerQueries, live.Options{Heartbeat: 1200 * time.Millisecond, WriteTimeout: time.Second})
			s.server.EnableHTTP2 = http2
			if http2 {
				s.server.StartTLS()
			}
			stream := s.get("Total")
			assert.Equal(t, http2, stream.ProtoMajor == 2)
			assert.Equal(t, ": heartbeat 1200ms", stream.Line())
			stream.Next()
			assert.Equal(t, ":", stream.Line())
			s.exec(`DELETE FROM issue`)
			assert.Equal(t, `{"patch":[{"op":"replace","path":"/0/n","value":0}]}`, stream.Next())
		})
	}
}

func TestAGoneClientFreesItsViewsAndItsPlace(t *testing.T) {
	s := newSite(t, trackerQueries, live.Options{MaxConnections: 1})
	stream := s.get(several("Total", "Board?project=1"))
	s.awaitViews(2)
	refused := s.get("Total")
	assert.Equal(t, http.StatusServiceUnavailable, refused.StatusCode)
	assert.Equal(t, "1", refused.Header.Get("Retry-After"))

	require.NoError(t, stream.Body.Close())
	s.awaitViews(0)
	assert.Zero(t, s.db.Stats().Held)
	for deadline := time.Now().Add(time.Minute); s.get("Total").StatusCode != http.StatusOK; {
		require.True(t, time.Now().Before(deadline), "its place is still taken")
		time.Sleep(10 * time.Millisecond)
	}
}

func TestAStalledClientIsDropped(t *testing.T) {
	s := newSite(t, trackerQueries, live.Options{WriteTimeout: 50 * time.Millisecond})
	s.get("Board?project=1") // and never read
	for i := 0; len(s.db.Stats().Views) > 0; i++ {
		require.Less(t, i, 2000, "the socket's buffers should have filled")
		s.exec(`UPDATE issue SET title = ? WHERE id = 1`, strings.Repeat(string(rune('a'+i%26)), 512<<10))
	}
}

func TestClosingEndsStreams(t *testing.T) {
	for name, end := range map[string]func(*site){
		"the handler":  func(s *site) { s.handler.Close() },
		"the database": func(s *site) { require.NoError(t, s.db.Close()) },
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, trackerQueries, live.Options{})
			open, empty := s.get("Total"), s.get(several("Nothing"))
			open.Next()
			empty.Next()
			end(s)
			assert.Empty(t, open.Rest()+empty.Rest())
			assert.Equal(t, http.StatusServiceUnavailable, s.get(several("Total")).StatusCode)
		})
	}
}

// tap is a response whose every body is handed to the test, so that the handler waits for the test.
type tap struct {
	*httptest.ResponseRecorder
	ctx     context.Context
	waiting chan struct{}
	bodies  chan []byte
}

func (w *tap) Write(p []byte) (int, error) {
	w.waiting <- struct{}{}
	select {
	case w.bodies <- p:
	case <-w.ctx.Done():
	}
	return len(p), nil
}

func (s *site) tap(target string) *tap {
	w := &tap{httptest.NewRecorder(), s.t.Context(), make(chan struct{}, 10), make(chan []byte)}
	var serving sync.WaitGroup
	serving.Go(func() { s.handler.ServeHTTP(w, httptest.NewRequestWithContext(w.ctx, http.MethodGet, target, nil)) })
	s.t.Cleanup(serving.Wait)
	return w
}

func TestASlowClientSkipsVersions(t *testing.T) {
	s := newSite(t, trackerQueries, live.Options{})
	slow, quick := s.tap("/Total"), s.get("Total")
	<-slow.waiting
	quick.Next()
	for range 20 {
		s.exec(`INSERT INTO issue (project) VALUES (1)`)
		quick.Next()
	}
	assert.Equal(t, `[{"n":2}]`, string(<-slow.bodies))
	assert.Equal(t, `[{"op":"replace","path":"/0/n","value":22}]`, string(<-slow.bodies))
	assert.Contains(t, s.log.String(), "lacks an Unwrap method", "a recorder has no deadlines")
}

func TestClientsShareOneEncoding(t *testing.T) {
	s := newSite(t, trackerQueries, live.Options{})
	one, two := s.tap("/Total"), s.tap("/"+several("Total"))
	assert.Same(t, &(<-one.bodies)[0], &(<-two.bodies)[0], "of the result")
	s.exec(`DELETE FROM issue`)
	assert.Same(t, &(<-one.bodies)[0], &(<-two.bodies)[0], "of a patch")
}
