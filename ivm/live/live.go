// Package live serves views as Server-Sent Events: the result, then a JSON Patch for each change. It also
// serves the browser module that follows them.
//
// The application names the queries and supplies their arguments, so a client never sends SQL. Under
// whatever path the [Handler] is mounted, it answers:
//
//	Board?project=7                          one view
//	?view=Board%3Fproject%3D7&view=Totals    several, which change together
//	client.js, client.d.ts                   the browser module, and its types
//
// Since a view can be asked for in two ways, decide who may see it in its [Query]'s Args, not by its path.
package live

import (
	"cmp"
	"context"
	"embed"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"sync"
	"time"

	"github.com/freshet-db/freshet/internal/engine"
	"github.com/freshet-db/freshet/internal/web"
	"github.com/freshet-db/freshet/ivm"
)

// Query is a SELECT that clients may watch.
type Query struct {
	SQL string
	// Args returns the query's arguments, or refuses the view with [Refuse]. The request is as middleware
	// left it, and params are this view's own, which the request's URL need not show. A nil Args means no
	// arguments, and no refusals.
	//
	// It is called for each view when a client connects, and again at the Recheck interval of [Options].
	// Then an error or a panic ends the view, and other arguments replace its rows. Middleware does not run
	// again, and the request's headers and context values stay as they were, so look the session up here.
	Args func(r *http.Request, params url.Values) ([]any, error)
}

// Queries are queries by name. A name has letters, digits, underscores and hyphens.
type Queries map[string]Query

// Options are a handler's limits. A zero field has its default.
type Options struct {
	MaxConnections int           // open at once; more get status 503
	MaxViews       int           // on one connection; more get status 400
	Heartbeat      time.Duration // between signs of life on a stream: 15 seconds
	WriteTimeout   time.Duration // for a client to take 64 KB, or be dropped: 30 seconds
	Recheck        time.Duration // between runs of an open view's Args: 30 seconds
	// NotFound returns the error for a name that no query has. The default is status 404, and names no other query.
	NotFound func(name string) error
}

// The default limits.
const (
	DefaultMaxConnections = 10_000
	DefaultMaxViews       = 100
)

// Handler serves named queries. A slow client skips versions, and one that is gone frees its views.
// Failures are logged to the database's logger, and a client learns only that there was one.
type Handler struct {
	engine      *engine.Engine
	queries     Queries
	options     Options
	life        context.Context // ends with Close
	end         context.CancelFunc
	noDeadlines sync.Once // of the warning

	mu      sync.Mutex // covers streams
	streams map[*stream]struct{}
}

var validName = regexp.MustCompile(`^[\pL\pN_-]+$`)

// New returns a handler of queries. It fails, naming the query, if one does not compile.
func New(ctx context.Context, db *ivm.DB, queries Queries, options Options) (*Handler, error) {
	if options.MaxConnections < 0 || options.MaxViews < 0 || options.Heartbeat < 0 || options.WriteTimeout < 0 || options.Recheck < 0 {
		return nil, errors.New("limits and intervals cannot be negative")
	}
	h := &Handler{engine: engine.Of(db), queries: maps.Clone(queries), streams: map[*stream]struct{}{}, options: Options{
		MaxConnections: cmp.Or(options.MaxConnections, DefaultMaxConnections),
		MaxViews:       cmp.Or(options.MaxViews, DefaultMaxViews),
		Heartbeat:      cmp.Or(options.Heartbeat, 15*time.Second),
		WriteTimeout:   cmp.Or(options.WriteTimeout, 30*time.Second),
		Recheck:        cmp.Or(options.Recheck, 30*time.Second),
		NotFound:       options.NotFound,
	}}
	for _, name := range slices.Sorted(maps.Keys(queries)) {
		if err := h.check(ctx, name); err != nil {
			return nil, fmt.Errorf("query %q: %w", name, err)
		}
	}
	h.life, h.end = context.WithCancel(context.Background())
	return h, nil
}

func (h *Handler) check(ctx context.Context, name string) error {
	if !validName.MatchString(name) {
		return errors.New("a name may have only letters, digits, underscores and hyphens")
	}
	query := h.queries[name]
	params, err := h.engine.Check(ctx, query.SQL)
	if err == nil && params > 0 && query.Args == nil {
		return fmt.Errorf("%w: it takes %d, and has no Args", ivm.ErrArguments, params)
	}
	return err
}

// Close ends every stream and refuses new ones. Streams never go idle, so give it to
// [http.Server.RegisterOnShutdown]. Closing the database ends them too.
func (h *Handler) Close() { h.end() }

// End ends at once each stream whose request matches, as after a logout. The request is as middleware left
// it. A client that connects again goes through middleware and Args, so revoke its access first.
func (h *Handler) End(match func(r *http.Request) bool) {
	h.mu.Lock()
	streams := slices.Collect(maps.Keys(h.streams))
	h.mu.Unlock()
	for _, s := range streams {
		request := *s.request // parsing its form writes to it
		if match(&request) {
			s.cancel()
		}
	}
}

// add counts a stream as open, unless there are too many.
func (h *Handler) add(s *stream) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	if len(h.streams) >= h.options.MaxConnections {
		return false
	}
	h.streams[s] = struct{}{}
	return true
}

func (h *Handler) remove(s *stream) {
	h.mu.Lock()
	defer h.mu.Unlock()
	delete(h.streams, s)
}

//go:embed client.js client.d.ts
var client embed.FS

// ServeHTTP implements [http.Handler].
func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if !web.AllowOnlyReads(w, r) {
		return
	}
	name := web.LastSegment(r)
	if name == "client.js" || name == "client.d.ts" {
		web.ServeFile(w, r, client, name)
		return
	}
	w.Header().Set("Cache-Control", "no-store, no-transform")
	if refused := h.serveStream(w, r, name); refused != nil {
		if refused.status == http.StatusServiceUnavailable {
			w.Header().Set("Retry-After", "1")
		}
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.WriteHeader(refused.status)
		_, _ = w.Write(append(refused.json(), '\n'))
	}
}
