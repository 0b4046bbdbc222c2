package live

import (
	"context"
	"errors"
	"io"
	"net/http"
	"slices"
	"time"
)

// portion is what a client must take within the write timeout. A deadline for a whole event would keep a
// large result from ever crossing a slow link.
const portion = 64 << 10

// sender writes a response under deadlines, and keeps the first error.
type sender struct {
	handler *Handler
	ctx     context.Context // of the stream
	w       http.ResponseWriter
	control *http.ResponseController
	// multiplexed is set on HTTP/2, which resets a stream at its deadline even if nothing is being written.
	multiplexed bool
	pending     int // bytes written under the present deadline; a new one is due if this is 0
	err         error
}

// allow starts the write timeout anew.
func (s *sender) allow() {
	err := s.control.SetWriteDeadline(time.Now().Add(s.handler.options.WriteTimeout))
	if errors.Is(err, http.ErrNotSupported) {
		s.handler.noDeadlines.Do(func() {
			s.handler.engine.Logger().Warn("freshet: stalled clients cannot be dropped; a middleware's ResponseWriter lacks an Unwrap method")
		})
	}
}

// admit reports whether n more bytes can be written, and sees that they have a deadline.
func (s *sender) admit(n int) bool {
	if s.err == nil && s.pending+n > portion {
		s.err = s.ctx.Err() // a stream that is ended does not finish a large event
	}
	if s.err != nil || n == 0 {
		return false
	}
	if s.pending == 0 || s.pending+n > portion {
		s.allow()
		s.pending = 0
	}
	s.pending += n
	return true
}

func (s *sender) text(text string) {
	if s.admit(len(text)) {
		_, s.err = io.WriteString(s.w, text)
	}
}

func (s *sender) bytes(all []byte) {
	for part := range slices.Chunk(all, portion) {
		if s.admit(len(part)) {
			_, s.err = s.w.Write(part)
		}
	}
}

// flush sends what has been written, and reports whether all has gone well.
func (s *sender) flush() bool {
	if s.err != nil || s.pending == 0 {
		return s.err == nil
	}
	s.err = s.control.Flush()
	if errors.Is(s.err, http.ErrNotSupported) {
		s.handler.engine.Logger().Error("freshet: events cannot be streamed; a middleware's ResponseWriter lacks an Unwrap method")
	}
	if s.multiplexed {
		_ = s.control.SetWriteDeadline(time.Time{})
	}
	s.pending = 0
	return s.err == nil
}
