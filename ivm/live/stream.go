package live

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	sqlite3 "modernc.org/sqlite/lib"

	"github.com/freshet-db/freshet/internal/engine"
	"github.com/freshet-db/freshet/internal/raw"
)

// stream is one connection. It runs on the request's goroutine and queues nothing: each event is the
// difference between what the client has and what is there when the client can take more.
type stream struct {
	out     sender
	several bool // events are objects with a member for each view that has news
	feeds   []feed
	views   []*engine.View // of the feeds that have one, in their order
}

// feed is one view of a stream, and what the client knows of it.
type feed struct {
	label   string   // what comes before its news among others'
	refused *refusal // why it has no view
	sent    *engine.Snapshot
	failed  bool // its last news was an error
}

// serveStream serves the named view, or those of the view parameters. It returns why it did not begin to.
func (h *Handler) serveStream(w http.ResponseWriter, r *http.Request, name string) *refusal {
	targets, refused := h.targets(r, name)
	if refused != nil {
		return refused
	}
	defer h.connections.Add(-1)
	if h.connections.Add(1) > int64(h.options.MaxConnections) {
		return &refusal{http.StatusServiceUnavailable, "the server has too many connections"}
	}
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	defer context.AfterFunc(h.life, cancel)()

	s := stream{out: sender{handler: h, w: w, control: http.NewResponseController(w)}, several: name == ""}
	for i, target := range targets {
		view, refused := h.open(ctx, r, target)
		if refused == errStopping || refused != nil && !s.several {
			return refused
		}
		if s.feeds = append(s.feeds, feed{label: `"` + strconv.Itoa(i) + `":`, refused: refused}); view != nil {
			defer view.Close()
			s.views = append(s.views, view)
		}
	}
	w.Header().Set("Content-Type", "text/event-stream")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("X-Accel-Buffering", "no") // or nginx holds events back
	if r.Method != http.MethodHead {
		s.run(ctx, h.options.Heartbeat)
	}
	return nil
}

// targets returns each view that a request asks for, as a name and perhaps a query string.
func (h *Handler) targets(r *http.Request, name string) ([]string, *refusal) {
	if name != "" {
		return []string{name + "?" + r.URL.RawQuery}, nil
	}
	params, err := url.ParseQuery(r.URL.RawQuery)
	switch n := len(params["view"]); {
	case err != nil:
		return nil, &refusal{http.StatusBadRequest, err.Error()}
	case n == 0:
		return nil, &refusal{http.StatusBadRequest, "name a view in the path, or several in view parameters"}
	case n > h.options.MaxViews:
		return nil, &refusal{http.StatusBadRequest, fmt.Sprintf("%d views, and a connection may have %d", n, h.options.MaxViews)}
	}
	return params["view"], nil
}

func (h *Handler) open(ctx context.Context, r *http.Request, target string) (*engine.View, *refusal) {
	if h.life.Err() != nil {
		return nil, errStopping
	}
	name, rawParams, _ := strings.Cut(target, "?")
	query, found := h.queries[name]
	if !found {
		return nil, &refusal{http.StatusNotFound, fmt.Sprintf("no query is named %.100q", name)}
	}
	params, err := url.ParseQuery(rawParams)
	if err != nil {
		return nil, &refusal{http.StatusBadRequest, err.Error()}
	}
	var args []any
	if query.Args != nil {
		if args, err = query.Args(r, params); err != nil {
			return nil, h.conceal(ctx, name, err)
		}
	}
	view, err := h.engine.Watch(ctx, query.SQL, args)
	if raw.Code(err) == sqlite3.SQLITE_MISMATCH { // of a SELECT, only when its LIMIT or OFFSET is no integer
		return nil, errCount
	}
	if err != nil {
		return nil, h.conceal(ctx, name, err)
	}
	return view, nil
}

// run sends events until the client, the handler or the database is gone.
func (s *stream) run(ctx context.Context, heartbeat time.Duration) {
	var (
		follower *engine.Follower
		changed  <-chan struct{}
	)
	if len(s.views) > 0 {
		follower, _ = engine.Follow(s.views...) // they are of one engine
		defer follower.Stop()
		changed = follower.Changed()
	}
	ticker := time.NewTicker(heartbeat)
	defer ticker.Stop()
	defer s.out.allow() // the server has the end of the response still to write

	// The interval lets a client tell a quiet stream from a dead one.
	s.out.text(fmt.Sprintf(": heartbeat %dms\nretry: 1000\n\n", heartbeat.Milliseconds()))
	for alive := s.step(ctx, follower, true); alive && s.out.flush(); {
		select {
		case <-ctx.Done():
			return
		case <-s.out.handler.engine.Done():
			return
		case <-changed:
			alive = s.step(ctx, follower, false)
		case <-ticker.C:
			// A view that the server could not open gets another chance when the client reconnects.
			alive = !slices.ContainsFunc(s.feeds, func(f feed) bool { return f.refused != nil && f.refused.status >= 500 })
			s.out.text(":\n\n")
		}
	}
}

// step writes one event with the news of every view, all at one version, and reports whether more can follow.
func (s *stream) step(ctx context.Context, follower *engine.Follower, fresh bool) bool {
	var (
		snapshots []*engine.Snapshot
		err       error // the engine has logged it, as it has the snapshots'
	)
	if follower != nil {
		if snapshots, _, err = follower.Read(ctx, fresh); errors.Is(err, engine.ErrClosed) || ctx.Err() != nil {
			return false
		}
	}
	lead, end := "data: ", "\n\n"
	if s.several {
		lead, end = "data: {", "}\n\n"
	}
	for i := range s.feeds {
		f := &s.feeds[i]
		var now *engine.Snapshot
		if f.refused == nil && err == nil {
			now, snapshots = snapshots[0], snapshots[1:]
		}
		before, body, after := f.advance(now)
		if len(body) == 0 {
			continue
		}
		if s.out.text(lead); s.several {
			s.out.text(f.label)
		}
		s.out.text(before)
		s.out.bytes(body)
		s.out.text(after)
		lead = ","
	}
	if lead == "," {
		s.out.text(end)
	}
	return true
}

// advance returns the news that brings the client to a snapshot, which is nil if there is none. The body
// is shared with other clients, and is empty if there is no news.
func (f *feed) advance(to *engine.Snapshot) (before string, body []byte, after string) {
	from, failed := f.sent, f.failed
	if f.failed = to == nil || to.Err != nil; f.failed {
		to = nil
	}
	switch f.sent = to; {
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
