package live

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"time"
)

// change is an order whose views are open, for a stream to take in.
type change struct {
	feeds   []*feed
	closing map[int]bool
	checked time.Time     // when Args began to run for it
	done    chan struct{} // closed once the stream has
}

func newChange(o order) *change {
	return &change{closing: o.closing, checked: time.Now(), done: make(chan struct{})}
}

// serveChange adds views to a stream that is open, and closes others. Their news goes out on the stream.
//
// The stream's own request goes on vouching for all its views, since a router may reuse what is in the context
// of one that has been answered. So a change must be authorised just as the stream is. That also keeps another
// site from having a visitor's views sent down a stream of its own.
func (h *Handler) serveChange(w http.ResponseWriter, r *http.Request, o order) *refusal {
	s := h.find(o.stream)
	if s == nil {
		return errElsewhere
	}
	if !sameCredentials(r, s.request) {
		return errCredentials
	}
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	defer context.AfterFunc(s.request.Context(), cancel)()
	select {
	case <-s.turn:
		defer s.passTurn()
	case <-ctx.Done():
		return errElsewhere
	}
	if o.first != s.asked {
		return errElsewhere
	}
	c := newChange(o)
	refused := s.prepare(ctx, c, o, func(t target) (statement, error) { return s.authorizeBoth(ctx, r, t) })
	if refused != nil {
		return refused
	}
	select {
	case s.changes <- c:
		<-c.done
		w.WriteHeader(http.StatusNoContent)
		return nil
	case <-ctx.Done():
		closeAll(c.feeds)
		return errElsewhere
	}
}

func (s *stream) passTurn() { s.turn <- struct{}{} }

func sameCredentials(a, b *http.Request) bool {
	return slices.Equal(a.Header["Cookie"], b.Header["Cookie"]) && slices.Equal(a.Header["Authorization"], b.Header["Authorization"])
}

// authorizeBoth returns what the application makes of a target, if it makes the same of it for a request and for the stream's.
func (s *stream) authorizeBoth(ctx context.Context, r *http.Request, t target) (statement, error) {
	asked, err := s.handler.authorize(ctx, r, t)
	own, ownErr := s.handler.authorize(s.request.Context(), s.request, t)
	if (err == nil) != (ownErr == nil) || err == nil && !asked.equal(own) {
		return statement{}, errCredentials
	}
	return own, err
}

// prepare opens an order's views. One that is refused gets a feed too, for its news. If prepare refuses the
// whole order, it leaves nothing open. The caller has the stream's turn.
func (s *stream) prepare(ctx context.Context, c *change, o order, authorize func(target) (statement, error)) (refused *refusal) {
	h, prepared := s.handler, false
	defer func() { // Args may panic
		if !prepared {
			closeAll(c.feeds)
		}
	}()
	var kept, bases load
	for _, f := range s.feeds {
		if !o.closing[f.number] && !f.spare {
			kept = kept.with(f.target)
		}
	}
	for i, t := range o.targets {
		f := &feed{target: t, number: s.asked + i, query: h.queries[t.name]}
		f.label = `"` + strconv.Itoa(f.number) + `":`
		c.feeds = append(c.feeds, f)
		if h.life.Err() != nil {
			return errStopping
		}
		total := &kept
		if o.closing[f.number] {
			total = &bases
		}
		f.refused = total.with(t).excess(h.options)
		f.spare = f.refused != nil
		if !f.spare {
			*total = total.with(t)
			f.refused = s.admit(ctx, f, authorize)
		}
		if f.refused == errStopping || f.refused == errCredentials || f.refused != nil && !s.several {
			return f.refused
		}
		f.resume(ctx)
	}
	prepared = true
	return nil
}

// load is what some views take of a stream's limits.
type load struct{ views, bytes int }

func (l load) with(t target) load { return load{l.views + 1, l.bytes + t.size()} }

func (l load) excess(options Options) *refusal {
	switch {
	case l.views > options.MaxViews:
		return badRequest(fmt.Errorf("a connection may have %d views", options.MaxViews))
	case l.bytes > maxBody:
		return badRequest(fmt.Errorf("the parameters of a connection's views may take %d KB together", maxBody>>10))
	}
	return nil
}

// admit gives a feed its view, or returns why it has none.
func (s *stream) admit(ctx context.Context, f *feed, authorize func(target) (statement, error)) *refusal {
	h := s.handler
	statement, err := authorize(f.target)
	if err != nil {
		return h.conceal(ctx, f.name, err)
	}
	if f.query.render != nil && s.several {
		return badRequest(errors.New("the view is sent as HTML, and needs a stream of its own"))
	}
	if f.query.render != nil {
		f.dialect = dialectOf(s.request)
	}
	return h.open(ctx, f, statement)
}

// take makes a change to the stream, and writes an event with the first news of each new view. It reports
// whether more can follow.
func (s *stream) take(ctx context.Context, c *change) bool {
	defer close(c.done)
	s.feeds = append(s.feeds, c.feeds...)
	s.asked += len(c.feeds)
	for _, f := range c.feeds {
		at, found := slices.BinarySearchFunc(s.feeds, f.base, func(f *feed, number int) int { return f.number - number })
		if found && f.base < f.number && s.feeds[at].query == f.query {
			f.inherit(s.feeds[at])
		}
	}
	s.drop(func(f *feed) bool { return c.closing[f.number] })
	s.follow()
	s.clock.backdate(c.checked)
	alive := s.step(ctx, true)
	s.drop(func(f *feed) bool { return f.spare && f.failed })
	return alive
}

func (s *stream) drop(match func(*feed) bool) {
	s.feeds = slices.DeleteFunc(s.feeds, func(f *feed) bool {
		if match(f) {
			f.close()
		}
		return match(f)
	})
}

func closeAll(feeds []*feed) {
	for _, f := range feeds {
		f.close()
	}
}
