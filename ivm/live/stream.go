package live

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/freshet-db/freshet/internal/engine"
)

// stream is one connection. It runs on the request's goroutine and queues nothing: each event is the
// difference between what the client has and what is there when the client can take more.
type stream struct {
	handler  *Handler
	request  *http.Request // only read: the application is given copies
	cancel   context.CancelFunc
	out      sender
	several  bool // events are objects with a member for each view that has news
	feeds    []*feed
	follower *engine.Follower // of the feeds that have a view, in their order; nil if none has
	checked  time.Time        // when Args began the run that last allowed the views
}

// serveStream serves the named view, or those of the view parameters. It returns why it did not begin to.
func (h *Handler) serveStream(w http.ResponseWriter, r *http.Request, name string) *refusal {
	targets, refused := h.targets(r, name)
	if refused != nil {
		return refused
	}
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	defer context.AfterFunc(h.life, cancel)()

	s := &stream{
		handler: h, request: r.WithContext(ctx), cancel: cancel, several: name == "", checked: time.Now(),
		out: sender{handler: h, ctx: ctx, w: w, control: http.NewResponseController(w)},
	}
	// End must find the stream from before Args runs, or a logout just after Args would be missed.
	if !h.add(s) {
		return &refusal{http.StatusServiceUnavailable, "the server has too many connections"}
	}
	defer h.remove(s)
	for i, target := range targets {
		f := &feed{target: target, label: `"` + strconv.Itoa(i) + `":`}
		f.refused = h.open(ctx, r, f)
		if f.refused == errStopping || f.refused != nil && !s.several {
			return f.refused
		}
		if f.view != nil {
			defer f.view.Close()
		}
		s.feeds = append(s.feeds, f)
	}
	w.Header().Set("Content-Type", "text/event-stream")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("X-Accel-Buffering", "no") // or nginx holds events back
	if r.Method != http.MethodHead {
		s.run(ctx)
	}
	return nil
}

// run sends events until the client, the handler or the database is gone, or a recheck leaves no view.
func (s *stream) run(ctx context.Context) {
	options := s.handler.options
	s.follow()
	defer s.unfollow()
	heartbeat := time.NewTicker(options.Heartbeat)
	defer heartbeat.Stop()
	due := time.NewTimer(options.Recheck - time.Since(s.checked))
	defer due.Stop()
	var rechecked <-chan recheck
	defer s.out.allow() // the server has the end of the response still to write

	// The interval lets a client tell a quiet stream from a dead one.
	s.out.text(fmt.Sprintf(": heartbeat %dms\nretry: 1000\n\n", options.Heartbeat.Milliseconds()))
	for alive := s.step(ctx, true); alive && s.out.flush(); {
		select {
		case <-ctx.Done():
			return
		case <-s.handler.engine.Done():
			return
		case <-s.changed():
			alive = s.step(ctx, false)
		case <-due.C:
			rechecked = s.startRecheck(ctx)
		case outcome := <-rechecked:
			if s.enforce(ctx, outcome.verdicts) {
				s.follow()
				alive = s.step(ctx, false) && s.out.flush()
			}
			alive = alive && s.follower != nil
			s.checked = outcome.began
			due.Reset(options.Recheck - time.Since(s.checked))
		case <-heartbeat.C:
			// A view that failed for a fault of the server's gets another chance when the client reconnects.
			alive = !slices.ContainsFunc(s.feeds, func(f *feed) bool { return f.refused != nil && f.refused.status >= 500 })
			s.out.text(":\n\n")
		}
	}
}

// follow begins to follow the views that the stream has now.
func (s *stream) follow() {
	s.unfollow()
	var views []*engine.View
	for _, f := range s.feeds {
		if f.view != nil {
			views = append(views, f.view)
		}
	}
	if len(views) > 0 {
		s.follower, _ = engine.Follow(views...) // they are of one engine
	}
}

func (s *stream) unfollow() {
	if s.follower != nil {
		s.follower.Stop()
		s.follower = nil
	}
}

// changed receives when there may be news. A client can delay a recheck by reading slowly, so it gets no
// news while one is overdue.
func (s *stream) changed() <-chan struct{} {
	if s.follower == nil || time.Since(s.checked)-recheckTimeout >= s.handler.options.Recheck {
		return nil
	}
	return s.follower.Changed()
}

// step writes one event with the news of every view, all at one version, and reports whether more can follow.
func (s *stream) step(ctx context.Context, fresh bool) bool {
	var (
		snapshots []*engine.Snapshot
		err       error // the engine has logged it, as it has the snapshots'
	)
	if s.follower != nil {
		snapshots, _, err = s.follower.Read(ctx, fresh)
	}
	if errors.Is(err, engine.ErrClosed) || ctx.Err() != nil {
		return false
	}
	lead, end := "data: ", "\n\n"
	if s.several {
		lead, end = "data: {", "}\n\n"
	}
	for _, f := range s.feeds {
		var now *engine.Snapshot
		if f.view != nil && err == nil {
			now, snapshots = snapshots[0], snapshots[1:]
		}
		before, body, after := f.advance(now)
		if len(body) == 0 {
			continue
		}
		s.out.text(lead)
		if s.several {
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
