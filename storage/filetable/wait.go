package filetable

import (
	"context"
	"sync/atomic"
	"time"
)

// Wait implements table.Store.
func (s *Store) Wait(ctx context.Context) bool { return s.waker.wait(ctx) }

// Changed implements table.Store.
func (s *Store) Changed() bool {
	changed, pausing := s.look()
	if !changed {
		s.waker.noticed.Store(0)
	}
	return changed && !pausing
}

// Noticed returns how long ago the first sign came of the commits that the next Advance takes in, and forgets it.
// A commit holds no time of its own, so the sign is a file event, a signal from this process or a poll.
func (s *Store) Noticed() time.Duration {
	at := s.waker.noticed.Swap(0)
	if at == 0 {
		return 0
	}
	return time.Since(s.waker.start) - time.Duration(at)
}

func (s *Store) look() (changed, pausing bool) {
	touched := s.waker.touched.Swap(false)
	switch {
	case !s.advanced: // nobody has looked at the file yet
		if s.db.Retired() {
			_ = s.disconnect() // the connections have only read
		}
		return false, false
	case s.conn == nil || s.db.Retired():
		return true, false
	case !s.following:
		return s.monitor.Poll(), false
	case touched && s.monitor.Poll() && s.db.Retired():
		return true, false
	case !s.reader.Changed(s.conn) && s.attached:
		if s.waker.quiet() >= restAfter {
			s.reader.Rest()
		}
		s.closeSpares(restAfter)
		return false, false
	}
	s.waker.noteActivity()
	return true, s.pacer.pausing(s.conn, int(s.forks.Load()))
}

// waker decides when to look for commits. It sleeps on file events while the file is quiet. A writer
// pays for each event, so they are turned off while commits arrive, and it polls.
type waker struct {
	signals chan struct{}
	events  *events
	timer   *time.Timer

	active  atomic.Int64 // when the file was last seen to change, since start
	noticed atomic.Int64 // the first sign of a commit that is yet to be taken in, since start; 0 if there is none
	touched atomic.Bool  // by a file event, since Changed last looked
	start   time.Time
}

const (
	briskPoll = time.Millisecond
	// A frame is written before its commit shows, so polls go on after an event, ever more rarely.
	slowPoll = 400 * time.Millisecond
	// blindPoll is the slowest where there are no file events.
	blindPoll = 16 * time.Millisecond
	// simulatedPoll lets a test sleep through weeks. Commits of this process wake the engine by themselves.
	simulatedPoll = 10 * time.Second
	quietAfter    = 20 * time.Millisecond
	restAfter     = time.Second // a quiet file's spare descriptors are closed
)

func newWaker() *waker {
	w := &waker{signals: make(chan struct{}, 1), timer: time.NewTimer(0), start: time.Now()}
	w.events = newEvents(func() {
		w.touched.Store(true)
		w.noteActivity()
		w.wake()
	})
	return w
}

func (w *waker) wake() {
	w.notice()
	select {
	case w.signals <- struct{}{}:
	default:
	}
}

func (w *waker) notice() { w.noticed.CompareAndSwap(0, int64(time.Since(w.start))) }

func (w *waker) noteActivity() { w.active.Store(int64(time.Since(w.start))) }

func (w *waker) quiet() time.Duration { return time.Since(w.start) - time.Duration(w.active.Load()) }

func (w *waker) wait(ctx context.Context) bool {
	quiet := w.quiet()
	longest := blindPoll
	if w.events.listen(quiet >= quietAfter) {
		longest = slowPoll
	} else if w.events.simulated {
		longest = simulatedPoll
	}
	delay := briskPoll
	if quiet >= quietAfter {
		delay = min(quiet/8, longest)
	}
	if delay == longest { // the stores of one process wake together, which is cheaper
		delay -= time.Duration(time.Now().UnixNano()) % longest
	}
	w.timer.Reset(delay)
	select {
	case <-w.signals:
	case <-w.timer.C:
	case <-ctx.Done():
	}
	w.notice()
	return ctx.Err() == nil
}

func (w *waker) close() {
	w.timer.Stop()
	w.events.close()
}
