package graph

import (
	"sync"

	"github.com/freshet-db/freshet/storage"
)

// Slots numbers the stores of one backend, and reuses the numbers of those that were torn down.
type Slots struct {
	backend storage.Backend

	mu   sync.Mutex // covers free and next
	free []int
	next int
}

type slot struct {
	opID  int
	store storage.Storage
}

// NewSlots returns the slots of a backend.
func NewSlots(backend storage.Backend) *Slots { return &Slots{backend: backend} }

// InUse returns how many stores have been taken and not given back.
func (s *Slots) InUse() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.next - len(s.free)
}

func (s *Slots) take(fail func(error)) slot {
	s.mu.Lock()
	defer s.mu.Unlock()
	opID := s.next
	if last := len(s.free) - 1; last >= 0 {
		opID, s.free = s.free[last], s.free[:last]
	} else {
		s.next++
	}
	return slot{opID, s.backend.Store(opID, fail)}
}

func (s *Slots) give(opID int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.free = append(s.free, opID)
}
