package graph

import (
	"sync"

	"github.com/freshet-db/freshet/storage"
)

// Slots numbers the stores of one backend, and reuses the numbers of those that were torn down.
type Slots struct {
	backend storage.Backend
	budget  *Budget

	mu        sync.Mutex // covers the rest
	free      []int
	uncleared []*slot // they may still hold keys, so they are not handed out
	next      int
}

type slot struct {
	opID  int
	store storage.Storage
	fail  func(error)
}

// NewSlots returns the slots of a backend, with no limit on their memory.
func NewSlots(backend storage.Backend) *Slots { return &Slots{backend: backend, budget: unlimited()} }

// SetBudget bounds the memory of the graphs that use the slots. It must come before the first of them.
func (s *Slots) SetBudget(budget *Budget) { s.budget = budget }

// Budget returns what bounds the graphs' memory.
func (s *Slots) Budget() *Budget { return s.budget }

// InUse returns how many stores have been taken and not given back.
func (s *Slots) InUse() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.next - len(s.free)
}

func (s *Slots) take(fail func(error)) *slot {
	s.mu.Lock()
	defer s.mu.Unlock()
	opID := s.next
	if last := len(s.free) - 1; last >= 0 {
		opID, s.free = s.free[last], s.free[:last]
	} else {
		s.next++
	}
	taken := &slot{opID: opID, fail: fail}
	taken.store = storage.NewMovable(s.backend, opID, func(err error) { taken.fail(s.budget.advise(err)) })
	return taken
}

// give clears stores and frees their numbers. Those that fail are tried again, now and at each later call.
func (s *Slots) give(slots []*slot) {
	for _, given := range slots {
		s.clear(given)
	}
	for retried := s.popUncleared(); retried != nil && s.clear(retried); {
		retried = s.popUncleared()
	}
}

func (s *Slots) clear(given *slot) bool {
	cleared := true
	given.fail = func(error) { cleared = false }
	given.store.Clear()
	s.mu.Lock()
	defer s.mu.Unlock()
	if cleared {
		s.free = append(s.free, given.opID)
	} else {
		s.uncleared = append(s.uncleared, given)
	}
	return cleared
}

func (s *Slots) popUncleared() (first *slot) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.uncleared) > 0 {
		first, s.uncleared[0], s.uncleared = s.uncleared[0], nil, s.uncleared[1:]
	}
	return first
}
