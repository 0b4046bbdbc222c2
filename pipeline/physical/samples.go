package physical

import (
	"sync"
	"sync/atomic"

	"github.com/freshet-db/freshet/internal/schema"
	"github.com/freshet-db/freshet/internal/value"
)

// Samples keeps what has been learnt of a store's tables from one choice of a plan to the next. The zero value is
// ready, and any goroutine may use it.
type Samples struct {
	mu     sync.Mutex
	tables map[*schema.Table]*known
}

// known is what has been learnt of a table at about one size.
type known struct {
	size   float64
	uses   int
	sample atomic.Pointer[sample]
	counts sync.Map // of cardinality, by the fingerprint of the terms
}

type sample struct {
	rows    []value.Row
	columns []int // that the rows have
	whole   bool
}

// Forget has the tables looked at afresh.
func (s *Samples) Forget() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.tables = nil
}

// of returns what still holds of a table that has some size now. Updates leave that as it is, so nothing is used for ever.
func (s *Samples) of(t *schema.Table, size float64) *known {
	const mostUses, drift = 256, 1.125
	s.mu.Lock()
	defer s.mu.Unlock()
	k := s.tables[t]
	if k == nil || k.uses == mostUses || size > k.size*drift || k.size > size*drift {
		k = &known{size: size}
	}
	if s.tables == nil {
		s.tables = map[*schema.Table]*known{}
	}
	s.tables[t] = k
	k.uses++
	return k
}
