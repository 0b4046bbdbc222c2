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
	touched := s.waker.touched.Swap(false)
	switch {
	case !s.advanced: // nobody has looked at the file yet
		if s.db.Retired() {
			_ = s.disconnect() // the connections have only read
		}
		return false
	case s.conn == nil || s.db.Retired():
		return true
	case !s.following:
		return s.monitor.Poll()
	case touched && s.monitor.Poll() && s.db.Retired():
		return true
	case !s.reader.Changed(s.conn) && s.attached:
		if s.waker.quiet() >= restAfter {
			s.reader.Rest()
		}
		s.closeSpares(restAfter)
		return false
	}
	s.waker.noteActivity()
	return !s.pacer.pausing(s.conn, int(s.forks.Load()))
}

// waker decides when to look for commits. It sleeps on file events while the file is quiet. A writer
// pays for each event, so they are turned off while commits arrive, and it polls.
type waker struct {
	signals chan struct{}
	events  *events
	timer   *time.Timer

	active  atomic.Int64 // when the file was last seen to change, since start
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
	select {
	case w.signals <- struct{}{}:
	default:
	}
}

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
	return ctx.Err() == nil
}

func (w *waker) close() {
	w.timer.Stop()
	w.events.close()
}
