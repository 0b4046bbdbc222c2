package engine

import (
	"runtime"
	"sync"
	"time"
)

// usher wakes a crowd of followers a few at a time. Go runs goroutines in turn, and looks at the network only when it
// has none to run or every 10 ms. Thousands that woke together would hold up the engine and the application.
type usher struct {
	mu      sync.Mutex
	queue   []*Follower // each once, or those of several crowded results would lengthen it with every turn
	working bool
}

// crowd is the most followers that are woken at once: about as many as can write an event each during a pause.
var crowd = 32 * runtime.GOMAXPROCS(0)

const usherPause = 500 * time.Microsecond

// isNeeded reports whether so many followers should queue. A few crowds pass sooner than the pauses between them would.
func (u *usher) isNeeded(followers int) bool {
	if followers <= crowd {
		return false
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.working || followers > 8*crowd
}

func (u *usher) enqueue(waiting []*place) {
	u.mu.Lock()
	defer u.mu.Unlock()
	for _, p := range waiting {
		if !p.follower.queued {
			p.follower.queued = true
			u.queue = append(u.queue, p.follower)
		}
	}
	if !u.working {
		u.working = true
		go u.work()
	}
}

func (u *usher) work() {
	for u.wakeSome() {
		runtime.Gosched()
		time.Sleep(usherPause)
	}
}

// wakeSome reports whether any are left.
func (u *usher) wakeSome() bool {
	u.mu.Lock()
	defer u.mu.Unlock()
	n := min(crowd, len(u.queue))
	for _, f := range u.queue[:n] {
		f.queued = false
		signal(f.wake)
	}
	clear(u.queue[:n])
	u.queue = u.queue[n:]
	u.working = len(u.queue) > 0
	return u.working
}
