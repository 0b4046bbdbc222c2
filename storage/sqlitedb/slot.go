package sqlitedb

import (
	"slices"
	"sync"
	"time"
)

// slot is the turn to write one file. Every DB of this process that has the file open shares it.
type slot struct {
	taken chan struct{} // holds one item while taken; a channel serves blocked senders in order
	path  string
	users int // covered by slots.mu

	// The slot itself covers these.
	released time.Time
	streak   time.Time // since when it has been taken without a pause
}

var slots struct {
	mu  sync.Mutex
	all []*slot
}

func joinSlot(path string) *slot {
	slots.mu.Lock()
	defer slots.mu.Unlock()
	for _, s := range slots.all {
		if s.path == path {
			s.users++
			return s
		}
	}
	s := &slot{taken: make(chan struct{}, 1), path: path, users: 1}
	slots.all = append(slots.all, s)
	return s
}

func (s *slot) leave() {
	slots.mu.Lock()
	defer slots.mu.Unlock()
	s.users--
	if s.users == 0 {
		slots.all = slices.DeleteFunc(slots.all, func(other *slot) bool { return other == s })
	}
}

// Other processes get SQLite's lock only by trying while it is free. A process that writes without
// a break would starve them, so it leaves a gap longer than their retry interval now and then.
const (
	longestStreak = 500 * time.Millisecond
	pause         = 2 * retryInterval
)

func (s *slot) try() bool {
	select {
	case s.taken <- struct{}{}:
		return true
	default:
		return false
	}
}

// acquire waits for the slot on behalf of self, which is nil outside Update.
func (s *slot) acquire(in scope, self *update) error {
	if err := in.err(); err != nil {
		return err
	}
	if owner := s.owner(in.call); owner != nil && owner != self {
		return ErrLockHeldByOwner
	}
	if !s.try() {
		select {
		case s.taken <- struct{}{}:
		case <-in.call.Done():
			return in.err()
		case <-in.txDone():
			return in.err()
		}
	}
	if now := time.Now(); now.Sub(s.released) > pause {
		s.streak = now
	} else if now.Sub(s.streak) > longestStreak {
		time.Sleep(pause)
		s.streak = now
	}
	return nil
}

func (s *slot) release() {
	s.released = time.Now()
	<-s.taken
}
