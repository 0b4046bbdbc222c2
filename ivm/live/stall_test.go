package live_test

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/freshet-db/freshet/ivm/live"
)

// These tests hold a request up at some step, while its permission ends or its client goes.

// change begins a request that adds a view to a stream. Its status is 0 until it has ended.
func (s *guardedSite) change(ctx context.Context, stream *recording, first int, view string) (status *atomic.Int64) {
	id := regexp.MustCompile(`: stream (\w+)`).FindStringSubmatch(stream.text.String())[1]
	form := url.Values{"stream": {id}, "first": {strconv.Itoa(first)}, "view": {view}}
	status = new(atomic.Int64)
	go func() {
		w := httptest.NewRecorder()
		s.handler.ServeHTTP(w, httptest.NewRequestWithContext(ctx, http.MethodGet, "/?"+form.Encode(), nil))
		status.Store(int64(w.Code))
	}()
	synctest.Wait()
	return status
}

// stall has a stream's client stop reading in the middle of an event of Total.
func (s *guardedSite) stall(stream *recording) (resume func()) {
	stall := make(chan struct{})
	stream.stalls <- stall
	s.insert(100, 100, "filler")
	stream.events()
	return func() { close(stall) }
}

func TestAChangeThatWaitsForASlowReaderIsAuthorisedAgain(t *testing.T) {
	withGuardedSite(t, func(t *testing.T, s *guardedSite) {
		stream := s.connect("ann", several("Total"))
		resume := s.stall(stream)
		s.change(t.Context(), stream, 1, "Mine")
		s.args.Store(returning(errSignedOut))
		time.Sleep(10 * time.Minute)
		s.insert(3, 1, "secret")
		resume()
		events := strings.Join(stream.events(), "\n")
		assert.NotContains(t, events, "secret")
		assert.Contains(t, events, `"1":`+signedOut)
	})
}

func TestAViewThatOpensSlowlyIsAuthorisedAgain(t *testing.T) {
	for name, c := range map[string]struct {
		then argsFunc
		want string
	}{
		"allowed": {returning(nil, 1), `{"rows":[{"id":1,"title":"one"}]}`},
		"revoked": {returning(errSignedOut), signedOut},
	} {
		t.Run(name, func(t *testing.T) {
			withGuardedSite(t, func(t *testing.T, s *guardedSite) {
				s.args.Store(func(*http.Request, url.Values) ([]any, error) {
					s.args.Store(c.then)
					time.Sleep(2 * time.Minute)
					return []any{1}, nil
				})
				stream := s.connect("ann", "Mine")
				time.Sleep(2 * time.Minute)
				assert.Equal(t, []string{c.want}, stream.events())
			})
		})
	}
}

func TestAnOldVerdictThatMovesAViewSendsNoRows(t *testing.T) {
	withGuardedSite(t, func(t *testing.T, s *guardedSite) {
		stream := s.connect("ann", several("Mine", "Total"))
		s.args.Store(func(*http.Request, url.Values) ([]any, error) {
			time.Sleep(10 * time.Second)
			return []any{2}, nil
		})
		time.Sleep(35 * time.Second)
		resume := s.stall(stream)
		s.args.Store(returning(errSignedOut))
		time.Sleep(10 * time.Minute)
		s.insert(3, 2, "secret")
		resume()
		events := strings.Join(stream.events(), "\n")
		assert.NotContains(t, events, "secret")
		assert.Contains(t, events, `"0":`+signedOut)
	})
}

func TestEndReachesARequestWhoseBodyIsStillComing(t *testing.T) {
	withGuardedSite(t, func(t *testing.T, s *guardedSite) {
		body, client := io.Pipe()
		r := httptest.NewRequestWithContext(context.WithValue(t.Context(), userKey{}, "ann"), http.MethodPost, "/", body)
		r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
		w := &recording{ResponseWriter: httptest.NewRecorder()}
		go func() {
			s.handler.ServeHTTP(w, r)
			w.ended.Store(true)
		}()
		synctest.Wait()
		s.handler.End(isAnn)
		_, _ = io.WriteString(client, "view=Mine")
		_ = client.Close()
		assert.Empty(t, w.events())
		assert.True(t, w.ended.Load())
	})
}

func TestAChangeThatIsCutOffDoesNotWaitForItsTurn(t *testing.T) {
	s := newSite(t, trackerQueries, live.Options{})
	stalled := s.tap("/" + several("Total"))
	<-stalled.waiting
	id := regexp.MustCompile(`: stream (\w+)`).FindStringSubmatch(stalled.Body.String())[1]
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	var ended atomic.Bool
	go func() {
		s.handler.ServeHTTP(httptest.NewRecorder(), httptest.NewRequestWithContext(ctx, http.MethodGet, "/?first=1&view=Total&stream="+id, nil))
		ended.Store(true)
	}()
	assert.Eventually(t, ended.Load, 10*time.Second, time.Millisecond)
}
