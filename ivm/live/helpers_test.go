package live_test

import (
	"bytes"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/freshet-db/freshet/internal/testkit"
	"github.com/freshet-db/freshet/ivm"
	"github.com/freshet-db/freshet/ivm/live"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const tracker = `
CREATE TABLE issue (id INTEGER PRIMARY KEY, project INTEGER, title);
INSERT INTO issue VALUES (1, 1, 'one'), (2, 2, 'two')`

func param(name string) func(*http.Request, url.Values) ([]any, error) {
	return func(_ *http.Request, params url.Values) ([]any, error) { return []any{params.Get(name)}, nil }
}

var trackerQueries = live.Queries{
	"Board": {SQL: `SELECT id, title FROM issue WHERE project = ? ORDER BY id`, Args: param("project")},
	"Total": {SQL: `SELECT count(*) AS n FROM issue`},
}

// site is a handler of a database, mounted at /live/.
type site struct {
	t       *testing.T
	db      *ivm.DB
	handler *live.Handler
	mux     *http.ServeMux
	server  *httptest.Server
	log     lockedBuffer
}

// newSite returns a site whose server starts with the first request.
func newSite(t *testing.T, queries live.Queries, options live.Options) *site {
	s := &site{t: t, mux: http.NewServeMux()}
	var err error
	s.db, err = ivm.Open(t.Context(), filepath.Join(t.TempDir(), "app.db"),
		ivm.Synchronous("OFF"), ivm.Logger(slog.New(slog.NewTextHandler(&s.log, nil))))
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, s.db.Close()) })
	s.exec(tracker)
	s.handler, err = live.New(t.Context(), s.db, queries, options)
	require.NoError(t, err)
	s.mux.Handle("/live/", s.handler)
	s.server = httptest.NewUnstartedServer(s.mux)
	t.Cleanup(s.server.Close)
	t.Cleanup(s.handler.Close)
	return s
}

func (s *site) url() string {
	if s.server.URL == "" {
		s.server.Start()
	}
	return s.server.URL
}

func (s *site) get(target string, headers ...string) *testkit.EventStream {
	s.t.Helper()
	url := s.url() + "/live/" + target
	return testkit.Get(s.t, s.server.Client(), url, headers...)
}

func (s *site) exec(statements string, args ...any) {
	s.t.Helper()
	_, err := s.db.SQL().Exec(statements, args...)
	require.NoError(s.t, err)
}

func (s *site) awaitViews(n int) {
	s.t.Helper()
	require.Eventually(s.t, func() bool { return len(s.db.Stats().Views) == n }, time.Minute, time.Millisecond)
}

func several(views ...string) string { return "?" + url.Values{"view": views}.Encode() }

type lockedBuffer struct {
	mu     sync.Mutex
	buffer bytes.Buffer
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.Write(p)
}

func (b *lockedBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.String()
}
