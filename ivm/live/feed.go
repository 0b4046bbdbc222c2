package live

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"

	sqlite3 "modernc.org/sqlite/lib"

	"github.com/freshet-db/freshet/internal/engine"
	"github.com/freshet-db/freshet/internal/sqlite"
	"github.com/freshet-db/freshet/internal/web"
)

// target is a view as a client asks for it.
type target struct {
	name   string
	params string // a query string
	types  string // another, with the types that the browser client gives the parameters
}

// feed is one view of a stream, and what the client knows of it.
type feed struct {
	target
	label   string // what comes before its news among others'
	view    *engine.View
	args    string   // the key of the view's arguments
	refused *refusal // why it has no view
	sent    *engine.Snapshot
	failed  bool // its last news was an error
}

// targets returns each view that a request asks for.
func (h *Handler) targets(r *http.Request, name string) ([]target, *refusal) {
	if name != "" {
		return []target{{name: name, params: r.URL.RawQuery}}, nil
	}
	query, err := url.ParseQuery(r.URL.RawQuery)
	switch n := len(query["view"]); {
	case err != nil:
		return nil, &refusal{http.StatusBadRequest, err.Error()}
	case n == 0:
		return nil, &refusal{http.StatusBadRequest, "name a view in the path, or several in view parameters"}
	case n > h.options.MaxViews:
		return nil, &refusal{http.StatusBadRequest, fmt.Sprintf("%d views, and a connection may have %d", n, h.options.MaxViews)}
	}
	var targets []target
	for i, view := range query["view"] {
		name, params, _ := strings.Cut(view, "?")
		targets = append(targets, target{name, params, query.Get(fmt.Sprintf("types.%d", i))})
	}
	return targets, nil
}

// authorize returns the arguments that the application gives a target, or why it has none. Each call parses
// the parameters anew, since Args may change them.
func (h *Handler) authorize(ctx context.Context, r *http.Request, t target) ([]any, error) {
	query, found := h.queries[t.name]
	if !found && h.options.NotFound != nil {
		return nil, cmp.Or(h.options.NotFound(t.name), error(errFailed))
	}
	if !found {
		return nil, &refusal{http.StatusNotFound, fmt.Sprintf("no query is named %.100q", t.name)}
	}
	params, err := url.ParseQuery(t.params)
	if err != nil {
		return nil, &refusal{http.StatusBadRequest, err.Error()}
	}
	types, err := url.ParseQuery(t.types)
	if err != nil {
		return nil, &refusal{http.StatusBadRequest, err.Error()}
	}
	if query.Args == nil {
		return nil, nil
	}
	return query.Args(r.WithContext(web.WithParamTypes(ctx, types)), params)
}

// badSearch matches what FTS5 says of a query that it cannot parse.
var badSearch = regexp.MustCompile(`fts5: syntax error|unterminated string`)

// open gives a feed its view, or returns why it has none.
func (h *Handler) open(ctx context.Context, r *http.Request, f *feed) *refusal {
	if h.life.Err() != nil {
		return errStopping
	}
	args, err := h.authorize(ctx, r, f.target)
	if err == nil {
		f.args, err = argsKey(args)
	}
	if err != nil {
		return h.conceal(ctx, f.name, err)
	}
	f.view, err = h.engine.Watch(ctx, h.queries[f.name].SQL, args)
	if sqlite.Code(err) == sqlite3.SQLITE_MISMATCH { // of a SELECT, only when its LIMIT or OFFSET is no integer
		return errCount
	}
	if err != nil && badSearch.MatchString(err.Error()) {
		return errSearch
	}
	if err != nil {
		return h.conceal(ctx, f.name, err)
	}
	return nil
}

// refuse frees a feed's view, and makes the reason its next news.
func (f *feed) refuse(reason *refusal) {
	f.view.Close()
	f.view, f.refused, f.failed = nil, reason, false
}

// advance returns the news that brings the client to a snapshot, which is nil if there is none. The body
// is shared with other clients, and is empty if there is no news.
func (f *feed) advance(to *engine.Snapshot) (before string, body []byte, after string) {
	from, failed := f.sent, f.failed
	f.failed = to == nil || to.Err != nil
	if f.failed {
		to = nil
	}
	f.sent = to
	switch {
	case f.failed && failed, !f.failed && to == from:
		return "", nil, ""
	case f.refused != nil:
		return "", f.refused.json(), ""
	case f.failed:
		return "", errFailed.json(), ""
	case from == nil:
		return `{"rows":`, to.JSON(), "}"
	}
	return `{"patch":`, to.Patch(from), "}"
}
