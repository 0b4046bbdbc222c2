package live

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/freshet-db/freshet/internal/engine"
	"github.com/freshet-db/freshet/internal/web"
	"github.com/freshet-db/freshet/ivm"
)

// Options are a handler's limits. A zero field has its default.
type Options struct {
	MaxConnections int           // open at once; more get status 503
	MaxViews       int           // on one connection, which a browser's tabs share; each further one gets status 400
	Heartbeat      time.Duration // between signs of life on a stream: 15 seconds
	WriteTimeout   time.Duration // for a client to take 64 KB, or be dropped: 30 seconds
	Recheck        time.Duration // between runs of an open view's Args: 30 seconds
	// NotFound returns the error for a name that no query has. The default is status 404, and names no other query.
	NotFound func(name string) error
}

// The default limits.
const (
	DefaultMaxConnections = 10_000
	DefaultMaxViews       = 1000
)

// Handler serves named queries. A slow client skips versions, and one that is gone frees its views.
// Failures are logged to the database's logger, and a client learns only that there was one.
type Handler struct {
	engine      *engine.Engine
	queries     map[string]*served
	options     Options
	life        context.Context // ends with Close
	end         context.CancelFunc
	noDeadlines sync.Once // of the warning

	mu       sync.Mutex // covers the rest
	streams  map[string]*stream
	requests map[*http.Request]context.CancelFunc // that are being served
}

// New returns a handler of queries. It fails, naming the query, if one does not compile.
func New(ctx context.Context, db *ivm.DB, queries Queries, options Options) (*Handler, error) {
	if options.MaxConnections < 0 || options.MaxViews < 0 || options.Heartbeat < 0 || options.WriteTimeout < 0 || options.Recheck < 0 {
		return nil, errors.New("limits and intervals cannot be negative")
	}
	h := &Handler{engine: engine.Of(db), queries: map[string]*served{}, streams: map[string]*stream{}, options: Options{
		MaxConnections: cmp.Or(options.MaxConnections, DefaultMaxConnections),
		MaxViews:       cmp.Or(options.MaxViews, DefaultMaxViews),
		Heartbeat:      cmp.Or(options.Heartbeat, 15*time.Second),
		WriteTimeout:   cmp.Or(options.WriteTimeout, 30*time.Second),
		Recheck:        cmp.Or(options.Recheck, 30*time.Second),
		NotFound:       options.NotFound,
	}}
	for _, name := range slices.Sorted(maps.Keys(queries)) {
		query, err := queries[name].serve(ctx, h.engine, name)
		if err != nil {
			return nil, fmt.Errorf("query %q: %w", name, err)
		}
		h.queries[name] = query
	}
	h.requests = map[*http.Request]context.CancelFunc{}
	h.life, h.end = context.WithCancel(context.Background())
	return h, nil
}

// Close ends every stream and refuses new ones. Streams never go idle, so give it to
// [http.Server.RegisterOnShutdown]. Closing the database ends them too.
func (h *Handler) Close() { h.end() }

// End ends at once each stream whose request matches, as after a logout. The request is as middleware left
// it. A client that connects again goes through middleware and Args, so revoke its access first.
func (h *Handler) End(match func(r *http.Request) bool) {
	h.mu.Lock()
	requests := maps.Clone(h.requests)
	h.mu.Unlock()
	for r, cancel := range requests {
		request := *r // parsing its form writes to it, and would wait for its body
		request.Body = http.NoBody
		if match(&request) {
			cancel()
		}
	}
}

// track returns the request with a context that End and Close can end. It comes before the body is read, or a
// client could pass middleware, and hold its body back until after a logout.
func (h *Handler) track(r *http.Request) (_ *http.Request, finish func()) {
	ctx, cancel := context.WithCancel(r.Context())
	stop := context.AfterFunc(h.life, cancel)
	r = r.WithContext(ctx)
	h.mu.Lock()
	defer h.mu.Unlock()
	h.requests[r] = cancel
	return r, func() {
		stop()
		cancel()
		h.mu.Lock()
		defer h.mu.Unlock()
		delete(h.requests, r)
	}
}

// add counts a stream as open, unless there are too many.
func (h *Handler) add(s *stream) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	if len(h.streams) >= h.options.MaxConnections {
		return false
	}
	h.streams[s.id] = s
	return true
}

func (h *Handler) remove(s *stream) {
	h.mu.Lock()
	defer h.mu.Unlock()
	delete(h.streams, s.id)
}

func (h *Handler) find(id string) *stream {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.streams[id]
}

// ServeHTTP implements [http.Handler].
func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	name := web.LastSegment(r)
	if (name != "" || r.Method != http.MethodPost) && !web.AllowOnlyReads(w, r) {
		return
	}
	if content, ok := clientFiles()[name]; ok {
		web.ServeContent(w, r, name, content)
		return
	}
	w.Header().Set("Cache-Control", "no-store, no-transform")
	if refused := h.serveOrder(w, r, name); refused != nil {
		if refused.status == http.StatusServiceUnavailable {
			w.Header().Set("Retry-After", "1")
		}
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.WriteHeader(refused.status)
		// htmx puts any answer in the page as HTML, and a message may quote a user.
		_, _ = w.Write(append(bytes.ReplaceAll(refused.json(), []byte("<"), []byte(`\u003c`)), '\n'))
	}
}

func (h *Handler) serveOrder(w http.ResponseWriter, r *http.Request, name string) *refusal {
	r, finish := h.track(r)
	defer finish()
	o, err := readOrder(w, r, name)
	switch {
	case err != nil:
		return badRequest(err)
	case o.stream != "":
		return h.serveChange(w, r, o)
	}
	return h.serveStream(w, r, o)
}
