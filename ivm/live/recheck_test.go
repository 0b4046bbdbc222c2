package live_test

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/freshet-db/freshet/ivm"
	"github.com/freshet-db/freshet/ivm/live"
)

type (
	argsFunc = func(*http.Request, url.Values) ([]any, error)
	userKey  struct{}
)

// guardedSite is a handler with default options on a fake clock. The test sets the Args of its query Mine.
type guardedSite struct {
	t       *testing.T
	db      *ivm.DB
	handler *live.Handler
	args    atomic.Value
	log     lockedBuffer
}

func withGuardedSite(t *testing.T, test func(*testing.T, *guardedSite)) {
	synctest.Test(t, func(t *testing.T) {
		s := &guardedSite{t: t}
		var err error
		s.db, err = ivm.OpenMemory(t.Context(), `CREATE TABLE issue (id INTEGER PRIMARY KEY, project INTEGER, title)`,
			ivm.Logger(slog.New(slog.NewTextHandler(&s.log, nil))))
		require.NoError(t, err)
		t.Cleanup(func() { require.NoError(t, s.db.Close()) })
		s.insert(1, 1, "one")
		s.insert(2, 2, "two")
		s.args.Store(returning(nil, 1))
		s.handler, err = live.New(t.Context(), s.db, live.Queries{"Total": trackerQueries["Total"], "Mine": {
			SQL:  trackerQueries["Board"].SQL,
			Args: func(r *http.Request, params url.Values) ([]any, error) { return s.args.Load().(argsFunc)(r, params) },
		}}, live.Options{})
		require.NoError(t, err)
		test(t, s)
	})
}

func returning(err error, args ...any) argsFunc {
	return func(*http.Request, url.Values) ([]any, error) { return args, err }
}

func (s *guardedSite) insert(id, project int, title string) {
	_, err := s.db.Apply(s.t.Context(), ivm.InsertRow("issue", map[string]any{"id": id, "project": project, "title": title}))
	require.NoError(s.t, err)
	synctest.Wait()
}

// recording is a response that the test reads whenever the handler is idle.
type recording struct {
	http.ResponseWriter
	text   lockedBuffer
	read   int
	ended  atomic.Bool
	stalls chan chan struct{} // the next Flush waits until one of these is closed
}

func (w *recording) Write(p []byte) (int, error) { return w.text.Write(p) }

func (w *recording) Flush() {
	select {
	case stall := <-w.stalls:
		<-stall
	default:
	}
}

// events returns the data of the events since the last call.
func (w *recording) events() (events []string) {
	synctest.Wait()
	text := w.text.String()
	for line := range strings.SplitSeq(text[w.read:], "\n") {
		if data, ok := strings.CutPrefix(line, "data: "); ok {
			events = append(events, data)
		}
	}
	w.read = len(text)
	return events
}

// connect opens a stream for a user whom middleware has put in the context, and skips its first event.
func (s *guardedSite) connect(user, target string, cookies ...string) *recording {
	w := &recording{ResponseWriter: httptest.NewRecorder(), stalls: make(chan chan struct{}, 1)}
	var serving sync.WaitGroup
	serving.Go(func() {
		ctx := context.WithValue(s.t.Context(), userKey{}, user)
		r := httptest.NewRequestWithContext(ctx, http.MethodGet, "/"+target, nil)
		r.Header["Cookie"] = cookies
		s.handler.ServeHTTP(w, r)
		w.ended.Store(true)
	})
	s.t.Cleanup(serving.Wait)
	w.events()
	return w
}

var errSignedOut = live.Refuse(http.StatusUnauthorized, "sign in")

const signedOut = `{"error":"sign in","status":401}`

func TestAStreamEndsOnceArgsNoLongerAllowsIt(t *testing.T) {
	for name, c := range map[string]struct {
		args         argsFunc
		want, logged string
	}{
		"a refusal":  {returning(errSignedOut), signedOut, ""},
		"an error":   {returning(errors.New("the session store is down")), failed, "the session store is down"},
		"a panic":    {func(*http.Request, url.Values) ([]any, error) { panic("no session") }, failed, "no session"},
		"a bad type": {returning(nil, struct{}{}), failed, "argument 1"},
		"other arguments that do not fit": {returning(nil, 1, 2),
			`{"error":"the view's arguments have changed, and it cannot be opened with the new ones","status":409}`, "the query takes 1"},
	} {
		t.Run(name, func(t *testing.T) {
			withGuardedSite(t, func(t *testing.T, s *guardedSite) {
				stream := s.connect("ann", "Mine")
				time.Sleep(10 * time.Minute)
				require.Empty(t, stream.events())
				s.args.Store(c.args)
				time.Sleep(time.Minute)
				assert.Equal(t, []string{c.want}, stream.events())
				assert.True(t, stream.ended.Load())
				assert.Empty(t, s.db.Stats().Views)
				assert.Contains(t, s.log.String(), c.logged)
			})
		})
	}
}

func TestARecheckSeesTheSameRequestAndDisturbsNothing(t *testing.T) {
	withGuardedSite(t, func(t *testing.T, s *guardedSite) {
		var calls atomic.Int64
		s.args.Store(func(r *http.Request, params url.Values) ([]any, error) {
			calls.Add(1)
			assert.NoError(t, r.Context().Err())
			assert.Equal(t, "ann", r.Context().Value(userKey{}))
			assert.Equal(t, url.Values{"project": {"1"}}, params)
			params.Del("project")
			return []any{1}, nil
		})
		stream := s.connect("ann", "Mine?project=1")
		time.Sleep(5 * time.Minute)
		assert.Empty(t, stream.events())
		assert.EqualValues(t, 11, calls.Load())
		assert.False(t, stream.ended.Load())
	})
}

