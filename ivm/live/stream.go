package live

import (
	"context"
	"crypto/rand"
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
	handler *Handler
	id      string        // a secret, by which the client changes the stream
	request *http.Request // only read: the application is given copies
	out     sender
	several bool // events are objects with a member for each view that has news
	changes chan *change

	// Whoever prepares a change holds the token of turn until the stream has taken it, and only then do these
	// two change. The stream's own request starts with it.
	turn  chan struct{}
	feeds []*feed // by number
	asked int     // views so far

	follower *engine.Follower // of the feeds that have a view, in their order; nil if none has
	clock    recheckClock
	withheld bool // news waits for a recheck
}

// serveStream serves the views of an order. It returns why it did not begin to.
func (h *Handler) serveStream(w http.ResponseWriter, r *http.Request, o order) *refusal {
	ctx := r.Context()
	s := &stream{
		handler: h, id: rand.Text(), request: r, several: o.several, turn: make(chan struct{}, 1),
		out: sender{handler: h, ctx: ctx, w: w, control: http.NewResponseController(w), multiplexed: r.ProtoMajor > 1},
	}
	if s.several {
		s.changes = make(chan *change)
	}
	if !h.add(s) {
		return &refusal{http.StatusServiceUnavailable, "the server has too many connections"}
	}
	defer h.remove(s)
	first := newChange(o)
	refused := s.prepare(ctx, first, o, func(t target) (statement, error) { return h.authorize(ctx, r, t) })
	if refused != nil {
		return refused
	}
	w.Header().Set("Content-Type", "text/event-stream")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("X-Accel-Buffering", "no") // or nginx holds events back
	if r.Method == http.MethodHead {
		closeAll(first.feeds)
		return nil
	}
	s.run(ctx, first)
	return nil
}

// begin writes what comes before the events, and the first of those.
func (s *stream) begin(ctx context.Context, first *change) bool {
	defer s.passTurn()
	// The interval lets a client tell a quiet stream from a dead one.
	s.out.text(fmt.Sprintf(": heartbeat %dms\n", s.handler.options.Heartbeat.Milliseconds()))
	if s.several {
		s.out.text(": stream " + s.id + "\n")
	}
	s.out.text("retry: 1000\n\n")
	return s.take(ctx, first)
}

// run sends events until the client, the handler or the database is gone, or a recheck leaves no view.
func (s *stream) run(ctx context.Context, first *change) {
	options := s.handler.options
	defer func() { closeAll(s.feeds) }()
	defer s.unfollow()
	heartbeat := time.NewTicker(options.Heartbeat)
	defer heartbeat.Stop()
	s.clock = newRecheckClock(options.Recheck, first.checked)
	defer s.clock.due.Stop()
	var rechecked <-chan []verdict
	ends := endOf(s.request)
	defer s.out.allow() // the server has the end of the response still to write

	for alive := s.begin(ctx, first); alive && s.out.flush(); {
		changed, changes := s.sources()
		select {
		case <-ctx.Done():
			return
		case <-s.handler.engine.Done():
			return
		case <-changed:
			alive = s.step(ctx, false)
		case c := <-changes:
			alive = s.take(ctx, c)
		case <-s.clock.due.C:
			rechecked = s.startRecheck(ctx)
		case verdicts := <-rechecked:
			s.clock.finish()
			if s.enforce(ctx, verdicts) || s.withheld {
				s.follow()
				alive = s.step(ctx, s.withheld) && s.out.flush()
			}
			alive = alive && s.follower != nil && (ends.IsZero() || time.Now().Before(ends))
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

// sources returns the channels that bring news.
func (s *stream) sources() (changed <-chan struct{}, changes <-chan *change) {
	if s.clock.overdue() {
		return nil, nil
	}
	if s.follower == nil {
		return nil, s.changes
	}
	return s.follower.Changed(), s.changes
}

// step writes one event with the news of every view, all at one version, and reports whether more can follow.
// A client can delay a recheck by reading slowly, so it gets no rows while one is overdue.
func (s *stream) step(ctx context.Context, fresh bool) bool {
	s.withheld = s.follower != nil && s.clock.overdue()
	if s.withheld {
		return true
	}
	var (
		snapshots []*engine.Snapshot
		version   uint64
		err       error // the engine has logged it, as it has the snapshots'
	)
	if s.follower != nil {
		snapshots, version, err = s.follower.Read(ctx, fresh)
	}
	if errors.Is(err, engine.ErrClosed) || ctx.Err() != nil {
		return false
	}
	begun, end := false, ""
	for _, f := range s.feeds {
		var now *engine.Snapshot
		if f.view != nil && err == nil {
			now, snapshots = snapshots[0], snapshots[1:]
		}
		n, unfit := f.advance(now)
		if len(n.body) == 0 {
			continue
		}
		if unfit != nil {
			s.handler.logFailure(ctx, f.name, unfit)
		}
		if begun {
			s.out.text(",")
		} else {
			if s.follower != nil && err == nil {
				s.out.text("id: " + strconv.FormatUint(version, 10) + "\n")
			}
			begun, end = true, s.beginEvent(f)
		}
		if s.several {
			s.out.text(f.label)
		}
		s.out.text(n.before)
		s.out.bytes(n.body)
		s.out.text(n.after)
	}
	s.out.text(end)
	return true
}

// beginEvent writes what comes before an event's first news, and returns what comes after its last.
func (s *stream) beginEvent(first *feed) (end string) {
	lead, end := "data: ", "\n\n"
	switch {
	case s.several:
		lead, end = "data: {", "}\n\n"
	case first.dialect != nil:
		lead, end = "", ""
	}
	s.out.text(lead)
	return end
}