func TestARevokedViewLeavesTheOthersRunning(t *testing.T) {
	withGuardedSite(t, func(t *testing.T, s *guardedSite) {
		stream := s.connect("ann", several("Mine", "Total"))
		s.args.Store(returning(errSignedOut))
		time.Sleep(time.Minute)
		assert.Equal(t, []string{`{"0":` + signedOut + `}`}, stream.events())
		assert.Len(t, s.db.Stats().Views, 1)
		s.insert(3, 1, "secret")
		assert.Equal(t, []string{`{"1":{"patch":[{"op":"replace","path":"/0/n","value":3}]}}`}, stream.events())
	})
}

func TestAStreamEndsAfterAPassingFailureSoThatTheClientAsksAgain(t *testing.T) {
	withGuardedSite(t, func(t *testing.T, s *guardedSite) {
		stream := s.connect("ann", several("Mine", "Total"))
		s.args.Store(returning(errors.New("the session store is down")))
		time.Sleep(time.Minute)
		assert.Equal(t, []string{`{"0":` + failed + `}`}, stream.events())
		assert.True(t, stream.ended.Load())
	})
}

func TestAViewMovesToTheArgumentsThatArgsNowReturns(t *testing.T) {
	withGuardedSite(t, func(t *testing.T, s *guardedSite) {
		var project atomic.Int64
		project.Store(1)
		reused := make([]any, 1)
		s.args.Store(func(*http.Request, url.Values) ([]any, error) {
			reused[0] = project.Load()
			return reused, nil
		})
		stream := s.connect("ann", "Mine")
		project.Store(2)
		time.Sleep(time.Minute)
		s.insert(3, 1, "secret")
		s.insert(4, 2, "four")
		rows := `[{"id":1,"title":"one"}]`
		for _, event := range stream.events() {
			assert.NotContains(t, event, "secret")
			rows = fold(t, rows, event)
		}
		assert.JSONEq(t, `[{"id":2,"title":"two"},{"id":4,"title":"four"}]`, rows)
		assert.Len(t, s.db.Stats().Views, 1)
	})
}

func TestArgsThatHangsNeitherDelaysEventsNorKeepsAStreamOpen(t *testing.T) {
	withGuardedSite(t, func(t *testing.T, s *guardedSite) {
		stream, release := s.connect("ann", "Mine"), make(chan struct{})
		defer close(release)
		s.args.Store(func(*http.Request, url.Values) ([]any, error) {
			<-release
			return []any{1}, nil
		})
		time.Sleep(45 * time.Second)
		s.insert(3, 1, "three")
		assert.Len(t, stream.events(), 1)
		time.Sleep(15 * time.Second)
		assert.Equal(t, []string{failed}, stream.events())
		assert.True(t, stream.ended.Load())
		assert.Contains(t, s.log.String(), "took over 30s")
	})
}

func TestAClientCannotPutOffARecheckByReadingSlowly(t *testing.T) {
	withGuardedSite(t, func(t *testing.T, s *guardedSite) {
		stall := make(chan struct{})
		var streams []*recording
		for range 20 { // a select among ready cases is random
			stream := s.connect("ann", "Mine")
			stream.stalls <- stall
			streams = append(streams, stream)
		}
		s.insert(3, 1, "three")
		s.args.Store(returning(errSignedOut))
		time.Sleep(2 * time.Minute)
		s.insert(4, 1, "secret")
		close(stall)
		for _, stream := range streams {
			assert.Equal(t, []string{`{"patch":[{"op":"add","path":"/1","value":{"id":3,"title":"three"}}]}`, signedOut}, stream.events())
		}
	})
}

func isAnn(r *http.Request) bool { return r.Context().Value(userKey{}) == "ann" }

func TestEndStopsTheChosenStreamsAtOnce(t *testing.T) {
	withGuardedSite(t, func(t *testing.T, s *guardedSite) {
		one, two, bob := s.connect("ann", "Mine"), s.connect("ann", several("Mine", "Total")), s.connect("bob", "Mine")
		s.handler.End(isAnn)
		s.insert(3, 1, "secret")
		assert.Empty(t, append(one.events(), two.events()...))
		assert.Len(t, bob.events(), 1)
		assert.Equal(t, []bool{true, true, false}, []bool{one.ended.Load(), two.ended.Load(), bob.ended.Load()})
	})
}

func TestEndReachesAStreamThatIsStillOpening(t *testing.T) {
	withGuardedSite(t, func(t *testing.T, s *guardedSite) {
		s.args.Store(func(*http.Request, url.Values) ([]any, error) {
			s.handler.End(isAnn)
			return []any{1}, nil
		})
		stream := s.connect("ann", "Mine")
		assert.True(t, stream.ended.Load())
		assert.NotContains(t, stream.text.String(), "rows")
	})
}

func TestAStreamWithCredentialsMustPassMiddlewareAgain(t *testing.T) {
	withGuardedSite(t, func(t *testing.T, s *guardedSite) {
		signedIn, public := s.connect("ann", "Total", "session=1"), s.connect("", "Total")
		time.Sleep(9 * time.Minute)
		require.False(t, signedIn.ended.Load())
		time.Sleep(7 * time.Minute)
		require.True(t, signedIn.ended.Load())
		require.Empty(t, signedIn.events(), "it is no error")
		require.False(t, public.ended.Load())
	})
}
